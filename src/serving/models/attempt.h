#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serving/models/file_snapshot.h"
#include "serving/models/load_thread.h"
#include "serving/models/options.h"

namespace fuseline::serving {

// How far the loading of one folder has come, with the files that it has now.
class Attempt {
 public:
  // `options` must outlive it. `is_named_by_new_config` means that someone waits for the load.
  // `previous` is the attempt on what the version had before, if there was one.
  Attempt(const ManagerOptions& options, std::string folder, FileSnapshot files,
          bool is_named_by_new_config, const std::optional<Attempt>& previous);

  const std::string& folder() const { return folder_; }
  const FileSnapshot& files() const { return files_; }

  // Absent once it has loaded, or will not be tried again.
  std::optional<Clock::time_point> due() const { return due_; }
  bool has_retries_left() const { return failures_ <= options_->most_retries; }
  // Whether a new config waits for it, and only the quiet time is in the way.
  bool is_awaited() const { return is_named_by_new_config_ && obstacle_ && !obstacle_->is_open; }

  // What kept it from loading when it was last due.
  const std::optional<UnfinishedFile>& obstacle() const { return obstacle_; }
  // Looks again, and puts the load off if there is one.
  void look_for_obstacle();

  void note_success() { due_.reset(); }
  // Says what follows, for the log. `had_company` is whether other loads were running.
  std::string note_failure(const LoadThread::Outcome& outcome, bool had_company);

 private:
  std::string retry_after(Clock::duration wait, std::string_view what);

  const ManagerOptions* options_;
  std::string folder_;
  FileSnapshot files_;
  std::vector<std::string> outside_files_;
  bool is_named_by_new_config_;
  Clock::time_point last_change_;
  std::optional<Clock::time_point> due_;
  std::optional<UnfinishedFile> obstacle_;
  int failures_ = 0;
  Clock::duration shortage_wait_;
};

}  // namespace fuseline::serving
