#include "stored/attributes.h"

#include <bit>

#include "stored/message.h"

namespace fuseline::stored {
namespace {

// An attribute has one kind of value, or none if it is an empty list.
struct AttributeField {
  enum : std::uint32_t {
    kName = 1,
    kBool,
    kInt,
    kFloat,
    kString,
    kDType,
    kShape,
    kTensor,
    kInts,
    kFloats,
    kStrings,
    kDTypes,
    kShapes
  };
};

void add_list(const ops::Attr& value, Message& message) {
  if (const auto* ints = value.get_if<ops::Ints>()) {
    message.numbers(AttributeField::kInts, *ints);
  } else if (const auto* floats = value.get_if<ops::Floats>()) {
    message.bytes(AttributeField::kFloats,
                  {reinterpret_cast<const char*>(floats->data()), floats->size() * sizeof(float)});
  } else if (const auto* strings = value.get_if<ops::Strings>()) {
    for (const std::string& text : *strings) message.item(AttributeField::kStrings, text);
  } else if (const auto* dtypes = value.get_if<ops::DTypes>()) {
    ops::Ints codes;
    for (const DType dtype : *dtypes) codes.push_back(encode_dtype(dtype));
    message.numbers(AttributeField::kDTypes, codes);
  } else {
    for (const PartialShape& shape : *value.get_if<ops::PartialShapes>()) {
      message.item(AttributeField::kShapes, encode_shape(shape));
    }
  }
}

float take_float(std::string_view& bytes) { return std::bit_cast<float>(take_fixed32(bytes)); }

ops::Attr decode_list(std::string_view message, std::uint32_t kind) {
  if (kind == AttributeField::kStrings) return field_texts(message, kind);
  if (kind == AttributeField::kFloats) {
    ops::Floats floats;
    for (std::string_view packed : repeated_bytes(message, kind)) {
      while (!packed.empty()) floats.push_back(take_float(packed));
    }
    return floats;
  }
  if (kind == AttributeField::kDTypes) {
    ops::DTypes dtypes;
    for (const std::int64_t code : field_numbers(message, kind))
      dtypes.push_back(decode_dtype(code));
    return dtypes;
  }
  if (kind == AttributeField::kShapes) {
    ops::PartialShapes shapes;
    for (const std::string_view shape : repeated_bytes(message, kind))
      shapes.push_back(decode_shape(shape));
    return shapes;
  }
  return field_numbers(message, AttributeField::kInts);
}

ops::Attr decode_value(std::string_view message, TensorReader& tensors) {
  WireField value;
  for (const WireField& field : WireFields(message)) {
    if (field.number != AttributeField::kName && field.number <= AttributeField::kShapes)
      value = field;
  }
  switch (value.number) {
    case AttributeField::kBool: return value.varint != 0;
    case AttributeField::kInt: return value.integer();
    case AttributeField::kFloat: return take_float(value.bytes);
    case AttributeField::kString: return value.bytes;
    case AttributeField::kDType: return decode_dtype(value.integer());
    case AttributeField::kShape: return decode_shape(value.bytes);
    case AttributeField::kTensor: return tensors.decode_attribute(value.bytes);
    default: return decode_list(message, value.number);
  }
}

}  // namespace

std::string encode_attribute(const ops::Attrs::Entry& attribute, TensorWriter& tensors) {
  const ops::Attr& value = attribute.value;
  Message message;
  message.bytes(AttributeField::kName, attribute.name);
  if (const auto* flag = value.get_if<bool>()) {
    message.present_number(AttributeField::kBool, *flag);
  } else if (const auto* integer = value.get_if<std::int64_t>()) {
    message.present_number(AttributeField::kInt, *integer);
  } else if (const auto* real = value.get_if<float>()) {
    message.present_float(AttributeField::kFloat, *real);
  } else if (const auto* text = value.get_if<std::string>()) {
    message.item(AttributeField::kString, *text);
  } else if (const auto* dtype = value.get_if<DType>()) {
    message.present_number(AttributeField::kDType, encode_dtype(*dtype));
  } else if (const auto* shape = value.get_if<PartialShape>()) {
    message.item(AttributeField::kShape, encode_shape(*shape));
  } else if (const auto* tensor = value.get_if<Tensor>()) {
    message.item(AttributeField::kTensor, tensors.encode(*tensor));
  } else {
    add_list(value, message);
  }
  return message.take();
}

ops::Attrs::Entry decode_attribute(std::string_view message, TensorReader& tensors) {
  return {field_text(message, AttributeField::kName), decode_value(message, tensors)};
}

}  // namespace fuseline::stored
