#include "import/objects/structure.h"

#include <algorithm>
#include <bit>
#include <protozero/varint.hpp>

#include "base/crc32c.h"
#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/check.h"
#include "core/messages.h"
#include "core/most_axes.h"
#include "import/saved/structured_value.h"

namespace fuseline::importer {
namespace {

using Sizes = std::vector<std::int64_t>;

Structure tensor_of(DType dtype, PartialShape shape, std::string_view name = {}) {
  return {.kind = Structure::Kind::kTensor,
          .tensor = {.key = std::string(name), .dtype = dtype, .shape = std::move(shape)}};
}

Structure read_tensor_spec(std::string_view spec) {
  enum TensorSpecField : std::uint32_t { kName = 1, kShape, kDType };
  return tensor_of(find_dtype(find_field(spec, kDType).integer()),
                   read_partial_shape(field_bytes(spec, kShape)), field_bytes(spec, kName));
}

template <typename T>
Structure python_scalar(T value, std::string_view word) {
  return {.word = std::string(word), .scalar = Tensor::scalar(value)};
}

Structure read_python_value(const WireField& field) {
  switch (field.number) {
    case 0:
    case StructuredValue::kNone: return {.word = "None"};
    case StructuredValue::kBool:
      return python_scalar(field.varint != 0, field.varint != 0 ? "True" : "False");
    case StructuredValue::kText: return python_scalar(field.bytes, field.bytes);
    case StructuredValue::kInt: {
      const std::int64_t number = protozero::decode_zigzag64(field.varint);
      return python_scalar(number, std::to_string(number));
    }
    case StructuredValue::kFloat: {
      std::string_view bytes = field.bytes;
      const std::uint64_t low = take_fixed32(bytes);
      const auto number = std::bit_cast<double>(low | std::uint64_t{take_fixed32(bytes)} << 32U);
      return python_scalar(number, fmt::format("{}", number));
    }
    case StructuredValue::kDType: return {.word = fmt::format("{}", find_dtype(field.integer()))};
    default: return {.word = fmt::format("value_{:08x}", crc32c(field.bytes))};
  }
}

// The state of a sparse tensor's spec is (shape, dtype). That of a ragged one goes on with its
// ragged rank and the dtype of its splits.
std::vector<Structure> sparse_or_ragged_parts(std::string_view state_message, bool is_sparse) {
  const std::vector<std::string_view> state =
      repeated_bytes(field_bytes(state_message, StructuredValue::kTuple), 1);
  if (state.size() != (is_sparse ? 2 : 4)) return {};
  const auto dtype_at = [&](std::size_t i) {
    return find_dtype(find_field(state[i], StructuredValue::kDType).integer());
  };
  const PartialShape shape = read_partial_shape(field_bytes(state[0], StructuredValue::kShape));
  const std::int64_t rank = shape ? std::ssize(*shape) : -1;
  if (is_sparse) {
    return {tensor_of(DType::kInt64, Sizes{-1, rank}), tensor_of(dtype_at(1), Sizes{-1}),
            tensor_of(DType::kInt64, Sizes{rank})};
  }
  const std::int64_t depth =
      protozero::decode_zigzag64(find_field(state[2], StructuredValue::kInt).varint);
  if (depth < 0 || depth >= (shape ? rank : kMostAxes)) return {};
  PartialShape values = shape;
  if (values) {
    values->erase(values->begin(), values->begin() + depth);
    if (depth > 0) values->front() = -1;
  }
  std::vector<Structure> parts(depth + 1, tensor_of(dtype_at(3), Sizes{-1}));
  parts[0] = tensor_of(dtype_at(1), values);
  return parts;
}

Structure read_composite(std::string_view spec, int depth) {
  Structure composite{.kind = Structure::Kind::kComposite, .word = "composite", .type_spec = spec};
  const std::int64_t spec_class = find_field(spec, TypeSpec::kClass).integer();
  const std::string_view state = field_bytes(spec, TypeSpec::kState);
  if (spec_class == TypeSpec::kSparse || spec_class == TypeSpec::kRagged) {
    composite.word = spec_class == TypeSpec::kSparse ? "sparse" : "ragged";
    composite.items = sparse_or_ragged_parts(state, spec_class == TypeSpec::kSparse);
  } else if (spec_class == TypeSpec::kExtension) {
    for (const TensorSpec& part : Structure::read(state, depth + 1).tensors()) {
      composite.items.push_back(tensor_of(part.dtype, part.shape));
    }
  }
  return composite;
}

void append_tensors(const Structure& value, std::vector<TensorSpec>& tensors) {
  if (value.kind == Structure::Kind::kTensor) tensors.push_back(value.tensor);
  for (const Structure& item : value.items) append_tensors(item, tensors);
}

}  // namespace

Structure Structure::read(std::string_view message, int depth) {
  constexpr int kDeepest = 32;
  FL_CHECK(depth <= kDeepest, "a function's arguments and results may nest {} deep", kDeepest);
  const WireField field = *WireFields(message);
  Structure nest{.kind = field.number == StructuredValue::kDict ? Kind::kDict : Kind::kSequence};
  const auto add = [&](const MapEntry& item) {
    nest.items.emplace_back(read(item.value, depth + 1)).key = item.key;
  };
  switch (field.number) {
    case StructuredValue::kTensorSpec:
    case StructuredValue::kBoundedTensorSpec: return read_tensor_spec(field.bytes);
    case StructuredValue::kTypeSpec: return read_composite(field.bytes, depth);
    case StructuredValue::kList:
    case StructuredValue::kTuple:
      for (const std::string_view item : repeated_bytes(field.bytes, 1)) add({.value = item});
      return nest;
    case StructuredValue::kNamedTuple:
      for (const std::string_view pair : repeated_bytes(field.bytes, 2)) add(read_map_entry(pair));
      return nest;
    case StructuredValue::kDict: std::ranges::for_each(read_map(field.bytes, 1), add); return nest;
    default: return read_python_value(field);
  }
}

const Structure* Structure::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Structure::key);
  return found != items.end() ? &*found : nullptr;
}

std::vector<TensorSpec> Structure::tensors() const {
  std::vector<TensorSpec> all;
  append_tensors(*this, all);
  return all;
}

std::string Structure::text(bool with_types) const {
  if (kind == Kind::kPython || (kind == Kind::kComposite && !with_types)) return word;
  if (kind == Kind::kTensor) {
    return with_types ? fmt::format("{}{}", tensor.dtype, to_string(tensor.shape)) : "tensor";
  }
  const std::string inner =
      items.empty() ? "" : listing(items, items.size(), [&](const auto& item) {
        return (kind == Kind::kDict ? fmt::format("{}: ", item.key) : "") + item.text(with_types);
      });
  return kind == Kind::kDict ? "{" + inner + "}" : word + "[" + inner + "]";
}

}  // namespace fuseline::importer
