// A program of its own, since these literals keep any op from being made.

#include <gtest/gtest.h>

#include "graph/graph.h"
#include "support/tensors.h"

namespace fuseline {
namespace {

[[maybe_unused]] bool never_called(const ir::Node& node) {
  return node.is_any({"Matmul"_op, "Add"_op}) && node.has_operand("indexes"_in);
}

testing::AssertionResult no_op_is_made_because(std::string_view fault) {
  return test::refuses([] { ops::instantiate("Neg"_op); }, fault, ErrorCode::kInternal);
}

TEST(MisspeltNames, AnUnknownOpStopsTheProgram) {
  EXPECT_TRUE(no_op_is_made_because(R"("Matmul"_op names no op)"));
}

TEST(MisspeltNames, SoDoesAnAliasWhichNoNodeWouldMatch) {
  EXPECT_TRUE(no_op_is_made_because(R"("Add"_op is an alias: write "AddV2"_op)"));
}

TEST(MisspeltNames, SoDoesAnOperandThatNoOpHas) {
  EXPECT_TRUE(no_op_is_made_because(R"("indexes"_in names no operand)"));
}

}  // namespace
}  // namespace fuseline
