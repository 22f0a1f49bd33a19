// The C++ entry of each function, whose arithmetic the Python tests compare with TensorFlow's.

#include <cstdio>
#include <fstream>

#include "eager/expectations.h"

namespace fuseline::test {
namespace {

Tensor matrix() { return constant({{1, 2, 3}, {4, 5, 6}}); }

TEST(Values, LiteralsTakeTheDtypeBesideThem) {
  EXPECT_TRUE(is(constant({1, 2.5}), "float32[2]{1, 2.5}"));
  EXPECT_TRUE(is(constant(std::int64_t{1} << 40), "int64[]{1099511627776}"));
  EXPECT_TRUE(is(2 * constant({0.5}, DType::kFloat64), "float64[1]{1}"));
  EXPECT_TRUE(refuses([] { constant({1.5}, DType::kInt32); }, "int32", ErrorCode::kBadType));
  EXPECT_TRUE(refuses([] { constant({{1}, {2, 3}}); }, "shapes", ErrorCode::kBadValue));
  EXPECT_TRUE(refuses([] { matrix() + constant(1.0); }, "float32"));
}

TEST(Values, ConvertOnlyWhereNothingIsLost) {
  EXPECT_EQ(reduce_sum(matrix()).as<int>(), 21);
  EXPECT_EQ(shape(matrix()).as<std::vector<int>>(), std::vector<int>({2, 3}));
  EXPECT_EQ(Value().as<std::optional<double>>(), std::nullopt);
  EXPECT_TRUE(refuses([] { Value(0.5).as<int>(); }, "an integer", ErrorCode::kBadType));
  EXPECT_TRUE(refuses([] { Value(300).as<std::uint8_t>(); }, "300", ErrorCode::kBadValue));
  EXPECT_TRUE(refuses([] { constant(~std::uint64_t{0}); }, "fits int64", ErrorCode::kBadValue));
  EXPECT_TRUE(
      refuses([] { Value(matrix()).as<SparseTensor>(); }, "a SparseTensor", ErrorCode::kBadType));
}

TEST(Functions, MakeTensors) {
  EXPECT_TRUE(is(zeros({2}) + ones({1}) + fill({2}, 2.0), "float32[2]{3, 3}"));
  EXPECT_TRUE(is(zeros_like(matrix(), DType::kBool) | ones_like(true),
                 "bool[2,3]{true, true, true, true, true, true}"));
  EXPECT_TRUE(
      is(one_hot({1}, 2, {.on_value = 5, .off_value = -1, .axis = 0}), "int32[2,1]{-1, 5}"));
  EXPECT_TRUE(is(convert_to_tensor({1}, std::nullopt, DType::kInt8), "int8[1]{1}"));
}

TEST(Functions, RearrangeElements) {
  EXPECT_TRUE(is(stack({size(matrix()), rank(identity(matrix()))}), "int32[2]{6, 2}"));
  EXPECT_TRUE(is(squeeze(transpose(expand_dims(matrix(), 0))), "int32[3,2]{1, 4, 2, 5, 3, 6}"));
  EXPECT_TRUE(
      is(tile(unstack(matrix(), 3, 1).at(2), {2}) + broadcast_to(1, {4}), "int32[4]{4, 7, 4, 7}"));
  EXPECT_TRUE(is(gather(matrix(), {2, 0}, {.axis = 1, .batch_dims = 1}), "int32[2]{3, 4}"));
  EXPECT_TRUE(is(gather_nd(matrix(), {{1}, {2}}, 1), "int32[2]{2, 6}"));
  EXPECT_TRUE(is(boolean_mask(matrix(), {true, false, false}, 1), "int32[2,1]{1, 4}"));
  EXPECT_TRUE(is(subscript(matrix(), {-1, NewAxis{}, Slice{.step = -2}}), "int32[1,2]{6, 4}"));
}

TEST(Functions, Compute) {
  EXPECT_TRUE(is(matmul(matrix(), matrix(), {.transpose_b = true}), "int32[2,2]{14, 32, 32, 77}"));
  EXPECT_TRUE(is(cumsum({1, 2, 3}, 0, {.exclusive = true}), "int32[3]{0, 1, 3}"));
  EXPECT_TRUE(is(argmax(matrix(), 1, DType::kInt32), "int32[2]{2, 2}"));
  EXPECT_TRUE(is(add_n({clip_by_value({1, 9}, 2, 3), {1, 1}}), "int32[2]{3, 4}"));
  EXPECT_TRUE(
      is(math::unsorted_segment_sum({1, 2, 4}, {1, 0, 1}, 2) - math::segment_sum({1, 2}, {0, 1}),
         "int32[2]{1, 3}"));
  EXPECT_TRUE(is(nn::softmax(nn::leaky_relu({{-1.0}, {-1.0}}), 0), "float32[2,1]{0.5, 0.5}"));
}

TEST(Functions, TakeSparseTensors) {
  const SparseTensor entries = sparse::from_dense({{0.0, 2.0}, {0.0, 0.0}});
  const auto [filled, was_empty] = sparse::fill_empty_rows(entries, 9);
  EXPECT_TRUE(is(sparse::to_dense(sparse::transpose(filled)), "float32[2,2]{0, 9, 2, 0}"));
  EXPECT_TRUE(is(was_empty, "bool[2]{false, true}"));
  EXPECT_TRUE(is(sparse::to_dense(sparse::concat(
                     0, {sparse::retain(filled, {false, true}), sparse::reorder(-entries)})),
                 "float32[4,2]{0, 0, 9, 0, 0, -2, 0, 0}"));
  EXPECT_TRUE(is(sparse::sparse_dense_matmul(entries, {{1}, {3}}, {.adjoint_a = true}),
                 "float32[2,1]{0, 2}"));
  EXPECT_TRUE(is(sparse::segment_mean({1.0, 3.0}, {0, 1}, {0, 0}, 2), "float32[2]{2, 0}"));
}

TEST(Functions, TakeRaggedTensors) {
  const RaggedTensor rows = RaggedTensor::from_row_splits({3, 1, 4}, {0, 2, 2, 3});
  EXPECT_EQ(rows.shape(), Shape({3, -1}));
  EXPECT_TRUE(is(reduce_sum(rows + Value{{10}, {20}, {30}}, 1), "int32[3]{24, 0, 34}"));
  const RaggedTensor doubled =
      ragged::map_flat_values([](const Value::List& flat) { return flat[0] * flat[1]; }, {rows, 2});
  EXPECT_TRUE(is(doubled.to_tensor(-1), "int32[3,2]{6, 2, -1, -1, 8, -1}"));
}

// Gives its sparse input `s`, times `k`, as the sparse output `t`.
constexpr std::string_view kCompositeModel = R"(meta_graphs {
  meta_info_def { tags: "serve" }
  graph_def {
    node { name: "i" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
    node { name: "v" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "d" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
    node { name: "k" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "w" op: "Mul" input: "v" input: "k" }
  }
  signature_def { key: "serving_default" value {
    inputs { key: "k" value { name: "k:0" dtype: DT_FLOAT tensor_shape { unknown_rank: true } } }
    inputs { key: "s" value { dtype: DT_FLOAT tensor_shape { unknown_rank: true } coo_sparse {
      indices_tensor_name: "i:0" values_tensor_name: "v:0" dense_shape_tensor_name: "d:0" } } }
    outputs { key: "t" value { dtype: DT_FLOAT tensor_shape { unknown_rank: true } coo_sparse {
      indices_tensor_name: "i:0" values_tensor_name: "w:0" dense_shape_tensor_name: "d:0" } } }
  } }
})";

TEST(ModelValues, SparseValuesGoInAndComeOutWhole) {
  std::string folder = ::testing::TempDir() + "model_XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string file = folder + "/saved_model.pbtxt";
  std::ofstream(file) << kCompositeModel;
  const Model model = Model::load(folder);
  EXPECT_EQ(std::remove(file.c_str()) + std::remove(folder.c_str()), 0);

  const SparseTensor entries({{1}}, {1.5}, {3});
  const ValueMap outputs = run(model, {{"s", entries}, {"k", 2}}, {.outputs = {{"t"}}});
  EXPECT_TRUE(is(sparse::to_dense(outputs.at("t")), "float32[3]{0, 3, 0}"));
  EXPECT_TRUE(is(outputs.at("t/values"), "float32[1]{3}"));
  EXPECT_TRUE(refuses([&] { run(model, {{"s", entries}, {"k", 1e39}}); }, "does not fit"));
  EXPECT_TRUE(refuses([&] { run(model, {{"s", 1}, {"k", 2}}); }, "expected a SparseTensor"));
  EXPECT_TRUE(
      refuses([&] { run(model, {{"s", entries}, {"s/values", {1.0}}, {"k", 2}}); }, "both whole"));
}

}  // namespace
}  // namespace fuseline::test
