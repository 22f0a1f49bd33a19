// The ops around a fused layer that it can do itself, at no cost.

#include "core/tensor_values.h"
#include "graph/axes.h"
#include "passes/loops/columns.h"
#include "passes/loops/fills.h"
#include "passes/match/axes.h"
#include "passes/match/indices.h"
#include "passes/rnn/layer_rules.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes {
namespace {

int time_axis(bool time_major) { return time_major ? 0 : 1; }

bool swaps_batch_and_time(const ir::Node* node) {
  if (node == nullptr || !node->is("Transpose"_op)) return false;
  const std::optional<ops::Ints> order = node->operand("perm"_in)->type().ints();
  return order == ops::Ints{1, 0, 2} || order == ops::Ints{1, 0};
}

bool reverses_axis(const ir::Node* node, int axis) {
  if (node == nullptr || !node->is("ReverseV2"_op)) return false;
  const std::optional<std::int64_t> reversed = node->operand("axis"_in)->type().single_int();
  const int rank = node->output()->type().rank();
  return reversed == axis || (rank > 0 && reversed == axis - rank);
}

const ir::Value* as_fed(const ir::Value* lengths) {
  if (const ir::Node* spread = lengths->made_by("BroadcastTo"_op)) lengths = spread->input().value;
  const ir::Node* cast = lengths->made_by("Cast"_op);
  return cast != nullptr && is_index(cast->input()->type().dtype) ? cast->input().value : lengths;
}

bool are_same_lengths(const ir::Value* a, const ir::Value* b) {
  if (a->constant() == nullptr || b->constant() == nullptr) return as_fed(a) == as_fed(b);
  return to_ints(*a->constant()) == to_ints(*b->constant());
}

// The layer may have narrowed or broadcast its lengths: the reversal refuses any that this changes.
bool reverses_rows(const ir::Node* node, int axis, const ir::Value* lengths) {
  return node != nullptr && node->is("ReverseSequence"_op) &&
         node->attrs().get<std::int64_t>("seq_dim") == axis &&
         node->attrs().get<std::int64_t>("batch_dim") == 1 - axis &&
         node->operand("seq_lengths"_in)->made_by("BroadcastTo"_op) == nullptr &&
         are_same_lengths(node->operand("seq_lengths"_in).value, lengths);
}

// An edit of one fused node. Each step either leaves it alone and returns false, or changes the
// layer, says which new outputs take over from whom, and returns true.
class Absorber {
 public:
  Absorber(ir::Node& fused, Rewriter& rewriter)
      : fused_(fused), rewriter_(rewriter), layer_(Layer::of(fused)), options_(layer_.sequence()) {}

  bool absorb_one() {
    if (!(zero_state(layer_.initial_h, ops::kFinalH) ||
          zero_state(layer_.initial_c, ops::kFinalC) || last_step() || output_transpose() ||
          input_transposes() || whole_reversal() || row_reversal())) {
      return false;
    }
    ir::Node& fused = layer_.build(rewriter_);
    ir::Operands outputs(fused.outputs().begin(), fused.outputs().end());
    if (absorbed_ != nullptr) {
      absorbed_->output()->replace_uses_with(fused.output(absorbed_into_));
      absorbed_->erase();
    }
    if (!output()->uses().empty()) outputs[ops::kOutputH] = as_before(fused.output(ops::kOutputH));
    const std::int64_t erased = Rewriter::replace(fused_, outputs);
    finish_record(fused, erased - (absorbed_ != nullptr ? 0 : 1));
    return true;
  }

 private:
  enum class Undo : std::uint8_t { kNothing, kTranspose, kReversal, kRowReversal };

  ir::Value* output() const { return fused_.output(ops::kOutputH); }
  // Those that read only its shape do not count: they will find their sizes elsewhere.
  ir::Node* only_reader() const {
    ir::Node* reader = nullptr;
    for (const ir::Use& use : output()->uses()) {
      if (reads_only_shape(*use.node)) continue;
      if (reader != nullptr) return nullptr;
      reader = use.node;
    }
    return reader;
  }

  bool zero_state(ir::Operand& initial, int final_index) {
    if (!initial) return false;
    const ir::Type& type = initial->type();
    const ir::Dim batch = layer_.x->type().dim(1 - time_axis(options_.time_major));
    if (type.rank() != 2 || !provably_equal(type.dim(0), batch) ||
        !provably_equal(type.dim(1), fused_.output(final_index)->type().dim(1)) ||
        !is_filled_with(initial.value, 0)) {
      return false;
    }
    initial = {};
    return true;
  }

  bool last_step() {
    const int axis = time_axis(options_.output_time_major);
    const simplify::End end = options_.reverse ? simplify::End::kFirst : simplify::End::kLast;
    for (const ir::Use& use : output()->uses()) {
      if (simplify::takes_entry(*use.node, axis, end)) {
        options_.needs_steps = true;
        absorbed_ = use.node;
        absorbed_into_ = ops::kLastOutput;
        return true;
      }
    }
    return false;
  }

  // Fused layers that read the output as it is get a transpose, which they absorb in turn.
  bool output_transpose() {
    ir::Node* transpose = nullptr;
    for (const ir::Use& use : output()->uses()) {
      if (transpose == nullptr && swaps_batch_and_time(use.node)) {
        transpose = use.node;
      } else if (!reads_only_shape(*use.node) && !(is_fused_layer(use.node) && use.is("x"_in))) {
        return false;
      }
    }
    if (transpose == nullptr) return false;
    options_.output_time_major = !options_.output_time_major;
    absorbed_ = transpose;
    undo_ = Undo::kTranspose;
    return true;
  }

  bool input_transposes() {
    if (const ir::Node* transpose = layer_.x->node(); swaps_batch_and_time(transpose)) {
      options_.time_major = !options_.time_major;
      layer_.x = transpose->input();
      return true;
    }
    const ir::Node* wrapper = layer_.mask ? layer_.mask->node() : nullptr;
    if (swaps_batch_and_time(wrapper)) {
      options_.mask_time_major = !options_.mask_time_major;
    } else if (wrapper == nullptr || !wrapper->is("ExpandDims"_op) ||
               layer_.mask->type().rank() != 3 || !is_last_axis(wrapper->operand("dim"_in), 3)) {
      return false;
    }
    layer_.mask = wrapper->input();
    return true;
  }

  bool whole_reversal() {
    const ir::Node* reversal = layer_.x->node();
    if (layer_.lengths || layer_.update_scale ||
        !reverses_axis(reversal, time_axis(options_.time_major)) ||
        (layer_.mask && !reverses_axis(layer_.mask->node(), time_axis(options_.mask_time_major)))) {
      return false;
    }
    if (layer_.mask) layer_.mask = layer_.mask->node()->input();
    if (reverses_axis(only_reader(), time_axis(options_.output_time_major))) {
      absorbed_ = only_reader();
    }
    return turn_round(*reversal);
  }

  bool row_reversal() {
    const ir::Node* reversal = layer_.x->node();
    if (!layer_.lengths || layer_.mask || layer_.update_scale || options_.reverse ||
        options_.repeat_output || !fused_.output(ops::kLastOutput)->uses().empty() ||
        !reverses_rows(reversal, time_axis(options_.time_major), layer_.lengths.value)) {
      return false;
    }
    if (reverses_rows(only_reader(), time_axis(options_.output_time_major), layer_.lengths.value)) {
      absorbed_ = only_reader();
    }
    layer_.lengths = reversal->operand("seq_lengths"_in);
    return turn_round(*reversal);
  }

  bool turn_round(const ir::Node& reversal) {
    undo_ = reversal.is("ReverseV2"_op) ? Undo::kReversal : Undo::kRowReversal;
    options_.reverse = !options_.reverse;
    layer_.x = reversal.input();
    return true;
  }

  // The new output, for the readers that expect it in the old layout and order.
  ir::Value* as_before(ir::Value* whole) const {
    const std::int64_t axis = time_axis(options_.output_time_major);
    switch (undo_) {
      case Undo::kTranspose:
        return rewriter_.op("Transpose"_op, {whole, rewriter_.int_vector({1, 0, 2})});
      case Undo::kReversal:
        return rewriter_.op("ReverseV2"_op, {whole, rewriter_.int_vector({axis})});
      case Undo::kRowReversal:
        return rewriter_.op("ReverseSequence"_op, {whole, layer_.lengths},
                            {{"seq_dim", axis}, {"batch_dim", 1 - axis}});
      case Undo::kNothing: break;
    }
    return whole;
  }

  ir::Node& fused_;
  Rewriter& rewriter_;
  Layer layer_;
  ops::SequenceOptions& options_;
  ir::Node* absorbed_ = nullptr;  // A reader of the output whose result the new node gives.
  int absorbed_into_ = ops::kOutputH;
  Undo undo_ = Undo::kNothing;
};

}  // namespace

bool absorb_surroundings(ir::Node& fused, Rewriter& rewriter) {
  return Absorber(fused, rewriter).absorb_one();
}

}  // namespace fuseline::passes
