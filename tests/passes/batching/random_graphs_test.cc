// No proof may be wrong, whatever is made of the ops that move the batch about.

#include <gtest/gtest.h>

#include "graph/text.h"
#include "passes/batching/batches.h"
#include "passes/batching/proof.h"
#include "support/random_graphs.h"

namespace fuseline::passes {
namespace {

TEST(Batching, ProvesNoRandomGraphWrongly) {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  int batches = 0;
  for (int i = 0; i < 20000; ++i) {
    const std::string text = test::random_graph(random);
    const auto graph = ir::parse(text);
    if (prove_batching(*graph).obstacle) continue;
    for (int trial = 0; trial < 2; ++trial) {
      const auto outcome = test::batch_equals_calls(*graph, false, random);
      ASSERT_TRUE(outcome.value_or(::testing::AssertionSuccess())) << text;
      batches += outcome ? 1 : 0;
    }
  }
  EXPECT_GT(batches, 2000);
}

}  // namespace
}  // namespace fuseline::passes
