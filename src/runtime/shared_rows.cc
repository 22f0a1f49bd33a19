#include "runtime/shared_rows.h"

#include <algorithm>

#include "runtime/batch_rows.h"
#include "runtime/row_blocks.h"

namespace fuseline::runtime {
namespace {

using ReadUse = ir::RowPart::Read::Use;

// A shorter row is cheaper to copy than to broadcast, which would cut an op's loops as short.
constexpr std::size_t kLeastBytesToBroadcast = 256;

// The size of the batch, or 0 if the inputs are not as the plan expects.
std::int64_t rows_in(const ir::RowPlan& plan, std::span<const Tensor> inputs) {
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (plan.inputs[i] == ir::RowPlan::Input::kWhole || !inputs[i].defined()) continue;
    const std::int64_t own = inputs[i].rank() > 0 ? inputs[i].dim(0) : 0;
    if (plan.inputs[i] == ir::RowPlan::Input::kOneRow) {
      if (own != 1) return 0;
    } else {
      if (own < 2 || (rows != 0 && own != rows)) return 0;
      rows = own;
    }
  }
  return rows;
}

}  // namespace

bool SharedRows::start(const Context& context, std::span<const Tensor> inputs) {
  for (const ir::RowPlan& candidate : plan_.row_plans) {
    const std::int64_t rows = rows_in(candidate, inputs);
    if (rows == 0) continue;
    start_block(candidate, rows);
    has_equal_rows_ = candidate.repeats_values;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (candidate.inputs[i] != ir::RowPlan::Input::kRows || !inputs[i].defined()) continue;
      Tensor& one = single_rows_[plan_.root.arguments[i]];
      one = common_row(context, inputs[i], {.kind = ir::RowLayout::Kind::kCopies}, rows_);
      has_equal_rows_ |= one.defined();
    }
    const auto has_blocks = [&](const ir::RowStretch& stretch) {
      return count_blocks(stretch, inputs, rows) > 1;
    };
    return has_equal_rows_ || candidate.has_fields ||
           std::ranges::any_of(candidate.stretches, has_blocks);
  }
  return false;
}

void SharedRows::start_block(const ir::RowPlan& row_plan, std::int64_t rows) {
  row_plan_ = &row_plan;
  rows_ = rows;
  single_rows_.resize(variables_.size());
  has_equal_rows_ = true;
  has_cut_rows_ = false;
}

void SharedRows::before(const Context& context, std::size_t step) {
  if (!has_equal_rows_) return;
  const Plan::Step& own = plan_.root.steps[step];
  for (const ir::RowPart& part : row_plan_->steps[step]) {
    const auto is_shared = [&](const Read& read) {
      return has_one_row(context, slot_of(own, read), read);
    };
    if (part.can_share && std::ranges::all_of(part.reads, is_shared)) {
      has_cut_rows_ = true;
      for (const Read& read : part.reads) give_one_row(slot_of(own, read), read);
      shared_parts_.push_back(&part);
    } else {
      give_all_rows(context, own, part);
    }
  }
}

bool SharedRows::has_one_row(const Context& context, Plan::Slot slot, const Read& read) {
  Tensor& one = single_rows_[slot];
  if (one.defined()) return true;
  if (read.use == ReadUse::kShape) return true;
  if (read.layout.kind == ir::RowLayout::Kind::kSizes) {
    one = common_row(context, variables_[slot], read.layout, rows_);
  }
  return one.defined();
}

void SharedRows::give_one_row(Plan::Slot slot, const Read& read) {
  if (single_rows_[slot].defined()) return redirect(slot, single_rows_[slot]);
  redirect(slot, shapes_.emplace_back(shape_with_rows(variables_[slot], read.layout, rows_, 1)));
}

void SharedRows::give_all_rows(const Context& context, const Plan::Step& step,
                               const ir::RowPart& part) {
  const auto tells_rows = [&](const Read& read) {
    return (read.use == ReadUse::kRows || read.use == ReadUse::kBroadcasts) &&
           !single_rows_[slot_of(step, read)].defined();
  };
  const bool may_broadcast = part.can_share && std::ranges::any_of(part.reads, tells_rows);
  for (const Read& read : part.reads) {
    const Plan::Slot slot = slot_of(step, read);
    Tensor& one = single_rows_[slot];
    if (!one.defined()) continue;
    if (may_broadcast && read.use == ReadUse::kBroadcasts &&
        one.byte_size() >= kLeastBytesToBroadcast) {
      redirect(slot, one);
      has_cut_rows_ = true;
    } else if (read.use == ReadUse::kShape && !variables_[slot].defined()) {
      redirect(slot, shapes_.emplace_back(shape_with_rows(one, read.layout, 1, rows_)));
    } else {
      complete(context, slot, read.layout);
    }
  }
}

void SharedRows::after(const Context& context, std::size_t step) {
  for (const Plan::Slot slot : redirected_) slots_[slot] = &variables_[slot];
  redirected_.clear();
  shapes_.clear();
  const Plan::Slot first = plan_.root.steps[step].first_output;
  for (const ir::RowPart* part : shared_parts_) {
    for (const ir::RowPart::Result& result : part->results) {
      keep_one_row(context, first + result.index, result.layout);
    }
  }
  shared_parts_.clear();

  if (!row_plan_->has_fields) return;
  for (const ir::RowPart& part : row_plan_->steps[step]) {
    for (const ir::RowPart::Result& result : part.results) {
      const Plan::Slot slot = first + result.index;
      if (!result.is_field || single_rows_[slot].defined()) continue;
      single_rows_[slot] = common_row(context, variables_[slot], result.layout, rows_);
      has_equal_rows_ |= single_rows_[slot].defined();
    }
  }
}

void SharedRows::keep_one_row(const Context& context, Plan::Slot slot,
                              const ir::RowLayout& layout) {
  if (layout.kind == ir::RowLayout::Kind::kWhole) return;
  Tensor& one = single_rows_[slot] = std::exchange(variables_[slot], Tensor());
  if (layout.kind == ir::RowLayout::Kind::kSizes) return complete(context, slot, layout);
  if (one.rank() == 0) one = std::move(one).reshaped({1});  // A Squeeze has taken the row's axis.
}

void SharedRows::release(const std::vector<Plan::Slot>& slots) {
  if (!has_equal_rows_) return;
  for (const Plan::Slot slot : slots) {
    if (single_rows_[slot].defined()) single_rows_[slot] = Tensor();
  }
}

void SharedRows::finish(const Context& context, const PlanSubset* subset) {
  for (std::size_t i = 0; i < plan_.root.results.size(); ++i) {
    const Plan::Slot slot = plan_.root.results[i].slot;
    const bool is_wanted = subset == nullptr || subset->results[i];
    if (is_wanted && slot < plan_.variable_count && single_rows_[slot].defined()) {
      complete(context, slot, row_plan_->results[i]);
    }
  }
  release(plan_.root.released);
}

void SharedRows::complete(const Context& context, Plan::Slot slot, const ir::RowLayout& layout) {
  if (variables_[slot].defined()) return;
  variables_[slot] = repeat_row(context, single_rows_[slot], layout, rows_);
}

void SharedRows::redirect(Plan::Slot slot, Tensor& to) {
  slots_[slot] = &to;
  redirected_.push_back(slot);
}

}  // namespace fuseline::runtime
