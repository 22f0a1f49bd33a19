#include "passes/mixed/mixed_precision_pass.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::leaves_alone;
using test::rewrites;

TEST(MixedPrecision, WidensALayerBetweenItsInputAndItsOutput) {
  EXPECT_TRUE(rewrites(widen_halves, R"((%x: float16[n,2]) {
    %p = MatMul(%x, float16[2,1]{0.1, 2})
    %y = Tanh(%p)
    yield %y
  })",
                       R"((%x: float16[n,2]) {
    %wide = Cast(%x) {DstT=float32}
    %p = MatMul(%wide, float32[2,1]{0.0999755859375, 2})
    %t = Tanh(%p)
    %y = Cast(%t) {DstT=float16}
    yield %y
  })"));
}

TEST(MixedPrecision, LeavesArithmeticThatMeetsNoProduct) {
  EXPECT_TRUE(leaves_alone(widen_halves, R"((%x: float32[n,2]) {
    %h = Cast(%x) {DstT=bfloat16}
    %t = Mul(%h, bfloat16[]{3})
    %y = Cast(%t) {DstT=float32}
    %p = MatMul(%x, float32[2,1]{1, 2})
    yield %y, %p
  })"));
}

TEST(MixedPrecision, KeepsTheStepsToAnIdAndWidensRowsAfterTheGather) {
  EXPECT_TRUE(rewrites(widen_halves, R"((%x: float32[n]) {
    %h = Cast(%x) {DstT=float16}
    %next = AddV2(%h, float16[]{1})
    %ids = Cast(%next) {DstT=int32}
    %rows = GatherV2(float16[2,1]{1, 2}, %ids, int32[]{0})
    %p = MatMul(%rows, float16[1,1]{3})
    %y = Greater(%p, float16[]{4})
    yield %y
  })",
                       R"((%x: float32[n]) {
    %h = Cast(%x) {DstT=float16}
    %next = AddV2(%h, float16[]{1})
    %ids = Cast(%next) {DstT=int32}
    %rows = GatherV2(float16[2,1]{1, 2}, %ids, int32[]{0})
    %wide = Cast(%rows) {DstT=float32}
    %p = MatMul(%wide, float32[1,1]{3})
    %rounded = Cast(%p) {DstT=float16}
    %y = Greater(%rounded, float16[]{4})
    yield %y
  })"));
}

TEST(MixedPrecision, CarriesFloat32RoundALoop) {
  EXPECT_TRUE(rewrites(widen_halves, R"((%x: float16[n,1], %go: bool[]) {
    %y = While(%x) (%a: float16[n,1]) {
      yield %go
    } (%b: float16[n,1]) {
      %p = MatMul(%b, float16[1,1]{3})
      yield %p
    }
    yield %y
  })",
                       R"((%x: float16[n,1], %go: bool[]) {
    %wide = Cast(%x) {DstT=float32}
    %last = While(%wide) (%a: float32[n,1]) {
      yield %go
    } (%b: float32[n,1]) {
      %p = MatMul(%b, float32[1,1]{3})
      yield %p
    }
    %y = Cast(%last) {DstT=float16}
    yield %y
  })"));
}

}  // namespace
}  // namespace fuseline::passes
