#include "runtime/executor.h"

#include "core/denormals.h"
#include "runtime/row_blocks.h"

namespace fuseline::runtime {

void Executor::run(Context& context, std::span<Tensor> inputs, std::span<Tensor> outputs,
                   const PlanSubset* subset) const {
  const FlushDenormals flush;
  std::unique_ptr<Workspace> workspace = workspaces_.borrow();
  bool is_done = false;
  if (workspace->shared_rows().start(context, inputs)) {
    try {
      run_by_rows(*workspace, context, inputs, outputs, subset);
      is_done = true;
    } catch (const Error& error) {
      // A refusal is to speak of the batch's own shapes and positions, so that has the last word.
      const bool has_cut = workspace->shared_rows().has_cut_rows();
      if (error.code() != ErrorCode::kInvalidArgument || !has_cut) throw;
      workspace = workspaces_.borrow();
    }
  }
  if (!is_done) workspace->run_block(context, plan_.root, inputs, outputs, subset);
  for (Tensor& output : outputs) output = Context::detach(std::move(output));
  workspaces_.give_back(std::move(workspace));
}

void Executor::run_by_rows(Workspace& workspace, Context& context, std::span<const Tensor> inputs,
                           std::span<Tensor> outputs, const PlanSubset* subset) const {
  context.check_deadline();
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  workspace.take_arguments(plan_.root, arguments);
  SharedRows& shared = workspace.shared_rows();
  std::size_t step = 0;
  const auto run_until = [&](std::size_t end) {
    for (; step < end; ++step) {
      if (subset == nullptr || subset->steps[step]) workspace.run_root_step(context, step);
      workspace.release_after_root_step(step);
    }
  };
  for (const ir::RowStretch& stretch : shared.row_plan().stretches) {
    const std::int64_t blocks = count_blocks(stretch, inputs, shared.rows());
    if (blocks == 1) continue;
    run_until(stretch.first);
    RowBlocks(plan_, stretch, subset, workspace, workspaces_).run(context, blocks);
    step = stretch.end;
  }
  run_until(plan_.root.steps.size());
  shared.finish(context, subset);
  workspace.give_results(plan_.root, outputs, subset);
}

}  // namespace fuseline::runtime
