#include <cmath>
#include <random>

#include "core/tensor_values.h"
#include "graph/text.h"
#include "ops/weights/narrow_matrix.h"
#include "passes/dense/dense_passes.h"
#include "runtime/executor.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace fuseline {
namespace {

using kernels::WeightFormat;

// The RMS error over the RMS of the exact answers.
double relative_error(const Tensor& found, const Tensor& exact) {
  const std::vector<double> given = to_doubles(found);
  const std::vector<double> wanted = to_doubles(exact);
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    error += (given[i] - wanted[i]) * (given[i] - wanted[i]);
    size += wanted[i] * wanted[i];
  }
  return std::sqrt(error / size);
}

bool has_fast_bytes() {
  return kernels::product_nanoseconds(64, 64, 64, WeightFormat::kInt8) <=
         kernels::product_nanoseconds(64, 64, 64);
}

// Normal numbers, each then changed by `edit(row, column, value)`.
template <typename Edit>
Tensor random_matrix(std::int64_t rows, std::int64_t columns, const Edit& edit) {
  std::mt19937 engine(rows * 1000 + columns);
  std::normal_distribution<float> normal;
  Tensor matrix = Tensor::uninitialized(DType::kFloat32, {rows, columns});
  const std::span<float> values = matrix.mutable_data<float>();
  for (std::int64_t i = 0; i < matrix.size(); ++i) {
    values[i] = edit(i / columns, i % columns, normal(engine));
  }
  return matrix;
}

float unchanged(std::int64_t /*row*/, std::int64_t /*column*/, float value) { return value; }

kernels::MatrixView view_of(const Tensor& matrix) {
  return kernels::MatrixView::row_major(matrix.data<float>().data(), matrix.dim(0), matrix.dim(1));
}

class Layer {
 public:
  Layer(std::string_view input, std::string_view op, Precision precision)
      : executor_(runtime::make_plan(
            ir::parse(fmt::format("(%x: {}) {{\n%y = {}\nyield %y\n}}", input, op)), store_,
            {.products = precision})) {}

  Tensor operator()(const Tensor& x) const {
    Context context;
    std::vector<Tensor> inputs{x};
    std::vector<Tensor> outputs(1);
    executor_.run(context, inputs, outputs);
    return outputs[0];
  }

  const StoredWeights& weights() const { return executor_.plan().stored_weights.at(0); }

 private:
  ops::WeightStore store_;
  runtime::Executor executor_;
};

Tensor row_of(const Tensor& batch, std::int64_t row) {
  Shape shape = batch.shape();
  shape[0] = 1;
  return batch.view(row * shape.element_count(), shape);
}

struct LayerCase {
  std::string_view row;  // The input's sizes after the batch.
  std::string_view op;
};

constexpr LayerCase kLayers[] = {
    {"100",
     R"(Dense(%x, float32[100,50]{...}, float32[50]{...}) {has_bias=true, activation="relu"})"},
    {"100", "Dense(%x, float32[100,50]{...}, float32[50]{...}) {has_bias=true, parts=[5, 60, 35]}"},
    {"96",
     "Dense(%x, float32[96,96]{...}, float32[96]{...}, float32[96]{...}, %x) {has_bias=true, "
     R"(has_scale=true, has_residual=true, activation="relu", parts=[48, 48]})"},
    {"96", "Dense(%x, float32[96,96]{...}, %x) {has_addend=true, parts=[48, 48]}"},
    {"600", "Dense(%x, float32[600,40]{...}) {shares_columns=true}"},
    {"100", "MatMul(%x, float32[50,100]{...}) {transpose_b=true}"},
    {"2,3,64", "BatchMatMulV2(%x, float32[2,64,70]{...})"},
    {"64,3", "BatchMatMulV2(%x, float32[64,70]{...}) {adj_x=true}"},
    {"3,64", R"(Einsum(%x, float32[64,3,70]{...}) {equation="bhd,dhe->bhe"})"},
    {"4,4,16", R"(Conv2D(%x, float32[3,3,16,32]{...}) {strides=[1, 1, 1, 1], padding="SAME"})"},
    {"3,3,32", R"(Conv2D(%x, float32[3,3,16,64]{...}) {strides=[1, 1, 1, 1], padding="SAME"})"},
    {"1,30,64", R"(Conv2D(%x, float32[1,3,64,32]{...}) {strides=[1, 1, 1, 1], padding="SAME"})"}};

TEST(NarrowProducts, AreCloseToTheExactOnes) {
  for (const LayerCase& layer : kLayers) {
    SCOPED_TRACE(layer.op);
    const std::string input = fmt::format("float32[n,{}]", layer.row);
    const Tensor x = test::tensor(fmt::format("float32[9,{}]{{...}}", layer.row));
    test::for_each_simd_target([&] {
      const Layer exact(input, layer.op, Precision::kExact);
      const Layer halves(input, layer.op, Precision::kFloat16);
      const Layer bytes(input, layer.op, Precision::kInt8);
      EXPECT_EQ(exact.weights().reason, "");
      EXPECT_EQ(halves.weights().format, DType::kFloat16);
      EXPECT_LT(relative_error(halves(x), exact(x)), 5e-4);
      EXPECT_LT(relative_error(bytes(x), exact(x)), 0.02);
      if (!has_fast_bytes()) return;
      EXPECT_EQ(bytes.weights().format, DType::kInt8);
      EXPECT_EQ(bytes.weights().count, exact.weights().count);
      EXPECT_LT(bytes.weights().bytes, exact.weights().bytes / 2);
    });
  }
}

// Rows of other sizes, which repeat the first row in each of its quarters that `shared` has a bit
// for. The steps of a sequence are then equal too.
Tensor batch_that_shares(std::string_view row, unsigned shared) {
  constexpr std::int64_t kRows = 100;
  Tensor x = test::tensor(fmt::format("float32[{},{}]{{...}}", kRows, row)).clone();
  const std::int64_t width = x.size() / kRows;
  const std::span<float> values = x.mutable_data<float>();
  for (std::int64_t i = width; i < x.size(); ++i) {
    const bool is_shared = (shared >> (4 * (i % width) / width) & 1U) != 0;
    values[i] = is_shared ? values[i % width] : values[i] * static_cast<float>(1 + i / width % 7);
  }
  return x;
}

TEST(NarrowProducts, GiveARowTheSameBitsInAnyBatch) {
  for (const LayerCase& layer : kLayers) {
    for (const unsigned shared : {0b0000, 0b0011, 0b1100, 0b0111, 0b1111}) {
      SCOPED_TRACE(fmt::format("{} sharing {:04b}", layer.op, shared));
      const Tensor x = batch_that_shares(layer.row, shared);
      const Layer bytes(fmt::format("float32[n,{}]", layer.row), layer.op, Precision::kInt8);
      const Tensor y = bytes(x);
      for (const std::int64_t row : {0, 57, 99}) {
        EXPECT_TRUE(test::close(bytes(row_of(x, row)), row_of(y, row), 0, 0));
      }
    }
  }
}

template <typename Edit>
std::string reason_for(Precision precision, std::int64_t rows, std::int64_t columns,
                       const Edit& edit) {
  const Tensor weights = random_matrix(rows, columns, edit);
  return ops::NarrowMatrix(precision, view_of(weights), {}).reason().value_or("narrow");
}

#define EXPECT_REASON(words, precision, rows, columns, weight)                        \
  EXPECT_PRED_FORMAT2(                                                                \
      testing::IsSubstring, words,                                                    \
      reason_for(Precision::precision, rows, columns,                                 \
                 []([[maybe_unused]] std::int64_t r, [[maybe_unused]] std::int64_t c, \
                    float w) -> float { return weight; }))

TEST(StayingWide, WhereNothingIsGained) {
  if (!has_fast_bytes()) GTEST_SKIP();
  EXPECT_REASON("few outputs", kInt8, 512, 15, w);
  EXPECT_REASON("narrow", kInt8, 512, 16, w);
  EXPECT_REASON("few inputs", kInt8, 31, 512, w);
  EXPECT_REASON("narrow", kInt8, 32, 512, w);
  EXPECT_REASON("narrow", kFloat16, 31, 512, w);
  EXPECT_REASON("too small", kFloat16, 64, 63, w);
  EXPECT_REASON("narrow", kFloat16, 64, 64, w);
}

TEST(StayingWide, WhereTooMuchIsLost) {
  if (!has_fast_bytes()) GTEST_SKIP();
  EXPECT_REASON("not finite", kInt8, 64, 64, r + c == 0 ? INFINITY : w);
  EXPECT_REASON("not finite", kFloat16, 64, 64, r + c == 0 ? NAN : w);
  EXPECT_REASON("range of float16", kFloat16, 64, 64, r + c == 0 ? 7e4F : w);
  EXPECT_REASON("narrow", kFloat16, 64, 64, r + c == 0 ? 6e4F : w);
  EXPECT_REASON("range of float16", kFloat16, 64, 64, c == 0 ? 1e-7F * w : w);
  EXPECT_REASON("narrow", kInt8, 64, 64, c == 0 ? 1e-7F * w : w);
  EXPECT_REASON("could overflow", kInt8, 64, 64, r + c == 0 ? 1e35F : w);
  EXPECT_REASON("outliers", kInt8, 2048, 2048, r + c == 0 ? 100 : w);
  EXPECT_REASON("narrow", kInt8, 2048, 64, r + c == 0 ? 7 : w);
}

TEST(StayingWide, WhereWeightsSelectOrCount) {
  if (!has_fast_bytes()) GTEST_SKIP();
  EXPECT_REASON("whole numbers", kInt8, 64, 64, std::round(w));
  EXPECT_REASON("narrow", kFloat16, 64, 64, std::round(w));
  EXPECT_REASON("whole numbers", kFloat16, 64, 64, std::round(5000 * w));
  EXPECT_REASON("no weight is negative", kInt8, 64, 64, std::abs(w));
  EXPECT_REASON("narrow", kInt8, 64, 64, w + 1);
  EXPECT_REASON("few inputs", kInt8, 64, 64, r == c ? w : 0);
  EXPECT_REASON("narrow", kInt8, 64, 64, (r + c) % 4 == 0 ? w : 0);
}

double error_of(Precision precision, const Tensor& x, const Tensor& w, const ops::Ints& parts) {
  const ops::NarrowMatrix matrix(precision, view_of(w), parts);
  EXPECT_TRUE(matrix.is_narrow());
  Tensor y = Tensor::uninitialized(DType::kFloat32, {x.dim(0), w.dim(1)});
  matrix.multiply(Context(), {.rows = x.dim(0),
                              .a = {x.data<float>().data(), x.dim(1)},
                              .c = {y.mutable_data<float>().data(), w.dim(1)}});
  return relative_error(y, test::run_op("MatMul", {x, w})[0]);
}

TEST(NarrowMatrix, EqualisesInputsWhoseWeightsAreSmallOrZero) {
  if (!has_fast_bytes()) GTEST_SKIP();
  const auto times = [](float factor, bool by_row) {
    return [=](std::int64_t row, std::int64_t column, float value) {
      return (by_row ? row : column) % 10 == 0 ? factor * value : value;
    };
  };
  const Tensor x = random_matrix(20, 100, times(1e8F, false));
  for (const float factor : {1e-8F, 0.0F}) {
    const Tensor w = random_matrix(100, 64, times(factor, true));
    EXPECT_LT(error_of(Precision::kInt8, x, w, {}), 0.02);
    EXPECT_LT(error_of(Precision::kFloat16, x, w, {}), 5e-4);
  }
  EXPECT_TRUE(ops::reason_to_stay_wide(Precision::kInt8,
                                       view_of(random_matrix(100, 64, times(0.01F, true)))));
  EXPECT_FALSE(ops::reason_to_stay_wide(Precision::kInt8,
                                        view_of(random_matrix(100, 64, times(0.2F, true)))));
}

TEST(NarrowMatrix, IsRightForWeightsOfAnySize) {
  for (const float size : {1e-37F, 1e-33F, 1e-20F, 1e32F, 9e32F, 1e35F, 1e37F}) {
    SCOPED_TRACE(size);
    // Nearly all of one sign and size, for the largest sums.
    const auto near = [](float middle) {
      return [=](std::int64_t row, std::int64_t column, float value) {
        return row + column == 0 ? -middle : middle * (1 + value / 100);
      };
    };
    const Tensor w = random_matrix(512, 16, near(size));
    const Tensor x = random_matrix(2, 512, near(1 / size));
    Tensor y = Tensor::uninitialized(DType::kFloat32, {2, 16});
    ops::NarrowMatrix(Precision::kInt8, view_of(w), {})
        .multiply(Context(), {.rows = 2,
                              .a = {x.data<float>().data(), 512},
                              .c = {y.mutable_data<float>().data(), 16}});
    EXPECT_LT(relative_error(y, test::run_op("MatMul", {x, w})[0]), 0.02);
  }
}

TEST(NarrowMatrix, KeepsThinPartsWide) {
  if (!has_fast_bytes()) GTEST_SKIP();
  const Tensor w = random_matrix(100, 64, unchanged);
  const Tensor x =
      random_matrix(20, 100, [](std::int64_t /*row*/, std::int64_t column, float value) {
        return column < 4 ? 1000 * value : value;
      });
  EXPECT_LT(error_of(Precision::kInt8, x, w, {1, 3, 96}), 1e-3);
  EXPECT_EQ(ops::NarrowMatrix(Precision::kInt8, view_of(w), {1, 3, 96}).reason(),
            "4 of its 100 inputs stay wide: they are too few for a scale of their own");
  EXPECT_FALSE(ops::NarrowMatrix(Precision::kInt8, view_of(w), {16, 16, 68}).reason());
  EXPECT_FALSE(ops::NarrowMatrix(Precision::kInt8, view_of(w), {-4, 104}).reason());
}

TEST(PositionTerms, AreMultipliedAtLoad) {
  const auto graph = [](std::string_view ids, std::string_view layer) {
    return fmt::format(R"((%ids: int32[n,{}]) {{
      %items = GatherV2(float32[9,2]{{...}}, %ids, int32[]{{0}})
      {}
      yield %y
    }})",
                       ids, layer);
  };
  constexpr std::string_view kLayer = R"(%x = AddV2(float32[1,2,2]{1, 2, 3, 4}, %items)
      %y = Dense(%x, float32[2,1]{10, 1}, float32[1]{5}) {has_bias=true})";
  EXPECT_TRUE(test::rewrites(passes::take_out_position_terms, graph("2", kLayer), graph("2", R"(
      %y = Dense(%items, float32[2,1]{10, 1}, float32[1]{5}, float32[1,2,1]{12, 34}) {has_addend=true, has_bias=true})")));
  // One item would be added to each position.
  EXPECT_TRUE(test::leaves_alone(passes::take_out_position_terms, graph("t", kLayer)));
  // It may take away the mean of a table of features.
  EXPECT_TRUE(test::leaves_alone(passes::take_out_position_terms, graph("2", R"(
      %x = AddV2(%items, float32[1,1,2]{1, 2})
      %y = Dense(%x, float32[2,1]{10, 1}))")));
}

TEST(InputParts, AreThoseOfAConcatenationWithItsLookupsAsOne) {
  const auto graph = [](std::string_view attrs) {
    return fmt::format(R"((%ids: int32[n], %x: float32[n,3]) {{
      %a = GatherV2(float32[9,8]{{...}}, %ids, int32[]{{0}})
      %b = GatherV2(float32[9,4]{{...}}, %ids, int32[]{{0}})
      %all = ConcatV2(%a, %b, %x, %a, int32[]{{1}})
      %y = Dense(%all, float32[23,2]{{...}}) {}
      yield %y
    }})",
                       attrs);
  };
  EXPECT_TRUE(test::rewrites(passes::mark_input_parts, graph(""), graph("{parts=[12, 3, 8]}")));
  EXPECT_TRUE(test::leaves_alone(passes::mark_input_parts, R"((%x: float32[n,3]) {
    %all = ConcatV2(%x, %x, int32[]{0})
    %y = Dense(%all, float32[3,2]{...})
    yield %y
  })"));
}

}  // namespace
}  // namespace fuseline
