#include "passes/simplify/uniform.h"

#include <cstring>

#include "core/tensor_values.h"
#include "graph/pattern.h"

namespace fuseline::passes::simplify {
namespace {

std::optional<double> uniform_constant(const Tensor& constant) {
  if (constant.size() == 0) return std::nullopt;
  const std::size_t item = size_of(constant.dtype());
  if (std::memcmp(constant.bytes(), constant.bytes() + item, constant.byte_size() - item) != 0) {
    return std::nullopt;
  }
  return to_doubles(constant.view(0, {})).front();
}

// The mask of a dropout that a constant switches off. A uniform draw is in [0, 1), on a grid coarse
// enough that 1 more is still below 2.
bool keeps_everything(ir::Value* mask) {
  using namespace ir::patterns;
  static const ir::Pattern kMask = [] {
    const ir::Pattern draw = op("RandomUniform"_op);
    const ir::Pattern noise = either({draw, draw + 0});
    return either({op("Floor"_op, {noise + 1}), op("GreaterEqual"_op, {noise, 0})});
  }();
  return static_cast<bool>(ir::match(mask, kMask));
}

}  // namespace

std::optional<double> uniform_value(const ir::Value& value) {
  if (!is_numeric(value.type().dtype) && value.type().dtype != DType::kBool) return std::nullopt;
  if (const Tensor* constant = value.constant()) return uniform_constant(*constant);
  const ir::Node* node = value.node();
  if (node == nullptr) return std::nullopt;
  if (node->is("OnesLike"_op)) return 1;
  if (node->is("ZerosLike"_op)) return 0;
  if (node->is("Fill"_op)) return uniform_value(*node->operand("value"_in).value);
  if (node->is_any({"FillSizes"_op, "BroadcastTo"_op, "Tile"_op, "Reshape"_op, "ExpandDims"_op})) {
    return uniform_value(*node->input().value);
  }
  if (node->is("Cast"_op) && uniform_value(*node->input().value) == 1.0) return 1;
  if (node->is_any({"Floor"_op, "GreaterEqual"_op}) && keeps_everything(node->output())) return 1;
  return std::nullopt;
}

bool fits_within(const ir::Type& small, const ir::Type& large) {
  if (small.rank() == 0) return true;
  if (!small.shape || small.rank() > large.rank()) return false;
  for (int axis = -small.rank(); axis < 0; ++axis) {
    if (!small.dim(axis).is(1) && !ops::provably_equal(small.dim(axis), large.dim(axis)))
      return false;
  }
  return true;
}

bool surely_has_shape(const ir::Type& type, const PartialShape& declared) {
  if (!declared) return true;
  if (std::ssize(*declared) != type.rank()) return false;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if ((*declared)[axis] >= 0 && !type.dim(axis).is((*declared)[axis])) return false;
  }
  return true;
}

}  // namespace fuseline::passes::simplify
