#pragma once

#include <string>
#include <string_view>

namespace fuseline {

// A file that appears, or replaces the one of its name, only once all of it is written. A pipe or a
// device is written through. Errors name the path.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  // Writes through to a stream that is open, and leaves it so.
  OutputFile(int descriptor, std::string name);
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

}  // namespace fuseline
