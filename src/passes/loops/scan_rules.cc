// Tidying a Scan, so that the cells in it are plain to see.

#include <algorithm>

#include "passes/loops/columns.h"
#include "passes/loops/loop_rules.h"
#include "passes/loops/step_mask.h"
#include "passes/loops/trip_count.h"

namespace fuseline::passes {
namespace {

// A state whose next value joins several parts, and which is read only a part at a time.
class PackedState {
 public:
  PackedState(ScanLoop& loop, const ScanLoop::State& state) : loop_(loop), state_(state) {}

  bool match() {
    ir::Operand joined = state_.next;
    if (const std::optional<MaskedChoice> choice = as_masked_choice(loop_, joined.value)) {
      select_ = joined->node();
      const ir::Type& condition = select_->operand("condition"_in)->type();
      if (choice->skipped.value != state_.current ||
          (condition.rank() == 2 && !condition.dim(1).is(1))) {
        return false;
      }
      joined = choice->taken;
    }
    return state_.next->uses().size() == 1 && add_parts(joined) && parts_.size() > 1 &&
           matrix_width(state_.current) == starts_.back() && add_reads(state_.current, 0);
  }

  void unpack(const Rewriter& rewriter) {
    ir::Operands finals;
    std::vector<ir::Value*> currents;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const auto initial_part = [&] {
        return take_columns(rewriter, state_.initial, starts_[i], starts_[i + 1] - starts_[i]);
      };
      // The final value is a stand-in of the right shape, which commit() replaces.
      ScanLoop::State state{.initial = initial_part(), .next = parts_[i], .final = initial_part()};
      state.current = loop_.body().add_argument(state.initial->type().layout());
      if (select_ != nullptr) state.next = masked(parts_[i], state.current);
      finals.emplace_back(state.final);
      currents.push_back(state.current);
      loop_.states.push_back(state);
    }
    for (const Read& read : reads_) {
      loop_.replace(read.value, take_columns(ir::Builder(*read.value->node()), currents[read.part],
                                             read.first, matrix_width(read.value)));
    }
    if (!state_.final->uses().empty()) {
      state_.final->replace_uses_with(join_columns(rewriter, finals).value);
    }
    loop_.commit();
  }

 private:
  static constexpr std::size_t kMostParts = 64;

  // Some columns of one part.
  struct Read {
    ir::Value* value;
    std::size_t part;
    std::int64_t first;
  };

  bool add_parts(ir::Operand joined) {
    if (const ir::Operands parts = column_parts(joined); parts.size() > 1) {
      return std::all_of(parts.begin(), parts.end(),
                         [this](ir::Operand part) { return add_parts(part); });
    }
    parts_.push_back(joined);
    starts_.push_back(starts_.back() + matrix_width(joined.value));
    return matrix_width(joined.value) > 0 && parts_.size() <= kMostParts;
  }

  // `columns` are those of the state from `offset` on.
  bool add_reads(const ir::Value* columns, std::int64_t offset) {
    for (const ir::Use& use : columns->uses()) {
      if (use.node == select_ && columns == state_.current) continue;
      if (use.node->output_count() == 0) return false;
      for (ir::Value* output : use.node->outputs()) {
        const std::optional<ColumnSlice> slice = as_column_slice(output);
        if (!slice || slice->count == 0) return false;
        const std::int64_t first = offset + slice->first;
        const auto end = std::upper_bound(starts_.begin(), starts_.end(), first);
        if (first + slice->count <= *end) {
          reads_.push_back(
              {output, static_cast<std::size_t>(end - starts_.begin() - 1), first - end[-1]});
        } else if (!add_reads(output, first)) {
          return false;
        }
      }
    }
    return true;
  }

  ir::Value* masked(ir::Operand part, ir::Value* current) const {
    ir::Operands operands = select_->operands();
    for (const int side : {select_->position_of("t"_in), select_->position_of("e"_in)}) {
      operands[side] = operands[side].value == state_.current ? current : part;
    }
    return ir::Builder(*select_).op(select_->op(), operands);
  }

  ScanLoop& loop_;
  ScanLoop::State state_;
  ir::Node* select_ = nullptr;
  ir::Operands parts_;
  std::vector<std::int64_t> starts_{0};
  std::vector<Read> reads_;
};

}  // namespace

bool unpack_state(ir::Node& scan, Rewriter& rewriter) {
  ScanLoop loop(scan);
  for (const ScanLoop::State& state : loop.states) {
    PackedState packed(loop, state);
    if (!packed.match()) continue;
    packed.unpack(rewriter);
    return true;
  }
  return false;
}

bool fold_step_bounds(ir::Node& scan, Rewriter& rewriter) {
  const ScanLoop loop(scan);
  for (const ir::Use& use : loop.step->uses()) {
    if (!(use.node->is("Less"_op) && use.index == 0) &&
        !(use.node->is("Greater"_op) && use.index == 1)) {
      continue;
    }
    for (const ir::Operand& bound : step_bounds({loop.steps})) {
      if (provably_same_scalar(bound.value, use.node->operand(1 - use.index).value)) {
        Rewriter::replace(use.node->output(), rewriter.constant(Tensor::scalar(true)));
        return true;
      }
    }
  }
  return false;
}

}  // namespace fuseline::passes
