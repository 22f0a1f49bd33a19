#include "ops/inference.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/tensor_values.h"

namespace fuseline::ops {
namespace {

bool is_small(const Type& type) {
  const Dim count = type.element_count();
  return count.is_known() && count.value() <= Type::kMostElements && type.static_shape();
}

// Empty if the op refuses its inputs, which is for the run to report.
std::vector<Tensor> try_run(const Op& op, std::vector<Tensor>& inputs, std::size_t output_count) {
  std::vector<Tensor*> slots;
  std::vector<Call::Input> positions;
  for (Tensor& input : inputs) {
    positions.push_back({.slot = static_cast<std::uint32_t>(slots.size()), .is_last_use = 0});
    slots.push_back(&input);
  }
  std::vector<Tensor> outputs(output_count);
  Context context;
  Call call(context, {.slots = slots.data(), .inputs = positions, .outputs = outputs});
  try {
    op.run(call);
  } catch (const Error&) {
    outputs.clear();
  }
  return outputs;
}

}  // namespace

Types only(Type type) {
  Types types;
  types.push_back(std::move(type));
  return types;
}

IntRange hull(IntRange a, IntRange b) { return {std::min(a.min, b.min), std::max(a.max, b.max)}; }

IntRange positions_in(Dim size) {
  if (!size.is_known()) return {.min = 0};
  return {0, std::max<std::int64_t>(size.value() - 1, 0)};
}

Type non_negative(Type type) {
  type.range.min = 0;
  return type;
}

Type holding(Type type, Dims elements) {
  if (type.dtype != DType::kInt32 && type.dtype != DType::kInt64) return type;
  if (!is_small(type) || !type.element_count().is(std::ssize(elements))) return type;
  std::optional<IntRange> range;
  for (const Dim element : elements) {
    IntRange own = type.range;
    if (element.is_known()) own = {element.value(), element.value()};
    if (element.is_symbolic()) own = {0, std::max<std::int64_t>(own.max, 0)};
    range = range ? hull(*range, own) : own;
  }
  if (range) type.range = *range;
  type.elements = std::move(elements);
  return type;
}

std::optional<Dims> elements_or_unknown(const Type& type) {
  if (type.elements) return type.elements;
  if (const std::optional<Ints> values = is_small(type) ? type.ints() : std::nullopt) {
    return Dims(values->begin(), values->end());
  }
  if (!is_small(type)) return std::nullopt;
  return Dims(type.element_count().value());
}

Dim single_element(const Type& type) {
  return type.elements && type.elements->size() == 1 ? type.elements->front() : Dim();
}

Dim as_size(Dim element) { return element.is_known() && element.value() < 0 ? Dim() : element; }

Dim single_size(const Type& type) { return as_size(single_element(type)); }

Dims dims_between(const Type& type, int first, int last) {
  return {type.shape->begin() + first, type.shape->begin() + last};
}

Dims joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::optional<Dims> with_rows(const Type& type, Dim rows) {
  if (type.rank() < 1) return std::nullopt;
  Dims dims = *type.shape;
  dims[0] = rows;
  return dims;
}

Types trace_elements(const Op& op, const OperandTypes& in, int first, int last, Types results) {
  bool any_known = false;
  for (int i = 0; i < in.size(); ++i) {
    if (!is_small(in[i])) return results;
    any_known |= i >= first && i < last && in[i].elements;
  }
  if (!any_known || !std::all_of(results.begin(), results.end(), is_small)) return results;

  Dims pool;
  std::vector<Tensor> inputs;
  for (int i = 0; i < in.size(); ++i) {
    const bool is_moved = i >= first && i < last;
    std::optional<Ints> values = is_moved ? Ints(in[i].element_count().value()) : in[i].ints();
    if (!values) return results;
    if (is_moved) {
      std::iota(values->begin(), values->end(), static_cast<std::int64_t>(pool.size()));
      pool = joined(std::move(pool), *elements_or_unknown(in[i]));
    }
    inputs.push_back(from_ints(in[i].dtype, *in[i].static_shape(), *values));
  }

  const std::vector<Tensor> outputs = try_run(op, inputs, results.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Dims elements;
    for (const std::int64_t position : to_ints(outputs[i])) elements.push_back(pool[position]);
    results[i] = holding(std::move(results[i]), std::move(elements));
  }
  return results;
}

}  // namespace fuseline::ops
