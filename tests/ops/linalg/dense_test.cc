#include "core/check.h"
#include "ops/linalg/dense.h"
#include "support/tensors.h"

namespace fuseline::ops {
namespace {

using test::close;
using test::refuses;
using test::run_op;
using test::tensor;

TEST(Dense, IsAProductWithTermsAddedAndAnActivation) {
  const Tensor x = tensor("float32[2,3,5]{...}");
  const Tensor w = tensor("float32[5,9]{...}");
  const Tensor bias = tensor("float32[9]{...}");
  const Tensor product = run_op("BatchMatMulV2", {x, w})[0];
  EXPECT_TRUE(close(run_op("Dense", {x, w})[0], product));
  for (const char* shape : {"[2,3,9]", "[3,9]", "[2,1,9]", "[2,3,1]", "[9]", "[]"}) {
    const Tensor addend = tensor(fmt::format("float32{}{{...}}", shape));
    const Tensor sum = run_op("AddV2", {product, addend})[0];
    DenseOptions options{.has_addend = true};
    EXPECT_TRUE(close(run_op("Dense", {x, w, addend}, options.to_attrs())[0], sum)) << shape;
    options.has_bias = true;
    options.activation = kernels::Activation::kTanh;
    EXPECT_TRUE(close(run_op("Dense", {x, w, bias, addend}, options.to_attrs())[0],
                      run_op("Tanh", run_op("AddV2", {sum, bias}))[0]))
        << shape;
  }
}

TEST(Dense, ScalesTheProductAloneAndAddsTheResidualLast) {
  const Tensor x = tensor("float32[4,600]{...}");
  const Tensor w = tensor("float32[600,40]{...}");
  const Tensor row = tensor("float32[40]{...}");
  const Tensor whole = tensor("float32[4,40]{...}");
  const auto apply = [](const char* op, const Tensor& a, const Tensor& b) {
    return run_op(op, {a, b})[0];
  };
  const Tensor sums =
      apply("AddV2", apply("Mul", apply("MatMul", x, w), row), apply("AddV2", row, whole));
  const Tensor expected = apply("AddV2", run_op("Relu", {sums})[0], whole);
  DenseOptions options{.has_bias = true,
                       .has_addend = true,
                       .has_scale = true,
                       .has_residual = true,
                       .activation = kernels::Activation::kRelu};
  EXPECT_TRUE(
      close(run_op("Dense", {x, w, row, whole, row, whole}, options.to_attrs())[0], expected));
  EXPECT_TRUE(refuses(
      [&] { run_op("Dense", {x, w, row, whole, whole, whole}, options.to_attrs()); }, "scale"));
  EXPECT_TRUE(refuses([&] { run_op("Dense", {x, w, row, whole, row, row}, options.to_attrs()); },
                      "residual"));

  options.has_mask = true;
  const Tensor mask = tensor("bool[4]{false, false, true, false}");
  const Tensor masked =
      run_op("Dense", {x, w, row, whole, row, whole, mask}, options.to_attrs())[0];
  EXPECT_TRUE(close(masked.view(80, {40}), expected.view(80, {40})));
}

TEST(Dense, TakesEmptyOperands) {
  const Attrs attrs = DenseOptions{.has_bias = true}.to_attrs();
  const Tensor bias = tensor("float32[2]{1, 2}");
  EXPECT_TRUE(
      close(run_op("Dense", {tensor("float32[2,0]{}"), tensor("float32[0,2]{}"), bias}, attrs)[0],
            tensor("float32[2,2]{1, 2, 1, 2}")));
  EXPECT_TRUE(close(
      run_op("Dense", {tensor("float32[0,3]{}"), tensor("float32[3,2]{...}"), bias}, attrs)[0],
      tensor("float32[0,2]{}")));
}

TEST(Dense, RefusesOperandsThatDoNotFit) {
  const auto run = [](const char* x, const char* bias, const char* addend) {
    run_op("Dense", {tensor(x), tensor("float32[3,2]{...}"), tensor(bias), tensor(addend)},
           DenseOptions{.has_bias = true, .has_addend = true}.to_attrs());
  };
  const char* const pair = "float32[2]{...}";
  EXPECT_TRUE(refuses([&] { run("float32[1,4]{...}", pair, pair); }, "width 3"));
  EXPECT_TRUE(refuses([&] { run("float32[1,3]{...}", "float32[3]{...}", pair); }, "bias"));
  EXPECT_TRUE(refuses([&] { run("float32[1,3]{...}", pair, "float32[4,2]{...}"); }, "[4,2]"));
}

}  // namespace
}  // namespace fuseline::ops
