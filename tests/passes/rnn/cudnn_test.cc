#include "passes/rnn/rnn_passes.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

TEST(CudnnFusion, UnpacksTheParametersOfACell) {
  constexpr std::string_view kCell = R"((%x: float32[t,b,2], %h: float32[1,b,1]) {
    %y, %last, %c, %space =
        CudnnRNN(%x, %h, float32[]{0}, float32[5]{1, 2, 3, 4, 5}) {rnn_mode="rnn_tanh"}
    yield %y
  })";
  EXPECT_TRUE(
      test::rewrites(fuse_simple_rnn_layers, kCell, R"((%x: float32[t,b,2], %h: float32[1,b,1]) {
    %first = Squeeze(%h) {squeeze_dims=[0]}
    %y, %final, %last = DynamicRNN(%x, float32[3,1]{1, 2, 3}, float32[1]{9}, %first)
        {has_initial_h=true, output_time_major=true, time_major=true}
    yield %y
  })"));
  EXPECT_TRUE(test::leaves_alone(fuse_lstm_layers, kCell));
}

TEST(CudnnFusion, FindsTheWidthOfTheInputFromTheParameters) {
  constexpr std::string_view kStack = R"((%x: float32[t,b,?], %h: float32[4,b,2]) {
    %y, %last, %c, %space = CudnnRNN(%x, %h, float32[]{0}, float32[180]{...})
        {rnn_mode="gru", direction="bidirectional"}
    yield %y, %last
  })";
  EXPECT_EQ(test::count_ops(*test::after_pass(fuse_gru_layers, kStack), "DynamicGRU"), 4);
  for (const char* x : {"float32[5,2,3]{...}", "float32[5,2,4]{...}"}) {
    EXPECT_TRUE(test::keeps_answers(fuse_gru_layers, kStack,
                                    {test::tensor(x), test::tensor("float32[4,2,2]{...}")}));
  }
}

TEST(CudnnFusion, LeavesParametersThatAreFedOrDoNotFit) {
  for (const char* params : {"%params", "float32[6]{...}"}) {
    EXPECT_TRUE(test::leaves_alone(
        fuse_simple_rnn_layers, R"((%x: float32[t,b,2], %h: float32[1,b,1], %params: float32[5]) {
      %y, %last, %c, %space = CudnnRNN(%x, %h, float32[]{0}, )" +
                                    std::string(params) + R"() {rnn_mode="rnn_tanh"}
      yield %y
    })"));
  }
}

}  // namespace
}  // namespace fuseline::passes
