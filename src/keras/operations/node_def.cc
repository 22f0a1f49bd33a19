// TensorFlowOpLayer, in which TensorFlow up to 2.3 keeps one op as a NodeDef in protobuf's JSON.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "base/decimal.h"
#include "core/check.h"
#include "keras/operations/operation.h"

namespace fuseline::keras {
namespace {

// Protobuf writes 64-bit integers as text.
std::int64_t proto_integer(const Datum& value) {
  if (!value.is_text()) return value.is_none() ? 0 : value.integer();
  std::int64_t number = 0;
  FL_CHECK(absl::SimpleAtoi(value.text(), &number), "expected an integer, found {}",
           to_string(value));
  return number;
}

float proto_float(const Datum& value) {
  if (!value.is_text()) return static_cast<float>(value.number());
  const std::optional<Parsed<float>> parsed = parse_decimal<float>(value.text());
  FL_CHECK(parsed, "expected a number, found {}", to_string(value));
  return parsed->value;
}

std::string proto_bytes(const Datum& value) {
  std::string bytes;
  FL_CHECK(absl::Base64Unescape(value.text(), &bytes), "expected Base64, found {}",
           to_string(value));
  return bytes;
}

DType proto_dtype(const Datum& value) {
  const std::string name = absl::AsciiStrToLower(absl::StripPrefix(value.text(), "DT_"));
  if (name == "half") return DType::kFloat16;
  if (name == "float") return DType::kFloat32;
  if (name == "double") return DType::kFloat64;
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail(ErrorCode::kUnimplemented, "the dtype {} is not supported", to_string(value));
  return *dtype;
}

PartialShape proto_shape(const Datum& value) {
  if (value["unknownRank"].flag()) return std::nullopt;
  Ints sizes;
  if (value["dim"].is_list()) {
    for (const Datum& dim : value["dim"].items()) sizes.push_back(proto_integer(dim["size"]));
  }
  return sizes;
}

template <typename T>
std::vector<T> proto_list(const Datum& list, T (*read)(const Datum&)) {
  std::vector<T> values;
  for (const Datum& item : list.items()) values.push_back(read(item));
  return values;
}

ir::Attr proto_attr(const Datum& value) {
  if (value.has("i")) return proto_integer(value["i"]);
  if (value.has("f")) return proto_float(value["f"]);
  if (value.has("b")) return value["b"].flag();
  if (value.has("s")) return proto_bytes(value["s"]);
  if (value.has("type")) return proto_dtype(value["type"]);
  if (value.has("shape")) return proto_shape(value["shape"]);
  const Datum& list = value["list"];
  if (list.has("i")) return proto_list(list["i"], proto_integer);
  if (list.has("f")) return proto_list(list["f"], proto_float);
  if (list.has("s")) return proto_list(list["s"], proto_bytes);
  if (list.has("type")) return proto_list(list["type"], proto_dtype);
  if (list.is_dict() && list.keys().empty()) return Ints();
  fail(ErrorCode::kUnimplemented, "the attribute {} is not supported", to_string(value));
}

ir::Attrs proto_attrs(const Datum& attributes) {
  ir::Attrs attrs;
  if (attributes.is_none()) return attrs;
  for (const std::string& name : attributes.keys()) {
    if (!name.starts_with('_')) attrs.set(name, proto_attr(attributes[name]));
  }
  return attrs;
}

// The file keeps no dtype with a constant. Floats have that of the op's data, and so have the
// integers of an op that takes no sizes or axes there.
Value* op_constant(const Call& call, const Datum& literal, const ops::OpSpec& spec,
                   const ir::Attrs& attrs, bool is_last) {
  Value* plain = call.value_of(literal);
  const ir::Attr* data_attr = attrs.find("T");
  const DType* data = data_attr != nullptr ? data_attr->get_if<DType>() : nullptr;
  const bool is_data =
      spec.traits.elementwise || spec.id == "Pack"_op || (spec.id == "ConcatV2"_op && !is_last);
  const bool follows = is_floating(dtype_of(plain))
                           ? data != nullptr && is_floating(*data)
                           : data != nullptr && is_integer(dtype_of(plain)) && is_data;
  return follows ? call.value_of(literal, *data) : plain;
}

Outputs tensorflow_op_layer(const Call& call) {
  const Datum& node = call.config().get("node_def");
  const std::string& name = node["op"].text();
  const ops::OpSpec* spec = ops::find_op(name == "StopGradient" ? "Identity" : name);
  if (spec == nullptr || spec->traits.internal || spec->traits.purity == ops::Purity::kEffect) {
    fail(ErrorCode::kUnimplemented, "its op {} is not supported", to_string(node["op"]));
  }
  const ir::Attrs attrs = proto_attrs(node["attr"]);
  const Datum& constants = call.config().get("constants");
  const std::vector<Masked> inputs = call.inputs();
  const std::size_t count = inputs.size() + (constants.is_none() ? 0 : constants.keys().size());
  ir::Operands operands;
  for (std::size_t taken = 0; operands.size() < count;) {
    const Datum& literal = constants[std::to_string(operands.size())];
    FL_CHECK(!literal.is_none() || taken < inputs.size(), "its op has no input {}",
             operands.size());
    operands.emplace_back(
        literal.is_none() ? inputs[taken++].value
                          : op_constant(call, literal, *spec, attrs, operands.size() + 1 == count));
  }
  const ir::Node& made = call.node(spec->id, operands, attrs);
  return {made.outputs().begin(), made.outputs().end()};
}

}  // namespace

Family node_operations() {
  return operation_family("Any supported op of TensorFlow up to 2.3",
                          {{"TensorFlowOpLayer", tensorflow_op_layer}});
}

}  // namespace fuseline::keras
