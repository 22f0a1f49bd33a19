#include "eager/model_parts.h"

#include <algorithm>

#include "base/conversion.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "eager/convert.h"
#include "eager/trace/tracing.h"
#include "fuseline/ragged_tensor.h"
#include "fuseline/sparse_tensor.h"
#include "fuseline/type_spec.h"

namespace fuseline::eager {
namespace {

std::vector<Tensor> parts_of(const CompositeSpec& spec, const Value& value) {
  if (spec.kind == CompositeSpec::Kind::kSparse) {
    const auto* sparse = value.get_if<SparseTensor>();
    FL_CHECK(sparse != nullptr, "input '{}': expected a SparseTensor, found {}", spec.key,
             value.describe());
    return {sparse->indices(), sparse->values(), sparse->dense_shape()};
  }
  const auto* ragged = value.get_if<RaggedTensor>();
  FL_CHECK(ragged != nullptr, "input '{}': expected a RaggedTensor, found {}", spec.key,
           value.describe());
  std::vector<Tensor> parts = ragged->nested_row_splits();
  FL_CHECK(parts.size() + 1 == spec.parts.size(),
           "input '{}': expected a ragged rank of {}, found {}", spec.key, spec.parts.size() - 1,
           parts.size());
  parts.insert(parts.begin(), ragged->flat_values());
  return parts;
}

// Numbers and lists in a dtype that loses nothing of them.
Tensor in_full(const Value& value, DType wanted) {
  if (is_floating(wanted)) return to_tensor_like(value, DType::kFloat64);
  if (!is_integer(wanted)) return to_tensor_like(value, wanted);
  const DType natural = natural_dtype(value);
  return to_tensor_like(value, natural == DType::kBool ? wanted : natural);
}

}  // namespace

const CompositeSpec* find_composite(const std::vector<CompositeSpec>& specs, std::string_view key) {
  const auto found = std::find_if(specs.begin(), specs.end(),
                                  [&](const CompositeSpec& spec) { return spec.key == key; });
  return found != specs.end() ? &*found : nullptr;
}

Tensor fit_input(const Tensor& tensor, DType dtype) {
  if (!tensor.is_traced() || tensor.dtype() == dtype) return fit_tensor(tensor, dtype);
  const DType found = tensor.dtype();
  const bool widens = (dtype == DType::kInt64 && is_integer(found) && found != DType::kUInt64) ||
                      (dtype == DType::kFloat32 && is_numeric(found) && found != DType::kFloat64) ||
                      (dtype == DType::kFloat64 && is_numeric(found));
  FL_CHECK(widens, "expected the dtype {}, found {}; convert it with fuseline.cast", dtype, found);
  return cast_tensor(tensor, dtype);
}

Tensor input_tensor(const Model& model, std::string_view key, const Value& value) {
  const TensorSpec* spec = internal::find_input(model, key);
  if (spec == nullptr) return {};  // Model::run() refuses the key.
  try {
    return fit_input(in_full(value, spec->dtype), spec->dtype);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kResourceExhausted) throw;
    fail(ErrorCode::kInvalidArgument, "input '{}': {}", key, error.what());
  }
}

void add_input_parts(const Model& model, const CompositeSpec& spec, const Value& value,
                     TensorMap& inputs) {
  const std::vector<Tensor> parts = parts_of(spec, value);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string& key = spec.parts[i];
    const bool is_new = inputs.emplace(key, input_tensor(model, key, parts[i])).second;
    FL_CHECK(is_new, "input '{}' is given both whole and as its part '{}'", spec.key, key);
  }
}

std::vector<std::string> flat_output_keys(const Signature& signature,
                                          const std::vector<std::string>& keys) {
  std::vector<std::string> flat;
  for (const std::string& key : keys) {
    if (const CompositeSpec* spec = find_composite(signature.composite_outputs, key)) {
      flat.insert(flat.end(), spec->parts.begin(), spec->parts.end());
    } else {
      flat.push_back(key);
    }
  }
  return flat;
}

Value composite_output(const CompositeSpec& spec, const TensorMap& outputs) {
  std::vector<Tensor> parts;
  for (const std::string& key : spec.parts) {
    const auto found = outputs.find(key);
    if (found == outputs.end()) return {};
    // A part that is shared may be an input, whose memory its owner can still change.
    parts.push_back(found->second.is_exclusive() ? found->second : found->second.clone());
  }
  try {
    if (spec.kind == CompositeSpec::Kind::kSparse)
      return SparseTensor(parts.at(0), parts.at(1), parts.at(2));
    if (any_traced(parts)) {
      // The ops that read traced splits check them, so no assertions need hide them from passes.
      const int levels = static_cast<int>(parts.size()) - 1;
      return TypeSpec::ragged({}, parts[0].dtype(), levels, parts.back().dtype())
          .from_components(parts);
    }
    Value values = parts.at(0);
    for (std::size_t i = parts.size() - 1; i > 0; --i)
      values = RaggedTensor::from_row_splits(values, parts[i]);
    return values;
  } catch (const Error& error) {
    fail(ErrorCode::kInvalidArgument, "output '{}': {}", spec.key, error.what());
  }
}

}  // namespace fuseline::eager
