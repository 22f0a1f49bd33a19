#include <gtest/gtest.h>

#include <limits>

#include "graph/text.h"
#include "ops/embedding/narrow_table.h"
#include "passes/canonicalize.h"
#include "passes/narrow_tables/narrow_reads.h"
#include "passes/narrow_tables/narrower.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline::passes {
namespace {

using test::tensor;

TEST(NarrowReads, TakeTheOperandsOfAWiden) {
  const std::string_view before =
      R"((%ids: int64[n], %q: float32[m,8], %c: int8[9,8], %s: bfloat16[9,2], %h: float16[9,8]) {
    %t = Widen(%c, %s)
    %u = Widen(%h)
    %rows = GatherV2(%t, %ids, int32[]{0})
    %bags = EmbeddingBag(%ids, %ids, %t, %t) {shards=2, max_norm=float64[]{1}}
    %joined = EmbeddingBagGroup(%ids, %t, %ids, %u)
        {join="concat", kind0_rows="one_per_row", parts=[0, 0], names=["a", "b"]}
    %best, %at = TopKProduct(%q, %t, int32[]{4}) {transposed=true}
    yield %rows, %bags, %joined, %best
  })";
  EXPECT_TRUE(test::rewrites(
      read_narrow_tables_in_place, before,
      R"((%ids: int64[n], %q: float32[m,8], %c: int8[9,8], %s: bfloat16[9,2], %h: float16[9,8]) {
    %rows = EmbeddingLookup(%ids, %c, %s) {storage="int8"}
    %bags = EmbeddingBag(%ids, %ids, %c, %c, %s, %s) {shards=2, max_norm=float64[]{1}, storage="int8"}
    %joined = EmbeddingBagGroup(%ids, %c, %s, %ids, %h)
        {join="concat", kind0_rows="one_per_row", kind0_storage="int8", kind1_rows="one_per_row",
         kind1_storage="float16", parts=[0, 1], names=["a", "b"]}
    %best, %at = TopKProduct(%q, %c, int32[]{4}, %s) {transposed=true, storage="int8"}
    yield %rows, %bags, %joined, %best
  })"));
  for (const char* ids : {"int64[4]{0, 0, 3, 8}", "int64[2]{0, 9}", "int64[0]{}"}) {
    EXPECT_TRUE(test::keeps_answers(
        read_narrow_tables_in_place, before,
        {tensor(ids), tensor("float32[1,8]{1, 0, -1, 1, 0, 0, 1, 1}"), tensor("int8[9,8]{...}"),
         tensor("bfloat16[9,2]{...}"), tensor("float16[9,8]{...}")}));
  }
}

TEST(NarrowReads, LeaveOtherAxesAndShardsOfTwoKinds) {
  EXPECT_TRUE(
      test::leaves_alone(read_narrow_tables_in_place,
                         R"((%ids: int64[n], %c: int8[9,8], %s: bfloat16[9,2], %h: float16[9,8]) {
    %t = Widen(%c, %s)
    %u = Widen(%h)
    %columns = GatherV2(%t, %ids, int32[]{1})
    %rows = EmbeddingLookup(%ids, %t, %u) {shards=2}
    yield %columns, %rows
  })"));
}

TEST(NarrowReads, FoldConstantIds) {
  EXPECT_TRUE(test::rewrites(canonicalize, R"(() {
    %t = Widen(int8[2,2]{1, 2, -128, 4}, bfloat16[2,2]{0, 1, 3, 0.5})
    %rows = GatherV2(%t, int32[1]{1}, int32[]{0})
    yield %rows
  })",
                             "() { yield float32[1,2]{-61, 5} }"));
}

std::string keras_embedding(std::string_view scale_ids, int axis) {
  return fmt::format(R"((%ids: int32[n,m], %others: int32[n,m]) {{
    %codes = GatherV2(int8[2,2]{{1, 2, 3, -127}}, %ids, int32[]{{0}})
    %floats = Cast(%codes) {{DstT=float32}}
    %scales = GatherV2(float32[2]{{3, 7}}, {}, int32[]{{0}})
    %column = ExpandDims(%scales, int32[]{{{}}})
    %rows = RealDiv(%floats, %column)
    yield %rows
  }})",
                     scale_ids, axis);
}

TEST(QuantizedEmbedding, BecomesALookupInANarrowTable) {
  EXPECT_TRUE(test::rewrites(canonicalize, keras_embedding("%ids", 2),
                             R"((%ids: int32[n,m], %others: int32[n,m]) {
    %table = Widen(int8[2,2]{1, 2, 3, -127}, float32[2]{3, 7})
    %rows = GatherV2(%table, %ids, int32[]{0})
    yield %rows
  })"));
  const Tensor ids = tensor("int32[1,3]{1, 0, 1}");
  EXPECT_TRUE(test::keeps_answers(canonicalize, keras_embedding("%ids", -1), {ids, ids}));
}

TEST(QuantizedEmbedding, NeedsTheScaleOfEachRow) {
  EXPECT_TRUE(test::leaves_alone(canonicalize, keras_embedding("%others", 2)));
  EXPECT_TRUE(test::leaves_alone(canonicalize, keras_embedding("%ids", 1)));
}

std::string reason_after(Precision precision, const std::function<float(int row, float)>& change) {
  Tensor table = tensor("float32[512,8]{...}").clone();
  for (int row = 0; row < 512; ++row) {
    float& element = table.mutable_data<float>()[row * 8 + 3];
    element = change(row, element);
  }
  return ops::why_table_stays_wide(table, precision).value_or("");
}

TEST(TableNarrowing, SaysWhyATableStaysWide) {
  using enum Precision;
  EXPECT_EQ(reason_after(kInt8, [](int, float x) { return x; }), "");
  EXPECT_EQ(reason_after(kInt8, [](int, float) { return 1; }), "");
  EXPECT_EQ(reason_after(kFloat16, [](int row, float) { return row % 2; }),
            "column 3 holds whole numbers, which must stay exact");
  EXPECT_EQ(reason_after(kInt8,
                         [](int row, float x) {
                           return row == 511 ? std::numeric_limits<float>::infinity() : x;
                         }),
            "it holds NaN or infinity");
  EXPECT_EQ(reason_after(kFloat16, [](int row, float x) { return row == 9 ? -7e4F : x; }),
            "it holds 70000, which is too large for float16");
  EXPECT_TRUE(
      reason_after(kInt8, [](int, float x) { return x / 1000; }).starts_with("column 3 would"));
  EXPECT_EQ(reason_after(kFloat16, [](int, float x) { return x / 1000; }), "");
  EXPECT_EQ(ops::why_table_stays_wide(tensor("float32[2000,7]{...}"), kInt8),
            "its rows have fewer than 8 numbers");
  EXPECT_EQ(ops::why_table_stays_wide(tensor("float32[511,8]{...}"), kInt8),
            "it has fewer than 4096 numbers");
}

// Each signature's name is the text of its graph, whose first argument stands for the table.
class OneTable final : public Program {
 public:
  explicit OneTable(const std::vector<std::string>& graphs) {
    for (const std::string& text : graphs) signatures_.push_back({.name = text});
    const auto owner = std::make_shared<const Tensor>(tensor("float32[64,64]{...}"));
    original = owner;
    table_ = weights().keep(Tensor::borrow(owner->dtype(), owner->shape(), owner->bytes(), owner));
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }
  bool has_tensors_of(const Signature& /*signature*/) const override { return true; }
  void close_files() override {}

  SelectedGraph graph_for(const Selection& selection) override {
    SelectedGraph selected{ir::parse(*selection.signature), {.name = *selection.signature}};
    selected.graph->root().argument(0)->replace_uses_with(selected.graph->constant(table_->get()));
    return selected;
  }

  std::weak_ptr<const Tensor> original;

 private:
  std::vector<Signature> signatures_;
  std::shared_ptr<ops::StoredConstant> table_;
};

const std::string kLookup = R"((%t: float32[64,64], %ids: int32[n]) {
  %rows = GatherV2(%t, %ids, int32[]{0})
  yield %rows
})";
const std::string kSearch = R"((%t: float32[64,64], %q: float32[n,64]) {
  %columns = Transpose(%t, int32[2]{1, 0})
  %scores = MatMul(%q, %columns)
  %best, %at = TopKV2(%scores, int32[]{3})
  yield %at
})";
const std::string kTied = R"((%t: float32[64,64], %ids: int32[n]) {
  %rows = GatherV2(%t, %ids, int32[]{0})
  %scores = MatMul(%rows, %t) {transpose_b=true}
  yield %scores
})";

// Null if no table is narrow.
const std::byte* codes_in(TableNarrower& narrower, const std::string& signature) {
  const SelectedGraph selected = narrower.graph_for({.signature = signature});
  for (const ir::Node* node : selected.graph->root().all_nodes()) {
    if (node->is("Widen"_op)) return node->input()->constant()->bytes();
  }
  return nullptr;
}

TEST(TableNarrowing, FreesTheOriginalAndSharesTheCodes) {
  OneTable program({kLookup, kSearch});
  TableNarrower narrower(program, Precision::kInt8);
  const std::byte* codes = codes_in(narrower, kLookup);
  ASSERT_NE(codes, nullptr);
  EXPECT_TRUE(program.original.expired());
  EXPECT_EQ(codes_in(narrower, kSearch), codes);
}

TEST(TableNarrowing, KeepsAnOriginalThatASignatureNeeds) {
  OneTable program({kLookup, kTied});
  TableNarrower narrower(program, Precision::kInt8);
  const std::byte* codes = codes_in(narrower, kLookup);
  ASSERT_NE(codes, nullptr);
  EXPECT_FALSE(program.original.expired());
  EXPECT_EQ(codes_in(narrower, kTied), nullptr);
  EXPECT_EQ(codes_in(narrower, kLookup), codes);
}

}  // namespace
}  // namespace fuseline::passes
