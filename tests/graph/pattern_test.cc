#include <gtest/gtest.h>

#include "graph/pattern.h"
#include "graph/text.h"

namespace fuseline::ir {
namespace {

using namespace patterns;

class PatternTest : public ::testing::Test {
 protected:
  Operand result_of(std::string_view body) {
    graph_ = parse("(%x: float32[4], %y: float32[4], %s: string[]) {" + std::string(body) +
                   " yield %r }");
    return graph_->root().results()[0];
  }

 private:
  std::unique_ptr<Graph> graph_;
};

TEST_F(PatternTest, BindsCommutativeOperandsInEitherOrder) {
  const Pattern gated = op("Mul"_op, {op("Sigmoid"_op, {any("gate")}), any("value")});
  const Match found = match(result_of("%g = Sigmoid(%y) %r = Mul(%x, %g)"), gated);
  ASSERT_TRUE(found);
  EXPECT_EQ(found["gate"].name, "y:0");
  EXPECT_EQ(found["value"].name, "x:0");
  EXPECT_FALSE(match(result_of("%g = Sigmoid(%y) %r = Sub(%x, %g)"),
                     op("Sub"_op, {op("Sigmoid"_op), any()})));
}

TEST_F(PatternTest, DoesNotSwapJoinedStrings) {
  const Pattern prefixed = op("AddV2"_op, {constant(), any()});
  EXPECT_FALSE(match(result_of(R"(%r = AddV2(%s, string[]{"!"}))"), prefixed));
}

TEST_F(PatternTest, UndoesAnEarlyChoiceThatALaterOperandContradicts) {
  const Pattern pattern = op("Sub"_op, {op("Mul"_op, {any("a"), any("b")}), any("a")});
  const Match found = match(result_of("%p = Mul(%x, %y) %r = Sub(%p, %y)"), pattern);
  ASSERT_TRUE(found);
  EXPECT_EQ(found["a"].name, "y:0");
  EXPECT_EQ(found["b"].name, "x:0");
}

TEST_F(PatternTest, ChecksOutputsAttributesAndConstants) {
  const Operand second = result_of("%q, %r = Split(int32[]{0}, %x) {num_split=2}");
  const Pattern split = op("Split"_op, {ints({0}), any()});
  EXPECT_FALSE(match(second, split));
  EXPECT_TRUE(match(second, split.output(1).with("num_split", 2)));
  EXPECT_FALSE(match(second, split.output(1).with("num_split", 4)));
  EXPECT_TRUE(match(result_of("%r = Mul(%x, float32[]{0.2})"), op("Mul"_op, {0.2, any()})));
}

TEST_F(PatternTest, LeavesTheNamesOfAnUntakenAlternativeUnbound) {
  const Pattern pattern = either({op("Neg"_op, {any("negated")}), any("plain")});
  const Match found = match(result_of("%r = Abs(%x)"), pattern);
  EXPECT_FALSE(found["negated"]);
  EXPECT_EQ(found["plain"].name, "r:0");
}

TEST_F(PatternTest, ReadsLikeAnEquation) {
  const Pattern gate = sigmoid(any("u"));
  const Pattern blend = gate * any("h") + (1 - gate) * tanh(-any("h") / 2);
  const auto blend_with = [&](const std::string& complement) {
    return match(result_of("%g = Sigmoid(%x) %n = Neg(%y) %half = RealDiv(%n, float32[]{2}) "
                           "%c = Tanh(%half) %kept = Mul(%y, %g) %rest = " +
                           complement + " %new = Mul(%rest, %c) %r = AddV2(%new, %kept)"),
                 blend);
  };
  EXPECT_EQ(blend_with("Sub(float32[]{1}, %g)")["h"].name, "y:0");
  EXPECT_FALSE(blend_with("Sub(%g, float32[]{1})"));
}

TEST_F(PatternTest, SaysWhereItGotFurthest) {
  const Pattern pattern = any("x") * sigmoid(either({any("x") * 2, square(any("x"))}));
  const auto miss_in = [&](const std::string& inner) {
    return why_not(result_of("%i = " + inner + " %g = Sigmoid(%i) %r = Mul(%g, %x)"), pattern);
  };
  EXPECT_FALSE(miss_in("Square(%x)"));
  EXPECT_EQ(miss_in("Abs(%x)")->reason, "expected Mul or Square, found Abs at g (Sigmoid)");
  EXPECT_EQ(miss_in("Abs(%x)")->ops_matched, 2);
  EXPECT_EQ(miss_in("Square(%y)")->reason,
            "expected the same x as before, found the input y:0 at i (Square)");
  EXPECT_EQ(miss_in("Mul(%x, float32[]{3})")->reason,
            "expected 2 or the same x as before, found float32[]{3} at i (Mul)");
}

TEST_F(PatternTest, SaysWhatDiffersInTheNodeItself) {
  const Operand second = result_of("%q, %r = Split(int32[]{0}, %x) {num_split=2}");
  const Pattern split = op("Split"_op).output(1);
  const auto expected = [&](const Pattern& pattern) {
    const std::string reason = why_not(second, pattern)->reason;
    return reason.substr(0, reason.find(", found"));
  };
  EXPECT_EQ(why_not(second, op("Split"_op))->reason,
            "expected output 0 of Split, found output 1 of Split");
  EXPECT_EQ(expected(split.with("num_split", 4)), "expected Split with another num_split");
  EXPECT_EQ(expected(op("Split"_op, {any()}).output(1)), "expected Split with 1 inputs");
  EXPECT_EQ(expected(op("Split"_op, {ints({1}), any()}).output(1)), "expected [1]");
  EXPECT_EQ(expected(constant()), "expected a constant");
  EXPECT_TRUE(why_not(Operand(), split));
}

}  // namespace
}  // namespace fuseline::ir
