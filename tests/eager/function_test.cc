#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "compiler/internal.h"
#include "expectations.h"

namespace fuseline::test {
namespace {

FunctionOptions taking(std::vector<TypeSpec> specs) {
  return {.input_signature = std::move(specs)};
}

TEST(Function, FusesOneTraceForAllBatchSizes) {
  const Tensor weights = constant({{1.0, -1.0}, {2.0, 0.5}});
  const Function layer(
      [&](const Tensor& x) { return nn::relu(matmul(x, weights) + constant({0.5, 0.0})); },
      {.input_signature = {{TypeSpec::tensor({{-1, 2}}, DType::kFloat32, "x")}},
       .output_keys = {"y"}});
  EXPECT_TRUE(is(layer(constant({{1.0, 1.0}, {0.0, 2.0}})), "float32[2,2]{3.5, 0, 4.5, 1}"));
  EXPECT_TRUE(is(layer(zeros({0, 2})), "float32[0,2]{}"));
  EXPECT_EQ(layer.trace_count(), 1);
  EXPECT_EQ(layer.model().op_counts().at("Dense"), 1);
  EXPECT_FALSE(internal::batching_obstacle(layer.model()));
  EXPECT_TRUE(is(layer.model().run({{"x", zeros({1, 2})}}).at("y"), "float32[1,2]{0.5, 0}"));
  EXPECT_TRUE(refuses([&] { layer(zeros({1, 3})); }, "argument 'x'", ErrorCode::kBadType));
  EXPECT_TRUE(refuses([&] { layer(); }, "takes 1 arguments", ErrorCode::kBadType));
}

TEST(Function, TracesEachNewSignature) {
  const Function scaled([](const Tensor& x, double by) { return Value::List{x * by, size(x)}; });
  EXPECT_TRUE(is(scaled(constant({1.0, 2.0}), 2.0).items()[0], "float32[2]{2, 4}"));
  EXPECT_TRUE(is(scaled(constant({3.0, 4.0}), 2.0).items()[0], "float32[2]{6, 8}"));
  EXPECT_EQ(scaled.trace_count(), 1);
  EXPECT_TRUE(is(scaled(constant({3.0, 4.0}), -1.0).items()[0], "float32[2]{-3, -4}"));
  EXPECT_TRUE(is(scaled(constant(1.0), 2.0).items()[1], "int32[]{1}"));
  EXPECT_EQ(scaled.trace_count(), 3);
  EXPECT_TRUE(refuses([&] { scaled.model(); }, "3 traces", ErrorCode::kBadValue));
}

TEST(Function, RefusesWhatOnlyACallCanTell) {
  const auto tracing = [](void (*use)(const Tensor&)) {
    return [use] {
      const auto body = [use](const Tensor& x) {
        use(x);
        return x;
      };
      Function(body, taking({TypeSpec::tensor({{-1, 2}})})).model();
    };
  };
  EXPECT_TRUE(
      refuses(tracing([](const Tensor& x) { x.dim(0); }), "fuseline.shape", ErrorCode::kBadType));
  EXPECT_TRUE(
      refuses(tracing([](const Tensor& x) { x.size(); }), "fuseline.shape", ErrorCode::kBadType));
  EXPECT_TRUE(refuses(tracing([](const Tensor& x) { x.data<float>(); }), "fuseline.cond",
                      ErrorCode::kBadType));
  EXPECT_TRUE(refuses(tracing([](const Tensor& x) { x.view(0, {1}); }), "no elements",
                      ErrorCode::kBadType));
  tracing([](const Tensor& x) {
    EXPECT_EQ(x.dim(1), 2);
    EXPECT_EQ(subscript(shape(x), {1}).as<int>(), 2);
    std::thread([&] {
      EXPECT_TRUE(refuses([&] { exp(x); }, "another thread", ErrorCode::kBadType));
    }).join();
  })();
}

TEST(Function, KeepsASnapshotOfBorrowedMemory) {
  std::array<float, 2> memory{1, 2};
  const Tensor borrowed = Tensor::borrow(DType::kFloat32, {2}, memory.data());
  const Function shifted([&](const Tensor& x) { return x + borrowed; });
  shifted(zeros({2}));
  memory[0] = 9;
  EXPECT_TRUE(is(shifted(zeros({2})), "float32[2]{1, 2}"));
}

// The running sums of x while they are below 10, negated if there are more than two.
Value running_sums(const Tensor& x) {
  const Value steps = size(x);
  const Value::List last = while_loop(
      [&](const Value::List& v) { return less(v[0], steps) & less(v[1], 10); },
      [&](const Value::List& v) {
        const Value sum = v[1] + subscript(x, {v[0].as<Tensor>()});
        return Value::List{v[0] + 1, sum, v[2].as<TensorArray>().write(v[0], sum)};
      },
      {0, 0.0, TensorArray(DType::kFloat32, 0, {.dynamic_size = true})}, {.maximum_iterations = 4});
  Value sums = last[2].as<TensorArray>().stack();
  return cond(greater(last[0], 2), [&] { return -sums; }, [&] { return sums; });
}

TEST(Function, BranchesAndLoopsAsEagerCodeDoes) {
  const Function traced(running_sums, taking({TypeSpec::tensor({{-1}})}));
  const std::array<std::array<std::string_view, 2>, 2> cases{{
      {"float32[3]{4, 7, 1}", "float32[2]{4, 11}"},
      {"float32[5]{1, 1, 1, 1, 1}", "float32[4]{-1, -2, -3, -4}"},
  }};
  for (const auto& [given, expected] : cases) {
    EXPECT_TRUE(is(running_sums(tensor(given)), expected));
    EXPECT_TRUE(is(traced(tensor(given)), expected));
  }
}

TEST(Function, NeedsAnInvariantForAShapeThatChanges) {
  const auto doubling = [](const WhileLoopOptions& options) {
    return Function([options](const Tensor& x) {
      return while_loop([](const Value::List& v) { return less(size(v[0]), 4); },
                        [](const Value::List& v) { return Value::List{concat({v[0], v[0]}, 0)}; },
                        {x}, options)[0];
    });
  };
  const Tensor one = tensor("float32[1]{7}");
  EXPECT_TRUE(refuses([&] { doubling({})(one); }, "shape_invariants", ErrorCode::kBadValue));
  EXPECT_TRUE(is(doubling({.shape_invariants = {{TypeSpec::tensor({{-1}})}}})(one),
                 "float32[4]{7, 7, 7, 7}"));
}

TEST(Function, InlinesFunctionsAndModels) {
  const Function totals([](const RaggedTensor& rows) { return reduce_sum(rows, 1); },
                        taking({TypeSpec::ragged({{-1, -1}})}));
  const Model model = totals.model();
  const Function both(
      [&](const RaggedTensor& rows) {
        return totals(rows) + run(model, {{"input_0", rows * 10}}).at("output_0");
      },
      taking({TypeSpec::ragged({{-1, -1}})}));
  EXPECT_TRUE(is(both(ragged::constant({{1.0, 2.0}, {4.0, 0.0, 1.0}})), "float32[2]{33, 55}"));
}

}  // namespace
}  // namespace fuseline::test
