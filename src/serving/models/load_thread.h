#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "serving/models/file_snapshot.h"
#include "serving/models/loader.h"

namespace fuseline::serving {

// One load of one version, on a thread of its own.
class LoadThread {
 public:
  struct Job {
    std::string name;
    std::int64_t version;
    std::string folder;
    FileSnapshot files;  // Of the folder, from before the load.
    Clock::duration quiet_time;
  };

  struct Outcome {
    // kAborted if a file was being written, so that what was read cannot be trusted.
    Status status{};
    std::shared_ptr<const Servable> servable{};
    std::vector<std::string> outside_files{};  // That it read, besides those of the folder.
  };

  // `options` and `metrics` must outlive it. `on_done` is called once is_done() holds.
  LoadThread(Job job, const LoaderOptions& options, Metrics& metrics,
             const std::function<void()>& on_done);
  // Cancels the load, and waits for it.
  ~LoadThread();

  const std::string& name() const { return job_.name; }
  std::int64_t version() const { return job_.version; }
  Clock::time_point start() const { return start_; }
  bool is_done() const { return is_done_; }

  // The load stops at its next check, which comes within milliseconds.
  void cancel() { is_cancelled_ = true; }
  bool is_cancelled() const { return is_cancelled_; }

  // Waits for it.
  Outcome take_outcome();

 private:
  void load(const LoaderOptions& options, Metrics& metrics);
  void expect_finished(const FileSnapshot& outside) const;

  const Job job_;
  const Clock::time_point start_ = Clock::now();
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> is_done_ = false;
  Outcome outcome_;
  std::jthread thread_;
};

}  // namespace fuseline::serving
