#include "passes/dense/dense_passes.h"
#include "support/rewrites.h"

namespace fuseline::passes {
namespace {

using test::leaves_alone;
using test::rewrites;

TEST(MaskedRows, GivesAttentionLayersTheMaskOfTheirScores) {
  EXPECT_TRUE(rewrites(skip_masked_rows, R"((%x: float32[n,1], %live: bool[b,5]) {
    %h = Dense(%x, float32[1,2]{1, 2})
    %a = Tanh(%h)
    %s = Dense(%a, float32[2,1]{3, 4})
    %r = Reshape(%s, int32[2]{-1, 5})
    %y = SelectV2(%live, %r, float32[]{-9})
    yield %y
  })",
                       R"((%x: float32[n,1], %live: bool[b,5]) {
    %h = Dense(%x, float32[1,2]{1, 2}, %live) {has_mask=true}
    %a = Tanh(%h)
    %s = Dense(%a, float32[2,1]{3, 4}, %live) {has_mask=true}
    %r = Reshape(%s, int32[2]{-1, 5})
    %y = SelectV2(%live, %r, float32[]{-9})
    yield %y
  })"));
}

TEST(MaskedRows, GoesThroughDiceATransposedColumnAndPastReadersOfShapes) {
  const auto scores = [](std::string_view mask) {
    return fmt::format(R"((%x: float32[b,5,1], %live: bool[b,1,5]) {{
      %a = Dice(%x, float32[1]{{1}}, float32[1]{{2}}, float32[1]{{3}}{}
      %row = Transpose(%a, int32[3]{{0, 2, 1}})
      %ones = OnesLike(%row)
      %y = SelectV2(%live, %row, %ones)
      yield %y
    }})",
                       mask);
  };
  EXPECT_TRUE(rewrites(skip_masked_rows, scores(")"), scores(", %live) {has_mask=true}")));
}

TEST(MaskedRows, LeavesALayerWhoseRowsAreTransposed) {
  EXPECT_TRUE(leaves_alone(skip_masked_rows, R"((%x: float32[5,5,2], %live: bool[5,5,1]) {
    %s = Dense(%x, float32[2,1]{...})
    %t = Transpose(%s, int32[3]{1, 0, 2})
    %y = SelectV2(%live, %t, float32[]{0})
    yield %y
  })"));
}

TEST(MaskedRows, SparesTheRowsThatKeepTheirState) {
  EXPECT_TRUE(rewrites(skip_masked_rows, R"((%h: float32[n,1], %done: bool[n]) {
    %next = Dense(%h, float32[1,1]{2})
    %y = Select(%done, %h, %next)
    yield %y
  })",
                       R"((%h: float32[n,1], %done: bool[n]) {
    %next = Dense(%h, float32[1,1]{2}, %done) {has_mask=true, skipped_flag=true}
    %y = Select(%done, %h, %next)
    yield %y
  })"));
}

TEST(MaskedRows, LeavesALayerThatIsAlsoReadWhole) {
  EXPECT_TRUE(leaves_alone(skip_masked_rows, R"((%h: float32[n,2], %done: bool[n]) {
    %next = Dense(%h, float32[2,2]{...})
    %y = Select(%done, %h, %next)
    yield %y, %next
  })"));
}

TEST(MaskedRows, LeavesALayerWhoseRowsMix) {
  EXPECT_TRUE(leaves_alone(skip_masked_rows, R"((%x: float32[n,2], %live: bool[b,5]) {
    %s = Dense(%x, float32[2,1]{...})
    %r = Reshape(%s, int32[2]{-1, 5})
    %p = Softmax(%r)
    %y = SelectV2(%live, %p, float32[]{0})
    yield %y
  })"));
}

TEST(MaskedRows, LeavesALayerThatIsBroadcastAlongTheMask) {
  EXPECT_TRUE(leaves_alone(skip_masked_rows, R"((%x: float32[n,2], %live: bool[b,5]) {
    %s = Dense(%x, float32[2,1]{...})
    %y = SelectV2(%live, %s, float32[]{0})
    yield %y
  })"));
}

}  // namespace
}  // namespace fuseline::passes
