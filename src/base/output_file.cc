#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/file.h"
#include "core/check.h"

namespace fuseline {
namespace {

constexpr mode_t kNewFileMode = 0666;

// What a link leads to, so that the link stays. Those in /proc stand for open streams.
std::string target_of(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    const std::filesystem::path folder = real_path(std::string(folder_of(path.native())));
    std::error_code is_no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, is_no_link);
    if (is_no_link) break;
    if (folder.native().starts_with("/proc/")) return folder / path.filename();
    path = folder / target;
  }
  return path;
}

// The descriptor that a name such as /dev/stdout leads to. Opened anew, it would lose its place.
std::optional<int> descriptor_at(const std::string& target) {
  const std::string folder = real_path("/proc/self/fd") + '/';
  int descriptor = 0;
  if (!target.starts_with(folder) ||
      std::from_chars(&target[folder.size()], &target[target.size()], descriptor).ec != std::errc())
    return std::nullopt;
  return descriptor;
}

std::string part_of(const std::string& target) {
  static std::atomic<int> count = 0;  // Several threads may write to one folder.
  return join_path(folder_of(target), fmt::format("fuseline-{}-{}.part", getpid(), count++));
}

std::string path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file with no name is not left behind even by a kill. Not every file system has them, and it
// takes /proc to give one a name.
int open_nameless(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
  if (descriptor < 0 || access(path_of(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// Whoever could read the old file can read the new one, as far as this process may see to that.
void copy_access(const struct stat& old, int descriptor) {
  std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
  std::ignore = fchown(descriptor, old.st_uid, old.st_gid);
  fchmod(descriptor, old.st_mode);
}

// So that a new name outlasts a loss of power. Not every file system can, and the file is in place.
void sync_folder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

OutputFile::OutputFile(int descriptor, std::string name)
    : name_(std::move(name)), descriptor_(dup(descriptor)) {
  expect(descriptor_ >= 0);
}

OutputFile::OutputFile(const std::string& path) : name_(path) {
  FL_CHECK(!path.empty() && path.find('\0') == std::string::npos, "expected the path of a file");
  const std::string target = target_of(path);
  struct stat old{};
  const bool exists = lstat(target.c_str(), &old) == 0;
  if (const auto open_one = descriptor_at(target)) {
    descriptor_ = dup(*open_one);
  } else if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(target.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    target_ = target;
    descriptor_ = open_nameless(std::string(folder_of(target)));
    if (descriptor_ < 0) {
      part_ = part_of(target);
      descriptor_ = open(part_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode);
    }
    if (descriptor_ >= 0 && exists) copy_access(old, descriptor_);
  }
  expect(descriptor_ >= 0);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!part_.empty()) unlink(part_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    expect(count >= 0 || errno == EINTR);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void OutputFile::commit() {
  if (target_.empty()) return;
  // A full disk may show only now.
  expect(fdatasync(descriptor_) == 0 || errno == EINVAL);
  if (part_.empty()) {
    const std::string part = part_of(target_);
    expect(linkat(AT_FDCWD, path_of(descriptor_).c_str(), AT_FDCWD, part.c_str(),
                  AT_SYMLINK_FOLLOW) == 0);
    part_ = part;
  }
  expect(std::rename(part_.c_str(), target_.c_str()) == 0);
  part_.clear();
  sync_folder(std::string(folder_of(target_)));
}

bool OutputFile::is_terminal() const { return isatty(descriptor_) != 0; }

void OutputFile::expect(bool succeeded) const {
  if (succeeded) return;
  const int cause = errno;
  fail(cause == ENOENT ? ErrorCode::kNotFound : ErrorCode::kFailedPrecondition,
       "{}: cannot be written: {}", name_, std::generic_category().message(cause));
}

}  // namespace fuseline
