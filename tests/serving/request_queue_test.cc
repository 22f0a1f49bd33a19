#include <gtest/gtest.h>

#include <algorithm>
#include <list>

#include "serving/request_queue.h"

namespace fuseline::serving {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Clock::time_point kStart{std::chrono::hours(1)};

struct FakeRequest final : QueuedRequest {
  bool has_left() override { return is_abandoned; }
  void drop(const Status& why) override { dropped = why.code; }

  bool is_abandoned = false;
  std::optional<Code> dropped;
};

std::shared_ptr<FakeRequest> request_at(Clock::time_point received,
                                        std::optional<Clock::duration> patience = {}) {
  auto request = std::make_shared<FakeRequest>();
  request->received = received;
  if (patience) request->deadline = received + *patience;
  return request;
}

// Leaves one turn taken.
void overload(RequestQueue& queue) {
  for (int i = 0; i < 16; ++i) {
    ASSERT_TRUE(queue.enter(request_at(kStart)));
    queue.pass_on(/*was_in_time=*/false, kStart);
  }
  ASSERT_TRUE(queue.enter(request_at(kStart)));
}

TEST(RequestQueue, PatientRequestsRunInOrderHoweverLongTheyWait) {
  RequestQueue queue({.threads = 1, .max_queued_requests = 3});
  ASSERT_TRUE(queue.enter(request_at(kStart)));
  std::vector<std::shared_ptr<FakeRequest>> later;
  for (int i = 0; i < 4; ++i) {
    EXPECT_FALSE(queue.enter(later.emplace_back(request_at(kStart, seconds(10)))));
  }
  EXPECT_EQ(later[3]->dropped, Code::kUnavailable);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(queue.pass_on(true, kStart + seconds(9)), later[i]);
  EXPECT_EQ(queue.pass_on(true, kStart + seconds(9)), nullptr);
  EXPECT_TRUE(queue.enter(request_at(kStart + seconds(9))));
}

TEST(RequestQueue, ExpiredAndAbandonedRequestsLeaveAndAreCounted) {
  std::vector<Code> counted;
  RequestQueue queue(
      {.threads = 1, .max_queued_requests = 3, .timeout = seconds(5), .count_drop = [&](Code code) {
         counted.push_back(code);
       }});
  ASSERT_TRUE(queue.enter(request_at(kStart)));
  const auto hasty = request_at(kStart, seconds(1));
  const auto abandoned = request_at(kStart);
  const auto patient = request_at(kStart, seconds(100));
  for (const auto& request : {hasty, abandoned, patient}) queue.enter(request);
  abandoned->is_abandoned = true;

  queue.sweep(kStart + seconds(2));
  EXPECT_EQ(hasty->dropped, Code::kDeadlineExceeded);
  EXPECT_EQ(abandoned->dropped, Code::kCancelled);
  EXPECT_EQ(patient->dropped, std::nullopt);
  EXPECT_EQ(queue.pass_on(true, kStart + seconds(5)), nullptr);
  EXPECT_EQ(counted,
            (std::vector{Code::kDeadlineExceeded, Code::kCancelled, Code::kDeadlineExceeded}));
}

TEST(RequestQueue, UnderOverloadTheNewestRunsAndTheStaleAreShed) {
  RequestQueue queue({.threads = 1});
  overload(queue);
  const auto stale = request_at(kStart, seconds(1));
  const auto older = request_at(kStart + milliseconds(300), seconds(1));
  const auto newest = request_at(kStart + milliseconds(500), seconds(1));
  for (const auto& request : {stale, older, newest}) queue.enter(request);
  EXPECT_EQ(queue.pass_on(true, kStart + milliseconds(600)), newest);
  EXPECT_EQ(stale->dropped, Code::kUnavailable);
  EXPECT_EQ(older->dropped, std::nullopt);
}

TEST(RequestQueue, LongRunsCannotHoldAllTheTurnsThatOverloadLeaves) {
  RequestQueue queue({.threads = 4, .cores = 1});
  overload(queue);
  EXPECT_FALSE(queue.enter(request_at(kStart + milliseconds(500), seconds(1))));
  EXPECT_TRUE(queue.enter(request_at(kStart + seconds(2), seconds(1))));
}

TEST(RequestQueue, AnIdleServerForgetsItsOverload) {
  RequestQueue queue({.threads = 4, .cores = 1});
  overload(queue);
  queue.pass_on(false, kStart);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(queue.enter(request_at(kStart + seconds(2))));
}

// The share of its capacity that a simulated server answers in time. The running requests share
// its cores, and stop at their deadlines.
double goodput(int threads, int cores, int cost_ms, int patience_ms, double load) {
  struct Run {
    RequestQueue::Request request;
    double work_left;
  };
  RequestQueue queue({.threads = threads, .cores = cores});
  std::list<Run> runs;
  const int duration_ms = 1000 * cost_ms;
  const double capacity = static_cast<double>(cores) / cost_ms;
  int sent = 0;
  int in_time = 0;
  for (int ms = 0; ms < duration_ms; ++ms) {
    const Clock::time_point now = kStart + milliseconds(ms);
    for (; sent < load * capacity * ms; ++sent) {
      const auto request = request_at(now, milliseconds(patience_ms));
      if (queue.enter(request)) runs.push_back({request, static_cast<double>(cost_ms)});
    }
    const double speed = std::min(1.0, cores / static_cast<double>(runs.size()));
    for (auto run = runs.begin(); run != runs.end();) {
      const bool is_done = (run->work_left -= speed) <= 0;
      if (is_done || now >= run->request->deadline) {
        in_time += is_done ? 1 : 0;
        *run = {queue.pass_on(is_done, now), static_cast<double>(cost_ms)};
      }
      run = run->request != nullptr ? std::next(run) : runs.erase(run);
    }
    if (ms % 10 == 0) queue.sweep(now);
  }
  return in_time / (capacity * duration_ms);
}

TEST(RequestQueue, MostOfTheCapacityGoesToAnswersInTime) {
  for (const int threads : {8, 64}) {
    for (const int patience_ms : {25, 50, 200, 1000}) {
      for (const double load : {1.2, 3.0, 10.0}) {
        EXPECT_GT(goodput(threads, 2, 10, patience_ms, load), 0.8)
            << threads << " threads, " << patience_ms << " ms, load " << load;
      }
    }
  }
}

}  // namespace
}  // namespace fuseline::serving
