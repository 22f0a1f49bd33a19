// Model::load(), with_signature() and session() are the compiler's.
#include "fuseline/model.h"

#include "core/tensor_values.h"
#include "fuseline/session.h"
#include "runtime/compiled_model.h"
#include "runtime/traced_input.h"
#include "runtime/within_memory.h"

namespace fuseline {
namespace {

[[noreturn]] void refuse_write(const StateVariable& variable) {
  throw SessionRequired(
      fmt::format("this call would write the state '{}', and a model never changes; run it in a "
                  "session, which has state of its own: model.session().run(...)",
                  variable.name));
}

const runtime::TracedInput* traced_among(const TensorMap& inputs, const TensorMap& context) {
  for (const TensorMap* tensors : {&inputs, &context}) {
    for (const auto& [key, tensor] : *tensors) {
      if (tensor.is_traced()) {
        return static_cast<const runtime::TracedInput*>(TracedValue::of(tensor));
      }
    }
  }
  return nullptr;
}

}  // namespace

TensorMap Model::run(const TensorMap& inputs, const RunOptions& options) const {
  if (const runtime::TracedInput* traced = traced_among(inputs, options.context)) {
    return traced->record_call(*this, inputs, options);
  }
  const std::vector<StateVariable>& written = compiled_->parts().state.written;
  if (stateful() && !compiled_->parts().state.is_conditional) refuse_write(written[0]);
  return runtime::within_memory(compiled_->parts().call_memory, "call_memory", [&] {
    std::vector<Tensor> state;
    state.reserve(written.size());
    for (const StateVariable& variable : written) state.push_back(variable.initial);
    TensorMap outputs = compiled_->run_one(inputs, options, state);
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!identical(state[i], written[i].initial)) refuse_write(written[i]);
    }
    return outputs;
  });
}

bool Model::stateful() const { return !compiled_->parts().state.written.empty(); }

const Signature& Model::signature() const { return compiled_->parts().signature; }
const std::vector<Signature>& Model::signatures() const { return compiled_->parts().signatures; }
const std::vector<FeatureSpec>& Model::features() const { return compiled_->parts().features; }
const std::vector<Fusion>& Model::fusions() const { return compiled_->parts().report.fusions; }
const std::vector<NearMiss>& Model::declined() const { return compiled_->parts().report.declined; }
std::int64_t Model::saved_node_count() const { return compiled_->parts().saved_node_count; }

const std::map<std::string, std::int64_t>& Model::fusion_counts() const {
  return compiled_->parts().report.fusion_counts;
}

const std::vector<StoredWeights>& Model::weights() const {
  return compiled_->parts().executor->plan().stored_weights;
}

const std::map<std::string, std::int64_t>& Model::op_counts() const {
  return compiled_->parts().report.op_counts;
}

}  // namespace fuseline
