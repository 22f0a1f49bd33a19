#include "passes/rnn/layer.h"

#include <array>

#include "base/scope_names.h"
#include "passes/rnn/rnn_passes.h"

namespace fuseline::passes {
namespace {

struct Role {
  std::string_view name;
  ir::Operand* operand;
  bool* is_present;  // Null for those that every layer has.
};

// In the order of the node's operands.
std::vector<Role> roles_of(Layer& layer) {
  ops::SequenceOptions& sequence = layer.sequence();
  std::vector<Role> roles{{"x", &layer.x, nullptr},
                          {"w", &layer.w, nullptr},
                          {"b", &layer.b, nullptr},
                          {"lengths", &layer.lengths, &sequence.has_lengths},
                          {"mask", &layer.mask, &sequence.has_mask},
                          {"initial_h", &layer.initial_h, &sequence.has_initial_h}};
  if (auto* lstm = std::get_if<ops::LstmOptions>(&layer.options)) {
    roles.push_back({"initial_c", &layer.initial_c, &lstm->has_initial_c});
    roles.push_back({"peepholes", &layer.peepholes, &lstm->has_peepholes});
    roles.push_back({"projection", &layer.projection, &lstm->has_projection});
  } else {
    roles.push_back({"recurrent_bias", &layer.recurrent_bias,
                     &std::get<ops::GruOptions>(layer.options).has_recurrent_bias});
  }
  return roles;
}

void set_port(std::vector<FusionPort>& ports, std::string_view role, std::string_view name) {
  if (name.empty()) return;
  for (FusionPort& port : ports) {
    if (port.role == role) {
      port.tensor_name = name;
      return;
    }
  }
  ports.push_back({std::string(role), std::string(name)});
}

}  // namespace

Layer Layer::of(const ir::Node& fused) {
  Layer layer;
  ops::AttrReader attrs(fused.attrs());
  if (fused.is("DynamicLSTM")) {
    layer.options = ops::LstmOptions::read(attrs);
  } else {
    layer.options = ops::GruOptions::read(attrs);
  }
  int index = 0;
  for (const Role& role : roles_of(layer)) {
    if (role.is_present == nullptr || *role.is_present) *role.operand = fused.operand(index++);
  }
  const ir::Notes* notes = fused.notes_if_any();
  if (notes != nullptr && !notes->fusions.empty()) layer.record = notes->fusions.front();
  return layer;
}

ops::SequenceOptions& Layer::sequence() {
  return std::visit([](ops::SequenceOptions& base) -> auto& { return base; }, options);
}

std::string_view Layer::pass_name() const {
  return std::holds_alternative<ops::LstmOptions>(options) ? kLstmPassName : kGruPassName;
}

void Layer::report_input(std::string_view role, std::string_view tensor_name) {
  set_port(record.inputs, role, tensor_name);
}

ir::Node& Layer::build(const ir::Builder& builder) {
  record.pass_name = pass_name();
  record.op = std::holds_alternative<ops::LstmOptions>(options) ? "DynamicLSTM" : "DynamicGRU";
  std::vector<FusionPort> inputs;
  ir::Operands operands;
  for (const Role& role : roles_of(*this)) {
    const ir::Operand operand = *role.operand;
    if (role.is_present != nullptr) *role.is_present = static_cast<bool>(operand);
    if (operand) {
      operands.push_back(operand);
      set_port(inputs, role.name, operand.name);
    } else {
      std::erase_if(record.inputs, [&](const FusionPort& port) { return port.role == role.name; });
    }
  }
  // Earlier ports stand in for operands that have no name, and come after the usual ones.
  for (const FusionPort& port : inputs) report_input(port.role, port.tensor_name);
  for (const FusionPort& port : record.inputs) set_port(inputs, port.role, port.tensor_name);
  record.inputs = std::move(inputs);

  const ir::Attrs attrs = std::visit([](const auto& kind) { return kind.to_attrs(); }, options);
  ir::Node& fused = builder.node(record.op, operands, attrs);
  if (!record.scope.empty()) fused.set_name(record.scope);
  fused.notes().fusions = {record};
  return fused;
}

void finish_record(ir::Node& fused, std::int64_t replaced) {
  static constexpr std::array<std::string_view, 4> kRoles{"output_h", "final_h", "last_output",
                                                          "final_c"};
  Fusion& record = fused.notes().fusions.front();
  record.replaced += replaced;
  for (const ir::Value* output : fused.outputs()) {
    set_port(record.outputs, kRoles.at(output->index()), output->name());
  }
}

std::string layer_scope(std::string_view loop_name) {
  for (std::string_view name = loop_name; !name.empty(); name = parent_scope(name)) {
    const std::string_view parent = parent_scope(name);
    const std::string_view last = name.substr(parent.empty() ? 0 : parent.size() + 1);
    if (last.starts_with("while") && last != "while_context") {
      return std::string(parent.empty() ? name : parent);
    }
  }
  const std::string_view parent = parent_scope(loop_name);
  return std::string(parent.empty() ? loop_name : parent);
}

}  // namespace fuseline::passes
