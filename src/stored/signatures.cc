#include "stored/signatures.h"

#include <set>

#include "stored/message.h"

namespace fuseline::stored {
namespace {

struct SignatureField {
  enum : std::uint32_t {
    kName = 1,
    kMethod,
    kInputs,
    kOutputs,
    kCompositeInputs,
    kCompositeOutputs
  };
};
struct PortField {
  enum : std::uint32_t { kKey = 1, kTensorName, kDType, kShape, kDefault };
};
struct CompositeField {
  enum : std::uint32_t { kKey = 1, kIsRagged, kParts };
};
struct VariableField {
  enum : std::uint32_t { kName = 1, kInitial, kShape };
};
struct StateField {
  enum : std::uint32_t { kWritten = 1, kRead, kIsConditional, kAssumed };
};

void add_ports(Message& signature, std::uint32_t field, const std::vector<TensorSpec>& ports,
               TensorWriter& tensors) {
  for (const TensorSpec& port : ports) {
    Message record;
    record.bytes(PortField::kKey, port.key)
        .bytes(PortField::kTensorName, port.tensor_name)
        .number(PortField::kDType, encode_dtype(port.dtype))
        .bytes(PortField::kShape, encode_shape(port.shape));
    if (port.default_value.defined())
      record.item(PortField::kDefault, tensors.encode(port.default_value));
    signature.item(field, record.take());
  }
}

std::vector<TensorSpec> ports_in(std::string_view signature, std::uint32_t field,
                                 TensorReader& tensors) {
  std::vector<TensorSpec> ports;
  for (const std::string_view record : repeated_bytes(signature, field)) {
    TensorSpec& port = ports.emplace_back();
    port.key = field_bytes(record, PortField::kKey);
    port.tensor_name = field_bytes(record, PortField::kTensorName);
    port.dtype = decode_dtype(field_number(record, PortField::kDType));
    port.shape = decode_shape(field_bytes(record, PortField::kShape));
    if (has_field(record, PortField::kDefault))
      port.default_value = tensors.decode_dense(field_bytes(record, PortField::kDefault));
  }
  return ports;
}

void add_composites(Message& signature, std::uint32_t field,
                    const std::vector<CompositeSpec>& composites) {
  for (const CompositeSpec& composite : composites) {
    Message record;
    record.bytes(CompositeField::kKey, composite.key)
        .number(CompositeField::kIsRagged, composite.kind == CompositeSpec::Kind::kRagged);
    for (const std::string& part : composite.parts) record.item(CompositeField::kParts, part);
    signature.item(field, record.take());
  }
}

std::vector<CompositeSpec> composites_in(std::string_view signature, std::uint32_t field,
                                         const std::vector<TensorSpec>& ports) {
  std::set<std::string_view> keys;
  for (const TensorSpec& port : ports) keys.insert(port.key);
  std::vector<CompositeSpec> composites;
  for (const std::string_view record : repeated_bytes(signature, field)) {
    const bool is_ragged = field_flag(record, CompositeField::kIsRagged);
    CompositeSpec& composite = composites.emplace_back();
    composite.key = field_bytes(record, CompositeField::kKey);
    composite.kind = is_ragged ? CompositeSpec::Kind::kRagged : CompositeSpec::Kind::kSparse;
    composite.parts = field_texts(record, CompositeField::kParts);
    const std::size_t count = composite.parts.size();
    expect_sound(is_ragged ? count > 0 : count == 3, "'{}' has {} parts", composite.key, count);
    for (const std::string& part : composite.parts) {
      expect_sound(keys.contains(part), "'{}' lacks its part '{}'", composite.key, part);
    }
  }
  return composites;
}

void expect_fit(const Tensor& value, DType dtype, const PartialShape& shape,
                std::string_view name) {
  expect_sound(value.dtype() == dtype && is_compatible(shape, value.shape()),
               "'{}' is {}{}, but its value is {}{}", name, dtype, to_string(shape), value.dtype(),
               value.shape());
}

}  // namespace

std::string encode_signature(const Signature& signature, TensorWriter& tensors) {
  Message message;
  message.bytes(SignatureField::kName, signature.name)
      .bytes(SignatureField::kMethod, signature.method);
  add_ports(message, SignatureField::kInputs, signature.inputs, tensors);
  add_ports(message, SignatureField::kOutputs, signature.outputs, tensors);
  add_composites(message, SignatureField::kCompositeInputs, signature.composite_inputs);
  add_composites(message, SignatureField::kCompositeOutputs, signature.composite_outputs);
  return message.take();
}

Signature decode_signature(std::string_view message, TensorReader& tensors) {
  Signature signature{.name = field_text(message, SignatureField::kName),
                      .method = field_text(message, SignatureField::kMethod),
                      .inputs = ports_in(message, SignatureField::kInputs, tensors),
                      .outputs = ports_in(message, SignatureField::kOutputs, tensors)};
  signature.composite_inputs =
      composites_in(message, SignatureField::kCompositeInputs, signature.inputs);
  signature.composite_outputs =
      composites_in(message, SignatureField::kCompositeOutputs, signature.outputs);
  return signature;
}

std::string encode_variable(const StateVariable& variable, TensorWriter& tensors) {
  return Message()
      .bytes(VariableField::kName, variable.name)
      .item(VariableField::kInitial, tensors.encode(variable.initial))
      .bytes(VariableField::kShape, encode_shape(variable.shape))
      .take();
}

StateVariable decode_variable(std::string_view message, TensorReader& tensors) {
  StateVariable variable{.name = field_text(message, VariableField::kName),
                         .initial = tensors.decode(field_bytes(message, VariableField::kInitial)),
                         .shape = decode_shape(field_bytes(message, VariableField::kShape))};
  expect_fit(variable.initial, variable.initial.dtype(), variable.shape, variable.name);
  return variable;
}

std::string encode_state(const GraphState& state, TensorWriter& tensors) {
  Message message;
  for (const StateVariable& variable : state.written)
    message.item(StateField::kWritten, encode_variable(variable, tensors));
  for (const StateVariable& variable : state.read)
    message.item(StateField::kRead, encode_variable(variable, tensors));
  message.number(StateField::kIsConditional, state.is_conditional);
  for (const std::string& name : state.assumed) message.item(StateField::kAssumed, name);
  return message.take();
}

GraphState decode_state(std::string_view message, TensorReader& tensors) {
  GraphState state{.is_conditional = field_flag(message, StateField::kIsConditional),
                   .assumed = field_texts(message, StateField::kAssumed)};
  for (const std::string_view record : repeated_bytes(message, StateField::kWritten))
    state.written.push_back(decode_variable(record, tensors));
  for (const std::string_view record : repeated_bytes(message, StateField::kRead))
    state.read.push_back(decode_variable(record, tensors));
  return state;
}

ir::Types argument_types(const Signature& signature, const GraphState& state) {
  ir::Types types;
  for (const TensorSpec& input : signature.inputs) {
    expect_sound(size_of(input.dtype) != 0, "input '{}' is of {}", input.key, input.dtype);
    if (input.default_value.defined())
      expect_fit(input.default_value, input.dtype, input.shape, input.key);
    types.push_back(ir::Type::declared(input.dtype, input.shape));
  }
  for (const auto* variables : {&state.written, &state.read}) {
    for (const StateVariable& variable : *variables)
      types.push_back(ir::Type::declared(variable.initial.dtype(), variable.shape));
  }
  return types;
}

void expect_results(const SelectedGraph& selected) {
  ops::DTypes promised;
  for (const TensorSpec& output : selected.signature.outputs) {
    expect_sound(size_of(output.dtype) != 0, "output '{}' is of {}", output.key, output.dtype);
    promised.push_back(output.dtype);
  }
  for (const StateVariable& variable : selected.state.written)
    promised.push_back(variable.initial.dtype());
  ops::DTypes given;
  for (const ir::Operand& result : selected.graph->root().results())
    given.push_back(result->type().dtype);
  expect_sound(given == promised, "the graph's results are not those of its signature");
}

}  // namespace fuseline::stored
