#include "passes/extension/likeness.h"

#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"

namespace fuseline::passes::scopes {

bool is_same_constant(const Tensor& wanted, const Tensor& found) {
  if (identical(wanted, found)) return true;
  if (wanted.shape() != found.shape()) return false;
  if (is_integer(wanted.dtype()) && is_integer(found.dtype())) {
    return to_ints(wanted) == to_ints(found);
  }
  if (wanted.dtype() != found.dtype() || !is_floating(wanted.dtype())) return false;
  // Two units in the last place.
  const double tolerance = wanted.dtype() == DType::kFloat64 ? 0x1p-51 : 0x1p-22;
  return std::ranges::equal(to_doubles(wanted), to_doubles(found), [&](double a, double b) {
    return a == b || (std::isfinite(a) && std::abs(a - b) <= tolerance * std::abs(a));
  });
}

bool is_same_axes(const Tensor& wanted, const Tensor& found, int rank) {
  if (!is_integer(wanted.dtype()) || !is_integer(found.dtype())) return false;
  const auto from_front = [&](std::int64_t axis) {
    return axis < 0 && rank > 0 ? axis + rank : axis;
  };
  return std::ranges::equal(to_ints(wanted), to_ints(found), {}, from_front, from_front);
}

bool has_same_attrs(const ir::Node& wanted, const ir::Node& found) {
  const auto canonical = [](const ir::Node& node) {
    if (!node.is("Pack"_op)) return node.attrs();
    const std::int64_t axis = node.attrs().get<std::int64_t>("axis");
    const int rank = node.output()->type().rank();
    return node.attrs().with("axis", axis < 0 && rank > 0 ? axis + rank : axis);
  };
  return canonical(wanted) == canonical(found);
}

void SizeTranslation::learn(const ir::Type& wanted, const ir::Type& found) {
  for (int axis = 0; axis < wanted.rank() && wanted.rank() == found.rank(); ++axis) {
    const ir::Dim size = wanted.dim(axis);
    if (size.symbols().size() == 1 && size.value() == 1) {
      sizes_.emplace(size.symbols()[0], found.dim(axis));
    }
  }
}

bool SizeTranslation::agree(const std::optional<ir::Dims>& wanted,
                            const std::optional<ir::Dims>& found) const {
  const auto translated = [&](const ir::Dim& size) {
    if (!size.is_symbolic()) return size;
    ir::Dim product = size.value();
    for (const std::int64_t symbol : size.symbols()) {
      const auto known = sizes_.find(symbol);
      product = product * (known != sizes_.end() ? known->second : ir::Dim());
    }
    return product;
  };
  return wanted && found && std::ranges::equal(*wanted, *found, ops::provably_equal, translated);
}

}  // namespace fuseline::passes::scopes
