#include <algorithm>

#include "passes/loops/columns.h"
#include "passes/loops/fills.h"
#include "passes/loops/loop_rules.h"
#include "passes/loops/step_mask.h"
#include "passes/loops/trip_count.h"
#include "passes/loops/whole_sequences.h"
#include "passes/match/matmul.h"

namespace fuseline::passes {
namespace {

// The parts of a product's left side that fall in one class, with their rows of the weights.
struct Share {
  ir::Operands parts;
  std::vector<float> weights;

  ir::Value* multiply(const ir::Builder& builder, std::int64_t columns) const {
    const Tensor matrix = Tensor::from<float>(weights, {std::ssize(weights) / columns, columns});
    return builder.op("MatMul"_op, {join_columns(builder, parts), builder.constant(matrix)});
  }
};

bool separate_product(ir::Node& product, const WholeSequences& sequences) {
  const Tensor* weights = is_plain_matmul(&product) ? product.operand("b"_in)->constant() : nullptr;
  if (weights == nullptr || weights->dtype() != DType::kFloat32 || weights->rank() != 2 ||
      weights->size() == 0 || matrix_width(product.operand("a"_in).value) != weights->dim(0)) {
    return false;
  }
  Share stateless;
  Share stateful;
  const float* row = weights->data<float>().data();
  for (const ir::Operand& part : column_parts(product.operand("a"_in))) {
    const std::int64_t width = matrix_width(part.value);
    if (width < 0) return false;
    Share& share = sequences.can_lift(part.value) ? stateless : stateful;
    share.parts.push_back(part);
    share.weights.insert(share.weights.end(), row, row + width * weights->dim(1));
    row += width * weights->dim(1);
  }
  if (stateless.parts.empty() || stateful.parts.empty()) return false;

  const ir::Builder builder(product);
  ir::Value* from_state = stateful.multiply(builder, weights->dim(1));
  ir::Value* from_input = stateless.multiply(builder, weights->dim(1));
  // Like the concatenation, AddN refuses batches of different sizes.
  const bool same_batch = provably_same_shape(from_state->type(), from_input->type());
  Rewriter::replace(product.output(),
                    builder.op(same_batch ? "AddV2"_op : "AddN"_op, {from_state, from_input}));
  return true;
}

// (stateful + stateless) + bias becomes stateful + (stateless + bias).
bool regroup_bias(ir::Node& outer, const WholeSequences& sequences) {
  if (!outer.is_any({"BiasAdd"_op, "AddV2"_op})) return false;
  const int side = outer.operand(1)->constant() != nullptr ? 0 : 1;
  const ir::Operand bias = outer.operand(1 - side);
  const ir::Node* inner = outer.operand(side)->node();
  const std::int64_t width = matrix_width(outer.output());
  if (bias->constant() == nullptr || bias->type().dtype != DType::kFloat32 ||
      bias->type().rank() != 1 || !bias->type().dim(0).is(width) || inner == nullptr ||
      !inner->is_any({"AddV2"_op, "AddN"_op}) || inner->operand_count() != 2 ||
      inner->output()->uses().size() != 1) {
    return false;
  }
  const int stateless = sequences.can_lift(inner->operand(0).value) ? 0 : 1;
  if (!sequences.can_lift(inner->operand(stateless).value) ||
      sequences.can_lift(inner->operand(1 - stateless).value) ||
      matrix_width(inner->operand(stateless).value) != width) {
    return false;
  }
  const ir::Builder builder(outer);
  ir::Value* biased = builder.op("BiasAdd"_op, {inner->operand(stateless), bias});
  Rewriter::replace(outer.output(),
                    builder.op(inner->op(), {inner->operand(1 - stateless), biased}));
  return true;
}

// Whether the item, computed for every row of the sequences, is what the loop would stack.
bool is_same_when_lifted(const ScanLoop& loop, const ScanLoop::Item& item, ir::Dim rows) {
  if (item.last_only || !provably_equal(scalar_dim(loop.length.value), rows)) return false;
  if (!item.surely_fits()) return false;
  if (runs_to_end(loop.steps, rows)) return true;
  const std::optional<MaskedChoice> choice = as_masked_choice(loop, item.value.value);
  return choice && choice->mask.lengths && is_filled_with(choice->skipped.value, 0) &&
         runs_past_lengths(loop.steps, rows, choice->mask.lengths.value);
}

void refuse_empty_sequence(const ir::Builder& builder, ir::Operand row_count) {
  const ir::Dim rows = scalar_dim(row_count.value);
  if (rows.is_known() && rows.value() > 0) return;
  const Tensor message = Tensor::scalar<std::string_view>("expected at least one step, found none");
  builder.node("Assert"_op, {builder.op("Greater"_op, {row_count, builder.int_scalar(0)}),
                             builder.constant(message)});
}

}  // namespace

bool separate_input_shares(ir::Node& scan, Rewriter& /*rewriter*/) {
  const ScanLoop loop(scan);
  const WholeSequences sequences(loop);
  // New nodes are not known to `sequences`, so what follows from them waits for the next call.
  bool changed = false;
  for (ir::Node* node : loop.body().nodes()) {
    if (node->is_erased()) continue;
    changed |= separate_product(*node, sequences) || regroup_bias(*node, sequences);
  }
  return changed;
}

bool hoist_stateless_values(ir::Node& scan, Rewriter& rewriter) {
  ScanLoop loop(scan);
  WholeSequences sequences(loop);
  bool changed = false;
  for (const ScanLoop::Item& item : loop.items) {
    if (!sequences.can_lift(item.value.value) ||
        !is_same_when_lifted(loop, item, sequences.rows())) {
      continue;
    }
    if (item.needs_a_step()) refuse_empty_sequence(rewriter, sequences.row_count());
    item.output->replace_uses_with(sequences.lift(item.value).value);
    changed = true;
  }

  // Lift first and replace afterwards, since lifting reads the body as it was.
  std::vector<std::pair<ir::Value*, ir::Operand>> lifted;
  const auto stays_inside = [&](const ir::Use& use) {
    return use.node->output_count() == 0 || !sequences.can_lift(use.node->output());
  };
  for (const ir::Node* node : loop.body().nodes()) {
    for (ir::Value* value : node->outputs()) {
      // A scalar is cheaper to compute than to slice.
      if (sequences.can_lift(value) && value->type().rank() > 0 &&
          std::any_of(value->uses().begin(), value->uses().end(), stays_inside)) {
        lifted.emplace_back(value, sequences.lift(value));
      }
    }
  }
  if (!changed && lifted.empty()) return false;
  for (const auto& [value, whole] : lifted) loop.replace(value, loop.add_sequence(whole));
  loop.commit();
  return true;
}

}  // namespace fuseline::passes
