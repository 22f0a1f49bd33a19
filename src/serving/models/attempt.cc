#include "serving/models/attempt.h"

#include <algorithm>

namespace fuseline::serving {
namespace {

// A copy has no file open between one file and the next, so a folder must stay unchanged so long.
constexpr Clock::duration kSettleTime = std::chrono::milliseconds(500);
constexpr Clock::duration kWriterCheckInterval = std::chrono::milliseconds(100);
// After a load has lacked memory or descriptors. The wait doubles each time.
constexpr Clock::duration kFirstShortageWait = std::chrono::milliseconds(250);
constexpr Clock::duration kLongestShortageWait = std::chrono::minutes(5);

}  // namespace

Attempt::Attempt(const ManagerOptions& options, std::string folder, FileSnapshot files,
                 bool is_named_by_new_config, const std::optional<Attempt>& previous)
    : options_(&options),
      folder_(std::move(folder)),
      files_(std::move(files)),
      is_named_by_new_config_(is_named_by_new_config),
      last_change_(Clock::now()),
      due_(last_change_),
      shortage_wait_(kFirstShortageWait) {
  // A new config is assumed to name finished folders, unless a copy is seen in progress.
  if (!is_named_by_new_config) *due_ += std::min(kSettleTime, options.poll_interval);
  if (previous && previous->folder_ == folder_) {
    outside_files_ = previous->outside_files_;
    obstacle_ = previous->obstacle_;
  } else {
    // A file server's clock may be wrong, so it counts only for changes that were not seen here.
    last_change_ -= std::min(files_.age(), options.quiet_time);
  }
}

void Attempt::look_for_obstacle() {
  const Clock::time_point now = Clock::now();
  obstacle_ = find_unfinished(files_.paths(), now - last_change_ >= options_->quiet_time);
  if (!obstacle_) {
    const FileSnapshot outside(outside_files_);
    obstacle_ = find_unfinished(outside.paths(), outside.age() >= options_->quiet_time);
  }
  if (obstacle_) due_ = now + (obstacle_->is_open ? kWriterCheckInterval : kSettleTime);
}

std::string Attempt::note_failure(const LoadThread::Outcome& outcome, bool had_company) {
  outside_files_ = outcome.outside_files;
  if (outcome.status.code == Code::kAborted) return retry_after(kSettleTime, "the next try");

  // Room may come free at any time, so these go on after the retries are used up.
  if (outcome.status.code == Code::kResourceExhausted) {
    if (!had_company && has_retries_left()) ++failures_;
    const Clock::duration wait = shortage_wait_;
    shortage_wait_ = std::min(2 * wait, kLongestShortageWait);
    return retry_after(wait, "the next try");
  }

  ++failures_;
  if (!has_retries_left()) {
    due_.reset();
    return "and is not tried again until its files change";
  }
  return retry_after(options_->retry_interval,
                     fmt::format("retry {} of {}", failures_, options_->most_retries));
}

std::string Attempt::retry_after(Clock::duration wait, std::string_view what) {
  due_ = Clock::now() + wait;
  return fmt::format("{} is in {:g} s", what, std::chrono::duration<double>(wait).count());
}

}  // namespace fuseline::serving
