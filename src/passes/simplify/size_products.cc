#include "passes/simplify/size_products.h"

#include <algorithm>

#include "passes/match/indices.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::simplify {
namespace {

// Real graphs need about 10 steps. The limit keeps the pass linear in any graph.
constexpr int kMostProductSteps = 64;

class SizeEvaluator {
 public:
  std::optional<Sizes> evaluate(const ir::Value* value) {
    const ir::Type& type = value->type();
    const ir::Dim count = type.element_count();
    if (!is_integer(type.dtype) || !count.is_known() || count.value() > ir::Type::kMostElements) {
      return std::nullopt;
    }
    std::optional<Sizes> derived;
    if (value->node() != nullptr && --steps_left_ > 0)
      derived = derive(*value->node(), value->index());
    if (derived && std::ssize(*derived) != count.value()) derived.reset();

    Sizes sizes;
    for (std::int64_t i = 0; i < count.value(); ++i) {
      const auto inferred = type.elements ? Size::of((*type.elements)[i]) : std::nullopt;
      sizes.push_back(inferred ? *inferred : derived ? (*derived)[i] : Size::element(value, i));
    }
    return sizes;
  }

 private:
  std::optional<Sizes> derive(const ir::Node& node, int output) {
    if (node.is("Cast"_op) || is_reshape(node)) {
      if (size_of(node.output()->type().dtype) < 4) return std::nullopt;
      return evaluate(node.input().value);
    }
    if (node.is_any({"Pack"_op, "ConcatV2"_op})) return joined(node);
    if (node.is_any({"Slice"_op, "StridedSlice"_op})) return sliced(node);
    if (node.is("GatherV2"_op)) return gathered(node);
    if (node.is_any({"Mul"_op, "Prod"_op})) return multiplied(node);
    if (node.is("SparseReshape"_op) && output == 1) {
      // The shape that was asked for, unless it has a size to be inferred.
      auto asked = evaluate(node.operand("new_shape"_in).value);
      if (asked && std::find(asked->begin(), asked->end(), Size(-1)) == asked->end()) return asked;
    }
    return std::nullopt;
  }

  std::optional<Sizes> joined(const ir::Node& node) {
    if (node.output()->type().rank() != 1) return std::nullopt;
    Sizes sizes;
    for (const ir::Operand& value : node.operands("values"_in)) {
      const auto part = evaluate(value.value);
      if (!part) return std::nullopt;
      sizes.insert(sizes.end(), part->begin(), part->end());
    }
    return sizes;
  }

  std::optional<Sizes> picked(const ir::Value* vector, const std::vector<std::int64_t>& indices) {
    if (vector->type().rank() != 1) return std::nullopt;
    const auto all = evaluate(vector);
    Sizes sizes;
    for (const std::int64_t index : indices) {
      if (index < 0 || (all && index >= std::ssize(*all))) return std::nullopt;
      sizes.push_back(all ? (*all)[index] : Size::element(vector, index));
    }
    return sizes;
  }

  std::optional<Sizes> sliced(const ir::Node& node) {
    const std::optional<ops::ResolvedSlice> slice = resolved_slice(node);
    if (!slice || slice->axes.size() != 1) return std::nullopt;
    const ops::AxisSlice& axis = slice->axes[0];
    if (!axis.begin.is_known() || !axis.step.is_known()) return std::nullopt;
    std::vector<std::int64_t> indices(node.output()->type().element_count().value());
    for (std::int64_t i = 0; i < std::ssize(indices); ++i)
      indices[i] = axis.begin.value() + i * axis.step.value();
    return picked(node.input().value, indices);
  }

  std::optional<Sizes> gathered(const ir::Node& node) {
    const Gathered gather = as_gather(node.output());
    const auto indices = gather ? gather.positions->type().ints() : std::nullopt;
    return indices ? picked(gather.source.value, *indices) : std::nullopt;
  }

  std::optional<Sizes> multiplied(const ir::Node& node) {
    if (!node.output()->type().element_count().is(1)) return std::nullopt;
    if (node.is("Prod"_op) && !node.operand("reduction_indices"_in)->type().ints())
      return std::nullopt;
    Size result = 1;
    for (int i = 0; i < (node.is("Mul"_op) ? 2 : 1); ++i) {
      const auto factors = evaluate(node.operand(i).value);
      if (!factors) return std::nullopt;
      result *= product(*factors, factors->size());
    }
    return Sizes{result};
  }

  int steps_left_ = kMostProductSteps;
};

}  // namespace

std::optional<Size> Size::of(ir::Dim dim) {
  if (dim.is_unknown()) return std::nullopt;
  Size size = dim.value();
  for (const std::int64_t id : dim.symbols()) size *= element(nullptr, id);
  return size;
}

Size Size::element(const ir::Value* tensor, std::int64_t index) {
  Size size = 1;
  size.factors_.emplace_back(reinterpret_cast<std::uintptr_t>(tensor), index);
  return size;
}

bool Size::is_of_axes() const {
  return coefficient_ >= 0 && std::all_of(factors_.begin(), factors_.end(),
                                          [](const Factor& factor) { return factor.first == 0; });
}

Size& Size::operator*=(const Size& other) {
  coefficient_ *= other.coefficient_;
  for (const Factor& factor : other.factors_) {
    factors_.insert(std::upper_bound(factors_.begin(), factors_.end(), factor), factor);
  }
  return *this;
}

std::optional<Sizes> sizes_in(const ir::Value* value) { return SizeEvaluator().evaluate(value); }

Size first_size_in(const ir::Value* value) {
  const auto sizes = sizes_in(value);
  return sizes && !sizes->empty() ? sizes->front() : Size::element(value, 0);
}

Size product(const Sizes& sizes, std::size_t count) {
  Size result = 1;
  for (std::size_t i = 0; i < count; ++i) result *= sizes[i];
  return result;
}

Size size_on_axis(const ir::Value* value, int axis) {
  const ir::Node* maker = value->node();
  if (maker != nullptr && maker->is_any({"Fill"_op, "Reshape"_op})) {
    const auto asked =
        sizes_in(maker->operand(maker->is("Fill"_op) ? "dims"_in : "shape"_in).value);
    if (asked && axis < std::ssize(*asked) && (*asked)[axis].is_of_axes()) return (*asked)[axis];
  }
  return Size::of(value->type().dim(axis)).value_or(Size::element(value, -1 - axis));
}

}  // namespace fuseline::passes::simplify
