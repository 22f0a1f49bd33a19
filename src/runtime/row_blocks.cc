#include "runtime/row_blocks.h"

#include <algorithm>
#include <chrono>

#include "core/interruption.h"
#include "runtime/batch_rows.h"

namespace fuseline::runtime {
namespace {

// Of the largest value in a block. A step's operands and result then fit the smallest L2 caches.
constexpr double kBlockBytes = 128 << 10;
// On Zen 3, blocks gained nothing where the batch's largest value took 1 or 2 MB, as the L3 cache
// holds a few of those. At 10 MB they saved a quarter of the time.
constexpr double kLeastBatchBytes = 3 << 20;
// A longer row is in no cache anyway, and its ops can share it among threads.
constexpr double kMostRowBytes = 1 << 20;
constexpr std::chrono::milliseconds kCheckInterval{1};

}  // namespace

std::int64_t count_blocks(const ir::RowStretch& stretch, std::span<const Tensor> inputs,
                          std::int64_t rows) {
  auto row_bytes = static_cast<double>(stretch.row_bytes);
  for (const auto [input, axis] : stretch.row_factors) {
    if (axis >= inputs[input].rank()) return 1;
    row_bytes *= static_cast<double>(inputs[input].dim(axis));
  }
  if (row_bytes > kMostRowBytes || row_bytes * static_cast<double>(rows) < kLeastBatchBytes) {
    return 1;
  }
  const auto rows_each = std::max<std::int64_t>(kBlockBytes / row_bytes, stretch.least_rows);
  constexpr std::int64_t kLeastBlocks = 4;  // The first runs before the threads fork.
  return rows / rows_each < kLeastBlocks ? 1 : rows / rows_each;
}

void RowBlocks::run(Context& context, std::int64_t blocks) {
  SharedRows& shared = call_.shared_rows();
  shared.cut_rows();
  for (std::size_t step = stretch_.first; step < stretch_.end; ++step) {
    const bool is_wanted = subset_ == nullptr || subset_->steps[step];
    is_in_blocks_.push_back(is_wanted && !is_common_to_rows(step));
    if (is_in_blocks_.back()) {
      keep_inputs_of(context, step);
    } else if (is_wanted) {
      call_.run_root_step(context, step);
    }
    call_.release_after_root_step(step);
  }
  if (std::ranges::count(is_in_blocks_, true) == 0) return;

  // The first block shows the shapes of the results, which count against this thread's budget.
  const std::int64_t rows = shared.rows();
  run_rows(context, 0, rows / blocks);
  context.threads().run(blocks - 1, [&](std::int64_t task) {
    context.check_deadline();
    // Through this, the block's own context sees the call's timeout, and whatever interrupts it.
    const Interruption deadline([&context] { context.check_deadline(); }, kCheckInterval);
    Context serial;
    const std::int64_t first = rows * (task + 1) / blocks;
    run_rows(serial, first, rows * (task + 2) / blocks - first);
  });
}

bool RowBlocks::is_common_to_rows(std::size_t step) const {
  SharedRows& shared = call_.shared_rows();
  const Plan::Step& own = plan_.root.steps[step];
  bool is_common = true;
  for_each_read(own, [&](Plan::Slot slot) {
    is_common &= slot >= plan_.variable_count || shared.batch(slot).defined() ||
                 shared.one_row(slot).defined();
  });
  for (const ir::RowPart& part : shared.row_plan().steps[step]) {
    for (const ir::RowPart::Read& read : part.reads) {
      is_common &= read.use == ir::RowPart::Read::Use::kShape ||
                   read.layout.kind == ir::RowLayout::Kind::kSizes ||
                   shared.one_row(slot_of(own, read)).defined();
    }
  }
  return is_common;
}

void RowBlocks::keep_inputs_of(const Context& context, std::size_t step) {
  SharedRows& shared = call_.shared_rows();
  const auto keep = [&](Plan::Slot slot, const ir::RowLayout& layout) {
    if (slot >= plan_.variable_count || std::ranges::count(inputs_, slot, &Input::slot) > 0) return;
    Input input{slot, layout, shared.batch(slot), shared.one_row(slot)};
    if (input.batch.defined() && layout.kind == ir::RowLayout::Kind::kSizes) {
      input.one_row = common_row(context, input.batch, layout, shared.rows());
      FL_CHECK(input.one_row.defined(), "the sizes {} are not those of a batch", input.batch);
    }
    if (input.batch.defined() || input.one_row.defined()) inputs_.push_back(std::move(input));
  };
  const Plan::Step& own = plan_.root.steps[step];
  for (const ir::RowPart& part : shared.row_plan().steps[step]) {
    for (const ir::RowPart::Read& read : part.reads) keep(slot_of(own, read), read.layout);
  }
  for_each_read(own, [&](Plan::Slot slot) { keep(slot, {.kind = ir::RowLayout::Kind::kWhole}); });
}

void RowBlocks::run_rows(Context& context, std::int64_t first, std::int64_t count) const {
  const SharedRows& shared = call_.shared_rows();
  std::unique_ptr<Workspace> workspace = workspaces_.borrow();
  SharedRows& block = workspace->shared_rows();
  block.start_block(shared.row_plan(), count);
  for (const Input& input : inputs_) {
    block.one_row(input.slot) = input.one_row;
    if (input.layout.kind == ir::RowLayout::Kind::kWhole) {
      block.batch(input.slot) = input.batch;
    } else if (input.layout.kind == ir::RowLayout::Kind::kSizes) {
      block.complete(context, input.slot, input.layout);
    } else if (!input.one_row.defined()) {
      block.batch(input.slot) =
          read_rows(context, input.batch, input.layout, {first, count, shared.rows()});
    }
  }
  for (std::size_t step = stretch_.first; step < stretch_.end; ++step) {
    if (is_in_blocks_[step - stretch_.first]) workspace->run_root_step(context, step);
    workspace->release_after_root_step(step);
  }
  for (const ir::RowStretch::Result& result : stretch_.results) {
    if (is_in_blocks_[result.step - stretch_.first]) hand_over(context, result, block, first);
  }
  for (const Input& input : inputs_) block.batch(input.slot) = block.one_row(input.slot) = Tensor();
  workspaces_.give_back(std::move(workspace));
}

void RowBlocks::hand_over(const Context& context, const ir::RowStretch::Result& result,
                          SharedRows& block, std::int64_t first) const {
  const Plan::Slot slot = plan_.root.steps[result.step].first_output + result.index;
  const ir::RowLayout& layout = result.layout;
  block.complete(context, slot, layout);
  const Tensor part = std::exchange(block.batch(slot), Tensor());
  block.one_row(slot) = Tensor();

  SharedRows& shared = call_.shared_rows();
  Tensor& whole = shared.batch(slot);
  if (layout.kind == ir::RowLayout::Kind::kCopies) {
    write_rows(context, part, layout, {first, block.rows(), shared.rows()}, whole);
  } else if (first == 0 && layout.kind == ir::RowLayout::Kind::kSizes) {
    whole =
        repeat_row(context, common_row(context, part, layout, block.rows()), layout, shared.rows());
  } else if (first == 0) {
    whole = part;
  }
}

}  // namespace fuseline::runtime
