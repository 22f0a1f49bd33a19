// Model::load() and with_signature() are the compiler's.
#include "fuseline/model.h"

#include "runtime/compiled_model.h"
#include "runtime/within_memory.h"

namespace fuseline {

TensorMap Model::run(const TensorMap& inputs, const RunOptions& options) const {
  return runtime::within_memory(compiled_->parts().call_memory, "call_memory", [&] {
    if (options.context.empty()) return compiled_->run(inputs, options, Compiled::Calls::kOne);
    return compiled_->run(compiled_->with_context(inputs, options.context), options,
                          Compiled::Calls::kOne);
  });
}

const Signature& Model::signature() const { return compiled_->parts().signature; }
const std::vector<Signature>& Model::signatures() const { return compiled_->parts().signatures; }
const std::vector<FeatureSpec>& Model::features() const { return compiled_->parts().features; }
const std::vector<Fusion>& Model::fusions() const { return compiled_->parts().report.fusions; }
const std::vector<NearMiss>& Model::declined() const { return compiled_->parts().report.declined; }
std::int64_t Model::saved_node_count() const { return compiled_->parts().saved_node_count; }

const std::map<std::string, std::int64_t>& Model::op_counts() const {
  return compiled_->parts().report.op_counts;
}

}  // namespace fuseline
