#include "eager/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/check.h"
#include "core/context.h"
#include "core/tensor_values.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/tracing.h"
#include "fuseline/ragged_tensor.h"
#include "ops/math/cast.h"

namespace fuseline::eager {
namespace {

using detail::Literal;

// What a value says about its dtype. An empty list says nothing.
struct Evidence {
  DType dtype = DType::kInvalid;
  bool is_tensor = false;
  bool casts_freely = true;
};

[[noreturn]] void refuse_conversion(const Value& value) {
  if (value.is_none() && is_tracing()) {
    fail(ErrorCode::kBadValue,
         "cannot convert None to a Tensor; for a size that is None while tracing, use "
         "fuseline.shape(x)[axis]");
  }
  fail(ErrorCode::kBadValue, "cannot convert {} to a Tensor{}", value.describe(),
       value.is<CompositeTensor>() ? ", and no dispatch target matches the call" : "");
}

// Integers widen, but a float of any width after them gives float32, and a first float decides.
DType wider_literal(DType a, DType b) {
  if (is_floating(a)) return a;
  if (is_floating(b)) return DType::kFloat32;
  return size_of(b) > size_of(a) ? b : a;
}

// The first tensor decides. Literals that have no dtype in common keep the first one's.
Evidence join(const Evidence& a, const Evidence& b) {
  if (a.is_tensor || b.dtype == DType::kInvalid) return a;
  if (b.is_tensor || a.dtype == DType::kInvalid) return b;
  const bool numbers = is_numeric(a.dtype) && is_numeric(b.dtype);
  return {numbers ? wider_literal(a.dtype, b.dtype) : a.dtype, false,
          a.casts_freely && b.casts_freely};
}

Evidence evidence_of(const Value& value);

// Inside a list, an array's integers count as plain ones, whatever their width.
Evidence evidence_of_item(const Value& item) {
  Evidence evidence = evidence_of(item);
  const auto* array = item.get_if<Literal>();
  if (array == nullptr || !array->is_array || !is_integer(array->natural) ||
      array->natural == DType::kUInt64) {
    return evidence;
  }
  const Tensor wide = as_int64(array->elements);
  const auto numbers = wide.data<std::int64_t>();
  const bool narrow =
      std::all_of(numbers.begin(), numbers.end(), std::in_range<std::int32_t, std::int64_t>);
  evidence.dtype = narrow ? DType::kInt32 : DType::kInt64;
  return evidence;
}

Evidence evidence_of(const Value& value) {
  if (const auto* tensor = value.get_if<Tensor>()) return {tensor->dtype(), true, false};
  if (const auto* number = value.get_if<std::int64_t>()) {
    return {std::in_range<std::int32_t>(*number) ? DType::kInt32 : DType::kInt64, false, false};
  }
  if (value.is<double>()) return {DType::kFloat32, false, false};
  if (const auto* block = value.get_if<Literal>()) return {block->natural, false, block->is_array};
  if (value.is<bool>()) return {DType::kBool, false, false};
  if (value.is<std::string>()) return {DType::kString, false, false};
  if (const auto* ragged = value.get_if<RaggedTensor>()) return {ragged->dtype(), true, false};
  const auto* list = value.get_if<Value::List>();
  if (list == nullptr) refuse_conversion(value);

  Evidence all;
  for (const Value& item : *list) {
    const Evidence next = evidence_of_item(item);
    const bool both_literal = !all.is_tensor && !next.is_tensor && all.dtype != DType::kInvalid &&
                              next.dtype != DType::kInvalid;
    const bool numbers = is_numeric(all.dtype) && next.dtype != DType::kString;
    if (both_literal && all.dtype != next.dtype && !numbers) {
      fail(ErrorCode::kBadValue, "cannot convert a list that mixes {} and {} to a Tensor",
           all.dtype, next.dtype);
    }
    all = join(all, next);
  }
  return all;
}

// An array follows the operands before it.
Evidence join_operand(const Evidence& before, const Value& operand) {
  const Evidence next = evidence_of(operand);
  return before.dtype != DType::kInvalid && next.casts_freely ? before : join(before, next);
}

bool can_take(const Evidence& evidence, DType dtype) {
  if (evidence.dtype == dtype || evidence.dtype == DType::kInvalid) return true;
  if (evidence.is_tensor || evidence.dtype == DType::kString || dtype == DType::kString) {
    return false;
  }
  if (evidence.casts_freely || is_floating(dtype)) return true;
  return is_integer(dtype) && !is_floating(evidence.dtype);
}

DType or_float32(DType dtype) { return dtype == DType::kInvalid ? DType::kFloat32 : dtype; }

// Python's floats are float32 when nothing says otherwise, but not if that makes one infinite.
void expect_within_float32(const Value& value) {
  std::span<const double> numbers;
  if (const auto* number = value.get_if<double>()) numbers = {number, 1};
  const auto* block = value.get_if<Literal>();
  if (block != nullptr && !block->is_array && block->elements.dtype() == DType::kFloat64)
    numbers = block->elements.data<double>();
  for (const double number : numbers) {
    if (std::isinf(static_cast<float>(number)) && !std::isinf(number))
      fail(ErrorCode::kBadValue, "{} does not fit float32; ask for the dtype float64", number);
  }
  if (const auto* list = value.get_if<Value::List>()) {
    for (const Value& item : *list) expect_within_float32(item);
  }
}

// Python's integers wrap to the narrower dtypes, as in TensorFlow, but not to uint64.
void expect_within_uint64(const Value& value) {
  std::span<const std::int64_t> numbers;
  if (const auto* number = value.get_if<std::int64_t>()) numbers = {number, 1};
  const auto* block = value.get_if<Literal>();
  if (block != nullptr && !block->is_array && block->elements.dtype() == DType::kInt64)
    numbers = block->elements.data<std::int64_t>();
  for (const std::int64_t number : numbers) {
    if (number < 0) fail(ErrorCode::kBadValue, "{} does not fit uint64", number);
  }
}

Tensor convert_literal(const Literal& literal, DType dtype) {
  const Tensor& elements = literal.elements;
  // A Python integer is held as uint64 only if it is past int64.
  if (!literal.is_array && elements.dtype() == DType::kUInt64 && is_integer(dtype) &&
      dtype != DType::kUInt64) {
    fail(ErrorCode::kBadValue, "an integer of 2**63 or more does not fit {}", dtype);
  }
  // The Cast op would flush the denormals that someone has spelled out.
  if (!literal.is_array && elements.dtype() == DType::kFloat64 && dtype != DType::kFloat64) {
    return from_doubles(dtype, elements.shape(), elements.data<double>());
  }
  return cast_tensor(elements, dtype);
}

bool may_have_same_shape(const Tensor& a, const Tensor& b) {
  if (has_known_shape(a) && has_known_shape(b)) return a.shape() == b.shape();
  return may_have_shape(a, ops::Ints(b.shape().begin(), b.shape().end()));
}

Tensor pack(const Value::List& items, DType dtype) {
  if (items.empty()) return Tensor::zeros(dtype, {0});
  std::vector<Tensor> parts;
  parts.reserve(items.size());
  for (const Value& item : items) {
    parts.push_back(to_tensor(item, dtype));
    if (!may_have_same_shape(parts.back(), parts[0])) {
      fail(ErrorCode::kBadValue, "cannot convert a list with items of shapes {} and {} to a Tensor",
           parts[0].shape(), parts.back().shape());
    }
  }
  if (any_traced(parts)) return run_op<1>(instantiate("Pack"_op), parts)[0];
  Shape shape = parts[0].shape();
  shape.insert(0, static_cast<std::int64_t>(parts.size()));
  Tensor packed = Context().allocate(dtype, shape);
  const std::size_t bytes = parts[0].byte_size();
  for (std::size_t i = 0; bytes != 0 && i < parts.size(); ++i) {
    std::memcpy(packed.mutable_bytes() + i * bytes, parts[i].bytes(), bytes);
  }
  return Context::detach(std::move(packed));
}

// `value` is known to be able to take `dtype`.
Tensor convert(const Value& value, DType dtype) {
  if (const auto* tensor = value.get_if<Tensor>()) return *tensor;
  if (const auto* number = value.get_if<std::int64_t>()) return from_ints(dtype, {}, {number, 1});
  if (const auto* number = value.get_if<double>()) return from_doubles(dtype, {}, {number, 1});
  if (const auto* literal = value.get_if<Literal>()) return convert_literal(*literal, dtype);
  if (const auto* flag = value.get_if<bool>()) return cast_tensor(Tensor::scalar(*flag), dtype);
  if (const auto* text = value.get_if<std::string>()) {
    return Tensor::scalar<std::string_view>(*text);
  }
  if (const auto* list = value.get_if<Value::List>()) return pack(*list, dtype);
  refuse_conversion(value);
}

}  // namespace

DType common_dtype(std::span<const Value* const> values) {
  Evidence all;
  for (const Value* value : values) {
    all = join_operand(all, *value);
    if (all.is_tensor) return all.dtype;
  }
  if (all.dtype == DType::kFloat32) expect_within_float32(*values[0]);
  return or_float32(all.dtype);
}

Tensor to_tensor(const Value& value) { return convert(value, natural_dtype(value)); }

Tensor to_tensor(const Value& value, DType dtype) {
  const Evidence evidence = evidence_of(value);
  if (!can_take(evidence, dtype)) {
    fail(evidence.is_tensor ? ErrorCode::kBadValue : ErrorCode::kBadType,
         "expected dtype {}, found {}", dtype, value.describe());
  }
  if (dtype == DType::kUInt64) expect_within_uint64(value);
  return convert(value, dtype);
}

Tensor to_tensor_like(const Value& value, DType hint) {
  const Evidence evidence = evidence_of(value);
  return convert(value, can_take(evidence, hint) ? hint : evidence.dtype);
}

Tensor to_operand(const Value& value, DType dtype) {
  const auto* tensor = value.get_if<Tensor>();
  return tensor != nullptr ? *tensor : to_tensor(value, dtype);
}

std::vector<Tensor> to_matching_tensors(const Value::List& values) {
  Evidence all;
  for (const Value& value : values) all = join_operand(all, value);
  std::vector<Tensor> tensors;
  tensors.reserve(values.size());
  for (const Value& value : values) tensors.push_back(to_operand(value, or_float32(all.dtype)));
  return tensors;
}

std::vector<Tensor> to_tensors_of_own_dtypes(Value::List values) {
  for (Value& value : values) {
    const auto* literal = value.get_if<Literal>();
    if (literal != nullptr && literal->is_array) value = to_tensor(value);
  }
  return to_matching_tensors(values);
}

Tensor to_indices(const Value& value) {
  const DType dtype = evidence_of(value).dtype;
  return convert(value, dtype == DType::kInvalid ? DType::kInt32 : dtype);
}

std::vector<std::int64_t> to_int_list(const Value& value) {
  const Tensor tensor = to_indices(value);
  if (!is_integer(tensor.dtype()) || tensor.rank() > 1) {
    fail(ErrorCode::kBadType, "expected an integer or a list of them, found {}", value.describe());
  }
  return to_ints(tensor);
}

int to_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::kBadValue, "`axis` must be in [{}, {}), found {}", -rank, rank, axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Tensor cast_tensor(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  if (tensor.is_traced()) {
    return apply(instantiate("Cast"_op, {{"DstT", dtype}}), tensor);
  }
  EagerContext context;
  return ops::cast(context.get(), tensor, dtype);
}

Tensor index_tensor(std::span<const std::int64_t> values, Shape shape, DType dtype) {
  FL_CHECK(dtype == DType::kInt32 || dtype == DType::kInt64, "expected int32 or int64, found {}",
           dtype);
  for (const std::int64_t value : values) {
    FL_CHECK(dtype == DType::kInt64 || std::in_range<std::int32_t>(value),
             "{} does not fit in int32", value);
  }
  return from_ints(dtype, std::move(shape), values);
}

}  // namespace fuseline::eager
