// The reason that one pass gives for declining a node outlives the passes that replace the node.
#include "passes/pipeline.h"
#include "support/rewrites.h"

namespace fuseline::passes {
namespace {

// The passes that decline something in the graph, once all have run.
std::vector<std::string> declining_passes(std::string_view text) {
  const auto run_all = [](ir::Graph& graph) {
    optimize(graph);
    return true;
  };
  const auto graph = test::after_pass(run_all, text);
  std::vector<std::string> names;
  for (const ir::Node* node : graph->root().all_nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) names.push_back(notes->near_miss->pass_name);
  }
  return names;
}

TEST(NearMisses, OfAProductPassToItsDenseLayer) {
  EXPECT_EQ(declining_passes(R"((%ids: int32[n]) {
    %hot = OneHot(%ids, int32[]{2}, float32[]{1}, float32[]{0})
    %product = MatMul(%hot, float32[2,2]{1, 2, 3, inf})
    %y = Relu(%product)
    yield %y
  })"),
            std::vector<std::string>{"OneHotProductPass"});
}

TEST(NearMisses, OfArithmeticPassToItsChain) {
  EXPECT_EQ(declining_passes(R"((%x: float32[n,2]) {
    %size = Abs(%x)
    %p = Sigmoid(%size)
    %rest = Sub(float32[]{1}, %p)
    %slope = Mul(float32[2]{6, 7}, %rest)
    %below = Mul(%slope, %x)
    %above = Mul(%p, %x)
    %y = AddV2(%below, %above)
    yield %y
  })"),
            std::vector<std::string>{"DenseFusionPass"});
}

TEST(NearMisses, OfADenseLayerOutliveItsMask) {
  EXPECT_EQ(declining_passes(R"((%q: float32[n,1,1], %k: float32[n,3,1], %w: float32[2,1],
                                 %mask: bool[n,3,1]) {
    %queries = Tile(%q, int32[3]{1, 3, 1})
    %pairs = ConcatV2(%queries, %k, int32[]{2})
    %scores = Dense(%pairs, %w)
    %y = SelectV2(%mask, %scores, float32[]{0})
    yield %y
  })"),
            std::vector<std::string>{"RepeatedInputPass"});
}

}  // namespace
}  // namespace fuseline::passes
