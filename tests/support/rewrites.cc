#include "support/rewrites.h"

#include "graph/evaluator.h"
#include "graph/text.h"
#include "passes/pipeline.h"
#include "support/tensors.h"

namespace fuseline::test {
namespace {

struct Outcome {
  std::vector<Tensor> results;
  std::string refusal;
};

Outcome outcome_of(const ir::Graph& graph, const std::vector<Tensor>& inputs) {
  try {
    Context context;
    return {ir::evaluate(graph, inputs, context), ""};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw;
    return {{}, error.what()};
  }
}

}  // namespace

std::unique_ptr<ir::Graph> after_pass(PassFunction pass, std::string_view text) {
  std::unique_ptr<ir::Graph> graph = ir::parse(text);
  passes::run_pass(*graph, {"the pass under test", pass});
  return graph;
}

::testing::AssertionResult rewrites(PassFunction pass, std::string_view before,
                                    std::string_view after) {
  const std::string found = ir::print(*after_pass(pass, before));
  const std::string expected = ir::print(*ir::parse(after));
  if (found == expected) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "\nfound\n" << found << "expected\n" << expected;
}

::testing::AssertionResult leaves_alone(PassFunction pass, std::string_view text) {
  return rewrites(pass, text, text);
}

::testing::AssertionResult keeps_answers(PassFunction pass, std::string_view text,
                                         const std::vector<Tensor>& inputs) {
  const Outcome before = outcome_of(*ir::parse(text), inputs);
  const Outcome after = outcome_of(*after_pass(pass, text), inputs);
  if (before.refusal.empty() != after.refusal.empty()) {
    return ::testing::AssertionFailure()
           << "refused only " << (before.refusal.empty() ? "after" : "before")
           << " the pass: " << before.refusal << after.refusal;
  }
  for (std::size_t i = 0; i < before.results.size(); ++i) {
    ::testing::AssertionResult same = close(after.results.at(i), before.results[i]);
    if (!same) return same << " in result " << i;
  }
  return ::testing::AssertionSuccess();
}

int count_ops(const ir::Graph& graph, std::string_view op_name) {
  int count = 0;
  for (const ir::Node* node : graph.root().all_nodes())
    count += node->is(ops::op_named(op_name)) ? 1 : 0;
  return count;
}

}  // namespace fuseline::test
