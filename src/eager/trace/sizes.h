#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fuseline/value.h"

// Sizes and checks for code that serves plain and traced tensors alike. Each computes at once, and
// runs no op, as far as the sizes are known.
namespace fuseline::eager {

// A number, or a traced int64 scalar.
class Size {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): shapes are written as {rows, 4}.
  Size(std::int64_t number) : number_(number) {}
  // From an integer scalar, traced or not.
  explicit Size(const Tensor& scalar);
  explicit Size(const Value& integer);

  bool is_known() const { return !traced_.defined(); }
  // Throws unless it is known.
  std::int64_t number() const;
  Tensor tensor(DType dtype = DType::kInt64) const;

 private:
  std::int64_t number_ = 0;
  Tensor traced_;
};

using Sizes = std::vector<Size>;

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
Size product_of(std::span<const Size> sizes);
// Without waiting for a call.
bool are_known_equal(const Size& a, const Size& b);

// `axis` is in [0, rank).
Size dim_of(const Tensor& tensor, int axis);
// Those on axes [first, last), or on all.
Sizes dims_of(const Tensor& tensor, int first, int last);
Sizes dims_of(const Tensor& tensor);
Size element_count_of(const Tensor& tensor);

// An integer that is checked to fit. An int32 scalar stays the very value that it is, for the
// passes.
Tensor int32_scalar(const Value& integer);
// An int64 vector.
Tensor shape_tensor(std::span<const Size> sizes);
// No size may be -1.
Tensor reshaped(const Tensor& tensor, const Sizes& sizes);

// Throws kInvalidArgument unless every element of the bool `condition` holds: now, or if it is
// traced, in each call of the function.
void require(const Tensor& condition, std::string_view message);
// False if the sizes are known to differ, so that the caller can throw its own error. If only a
// call can tell, it gets a check like require()'s.
[[nodiscard]] bool require_equal(std::span<const Size> a, std::span<const Size> b,
                                 std::string_view message);
[[nodiscard]] bool require_same_shape(const Tensor& a, const Tensor& b, std::string_view message);

// False if its rank, or a size that is known in both, differs.
bool may_have_shape(const Tensor& tensor, const PartialShape& shape);
// The tensor, after a check of whatever part of `shape` it is not known to have.
Tensor with_checked_shape(const Tensor& tensor, const PartialShape& shape);

}  // namespace fuseline::eager
