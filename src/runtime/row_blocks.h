#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/workspace.h"

namespace fuseline::runtime {

// Into how many blocks to cut the rows of a call. It does not depend on the number of threads.
std::int64_t count_blocks(const ir::RowStretch& stretch, std::span<const Tensor> inputs,
                          std::int64_t rows);

// Runs a stretch of the root's steps on one block of rows after another, so that what they pass to
// each other stays in the L2 cache. Threads take whole blocks, each in a workspace of its own.
// Steps that all rows share run once, before the blocks.
class RowBlocks {
 public:
  RowBlocks(const Plan& plan, const ir::RowStretch& stretch, const PlanSubset* subset,
            Workspace& call, WorkspacePool& workspaces)
      : plan_(plan), stretch_(stretch), subset_(subset), call_(call), workspaces_(workspaces) {}

  void run(Context& context, std::int64_t blocks);

 private:
  // A value from outside the blocks. It has at least one of the two forms.
  struct Input {
    Plan::Slot slot;
    ir::RowLayout layout;
    Tensor batch;
    Tensor one_row;
  };

  bool is_common_to_rows(std::size_t step) const;
  void keep_inputs_of(const Context& context, std::size_t step);
  void run_rows(Context& context, std::int64_t first, std::int64_t count) const;
  void hand_over(const Context& context, const ir::RowStretch::Result& result, SharedRows& block,
                 std::int64_t first) const;

  const Plan& plan_;
  const ir::RowStretch& stretch_;
  const PlanSubset* subset_;
  Workspace& call_;
  WorkspacePool& workspaces_;

  std::vector<bool> is_in_blocks_;  // For each step of the stretch.
  std::vector<Input> inputs_;
};

}  // namespace fuseline::runtime
