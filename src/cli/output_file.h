#pragma once

#include <string>
#include <string_view>

#include "records/files/input.h"

// Output files. The path "-" is standard output. Errors name the path.
namespace fuseline::cli {

using records::kStandardStream;

// A file that appears, or replaces the one of its name, only once all of it is written. A pipe or a
// device is written through.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Without a commit, nothing is left.
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

  bool is_terminal() const;

 private:
  void expect(bool succeeded) const;

  std::string name_;
  std::string target_;  // Empty if it is written through.
  std::string part_;    // Its name until then, if it has one.
  int descriptor_ = -1;
};

// Call it first. Else a file would take the number of a closed stream, and get what is meant for
// that.
void reserve_standard_streams();

void write_all(const std::string& path, std::string_view contents);

}  // namespace fuseline::cli
