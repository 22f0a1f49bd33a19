// Calls that could read or write out of bounds, or take memory or time without end.

#include <gtest/gtest.h>

#include "core/interruption.h"
#include "core/memory_budget.h"
#include "core/tensor_values.h"
#include "graph/evaluator.h"
#include "graph/text.h"
#include "ops/invoke.h"
#include "ops/tables/table.h"
#include "support/tensors.h"

namespace fuseline::ops {
namespace {

using enum ErrorCode;
using test::tensor;

// %long is a megabyte of text, and %many is 200 gigabytes in views of it.
constexpr std::string_view kLongTexts = R"(
    %pieces = Fill(int32[1]{1024}, string[]{"0000000000000000000000000000000000000000000000000000"})
    %piece = ReduceJoin(%pieces, int32[]{0})
    %pieces = Fill(int32[1]{20}, %piece)
    %long = ReduceJoin(%pieces, int32[]{0})
    %many = Fill(int32[1]{200000}, %long))";

std::vector<Tensor> evaluate(std::string_view body, std::optional<double> timeout = {}) {
  const bool has_texts = body.find("%long") != body.npos || body.find("%many") != body.npos;
  const auto graph = ir::parse(fmt::format("() {{ {} {} {} }}", has_texts ? kLongTexts : "", body,
                                           body.find("yield %result") == body.npos ? "yield" : ""));
  const MemoryBudget budget(32 << 20, "call_memory");
  Context context({.timeout_seconds = timeout});
  return ir::evaluate(*graph, {}, context);
}

TEST(HostileOperands, AreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"SetSize(int64[1,2]{3, 0}, int64[1]{1}, int64[2]{4, 4611686018427387904})",
       "more than 2^63"},
      {R"(RaggedGather(int64[2]{0, 4611686018427387904}, float32[4611686018427387904,0]{},
                       int32[4]{0}) {OUTPUT_RAGGED_RANK=1})",
       "overflows int64"},
      {R"(%l = EmptyTensorList(int32[0]{}, int32[]{-1}) {element_dtype=variant}
          %v = Reshape(%l, int32[1]{1})
          TensorListFromTensor(%v, int32[0]{}))",
       "outside a list of 0 items"},
      {R"(%l = EmptyTensorList(int32[0]{}, int32[]{-1}) {element_dtype=float32}
          %l = TensorListPushBack(%l, float32[]{1})
          %v = Reshape(%l, int32[1]{1})
          TensorListFromTensor(%v, int32[0]{}))",
       "expected float32 items"},
      {R"(While(float32[1]{1}) (%x) { yield bool[]{true} } (%x) { %y = Diag(%x) yield %y })",
       "at most 254 axes"},
      {"Unpack(float32[2]{1}) {num=65537}", "num must be in [0, 65536]"},
      {R"(DenseCountSparseOutput(int64[1]{9223372036854775807}, int64[0]{}) {binary_output=true})",
       "overflows int64"},
      {R"(UnicodeDecode(string[]{"a"}) {input_encoding="UTF-8", Tsplits=int8})", "int32 or int64"},
      {"Assert(bool[]{false}, %many, %long) {summarize=-1}", R"(000...", "000)"},
  };
  for (const auto& each : cases) {
    EXPECT_TRUE(test::refuses([&] { evaluate(each.first); }, each.second)) << each.first;
  }
}

TEST(HostileOperands, AreRefusedBeforeTheyTakeTheMemory) {
  for (const std::string_view body : {
           "UniqueV2(float32[1099511627776,0]{}, int32[1]{0})",
           ("RaggedGather(int64[1]{0}, float32[0]{}, int32[1099511627776,0]{}) "
            "{OUTPUT_RAGGED_RANK=2}"),
           "TensorListReserve(int32[]{-1}, int32[]{16000000}) {element_dtype=float32}",
           "RaggedTensorToVariant(float32[16000000,0]{}) {batched_input=true}",
           R"(StringSplit(%many, string[]{""}))",
           R"(UnicodeDecodeWithOffsets(%many) {input_encoding="UTF-8"})",
           "StringFormat(%many) {summarize=-1}",
           R"(RegexReplace(%long, string[]{""}, %long))",
           R"(%logits = Fill(int32[3]{1, 1, 1000000}, float32[]{0})
              CTCBeamSearchDecoder(%logits, int32[1]{1}) {beam_width=1000000000, top_paths=1})",
       }) {
    EXPECT_TRUE(test::refuses([&] { evaluate(body); }, "limit", kResourceExhausted)) << body;
  }
}

TEST(HostileOperands, CannotNestListsWithoutEnd) {
  constexpr std::string_view kBody = R"(
      %empty = EmptyTensorList(int32[0]{}, int32[]{-1}) {element_dtype=variant}
      While(%empty) (%l) { yield bool[]{true} } (%l) { %m = TensorListPushBack(%empty, %l) yield %m })";
  EXPECT_TRUE(test::refuses([&] { evaluate(kBody); }, "at most 64 deep", kResourceExhausted));
}

// Each would take from many seconds to days.
TEST(HostileOperands, DoNotOutlastTheDeadline) {
  for (const std::string_view body : {
           "StringToHashBucketFast(%many) {num_buckets=7}",
           "HashIds(%many) {buckets=[7]}",
           R"(Fingerprint(%many, string[]{"farmhash64"}))",
           "StringToNumber(%many)",
           "Unique(%many)",
           "%copy = StringLower(%long) Equal(%many, %copy)",
           R"(Substr(%many, int32[]{-1}, int32[]{1}) {unit="UTF8_CHAR"})",
           R"(StringSplitV2(%many, string[]{"01"}))",
           R"(RegexReplace(%long, string[]{"0*1|0"}, string[]{""}))",
           "DecodeCSV(%many, float32[0]{})",
           R"(%column = Reshape(%many, int32[2]{-1, 1})
              SparseCross(%column) {dense_types=[string], hashed_output=true, num_buckets=7, hash_key=1})",
           R"(StringNGrams(string[1]{""}, int64[2]{0, 1}) {separator="", left_pad="", right_pad="",
                ngram_widths=[65536, 65536], pad_width=-1, preserve_short_sequences=false})",
           R"(%x = Fill(int32[4]{1, 1000000, 1, 1}, float32[]{1})
              MaxPool(%x) {ksize=[1, 1000000, 1, 1], strides=[1, 1, 1, 1], padding="SAME"})",
           R"(%at = Fill(int32[2]{500000, 2}, int64[]{0})
              %values = Fill(int32[1]{500000}, float32[]{1})
              %b = Fill(int32[2]{1, 1000000}, float32[]{1})
              SparseTensorDenseMatMul(%at, %values, int64[2]{1, 1}, %b))",
       }) {
    EXPECT_TRUE(test::refuses([&] { evaluate(body, 0.05); }, "timeout", kDeadlineExceeded)) << body;
  }
}

// Each is one string, or one row, so no check between elements would do.
TEST(HostileOperands, CanBeInterruptedInsideOneLongText) {
  constexpr std::int64_t kLength = 1 << 19;
  const auto repeated = [](std::string_view piece) {
    std::string text;
    while (text.size() < kLength * piece.size()) text += piece;
    return Tensor::vector<std::string_view>({text});
  };
  const Tensor words =
      Tensor::from<std::string_view>(std::vector<std::string_view>(kLength, "a"), {kLength});
  const Tensor zeros = Tensor::zeros(DType::kInt32, {kLength});
  const auto text = [](std::string_view value) { return Tensor::scalar(value); };
  const Attrs utf8{
      {"input_encoding", "UTF-8"}, {"output_encoding", "UTF-8"}, {"encoding", "utf-8"}};
  const std::vector<std::pair<std::string_view, std::vector<Tensor>>> calls{
      {"StringSplit", {repeated("a "), text(" ")}},
      {"StringSplit", {repeated(" "), text(" ,")}},
      {"StringSplitV2", {repeated("a "), text("")}},
      {"StringSplitV2", {repeated("a, "), text(", ")}},
      {"RegexReplace", {repeated("a "), text("a"), text("b")}},
      {"StringLower", {repeated("A")}},
      {"StringUpper", {repeated("a")}},
      {"UnicodeDecode", {repeated("a")}},
      {"UnicodeTranscode", {repeated("a")}},
      {"UnicodeEncode", {zeros, Tensor::vector<std::int64_t>({0, kLength})}},
      {"DecodeCSV", {repeated("a,"), text("")}},
      {"ReduceJoin", {words, Tensor::scalar(0)}},
      {"UnsortedSegmentJoin", {words, zeros, Tensor::scalar(1)}},
      {"AddV2", {words, words}},
  };
  for (const auto& call : calls) {
    // The first few checks pass, so one before the work begins is not enough.
    int checks = 0;
    const Interruption interruption(
        [&] {
          if (++checks > 10) fail(kDeadlineExceeded, "interrupted");
        },
        std::chrono::nanoseconds(0));
    Context context;
    EXPECT_TRUE(test::refuses([&] { invoke(op_named(call.first), context, call.second, utf8); },
                              "interrupted", kDeadlineExceeded))
        << call.first;
  }
}

TEST(HostileOperands, AreAnsweredWhereThereIsAnAnswer) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {R"(MatrixDiagV2(float32[2147483646,0]{}, int32[2]{2, 2147483647}, int32[]{1}, int32[]{2}, float32[]{7}))",
       "float32[1,2]{7}"},
      {"EuclideanNorm(int32[1]{50000}, int32[]{0})", "int32[]{-2147483648}"},
      {R"(RegexReplace(string[3]{"", "abbc", "\xce\xa3\xed\xa0\x80\xff"}, string[]{"b*"}, string[]{"-"}))",
       R"(string[3]{"-", "-a-c-", "-\xce\xa3-\xed\xa0\x80-\xff-"})"},
  };
  for (const auto& [call, answer] : cases) {
    EXPECT_TRUE(
        test::close(evaluate(fmt::format("%result = {} yield %result", call))[0], tensor(answer)))
        << call;
  }
}

TEST(HostileOperands, LeaveWhatATableGaveAsItWas) {
  const Tensor handle = Table::make("MutableHashTableV2",
                                    {{"key_dtype", DType::kInt64}, {"value_dtype", DType::kString}},
                                    {}, "table", nullptr);
  auto& table = Object::unwrap<Table>(handle);
  const Tensor first = tensor(R"(string[1]{"too long to lie inside a std::string"})");
  table.insert(tensor("int64[1]{1}"), first);
  const Tensor keys = table.keys();
  const Tensor values = table.values();

  table.insert(tensor("int64[3]{1, 2, 3}"), tensor(R"(string[3]{"other"})"));
  EXPECT_TRUE(identical(values, first));
  table.import(keys, values);
  EXPECT_TRUE(identical(table.values(), first));
}

}  // namespace
}  // namespace fuseline::ops
