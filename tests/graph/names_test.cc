#include <gtest/gtest.h>

#include "graph/text.h"
#include "support/tensors.h"

namespace fuseline::ir {
namespace {

class NamesTest : public ::testing::Test {
 protected:
  Node& node_of(std::string_view body) {
    graph_ = parse("(%x: float32[4], %y: float32[4], %i: int32[4], %k: int32[]) {" +
                   std::string(body) + " yield %r }");
    return *graph_->root().results()[0]->node();
  }

 private:
  std::unique_ptr<Graph> graph_;
};

TEST_F(NamesTest, ANodeHasTheIdOfItsOpsMainName) {
  const Node& sum = node_of("%r = Add(%x, %y)");
  EXPECT_TRUE(sum.is("AddV2"_op));
  EXPECT_TRUE(sum.is_any({"Sub"_op, "AddV2"_op}));
  EXPECT_FALSE(sum.is_any({"Sub"_op, "AddN"_op}));
  EXPECT_EQ(ops::op_named("Add"), "AddV2"_op);
  EXPECT_TRUE(test::refuses([] { ops::op_named("Plus"); }, "Plus", ErrorCode::kUnimplemented));
}

TEST_F(NamesTest, OneNameServesOpsThatOrderTheirOperandsDifferently) {
  for (const char* body :
       {"%r = Split(%k, %x) {num_split=1}", "%r = SplitV(%x, int32[1]{4}, %k) {num_split=1}"}) {
    const Node& split = node_of(body);
    EXPECT_EQ(split.operand("value"_in).name, "x:0");
    EXPECT_EQ(split.operand("split_dim"_in).name, "k:0");
  }
}

TEST_F(NamesTest, FindsOperandsOnEitherSideOfAVariadicOne) {
  for (const bool is_last : {true, false}) {
    const Node& concat = node_of(is_last ? "%r = ConcatV2(%x, %y, %k)" : "%r = Concat(%k, %x, %y)");
    EXPECT_EQ(concat.operand(is_last ? "axis"_in : "concat_dim"_in).name, "k:0");
    const std::span<const Operand> values = concat.operands("values"_in);
    ASSERT_EQ(values.size(), 2);
    EXPECT_EQ(values[0].name, "x:0");
    EXPECT_TRUE(values[1]->uses()[0].is("values"_in));
    EXPECT_FALSE(concat.is_operand(is_last ? 2 : 0, "values"_in));
  }
}

TEST_F(NamesTest, SetsAnOperandByName) {
  Node& gather = node_of("%r = GatherV2(%x, %i, %k)");
  gather.set_operand("params"_in, gather.graph().root().argument(1));
  EXPECT_EQ(gather.operand(0).name, "y:0");
}

TEST_F(NamesTest, RefusesANameThatDoesNotSayWhichOperand) {
  const auto refuses = [](const Node& node, OperandName name) {
    return test::refuses([&] { node.operand(name); }, name.text(), ErrorCode::kInternal);
  };
  EXPECT_FALSE(node_of("%r = Neg(%x)").has_operand("axis"_in));
  EXPECT_TRUE(refuses(node_of("%r = Neg(%x)"), "axis"_in));
  EXPECT_TRUE(refuses(node_of("%r = Pack(%x, %y)"), "values"_in));
  const Node& stitch = node_of("%r = DynamicStitch(%i, %x)");
  EXPECT_TRUE(test::refuses([&] { stitch.operands("data"_in); }, "data", ErrorCode::kInternal));
}

TEST_F(NamesTest, TheDeclarationGivesTheNumberOfOperands) {
  EXPECT_TRUE(
      test::refuses([&] { node_of("%r = GatherV2(%x, %i)"); }, "expected 3 inputs, found 2"));
}

}  // namespace
}  // namespace fuseline::ir
