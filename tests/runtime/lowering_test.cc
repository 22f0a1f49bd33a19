#include "graph/evaluator.h"
#include "graph/text.h"
#include "runtime/executor.h"
#include "support/tensors.h"

namespace fuseline::runtime {
namespace {

std::int64_t constant_bytes(const Plan& plan) {
  std::int64_t total = 0;
  for (const Tensor& constant : plan.constants) {
    if (constant.bytes() != nullptr) total += constant.byte_size();
  }
  return total;
}

// Runs the plan, which has to give the answers of the graph.
std::unique_ptr<Executor> checked_executor(const std::string& text, std::string_view input,
                                           ops::WeightStore& store) {
  auto executor = std::make_unique<Executor>(make_plan(ir::parse(text), store));
  Context context;
  std::vector<Tensor> inputs{test::tensor(input)};
  const std::vector<Tensor> expected = ir::evaluate(*ir::parse(text), inputs, context);
  std::vector<Tensor> found(expected.size());
  executor->run(context, inputs, found);
  for (std::size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(test::close(found[i], expected[i]));
  return executor;
}

std::string graph_of(std::string_view input, std::string_view op) {
  return fmt::format("(%x: {}) {{\n%y = {}\nyield %y\n}}", input, op);
}

TEST(Lowering, KeepsOnlyThePackedFormOfWeights) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"float32[3,20]", "Dense(%x, float32[20,40]{...})"},
      {"float32[3,20]", "MatMul(%x, float32[2,20]{...}) {transpose_b=true}"},
      {"float16[3,20]", "MatMul(%x, float16[20,40]{...})"},
      {"bfloat16[2,3,20]", "BatchMatMulV2(%x, bfloat16[2,20,5]{...})"},
      {"float32[3,20]", "SparseMatMul(%x, bfloat16[20,5]{...})"},
      {"float32[3,4,5]", R"(Einsum(%x, float32[5,4,6]{...}) {equation="bhd,dhe->bhe"})"},
      {"float32[1,4,4,6]",
       R"(Conv2D(%x, float32[2,2,3,8]{...}) {strides=[1, 1, 1, 1], padding="SAME"})"}};
  for (const auto& [input, op] : cases) {
    SCOPED_TRACE(op);
    test::for_each_simd_target([&, &input = input, op = op] {
      ops::WeightStore store;
      const auto executor = checked_executor(graph_of(input, op), input + "{...}", store);
      EXPECT_EQ(constant_bytes(executor->plan()), 0);
      EXPECT_EQ(executor->plan().packed_weights.size(), 1);
    });
  }
}

TEST(Lowering, ListsTheWeightsOfARecurrentLayer) {
  ops::WeightStore store;
  const auto executor = checked_executor(R"((%x: float32[2,4,3]) {
    %y, %h, %last, %c = DynamicLSTM(%x, float32[8,20]{...}, float32[20]{...})
    yield %y
  })",
                                         "float32[2,4,3]{...}", store);
  EXPECT_EQ(constant_bytes(executor->plan()), 0);
  const std::vector<ops::NamedWeights>& listed = executor->plan().packed_weights;
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(listed[0].weights->layout(), kernels::PackedLayout::for_this_cpu(3, 20));
  EXPECT_EQ(listed[1].weights->layout(), kernels::PackedLayout::for_this_cpu(5, 20));
}

TEST(Lowering, KeepsASourceThatIsNeededToo) {
  ops::WeightStore store;
  const auto tied = checked_executor(R"((%x: float32[4,4]) {
    %w = float32[4,4]{...}
    %y = MatMul(%x, %w)
    %z = MatMul(%w, %w)
    yield %y, %z
  })",
                                     "float32[4,4]{...}", store);
  EXPECT_EQ(constant_bytes(tied->plan()), 64);
  EXPECT_EQ(tied->plan().packed_weights.size(), 1);

  for (const char* equation : {"ab,bc->a", "ab,bb->a"}) {
    const std::string op =
        fmt::format(R"(Einsum(%x, float32[4,4]{{...}}) {{equation="{}"}})", equation);
    const auto reduced = checked_executor(graph_of("float32[3,4]", op), "float32[3,4]{...}", store);
    EXPECT_TRUE(reduced->plan().packed_weights.empty());
  }
}

TEST(Lowering, UnpacksAFilterWhoseGroupsShowOnlyInTheCall) {
  ops::WeightStore store;
  checked_executor(
      graph_of("float32[1,4,4,c]",
               R"(Conv2D(%x, float32[2,2,3,8]{...}) {strides=[1, 1, 1, 1], padding="SAME"})"),
      "float32[1,4,4,6]{...}", store);
}

TEST(Lowering, SharesEqualWeightsBetweenPlans) {
  ops::WeightStore store;
  const auto weights_of = [&](std::string_view w) {
    const std::string text = graph_of("float32[n,2]", fmt::format("Dense(%x, {})", w));
    return make_plan(ir::parse(text), store).packed_weights.at(0).weights;
  };
  const kernels::SharedWeights first = weights_of("float32[2,1]{1, 2}");
  EXPECT_EQ(weights_of("float32[2,1]{1, 2}"), first);
  EXPECT_NE(weights_of("float32[2,1]{1, 3}"), first);
}

TEST(WeightStore, GivesBackAConstantFromItsPackedForm) {
  for (const char* type :
       {"float32[20,37]", "float32[20,2]", "float16[3,5,40]", "bfloat16[17,3]"}) {
    for (const bool transposed : {false, true}) {
      test::for_each_simd_target([&] {
        const Tensor expected = test::tensor(fmt::format("{}{{...}}", type));
        Tensor source = expected.clone();
        ops::WeightStore store;
        const std::shared_ptr<ops::StoredConstant> stored = store.keep(source);
        ops::WeightPacker packer(store);
        packer.pack(stored->get(), ops::MatrixStack::on_last_axes(source.shape(), transposed));
        EXPECT_FALSE(source.is_exclusive());
        std::move(packer).finish();
        EXPECT_TRUE(source.is_exclusive());

        const Tensor again = stored->get();
        EXPECT_TRUE(test::close(again, expected, 0, 0)) << type;
        EXPECT_EQ(stored->get().bytes(), again.bytes());
      });
    }
  }
}

}  // namespace
}  // namespace fuseline::runtime
