#include <algorithm>

#include "passes/loops/columns.h"
#include "passes/loops/fills.h"
#include "passes/loops/trip_count.h"
#include "passes/rnn/dropout.h"
#include "passes/rnn/gate_weights.h"
#include "passes/rnn/layer_rules.h"
#include "passes/simplify/parts.h"
#include "passes/size_checks.h"

namespace fuseline::passes {
namespace {

template <typename Values, typename Value>
bool holds(const Values& values, const Value& value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

class LayerLifter {
 public:
  LayerLifter(ScanLoop& loop, Cell& cell)
      : loop_(loop), cell_(cell), layer_(cell.layer), sequences_(loop), builder_(loop.node()) {}

  bool check() {
    return check_gates(loop_, sequences_, cell_) && check_update_scale() && check_steps() &&
           check_readers() && check_fills();
  }

  void lift() {
    ops::SequenceOptions& options = layer_.sequence();
    gather_gate_operands(loop_, sequences_, cell_);
    gather_state_operands();
    if (cell_.update_scale) gather_update_scale();
    options.time_major = options.output_time_major = true;
    options.repeat_output = repeats_;
    for (const Fill& fill : fills_)
      expect_same_batch(builder_, fill.value, layer_.x, fill.broadcast);

    std::vector<const ScanLoop::Item*> forwarded;
    for (const ScanLoop::Item& item : loop_.items) {
      if (!is_fused_output(item)) continue;
      forwarded.push_back(&item);
      options.needs_steps |= item.needs_a_step() && !item.output->uses().empty();
    }
    layer_.record.scope = layer_scope(loop_.node().name());
    ir::Node& fused = layer_.build(builder_);

    for (const ScanLoop::Item* item : forwarded) forward(*item, fused);
    cell_.h.state.final->replace_uses_with(fused.output(ops::kFinalH));
    if (cell_.c) cell_.c->state.final->replace_uses_with(fused.output(ops::kFinalC));
    // An output that the saved graph never stacks is known by its name in one step.
    ir::Value* whole = fused.output(ops::kOutputH);
    const std::string_view name = whole->name().empty() ? cell_.h.updated->name() : whole->name();
    ir::Value* slice = loop_.add_sequence({whole, name});
    for (ir::Value* output : outputs_) loop_.replace(output, slice);
    for (ir::Node* draw : draws_)
      draw->set_operand("shape"_in, noise_shape(builder_, *draw, layer_.x, {1}));
    loop_.node().notes().near_miss.reset();
    const std::int64_t replaced = loop_.commit();
    if (fused.is_erased()) return;
    if (!whole->uses().empty()) whole->set_name(name);
    finish_record(fused, replaced);
  }

 private:
  // A matrix of zeros or ones that the fused op stands for.
  struct Fill {
    ir::Value* value;
    Broadcast broadcast;

    friend bool operator==(const Fill& a, const Fill& b) = default;
  };

  const std::optional<StepMask>& mask() const { return cell_.h.mask; }
  bool is_own(const ScanLoop::State& state) const {
    return state.current == cell_.h.state.current ||
           (cell_.c && state.current == cell_.c->state.current);
  }

  bool check_update_scale() {
    return !cell_.update_scale || sequences_.can_lift(cell_.update_scale.value) ||
           cell_.decline(
               "the update gate's scale is not a sequence that is known ahead of the loop");
  }

  // The fused op runs over the whole of x, which must give the state that the loop ends with.
  bool check_steps() {
    if (cell_.c && cell_.c->mask != mask()) {
      return cell_.decline("c and h do not skip the same steps");
    }
    runs_to_end_ = runs_to_end(loop_.steps, sequences_.rows());
    return runs_to_end_ ||
           (mask() && mask()->lengths &&
            runs_past_lengths(loop_.steps, sequences_.rows(), mask()->lengths.value)) ||
           cell_.decline("the loop may stop before the end of its input");
  }

  // The rest of the loop may read h', and nothing else of the cell.
  bool check_readers() {
    ir::Value* next_h = cell_.h.updated.value;
    std::vector<ir::Value*> zeroing;
    std::vector<ir::Value*> repeating;
    if (mask()) {
      if (!skipped_rows_are_unread(loop_, next_h, *mask())) {
        return cell_.decline("the output is read in rows that skip the step");
      }
      find_masked_outputs(zeroing, repeating);
    }

    std::vector<const ir::Value*> stops(repeating.begin(), repeating.end());
    stops.push_back(next_h);
    find_noise();
    for (const ir::Node* draw : draws_) stops.push_back(draw->output());
    const std::vector<const ir::Value*> needed = loop_.needed_values(other_results(), stops);
    if (holds(needed, cell_.h.state.current) ||
        (cell_.c && holds(needed, cell_.c->state.current))) {
      return cell_.decline(
          "the loop also reads a gate or a state of the cell, not just its output");
    }

    std::erase_if(repeating, [&](const ir::Value* value) { return !holds(needed, value); });
    choose_outputs(zeroing, repeating);
    outputs_.push_back(next_h);
    return true;
  }

  // Dropout sizes its noise by whichever of the cell's values is proved to have x's batch.
  void find_noise() {
    ir::Dims batches{cell_.h.updated->type().dim(0)};
    if (cell_.joins_input_and_state) {
      batches.push_back(cell_.h.state.initial->type().dim(0));
      batches.push_back(cell_.h.state.current->type().dim(0));
    }
    for (ir::Node* node : loop_.body().nodes()) {
      if (is_matrix_draw(*node) && holds(batches, node->output()->type().dim(0))) {
        draws_.push_back(node);
      }
    }
  }

  std::vector<const ir::Value*> other_results() const {
    std::vector<const ir::Value*> results;
    for (const ScanLoop::State& state : loop_.states) {
      if (!is_own(state) && !state.final->uses().empty()) results.push_back(state.current);
    }
    for (const ScanLoop::Item& item : loop_.items) results.push_back(item.value.value);
    return results;
  }

  // The fused op gives one kind of masked output. Any other stays in the loop, and reads that one.
  void choose_outputs(const std::vector<ir::Value*>& zeroing,
                      const std::vector<ir::Value*>& repeating) {
    repeats_ = !repeating.empty();
    if (ir::Value* carried = cell_.h.state.next.value; holds(repeating, carried)) {
      layer_.sequence().repeat_initial_h = true;
      outputs_ = {carried};
      return;
    }
    outputs_ = repeats_ ? repeating : zeroing;
    for (const ir::Value* output : outputs_) {
      const ir::Operand skipped = as_masked_choice(loop_, output)->skipped;
      fills_.push_back(
          {(repeats_ ? loop_.state_of(skipped.value)->initial : skipped).value,
           output->node()->is("Select"_op) ? Broadcast::kRefused : Broadcast::kAllowed});
    }
  }

  // Where a row skips a step, its output is zeros, its previous output or its state.
  void find_masked_outputs(std::vector<ir::Value*>& zeroing, std::vector<ir::Value*>& repeating) {
    const std::int64_t width = matrix_width(cell_.h.updated.value);
    for (const ir::Use& use : cell_.h.updated->uses()) {
      ir::Value* output = use.node->output();
      const std::optional<MaskedChoice> choice = as_masked_choice(loop_, output);
      if (!choice || choice->mask != *mask()) continue;
      const ScanLoop::State* previous = loop_.state_of(choice->skipped.value);
      if (is_matrix_fill(choice->skipped.value, 0, width)) {
        zeroing.push_back(output);
      } else if (previous != nullptr && previous->next.value == output &&
                 (is_own(*previous) || is_matrix_fill(previous->initial.value, 0, width))) {
        repeating.push_back(output);
      }
    }
  }

  // The masks of ones and the zeros that the fused op stands for must have a row for each of x's.
  bool check_fills() {
    for (const Affine& gate : cell_.gates) {
      for (ir::Value* ones : gate.ones) {
        const Fill fill{ones, Broadcast::kAllowed};
        if (!holds(fills_, fill)) fills_.push_back(fill);
      }
    }
    // The fused op compares these with each other.
    ir::Dims batches{cell_.h.state.initial->type().dim(0), cell_.h.state.current->type().dim(0),
                     cell_.h.updated->type().dim(0)};
    for (const Affine::Product& product : cell_.gates[0].products) {
      batches.push_back(product.input->type().dim(0));
    }
    std::erase_if(fills_, [&](const Fill& fill) {
      const ir::Type& type = fill.value->type();
      return type.rank() < 2 || holds(batches, type.dim(0)) ||
             (type.dim(0).is(1) && fill.broadcast == Broadcast::kAllowed);
    });
    return std::all_of(fills_.begin(), fills_.end(),
                       [this](const Fill& fill) { return loop_.is_invariant(fill.value); }) ||
           cell_.decline("a mask made in the loop is not proved to fit the batch");
  }

  void gather_state_operands() {
    layer_.initial_h = cell_.h.state.initial;
    if (cell_.c) layer_.initial_c = cell_.c->state.initial;

    // One c for all rows broadcasts, unless the cell is a block. An h that is joined to x does not.
    const bool shares_c = cell_.c && layer_.initial_c->type().dim(0).is(1) &&
                          !layer_.initial_h->type().dim(0).is(1) &&
                          cell_.c->updated->made_by("LSTMBlockCell"_op) == nullptr;
    const bool broadcasts = !selects_exactly() && (!cell_.joins_input_and_state || shares_c);
    layer_.sequence().broadcast_state = broadcasts;
    if (broadcasts && cell_.joins_input_and_state) {
      expect_same_batch(builder_, layer_.initial_h, layer_.x, Broadcast::kRefused);
    }
    if (!mask()) return;
    if (mask()->lengths) {
      gather_lengths();
    } else {
      gather_mask();
    }
  }

  // Candidates that share a history differ only in their attention, so the op may be given x once.
  void gather_update_scale() {
    layer_.update_scale = sequences_.lift(cell_.update_scale);
    layer_.sequence().broadcast_input = true;
    expect_same_batch(builder_, layer_.update_scale, layer_.x, Broadcast::kRefused);
  }

  void gather_lengths() {
    layer_.lengths = mask()->lengths;
    if (layer_.lengths->type().rank() == 1) return;
    // The loop also takes one length for all rows.
    layer_.lengths.value =
        builder_.op("BroadcastTo"_op, {layer_.lengths, sizes_of(builder_, layer_.x, {1})});
  }

  void gather_mask() {
    layer_.sequence().mask_time_major = true;
    layer_.mask = loop_.sequence_of(mask()->flags)->whole;
    const ir::Type type = layer_.mask->type();
    if (!provably_equal(type.dim(0), sequences_.rows())) {
      // The loop ignores the end of a longer mask.
      ir::Value* rows = builder_.op(
          "Range"_op, {builder_.int_scalar(0), sequences_.row_count(), builder_.int_scalar(1)});
      layer_.mask.value = builder_.op("GatherV2"_op, {layer_.mask, rows, builder_.int_scalar(0)});
    }
    if (!provably_equal(type.dim(1), layer_.x->type().dim(1)) && !selects_exactly()) {
      // It also takes one mask for all rows.
      ir::Value* shape = builder_.op(
          "ConcatV2"_op,
          {sizes_of(builder_, layer_.x, {0, 1}), builder_.int_vector({1}), builder_.int_scalar(0)});
      layer_.mask.value = builder_.op(
          "BroadcastTo"_op,
          {layer_.mask, type.rank() == 3 ? shape : sizes_of(builder_, layer_.x, {0, 1})});
    }
  }

  // The first Select does not broadcast.
  bool selects_exactly() const { return mask() && cell_.h.state.next->node()->is("Select"_op); }

  // A loop that stops early stacks zeros after that, and its last item is not the last row's.
  bool is_fused_output(const ScanLoop::Item& item) const {
    if (!holds(outputs_, item.value.value) || !item.surely_fits()) return false;
    if (item.last_only) return runs_to_end_ || repeats_;
    return provably_equal(scalar_dim(loop_.length.value), sequences_.rows()) &&
           (runs_to_end_ || !repeats_);
  }

  void forward(const ScanLoop::Item& item, const ir::Node& fused) const {
    if (!item.last_only) return item.output->replace_uses_with(fused.output(ops::kOutputH));
    ir::Value* last = fused.output(ops::kLastOutput);
    const std::vector<ir::Use> uses(item.output->uses().begin(), item.output->uses().end());
    for (const ir::Use& use : uses) {
      if (simplify::takes_entry(*use.node, 0, simplify::End::kFirst)) {
        use.node->output()->replace_uses_with(last);
        use.node->erase();
      }
    }
    item.output->replace_uses_with(builder_.op("ExpandDims"_op, {last, builder_.int_scalar(0)}));
  }

  ScanLoop& loop_;
  Cell& cell_;
  Layer& layer_;
  WholeSequences sequences_;
  ir::Builder builder_;
  bool runs_to_end_ = false;
  bool repeats_ = false;
  std::vector<ir::Value*> outputs_;  // The values in the body that a slice of output_h replaces.
  std::vector<ir::Node*> draws_;
  std::vector<Fill> fills_;
};

}  // namespace

bool lift_layer(ScanLoop& loop, Cell& cell) {
  LayerLifter lifter(loop, cell);
  if (!lifter.check()) return false;
  lifter.lift();
  return true;
}

}  // namespace fuseline::passes
