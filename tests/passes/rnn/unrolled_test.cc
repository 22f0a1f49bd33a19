#include "passes/canonicalize.h"
#include "passes/rnn/rnn_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

// In each step, @ is its number and # that of the step before.
constexpr std::string_view kLstmStep = R"(
  %both@ = ConcatV2(%x@, %h#, int32[]{1})
  %sums@ = MatMul(%both@, %lstm_w)
  %zi@, %zg@, %zf@, %zo@ = Split(int32[]{1}, %sums@) {num_split=4}
  %i@ = Sigmoid(%zi@)
  %g@ = Tanh(%zg@)
  %f@ = Sigmoid(%zf@)
  %o@ = Sigmoid(%zo@)
  %kept@ = Mul(%f@, %c#)
  %written@ = Mul(%i@, %g@)
  %c@ = AddV2(%written@, %kept@)
  %squashed@ = Tanh(%c@)
  %h@ = Mul(%squashed@, %o@))";

constexpr std::string_view kGruStep = R"(
  %from_x@ = MatMul(%x@, %gru_w)
  %from_h@ = MatMul(%h#, %gru_r)
  %xu@, %xr@, %xc@ = Split(int32[]{1}, %from_x@) {num_split=3}
  %hu@, %hr@, %hc@ = Split(int32[]{1}, %from_h@) {num_split=3}
  %zu@ = AddV2(%xu@, %hu@)
  %zr@ = AddV2(%xr@, %hr@)
  %u@ = Sigmoid(%zu@)
  %r@ = Sigmoid(%zr@)
  %reset@ = Mul(%r@, %hc@)
  %zc@ = AddV2(%xc@, %reset@)
  %c@ = Tanh(%zc@)
  %gap@ = Sub(%c@, %h#)
  %move@ = Mul(%u@, %gap@)
  %h@ = AddV2(%h#, %move@))";

// Three steps, whose x is as wide as h, with one piece of the text replaced.
std::string three_steps(std::string_view step, std::string_view from = "yield",
                        std::string_view to = "yield") {
  std::string text = R"((%x: float32[a,3,2], %h0: float32[b,2], %c0: float32[c,2]) {
    %lstm_w = float32[4,8]{...}
    %gru_w = float32[2,6]{...}
    %gru_r = float32[2,6]{...}
    %x1, %x2, %x3 = Unpack(%x) {axis=1, num=3})";
  for (const char number : {'1', '2', '3'}) {
    for (const char letter : step) {
      text += letter == '@' ? number : letter == '#' ? static_cast<char>(number - 1) : letter;
    }
  }
  text += "\n%y = Pack(%h1, %h2, %h3) {axis=1}\nyield %y\n}";
  return text.replace(text.find(from), from.size(), to);
}

// Any of the three batches may be 1, which some of these graphs broadcast and others refuse.
void expect_layers(const std::string& text, std::string_view op, int count) {
  SCOPED_TRACE(text);
  EXPECT_EQ(test::count_ops(*test::after_pass(fuse_unrolled_layers, text), op), count);
  for (int ones = 0; ones < 8; ++ones) {
    const auto input = [ones](int bit, std::string_view sizes) {
      return test::tensor(fmt::format("float32[{},{}]{{...}}", (ones & bit) != 0 ? 1 : 5, sizes));
    };
    EXPECT_TRUE(test::keeps_answers(fuse_unrolled_layers, text,
                                    {input(1, "3,2"), input(2, "2"), input(4, "2")}))
        << ones;
  }
}

TEST(UnrolledLayers, BecomeOneOpOverTheSequenceThatWasUnpacked) {
  for (const auto& [step, op] :
       {std::pair(kLstmStep, "DynamicLSTM"), std::pair(kGruStep, "DynamicGRU")}) {
    expect_layers(three_steps(step), op, 1);
    const auto graph = test::after_pass(fuse_unrolled_layers, three_steps(step));
    const ir::Node& fused = *graph->root().results()[0]->node();
    EXPECT_EQ(fused.op_name(), op);
    EXPECT_EQ(fused.operand(0).value, graph->root().argument(0));
  }
}

TEST(UnrolledLayers, TakeTheirInputsInAnyOrderAndGiveAnyStep) {
  expect_layers(three_steps(kLstmStep, "%x1, %x2, %x3 =", "%x3, %x2, %x1 ="), "DynamicLSTM", 1);
  expect_layers(three_steps(kLstmStep, "%x1, %x2, %x3 =", "%x2, %x1, %x3 ="), "DynamicLSTM", 1);
  expect_layers(three_steps(kLstmStep, "yield %y", "yield %h2, %c3"), "DynamicLSTM", 1);
  expect_layers(three_steps(kGruStep, "yield %y", "yield %h3"), "DynamicGRU", 1);
}

TEST(UnrolledLayers, EndWhereAStepDiffersOrFeedsTheNext) {
  expect_layers(three_steps(kGruStep, "%x3, %gru_w", "%x3, %gru_r"), "DynamicGRU", 2);
  expect_layers(three_steps(kGruStep, "%c3 = Tanh", "%c3 = Relu"), "DynamicGRU", 2);
  expect_layers(
      three_steps(kGruStep, "%from_x3 = MatMul(%x3", "%fed = Neg(%h1)\n%from_x3 = MatMul(%fed"),
      "DynamicGRU", 2);
  expect_layers(three_steps(kLstmStep, "yield %y", "yield %y, %c1"), "DynamicLSTM", 2);
}

TEST(UnrolledLayers, AreFoundThroughAStateThatIsJoinedAndSplit) {
  const auto joined = [](std::string_view width) {
    return fmt::format(R"((%c: float32[n,2], %h: float32[n,{}]) {{
      %state = ConcatV2(%c, %h, int32[]{{1}})
      %first, %second = Split(int32[]{{-1}}, %state) {{num_split=2}}
      yield %second, %first
    }})",
                       width);
  };
  EXPECT_TRUE(test::rewrites(canonicalize, joined("2"),
                             "(%c: float32[n,2], %h: float32[n,2]) { yield %h, %c }"));
  EXPECT_EQ(test::count_ops(*test::after_pass(canonicalize, joined("4")), "Split"), 1);
}

TEST(UnrolledLayers, SayWhyALookAlikeStays) {
  const auto graph =
      test::after_pass(fuse_unrolled_layers, three_steps(kLstmStep, "%o3 = Sigmoid", "%o3 = Tanh"));
  std::string reason;
  for (const ir::Node* node : graph->root().nodes()) {
    const ir::Notes* notes = node->notes_if_any();
    if (notes != nullptr && notes->near_miss) reason += notes->near_miss->reason;
  }
  EXPECT_EQ(reason, "the input, forget and output gates have different activations");
}

TEST(UnrolledLayers, LeaveAHighwayLayer) {
  EXPECT_TRUE(test::leaves_alone(fuse_unrolled_layers, R"((%x: float32[n,2]) {
    %gate = MatMul(%x, float32[2,2]{1, 2, 3, 4})
    %u = Sigmoid(%gate)
    %c = MatMul(%x, float32[2,2]{5, 6, 7, 8})
    %gap = Sub(%c, %x)
    %move = Mul(%u, %gap)
    %y = AddV2(%x, %move)
    yield %y
  })"));
}

}  // namespace
}  // namespace fuseline::passes
