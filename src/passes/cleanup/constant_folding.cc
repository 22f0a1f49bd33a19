#include <algorithm>
#include <chrono>
#include <optional>

#include "graph/evaluator.h"
#include "passes/cleanup/cleanup.h"

namespace fuseline::passes {
namespace {

// Shapes and scalars, which other passes need, are folded even when the time is up.
constexpr std::size_t kTinyBytes = 4096;
// Results up to this size are always worth keeping.
constexpr std::size_t kSmallBytes = std::size_t{1} << 20U;
// Larger than any one layer's weights. What is larger still is a table, and no pass copies those.
constexpr std::size_t kMostFoldedBytes = std::size_t{256} << 20U;

// Whether `value` is, or is about to become, the table of a lookup.
bool is_looked_up(const ir::Value& value) {
  return std::any_of(value.uses().begin(), value.uses().end(), [](const ir::Use& use) {
    return use.is("params"_in) || (use.is("data"_in) && use.node->has_operand("indices"_in) &&
                                   use.node->has_operand("segment_ids"_in));
  });
}

// None if the op refuses, or takes too much memory or time. Each call then computes it.
std::optional<std::vector<Tensor>> evaluate_within_budget(const ir::Node& node,
                                                          std::size_t input_bytes) {
  ir::Graph& graph = node.graph();
  const double seconds = graph.folding_seconds();
  if (seconds <= 0 && input_bytes > kTinyBytes) return std::nullopt;
  // Views cost nothing, so the limit stops only copies.
  const std::size_t bytes = std::clamp(4 * input_bytes, kSmallBytes, kMostFoldedBytes);
  Context context({.timeout_seconds = std::max(seconds, 0.0),
                   .memory_limit = seconds > 0 ? bytes : kTinyBytes});
  const auto start = std::chrono::steady_clock::now();
  std::optional<std::vector<Tensor>> values;
  try {
    values = ir::evaluate_constant_node(node, context);
  } catch (const Error&) {
    values.reset();
  }
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  graph.set_folding_seconds(seconds - spent.count());
  return values;
}

}  // namespace

bool fold_constant(ir::Node& node, Rewriter& rewriter) {
  if (node.is("Const"_op)) {
    // One that was built by hand joins the shared ones.
    ir::Value* shared = rewriter.constant(*node.output()->constant());
    if (shared == node.output()) return false;
    Rewriter::replace(node, {shared});
    return true;
  }
  // A loop over constants could run for any length of time, so it waits for a call's deadline.
  if (node.region_count() > 0 || node.traits().purity != ops::Purity::kPure) return false;
  // Its readers take its operands, at a fraction of the memory.
  if (node.is("Widen"_op)) return false;
  std::size_t input_bytes = 0;
  for (const ir::Operand& operand : node.operands()) {
    if (operand->constant() == nullptr) return false;
    input_bytes += operand->constant()->byte_size();
  }
  for (const ir::Value* output : node.outputs()) {
    // Lists are filled in place, which a shared constant would prevent.
    if (size_of(output->type().dtype) == 0) return false;
    // A lookup reads narrow rows itself, at half the memory.
    if (node.is("Cast"_op) && is_looked_up(*output) &&
        size_of(output->type().dtype) > size_of(node.input()->type().dtype) &&
        is_floating(node.input()->type().dtype)) {
      return false;
    }
  }

  const std::optional<std::vector<Tensor>> values = evaluate_within_budget(node, input_bytes);
  if (!values) return false;
  ir::Operands constants;
  for (const ir::Value* output : node.outputs()) {
    const bool wanted = !output->uses().empty();
    constants.emplace_back(wanted ? rewriter.constant((*values)[output->index()]) : nullptr);
  }
  Rewriter::replace(node, constants);
  return true;
}

}  // namespace fuseline::passes
