#include "cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/file.h"
#include "core/check.h"

namespace fuseline::cli {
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
  return join_path(folder_of(target), fmt::format("fuseline-{}.part", getpid()));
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

}  // namespace

OutputFile::OutputFile(const std::string& path)
    : name_(path == kStandardStream ? "standard output" : path) {
  const std::string target = target_of(path);
  struct stat old{};
  const bool exists = lstat(target.c_str(), &old) == 0;
  if (const auto open_one = path == kStandardStream ? STDOUT_FILENO : descriptor_at(target)) {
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
    if (descriptor_ >= 0 && exists) fchmod(descriptor_, old.st_mode);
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
}

bool OutputFile::is_terminal() const { return isatty(descriptor_) != 0; }

void OutputFile::expect(bool succeeded) const {
  if (succeeded) return;
  const int cause = errno;
  fail(cause == ENOENT ? ErrorCode::kNotFound : ErrorCode::kFailedPrecondition,
       "{}: cannot be written: {}", name_, std::generic_category().message(cause));
}

void reserve_standard_streams() {
  // Each is opened in the opposite direction, so that using it still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void write_all(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace fuseline::cli
