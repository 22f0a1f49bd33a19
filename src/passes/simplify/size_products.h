#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.h"

// Shape arithmetic as products. Types cannot follow it here: a dense shape that the caller feeds
// has no symbols, and inference does not multiply elements, as they might wrap.
namespace fuseline::passes::simplify {

class Size {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a known size is written as a number.
  Size(std::int64_t value) : coefficient_(value) {}
  // Absent for a size that is unknown.
  static std::optional<Size> of(ir::Dim dim);
  // An element of a tensor about which nothing else is known.
  static Size element(const ir::Value* tensor, std::int64_t index);

  // Whether it comes from the sizes of axes and numbers alone, and so is not negative.
  bool is_of_axes() const;

  Size& operator*=(const Size& other);
  friend bool operator==(const Size& a, const Size& b) = default;

 private:
  // A tensor's address and the index of an element, or 0 and a symbol.
  using Factor = std::pair<std::uintptr_t, std::int64_t>;

  std::int64_t coefficient_;
  std::vector<Factor> factors_;  // Sorted.
};

using Sizes = std::vector<Size>;

// The elements of a short integer vector or scalar. Absent when its length is open.
std::optional<Sizes> sizes_in(const ir::Value* value);
// The first of them, even when the length is open.
Size first_size_in(const ir::Value* value);

Size product(const Sizes& sizes, std::size_t count);

// The size of one axis, as a product where the tensor was filled or reshaped to one.
Size size_on_axis(const ir::Value* value, int axis);

}  // namespace fuseline::passes::simplify
