#pragma once

#include <span>

#include "core/context.h"
#include "runtime/plan.h"
#include "runtime/workspace.h"

namespace fuseline::runtime {

// Runs a plan on the calling thread. Any number of threads may call at once.
class Executor {
 public:
  explicit Executor(Plan plan) : plan_(std::move(plan)), workspaces_(plan_) {}

  const Plan& plan() const { return plan_; }

  // May move from `inputs`. With a subset, the inputs and outputs outside it are left alone.
  void run(Context& context, std::span<Tensor> inputs, std::span<Tensor> outputs,
           const PlanSubset* subset = nullptr) const;

 private:
  // For a call that may share rows, or run in blocks of them.
  void run_by_rows(Workspace& workspace, Context& context, std::span<const Tensor> inputs,
                   std::span<Tensor> outputs, const PlanSubset* subset) const;

  Plan plan_;
  mutable WorkspacePool workspaces_;
};

}  // namespace fuseline::runtime
