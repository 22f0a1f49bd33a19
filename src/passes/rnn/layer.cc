#include "passes/rnn/layer.h"

#include <algorithm>
#include <array>

#include "base/scope_names.h"
#include "passes/rnn/rnn_passes.h"

namespace fuseline::passes {
namespace {

using Positions = ops::RecurrentPositions;

struct Role {
  std::string_view name;
  ir::Operand Layer::* operand;
  int Positions::* position;
};

constexpr std::array kLayerRoles{
    Role{"x", &Layer::x, &Positions::x},
    Role{"w", &Layer::w, &Positions::w},
    Role{"b", &Layer::b, &Positions::b},
    Role{"lengths", &Layer::lengths, &Positions::lengths},
    Role{"mask", &Layer::mask, &Positions::mask},
    Role{"initial_h", &Layer::initial_h, &Positions::initial_h},
    Role{"initial_c", &Layer::initial_c, &Positions::initial_c},
    Role{"peepholes", &Layer::peepholes, &Positions::peepholes},
    Role{"projection", &Layer::projection, &Positions::projection},
    Role{"recurrent_bias", &Layer::recurrent_bias, &Positions::recurrent_bias},
    Role{"update_scale", &Layer::update_scale, &Positions::update_scale},
};

struct LayerKind {
  ops::OpId op;
  std::string_view pass_name;
};

// In the order of Layer::options.
constexpr std::array kLayerKinds{LayerKind{"DynamicLSTM"_op, kLstmPassName},
                                 LayerKind{"DynamicGRU"_op, kGruPassName},
                                 LayerKind{"DynamicRNN"_op, kSimpleRnnPassName}};

Positions positions_in(const Layer& layer) {
  return std::visit([](const auto& options) { return options.positions(); }, layer.options);
}

// Makes the options say which operands the layer has.
void note_operands(Layer& layer) {
  ops::SequenceOptions& sequence = layer.sequence();
  sequence.has_lengths = static_cast<bool>(layer.lengths);
  sequence.has_mask = static_cast<bool>(layer.mask);
  sequence.has_initial_h = static_cast<bool>(layer.initial_h);
  if (auto* lstm = std::get_if<ops::LstmOptions>(&layer.options)) {
    lstm->has_initial_c = static_cast<bool>(layer.initial_c);
    lstm->has_peepholes = static_cast<bool>(layer.peepholes);
    lstm->has_projection = static_cast<bool>(layer.projection);
  } else if (auto* gru = std::get_if<ops::GruOptions>(&layer.options)) {
    gru->has_recurrent_bias = static_cast<bool>(layer.recurrent_bias);
    gru->has_update_scale = static_cast<bool>(layer.update_scale);
  }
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
  if (fused.is("DynamicLSTM"_op)) {
    layer.options = ops::LstmOptions::read(attrs);
  } else if (fused.is("DynamicGRU"_op)) {
    layer.options = ops::GruOptions::read(attrs);
  } else {
    layer.options = ops::SimpleRnnOptions::read(attrs);
  }
  const Positions at = positions_in(layer);
  for (const Role& role : kLayerRoles)
    layer.*role.operand = fused.operand_if_any(at.*role.position);
  const ir::Notes* notes = fused.notes_if_any();
  if (notes != nullptr && !notes->fusions.empty()) layer.record = notes->fusions.front();
  return layer;
}

ops::SequenceOptions& Layer::sequence() {
  return std::visit([](ops::SequenceOptions& base) -> auto& { return base; }, options);
}

std::string_view Layer::pass_name() const { return kLayerKinds.at(options.index()).pass_name; }

ir::Attrs Layer::attrs() const {
  return std::visit([](const auto& kind) { return kind.to_attrs(); }, options);
}

void Layer::report_input(std::string_view role, std::string_view tensor_name) {
  set_port(record.inputs, role, tensor_name);
}

ir::Node& Layer::build(const ir::Builder& builder) {
  if (record.pass_name.empty()) record.pass_name = pass_name();
  const ops::OpId op = kLayerKinds.at(options.index()).op;
  record.op = op.name();
  note_operands(*this);
  const Positions at = positions_in(*this);
  std::vector<FusionPort> inputs;
  ir::Operands operands(std::ranges::count_if(
      kLayerRoles, [&](const Role& role) { return at.*role.position != ops::kNoOperand; }));
  for (const Role& role : kLayerRoles) {
    if (at.*role.position != ops::kNoOperand) {
      const ir::Operand operand = operands[at.*role.position] = this->*role.operand;
      set_port(inputs, role.name, operand.name);
    } else {
      std::erase_if(record.inputs, [&](const FusionPort& port) { return port.role == role.name; });
    }
  }
  // Earlier ports stand in for operands that have no name, and come after the usual ones.
  for (const FusionPort& port : inputs) report_input(port.role, port.tensor_name);
  for (const FusionPort& port : record.inputs) set_port(inputs, port.role, port.tensor_name);
  record.inputs = std::move(inputs);

  ir::Node& fused = builder.node(op, operands, attrs());
  if (!record.scope.empty()) fused.set_name(record.scope);
  fused.notes().fusions = {record};
  return fused;
}

bool is_fused_layer(const ir::Node* node) {
  return node != nullptr && std::ranges::any_of(kLayerKinds, [node](const LayerKind& kind) {
           return node->is(kind.op);
         });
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
