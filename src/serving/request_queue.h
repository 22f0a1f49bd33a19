#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "serving/request.h"
#include "serving/sessions/fields.h"

namespace fuseline::serving {

class SessionLines;

// The same for both protocols. docs/serving.md says how a request past each limit is refused.
struct QueueOptions {
  int threads = 4;         // How many requests are answered at once.
  int cores = 1;           // Under overload, as few as this may be.
  bool runs_wait = false;  // For their batch, so that more of them than cores can be of use.
  int max_queued_requests = 1024;
  // From a request's last byte to its answer, whatever its client allows. 0: no limit.
  std::chrono::milliseconds timeout{};
  // Told of each request that is dropped without running.
  std::function<void(Code)> count_drop{};
  // Of all protocols together. It outlives the queue, and is needed unless no request has a
  // session.
  SessionLines* lines = nullptr;
};

class QueuedRequest : public Client {
 public:
  // Refuses it with kUnavailable, kDeadlineExceeded or kCancelled. Any thread may call it.
  virtual void drop(const Status& why) = 0;
  // Its session's earlier requests are over, so it must enter its queue again, on one of its own
  // protocol's threads. Any thread may call it.
  virtual void resume() = 0;

  SessionFields session;
  Clock::time_point received;                 // When its last byte came.
  std::optional<Clock::time_point> deadline;  // Its client's, until the queue makes it sooner.
  Clock::time_point started;                  // When its turn began.
};

// Admission control. A turn is one of a limited number of slots in which requests run. Requests get
// them in order of arrival while they are answered in time.
//
// When many are not, the server is overloaded, and in that order each request would spend its time
// waiting and then waste its run. So the newest goes first, those that have waited for half of
// their time are shed, and fewer run at once, which makes each run quicker.
class RequestQueue {
 public:
  using Request = std::shared_ptr<QueuedRequest>;

  explicit RequestQueue(QueueOptions options);
  ~RequestQueue();

  // True if the request has a turn now. If not, it waits or has been dropped.
  bool enter(const Request& request);
  // Ends a turn, and returns the request that has it now, if any.
  Request pass_on(const QueuedRequest& finished, bool was_in_time,
                  Clock::time_point now = Clock::now());
  // Drops the requests whose deadline has passed, or whose client has left. It may also give one a
  // turn, so that the few turns that overload leaves cannot all be stuck in long runs.
  [[nodiscard]] Request sweep(Clock::time_point now = Clock::now());

 private:
  using Drops = std::vector<std::pair<Request, Status>>;

  bool is_first_of_session(const Request& request);
  bool is_overloaded() const;
  bool is_stalled(Clock::time_point now) const;
  void count_outcome(bool was_in_time);
  void adjust_turns(const QueuedRequest& finished, bool was_in_time, Clock::time_point now);
  void shed(Clock::time_point now, Drops& drops);
  bool drop_if_unwanted(const Request& request, Clock::time_point now, Drops& drops);
  void tell(const Drops& drops) const;

  const QueueOptions options_;

  std::mutex mutex_;
  std::deque<Request> waiting_;  // Oldest first.
  int running_ = 0;
  Clock::time_point last_change_{};  // When a turn last began or ended.
  double miss_rate_ = 0;             // Of the latest requests, those that got no answer in time.
  int overload_turns_;
  int runs_in_time_ = 0;  // Since overload_turns_ changed.
  Clock::time_point last_cut_{};
  Clock::duration late_after_{};  // How long the request behind that cut was given.
  int stalled_turns_ = 0;         // That long runs hold.
  Clock::time_point last_stall_{};
};

}  // namespace fuseline::serving
