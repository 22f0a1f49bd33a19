// Ranks that the file leaves open, and that a loop needs to know.

#include <algorithm>

#include "graph/pattern.h"
#include "passes/loops/loop_rules.h"
#include "passes/loops/scan_loop.h"
#include "passes/loops/trip_count.h"
#include "passes/match/indices.h"

namespace fuseline::passes {
namespace {

using namespace ir::patterns;

// Whether it is one, or a reader beside it would refuse anything else.
bool is_vector(const ir::Value* value) {
  const auto needs_vector = [value](const ir::Use& use) {
    return use.node->parent() == value->region() &&
           ((use.node->is("Fill"_op) && use.is("dims"_in)) ||
            (use.node->is("ConcatV2"_op) && use.is("values"_in) &&
             use.node->output()->type().rank() == 1));
  };
  return value->type().rank() == 1 ||
         std::any_of(value->uses().begin(), value->uses().end(), needs_vector);
}

// Graphs go back and forth between the rate and the probability of keeping.
ir::Value* before_complements(ir::Value* rate) {
  static const ir::Pattern complement = 1 - any("x");
  while (const ir::Match found = match(rate, complement)) rate = found["x"].value;
  return rate;
}

bool is_divisor(const ir::Value* rate) {
  return std::any_of(rate->uses().begin(), rate->uses().end(), [](const ir::Use& use) {
    return use.index == 1 && (use.node->is("RealDiv"_op) ||
                              (use.node->is("Sub"_op) && is_divisor(use.node->output())));
  });
}

// The [B, 1] that `value` is squeezed from with no axis named, which leaves its rank open. Or null.
ir::Operand squeezed_column(const ir::Value* value) {
  const ir::Node* squeeze = value->made_by("Squeeze"_op);
  if (squeeze == nullptr || value->type().rank() >= 0 ||
      !squeeze->attrs().get<ops::Ints>("squeeze_dims").empty()) {
    return {};
  }
  const ir::Type& column = squeeze->input()->type();
  for (int axis = 1; axis < column.rank(); ++axis) {
    if (!column.dim(axis).is(1)) return {};
  }
  return column.rank() >= 1 ? squeeze->input() : ir::Operand();
}

}  // namespace

bool flatten_squeezed_lengths(ir::Node& scan, Rewriter& rewriter) {
  const ScanLoop loop(scan);
  const auto selects = [](const ir::Use& use) {
    return use.node->is("Select"_op) && use.is("condition"_in);
  };
  for (const ir::Use& use : loop.step->uses()) {
    ir::Node& comparison = *use.node;
    if (!comparison.is_any({"Less"_op, "LessEqual"_op, "Greater"_op, "GreaterEqual"_op})) continue;
    const ir::Operand lengths = comparison.operand(1 - use.index);
    const ir::Operand column = squeezed_column(lengths.value);
    if (!column || !loop.is_invariant(column.value) ||
        !std::ranges::all_of(comparison.output()->uses(), selects)) {
      continue;
    }
    ir::Value* flat = rewriter.op("Reshape"_op, {column, rewriter.int_vector({-1})});
    comparison.set_operand(1 - use.index, {flat, lengths.name});
    scan.infer();
    return true;
  }
  return false;
}

bool flatten_full_max(ir::Node& max, Rewriter& rewriter) {
  const ir::Value* limit = range_limit(*max.operand("reduction_indices"_in).value).value;
  const ir::Node* rank = limit != nullptr ? limit->made_by("Rank"_op) : nullptr;
  if (rank == nullptr || rank->input() != max.input() || max.attrs().get<bool>("keep_dims")) {
    return false;
  }
  ir::Value* flat = rewriter.op("Reshape"_op, {max.input(), rewriter.int_vector({-1})});
  Rewriter::replace(max.output(), rewriter.op("Max"_op, {flat, rewriter.int_vector({0})}));
  return true;
}

bool make_batch_size_scalar(ir::Node& wrapper, Rewriter& rewriter) {
  if (!is_vector(wrapper.output())) return false;
  const int count = wrapper.is("Pack"_op) ? wrapper.operand_count() : 1;
  for (int i = 0; i < count; ++i) {
    const ir::Type& type = wrapper.operand(i)->type();
    if (type.rank() >= 0 || !is_integer(type.dtype)) continue;
    wrapper.set_operand(i, rewriter.op("EnsureShape"_op, {wrapper.operand(i)},
                                       {{"shape", PartialShape(std::in_place)}}));
    return true;
  }
  return false;
}

bool make_dropout_rate_scalar(ir::Node& mask, Rewriter& /*rewriter*/) {
  static const ir::Pattern kept = [] {
    const ir::Pattern noise = either({op("RandomUniform"_op), op("RandomUniform"_op) + 0});
    return either(
        {op("Floor"_op, {noise + any("rate")}), op("GreaterEqual"_op, {noise, any("rate")})});
  }();
  const ir::Match found = match(mask.output(), kept);
  if (!found) return false;
  ir::Value* rate = before_complements(found["rate"].value);
  ir::Region& root = mask.graph().root();
  if (rate->type().rank() >= 0 || rate->node() != nullptr || rate->region() != &root ||
      !is_divisor(rate)) {
    return false;
  }
  const std::vector<ir::Use> uses(rate->uses().begin(), rate->uses().end());
  // A rate that is fed as [1.0] works as well as 1.0 does.
  ir::Builder builder(root.front());
  builder.set_name(rate->name().substr(0, rate->name().find(':')));
  ir::Value* scalar = builder.op("Reshape"_op, {rate, builder.int_vector({})});
  for (const ir::Use& use : uses) {
    if (use.node->traits().elementwise) use.node->set_operand(use.index, scalar);
  }
  return true;
}

}  // namespace fuseline::passes
