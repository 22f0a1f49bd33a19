// The fused recurrent layers, called directly.

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "fuseline/raw_ops.h"
#include "ops/rnn/recurrent_options.h"

namespace fuseline {
namespace eager {
namespace {

// Sets the options that both layers have, and gives the operands up to the initial h.
std::vector<Tensor> read_sequence(const Arguments& call, ops::SequenceOptions& options) {
  std::vector<Tensor> operands;
  for (const std::string_view name : {"x", "w", "b"}) {
    operands.push_back(to_operand(call[name], DType::kFloat32));
  }
  options.time_major = options.output_time_major = call["time_major"].as<bool>();
  options.reverse = call["reverse"].as<bool>();
  options.has_lengths = !call["sequence_length"].is_none();
  if (options.has_lengths) operands.push_back(to_indices(call["sequence_length"]));
  return operands;
}

bool add_if_given(const Value& value, std::vector<Tensor>& operands) {
  if (!value.is_none()) operands.push_back(to_operand(value, DType::kFloat32));
  return !value.is_none();
}

Value dynamic_lstm(const Arguments& call) {
  ops::LstmOptions options;
  std::vector<Tensor> operands = read_sequence(call, options);
  options.has_initial_h = add_if_given(call["initial_h"], operands);
  options.has_initial_c = add_if_given(call["initial_c"], operands);
  options.forget_bias = call["forget_bias"].as<float>();
  const auto outputs = run_op<4>(instantiate("DynamicLSTM"_op, options.to_attrs()), operands);
  return {outputs[ops::kOutputH], outputs[ops::kFinalH], outputs[ops::kFinalC]};
}

Value dynamic_gru(const Arguments& call) {
  ops::GruOptions options;
  std::vector<Tensor> operands = read_sequence(call, options);
  options.has_initial_h = add_if_given(call["initial_h"], operands);
  options.has_recurrent_bias = add_if_given(call["recurrent_bias"], operands);
  options.reset_after = call["reset_after"].as<bool>();
  const auto outputs = run_op<3>(instantiate("DynamicGRU"_op, options.to_attrs()), operands);
  return {outputs[ops::kOutputH], outputs[ops::kFinalH]};
}

}  // namespace
}  // namespace eager

namespace raw_ops {

DynamicLSTMResult DynamicLSTM(const Value& x, const Value& w, const Value& b,
                              const DynamicLSTMOptions& options) {
  const Value::List outputs =
      eager::call<"raw_ops.DynamicLSTM",
                  "x w b sequence_length initial_h initial_c forget_bias time_major reverse name",
                  eager::dynamic_lstm, eager::kGrows>(
          x, w, b, options.sequence_length, options.initial_h, options.initial_c,
          options.forget_bias, options.time_major, options.reverse, options.name)
          .items();
  return {outputs.at(0), outputs.at(1), outputs.at(2)};
}

DynamicGRUResult DynamicGRU(const Value& x, const Value& w, const Value& b,
                            const DynamicGRUOptions& options) {
  const Value::List outputs =
      eager::call<
          "raw_ops.DynamicGRU",
          "x w b sequence_length initial_h recurrent_bias reset_after time_major reverse name",
          eager::dynamic_gru, eager::kGrows>(x, w, b, options.sequence_length, options.initial_h,
                                             options.recurrent_bias, options.reset_after,
                                             options.time_major, options.reverse, options.name)
          .items();
  return {outputs.at(0), outputs.at(1)};
}

}  // namespace raw_ops
}  // namespace fuseline
