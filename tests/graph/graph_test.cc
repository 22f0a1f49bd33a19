#include "base/scope_names.h"
#include "graph/builder.h"
#include "graph/edit.h"
#include "graph/evaluator.h"
#include "graph/scope_tree.h"
#include "graph/text.h"
#include "graph/verifier.h"
#include "support/tensors.h"

namespace fuseline::ir {
namespace {

using test::refuses;
using test::tensor;

constexpr std::string_view kDoubleThrice = R"((%0: float32[s0,2]) {
  %1, %2 = While(int32[]{0}, %0) (%3, %4) {
    %5 = Less(%3, int32[]{3})
    yield %5
  } (%6, %7) {
    %8 = AddV2(%6, int32[]{1})
    %9 = AddV2(%7, %7)
    yield %8, %9
  }
  %10 = Sum(%2, int32[]{1}) {keep_dims=true}
  yield %10
}
)";

Tensor first_result(const Graph& graph, const Tensor& input) {
  Context context;
  return evaluate(graph, {input}, context).at(0);
}

TEST(Text, PrintsWhatItParsed) { EXPECT_EQ(print(*parse(kDoubleThrice)), kDoubleThrice); }

TEST(Text, NamesTheLineOfAMistake) {
  EXPECT_TRUE(
      refuses([] { parse("(%x: float32[]) {\n yield %y }"); }, "line 2: %y is not defined"));
  EXPECT_TRUE(refuses([] { parse("(%x: float32[]) { %y = Neg(%x, %x) yield %y }"); },
                      "y (Neg): expected 1 inputs"));
}

TEST(Inference, CarriesAnOpenBatchThroughALoop) {
  const auto graph = parse(kDoubleThrice);
  const Type& result = graph->root().results()[0]->type();
  EXPECT_TRUE(provably_equal(result.dim(0), graph->root().argument(0)->type().dim(0)));
  EXPECT_TRUE(result.dim(1).is(1));
}

TEST(Inference, ForgetsASizeThatALoopChanges) {
  const auto graph = parse(R"((%x: float32[1,2], %go: bool[]) {
    %y = While(%x) (%a) { yield %go } (%b) { %c = ConcatV2(%b, %b, int32[]{0}) yield %c }
    yield %y })");
  EXPECT_EQ(to_string(graph->root().results()[0]->type()), "float32[?,2]");
}

TEST(Inference, GivesUpOnLoopsThatWouldTakeExponentialTime) {
  // Each loop's variable starts with a known size, and takes an open one from the loop inside it.
  constexpr int kDepth = 60;
  std::string text = "(%v0: float32[?], %go: bool[]) {";
  for (int i = 1; i <= kDepth; ++i) {
    text += fmt::format(
        "%y{0} = While(float32[1]{{0}}) (%c{0}) {{ yield %go }} (%b{0}) {{ "
        "%v{0} = AddV2(%b{0}, %b{0}) %u{0} = Neg(%v{1}) ",
        i, i - 1);
  }
  text += fmt::format("%y{} = Neg(%v0) ", kDepth + 1);
  for (int i = kDepth; i > 0; --i) {
    text +=
        fmt::format("%z{0} = ConcatV2(%y{1}, %u{0}, %b{0}, int32[]{{0}}) yield %z{0} }}", i, i + 1);
  }
  EXPECT_TRUE(refuses([&] { parse(text + " yield %y1 }"); }, "nest too deeply",
                      ErrorCode::kResourceExhausted));
}

TEST(Evaluator, RunsLoopsAndNamesTheNodeThatFails) {
  EXPECT_TRUE(test::close(first_result(*parse(kDoubleThrice), tensor("float32[1,2]{1, 2}")),
                          tensor("float32[1,1]{24}")));
  const auto guarded =
      parse(R"((%ok: bool[]) { Assert(%ok, string[]{"too big"}) @"net/guard" yield %ok })");
  EXPECT_TRUE(refuses([&] { first_result(*guarded, tensor("bool[]{false}")); },
                      "net/guard (Assert): assertion failed: too big"));
}

TEST(Graph, OperandsKeepTheirSavedNamesWhenAValueIsReplaced) {
  const auto graph = parse("(%x: float32[2]) { %read = Identity(%x) %y = Neg(%read) yield %y }");
  const Node& negation = *graph->root().results()[0]->node();
  negation.operand(0)->replace_uses_with(graph->root().argument(0));
  EXPECT_EQ(negation.operand(0).name, "read:0");
  EXPECT_EQ(negation.operand(0)->name(), "x:0");
}

TEST(Graph, SharesSmallConstantsByValueAndLargeOnesByAddress) {
  Graph graph;
  EXPECT_EQ(graph.constant(tensor("int32[2]{1, 2}")), graph.constant(tensor("int32[2]{1, 2}")));
  EXPECT_NE(graph.constant(tensor("float32[]{0}")), graph.constant(tensor("float32[]{-0}")));
  const Tensor table = Tensor::zeros(DType::kFloat32, {100, 100});
  EXPECT_EQ(graph.constant(table), graph.constant(table));
  EXPECT_EQ(graph.constant(table)->constant()->bytes(), table.bytes());
}

TEST(Verifier, CatchesAUseBeforeItsDefinitionWhichReorderingMends) {
  const auto graph = parse("(%x: float32[2]) { %a = Neg(%x) %b = Exp(%a) yield %b }");
  Node& first = graph->root().front();
  first.set_operand(0, Builder(graph->root()).op("Abs"_op, {first.operand(0)}));
  EXPECT_TRUE(refuses([&] { verify(*graph); }, "a (Neg) reads", ErrorCode::kInternal));
  restore_order(*graph);
  verify(*graph);
  EXPECT_TRUE(graph->root().front().is("Abs"_op));
}

TEST(Verifier, CatchesAValueThatLeavesItsRegion) {
  const auto graph = parse(kDoubleThrice);
  const Node& loop = *graph->root().results()[0]->node()->operand(0)->node();
  graph->root().set_results({loop.region(1).results()[1]});
  EXPECT_TRUE(refuses([&] { verify(*graph); }, "not defined", ErrorCode::kInternal));
}

TEST(Edit, RefusesToOrderACycle) {
  const auto graph = parse("(%x: float32[2]) { %a = Neg(%x) %b = Exp(%a) yield %b }");
  graph->root().front().set_operand(0, graph->root().results()[0]);
  EXPECT_TRUE(refuses([&] { restore_order(*graph); }, "depends on itself", ErrorCode::kInternal));
}

TEST(ScopeTree, CountsNodesBelowEachScope) {
  const auto graph = parse(R"((%x: float32[2]) {
    %rnn/cell/a = Neg(%x) %rnn/cell/b = Exp(%rnn/cell/a) %rnn_1/c = Abs(%rnn/cell/b) yield %rnn_1/c })");
  const ScopeTree scopes(*graph);
  EXPECT_EQ(scopes.node_count("rnn"), 2);
  EXPECT_EQ(scopes.node_count(""), 3);
  EXPECT_EQ(scopes.children(""), (std::vector<std::string>{"rnn", "rnn_1"}));
  EXPECT_EQ(common_scope("a/rnn/x:0", "a/rnn_1/x:0"), "a");
  EXPECT_EQ(common_scope("a/lookup:0", "a/lookup/Unique"), "a/lookup");
}

}  // namespace
}  // namespace fuseline::ir
