#include "import/saved/node.h"

#include <algorithm>
#include <bit>

#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/check.h"

namespace fuseline::importer {
namespace {

constexpr std::uint32_t kNodeAttr = 5;

// Of an AttrValue, and of its list but for the functions.
enum AttrField : std::uint32_t {
  kList = 1,
  kText,
  kInt,
  kFloat,
  kBool,
  kType,
  kShape,
  kTensor,
  kListedFunction,
  kFunction,
};

// The message that holds an attribute's items: its list, or the attribute itself.
std::string_view items_of(const SavedNode& node, std::string_view key) {
  const std::string_view value = node.find_attr(key).value_or("");
  const WireField list = find_field(value, kList);
  return list.number != 0 ? list.bytes : value;
}

ops::Ints read_integers(std::string_view items, std::uint32_t number) {
  ops::Ints integers;
  for (const WireField& field : WireFields(items)) {
    if (field.number == number) append_integers(field, integers);
  }
  return integers;
}

float take_float(std::string_view& bytes) { return std::bit_cast<float>(take_fixed32(bytes)); }

ops::Floats read_floats(std::string_view items) {
  ops::Floats floats;
  for (std::string_view packed : repeated_bytes(items, kFloat)) {
    while (!packed.empty()) floats.push_back(take_float(packed));
  }
  return floats;
}

ops::DTypes read_dtypes(std::string_view items, DType (*read)(std::int64_t)) {
  ops::DTypes dtypes;
  for (const std::int64_t code : read_integers(items, kType)) dtypes.push_back(read(code));
  return dtypes;
}

ops::PartialShapes read_shapes(std::string_view items) {
  ops::PartialShapes shapes;
  for (const std::string_view shape : repeated_bytes(items, kShape)) {
    shapes.push_back(read_partial_shape(shape));
  }
  return shapes;
}

std::optional<ops::Attr> read_list(std::string_view items) {
  const std::uint32_t kind = (*WireFields(items)).number;
  switch (kind) {
    case 0: return ops::Ints{};
    case kInt:
    case kBool: return read_integers(items, kind);
    case kFloat: return read_floats(items);
    case kType: return read_dtypes(items, read_dtype);
    case kShape: return read_shapes(items);
    case kText: {
      const std::vector<std::string_view> texts = repeated_bytes(items, kText);
      return ops::Strings(texts.begin(), texts.end());
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<ops::Attr> read_attr_value(std::string_view value) {
  WireField field = *WireFields(value);
  switch (field.number) {
    case 0:  // Early writers left an empty list out altogether.
    case kList: return read_list(field.bytes);
    case kText: return field.bytes;
    case kInt: return field.integer();
    case kFloat: return take_float(field.bytes);
    case kBool: return field.varint != 0;
    case kType: return read_dtype(field.integer());
    case kShape: return read_partial_shape(field.bytes);
    // Only Const has a tensor, which value_message() gives. A few bytes of one can decode to 2 GiB.
    default: return std::nullopt;
  }
}

TensorRef SavedNode::input(std::int64_t index) const {
  if (index >= static_cast<std::int64_t>(inputs.size())) {
    fail(ErrorCode::kDataLoss, "{} ({}): expected at least {} inputs, but found {}", name, op,
         index + 1, inputs.size());
  }
  return inputs[index];
}

std::optional<std::string_view> SavedNode::find_attr(std::string_view key) const {
  for (const WireField& field : WireFields(message)) {
    if (field.number != kNodeAttr) continue;
    const MapEntry entry = read_map_entry(field.bytes);
    if (entry.key == key) return entry.value;
  }
  return std::nullopt;
}

std::string_view SavedNode::text_attr(std::string_view key) const {
  return field_bytes(find_attr(key).value_or(""), kText);
}

bool SavedNode::bool_attr(std::string_view key) const {
  return find_field(find_attr(key).value_or(""), kBool).varint != 0;
}

std::int64_t SavedNode::count_attr(std::string_view key) const {
  const WireField number = find_field(find_attr(key).value_or(""), kInt);
  return number.is_varint ? number.integer() : static_cast<std::int64_t>(dtypes_attr(key).size());
}

ops::DTypes SavedNode::dtypes_attr(std::string_view key) const {
  return read_dtypes(items_of(*this, key), find_dtype);
}

ops::PartialShapes SavedNode::shapes_attr(std::string_view key) const {
  return read_shapes(items_of(*this, key));
}

PartialShape SavedNode::shape_attr(std::string_view key) const {
  const ops::PartialShapes shapes = shapes_attr(key);
  return shapes.empty() ? std::nullopt : shapes[0];
}

std::vector<std::string_view> SavedNode::functions_attr(std::string_view key) const {
  std::vector<std::string_view> names;
  for (const WireField& field : WireFields(items_of(*this, key))) {
    if (field.number == kFunction || field.number == kListedFunction) {
      names.push_back(field_bytes(field.bytes, 1));
    }
  }
  return names;
}

std::string_view SavedNode::value_message() const {
  const WireField tensor = find_field(find_attr("value").value_or(""), kTensor);
  if (tensor.number == 0) fail(ErrorCode::kDataLoss, "expected a value, but the node has none");
  return tensor.bytes;
}

ops::Attrs SavedNode::attrs() const {
  constexpr std::size_t kMostAttrs = 256;  // TensorFlow's ops have some dozens at most.
  ops::Attrs attrs;
  for (const WireField& field : WireFields(message)) {
    if (field.number != kNodeAttr) continue;
    const MapEntry entry = read_map_entry(field.bytes);
    if (entry.key.starts_with('_')) continue;  // Hints for TensorFlow's own runtime.
    if (auto attr = read_attr_value(entry.value)) attrs.set(entry.key, std::move(*attr));
    if (attrs.entries().size() > kMostAttrs) {
      fail(ErrorCode::kDataLoss, "a node may have {} attributes, but this has more", kMostAttrs);
    }
  }
  return attrs;
}

}  // namespace fuseline::importer
