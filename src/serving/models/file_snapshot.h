#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "serving/request.h"

namespace fuseline::serving {

// Some regular files, as they were at one moment. Links are followed.
class FileSnapshot {
 public:
  FileSnapshot() = default;
  explicit FileSnapshot(const std::vector<std::string>& paths);
  static FileSnapshot of_folder(const std::string& folder);

  // The first look at a path is the one that is kept.
  void add(const std::string& path);

  std::vector<std::string> paths() const;
  // How long ago any of them last changed, by the file system's clock.
  Clock::duration age() const;

  // They differ once a file has been added, removed or written to.
  friend bool operator==(const FileSnapshot& a, const FileSnapshot& b) {
    return a.stamps_ == b.stamps_;
  }

 private:
  struct Stamp {
    std::uint32_t mode;
    std::int64_t size;
    std::chrono::nanoseconds modified;

    friend bool operator==(const Stamp& a, const Stamp& b) = default;
  };

  void add_folder(const std::string& folder, int depth);

  std::map<std::string, Stamp> stamps_;
  std::chrono::nanoseconds last_change_{};  // Since the epoch. Copying tools cannot set it back.
};

// A file that may be only partly written. Half of a vocabulary would load well enough.
struct UnfinishedFile {
  std::string reason;
  bool is_open;  // Otherwise that is unknown, and it changed too recently.
};

// `has_rested` says whether the files have been left alone for so long that they may be taken for
// finished where nothing else can tell.
std::optional<UnfinishedFile> find_unfinished(const std::vector<std::string>& paths,
                                              bool has_rested);

}  // namespace fuseline::serving
