#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::keeps_answers;
using test::rewrites;
using test::tensor;

std::string attention_unit(std::string_view queries, std::string_view batch = "n") {
  return fmt::format(R"((%q: float32[n,1,1], %k: float32[{},3,1]) {{
    {}
    %gap = Sub(%queries, %k)
    %both = Mul(%k, %queries)
    %pairs = ConcatV2(%queries, %k, %gap, %both, int32[]{{-1}})
    %y = Dense(%pairs, float32[4,1]{{1, 2, 4, 8}}) {{activation="relu"}}
    yield %y
  }})",
                     batch, queries);
}

std::string reason_after(test::PassFunction pass, std::string_view text) {
  const auto graph = test::after_pass(pass, text);
  const ir::Notes* notes = graph->root().results()[0]->node()->notes_if_any();
  return notes != nullptr && notes->near_miss ? notes->near_miss->reason : "";
}

std::string with(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

constexpr std::string_view kTiled = "%queries = Tile(%q, int32[3]{1, 3, 1})";

TEST(RepeatedInputs, FoldTheDifferenceAndKeepOnlyTheQueryAndTheKeys) {
  for (const std::string_view queries :
       {kTiled, std::string_view("%queries = ConcatV2(%q, %q, %q, int32[]{1})")}) {
    EXPECT_TRUE(rewrites(share_repeated_inputs, attention_unit(queries),
                         R"((%q: float32[n,1,1], %k: float32[n,3,1]) {
      %y = RepeatedDense(%q, %k, float32[1,1]{5}, float32[1,1]{-2}, float32[1,1]{8})
          {activation="relu", queries=1, has_product=true}
      yield %y
    })"));
  }
}

TEST(RepeatedInputs, StillRefuseBatchesThatDiffer) {
  for (
      const std::string_view queries :
      {kTiled,
       std::string_view(
           "%flat = Squeeze(%q) {squeeze_dims=[1]}\n%queries = Pack(%flat, %flat, %flat) {axis=1}"),
       std::string_view(
           "%wide = Tile(%q, int32[3]{1, 1, 3})\n%queries = Reshape(%wide, int32[3]{-1, 3, 1})")}) {
    const std::string text = attention_unit(queries, "m");
    EXPECT_EQ(test::count_ops(*test::after_pass(share_repeated_inputs, text), "Mul"), 0) << queries;
    for (const char* q : {"float32[2,1,1]{...}", "float32[1,1,1]{...}"}) {
      for (const char* k : {"float32[2,3,1]{...}", "float32[1,3,1]{...}"}) {
        EXPECT_TRUE(keeps_answers(share_repeated_inputs, text, {tensor(q), tensor(k)})) << queries;
      }
    }
  }
}

TEST(RepeatedInputs, LeaveRowsThatDifferAndSayWhyALayerStays) {
  EXPECT_TRUE(test::leaves_alone(
      share_repeated_inputs,
      attention_unit("%other = Neg(%q)\n%queries = ConcatV2(%q, %other, %q, int32[]{1})")));
  EXPECT_TRUE(test::leaves_alone(
      share_repeated_inputs,
      attention_unit(
          "%wide = Tile(%q, int32[3]{3, 1, 1})\n%queries = Reshape(%wide, int32[3]{-1, 3, 1})")));
  EXPECT_EQ(reason_after(share_repeated_inputs,
                         with(attention_unit(kTiled), "yield %y", "yield %y, %pairs")),
            "the joined input is also read elsewhere");
}

TEST(RepeatedDense, TakesOneHistoryAndOneMaskForAllQueries) {
  const Tensor keys = tensor("float32[1,200,4]{...}");
  Tensor mask = Tensor::zeros(DType::kBool, {1, 200});
  std::fill_n(mask.mutable_data<bool>().begin() + 3, 192, true);
  std::vector<Tensor> inputs{tensor("float32[3,1,4]{...}"), keys,
                             tensor("float32[4,5]{...}"),   tensor("float32[4,5]{1}"),
                             tensor("float32[4,5]{2}"),     mask};
  const ops::Attrs attrs{{"queries", 1}, {"has_product", true}, {"has_mask", true}};
  const Tensor found = test::run_op("RepeatedDense", inputs, attrs)[0];
  inputs[1] = test::run_op("Tile", {keys, tensor("int32[3]{3, 1, 1}")})[0];
  inputs[5] = test::run_op("Tile", {mask, tensor("int32[2]{3, 1}")})[0];
  EXPECT_TRUE(test::close(found, test::run_op("RepeatedDense", inputs, attrs)[0], 0, 0));
  EXPECT_EQ(found.data<float>().back(), 0);
}

constexpr std::string_view kDice = R"((%x: float32[n,2]) {
  %scaled = Mul(%x, float32[2]{2, 3})
  %normalised = AddV2(%scaled, float32[2]{4, 5})
  %p = Sigmoid(%normalised)
  %rest = Sub(float32[]{1}, %p)
  %slope = Mul(float32[2]{6, 7}, %rest)
  %below = Mul(%slope, %x)
  %above = Mul(%p, %x)
  %y = AddV2(%below, %above)
  yield %y
})";

TEST(DiceFusion, TakesTheNormalisationToo) {
  EXPECT_TRUE(rewrites(fuse_dense_layers, kDice, R"((%x: float32[n,2]) {
    %y = Dice(%x, float32[2]{2, 3}, float32[2]{4, 5}, float32[2]{6, 7})
    yield %y
  })"));
  EXPECT_TRUE(keeps_answers(fuse_dense_layers, kDice, {tensor("float32[9,2]{...}")}));
}

TEST(DiceFusion, SaysWhyAnotherGateStays) {
  EXPECT_EQ(reason_after(fuse_dense_layers,
                         with(std::string(kDice), "Mul(%x, float32[2]{2, 3})", "Abs(%x)")),
            "Dice's gate does not read its input through a constant scale and shift");
}

}  // namespace
}  // namespace fuseline::passes
