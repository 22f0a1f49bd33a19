#include "serving/models/file_snapshot.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/file.h"

namespace fuseline::serving {
namespace {

// Deeper than any model's files lie, and an end to links that lead in a circle.
constexpr int kDeepestFolder = 4;

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// On NFS, SMB, FUSE and their like, a lease knows nothing of writers on other machines, and may be
// refused where there is none.
bool has_only_local_writers(int descriptor) {
  constexpr std::uint32_t kZfsMagic = 0x2FC12FC1;
  constexpr std::uint32_t kLocal[] = {EXT4_SUPER_MAGIC,    XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                      F2FS_SUPER_MAGIC,    kZfsMagic,       OVERLAYFS_SUPER_MAGIC,
                                      TMPFS_MAGIC,         RAMFS_MAGIC,     SQUASHFS_MAGIC,
                                      EROFS_SUPER_MAGIC_V1};
  struct statfs system{};
  return fstatfs(descriptor, &system) == 0 &&
         std::ranges::count(kLocal, static_cast<std::uint32_t>(system.f_type)) > 0;
}

// The kernel refuses a read lease on a file that is open for writing. Only the file's owner, or a
// process with CAP_LEASE, may ask. Absent if it cannot be told.
std::optional<bool> is_open_for_writing(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    expect_no_shortage();
    return std::nullopt;
  }
  std::optional<bool> is_open;
  // A writer that comes meanwhile raises a signal. SIGIO would end the process; SIGURG is ignored.
  if (has_only_local_writers(descriptor) && fcntl(descriptor, F_SETSIG, SIGURG) == 0) {
    const bool is_leased = fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0;
    if (is_leased || errno == EAGAIN) is_open = !is_leased;
  }
  close(descriptor);  // Which ends the lease.
  return is_open;
}

}  // namespace

FileSnapshot::FileSnapshot(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) add(path);
}

FileSnapshot FileSnapshot::of_folder(const std::string& folder) {
  FileSnapshot snapshot;
  snapshot.add_folder(folder, 0);
  return snapshot;
}

void FileSnapshot::add_folder(const std::string& folder, int depth) {
  for (const std::string& name : names_in(folder)) {
    if (name == "." || name == "..") continue;
    const std::string path = join_path(folder, name);
    add(path);
    if (depth < kDeepestFolder && !stamps_.contains(path)) add_folder(path, depth + 1);
  }
}

void FileSnapshot::add(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  stamps_.emplace(path, Stamp{status.st_mode, status.st_size, since_epoch(status.st_mtim)});
  last_change_ = std::max(last_change_, since_epoch(status.st_ctim));
}

std::vector<std::string> FileSnapshot::paths() const {
  std::vector<std::string> paths;
  paths.reserve(stamps_.size());
  for (const auto& [path, stamp] : stamps_) paths.push_back(path);
  return paths;
}

Clock::duration FileSnapshot::age() const {
  return std::max<Clock::duration>(
      std::chrono::system_clock::now().time_since_epoch() - last_change_, {});
}

std::optional<UnfinishedFile> find_unfinished(const std::vector<std::string>& paths,
                                              bool has_rested) {
  std::optional<UnfinishedFile> doubtful;
  for (const std::string& path : paths) {
    const std::optional<bool> is_open = is_open_for_writing(path);
    if (is_open.value_or(false)) return UnfinishedFile{path + " is open for writing", true};
    if (is_open.has_value() || has_rested || doubtful) continue;
    doubtful = {fmt::format("the system cannot tell whether {} is still being written, so the "
                            "files must stay unchanged for --file_system_quiet_seconds",
                            path),
                false};
  }
  return doubtful;
}

}  // namespace fuseline::serving
