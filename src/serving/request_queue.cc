#include "serving/request_queue.h"

#include <algorithm>

#include "serving/sessions/lines.h"

namespace fuseline::serving {
namespace {

constexpr double kOutcomesAveraged = 32;
constexpr double kOverloadMissRate = 1.0 / 8;
// One more turn is tried after each turn has had so many runs in time.
constexpr int kRunsBeforeGrowth = 8;
constexpr std::chrono::seconds kIdleEnough{1};
constexpr std::chrono::seconds kLongestStall{10};

Clock::duration time_of(const QueuedRequest& request) {
  return request.deadline ? *request.deadline - request.received : Clock::duration::max();
}

bool has_waited_half_its_time(const QueuedRequest& request, Clock::time_point now) {
  return now - request.received > time_of(request) / 2;
}

// Ok for a request that is still wanted.
Status why_unwanted(QueuedRequest& request, Clock::time_point now, std::string_view awaited) {
  if (request.deadline && now >= *request.deadline) {
    const auto limit = std::chrono::round<std::chrono::milliseconds>(time_of(request));
    return {
        Code::kDeadlineExceeded,
        fmt::format("the request waited past its limit of {} ms for {}", limit.count(), awaited)};
  }
  if (request.has_left()) return {Code::kCancelled, "the client has disconnected or cancelled"};
  return {};
}

}  // namespace

RequestQueue::RequestQueue(QueueOptions options)
    : options_(std::move(options)), overload_turns_(options_.threads) {}

RequestQueue::~RequestQueue() {
  if (options_.lines != nullptr)
    options_.lines->withdraw(*this, [](const Request&) { return true; });
}

bool RequestQueue::enter(const Request& request) {
  if (options_.timeout.count() > 0) {
    const Clock::time_point latest = request->received + options_.timeout;
    request->deadline = std::min(request->deadline.value_or(latest), latest);
  }
  const bool is_in_line = request->session.continues();
  if (is_in_line && !is_first_of_session(request)) return false;
  const Clock::time_point now = is_in_line ? Clock::now() : request->received;
  {
    const std::lock_guard lock(mutex_);
    if (running_ == 0 && now - last_change_ > kIdleEnough) {
      miss_rate_ = 0;
      overload_turns_ = options_.threads;
    }
    if (running_ < (is_overloaded() ? overload_turns_ : options_.threads)) {
      ++running_;
      last_change_ = request->started = now;
      return true;
    }
    if (std::ssize(waiting_) < options_.max_queued_requests) {
      waiting_.push_back(request);
      return false;
    }
  }
  const std::string why =
      fmt::format("the server is at its limit of {} queued requests", options_.max_queued_requests);
  tell({{request, {Code::kUnavailable, why}}});
  return false;
}

RequestQueue::Request RequestQueue::pass_on(const QueuedRequest& finished, bool was_in_time,
                                            Clock::time_point now) {
  Drops drops;
  Request next;
  {
    const std::lock_guard lock(mutex_);
    last_change_ = now;
    count_outcome(was_in_time);
    if (stalled_turns_ > 0 && finished.started < last_stall_) --stalled_turns_;
    const bool is_newest_first = is_overloaded();
    if (is_newest_first) {
      adjust_turns(finished, was_in_time, now);
      // More would only starve the thread that reads, and requests would age unseen in sockets.
      if (!options_.runs_wait)
        overload_turns_ = std::min(overload_turns_, options_.cores + stalled_turns_);
      shed(now, drops);
    }
    const bool keeps_turn = !is_newest_first || running_ <= overload_turns_;
    while (keeps_turn && next == nullptr && !waiting_.empty()) {
      next = std::move(is_newest_first ? waiting_.back() : waiting_.front());
      is_newest_first ? waiting_.pop_back() : waiting_.pop_front();
      if (drop_if_unwanted(next, now, drops)) next = nullptr;
    }
    if (next != nullptr) {
      next->started = now;
    } else {
      --running_;
    }
  }
  tell(drops);
  return next;
}

RequestQueue::Request RequestQueue::sweep(Clock::time_point now) {
  Drops drops;
  Request next;
  // These have waited for their own client's requests, which is no sign of overload.
  if (options_.lines != nullptr) {
    options_.lines->withdraw(*this, [&](const Request& each) {
      const Status why = why_unwanted(*each, now, "its session's earlier requests");
      if (!why.ok()) drops.emplace_back(each, why);
      return !why.ok();
    });
  }
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(waiting_,
                  [&](const Request& each) { return drop_if_unwanted(each, now, drops); });
    if (is_stalled(now)) {
      if (is_overloaded()) {
        stalled_turns_ = running_;
        overload_turns_ = std::max(overload_turns_, running_ + 1);
        last_stall_ = now;
      }
      next = std::move(waiting_.back());
      waiting_.pop_back();
      ++running_;
      last_change_ = next->started = now;
    }
  }
  tell(drops);
  return next;
}

bool RequestQueue::is_first_of_session(const Request& request) {
  const SessionLines::Admission admission = options_.lines->await(request, *this);
  if (admission == SessionLines::Admission::kFull) {
    const std::string why = fmt::format(
        "at most {} requests may wait for earlier ones of their session, and {} for all sessions",
        SessionLines::kMostWaitingInOne, SessionLines::kMostWaitingInAll);
    tell({{request, {Code::kUnavailable, why}}});
  }
  return admission == SessionLines::Admission::kFirst;
}

bool RequestQueue::is_overloaded() const { return miss_rate_ > kOverloadMissRate; }

bool RequestQueue::is_stalled(Clock::time_point now) const {
  if (waiting_.empty() || running_ >= options_.threads) return false;
  const Clock::duration patience =
      std::min<Clock::duration>(time_of(*waiting_.back()) / 2, kLongestStall);
  return !is_overloaded() || now - last_change_ > patience;
}

void RequestQueue::count_outcome(bool was_in_time) {
  miss_rate_ += ((was_in_time ? 0 : 1) - miss_rate_) / kOutcomesAveraged;
}

// As for TCP's window: one cut for each round of late runs, quick growth while runs are far from
// late, and slow growth otherwise.
void RequestQueue::adjust_turns(const QueuedRequest& finished, bool was_in_time,
                                Clock::time_point now) {
  const Clock::duration run = now - finished.started;
  if (was_in_time) {
    const bool is_far_from_late = run < late_after_ / 2;
    if (!is_far_from_late && ++runs_in_time_ < kRunsBeforeGrowth * overload_turns_) return;
    overload_turns_ = std::min(overload_turns_ + 1, options_.threads);
  } else {
    // It had a core to itself, so less concurrency would not help.
    if (running_ <= options_.cores || finished.started < last_cut_) return;
    overload_turns_ = std::max(std::min(overload_turns_, running_) / 2, options_.cores);
    last_cut_ = now;
    late_after_ = std::min(time_of(finished), now - finished.received);
  }
  runs_in_time_ = 0;
}

void RequestQueue::shed(Clock::time_point now, Drops& drops) {
  while (!waiting_.empty() && has_waited_half_its_time(*waiting_.front(), now)) {
    if (!drop_if_unwanted(waiting_.front(), now, drops)) {
      drops.emplace_back(waiting_.front(),
                         Status{Code::kUnavailable,
                                "the server is overloaded, and the request has waited for half of "
                                "its time"});
      count_outcome(/*was_in_time=*/false);
    }
    waiting_.pop_front();
  }
}

bool RequestQueue::drop_if_unwanted(const Request& request, Clock::time_point now, Drops& drops) {
  Status why = why_unwanted(*request, now, "a thread");
  if (why.ok()) return false;
  drops.emplace_back(request, std::move(why));
  count_outcome(/*was_in_time=*/false);
  return true;
}

void RequestQueue::tell(const Drops& drops) const {
  for (const auto& [request, why] : drops) {
    if (options_.count_drop) options_.count_drop(why.code);
    request->drop(why);
  }
}

}  // namespace fuseline::serving
