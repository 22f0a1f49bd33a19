#include <fmt/format.h>

#include <string>

#include "passes/batching/proof.h"
#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

std::string quantized_layer(int axis, std::string_view divided_by = "%scales") {
  return fmt::format(R"((%x: float32[n,3], %other: float32[n,1]) {{
    %size = Abs(%x)
    %top = Max(%size, int32[]{{{}}}) {{keep_dims=true}}
    %safe = AddV2(%top, float32[]{{1e-7}})
    %scales = RealDiv(float32[]{{127}}, %safe)
    %scaled = Mul(%x, %scales)
    %whole = Round(%scaled)
    %clipped = ClipByValue(%whole, float32[]{{-100}}, float32[]{{127}})
    %codes = Cast(%clipped) {{DstT=int8}}
    %sums = BatchMatMulV2(%codes, int8[3,2]{{1, -128, 3, 127, 5, 6}}) {{Tout=int32}}
    %floats = Cast(%sums) {{DstT=float32}}
    %both = Mul({}, float32[2]{{20, 30}})
    %y = RealDiv(%floats, %both)
    %z = BiasAdd(%y, float32[2]{{1, 2}})
    %a = Relu(%z)
    yield %a
  }})",
                     axis, divided_by);
}

bool fuse_quantized_and_dense(ir::Graph& graph) {
  return fuse_quantized_layers(graph) && fuse_dense_layers(graph);
}

TEST(QuantizedDense, TakesItsBiasAndActivation) {
  EXPECT_TRUE(test::rewrites(fuse_quantized_and_dense, quantized_layer(-1),
                             R"((%x: float32[n,3], %other: float32[n,1]) {
    %y = QuantizedDense(%x, int8[3,2]{1, -128, 3, 127, 5, 6}, float32[2]{20, 30}, float32[2]{1, 2})
        {has_bias=true, activation="relu", low=-100.0}
    yield %y
  })"));
  EXPECT_TRUE(test::keeps_answers(
      fuse_quantized_and_dense, quantized_layer(-1),
      {test::tensor("float32[101,3]{...}"), test::tensor("float32[101,1]{...}")}));
}

TEST(QuantizedDense, KeepsRowsApart) {
  const auto graph = test::after_pass(fuse_quantized_and_dense, quantized_layer(-1));
  EXPECT_FALSE(prove_batching(*graph).obstacle);
}

TEST(QuantizedDense, LeavesOtherScales) {
  EXPECT_TRUE(test::leaves_alone(fuse_quantized_layers, quantized_layer(0)));
  EXPECT_TRUE(test::leaves_alone(fuse_quantized_layers, quantized_layer(-1, "%other")));
}

}  // namespace
}  // namespace fuseline::passes
