#include <fmt/core.h>

#include "graph/evaluator.h"
#include "graph/text.h"
#include "passes/invalid_nodes.h"
#include "passes/pipeline.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

std::unique_ptr<ir::Graph> graph_of(std::string_view body) {
  return ir::parse(fmt::format("(%x: float32[n,4], %go: bool[]) {{\n{}\nyield %y\n}}", body));
}

bool answers(const ir::Graph& graph) {
  try {
    Context context;
    ir::evaluate(graph, {test::tensor("float32[2,4]{...}"), Tensor::scalar(true)}, context);
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(InvalidNodes, AreJustThoseThatTheOpRefuses) {
  struct Case {
    const char* node;
    const char* sound;
    const char* invalid;
  };
  const Case cases[] = {
      {"Sum(%x, {})", "int32[1]{-2}", "int32[1]{2}"},
      {"BiasAdd(%x, {})", "float32[4]{1}", "float32[]{1}"},
      {"BiasAdd(%x, {})", "float32[4]{1}", "float32[1]{1}"},
      {"GatherV2(%x, int32[]{{0}}, {})", "int32[]{1}", "int32[1]{1}"},
      {"Split({}, %x) {{num_split=1}}", "int32[]{1}", "int32[1]{1}"},
      {"Reshape(%x, {})", "int32[]{-1}", "int32[1,1]{-1}"},
      {"Transpose(%x, {})", "int32[2]{1, 0}", "int32[1]{0}"},
      {"Slice(%x, int32[2]{{0, 0}}, {})", "int32[2]{1, -1}", "int32[2]{1, -2}"},
      {"StridedSlice(%x, int32[1]{{0}}, int32[1]{{1}}, {})", "int32[1]{1}", "int32[1]{0}"},
      {"StridedSlice(%x, int32[1]{{0}}, int32[1]{{1}}, {})", "int32[1]{1}", "int32[2]{1, 1}"},
      {"Select(%go, %x, {})", "float32[2,4]{0}", "float32[2,1]{0}"},
      {"Pack(%x, %x) {{axis={}}}", "2", "3"},
      {"ConcatV2(%x, {}, int32[]{{0}})", "float32[1,4]{0}", "float32[1,3]{0}"},
  };
  for (const Case& each : cases) {
    for (const char* operand : {each.sound, each.invalid}) {
      const std::string body = "%y = " + fmt::format(fmt::runtime(each.node), operand);
      const auto graph = graph_of(body);
      EXPECT_EQ(answers(*graph), operand == each.sound) << body;
      EXPECT_EQ(find_invalid_node(graph->root()) == nullptr, operand == each.sound) << body;
    }
  }
}

TEST(InvalidNodes, MayLieInABranch) {
  const auto graph =
      graph_of("%y = If(%go) () { yield %x } () { %bad = Sum(%x, int32[]{5}) yield %bad }");
  EXPECT_EQ(find_invalid_node(graph->root()), nullptr);
}

TEST(InvalidNodes, StopThePassesAndAreReported) {
  const auto graph = graph_of("%shape = Shape(%x)\n%y = GatherV2(%shape, int32[]{1}, int32[1]{0})");
  optimize(*graph);
  EXPECT_FALSE(answers(*graph));
  const auto& near_miss = graph->root().results()[0]->node()->notes().near_miss;
  EXPECT_TRUE(near_miss && near_miss->reason.starts_with("nothing is fused"));
}

}  // namespace
}  // namespace fuseline::passes
