#include "serving/models/load_thread.h"

#include <set>
#include <system_error>

#include "base/file.h"
#include "base/file_listener.h"
#include "core/interruption.h"
#include "core/process_memory.h"

namespace fuseline::serving {
namespace {

constexpr std::chrono::milliseconds kCancelCheckInterval{20};
// A load may take all the memory but this part of the limit, which stays free for requests.
constexpr std::int64_t kPartLeftForRequests = 16;

}  // namespace

LoadThread::LoadThread(Job job, const LoaderOptions& options, Metrics& metrics,
                       const std::function<void()>& on_done)
    : job_(std::move(job)) {
  const auto finish = [this, on_done](const Status& status) {
    outcome_.status = status;
    is_done_ = true;
    on_done();
  };
  try {
    thread_ = std::jthread(
        [this, &options, &metrics, finish] { finish(status_of([&] { load(options, metrics); })); });
  } catch (const std::system_error& error) {
    finish({Code::kResourceExhausted, fmt::format("cannot start a thread: {}", error.what())});
  }
}

LoadThread::~LoadThread() { cancel(); }

LoadThread::Outcome LoadThread::take_outcome() {
  if (thread_.joinable()) thread_.join();
  return std::move(outcome_);
}

void LoadThread::load(const LoaderOptions& options, Metrics& metrics) {
  std::set<std::string> own_files;
  for (const std::string& path : job_.files.paths()) own_files.insert(real_path(path));
  FileSnapshot outside;
  std::shared_ptr<const Servable> servable;

  const Status status = status_of([&] {
    const FileListener listener({.will_open = [&](const std::string& path) {
      if (!own_files.contains(real_path(path))) outside.add(path);
    }});
    const Interruption interruption(
        [&] {
          if (is_cancelled_) refuse(Code::kCancelled, "the load was cancelled");
        },
        kCancelCheckInterval);
    const MemoryShare share({.most_left_free = ProcessMemory::limit() / kPartLeftForRequests});
    servable = load_version(job_.name, job_.version, job_.folder, options, metrics);
  });

  // A writer is also the likelier cause of a failure.
  outcome_.outside_files = outside.paths();
  expect_finished(outside);
  if (!status.ok()) throw Refusal(status.code, status.message);
  outcome_.servable = std::move(servable);
}

// Writers are looked for first: one that has just left shows in the files that it changed.
void LoadThread::expect_finished(const FileSnapshot& outside) const {
  // The folder's own files had passed the quiet time when the load began.
  std::optional<UnfinishedFile> unfinished = find_unfinished(job_.files.paths(), true);
  if (!unfinished) unfinished = find_unfinished(outside.paths(), outside.age() >= job_.quiet_time);
  if (unfinished) throw Refusal(Code::kAborted, unfinished->reason);
  if (FileSnapshot::of_folder(job_.folder) != job_.files ||
      FileSnapshot(outside.paths()) != outside) {
    refuse(Code::kAborted, "{}: its files changed while it was loading", job_.folder);
  }
}

}  // namespace fuseline::serving
