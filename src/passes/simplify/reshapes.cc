#include "passes/simplify/reshapes.h"

#include <algorithm>
#include <functional>

#include "ops/array/reshape.h"
#include "ops/operand_checks.h"
#include "passes/simplify/size_products.h"

namespace fuseline::passes::simplify {

bool is_reshape(const ir::Node& node) {
  return node.is_any({"Reshape"_op, "ExpandDims"_op, "Squeeze"_op});
}

bool is_sure_reshape(const ir::Node& node) {
  if (node.is("Reshape"_op)) {
    const ir::Type& sizes = node.operand("shape"_in)->type();
    return sizes.rank() == 1 && sizes.elements &&
           ops::reshape_always_fits(node.input()->type().shape, *sizes.elements);
  }
  if (node.is("ExpandDims"_op)) {
    const int rank = std::max(node.input()->type().rank(), 0);
    return ops::known_axis(node.operand("dim"_in)->type().single_int(), rank + 1).has_value();
  }
  if (!node.is("Squeeze"_op)) return false;
  const ir::Type& input = node.input()->type();
  const auto& axes = node.attrs().get<ops::Ints>("squeeze_dims");
  return std::all_of(axes.begin(), axes.end(), [&](std::int64_t axis) {
    return ops::known_axis(axis, input.rank()) && input.dim(static_cast<int>(axis)).is(1);
  });
}

bool keeps_every_element(const ir::Node& node) {
  if (is_sure_reshape(node)) return true;
  const ir::Value* input = node.is("Reshape"_op) ? node.input().value : nullptr;
  const auto asked = input != nullptr ? sizes_in(node.operand("shape"_in).value) : std::nullopt;
  if (!asked || !input->type().shape ||
      !std::all_of(asked->begin(), asked->end(), std::mem_fn(&Size::is_of_axes))) {
    return false;
  }
  // A size that is a product has a symbol too, and the graph may have used either.
  Size of_symbols = 1;
  Size of_products = 1;
  for (int axis = 0; axis < input->type().rank(); ++axis) {
    of_symbols *= Size::of(input->type().dim(axis)).value_or(-1);
    of_products *= size_on_axis(input, axis);
  }
  const Size count = product(*asked, asked->size());
  return count == of_symbols || count == of_products;
}

ir::Operand before_reshapes(ir::Operand value) {
  while (value->node() != nullptr && keeps_every_element(*value->node())) {
    value = value->node()->input();
  }
  return value;
}

}  // namespace fuseline::passes::simplify
