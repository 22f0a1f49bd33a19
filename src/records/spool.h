#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace fuseline::records {

// A temporary file that has no name, and so is never left behind. It lies in TMPDIR, or in /tmp.
// Throws kResourceExhausted when that has no room.
class Spool {
 public:
  Spool();

  void write(std::string_view bytes);
  // Says how many bytes there were.
  std::size_t read(void* room, std::size_t size);
  // Also needed between writing and reading.
  void seek(std::int64_t position);
  std::int64_t position() const;
  // What was written is there after a seek.
  int descriptor() const { return fileno(file_.get()); }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void expect(bool succeeded) const;

  std::string folder_;
  std::unique_ptr<std::FILE, Closer> file_;
};

}  // namespace fuseline::records
