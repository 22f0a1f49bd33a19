#include <algorithm>
#include <cmath>
#include <limits>

#include "core/check.h"
#include "core/tensor_values.h"
#include "kernels/matmul.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

using test::close;
using test::for_each_simd_target;

Tensor product(const MatrixView& a, const MatrixView& b, const Tensor& addend, Product options = {},
               int threads = 1) {
  Tensor c = Tensor::zeros(DType::kFloat32, {a.rows, b.columns});
  options.rows = a.rows;
  options.a = {a.data, a.row_stride};
  options.a_column_stride = a.column_stride;
  options.epilogue.bias = {addend.data<float>().data(), addend.dim(0) == 1 ? 0 : b.columns};
  options.c = {c.mutable_data<float>().data(), b.columns};
  ThreadPool pool(threads);
  multiply(Context({.threads = &pool}), options, PackedWeights(b));
  return c;
}

void expect_plain_product(const MatrixView& a, const MatrixView& b, const Tensor& addend) {
  SCOPED_TRACE(fmt::format("{} x {} x {}", a.rows, a.columns, b.columns));
  const Tensor expected = plain_product(a, b, addend);
  for_each_simd_target([&] {
    const Tensor found = product(a, b, addend);
    EXPECT_TRUE(close(found, expected, 1e-5, 5e-5));
    EXPECT_TRUE(identical(product(a, b, addend, {.backwards = true}), found));
  });
}

TEST(Matmul, MatchesAPlainLoopForEveryTileAndTail) {
  const Tensor a = random_matrix(17, 5);
  const Tensor b = random_matrix(5, 400);
  for (std::int64_t rows = 1; rows <= 17; ++rows) {
    const std::int64_t most_columns = rows <= 2 ? 400 : 100;
    for (std::int64_t columns = 1; columns <= most_columns; columns += columns < 34 ? 1 : 7) {
      expect_plain_product(view_of(a).slice_rows(0, rows), view_of(b).slice_columns(0, columns),
                           random_matrix(columns % 2 == 0 ? 1 : rows, columns));
    }
  }
}

TEST(Matmul, MatchesAPlainLoopAcrossBlocks) {
  for (const std::int64_t depth : {0, 1, 15, 16, 33, 256, 257, 1030}) {
    for (const std::int64_t rows : {1, 3, 14}) {
      for (const std::int64_t columns : {1, 3, 35}) {
        expect_plain_product(view_of(random_matrix(rows, depth)),
                             view_of(random_matrix(columns, depth)).transposed(),
                             random_matrix(rows, columns));
      }
    }
  }
  expect_plain_product(view_of(random_matrix(301, 20)), view_of(random_matrix(20, 19)),
                       random_matrix(301, 19));
}

TEST(Matmul, ReadsOperandsWithAnyStrides) {
  const Tensor a = random_matrix(90, 330);
  const Tensor b = random_matrix(90, 120);
  for (const std::int64_t rows : {1, 9, 110}) {
    for (const std::int64_t columns : {2, 40}) {
      const Tensor bias = random_matrix(1, columns);
      const MatrixView every_third{view_of(b).data, 45, columns, 240, 3};
      expect_plain_product({view_of(a).data, rows, 45, 1, 330}, every_third, bias);
      expect_plain_product({view_of(a).data, rows, 45, 3, 660}, every_third, bias);
    }
  }
}

// `parts` has a bit each for the scale, the bias and the residual.
void expect_plain_epilogue(const Shape& sizes, Activation activation, unsigned parts) {
  SCOPED_TRACE(fmt::format("{} {} {}", sizes, to_string(activation), parts));
  const std::int64_t columns = sizes[2];
  const Tensor a = random_matrix(sizes[0], sizes[1]);
  const Tensor b = random_matrix(sizes[1], columns);
  const Tensor terms = random_matrix(sizes[0] + 2, columns + 1);
  const ConstRows rows{view_of(terms).data, columns + 1};
  const Epilogue epilogue{.scale = (parts & 1U) != 0 ? rows[0] : nullptr,
                          .bias = (parts & 2U) != 0 ? ConstRows{rows[1], 0} : ConstRows{},
                          .activation = activation,
                          .alpha = 0.25F,
                          .residual = (parts & 4U) != 0 ? rows.from(2) : ConstRows{}};
  Tensor expected = plain_product(view_of(a), view_of(b), Tensor::scalar(0.0F));
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const Epilogue at = epilogue.from(i / columns, i % columns);
    float& y = expected.mutable_data<float>()[i];
    y = plain_activation(activation,
                         y * (at.scale ? *at.scale : 1) + (at.bias.data ? *at.bias.data : 0));
    y += at.residual.data ? *at.residual.data : 0;
  }
  for_each_simd_target([&] {
    Tensor c = Tensor::zeros(DType::kFloat32, expected.shape());
    multiply(Context(),
             {.rows = sizes[0],
              .a = {view_of(a).data, sizes[1]},
              .epilogue = epilogue,
              .c = {c.mutable_data<float>().data(), columns}},
             PackedWeights(view_of(b)));
    EXPECT_TRUE(close(c, expected, 1e-5, 5e-5));
  });
}

TEST(Matmul, AppliesEachEpilogueOnce) {
  for (unsigned parts = 0; parts < 8; ++parts) {
    for (int activation = 0; activation < kActivationCount; ++activation) {
      expect_plain_epilogue({11, 7, 37}, static_cast<Activation>(activation), parts);
      expect_plain_epilogue({3, 512, 19}, static_cast<Activation>(activation), parts);
    }
    // One row, no terms, narrow, and several blocks of rows and of depth.
    for (const Shape& sizes :
         {Shape{1, 9, 150}, Shape{3, 0, 5}, Shape{21, 40, 1}, Shape{21, 40, 3}, Shape{203, 5, 33},
          Shape{101, 512, 5}, Shape{2, 1030, 35}, Shape{13, 1024, 18}}) {
      expect_plain_epilogue(sizes, Activation::kRelu, parts);
      expect_plain_epilogue(sizes, Activation::kGelu, parts);
    }
  }
}

TEST(Matmul, AddsInPlaceAndWritesNothingBesideItsColumns) {
  const Tensor a = random_matrix(7, 600);
  for (const std::int64_t columns : {2, 21}) {
    const Tensor b = random_matrix(600, columns);
    const Tensor before = random_matrix(7, 40);
    Tensor padded_b = Tensor::zeros(DType::kFloat32, {600, 40});
    copy_matrix(view_of(b), {padded_b.mutable_data<float>().data() + 3, 40});
    const Tensor expected = plain_product(view_of(a), view_of(padded_b), before);
    for_each_simd_target([&] {
      Tensor c = before.clone();
      const MutableRows part{c.mutable_data<float>().data() + 3, 40};
      multiply(Context(),
               {.rows = 7, .a = {view_of(a).data, 600}, .epilogue = {.bias = part}, .c = part},
               PackedWeights(view_of(b)));
      EXPECT_TRUE(close(c, expected, 1e-5, 5e-5));
    });
  }
}

TEST(Matmul, GivesARowTheSameBitsInAnyBatchAndOnAnyThreads) {
  for (const Shape& sizes : {Shape{200, 700, 37}, Shape{9, 700, 500}, Shape{101, 90, 500},
                             Shape{403, 700, 2}, Shape{70, 600, 900}}) {
    const Tensor a = random_matrix(sizes[0], sizes[1]);
    const Tensor b = random_matrix(sizes[1], sizes[2]);
    const Tensor bias = random_matrix(1, sizes[2]);
    const Tensor residual = random_matrix(1, sizes[2]);
    const Product options{
        .epilogue = {.scale = sizes[0] % 2 == 0 ? view_of(bias).data : nullptr,
                     .activation = sizes[2] % 2 == 0 ? Activation::kGelu : Activation::kSwish,
                     .residual = {view_of(residual).data, 0}}};
    for_each_simd_target([&] {
      const Tensor whole = product(view_of(a), view_of(b), bias, options);
      for (const int threads : {2, 3}) {
        EXPECT_TRUE(identical(product(view_of(a), view_of(b), bias, options, threads), whole));
      }
      for (const std::int64_t rows : {1, 2, 3, 7}) {
        EXPECT_TRUE(identical(product(view_of(a).slice_rows(1, rows), view_of(b), bias, options),
                              whole.view(sizes[2], {rows, sizes[2]})));
      }
    });
  }
}

TEST(PackedWeights, HoldSeveralMatricesAndGiveThemBack) {
  const Tensor a = random_matrix(3, 20);
  for (const std::int64_t columns : {1, 3, 32, 45}) {
    const Tensor b = random_matrix(40, columns);
    const MatrixView second = view_of(b).slice_rows(20, 20);
    for_each_simd_target([&] {
      const PackedLayout layout = PackedLayout::for_this_cpu(20, columns);
      PackedWeights packed(layout, 2,
                           Tensor::uninitialized(DType::kUInt8, {2 * layout.byte_size()}));
      packed.pack(1, second);
      packed.pack(0, view_of(b).slice_rows(0, 20));

      Tensor back = Tensor::zeros(DType::kFloat32, b.shape());
      const MutableRows rows{back.mutable_data<float>().data(), columns};
      packed.unpack(0, rows);
      packed.unpack(1, rows.from(20));
      EXPECT_TRUE(identical(back, b));

      multiply(Context(), {.rows = 3, .a = {view_of(a).data, 20}, .b_index = 1, .c = rows}, packed);
      EXPECT_TRUE(close(back.view(0, {3, columns}),
                        plain_product(view_of(a), second, Tensor::scalar(0.0F))));
    });
  }
}

TEST(Matmul, StopsAtTheDeadline) {
  Tensor a = Tensor::zeros(DType::kFloat32, {64, 64});
  Tensor c = a.clone();
  const PackedWeights b(view_of(a));
  const Product square{
      .rows = 64, .a = {view_of(a).data, 64}, .c = {c.mutable_data<float>().data(), 64}};
  const Context context({.timeout_seconds = 1e-9});
  EXPECT_TRUE(
      test::refuses([&] { multiply(context, square, b); }, "", ErrorCode::kDeadlineExceeded));
}

TEST(Activation, MatchesItsFormulaAtTheExtremesToo) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const std::vector<double> inputs{0,  0.3,  -0.3, 2.4, -2.4, 2.8,  -2.8, 5,     -5,          7,
                                   -7, 1e-6, 20,   -20, 200,  -200, kInf, -kInf, std::nan("")};
  const Shape shape{std::ssize(inputs)};
  for (const char* name :
       {"linear", "relu", "relu6", "leaky_relu", "elu", "selu", "sigmoid", "tanh", "swish",
        "hard_sigmoid_fifth", "hard_sigmoid_sixth", "gelu", "gelu_tanh"}) {
    const Activation activation = parse_activation(name);
    EXPECT_EQ(to_string(activation), name);
    std::vector<double> expected = inputs;
    for (double& x : expected) x = plain_activation(activation, x);
    for_each_simd_target([&] {
      Tensor values = from_doubles(DType::kFloat32, shape, inputs);
      const MutableRows row{values.mutable_data<float>().data(), 0};
      epilogue_kernel(activation)({.activation = activation, .alpha = 0.25F}, row, 1, shape[0],
                                  row);
      EXPECT_TRUE(close(values, from_doubles(DType::kFloat32, shape, expected), 1e-6, 2e-7))
          << name;
    });
  }
  EXPECT_TRUE(test::refuses([] { parse_activation("mish"); }, "mish"));
}

}  // namespace
}  // namespace fuseline::kernels
