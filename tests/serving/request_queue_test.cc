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
  void resume() override {}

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

RequestQueue::Request pass_on(RequestQueue& queue, bool was_in_time, Clock::time_point now) {
  const auto finished = request_at(now);
  finished->started = now;
  return queue.pass_on(*finished, was_in_time, now);
}

// Rounds of late runs, each on all the turns that it can get. Leaves one turn taken.
void overload(RequestQueue& queue) {
  for (int round = 0; round < 16; ++round) {
    std::shared_ptr<FakeRequest> last;
    int turns = 0;
    while (queue.enter(last = request_at(kStart))) ++turns;
    last->is_abandoned = true;
    for (; turns > 0; --turns) pass_on(queue, /*was_in_time=*/false, kStart);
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
  for (int i = 0; i < 3; ++i) EXPECT_EQ(pass_on(queue, true, kStart + seconds(9)), later[i]);
  EXPECT_EQ(pass_on(queue, true, kStart + seconds(9)), nullptr);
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

  EXPECT_EQ(queue.sweep(kStart + seconds(2)), nullptr);
  EXPECT_EQ(hasty->dropped, Code::kDeadlineExceeded);
  EXPECT_EQ(abandoned->dropped, Code::kCancelled);
  EXPECT_EQ(patient->dropped, std::nullopt);
  EXPECT_EQ(pass_on(queue, true, kStart + seconds(5)), nullptr);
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
  EXPECT_EQ(pass_on(queue, true, kStart + milliseconds(600)), newest);
  EXPECT_EQ(stale->dropped, Code::kUnavailable);
  EXPECT_EQ(older->dropped, std::nullopt);
}

TEST(RequestQueue, LongRunsCannotHoldAllTheTurnsThatOverloadLeaves) {
  RequestQueue queue({.threads = 4, .cores = 1});
  overload(queue);
  const auto waiting = request_at(kStart, seconds(1));
  EXPECT_FALSE(queue.enter(waiting));
  EXPECT_EQ(queue.sweep(kStart + milliseconds(400)), nullptr);
  EXPECT_EQ(queue.sweep(kStart + milliseconds(600)), waiting);
  // The turn stays for as long as the long run lasts.
  const auto next = request_at(kStart + milliseconds(605), seconds(1));
  EXPECT_FALSE(queue.enter(next));
  EXPECT_EQ(queue.pass_on(*waiting, true, kStart + milliseconds(610)), next);
  EXPECT_FALSE(queue.enter(request_at(kStart + milliseconds(615), seconds(1))));
  EXPECT_EQ(queue.pass_on(*request_at(kStart), true, kStart + milliseconds(620)), nullptr);
}

TEST(RequestQueue, RunsThatAreLateByThemselvesTakeNoTurnAway) {
  RequestQueue queue({.threads = 4, .cores = 1, .runs_wait = true});
  for (int i = 0; i < 16; ++i) {
    ASSERT_TRUE(queue.enter(request_at(kStart)));
    pass_on(queue, /*was_in_time=*/false, kStart);
  }
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(queue.enter(request_at(kStart)));
}

TEST(RequestQueue, OneRoundOfLateRunsCutsTheTurnsOnce) {
  RequestQueue queue({.threads = 64, .cores = 1, .runs_wait = true});
  std::vector<std::shared_ptr<FakeRequest>> late;
  for (int i = 0; i < 64; ++i) ASSERT_TRUE(queue.enter(late.emplace_back(request_at(kStart))));
  const Clock::time_point now = kStart + milliseconds(150);
  for (const auto& request : late) queue.pass_on(*request, /*was_in_time=*/false, now);
  int turns = 0;
  while (queue.enter(request_at(now))) ++turns;
  EXPECT_GE(turns, 30);
  EXPECT_LT(turns, 64);
}

TEST(RequestQueue, AnIdleServerForgetsItsOverload) {
  RequestQueue queue({.threads = 4, .cores = 1});
  overload(queue);
  pass_on(queue, false, kStart);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(queue.enter(request_at(kStart + seconds(2))));
}

struct Load {
  int threads;
  int patience_ms;
  double times_capacity;
  bool tells_deadline;  // Or else a client just hangs up.
};

// The share of its capacity that a simulated server answers in time. The running requests share
// its cores, and stop when their clients leave.
double goodput(const Load& load) {
  constexpr int kCores = 2;
  constexpr int kCostMs = 10;
  constexpr int kDurationMs = 10'000;
  constexpr double kCapacity = static_cast<double>(kCores) / kCostMs;
  struct Run {
    RequestQueue::Request request;
    double work_left = kCostMs;
  };
  RequestQueue queue({.threads = load.threads,
                      .cores = kCores,
                      .runs_wait = load.threads > 4 * kCores,
                      .timeout = seconds(30)});
  const milliseconds patience(load.patience_ms);
  std::list<Run> runs;
  std::vector<std::shared_ptr<FakeRequest>> sent;
  std::size_t abandoned = 0;
  int in_time = 0;
  for (int ms = 0; ms < kDurationMs; ++ms) {
    const Clock::time_point now = kStart + milliseconds(ms);
    while (std::ssize(sent) < load.times_capacity * kCapacity * ms) {
      sent.push_back(load.tells_deadline ? request_at(now, patience) : request_at(now));
      if (queue.enter(sent.back())) runs.push_back({sent.back()});
    }
    while (abandoned < sent.size() && sent[abandoned]->received + patience <= now) {
      sent[abandoned++]->is_abandoned = true;
    }
    const double speed = std::min(1.0, kCores / static_cast<double>(runs.size()));
    for (auto run = runs.begin(); run != runs.end();) {
      run->work_left -= speed;
      const bool is_done = run->work_left <= 0;
      if (is_done || run->request->has_left()) {
        in_time += is_done ? 1 : 0;
        *run = {queue.pass_on(*run->request, is_done, now)};
      }
      run = run->request != nullptr ? std::next(run) : runs.erase(run);
    }
    if (const auto next = ms % 20 == 0 ? queue.sweep(now) : nullptr) runs.push_back({next});
  }
  return in_time / (kCapacity * kDurationMs);
}

TEST(RequestQueue, MostOfTheCapacityGoesToAnswersInTime) {
  for (const int threads : {8, 64}) {
    for (const int patience_ms : {30, 100, 500}) {
      for (const double times_capacity : {1.2, 3.0}) {
        for (const bool tells_deadline : {true, false}) {
          EXPECT_GT(goodput({threads, patience_ms, times_capacity, tells_deadline}), 0.75)
              << threads << " threads, " << patience_ms << " ms, " << times_capacity
              << " times the capacity, deadline told: " << tells_deadline;
        }
      }
    }
  }
}

}  // namespace
}  // namespace fuseline::serving
