#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"
#include "runtime/profiler.h"
#include "runtime/shared_rows.h"

namespace fuseline::runtime {

// The slots of one call. Between calls, all that are not constants are empty.
class Workspace {
 public:
  explicit Workspace(const Plan& plan);

  void set_profiler(Profiler* profiler) { profiler_ = profiler; }
  void run_block(Context& context, const Plan::Block& block, std::span<Tensor> arguments,
                 std::span<Tensor> results, const PlanSubset* subset = nullptr);

  // The same piece by piece, for the root of a call whose shared_rows() have been started.
  SharedRows& shared_rows() { return shared_rows_; }
  void take_arguments(const Plan::Block& block, std::span<Tensor> arguments);
  void run_root_step(Context& context, std::size_t step);
  void release_after_root_step(std::size_t step);
  void give_results(const Plan::Block& block, std::span<Tensor> results, const PlanSubset* subset);

 private:
  class StepRegions;

  void run_step(Context& context, const Plan::Step& step);
  void run_untimed_step(Context& context, const Plan::Step& step);
  void run_timed_step(Context& context, const Plan::Step& step);
  void release(const std::vector<Plan::Slot>& slots);

  const Plan& plan_;
  std::vector<Tensor> variables_;
  std::vector<Tensor*> slots_;
  SharedRows shared_rows_;
  Profiler* profiler_ = nullptr;
};

// The idle workspaces of a plan. Any number of threads may use it at once.
class WorkspacePool {
 public:
  explicit WorkspacePool(const Plan& plan) : plan_(plan) {}
  WorkspacePool(const WorkspacePool&) = delete;
  WorkspacePool& operator=(const WorkspacePool&) = delete;
  ~WorkspacePool();

  // It reports to this thread's profiler. After a failure, drop it with whatever is left in it.
  std::unique_ptr<Workspace> borrow();
  void give_back(std::unique_ptr<Workspace> workspace);

 private:
  const Plan& plan_;
  // Owned. There is no lock, which a fork() during another thread's call could leave held.
  std::array<std::atomic<Workspace*>, 256> idle_{};
};

}  // namespace fuseline::runtime
