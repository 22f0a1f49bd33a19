#include "keras/operations/operation.h"

#include <algorithm>

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/layers/promotion.h"

namespace fuseline::keras {

Family operation_family(std::string_view title, std::initializer_list<Operation> operations) {
  Family family{title, {}};
  for (auto [names, emit] : operations) {
    while (!names.empty()) {
      const std::string_view name = names.substr(0, names.find(' '));
      family.layers.push_back({name, emit});
      names.remove_prefix(std::min(name.size() + 1, names.size()));
    }
  }
  std::ranges::sort(family.layers, {}, &LayerSpec::name);
  return family;
}

bool is_keras_operation(const Call& call) { return call.class_name().starts_with("keras.ops."); }

const Datum& option(const Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (call.keywords().has(name)) return call.keywords().get(name);
    if (is_keras_operation(call) && call.config().has(name)) return call.config().get(name);
  }
  static const Datum kNone;
  return kNone;
}

const Datum& parameter(const Call& call, std::size_t position,
                       std::initializer_list<std::string_view> names) {
  return position < call.arguments().size() ? call.arguments()[position] : option(call, names);
}

std::int64_t integer_option(const Call& call, std::initializer_list<std::string_view> names,
                            std::int64_t fallback) {
  const Datum& given = option(call, names);
  return given.is_none() ? fallback : given.integer();
}

double number_option(const Call& call, std::initializer_list<std::string_view> names,
                     double fallback) {
  const Datum& given = option(call, names);
  return given.is_none() ? fallback : given.number();
}

DType dtype_option(const Call& call, std::string_view name, DType fallback) {
  const Datum& given = option(call, {name});
  if (given.is_none()) return fallback;
  std::string_view text = given.text();
  if (text == "float") text = "float32";
  if (text == "int") text = "int64";
  const std::optional<DType> dtype = parse_dtype(text);
  if (!dtype || size_of(*dtype) == 0) {
    fail(ErrorCode::kUnimplemented, "{}={} is not supported", name, to_string(given));
  }
  return *dtype;
}

void ignore_option(const Call& call, std::string_view name) { option(call, {name}); }

void expect_unset(const Call& call, std::string_view name) {
  const Datum& given = option(call, {name});
  if (given.flag())
    fail(ErrorCode::kUnimplemented, "{}={} is not supported", name, to_string(given));
}

const Datum& first_parameter(const Call& call) {
  return parameter(call, 0, {"x", "x1", "xs", "inputs", "condition"});
}

Value* subject(const Call& call) { return call.value_of(first_parameter(call)); }

Value* float_subject(const Call& call) {
  Value* x = subject(call);
  return is_keras_operation(call) && !is_floating(dtype_of(x)) ? call.cast(x, DType::kFloat32) : x;
}

std::vector<Value*> listed_subjects(const Call& call) {
  const Datum& list = first_parameter(call);
  std::vector<Value*> values = promote(call, list.is_list() ? list.items() : std::vector{list});
  FL_CHECK(!values.empty(), "expected a list of tensors, found none");
  return values;
}

Value* size_vector(const Call& call, const Datum& sizes) {
  Value* vector = call.cast(call.value_of(sizes, DType::kInt32), DType::kInt32);
  return rank_of(vector) == 0 ? call.expand_dims(vector, 0) : vector;
}

Ints reduced_axes(const Call& call, const Value* x) {
  const Datum& axis = option(call, {"axis", "reduction_indices", "dim"});
  return axis.is_none() ? axis_range(0, rank_of(x)) : axis.integers();
}

Along along_axis(const Call& call, Value* x) {
  const Datum& axis = option(call, {"axis"});
  if (axis.is_none()) return {call.reshape(x, {-1}), 0};
  return {x, axis_in(axis.integer(), rank_of(x))};
}

}  // namespace fuseline::keras
