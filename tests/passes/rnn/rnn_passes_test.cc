#include "passes/rnn/rnn_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::count_ops;
using test::tensor;

constexpr std::string_view kLstm = R"((%x: float32[b,4,3], %n: int32[b], %h0: float32[b,2]) {
  %steps = Transpose(%x, int32[3]{1, 0, 2})
  %zeros = ZerosLike(%h0)
  %last_c, %last_h, %all = Scan(int32[]{4}, int32[]{4}, %zeros, %h0, %steps)
      {states=2, slice_shapes=[shape[?,3]], item_dtypes=[float32], item_shapes=[shape[?,2]]}
      (%t, %c: float32[*], %h: float32[*], %row: float32[*]) {
    %both = ConcatV2(%row, %h, int32[]{1})
    %product = MatMul(%both, float32[5,8]{...})
    %sums = BiasAdd(%product, float32[8]{...})
    %zi, %zg, %zf, %zo = Split(int32[]{1}, %sums) {num_split=4}
    %i = Sigmoid(%zi)
    %g = Tanh(%zg)
    %f = Sigmoid(%zf)
    %o = Sigmoid(%zo)
    %kept = Mul(%c, %f)
    %written = Mul(%i, %g)
    %c1 = AddV2(%kept, %written)
    %squashed = Tanh(%c1)
    %h1 = Mul(%squashed, %o)
    %done = GreaterEqual(%t, %n)
    %next_c = Select(%done, %c, %c1)
    %next_h = Select(%done, %h, %h1)
    %out = Select(%done, %zeros, %h1)
    yield %next_c, %next_h, %out
  }
  %y = Transpose(%all, int32[3]{1, 0, 2})
  yield %y, %last_c
})";

constexpr std::string_view kGru = R"((%x: float32[b,4,3], %n: int32[b], %h0: float32[b,2]) {
  %steps = Transpose(%x, int32[3]{1, 0, 2})
  %backwards = ReverseV2(%steps, int32[1]{0})
  %last = Scan(int32[]{4}, int32[]{4}, %h0, %backwards) {states=1, slice_shapes=[shape[?,3]]}
      (%t, %h: float32[*], %row: float32[*]) {
    %from_x = MatMul(%row, float32[3,6]{...})
    %product = MatMul(%h, float32[2,6]{...})
    %from_h = BiasAdd(%product, float32[6]{...})
    %xu, %xr, %xc = Split(int32[]{1}, %from_x) {num_split=3}
    %hu, %hr, %hc = Split(int32[]{1}, %from_h) {num_split=3}
    %zu = AddV2(%xu, %hu)
    %zr = AddV2(%xr, %hr)
    %u = Sigmoid(%zu)
    %r = Sigmoid(%zr)
    %reset = Mul(%r, %hc)
    %zc = AddV2(%xc, %reset)
    %c = Tanh(%zc)
    %v = Sub(float32[]{1}, %u)
    %kept = Mul(%u, %h)
    %written = Mul(%v, %c)
    %next = AddV2(%kept, %written)
    yield %next
  }
  yield %last
})";

struct Edit {
  std::string_view from;
  std::string_view to;
  std::string_view reason{};  // Empty if the layer still fuses.
};

std::string edited(std::string_view text, const Edit& edit) {
  std::string result(text);
  return result.replace(result.find(edit.from), edit.from.size(), edit.to);
}

std::string reason_in(const ir::Graph& graph) {
  for (const ir::Node* node : graph.root().all_nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) return notes->near_miss->reason;
  }
  return "";
}

void expect_outcomes(test::PassFunction pass, std::string_view text, std::vector<Edit> edits) {
  edits.push_back({"yield", "yield"});
  for (const Edit& edit : edits) {
    SCOPED_TRACE(edit.to);
    const std::string variant = edited(text, edit);
    const auto graph = test::after_pass(pass, variant);
    EXPECT_EQ(count_ops(*graph, "Scan"), edit.reason.empty() ? 0 : 1);
    EXPECT_NE(reason_in(*graph).find(edit.reason), std::string::npos) << reason_in(*graph);
    EXPECT_TRUE(test::keeps_answers(
        pass, variant,
        {tensor("float32[3,4,3]{...}"), tensor("int32[3]{4, 0, 2}"), tensor("float32[3,2]{...}")}));
  }
}

TEST(FuseLstmLayers, AbsorbsLengthsTransposesAndAZeroState) {
  const auto graph = test::after_pass(fuse_lstm_layers, kLstm);
  const ir::Node& fused = *graph->root().results()[0]->node();
  for (const ir::Node* node : graph->root().nodes())
    EXPECT_TRUE(node == &fused || node->is("Const"_op));
  EXPECT_EQ(fused.op_name(), "DynamicLSTM");
  EXPECT_TRUE(fused.attrs().get<bool>("has_lengths"));
  EXPECT_TRUE(fused.attrs().get<bool>("has_initial_h"));
  EXPECT_FALSE(fused.attrs().get<bool>("has_initial_c"));
  const Fusion& record = fused.notes_if_any()->fusions.at(0);
  EXPECT_EQ(record.inputs.at(0).tensor_name, "x:0");
  EXPECT_EQ(record.outputs.at(0).tensor_name, "y:0");
}

TEST(FuseLstmLayers, FindsGatesByTheirRoles) {
  expect_outcomes(
      fuse_lstm_layers, kLstm,
      {{"%zi, %zg, %zf, %zo =", "%zo, %zf, %zi, %zg ="},
       {"ConcatV2(%row, %h,", "ConcatV2(%h, %row,"},
       {"float32[5,8]{...})", "float32[8,5]{...}) {transpose_b=true}"},
       {"%f = Sigmoid(%zf)", "%biased = Sub(%zf, float32[]{0.5})\n%f = Sigmoid(%biased)"},
       {"%both = ConcatV2(%row,", "%in = Relu(%row)\n%both = ConcatV2(%in,"},
       {"%g = Tanh", "%g = Relu"},
       {"Mul(%squashed, %o)", "Mul(%o, %c1)"},
       {"Select(%done, %zeros, %h1)", "Select(%done, %zeros, %h1)\n%unread = Neg(%f)"}});
}

TEST(FuseLstmLayers, DeclinesLookAlikes) {
  expect_outcomes(
      fuse_lstm_layers, kLstm,
      {{"%c1 = AddV2(%kept, %written)",
        "%c0 = AddV2(%kept, %written)\n%c1 = Mul(%c0, float32[]{0.8})", "result of Mul"},
       {"%o = Sigmoid", "%o = Tanh", "different activations"},
       {"Tanh(%c1)", "Tanh(%c)", "o * activation(c)"},
       {"%g = Tanh", "%g = Softsign", "Softsign"},
       {"Select(%done, %zeros, %h1)", "Select(%done, %zeros, %f)", "also reads a gate"},
       {"yield %next_c, %next_h, %out", "yield %next_c, %next_h, %h1", "rows that skip"},
       {"yield %next_c,", "yield %c1,", "same steps"},
       {"Scan(int32[]{4}", "Scan(int32[]{3}", "may stop before the end"}});
}

TEST(FuseLstmLayers, KeepsTheChecksOfWhatItReplaces) {
  for (const Edit& edit : {Edit{"Select(%done, %zeros,", "Select(%done, float32[1,2]{0},"},
                           Edit{"item_shapes=[shape[?,2]]", "item_shapes=[shape[2,2]]"}}) {
    const std::string variant = edited(kLstm, edit);
    EXPECT_EQ(count_ops(*test::after_pass(fuse_lstm_layers, variant), "DynamicLSTM"), 1);
    EXPECT_TRUE(test::keeps_answers(
        fuse_lstm_layers, variant,
        {tensor("float32[3,4,3]{...}"), tensor("int32[3]{4, 0, 2}"), tensor("float32[3,2]{...}")}))
        << edit.to;
  }
}

TEST(FuseLstmLayers, BroadcastsOneCellStateButNoStateThatIsJoinedToTheInput) {
  std::string unmasked(kLstm);
  const std::size_t mask = unmasked.find("%done =");
  unmasked.replace(mask, unmasked.find('}', mask) - mask, "yield %c1, %h1, %h1\n");
  for (const std::string_view h : {"%h0", "float32[1,2]{2}"}) {
    const std::string states = "float32[1,2]{1}, " + std::string(h);
    const std::string variant = edited(unmasked, {"%zeros, %h0", states});
    EXPECT_EQ(count_ops(*test::after_pass(fuse_lstm_layers, variant), "DynamicLSTM"), 1);
    EXPECT_TRUE(test::keeps_answers(
        fuse_lstm_layers, variant,
        {tensor("float32[3,4,3]{...}"), tensor("int32[3]{4, 0, 2}"), tensor("float32[3,2]{...}")}))
        << h;
  }
}

TEST(FuseGruLayers, TakesEverySpellingOfTheBlend) {
  expect_outcomes(
      fuse_gru_layers, kGru,
      {{"Mul(%u, %h)\n    %written = Mul(%v, %c)", "Mul(%v, %h)\n%written = Mul(%c, %u)"},
       {"%next = AddV2(%kept, %written)",
        "%gap = Sub(%c, %h)\n%move = Mul(%u, %gap)\n%next = AddV2(%h, %move)"},
       {"%reset = Mul(%r, %hc)", "%rh = Mul(%h, %r)\n%reset = MatMul(%rh, float32[2,2]{...})"}});
}

TEST(FuseGruLayers, DeclinesLookAlikes) {
  expect_outcomes(fuse_gru_layers, kGru,
                  {{"%u = Sigmoid(%zu)", "%u0 = Sigmoid(%zu)\n%u = Mul(%u0, %xu)", "made by Mul"},
                   {"AddV2(%xc, %reset)", "AddV2(%xc, %hc)", "no reset gate"},
                   {"Mul(%r, %hc)", "Mul(%r, %xc)", "through a reset gate"}});
  EXPECT_TRUE(test::leaves_alone(fuse_gru_layers, edited(kGru, {"float32[]{1}", "float32[]{2}"})));
  EXPECT_TRUE(test::leaves_alone(fuse_lstm_layers, kGru));
}

TEST(FuseGruLayers, TakesAnUpdateGateThatAttentionScales) {
  const std::string scaled = edited(kGru, {"%u = Sigmoid(%zu)", R"(%u0 = Sigmoid(%zu)
    %score = Slice(%row, int32[2]{0, 0}, int32[2]{-1, 1})
    %u = Mul(%score, %u0))"});
  expect_outcomes(
      fuse_gru_layers, scaled,
      {{"Mul(%u, %h)\n    %written = Mul(%v, %c)", "Mul(%v, %h)\n%written = Mul(%c, %u)"},
       {"Slice(%row,", "Slice(%h,", "not a sequence that is known ahead"}});
}

TEST(FuseSimpleRnnLayers, TakesAnActivatedSumOfProducts) {
  constexpr std::string_view kSimple = R"((%x: float32[b,4,3], %n: int32[b], %h0: float32[b,2]) {
    %steps = Transpose(%x, int32[3]{1, 0, 2})
    %last = Scan(int32[]{4}, int32[]{4}, %h0, %steps) {states=1, slice_shapes=[shape[?,3]]}
        (%t, %h: float32[*], %row: float32[*]) {
      %from_x = MatMul(%row, float32[3,2]{...})
      %from_h = MatMul(%h, float32[2,2]{...})
      %sum = AddV2(%from_x, %from_h)
      %next = Tanh(%sum)
      yield %next
    }
    yield %last
  })";
  expect_outcomes(fuse_simple_rnn_layers, kSimple,
                  {{"Tanh", "Relu"},
                   {"yield %next",
                    "%done = GreaterEqual(%t, %n)\n%kept = Select(%done, %h, %next)\nyield %kept"},
                   {"MatMul(%row, float32[3,2]{...})", "Square(%h)", "reads a state"}});
  EXPECT_TRUE(test::leaves_alone(fuse_simple_rnn_layers, kGru));
}

TEST(FuseGruLayers, RunsAReversedInputBackwards) {
  const auto graph = test::after_pass(fuse_gru_layers, kGru);
  const ir::Node& fused = *graph->root().results()[0]->node();
  EXPECT_TRUE(fused.attrs().get<bool>("reverse"));
  EXPECT_EQ(fused.operand(0).value, graph->root().argument(0));
}

}  // namespace
}  // namespace fuseline::passes
