#include "ops/array/size_recipe.h"

#include <algorithm>
#include <charconv>

#include "ops/array/reshape.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <typename T>
T take_number(std::string_view& text, std::string_view then = "") {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  text.remove_prefix(end - text.data());
  FL_CHECK(error == std::errc() && skip(text, then), "cannot read the sizes from '{}' on", text);
  return value;
}

std::int64_t read_factor(const Tensor& source, SizeRecipe::Factor factor) {
  const std::int64_t count = factor.is_item ? source.size() : source.rank();
  FL_CHECK(factor.index < count, "shape {} has no {} {}", source.shape(),
           factor.is_item ? "element" : "axis", factor.index);
  if (!factor.is_item) return source.dim(factor.index);
  return source.dtype() == DType::kInt32 ? source.data<std::int32_t>()[factor.index]
                                         : source.data<std::int64_t>()[factor.index];
}

class RecipeOp : public Op {
 public:
  explicit RecipeOp(AttrReader& attrs)
      : recipe_(SizeRecipe::parse(attrs.get<std::string>("sizes"))) {}

 protected:
  const SizeRecipe& recipe() const { return recipe_; }

  // The operands from `first` on are there for the recipe alone.
  void use_sources(const OperandTypes& in, int first, AxisMap& map) const {
    for (int i = first; i < in.size(); ++i) map.use(i, AxisMap::Use::kShape);
    for (const SizeRecipe::Term& term : recipe_.terms()) {
      const bool is_unknown = SizeRecipe::infer(term, in).is_unknown();
      for (const SizeRecipe::Factor factor : term.factors) {
        if (factor.is_item && factor.operand < first) map.mix_all();
        if (factor.is_item && factor.operand >= first)
          map.use(factor.operand, AxisMap::Use::kSizes);
        // An unknown product would hide that a factor changes with the batch.
        if (is_unknown) map.read_size(SizeRecipe::infer({.factors = {factor}}, in));
      }
    }
  }

 private:
  SizeRecipe recipe_;
};

class Sizes : public RecipeOp {
 public:
  explicit Sizes(AttrReader& attrs) : RecipeOp(attrs), dtype_(index_dtype(attrs, "dtype")) {
    if (!attrs.get<bool>("scalar", false)) shape_.push_back(std::ssize(recipe().terms()));
    FL_CHECK(shape_.element_count() == std::ssize(recipe().terms()), "a scalar is one size");
  }

  Types infer(const OperandTypes& in) const override {
    return only(holding(Type(dtype_, Dims(shape_.begin(), shape_.end())), recipe().infer(in)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override { use_sources(in, 0, map); }

  void run(Call& call) const override {
    call.output() = index_tensor(call.context(), dtype_, shape_, recipe().evaluate(call).dims());
  }

 private:
  DType dtype_;
  Shape shape_;
};

class ReshapeToSizes : public RecipeOp {
 public:
  using RecipeOp::RecipeOp;

  Types infer(const OperandTypes& in) const override {
    return only(reshaped_type(in[0], infer_reshape(in[0].shape, recipe().infer(in))));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    use_sources(in, 1, map);
    map.reshape(recipe().infer(in));
  }

  void run(Call& call) const override {
    Shape shape = resolve_reshape(call[0].shape(), recipe().evaluate(call));
    call.output() = call.take(0).reshaped(std::move(shape));
  }
};

enum class Repeat : std::uint8_t { kFill, kBroadcast, kTile };

class RepeatBySizes : public RecipeOp {
 public:
  RepeatBySizes(AttrReader& attrs, Repeat repeat) : RecipeOp(attrs), repeat_(repeat) {}

  Types infer(const OperandTypes& in) const override {
    Dims dims = recipe().infer(in);
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      dims[axis] = as_size(repeat_ == Repeat::kTile ? dims[axis] * in[0].dim(axis) : dims[axis]);
    }
    return only(in[0].rearranged(dims));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    use_sources(in, 1, map);
    if (repeat_ != Repeat::kFill) map.copy(0);
    const Dims sizes = recipe().infer(in);
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      map.read_size(sizes[axis], repeat_ == Repeat::kTile ? map.tile(axis, sizes[axis])
                                                          : map.label(Out(), axis));
    }
    if (repeat_ == Repeat::kBroadcast) map.broadcast(In(0), Out());
  }

  void run(Call& call) const override {
    const Shape sizes = recipe().evaluate(call);
    if (repeat_ == Repeat::kTile) {
      call.output() = tiled(call.context(), call[0], sizes);
    } else if (repeat_ == Repeat::kBroadcast) {
      call.output() = broadcast_to(call.context(), call[0], sizes);
    } else {
      FL_CHECK(call[0].size() == 1, "value must be a scalar, but has shape {}", call[0].shape());
      call.output() = filled(call.context(), sizes, call[0]);
    }
  }

 private:
  Repeat repeat_;
};

const OpFamily kSizeRecipeFamily{
    "array",
    {
        define<Sizes>("Sizes"_op, {.operands = {variadic("sources")}, .internal = true}),
        define<ReshapeToSizes>("ReshapeToSizes"_op,
                               {.operands = {"tensor", variadic("sources")}, .internal = true}),
        define<RepeatBySizes, Repeat::kFill>(
            "FillSizes"_op, {.operands = {"value", variadic("sources")}, .internal = true}),
        define<RepeatBySizes, Repeat::kBroadcast>(
            "BroadcastToSizes"_op, {.operands = {"input", variadic("sources")}, .internal = true}),
        define<RepeatBySizes, Repeat::kTile>(
            "TileBySizes"_op, {.operands = {"input", variadic("sources")}, .internal = true}),
    }};

}  // namespace

SizeRecipe SizeRecipe::parse(std::string_view text) {
  std::vector<Term> terms;
  while (!text.empty()) {
    Term& term = terms.emplace_back();
    do {
      const bool is_item = skip(text, "item(");
      if (is_item || skip(text, "size(")) {
        const int operand = take_number<std::uint16_t>(text, ",");
        term.factors.push_back({is_item, operand, take_number<std::uint16_t>(text, ")")});
      } else {
        term.scale *= take_number<std::int64_t>(text);
      }
    } while (skip(text, "*"));
    FL_CHECK(text.empty() || skip(text, ", "), "cannot read the sizes from '{}' on", text);
  }
  return SizeRecipe(std::move(terms));
}

std::string SizeRecipe::text() const {
  std::string text;
  for (const Term& term : terms_) {
    std::string product = term.scale != 1 || term.factors.empty() ? std::to_string(term.scale) : "";
    for (const Factor& factor : term.factors) {
      product += fmt::format("{}{}({},{})", product.empty() ? "" : "*",
                             factor.is_item ? "item" : "size", factor.operand, factor.index);
    }
    text += text.empty() ? product : ", " + product;
  }
  return text;
}

Dim SizeRecipe::infer(const Term& term, const OperandTypes& in) {
  Dim size = term.scale;
  for (const auto [is_item, operand, index] : term.factors) {
    const std::optional<Dims>& list = is_item ? in[operand].elements : in[operand].shape;
    size = size * (list && index < std::ssize(*list) ? (*list)[index] : Dim());
  }
  return size;
}

Dims SizeRecipe::infer(const OperandTypes& in) const {
  Dims sizes;
  for (const Term& term : terms_) sizes.push_back(infer(term, in));
  return sizes;
}

Shape SizeRecipe::evaluate(const Call& call) const {
  Shape sizes;
  for (const Term& term : terms_) {
    std::int64_t size = term.scale;
    for (const Factor factor : term.factors) {
      size = checked_product(size, read_factor(call[factor.operand], factor));
    }
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace fuseline::ops
