// Ops that take a shape compute it themselves, in place of the chain of ops that did.

#include <algorithm>
#include <array>

#include "ops/array/size_recipe.h"
#include "passes/match/indices.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"
#include "passes/simplify/rule_groups.h"
#include "passes/simplify/size_sources.h"

namespace fuseline::passes::simplify {
namespace {

using Term = ops::SizeRecipe::Term;

// Follows one element of a small integer tensor back through the ops that only move or multiply.
class TermTracer {
 public:
  // The node to be has these operands, and then the tensors that the terms read.
  explicit TermTracer(ir::Operands first) : operands_(std::move(first)) {}

  const ir::Operands& operands() const { return operands_; }

  // The text of the recipe for a vector. Absent if nothing would be saved.
  std::optional<std::string> recipe_for(ir::Value* sizes) {
    if (sizes->constant() != nullptr || sizes->type().rank() != 1 || count_of(sizes) < 0) {
      return std::nullopt;
    }
    std::vector<Term> terms(count_of(sizes));
    for (int i = 0; i < std::ssize(terms); ++i) multiply(terms[i], sizes, i);
    if (std::find(operands_.begin(), operands_.end(), sizes) != operands_.end())
      return std::nullopt;
    return ops::SizeRecipe(std::move(terms)).text();
  }

 private:
  // Shared operands could otherwise make a term grow with each level of the graph.
  static constexpr int kMostSteps = 256;

  static int count_of(const ir::Value* value) {
    const ir::Type& type = value->type();
    const ir::Dim count = type.element_count();
    const bool is_small = count.is_known() && count.value() <= ir::Type::kMostElements;
    return is_small && is_index(type.dtype) && type.rank() <= 1 ? static_cast<int>(count.value())
                                                                : -1;
  }

  void multiply(Term& term, ir::Value* value, int index) {
    const std::optional<ir::Dims>& elements = value->type().elements;
    const ir::Dim element = elements ? (*elements)[index] : ir::Dim();
    if (element.is_known()) {
      term.scale *= element.value();
    } else if (const std::optional<SizeSource> source = find_size(value, element)) {
      term.factors.push_back({false, operand_place(operands_, source->tensor), source->axis});
    } else if (value->node() == nullptr || --steps_left_ < 0 || !follow(term, *value, index)) {
      term.factors.push_back({true, operand_place(operands_, value), index});
    }
  }

  // Prefers a tensor that the node reads anyway, so that no other is kept alive for its size.
  std::optional<SizeSource> find_size(ir::Value* value, ir::Dim element) const {
    if (!element.is_symbolic()) return std::nullopt;
    for (const ir::Operand& operand : operands_) {
      for (int axis = 0; axis < operand->type().rank(); ++axis) {
        if (operand->type().dim(axis) == element) return SizeSource{operand.value, axis};
      }
    }
    return earliest_source(value, element);
  }

  // Returns false, with the term as it was, if the value's node is not one to see through.
  bool follow(Term& term, const ir::Value& value, int index) {
    const ir::Node& node = *value.node();
    if (node.operand_count() == 0) return false;
    ir::Value* const input = node.input().value;
    const int input_count = count_of(input);
    if (input_count < 0) return false;
    if (node.is_any({"Pack"_op, "ConcatV2"_op})) return follow_join(term, node, index);
    if (node.is("Mul"_op)) {
      if (input_count != count_of(&value) || count_of(node.operand(1).value) != input_count)
        return false;
      multiply(term, node.operand(1).value, index);
    } else if (node.is("Prod"_op) &&
               node.operand("reduction_indices"_in)->type().single_int() == 0 &&
               input->type().rank() == 1) {
      for (int i = 0; i < input_count; ++i) multiply(term, input, i);
      return true;
    } else if (node.is("Unpack"_op) && input_count == node.output_count()) {
      index = value.index();
    } else if (const std::optional<Part> part = part_taken(node)) {
      index += static_cast<int>(part->begin);
    } else if (!keeps_elements(node) || input_count != count_of(&value)) {
      return false;
    }
    multiply(term, input, index);
    return true;
  }

  // A size that is cast to int32 is taken to fit, as it must when Shape gives it as one.
  static bool keeps_elements(const ir::Node& node) {
    return node.is("Cast"_op) || is_reshape(node);
  }

  bool follow_join(Term& term, const ir::Node& node, int index) {
    const std::span<const ir::Operand> parts = node.operands("values"_in);
    if (parts.empty()) return false;
    for (const ir::Operand& part : parts) {
      if (count_of(part.value) < 0 || part->type().rank() != (node.is("Pack"_op) ? 0 : 1))
        return false;
    }
    auto part = parts.begin();
    for (; index >= count_of(part->value); ++part) index -= count_of(part->value);
    multiply(term, part->value, index);
    return true;
  }

  ir::Operands operands_;
  int steps_left_ = kMostSteps;
};

bool take_recipe(ir::Node& node, Rewriter& rewriter, ops::OpId new_op, ir::Operand source,
                 ops::OperandName sizes) {
  TermTracer tracer({source});
  const std::optional<std::string> recipe = tracer.recipe_for(node.operand(sizes).value);
  return recipe && become(node, rewriter.op(new_op, tracer.operands(), {{"sizes", *recipe}}));
}

bool reshape_by_recipe(ir::Node& node, Rewriter& rewriter) {
  return take_recipe(node, rewriter, "ReshapeToSizes"_op, node.input(), "shape"_in);
}

bool tile_by_recipe(ir::Node& node, Rewriter& rewriter) {
  return take_recipe(node, rewriter, "TileBySizes"_op, node.input(), "multiples"_in);
}

bool broadcast_by_recipe(ir::Node& node, Rewriter& rewriter) {
  return take_recipe(node, rewriter, "BroadcastToSizes"_op, node.input(), "shape"_in);
}

bool fill_by_recipe(ir::Node& node, Rewriter& rewriter) {
  const ir::Operand value = node.operand("value"_in);
  return value->type().rank() == 0 && take_recipe(node, rewriter, "FillSizes"_op, value, "dims"_in);
}

bool sparse_reshape_by_recipe(ir::Node& node, Rewriter& rewriter) {
  ir::Value* sizes = node.operand("new_shape"_in).value;
  if (sizes->made_by("Sizes"_op) != nullptr) return false;
  TermTracer tracer({});
  const std::optional<std::string> recipe = tracer.recipe_for(sizes);
  if (!recipe) return false;
  node.set_operand("new_shape"_in,
                   rewriter.op("Sizes"_op, tracer.operands(),
                               {{"dtype", sizes->type().dtype}, {"sizes", *recipe}}));
  return true;
}

constexpr std::array kRecipesRules{
    Rule{"Reshape"_op, reshape_by_recipe},
    Rule{"Tile"_op, tile_by_recipe},
    Rule{"BroadcastTo"_op, broadcast_by_recipe},
    Rule{"Fill"_op, fill_by_recipe},
    Rule{"SparseReshape"_op, sparse_reshape_by_recipe},
};

}  // namespace

std::span<const Rule> recipe_rules() { return kRecipesRules; }

}  // namespace fuseline::passes::simplify
