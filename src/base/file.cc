#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>

#include "base/file_listener.h"
#include "core/blocks.h"
#include "core/check.h"
#include "core/interruption.h"
#include "core/memory_budget.h"

namespace fuseline {
namespace {

constexpr std::size_t kSmallestDiscarded = std::size_t{64} << 10U;
constexpr std::size_t kMovedAtOnce = std::size_t{4} << 20U;

std::string last_system_error() { return std::generic_category().message(errno); }

bool has_type(const std::string& path, mode_t type) {
  struct stat status{};
  return path.find('\0') == std::string::npos && stat(path.c_str(), &status) == 0 &&
         (status.st_mode & S_IFMT) == type;
}

}  // namespace

void rethrow_in_file(const Error& error, std::string_view path) {
  std::string message = fmt::format("{}: {}", path, error.what());
  std::ranges::replace(message, '\0', '?');
  throw FileError(error.code(), message);
}

bool is_folder(const std::string& path) { return has_type(path, S_IFDIR); }
bool is_file(const std::string& path) { return has_type(path, S_IFREG); }

void expect_no_shortage() {
  if (errno != EMFILE && errno != ENFILE && errno != ENOMEM) return;
  fail(ErrorCode::kResourceExhausted, "cannot be opened: {}", last_system_error());
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) expect_no_shortage();
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string join_path(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

bool has_real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr;
}

std::string absolute_path(const std::string& path) {
  return path.starts_with('/') ? path : join_path(real_path("."), path);
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view folder_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : path.substr(0, std::max<std::size_t>(slash, 1));
}

// O_NONBLOCK, or opening a pipe would wait for a writer.
File::File(const std::string& path) {
  FileListener::will_open(path);
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) {
    expect_no_shortage();
    const bool missing = errno == ENOENT || errno == ENOTDIR;
    fail(missing ? ErrorCode::kNotFound : ErrorCode::kFailedPrecondition, "cannot be opened: {}",
         last_system_error());
  }
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorCode::kInvalidArgument, "expected a regular file, but found something else");
  }
  size_ = status.st_size;
  if (is_lfs_pointer()) {
    close(descriptor_);
    fail(ErrorCode::kDataLoss,
         "expected its contents, but found a Git LFS pointer; run git lfs pull");
  }
}

// A clone leaves one in place of any large file, and as a vocabulary it would read well enough.
bool File::is_lfs_pointer() const {
  std::array<char, 1024> start{};
  if (size_ >= start.size() || pread(descriptor_, start.data(), size_, 0) < 0) return false;
  const std::string_view text(start.data(), size_);
  return text.starts_with("version ") && text.find("git-lfs") < text.find('\n') &&
         text.find("\noid sha256:") != std::string_view::npos;
}

File::~File() { close(descriptor_); }

void File::expect_range(std::uint64_t offset, std::uint64_t count) const {
  if (offset > size_ || count > size_ - offset) {
    fail(ErrorCode::kDataLoss, "cut short: expected {} bytes at offset {}, but the file has {}",
         count, offset, size_);
  }
}

void File::read(std::uint64_t offset, std::size_t count, void* destination) const {
  for (std::size_t done = 0; done < count;) {
    Interruption::poll_current();
    const ssize_t got = pread(descriptor_, static_cast<char*>(destination) + done, count - done,
                              static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      fail(ErrorCode::kDataLoss, "cannot be read at offset {}: {}", offset + done,
           got == 0 ? "the file ends there" : last_system_error());
    }
    done += got;
  }
}

std::string File::read_all() const {
  MemoryBudget::expect_room(size_);
  std::string contents(size_, '\0');
  read(0, contents.size(), contents.data());
  return contents;
}

std::shared_ptr<const std::byte> File::map() const {
  void* pages = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (pages == MAP_FAILED) {
    fail(errno == ENOMEM ? ErrorCode::kResourceExhausted : ErrorCode::kFailedPrecondition,
         "cannot be mapped: {}", last_system_error());
  }
  return {static_cast<const std::byte*>(pages),
          [pages, size = size_](const std::byte* /*start*/) { munmap(pages, size); }};
}

void FileContents::discard(std::string_view part) {
  if (part.size() < kSmallestDiscarded) return;
  discard_pages(bytes_.data() + (part.data() - bytes_.data()), part.size());
}

void FileContents::move_out(std::string_view part, std::byte* destination) {
  for (std::size_t done = 0; done < part.size(); done += kMovedAtOnce) {
    const std::string_view piece = part.substr(done, kMovedAtOnce);
    std::memcpy(destination + done, piece.data(), piece.size());
    discard(piece);
  }
}

}  // namespace fuseline
