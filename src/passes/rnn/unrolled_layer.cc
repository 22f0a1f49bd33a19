// Steps that follow each other with no loop around them become one fused layer.

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "graph/axes.h"
#include "graph/edit.h"
#include "passes/loops/columns.h"
#include "passes/rnn/gate_weights.h"
#include "passes/rnn/layer_rules.h"
#include "passes/rnn/rnn_passes.h"
#include "passes/rnn/unrolled_step.h"
#include "passes/size_checks.h"

namespace fuseline::passes {
namespace {

// Finds whether values need the steps so far, as a decoder's next input does.
class FeedbackSearch {
 public:
  explicit FeedbackSearch(const ir::Region& region) : region_(region) {}

  void add_step(const ir::Node* sum) { steps_.insert(sum); }

  bool finds_a_step_before(const ir::Operands& values) {
    std::vector<const ir::Value*> pending;
    for (const ir::Operand& value : values) pending.push_back(value.value);
    while (!pending.empty()) {
      const ir::Node* node = pending.back()->node();
      pending.pop_back();
      if (steps_.contains(node)) return true;
      if (node == nullptr || node->parent() != &region_ || !seen_.insert(node).second) continue;
      for (const ir::Operand& operand : node->operands()) pending.push_back(operand.value);
      for (const ir::Value* captured : ir::captured_values(*node)) pending.push_back(captured);
    }
    return false;
  }

 private:
  const ir::Region& region_;
  std::unordered_set<const ir::Node*> steps_;
  std::unordered_set<const ir::Node*> seen_;  // What one step's input needs, no later step makes.
};

// Whether an LSTM's c may have more rows than its h, which the step then broadcasts to.
bool may_widen_batch(const Cell& cell) {
  if (!cell.c) return false;
  const ir::Operand c = cell.c->state.initial;
  const ir::Operand h = cell.h.state.initial;
  const bool share_layer = is_fused_layer(c->node()) && c->node() == h->node();
  const ir::Dim rows = c->type().dim(0);
  return !share_layer && !rows.is(1) && !provably_equal(rows, h->type().dim(0));
}

// Whether the inputs of the two steps have one batch, whenever the graph accepts them.
bool can_be_stacked(const UnrolledStep& a, const UnrolledStep& b, bool is_first) {
  if (a.joins_input_and_state() != b.joins_input_and_state()) return false;
  return provably_equal(a.x_parts()[0]->type().dim(0), b.x_parts()[0]->type().dim(0)) ||
         (a.joins_input_and_state() && !(is_first && may_widen_batch(a.cell)));
}

std::vector<UnrolledStep> steps_from(UnrolledStep first) {
  FeedbackSearch feedback(*first.sum->parent());
  std::vector<UnrolledStep> steps{std::move(first)};
  while (std::optional<UnrolledStep> next = steps.back().next()) {
    feedback.add_step(steps.back().sum);
    if (!can_be_stacked(steps.back(), *next, /*is_first=*/steps.size() == 1) ||
        feedback.finds_a_step_before(next->x_parts())) {
      break;
    }
    steps.push_back(std::move(*next));
  }
  return steps;
}

// Keras takes a step in front of its loop, to learn the shape of the output. That is no layer.
bool is_read_only_for_shape(const UnrolledStep& step) {
  const ir::Operand output = step.cell.h.updated;
  return output && std::ranges::all_of(output->uses(), [](const ir::Use& use) {
           return reads_only_shape(*use.node);
         });
}

// 0 or 1, for an Unpack or a Pack of matrices along one of those axes.
std::optional<int> axis_of_steps(const ir::Node& node) {
  const std::int64_t axis = (node.attrs().get<std::int64_t>("axis") + 3) % 3;
  return axis == 0 || axis == 1 ? std::optional<int>(axis) : std::nullopt;
}

ir::Operand swapped_if(const ir::Builder& builder, bool swaps, ir::Operand sequence) {
  return swaps ? builder.op("Transpose"_op, {sequence, builder.int_vector({1, 0, 2})}) : sequence;
}

// The time-major sequence that these are all the steps of, in either order. Or null.
ir::Operand unpacked_sequence(const ir::Builder& builder, const ir::Operands& steps) {
  const ir::Node* unpack = steps[0]->made_by("Unpack"_op);
  if (unpack == nullptr || unpack->input()->type().rank() != 3) return {};
  const std::optional<int> axis = axis_of_steps(*unpack);
  const ir::Operands forwards(unpack->outputs().begin(), unpack->outputs().end());
  if (!axis || !unpack->input()->type().dim(*axis).is(std::ssize(steps)) ||
      (steps != forwards && !std::ranges::equal(steps, std::views::reverse(forwards)))) {
    return {};
  }
  const ir::Operand sequence = swapped_if(builder, axis == 1, unpack->input());
  if (steps == forwards) return sequence;
  return builder.op("ReverseV2"_op, {sequence, builder.int_vector({0})});
}

ir::Operand stacked_inputs(const ir::Builder& builder, const std::vector<UnrolledStep>& steps) {
  ir::Operands inputs;
  for (const UnrolledStep& step : steps) inputs.push_back(join_columns(builder, step.x_parts()));
  if (const ir::Operand sequence = unpacked_sequence(builder, inputs)) return sequence;
  return {builder.op("Pack"_op, inputs), steps[0].x_parts()[0].name};
}

ir::Node& build_layer(const ir::Builder& builder, std::vector<UnrolledStep>& steps) {
  Cell& cell = steps[0].cell;
  Layer& layer = cell.layer;
  gather_gate_weights(cell);
  layer.x = stacked_inputs(builder, steps);
  layer.initial_h = cell.h.state.initial;
  if (cell.c) layer.initial_c = cell.c->state.initial;

  // Sums broadcast, and concatenations do not.
  const bool is_joined = steps[0].joins_input_and_state();
  if (is_joined) expect_same_batch(builder, layer.initial_h, layer.x, Broadcast::kRefused);
  ops::SequenceOptions& options = layer.sequence();
  options.time_major = options.output_time_major = options.broadcast_state = true;
  options.broadcast_input = !is_joined || (cell.c && steps.size() == 1);
  layer.record.pass_name = kUnrolledPassName;
  layer.record.scope = layer_scope(steps[0].sum->name());
  return layer.build(builder);
}

// From the last step back, so that an output which only the next step read is gone by its turn.
// Returns how many nodes went.
std::int64_t replace_steps(const std::vector<UnrolledStep>& steps, const ir::Node& fused,
                           ir::Node& outputs) {
  std::int64_t erased = 0;
  const auto replace = [&erased](ir::Operand old, ir::Value* replacement) {
    if (!old->node()->is_erased()) erased += Rewriter::replace(old.value, replacement);
  };
  if (const std::optional<CarriedState>& c = steps.back().cell.c) {
    replace(c->updated, fused.output(ops::kFinalC));
  }
  for (int t = outputs.output_count() - 1; t >= 0; --t) {
    replace(steps[t].cell.h.updated, outputs.output(t));
  }
  if (std::all_of(outputs.outputs().begin(), outputs.outputs().end() - 1,
                  [](const ir::Value* output) { return output->uses().empty(); })) {
    outputs.outputs().back()->replace_uses_with(fused.output(ops::kFinalH));
    outputs.erase();
  }
  return erased;
}

}  // namespace

bool fuse_unrolled_steps(ir::Node& sum, Rewriter& rewriter) {
  std::vector<UnrolledStep> readings = UnrolledStep::readings_of(sum);
  if (readings.empty() || is_read_only_for_shape(readings[0])) return false;
  if (const std::string& miss = readings[0].cell.miss; !miss.empty()) {
    // A loop has its own reason.
    return sum.parent()->owner() == nullptr &&
           Rewriter::decline(sum, {std::string(kUnrolledPassName), layer_scope(sum.name()), miss});
  }
  std::vector<UnrolledStep> steps;
  for (UnrolledStep& first : readings) {
    if (!first.cell.miss.empty()) break;
    std::vector<UnrolledStep> run = steps_from(std::move(first));
    if (run.size() > steps.size()) steps = std::move(run);
  }
  ir::Node& fused = build_layer(rewriter, steps);
  ir::Node& outputs =
      rewriter.node("Unpack"_op, {fused.output(ops::kOutputH)}, {{"num", std::ssize(steps)}});
  finish_record(fused, replace_steps(steps, fused, outputs));
  return true;
}

bool restack_outputs(ir::Node& pack, Rewriter& rewriter) {
  const ir::Node* unpack = pack.input()->made_by("Unpack"_op);
  if (unpack == nullptr) return false;
  // A backward layer's output has a reversal after it.
  const ir::Node* maker = unpack->input()->node();
  if (maker != nullptr && maker->is("ReverseV2"_op)) maker = maker->input()->node();
  const std::optional<int> axis = axis_of_steps(pack);
  if (!is_fused_layer(maker) || !axis || pack.output()->type().rank() != 3) return false;
  const ir::Operand sequence = unpacked_sequence(rewriter, pack.operands());
  if (!sequence) return false;
  Rewriter::replace(pack.output(), swapped_if(rewriter, axis == 1, sequence));
  return true;
}

}  // namespace fuseline::passes
