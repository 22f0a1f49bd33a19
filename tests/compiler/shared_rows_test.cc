// Computing once what all rows share changes no answer and no refusal.

#include <array>
#include <random>

#include "core/memory_budget.h"
#include "core/tensor_values.h"
#include "graph/evaluator.h"
#include "graph/text.h"
#include "passes/batching/row_plan.h"
#include "passes/pipeline.h"
#include "runtime/executor.h"
#include "support/random_graphs.h"
#include "support/tensors.h"

namespace fuseline {
namespace {

using test::close;
using test::tensor;
using Tensors = std::vector<Tensor>;

enum class Rows : std::uint8_t { kEqual, kNearlyEqual, kUnrelated };

// Numbers are from 0 to 4. Nearly equal rows differ in one element of one row.
Tensor draw_rows(DType dtype, const Shape& shape, Rows kind, std::mt19937& random) {
  const std::int64_t width = shape.element_count(1, shape.rank());
  std::vector<double> values(shape.element_count());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const bool is_copy = i >= width && kind != Rows::kUnrelated;
    values[i] = is_copy ? values[i - width] : static_cast<double>(random() % 64) / 16;
  }
  if (kind == Rows::kNearlyEqual) {
    double& odd = values[random() % values.size()];
    odd += odd < 2 ? 1 : -1;
  }
  if (dtype != DType::kString) return from_doubles(dtype, shape, values);
  constexpr std::array<std::string_view, 4> kTexts{"", "a", "b c", "c a b a"};
  std::vector<std::string_view> texts;
  texts.reserve(values.size());
  for (const double value : values) texts.push_back(kTexts[static_cast<int>(value)]);
  return Tensor::from<std::string_view>(texts, shape);
}

Tensors draw_inputs(const ir::Graph& graph, std::int64_t rows, std::mt19937& random) {
  constexpr std::array kKinds{Rows::kEqual, Rows::kEqual, Rows::kNearlyEqual, Rows::kUnrelated};
  const auto length = static_cast<std::int64_t>(1 + random() % 4);
  Tensors inputs;
  for (const ir::Value* input : graph.root().arguments()) {
    Shape shape;
    for (const ir::Dim size : *input->type().shape) {
      shape.push_back(size.is_known() ? size.value() : shape.rank() == 0 ? rows : length);
    }
    inputs.push_back(draw_rows(input->type().dtype, shape, kKinds[random() % 4], random));
  }
  return inputs;
}

class SharingModel {
 public:
  explicit SharingModel(std::string_view text, bool fuse = false)
      : saved_(ir::parse(text)), executor_(plan_of(text, fuse)) {}

  const ir::Graph& saved() const { return *saved_; }

  Tensors run(Tensors inputs, const Context::Options& options = {}) const {
    Context context(options);
    Tensors outputs(executor_.plan().root.results.size());
    executor_.run(context, inputs, outputs);
    return outputs;
  }

  // Whether it answers as the plain evaluator does with the saved graph, or both refuse.
  ::testing::AssertionResult agrees(const Tensors& inputs) const {
    Context context;
    Tensors wanted;
    try {
      wanted = ir::evaluate(*saved_, inputs, context);
    } catch (const Error& error) {
      return test::refuses([&] { run(inputs); }, "", error.code());
    }
    const Tensors found = run(inputs);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (auto same = close(found[i], wanted[i], 1e-4, 1e-4); !same) return same;
    }
    return ::testing::AssertionSuccess();
  }

 private:
  static runtime::Plan plan_of(std::string_view text, bool fuse) {
    std::unique_ptr<ir::Graph> graph = ir::parse(text);
    if (fuse) passes::optimize(*graph);
    std::vector<ir::RowPlan> row_plans = passes::plan_rows(*graph);
    ops::WeightStore store;
    runtime::Plan plan = runtime::make_plan(std::move(graph), store);
    plan.row_plans = std::move(row_plans);
    return plan;
  }

  std::unique_ptr<ir::Graph> saved_;
  runtime::Executor executor_;
};

// %wide takes 4000 bytes for each row. With room for two rows, a call of more must have shared it.
constexpr std::string_view kWidened = R"(
    %wide = Tile(%user, int32[2]{1, 500})
    %total = Sum(%wide, int32[]{1}) {keep_dims=true}
    %y = Mul(%total, %item)
    yield %y })";

bool shares(const std::string& start, const Tensors& inputs) {
  const SharingModel model(start + std::string(kWidened));
  EXPECT_TRUE(model.agrees(inputs)) << start;
  const auto run_in_little_room = [&] { model.run(inputs, {.memory_limit = 8000}); };
  return !test::refuses(run_in_little_room, "", ErrorCode::kResourceExhausted);
}

TEST(SharedRows, ComputesEqualRowsOnce) {
  const std::string start = "(%user: float32[?,2], %item: float32[?,1]) {";
  const Tensor items = tensor("float32[3,1]{1, 2, 3}");
  EXPECT_TRUE(shares(start, {tensor("float32[3,2]{1, 2, 1, 2, 1, 2}"), items}));
  EXPECT_FALSE(shares(start, {tensor("float32[3,2]{1, 2, 1, 2, 1, 3}"), items}));
  EXPECT_FALSE(shares(start, {tensor("float32[3,2]{0, 2, -0.0, 2, 0, 2}"), items}));
}

TEST(SharedRows, FindsEqualFieldsInAWideInput) {
  const std::string start =
      "(%all: float32[?,4]) { %user, %item = Split(int32[]{1}, %all) {num_split=2}";
  EXPECT_TRUE(shares(start, {tensor("float32[3,4]{1, 2, 3, 4, 1, 2, 5, 6, 1, 2, 7, 8}")}));
  EXPECT_FALSE(shares(start, {tensor("float32[3,4]{1, 2, 3, 4, 1, 0, 5, 6, 1, 2, 7, 8}")}));
}

TEST(SharedRows, ComputesWhatTheGraphTilesOnce) {
  for (const char* rows : {"1", "?"}) {
    const std::string start = fmt::format(R"ir((%one: float32[{},2], %item: float32[?,1]) {{
        %user = TileBySizes(%one, %item) {{sizes="size(1,0), 1"}})ir",
                                          rows);
    EXPECT_TRUE(shares(start, {tensor("float32[1,2]{1, 2}"), tensor("float32[3,1]{1, 2, 3}")}));
  }
}

TEST(SharedRows, SharesSomeColumnsOfAnOpThatServesSeveral) {
  EXPECT_TRUE(shares(R"((%a: string[?,2], %b: string[?,1]) {
      %i, %j = HashIds(%a, %b) {buckets=[9, 9]}
      %user = Cast(%i) {DstT=float32}
      %item = Cast(%j) {DstT=float32})",
                     {tensor(R"(string[3,2]{"a", "b", "a", "b", "a", "b"})"),
                      tensor(R"(string[3,1]{"a", "b", "c"})")}));
}

TEST(SharedRows, DrawsForEachRow) {
  const SharingModel model(R"((%x: float32[?,2]) {
      %shape = Shape(%x)
      %noise = RandomUniform(%shape) {dtype=float32}
      %y = AddV2(%x, %noise)
      yield %y })");
  const Tensor y = model.run({Tensor::zeros(DType::kFloat32, {2, 2})})[0];
  EXPECT_FALSE(close(y.view(0, {2}), y.view(2, {2}), 0, 0));
}

TEST(SharedRows, RefusesInTheTermsOfTheBatch) {
  const SharingModel model(R"((%a: float32[?,?], %b: float32[?,?]) {
      %y = AddV2(%a, %b)
      yield %y })");
  const Tensors inputs{Tensor::zeros(DType::kFloat32, {5, 2}),
                       Tensor::zeros(DType::kFloat32, {5, 3})};
  EXPECT_TRUE(test::refuses([&] { model.run(inputs); }, "[5,2]"));

  const SharingModel checked(R"ir((%x: float32[?,2]) {
      %rows = Sizes(%x) {scalar=true, sizes="size(0,0)"}
      %few = Less(%rows, int32[]{3})
      Assert(%few)
      %y = Neg(%x)
      yield %y })ir");
  EXPECT_TRUE(test::refuses([&] { checked.run({inputs[0]}); }, "assert"));
}

TEST(SharedRows, KeepsTheAnswersAndRefusalsOfRandomGraphs) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  for (int i = 0; i < 6000; ++i) {
    const std::string text = test::random_graph(random);
    const SharingModel model(text);
    for (int trial = 0; trial < 2; ++trial) {
      const auto rows = static_cast<std::int64_t>(2 + random() % 3);
      ASSERT_TRUE(model.agrees(draw_inputs(model.saved(), rows, random))) << text;
    }
  }
}

// The scores take 12800 bytes for each row, and the heads lie in front of the batch.
constexpr std::string_view kWideLayers = R"ir((%x: float32[?,40,8], %user: float32[?,40,8]) {
      %keys = Tanh(%user)
      %both = ConcatV2(%x, %keys, int32[]{0})
      %others = ConcatV2(%keys, %x, int32[]{0})
      %scores = BatchMatMulV2(%both, %others) {adj_y=true}
      %ones = OnesLike(%scores)
      %shifted = AddV2(%scores, %ones)
      %weights = Softmax(%shifted)
      %tops = Max(%weights, int32[]{2})
      %sizes = Shape(%weights)
      %doubled = AddV2(%keys, %keys)
      %y = Cumsum(%tops, int32[]{0})
      yield %y, %sizes, %doubled })ir";

TEST(RowBlocks, NeverHoldAWideValueForTheWholeBatch) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  const SharingModel model(kWideLayers);
  for (const Rows user : {Rows::kEqual, Rows::kUnrelated}) {
    const Tensors inputs{draw_rows(DType::kFloat32, {301, 40, 8}, Rows::kUnrelated, random),
                         draw_rows(DType::kFloat32, {301, 40, 8}, user, random)};
    EXPECT_TRUE(model.agrees(inputs));
    const MemoryBudget budget(2 << 20, "the test's");
    EXPECT_EQ(model.run(inputs)[0].shape(), Shape({602, 40}));
  }
}

constexpr std::array<std::string_view, 5> kRankers{
    kWideLayers,
    // Lookups, a recurrent layer in time-major order, attention and a tower.
    R"((%history: int32[?,5], %user: float32[?,40], %item: int32[?], %price: float32[?,3]) {
      %steps = GatherV2(float32[4,16]{...}, %history, int32[]{0})
      %all, %h, %last = DynamicGRU(%steps, float32[32,48]{...}, float32[48]{...})
          {output_time_major=true}
      %keys = Transpose(%all, int32[3]{1, 0, 2})
      %query = GatherV2(float32[4,16]{...}, %item, int32[]{0})
      %row = ExpandDims(%query, int32[]{1})
      %scores = BatchMatMulV2(%row, %keys) {adj_y=true}
      %weights = Softmax(%scores)
      %pooled = BatchMatMulV2(%weights, %keys)
      %flat = Squeeze(%pooled) {squeeze_dims=[1]}
      %joined = ConcatV2(%query, %user, %price, %h, %flat, int32[]{1})
      %sums = MatMul(%joined, float32[91,200]{...})
      %y = Relu(%sums)
      yield %y, %all })",
    // Sparse tensors, whose indices and limits count on from row to row.
    R"((%a: string[?], %b: string[?,2]) {
      %indices, %words, %shape = StringSplitV2(%a, string[]{" "})
      %ids = StringToHashBucketFast(%words) {num_buckets=7}
      %padded = SparseToDense(%indices, %shape, %ids, int64[]{-1})
      %kept, %limits = PresentValues(%b, string[]{""})
      %crossed, %ends = CrossIds(%kept, %limits, %b)
          {input_count=[2], is_dense=[0, 1], buckets=[11], key=[5]}
      %splits = ConcatV2(int64[1]{0}, %ends, int32[]{0})
      yield %indices, %shape, %padded, %crossed, %ends, %splits })",
    // A loop that captures one input and carries the other, and row numbers.
    R"ir((%x: float32[?,70], %k: float32[?,70], %at: int32[?]) {
      %n, %y = While(int32[]{0}, %x) (%i, %a) {
        %go = Less(%i, int32[]{3})
        yield %go
      } (%i, %a) {
        %j = AddV2(%i, int32[]{1})
        %b = Sub(%a, %k)
        yield %j, %b
      }
      %batch = Sizes(%x) {scalar=true, sizes="size(0,0)"}
      %rows = Range(int32[]{0}, %batch, int32[]{1})
      %pairs = Pack(%rows, %at) {axis=1}
      %picked = GatherNd(%y, %pairs)
      %product = Mul(%y, %k)
      yield %picked, %pairs, %product })ir",
    // What mixes the rows, and a check of each.
    R"((%x: float32[?,3], %ids: int32[?,1]) {
      %fits = Less(%ids, int32[]{3})
      %all_fit = All(%fits, int32[2]{0, 1})
      Assert(%all_fit)
      %lengths = Squeeze(%ids)
      %twice = AddV2(%lengths, %lengths)
      %running = Cumsum(%x, int32[]{0})
      %y = Mul(%running, %x)
      yield %y, %twice })",
};

TEST(SharedRows, KeepsTheAnswersOfRankersOnAnyNumberOfThreads) {
  std::mt19937 random(11);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  ThreadPool threads(3);
  for (const std::string_view text : kRankers) {
    const SharingModel model(text, /*fuse=*/true);
    for (int trial = 0; trial < 45; ++trial) {
      const Tensors inputs = draw_inputs(model.saved(), trial % 3 == 0 ? 260 : 3, random);
      ASSERT_TRUE(model.agrees(inputs)) << text;
      if (test::refuses([&] { model.run(inputs); }, "assert")) continue;
      const Tensors alone = model.run(inputs);
      const Tensors together = model.run(inputs, {.threads = &threads});
      for (std::size_t i = 0; i < alone.size(); ++i) {
        ASSERT_TRUE(close(together[i], alone[i], 0, 0)) << text;
      }
    }
  }
}

}  // namespace
}  // namespace fuseline
