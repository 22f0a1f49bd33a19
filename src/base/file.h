#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fuseline/error.h"

// Errors here say what went wrong; callers add the path.
namespace fuseline {

// An error whose message starts with the file at fault.
class FileError : public Error {
 public:
  using Error::Error;
};
[[noreturn]] void rethrow_in_file(const Error& error, std::string_view path);

bool is_folder(const std::string& path);
bool is_file(const std::string& path);
// After a failed system call: throws kResourceExhausted if it lacked descriptors or memory, which
// says nothing of the file.
void expect_no_shortage();
// Sorted; none if the folder cannot be read.
std::vector<std::string> names_in(const std::string& folder);
std::string join_path(std::string_view folder, std::string_view name);
// Absolute and without links; as it is given, if there is no such file.
std::string real_path(const std::string& path);
bool has_real_path(const std::string& path);
// So that a later change of the working folder does not matter.
std::string absolute_path(const std::string& path);
std::string_view base_name(std::string_view path);
// "." for a bare name.
std::string_view folder_of(std::string_view path);

// A regular file, open for reading. It stays readable if it is deleted or replaced.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size() const { return size_; }
  // Throws kDataLoss unless the file has these bytes.
  void expect_range(std::uint64_t offset, std::uint64_t count) const;
  void read(std::uint64_t offset, std::size_t count, void* destination) const;
  // Refuses a file that is past the MemoryBudget.
  std::string read_all() const;
  // All its bytes where they lie in the page cache, for as long as the pointer is held.
  std::shared_ptr<const std::byte> map() const;

 private:
  bool is_lfs_pointer() const;

  int descriptor_;
  std::uint64_t size_ = 0;
};

// All the bytes of a graph file. They are read and not mapped, so the file may change afterwards.
class FileContents {
 public:
  explicit FileContents(const std::string& path) : bytes_(File(path).read_all()) {}
  FileContents(const FileContents&) = delete;
  FileContents& operator=(const FileContents&) = delete;

  std::string_view bytes() const { return bytes_; }
  void replace(std::string bytes) { bytes_ = std::move(bytes); }

  // Gives the memory of a large part of bytes() back to the system. Nobody may read it again.
  void discard(std::string_view part);
  // Copies a part and discards it as it goes, so that frozen weights are in memory once.
  void move_out(std::string_view part, std::byte* destination);

 private:
  std::string bytes_;
};

}  // namespace fuseline
