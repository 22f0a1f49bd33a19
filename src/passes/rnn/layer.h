#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "graph/builder.h"
#include "ops/rnn/recurrent_options.h"

namespace fuseline::passes {

// A fused recurrent layer with its operands by role. Those that it lacks are null.
struct Layer {
  static Layer of(const ir::Node& fused);

  ops::SequenceOptions& sequence();
  std::string_view pass_name() const;
  ir::Attrs attrs() const;

  // Names the saved tensor that plays a role for which there is no operand.
  void report_input(std::string_view role, std::string_view tensor_name);
  // Makes the node, with a record that names its operands.
  ir::Node& build(const ir::Builder& builder);

  std::variant<ops::LstmOptions, ops::GruOptions, ops::SimpleRnnOptions> options;
  ir::Operand x;
  ir::Operand w;
  ir::Operand b;
  ir::Operand lengths;
  ir::Operand mask;
  ir::Operand initial_h;
  ir::Operand initial_c;
  ir::Operand peepholes;
  ir::Operand projection;
  ir::Operand recurrent_bias;
  ir::Operand update_scale;
  Fusion record;
};

// Whether it is a DynamicLSTM, a DynamicGRU or a DynamicRNN. It may be null.
bool is_fused_layer(const ir::Node* node);

// Completes the record of a new fused node, once its outputs have taken over their readers.
void finish_record(ir::Node& fused, std::int64_t replaced);

// The scope that a loop's layers are reported under: "rnn" for "rnn/while/LoopCond".
std::string layer_scope(std::string_view loop_name);

}  // namespace fuseline::passes
