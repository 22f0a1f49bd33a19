// Shape arithmetic is replaced by what inference found it to compute.

#include <algorithm>
#include <array>

#include "core/tensor_values.h"
#include "ops/array/size_recipe.h"
#include "passes/simplify/rule_groups.h"
#include "passes/simplify/size_sources.h"

namespace fuseline::passes::simplify {
namespace {

// A size comes through one of a node's first operands, and a parser may have thousands more.
constexpr int kMostOperandsSearched = 16;

int position_in(const std::optional<ir::Dims>& dims, ir::Dim symbol) {
  if (!dims) return -1;
  const auto found = std::find(dims->begin(), dims->end(), symbol);
  return found == dims->end() ? -1 : static_cast<int>(found - dims->begin());
}

bool carries(const ir::Value* value, ir::Dim symbol) {
  const ir::Type& type = value->type();
  return position_in(type.shape, symbol) >= 0 || position_in(type.elements, symbol) >= 0 ||
         (type.stacked && position_in(type.stacked->shape, symbol) >= 0);
}

// Where `value` has the symbol from; null if it is the first to have it.
ir::Value* previous_carrier(const ir::Value* value, ir::Dim symbol) {
  const ir::Node* maker = value->node() != nullptr ? value->node() : value->region()->owner();
  if (maker == nullptr) return nullptr;
  if (maker->is("While"_op) && carries(maker->operand(value->index()).value, symbol)) {
    return maker->operand(value->index()).value;
  }
  for (int i = 0; i < std::min(maker->operand_count(), kMostOperandsSearched); ++i) {
    if (carries(maker->operand(i).value, symbol)) return maker->operand(i).value;
  }
  return nullptr;
}

// Fused ops and those of sparse tensors keep their outputs together, for the passes that match
// them.
bool is_arithmetic(const ir::Node& node) {
  if (node.traits().internal) return node.is("Sizes"_op);
  if (node.traits().purity != ops::Purity::kPure || node.is("Const"_op)) return false;
  return node.output_count() == 1 || node.is_any({"Unpack"_op, "Split"_op, "SplitV"_op});
}

// One integer or truth throughout, computed from operands whose shapes are sure to fit.
bool is_decided(const ir::Node& node) {
  const ir::Type& type = node.output()->type();
  const ir::Dim count = type.element_count();
  if (type.range.min != type.range.max || is_floating(type.dtype) || !count.is_known() ||
      count.value() > ir::Type::kMostElements) {
    return false;
  }
  if (node.is_any({"All"_op, "Any"_op}))
    return node.operand("reduction_indices"_in)->constant() != nullptr;
  return node.traits().elementwise &&
         std::all_of(node.operands().begin(), node.operands().end(),
                     [&](const ir::Operand& operand) {
                       return operand->type().rank() == 0 ||
                              ops::provably_same_shape(operand->type(), type);
                     });
}

bool fold_decided(ir::Node& node, Rewriter& rewriter) {
  if (node.output_count() != 1 || !is_decided(node)) return false;
  const ir::Type& type = node.output()->type();
  const std::optional<Shape> shape = type.static_shape();
  if (!shape) return false;
  const ops::Ints values(shape->element_count(), type.range.min);
  return become(node, rewriter.constant(from_ints(type.dtype, *shape, values)));
}

// A Const or a Sizes node with the same elements; null if there is none, or `value` is it already.
ir::Value* plainest_form(ir::Value* value, const Rewriter& rewriter) {
  const ir::Type& type = value->type();
  if (!type.elements || value->uses().empty()) return nullptr;
  const std::optional<Shape> shape = type.static_shape();
  if (!shape || shape->element_count() != std::ssize(*type.elements)) return nullptr;
  if (const std::optional<ops::Ints> values = type.ints()) {
    return rewriter.constant(from_ints(type.dtype, *shape, *values));
  }
  if (type.rank() > 1 || position_in(type.elements, ir::Dim()) >= 0) return nullptr;

  ir::Operands sources;
  std::vector<ops::SizeRecipe::Term> terms;
  for (const ir::Dim element : *type.elements) {
    if (element.is_known()) {
      terms.push_back({.scale = element.value()});
      continue;
    }
    const std::optional<SizeSource> source = earliest_source(value, element);
    if (!source) return nullptr;
    terms.push_back({.factors = {{false, operand_place(sources, source->tensor), source->axis}}});
  }
  const std::string sizes = ops::SizeRecipe(std::move(terms)).text();
  const ir::Node* old = value->made_by("Sizes"_op);
  if (old != nullptr && old->operands() == sources &&
      old->attrs().get<std::string>("sizes") == sizes) {
    return nullptr;
  }
  return rewriter.op("Sizes"_op, sources,
                     {{"dtype", type.dtype}, {"scalar", type.rank() == 0}, {"sizes", sizes}});
}

bool fold_sizes(ir::Node& node, Rewriter& rewriter) {
  if (node.output_count() == 0 || !node.output()->type().elements || !is_arithmetic(node))
    return false;
  for (ir::Value* output : node.outputs()) {
    if (ir::Value* plain = plainest_form(output, rewriter)) {
      Rewriter::replace(output, plain);
      return true;
    }
  }
  return false;
}

// ZerosLike and OnesLike must not keep a tensor computed for its shape alone.
bool fill_without_template(ir::Node& node, Rewriter& rewriter) {
  const ir::Operand like = node.input();
  const ir::Type& type = like->type();
  if (like->node() == nullptr || !type.shape ||
      !(is_numeric(type.dtype) || type.dtype == DType::kBool)) {
    return false;
  }
  for (const ir::Use& use : like->uses()) {
    if (!use.node->is_any({"ZerosLike"_op, "OnesLike"_op, "Shape"_op})) return false;
  }
  for (const ir::Dim size : *type.shape) {
    if (size.is_symbolic() && earliest_source(like.value, size)->tensor == like.value) return false;
  }
  ir::Value* value = rewriter.int_scalar(node.is("OnesLike"_op) ? 1 : 0, type.dtype);
  return become(node, rewriter.op("Fill"_op, {rewriter.op("Shape"_op, {like}), value}));
}

constexpr std::array kSizesRules{
    Rule{kEveryOp, fold_decided},
    Rule{kEveryOp, fold_sizes},
    Rule{"ZerosLike"_op, fill_without_template},
    Rule{"OnesLike"_op, fill_without_template},
};

}  // namespace

std::optional<SizeSource> earliest_source(ir::Value* value, ir::Dim symbol) {
  // Most sizes are an input's. Walking back to it from each layer would take quadratic time.
  const std::vector<ir::Value*>& inputs = value->region()->graph().root().arguments();
  for (int i = 0; i < std::min<std::int64_t>(std::ssize(inputs), kMostOperandsSearched); ++i) {
    const int axis = position_in(inputs[i]->type().shape, symbol);
    if (axis >= 0) return SizeSource{inputs[i], axis};
  }
  std::optional<SizeSource> source;
  for (; value != nullptr; value = previous_carrier(value, symbol)) {
    const int axis = position_in(value->type().shape, symbol);
    if (axis >= 0) source = {value, axis};
  }
  return source;
}

int operand_place(ir::Operands& operands, ir::Value* value) {
  const auto place = std::find(operands.begin(), operands.end(), value) - operands.begin();
  if (place == std::ssize(operands)) operands.emplace_back(value);
  return static_cast<int>(place);
}

std::span<const Rule> size_rules() { return kSizesRules; }

}  // namespace fuseline::passes::simplify
