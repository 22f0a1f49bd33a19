#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "core/context.h"
#include "runtime/plan.h"

namespace fuseline::runtime {

// Computes once what all the rows of a call share. Beside each slot of the root it may keep the
// value for one row, and it points each step to one form or the other. The form for the batch is
// made only when a step needs it. Ops know nothing of this: they are given a batch of one.
class SharedRows {
 public:
  // `slots` are what the steps read through, and point to `variables` between steps.
  SharedRows(const Plan& plan, std::span<Tensor> variables, std::span<Tensor*> slots)
      : plan_(plan), variables_(variables), slots_(slots) {}

  // Looks for inputs with equal rows. If it returns false, the call has no use for a row plan.
  bool start(const Context& context, std::span<const Tensor> inputs);
  // For a block of a call's rows, whose values the caller sets.
  void start_block(const ir::RowPlan& row_plan, std::int64_t rows);

  const ir::RowPlan& row_plan() const { return *row_plan_; }
  std::int64_t rows() const { return rows_; }
  // The two forms of a variable. complete() makes the first, if there is only the second.
  Tensor& batch(Plan::Slot slot) { return variables_[slot]; }
  Tensor& one_row(Plan::Slot slot) { return single_rows_[slot]; }
  void complete(const Context& context, Plan::Slot slot, const ir::RowLayout& layout);

  // For the root's steps, by position. A step that is left out needs only release().
  void before(const Context& context, std::size_t step);
  void after(const Context& context, std::size_t step);
  void release(const std::vector<Plan::Slot>& slots);
  // Completes the root's results.
  void finish(const Context& context, const PlanSubset* subset);

  // Whether any step since start() may have been given fewer rows than the call has.
  bool has_cut_rows() const { return has_cut_rows_; }
  void cut_rows() { has_cut_rows_ = has_equal_rows_ = true; }

 private:
  using Read = ir::RowPart::Read;

  bool has_one_row(const Context& context, Plan::Slot slot, const Read& read);
  void give_one_row(Plan::Slot slot, const Read& read);
  void give_all_rows(const Context& context, const Plan::Step& step, const ir::RowPart& part);
  void keep_one_row(const Context& context, Plan::Slot slot, const ir::RowLayout& layout);
  void redirect(Plan::Slot slot, Tensor& to);

  const Plan& plan_;
  std::span<Tensor> variables_;
  std::span<Tensor*> slots_;

  const ir::RowPlan* row_plan_ = nullptr;
  std::int64_t rows_ = 0;
  std::vector<Tensor> single_rows_;  // By slot. Undefined unless the rows are known to be equal.
  bool has_equal_rows_ = false;      // Until then, steps run as they always do.
  bool has_cut_rows_ = false;

  // Of the current step.
  std::vector<const ir::RowPart*> shared_parts_;
  std::vector<Plan::Slot> redirected_;
  std::deque<Tensor> shapes_;  // For operands of which only the shape is read.
};

}  // namespace fuseline::runtime
