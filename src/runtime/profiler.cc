#include "runtime/profiler.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <unordered_map>
#include <utility>

namespace fuseline::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

thread_local Profiler* current_profiler = nullptr;

// What an empty interval measures, which is as much as a small step takes.
Clock::duration clock_cost() {
  std::array<Clock::duration, 255> intervals{};
  for (Clock::duration& interval : intervals) {
    const Clock::time_point start = Clock::now();
    interval = Clock::now() - start;
  }
  std::sort(intervals.begin(), intervals.end());
  return intervals[intervals.size() / 2];
}

}  // namespace

// The clock is stopped during the profiler's own bookkeeping, so that no step is charged for it.
struct Profiler::State {
  void stop_clock() {
    const Clock::time_point now = Clock::now();
    if (running.empty()) return;
    steps[running.back()].seconds += Seconds(now - started - overhead).count();
  }

  std::vector<StepTime> steps;
  std::unordered_map<const Plan::Step*, std::size_t> positions;
  std::vector<std::size_t> running;  // From the outermost loop in.
  Clock::time_point started;
  Clock::duration overhead = clock_cost();
};

Profiler::Profiler()
    : state_(std::make_unique<State>()), outer_(std::exchange(current_profiler, this)) {}

Profiler::~Profiler() { current_profiler = outer_; }

Profiler* Profiler::current() { return current_profiler; }

std::vector<Profiler::StepTime> Profiler::steps() const {
  std::vector<StepTime> steps = state_->steps;
  for (StepTime& step : steps) step.seconds = std::max(step.seconds, 0.0);
  return steps;
}

void Profiler::enter(const Plan::Step& step) {
  State& state = *state_;
  state.stop_clock();
  const auto [entry, is_new] = state.positions.try_emplace(&step, state.steps.size());
  if (is_new) state.steps.push_back({.name = step.name, .op = std::string(step.op_name)});
  ++state.steps[entry->second].runs;
  state.running.push_back(entry->second);
  state.started = Clock::now();
}

void Profiler::leave() {
  State& state = *state_;
  state.stop_clock();
  state.running.pop_back();
  if (!state.running.empty()) state.started = Clock::now();
}

}  // namespace fuseline::runtime
