#include <gtest/gtest.h>

#include <string>

#include "graph/text.h"
#include "graph/verifier.h"
#include "ops/tables/table.h"
#include "passes/tables/hash_table_pass.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::tensor;

// The text form has no tables, so the first argument stands for one.
std::string after_pass_with(const Tensor& handle, std::string_view text) {
  const std::unique_ptr<ir::Graph> graph = ir::parse(text);
  ir::Value* argument = graph->root().argument(0);
  ir::Value* table = graph->constant(handle);
  argument->replace_uses_with(table);
  for (ir::Node* node : graph->root().all_nodes()) node->infer();
  gather_from_hash_tables(*graph);
  ir::verify(*graph);
  table->replace_uses_with(argument);
  table->node()->erase();
  return ir::print(*graph);
}

class HashTableLookup : public ::testing::Test {
 protected:
  HashTableLookup() {
    auto& table = Object::unwrap<ops::Table>(handle_);
    table.insert(tensor("int64[2]{70, -3}"), tensor("float32[2,2]{1, 2, 3, 4}"));
    table.seal();
  }

  // Whether the pass makes `after` of `before`, up to the names of values.
  ::testing::AssertionResult gives(std::string_view before, std::string_view after) const {
    const std::string found = ir::print(*ir::parse(after_pass_with(handle_, before)));
    if (found == ir::print(*ir::parse(after))) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "\nfound\n" << found;
  }

 private:
  Tensor handle_ = ops::Table::make("MutableHashTableOfTensorsV2",
                                    {{"key_dtype", DType::kInt64},
                                     {"value_dtype", DType::kFloat32},
                                     {"value_shape", PartialShape(ops::Ints{2})}},
                                    {}, "vectors", nullptr);
};

TEST_F(HashTableLookup, GathersTheDefaultFromARowOfItsOwn) {
  EXPECT_TRUE(gives(R"((%table: resource[], %ids: int64[n]) {
    %y = LookupTableFindV2(%table, %ids, float32[2]{8, 9})
    yield %y
  })",
                    R"((%table: resource[], %ids: int64[n]) {
    %entries = TableEntries(%table, %ids) {absent=2}
    %y = GatherV2(float32[3,2]{1, 2, 3, 4, 8, 9}, %entries, int32[]{0})
    yield %y
  })"));
}

TEST_F(HashTableLookup, SkipsTheSearchForDistinctKeys) {
  EXPECT_TRUE(gives(R"((%table: resource[], %ids: int64[n], %rows: int32[n]) {
    %distinct, %places = Unique(%ids)
    %found = LookupTableFindV2(%table, %distinct, float32[2]{0, 0})
    %y = SparseSegmentSum(%found, %places, %rows)
    yield %y
  })",
                    R"((%table: resource[], %ids: int64[n], %rows: int32[n]) {
    %entries = TableEntries(%table, %ids) {absent=2}
    %y = SparseSegmentSum(float32[3,2]{1, 2, 3, 4, 0, 0}, %entries, %rows)
    yield %y
  })"));
}

TEST_F(HashTableLookup, KeepsPlacesAmongOtherKeys) {
  EXPECT_TRUE(gives(R"((%table: resource[], %ids: int64[n], %other: int64[m]) {
    %distinct, %places = Unique(%ids)
    %found = LookupTableFindV2(%table, %other, float32[2]{0, 0})
    %y = GatherV2(%found, %places, int32[]{0})
    yield %y
  })",
                    R"((%table: resource[], %ids: int64[n], %other: int64[m]) {
    %distinct, %places = Unique(%ids)
    %entries = TableEntries(%table, %other) {absent=2}
    %found = GatherV2(float32[3,2]{1, 2, 3, 4, 0, 0}, %entries, int32[]{0})
    %y = GatherV2(%found, %places, int32[]{0})
    yield %y
  })"));
}

TEST_F(HashTableLookup, LeavesADefaultThatMayNotFitTheKeys) {
  const std::string_view text = R"((%table: resource[], %ids: int64[n]) {
    %y = LookupTableFindV2(%table, %ids, float32[2,2]{0, 0, 0, 0})
    yield %y
  })";
  EXPECT_TRUE(gives(text, text));
}

}  // namespace
}  // namespace fuseline::passes
