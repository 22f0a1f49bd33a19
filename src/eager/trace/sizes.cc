#include "eager/trace/sizes.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "eager/convert.h"
#include "eager/run_op.h"
#include "eager/trace/trace.h"
#include "ops/index_operands.h"

namespace fuseline::eager {
namespace {

bool all_known(std::span<const Size> sizes) { return std::ranges::all_of(sizes, &Size::is_known); }

Shape numbers_of(std::span<const Size> sizes) {
  Shape numbers;
  for (const Size& size : sizes) numbers.push_back(size.number());
  return numbers;
}

Size combined(ops::OpId op, const Size& a, const Size& b) {
  return Size(apply(instantiate(op), a.tensor(), b.tensor()));
}

bool is(const Size& size, std::int64_t number) {
  return size.is_known() && size.number() == number;
}

ir::Dim inferred(const Size& size) {
  const std::optional<ir::Dims>& elements =
      Trace::current().value_of(size.tensor())->type().elements;
  return elements ? elements->front() : ir::Dim();
}

}  // namespace

Size::Size(const Tensor& scalar) : Size(Value(scalar)) {}

Size::Size(const Value& integer) {
  const auto* tensor = integer.get_if<Tensor>();
  if (tensor == nullptr || !tensor->is_traced()) {
    number_ = integer.as<std::int64_t>();
    return;
  }
  if (!is_integer(tensor->dtype()) || !has_known_shape(*tensor) || tensor->size() != 1) {
    fail(ErrorCode::kBadType, "expected an integer, found {}", integer.describe());
  }
  const Tensor wide =
      cast_tensor(tensor->rank() == 0 ? *tensor : reshaped(*tensor, {}), DType::kInt64);
  if (wide.is_traced()) {
    traced_ = wide;
  } else {
    number_ = wide.item<std::int64_t>();
  }
}

std::int64_t Size::number() const { return is_known() ? number_ : traced_.item<std::int64_t>(); }

Tensor Size::tensor(DType dtype) const {
  return is_known() ? index_tensor({&number_, 1}, {}, dtype) : cast_tensor(traced_, dtype);
}

Size operator+(const Size& a, const Size& b) {
  if (is(a, 0) || is(b, 0)) return is(a, 0) ? b : a;
  if (!a.is_known() || !b.is_known()) return combined("AddV2"_op, a, b);
  std::int64_t sum = 0;
  FL_CHECK(!__builtin_add_overflow(a.number(), b.number(), &sum), "a size overflows");
  return sum;
}

Size operator-(const Size& a, const Size& b) {
  if (is(b, 0)) return a;
  if (!a.is_known() || !b.is_known()) return combined("Sub"_op, a, b);
  std::int64_t difference = 0;
  FL_CHECK(!__builtin_sub_overflow(a.number(), b.number(), &difference), "a size overflows");
  return difference;
}

Size operator*(const Size& a, const Size& b) {
  if (is(a, 1) || is(b, 1)) return is(a, 1) ? b : a;
  if (!a.is_known() || !b.is_known()) return combined("Mul"_op, a, b);
  return ops::checked_product(a.number(), b.number());
}

Size product_of(std::span<const Size> sizes) {
  Size product = 1;
  for (const Size& size : sizes) product = product * size;
  return product;
}

bool are_known_equal(const Size& a, const Size& b) {
  if (a.is_known() && b.is_known()) return a.number() == b.number();
  return ops::provably_equal(inferred(a), inferred(b));
}

Size dim_of(const Tensor& tensor, int axis) {
  if (tensor.shape()[axis] >= 0) return tensor.shape()[axis];
  const Tensor sizes = apply(instantiate("Shape"_op, {{"out_type", DType::kInt64}}), tensor);
  return Size(apply(instantiate("StridedSlice"_op, {{"shrink_axis_mask", 1}}), sizes,
                    Tensor::vector<std::int32_t>({axis}), Tensor::vector<std::int32_t>({axis + 1}),
                    Tensor::vector<std::int32_t>({1})));
}

Sizes dims_of(const Tensor& tensor, int first, int last) {
  Sizes sizes;
  sizes.reserve(tensor.rank());
  for (int axis = first; axis < last; ++axis) sizes.push_back(dim_of(tensor, axis));
  return sizes;
}

Sizes dims_of(const Tensor& tensor) { return dims_of(tensor, 0, tensor.rank()); }

Size element_count_of(const Tensor& tensor) {
  if (has_known_shape(tensor)) return tensor.size();
  return Size(apply(instantiate("Size"_op, {{"out_type", DType::kInt64}}), tensor));
}

Tensor int32_scalar(const Value& integer) {
  const auto* given = integer.get_if<Tensor>();
  if (given != nullptr && given->dtype() == DType::kInt32 && given->rank() == 0) return *given;
  const Size size(integer);
  Tensor narrow = size.tensor(DType::kInt32);
  if (!size.is_known()) {
    require(apply(instantiate("Equal"_op), cast_tensor(narrow, DType::kInt64), size.tensor()),
            "an integer does not fit in int32");
  }
  return narrow;
}

Tensor shape_tensor(std::span<const Size> sizes) {
  if (all_known(sizes)) return int_vector(numbers_of(sizes).dims());
  Tensors scalars;
  for (const Size& size : sizes) scalars.push_back(size.tensor());
  return run_op<1>(instantiate("Pack"_op), scalars)[0];
}

Tensor reshaped(const Tensor& tensor, const Sizes& sizes) {
  if (!tensor.is_traced() && all_known(sizes)) return tensor.reshaped(numbers_of(sizes));
  return apply(instantiate("Reshape"_op), tensor, shape_tensor(sizes));
}

void require(const Tensor& condition, std::string_view message) {
  if (!condition.is_traced()) {
    FL_CHECK(std::ranges::all_of(condition.data<bool>(), std::identity()), "{}", message);
    return;
  }
  ops::Ints axes(condition.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const Tensor holds =
      axes.empty() ? condition : apply(instantiate("All"_op), condition, int_vector(axes));
  run_op<0>(instantiate("Assert"_op), std::array{holds, Tensor::scalar(message)});
}

bool require_equal(std::span<const Size> a, std::span<const Size> b, std::string_view message) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (are_known_equal(a[i], b[i])) continue;
    if (a[i].is_known() && b[i].is_known()) return false;
    require(apply(instantiate("Equal"_op), a[i].tensor(), b[i].tensor()), message);
  }
  return true;
}

bool require_same_shape(const Tensor& a, const Tensor& b, std::string_view message) {
  if (has_known_shape(a) && has_known_shape(b)) return a.shape() == b.shape();
  return require_equal(dims_of(a), dims_of(b), message);
}

bool may_have_shape(const Tensor& tensor, const PartialShape& shape) {
  return !shape || std::ranges::equal(tensor.shape(), *shape, [](std::int64_t a, std::int64_t b) {
    return a == b || a < 0 || b < 0;
  });
}

Tensor with_checked_shape(const Tensor& tensor, const PartialShape& shape) {
  if (is_compatible(shape, tensor.shape())) return tensor;
  return apply(instantiate("EnsureShape"_op, {{"shape", shape}}), tensor);
}

}  // namespace fuseline::eager
