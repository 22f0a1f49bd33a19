#include "passes/batching/proof.h"

#include "graph/builder.h"
#include "passes/batching/analysis.h"

namespace fuseline::passes {
namespace {

std::string blame(const ir::Node& node) {
  return fmt::format("{} '{}'", node.op_name(), node.name());
}

std::optional<std::string> obstacle_in(const batching::Analysis& analysis, const ir::Region& root) {
  for (const ir::Operand& output : root.results()) {
    const batching::Dependence& result = analysis[output.value];
    if (result.mixed_by != nullptr) return blame(*result.mixed_by);
    if (result.padding) {
      return fmt::format("the output '{}', which is padded to the longest row", output.name);
    }
    // A caller can see whether each row has one slice, but not where the slices of a row lie.
    const ops::Factor& rows = result.rows;
    if (!result.is_plain() || rows.axis != 0 || rows.size != batching::Symbols::rows() ||
        !rows.outer.is(1) || (rows.inner.is_known() && !rows.inner.is(1))) {
      return fmt::format("the output '{}', whose first axis is not the batch", output.name);
    }
  }
  if (analysis.mixed_effect() != nullptr) return blame(*analysis.mixed_effect());
  return std::nullopt;
}

void add_guard_result(ir::Region& root, const std::vector<batching::Guard>& guards) {
  const ir::Builder builder(root);
  ir::Value* holds = nullptr;
  for (const auto [mask, axis] : guards) {
    ir::Value* has_step = builder.op("Any"_op, {mask, builder.int_scalar(axis)});
    ir::Value* flat = builder.op("Reshape"_op, {has_step, builder.int_vector({-1})});
    ir::Value* own = builder.op("All"_op, {flat, builder.int_scalar(0)});
    holds = holds == nullptr ? own : builder.op("LogicalAnd"_op, {holds, own});
  }
  ir::Operands results = root.results();
  results.emplace_back(holds);
  root.set_results(results);
}

}  // namespace

BatchingProof prove_batching(ir::Graph& graph) {
  for (const ir::Value* input : graph.root().arguments()) {
    if (input->type().rank() == 0 || input->type().dim(0).is_known()) {
      return {fmt::format("the input '{}', whose first dimension is not dynamic", input->name())};
    }
  }
  const batching::Analysis analysis(graph);
  BatchingProof proof{obstacle_in(analysis, graph.root())};
  proof.has_guard = !proof.obstacle && !analysis.guards().empty();
  if (proof.has_guard) add_guard_result(graph.root(), analysis.guards());
  return proof;
}

}  // namespace fuseline::passes
