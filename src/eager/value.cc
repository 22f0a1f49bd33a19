#include "fuseline/value.h"

#include "core/check.h"
#include "core/tensor_values.h"
#include "eager/class_name.h"
#include "eager/convert.h"
#include "fuseline/array.h"

namespace fuseline {
namespace {

using detail::Literal;

// Null unless `value` is a tensor or a block of literals.
const Tensor* elements_of(const Value& value) {
  if (const auto* literal = value.get_if<Literal>()) return &literal->elements;
  return value.get_if<Tensor>();
}

const Tensor* single_element_of(const Value& value) {
  const Tensor* tensor = elements_of(value);
  return tensor != nullptr && tensor->size() == 1 ? tensor : nullptr;
}

[[noreturn]] void refuse_as(const Value& value, std::string_view wanted) {
  fail(ErrorCode::kBadType, "expected {}, found {}", wanted, value.describe());
}

}  // namespace

Value::Value(Tensor tensor) {
  if (tensor.defined()) held_ = std::move(tensor);
}
Value::Value(std::string text) : held_(std::move(text)) {}
Value::Value(const Shape& shape)
    : Value(Literal{Tensor::vector<std::int64_t>(shape.dims()), DType::kInt64}) {}
Value::Value(List items) : held_(std::move(items)) {}
Value::Value(Literal literal) : held_(std::move(literal)) {}
Value::Value(CompositePointer composite) : held_(std::move(composite)) {}

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::List Value::items() const {
  if (const auto* list = get_if<List>()) return *list;
  const Tensor* tensor = elements_of(*this);
  if (tensor == nullptr || tensor->rank() == 0) refuse_as(*this, "a list");

  if (tensor->is_traced()) return unstack(*tensor);
  if (tensor->dim(0) > eager::kMostParts) {
    fail(ErrorCode::kResourceExhausted, "a list may have {} items, but {} has more",
         eager::kMostParts, describe());
  }
  const auto* literal = get_if<Literal>();
  const Shape item_shape = tensor->shape().slice(1, tensor->rank());
  const std::int64_t item_size = item_shape.element_count();
  List slices;
  slices.reserve(tensor->dim(0));
  for (std::int64_t i = 0; i < tensor->dim(0); ++i) {
    Tensor slice = tensor->view(i * item_size, item_shape);
    if (literal != nullptr) {
      slices.emplace_back(Literal{std::move(slice), literal->natural, literal->is_array});
    } else {
      slices.emplace_back(std::move(slice));
    }
  }
  return slices;
}

std::string Value::describe() const {
  if (const auto* tensor = get_if<Tensor>()) {
    return fmt::format("a {}Tensor of dtype {} and shape {}", tensor->is_traced() ? "traced " : "",
                       tensor->dtype(), tensor->shape());
  }
  if (const auto* literal = get_if<Literal>()) {
    return fmt::format("{} of dtype {} and shape {}", literal->is_array ? "an array" : "a list",
                       literal->natural, literal->elements.shape());
  }
  if (const auto* composite = get_if<CompositeTensor>()) {
    return "a value of type " + composite->type_name();
  }
  if (const auto* flag = get_if<bool>()) return *flag ? "True" : "False";
  if (const auto* number = get_if<std::int64_t>()) return fmt::format("the integer {}", *number);
  if (const auto* number = get_if<double>()) return fmt::format("the float {}", *number);
  if (const auto* text = get_if<std::string>()) return fmt::format("the string '{:.40}'", *text);
  if (const auto* dtype = get_if<DType>()) return fmt::format("the dtype {}", *dtype);
  return is<List>() ? "a list" : "None";
}

Tensor Value::as_tensor() const { return eager::to_tensor(*this); }

bool Value::as_bool() const {
  if (const auto* flag = get_if<bool>()) return *flag;
  if (const auto* number = get_if<std::int64_t>()) return *number != 0;
  if (is_none()) return false;
  const Tensor* tensor = single_element_of(*this);
  if (tensor == nullptr || !(tensor->dtype() == DType::kBool || is_integer(tensor->dtype()))) {
    refuse_as(*this, "a bool");
  }
  return to_int(*tensor) != 0;
}

void Value::refuse_huge(std::uint64_t number) {
  fail(ErrorCode::kBadValue, "expected a number that fits int64, found {}; pass a uint64 Tensor",
       number);
}

std::int64_t Value::as_int(std::int64_t least, std::uint64_t most) const {
  const auto* held = get_if<std::int64_t>();
  const Tensor* tensor = single_element_of(*this);
  if (held == nullptr && (tensor == nullptr || !is_integer(tensor->dtype()))) {
    refuse_as(*this, "an integer");
  }
  const std::int64_t number = held != nullptr ? *held : to_int(*tensor);
  if (number < least || (number > 0 && static_cast<std::uint64_t>(number) > most)) {
    fail(ErrorCode::kBadValue, "expected an integer in [{}, {}], found {}", least, most, number);
  }
  return number;
}

double Value::as_double() const {
  if (const auto* number = get_if<double>()) return *number;
  if (const auto* number = get_if<std::int64_t>()) return static_cast<double>(*number);
  const Tensor* tensor = single_element_of(*this);
  if (tensor == nullptr || !is_numeric(tensor->dtype())) refuse_as(*this, "a number");
  return to_doubles(*tensor)[0];
}

std::string Value::as_string() const {
  if (const auto* text = get_if<std::string>()) return *text;
  const Tensor* tensor = single_element_of(*this);
  if (tensor == nullptr || tensor->dtype() != DType::kString) refuse_as(*this, "a string");
  return std::string(tensor->item<std::string_view>());
}

DType Value::as_dtype() const {
  std::optional<DType> dtype;
  if (const auto* held = get_if<DType>()) dtype = *held;
  if (const auto* text = get_if<std::string>()) dtype = parse_dtype(*text);
  if (!dtype || size_of(*dtype) == 0 || is_complex(*dtype)) refuse_as(*this, "a dtype");
  return *dtype;
}

void Value::refuse(const std::type_info& wanted) const {
  refuse_as(*this, "a " + eager::class_name(wanted));
}

}  // namespace fuseline
