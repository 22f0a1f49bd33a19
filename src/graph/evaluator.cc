#include "graph/evaluator.h"

#include <absl/container/flat_hash_map.h>

#include "core/denormals.h"

namespace fuseline::ir {
namespace {

class Evaluator {
 public:
  explicit Evaluator(Context& context) : context_(context) {}

  void run_region(const Region& region, std::span<Tensor> arguments, std::span<Tensor> results) {
    context_.check_deadline();
    for (const Value* argument : region.arguments()) {
      values_[argument] = std::move(arguments[argument->index()]);
    }
    for (const Node* node = &region.front(); node != &region.yield(); node = node->next()) {
      if (node->is("Const"_op)) continue;
      std::vector<Tensor> outputs = run_node(*node);
      for (const Value* output : node->outputs()) {
        values_[output] = std::move(outputs[output->index()]);
      }
    }
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = value_of(region.results()[i]);
  }

  std::vector<Tensor> run_node(const Node& node) {
    std::vector<Tensor> inputs;
    std::vector<Tensor*> slots;
    std::vector<ops::Call::Input> positions;
    inputs.reserve(node.operands().size());
    for (const Operand& operand : node.operands()) {
      positions.push_back({.slot = static_cast<std::uint32_t>(slots.size()), .is_last_use = 0});
      slots.push_back(&inputs.emplace_back(value_of(operand)));
    }
    std::vector<Tensor> outputs(node.output_count());
    NodeRegions regions(*this, node);
    ops::Call call(
        context_,
        {.slots = slots.data(), .inputs = positions, .outputs = outputs, .regions = &regions});
    try {
      node.instance().op->run(call);
    } catch (const Error& error) {
      rethrow_at(error, describe(node));
    }
    return outputs;
  }

 private:
  class NodeRegions final : public ops::RegionRunner {
   public:
    NodeRegions(Evaluator& evaluator, const Node& node) : evaluator_(evaluator), node_(node) {}

    void run(int region, std::span<Tensor> arguments, std::span<Tensor> results) override {
      evaluator_.run_region(node_.region(region), arguments, results);
    }

   private:
    Evaluator& evaluator_;
    const Node& node_;
  };

  const Tensor& value_of(Operand operand) const {
    if (operand->constant() != nullptr) return *operand->constant();
    const auto found = values_.find(operand.value);
    if (found == values_.end()) {
      fail(ErrorCode::kInternal, "'{}' is read before it is computed", operand.name);
    }
    return found->second;
  }

  Context& context_;
  absl::flat_hash_map<const Value*, Tensor> values_;
};

std::vector<Tensor> detached(std::vector<Tensor> results) {
  for (Tensor& result : results) result = Context::detach(std::move(result));
  return results;
}

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                             Context& context) {
  const Region& root = graph.root();
  FL_CHECK(inputs.size() == root.arguments().size(), "expected {} inputs, found {}",
           root.arguments().size(), inputs.size());
  const FlushDenormals flush;
  std::vector<Tensor> arguments = inputs;
  std::vector<Tensor> results(root.results().size());
  Evaluator(context).run_region(root, arguments, results);
  return detached(std::move(results));
}

std::vector<Tensor> evaluate_constant_node(const Node& node, Context& context) {
  const FlushDenormals flush;
  return detached(Evaluator(context).run_node(node));
}

std::string describe(const Node& node) {
  if (node.name().empty()) return std::string(node.op_name());
  return fmt::format("{} ({})", node.name(), node.op_name());
}

}  // namespace fuseline::ir
