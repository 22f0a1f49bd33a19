#include <string>

#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

// `tail` makes %y of the layer's sums, %s.
std::string layer_then(std::string_view tail, std::string_view results = "%y") {
  return fmt::format(R"((%x: float32[n,2], %r: float32[n,2]) {{
    %s = Dense(%x, float32[2,2]{{1, 2, 3, -4}})
    {}
    yield {}
  }})",
                     tail, results);
}

void expect_one_layer(std::string_view tail, std::string_view operands, std::string_view attrs) {
  const std::string before = layer_then(tail);
  EXPECT_TRUE(test::rewrites(fuse_dense_layers, before,
                             fmt::format(R"((%x: float32[n,2], %r: float32[n,2]) {{
    %y = Dense(%x, float32[2,2]{{1, 2, 3, -4}}{}) {{{}}}
    yield %y
  }})",
                                         operands, attrs)));
  EXPECT_TRUE(
      test::keeps_answers(fuse_dense_layers, before,
                          {test::tensor("float32[5,2]{...}"), test::tensor("float32[5,2]{...}")}));
}

std::string with_changed(std::string_view text, std::string_view from, std::string_view to) {
  return std::string(text).replace(text.find(from), from.size(), to);
}

constexpr std::string_view kGeluByErfc = R"(%half = Mul(float32[]{0.5}, %s)
    %minus = Neg(%s)
    %z = Mul(%minus, float32[]{0.70710678})
    %gate = Erfc(%z)
    %y = Mul(%half, %gate))";
constexpr std::string_view kGeluByErf = R"(%z = RealDiv(%s, float32[]{1.4142135})
    %gate = Erf(%z)
    %sum = AddV2(float32[]{1}, %gate)
    %cdf = Mul(%sum, float32[]{0.5})
    %y = Mul(%s, %cdf))";
constexpr std::string_view kGeluByTanh = R"(%cube = Pow(%s, float32[]{3})
    %small = Mul(float32[]{0.044715}, %cube)
    %cubic = AddV2(%s, %small)
    %z = Mul(float32[]{0.79788456}, %cubic)
    %gate = Tanh(%z)
    %sum = AddV2(float32[]{1}, %gate)
    %half = Mul(float32[]{0.5}, %s)
    %y = Mul(%half, %sum))";
constexpr std::string_view kSwishOfSums = "%gate = Sigmoid(%s)\n%y = Mul(%gate, %s)";

TEST(DenseEpilogue, TakesGeluAndSwishInAnySpelling) {
  expect_one_layer(kGeluByErfc, "", R"(activation="gelu")");
  expect_one_layer(kGeluByErf, "", R"(activation="gelu")");
  expect_one_layer(kGeluByTanh, "", R"(activation="gelu_tanh")");
  expect_one_layer(with_changed(kGeluByTanh, "%cube = Pow(%s, float32[]{3})",
                                "%square = Mul(%s, %s)\n%cube = Mul(%square, %s)"),
                   "", R"(activation="gelu_tanh")");
  expect_one_layer(kSwishOfSums, "", R"(activation="swish")");
}

TEST(DenseEpilogue, LeavesWhatOnlyLooksLikeThem) {
  for (const std::string& tail :
       {with_changed(kGeluByErfc, "Neg", "Abs"), with_changed(kGeluByErfc, "Erfc", "Erf"),
        with_changed(kGeluByErfc, "float32[]{0.5}", "float32[1,1,1]{0.5}"),
        with_changed(kGeluByErf, "1.4142135", "1.414"), with_changed(kGeluByErf, "{1}", "{2}"),
        with_changed(kGeluByErf, "RealDiv(%s,", "RealDiv(%r,"),
        with_changed(kGeluByTanh, "{3}", "{2}"), with_changed(kGeluByTanh, "0.044715", "0.04"),
        with_changed(kGeluByTanh, "Pow(%s", "Pow(%r"),
        with_changed(kSwishOfSums, "%gate = Sigmoid(%s)",
                     "%z = Mul(%s, float32[]{1.702})\n%gate = Sigmoid(%z)")}) {
    EXPECT_TRUE(test::leaves_alone(fuse_dense_layers, layer_then(tail)));
  }
}

TEST(DenseEpilogue, LeavesAnActivationWhosePartsAreReadElsewhere) {
  for (const std::string_view results : {"%y, %s", "%y, %z", "%y, %gate"}) {
    EXPECT_TRUE(test::leaves_alone(fuse_dense_layers, layer_then(kGeluByTanh, results)));
  }
}

TEST(DenseEpilogue, TakesScaleBiasActivationAndResidual) {
  expect_one_layer(R"(%scaled = Mul(%s, float32[]{0.5})
    %biased = BiasAdd(%scaled, float32[2]{1, 2})
    %active = Tanh(%biased)
    %y = AddV2(%r, %active))",
                   ", float32[2]{1, 2}, float32[2]{0.5, 0.5}, %r",
                   R"(activation="tanh", has_bias=true, has_residual=true, has_scale=true)");
  expect_one_layer(R"(%scaled = Mul(%s, float32[2]{2, 3})
    %skipped = AddV2(%scaled, %r)
    %y = Relu(%skipped))",
                   ", %r, float32[2]{2, 3}",
                   R"(activation="relu", has_addend=true, has_scale=true)");
}

TEST(DenseEpilogue, LeavesWhatComesAfterTheResidualOrMayBroadcast) {
  for (const std::string_view tail :
       {"%y = Relu(%s)", "%y = Mul(%s, float32[]{2})", "%y = AddV2(%s, %r)", kSwishOfSums.data()}) {
    EXPECT_TRUE(test::leaves_alone(
        fuse_dense_layers, with_changed(layer_then(tail), "-4})", "-4}, %r) {has_residual=true}")));
  }
  EXPECT_TRUE(test::leaves_alone(fuse_dense_layers, R"((%x: float32[n,2], %r: float32[m,2]) {
    %s = Dense(%x, float32[2,2]{...}) {activation="relu"}
    %y = AddV2(%s, %r)
    yield %y
  })"));
}

TEST(DenseEpilogue, SurvivesFoldingAndRepeatedInputs) {
  constexpr std::string_view kText =
      R"((%query: float32[n,1,2], %keys: float32[n,4,1], %r: float32[n,4,2]) {
    %queries = Tile(%query, int32[3]{1, 4, 1})
    %pairs = ConcatV2(%keys, %queries, int32[]{-1})
    %first = Dense(%pairs, float32[3,2]{...}, float32[2]{2, 3}, %r) {activation="relu", has_scale=true, has_residual=true}
    %shifted = AddV2(%first, float32[2]{1, 2})
    %y = Dense(%shifted, float32[2,2]{...}, float32[2]{4, 5}) {has_scale=true}
    yield %y
  })";
  EXPECT_EQ(test::count_ops(*test::after_pass(share_repeated_inputs, kText), "RepeatedDense"), 1);
  EXPECT_EQ(test::count_ops(*test::after_pass(fuse_dense_layers, kText), "AddV2"), 0);
  for (const auto pass : {share_repeated_inputs, fuse_dense_layers}) {
    EXPECT_TRUE(test::keeps_answers(
        pass, kText,
        {test::tensor("float32[3,1,2]{...}"), test::tensor("float32[3,4,1]{...}"),
         test::tensor("float32[3,4,2]{...}")}));
  }
}

}  // namespace
}  // namespace fuseline::passes
