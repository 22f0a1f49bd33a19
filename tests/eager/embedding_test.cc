#include "compiler/internal.h"
#include "eager/expectations.h"

namespace fuseline::test {
namespace {

using nn::embedding_lookup_sparse;
using nn::safe_embedding_lookup_sparse;

Tensor table() { return constant({{1, 2}, {3, 4}, {5, 6}, {7, 8}}, DType::kFloat32); }

SparseTensor entries(const Value& values) {
  return {{{0, 0}, {0, 1}, {1, 0}, {2, 0}}, values, {3, 2}};
}

TEST(EmbeddingLookupSparse, SumsWithAndWithoutWeights) {
  const SparseTensor ids = entries({0, 1, 3, 2});
  EXPECT_TRUE(is(embedding_lookup_sparse(table(), ids, {}, {.combiner = "sum"}),
                 "float32[3,2]{4, 6, 7, 8, 5, 6}"));
  EXPECT_TRUE(
      is(embedding_lookup_sparse(table(), ids, entries({0.1, 1.0, 0.5, 2.0}), {.combiner = "sum"}),
         "float32[3,2]{3.1, 4.2, 3.5, 4, 10, 12}"));
}

TEST(EmbeddingLookupSparse, MeanIsTheDefaultAndSqrtnDividesByTheNorm) {
  const Value ids = ragged::constant({{0, 1}, {3}});
  const Value weights = ragged::constant({{3.0, 4.0}, {2.0}});
  EXPECT_TRUE(is(embedding_lookup_sparse(table(), ids, {}), "float32[2,2]{2, 3, 7, 8}"));
  EXPECT_TRUE(is(embedding_lookup_sparse(table(), ids, weights,
                                         {.combiner = "sqrtn", .allow_fast_lookup = true}),
                 "float32[2,2]{3, 4.4, 7, 8}"));
}

TEST(EmbeddingLookupSparse, ThirteenIdsLieInFiveShardsByDiv) {
  const Value::List shards = split(range(13.0), {3, 3, 3, 2, 2});
  const RaggedTensor ids =
      RaggedTensor::from_row_lengths({2, 3, 8, 9, 10, 11, 12, 0}, {1, 1, 1, 1, 1, 1, 2});
  EXPECT_TRUE(is(embedding_lookup_sparse(shards, ids, {}, {.combiner = "sum"}),
                 "float32[7]{2, 3, 8, 9, 10, 11, 12}"));
  EXPECT_TRUE(is(nn::embedding_lookup(shards, {{12, 0}}), "float32[1,2]{12, 0}"));
}

TEST(EmbeddingLookupSparse, KeepsTrailingDimensionsAndDtypeAndClipsEachEmbedding) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    const Tensor pooled =
        embedding_lookup_sparse(ones({2, 2, 2}, dtype), ragged::constant({{0, 1, 1}}), {},
                                {.combiner = "sum", .max_norm = 1.0});
    EXPECT_EQ(pooled.dtype(), dtype);
    EXPECT_TRUE(is(cast(pooled, DType::kFloat32), "float32[1,2,2]{1.5, 1.5, 1.5, 1.5}"));
  }
}

TEST(EmbeddingLookupSparse, RefusesWhatTheSpecificationDoes) {
  const SparseTensor ids = entries({0, 1, 3, 2});
  EXPECT_TRUE(refuses([&] { embedding_lookup_sparse(table(), ids.values(), {}); }, "SparseTensor",
                      ErrorCode::kBadType));
  EXPECT_TRUE(refuses([&] { embedding_lookup_sparse(table(), ids, table()); }, "weights",
                      ErrorCode::kBadType));
  EXPECT_TRUE(refuses([&] { embedding_lookup_sparse(table(), ids, {}, {.combiner = "max"}); },
                      "'max'", ErrorCode::kBadValue));
  EXPECT_TRUE(refuses([&] { embedding_lookup_sparse(table(), ids, sparse::reshape(ids, {2, 3})); },
                      "shape", ErrorCode::kBadValue));
  EXPECT_TRUE(
      refuses([&] { embedding_lookup_sparse(table(), entries({0, 1, 4, 2}), {}, {.name = "bag"}); },
              "bag (nn.embedding_lookup_sparse): id 4"));
}

TEST(SafeEmbeddingLookupSparse, PrunesAndKeepsEveryRow) {
  const Value ids = ragged::constant({{0, -1, 1}, {-7}, Value::List{}});
  EXPECT_TRUE(is(safe_embedding_lookup_sparse(table(), ids), "float32[3,2]{2, 3, 0, 0, 0, 0}"));
  EXPECT_TRUE(is(safe_embedding_lookup_sparse(table(), ids, {}, {.default_id = 3}),
                 "float32[3,2]{2, 3, 7, 8, 7, 8}"));
}

TEST(SafeEmbeddingLookupSparse, CanBeBatchedAfterSplittingText) {
  const Function pooled(
      [](const Tensor& texts) -> Value {
        const Value ids = strings::to_hash_bucket_fast(strings::split(texts), 4);
        return {safe_embedding_lookup_sparse(table(), ids),
                reduce_mean(nn::embedding_lookup(table(), ids), 1)};
      },
      {.input_signature = {{TypeSpec::tensor({{-1}}, DType::kString)}}});
  const Value::List means = pooled(constant({"red green", "blue"})).items();
  EXPECT_TRUE(close(means.at(0).as<Tensor>(), means.at(1).as<Tensor>()));
  EXPECT_EQ(internal::batching_obstacle(pooled.model()), std::nullopt);
}

TEST(SafeEmbeddingLookupSparse, CanBeBatchedWhenTraced) {
  const Function pooled(
      [](const Tensor& padded) {
        return safe_embedding_lookup_sparse(table(), sparse::from_dense(padded));
      },
      {.input_signature = {{TypeSpec::tensor({{-1, -1}}, DType::kInt32)}}});
  EXPECT_TRUE(is(pooled(constant({{1, 3}, {0, 0}})), "float32[2,2]{5, 6, 0, 0}"));
  EXPECT_EQ(internal::batching_obstacle(pooled.model()), std::nullopt);
}

}  // namespace
}  // namespace fuseline::test
