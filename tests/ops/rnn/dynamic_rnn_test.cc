#include <limits>
#include <random>

#include "core/memory_budget.h"
#include "ops/invoke.h"
#include "ops/rnn/plain_layers.h"
#include "support/tensors.h"

namespace fuseline::ops {
namespace {

using kernels::Activation;
using test::close;
using test::refuses;
using test::run_op;

struct Sizes {
  std::int64_t batch;
  std::int64_t steps;
  std::int64_t input;
  std::int64_t units;
};

// A layer with random operands for whatever its options ask for.
template <typename Options>
struct Layer {
  static constexpr bool kIsLstm = std::is_same_v<Options, LstmOptions>;
  static constexpr std::string_view kOp = kIsLstm ? "DynamicLSTM" : "DynamicGRU";

  std::vector<Tensor> run() const { return run_op(kOp, in.list(), options.to_attrs()); }

  void expect_plain_answers() const {
    const std::vector<Tensor> expected = plain::run_layer(options, in, h_width, c_width);
    test::for_each_simd_target([&] {
      const std::vector<Tensor> found = run();
      ASSERT_EQ(found.size(), expected.size());
      for (std::size_t i = 0; i < found.size(); ++i) {
        EXPECT_TRUE(close(found[i], expected[i])) << "output " << i;
      }
    });
  }

  Options options;
  plain::Operands in;
  std::int64_t h_width;
  std::int64_t c_width;
};

class RecurrentTest : public ::testing::Test {
 protected:
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random_() % (most - least + 1));
  }
  bool coin() { return between(0, 1) == 1; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Tensor floats(const Shape& shape, double scale = 1) {
    Tensor tensor = Tensor::uninitialized(DType::kFloat32, shape);
    for (float& value : tensor.mutable_data<float>()) value = scale * between(-999, 999) / 999;
    return tensor;
  }
  Tensor ints(DType dtype, const Shape& shape, std::int64_t least, std::int64_t most) {
    std::vector<std::int64_t> values(shape.element_count());
    for (std::int64_t& value : values) value = between(least, most);
    return from_ints(dtype, shape, values);
  }

  Sizes random_sizes() {
    const std::int64_t batch = one_of({0, 1, 1, 2, 3, 5, 7, 13, 70});
    if (batch == 70) return {batch, between(1, 4), between(1, 3), between(1, 5)};
    return {batch, between(0, 12), between(1, 9), one_of({1, 3, 8, 16, 17, 21})};
  }

  void randomize(SequenceOptions& options) {
    for (bool* flag :
         {&options.time_major, &options.output_time_major, &options.mask_time_major,
          &options.reverse, &options.has_lengths, &options.has_mask, &options.repeat_output,
          &options.has_initial_h, &options.broadcast_state, &options.input_projected}) {
      *flag = coin();
    }
    if (coin()) return;
    options.gate_activation =
        one_of({Activation::kHardSigmoidFifth, Activation::kHardSigmoidSixth});
    options.candidate_activation = one_of({Activation::kRelu, Activation::kLinear});
  }

  template <typename Options>
  Layer<Options> common_layer(const Options& options, const Sizes& sizes, std::int64_t h_width) {
    constexpr bool kIsLstm = Layer<Options>::kIsLstm;
    Layer<Options> layer{options, {}, h_width, kIsLstm ? sizes.units : 0};
    const auto by_step = [&](bool time_major) {
      return time_major ? Shape{sizes.steps, sizes.batch} : Shape{sizes.batch, sizes.steps};
    };
    const std::int64_t columns = (kIsLstm ? 4 : 3) * sizes.units;
    const std::int64_t rows = (options.input_projected ? 0 : sizes.input) + h_width;
    Shape x_shape = by_step(options.time_major);
    x_shape.push_back(options.input_projected ? columns : sizes.input);
    plain::Operands& in = layer.in;
    in.x = floats(x_shape);
    in.w = floats({rows, columns}, 1.5 / std::sqrt(rows));
    in.b = floats({columns});
    if (options.has_lengths) {
      const std::int64_t beyond = options.reverse ? 0 : 1;
      in.lengths = ints(one_of({DType::kInt32, DType::kInt64}), {sizes.batch}, -beyond,
                        sizes.steps + beyond);
    }
    if (options.has_mask) in.mask = ints(DType::kBool, by_step(options.mask_time_major), 0, 1);
    if (options.has_initial_h) in.initial_h = state(options, sizes, h_width);
    return layer;
  }

  Tensor state(const SequenceOptions& options, const Sizes& sizes, std::int64_t width) {
    const bool is_shared = options.broadcast_state && coin() && sizes.steps > 0;
    return floats({is_shared ? 1 : sizes.batch, width});
  }

  Layer<LstmOptions> lstm(const Sizes& sizes, const LstmOptions& options = {}) {
    auto layer =
        common_layer(options, sizes, options.has_projection ? between(1, 11) : sizes.units);
    if (options.has_initial_c) layer.in.initial_c = state(options, sizes, sizes.units);
    if (options.has_peepholes) layer.in.peepholes = floats({3, sizes.units});
    if (options.has_projection) layer.in.projection = floats({sizes.units, layer.h_width}, 0.4);
    return layer;
  }

  Layer<GruOptions> gru(const Sizes& sizes, const GruOptions& options = {}) {
    auto layer = common_layer(options, sizes, sizes.units);
    if (options.has_recurrent_bias) layer.in.recurrent_bias = floats({3 * sizes.units});
    if (options.has_update_scale)
      layer.in.update_scale = floats({sizes.steps, sizes.batch, 1}, 0.5);
    return layer;
  }

 private:
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): trials must repeat.
};

TEST_F(RecurrentTest, LstmMatchesAPlainLoopWhateverItsOptions) {
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    LstmOptions options;
    randomize(options);
    options.has_initial_c = coin();
    options.has_peepholes = coin();
    options.has_projection = coin();
    options.forget_bias = one_of({0.0F, 1.0F});
    options.cell_clip = one_of({LstmOptions::kNoClip, 0.6F});
    options.projection_clip = one_of({LstmOptions::kNoClip, 0.1F});
    options.output_activation =
        one_of({Activation::kTanh, Activation::kTanh, Activation::kSigmoid});
    lstm(random_sizes(), options).expect_plain_answers();
  }
}

TEST_F(RecurrentTest, OneInputForAllRowsGivesTheBitsOfItsCopies) {
  GruOptions options;
  options.has_update_scale = options.has_lengths = options.broadcast_input = true;
  Layer<GruOptions> layer = gru({.batch = 70, .steps = 5, .input = 3, .units = 9}, options);
  const Tensor one = floats({1, 5, 3});
  layer.in.x = run_op("Tile", {one, Tensor::vector({70, 1, 1})})[0];
  const Tensor expected = layer.run()[kOutputH];
  layer.in.x = one;
  EXPECT_TRUE(identical(layer.run()[kOutputH], expected));
  layer.options.broadcast_input = false;
  EXPECT_TRUE(refuses([&] { layer.run(); }, "scale of the update gate"));
}

TEST_F(RecurrentTest, GruMatchesAPlainLoopWhateverItsOptions) {
  for (int trial = 0; trial < 100; ++trial) {
    SCOPED_TRACE(trial);
    GruOptions options;
    randomize(options);
    options.has_update_scale = coin();
    options.update_admits = coin();
    options.has_recurrent_bias = coin();
    options.reset_after = coin();
    gru(random_sizes(), options).expect_plain_answers();
  }
}

TEST_F(RecurrentTest, WideLayersMatchAPlainLoopAsTheirRowsEnd) {
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    const Sizes sizes{between(1, 3), between(1, 6), 2, between(105, 150)};
    LstmOptions for_lstm;
    randomize(for_lstm);
    for_lstm.has_peepholes = coin();
    lstm(sizes, for_lstm).expect_plain_answers();
    GruOptions for_gru;
    randomize(for_gru);
    for_gru.reset_after = true;
    for_gru.has_recurrent_bias = coin();
    gru(sizes, for_gru).expect_plain_answers();
  }
}

TEST_F(RecurrentTest, AnInfiniteWeightOfAWideLayerOnlySaturatesItsGate) {
  LstmOptions options;
  options.has_initial_h = true;
  auto layer = lstm({1, 4, 1, 100}, options);
  layer.in.w.mutable_data<float>().back() = std::numeric_limits<float>::infinity();
  layer.in.initial_h.mutable_data<float>().back() = 1;
  layer.expect_plain_answers();
}

TEST_F(RecurrentTest, DoesNotDriftOverALongSequence) {
  LstmOptions remembering;
  remembering.forget_bias = 3;
  lstm({1, 2000, 4, 12}, remembering).expect_plain_answers();
  gru({1, 2000, 4, 12}).expect_plain_answers();
}

TEST_F(RecurrentTest, SaturatesOnHugeInputs) {
  auto layer = lstm({3, 6, 1, 19});
  layer.in.x = floats(layer.in.x.shape(), 1e30);
  layer.expect_plain_answers();
}

TEST_F(RecurrentTest, ANanSpoilsOnlyItsOwnRowAndOnlyIfItIsLive) {
  LstmOptions options;
  options.has_lengths = true;
  auto layer = lstm({3, 4, 1, 5}, options);
  layer.in.lengths = Tensor::vector({4, 2, 4});
  layer.in.x.mutable_data<float>()[2] = layer.in.x.mutable_data<float>()[7] = std::nanf("");
  layer.expect_plain_answers();
}

TEST_F(RecurrentTest, AnInfiniteWeightTimesTheZeroStateIsNan) {
  auto layer = lstm({2, 1, 3, 5});
  layer.in.w.mutable_data<float>().back() = std::numeric_limits<float>::infinity();
  EXPECT_TRUE(std::isnan(layer.run()[kOutputH].data<float>().back()));
}

TEST_F(RecurrentTest, GivesARowTheSameBitsInAnyBatchAndOnAnyThreads) {
  const auto expect_same_bits = [](auto layer) {
    const Tensor whole = layer.run()[kOutputH];
    for (const int threads : {2, 3}) {
      ThreadPool pool(threads);
      Context context({.threads = &pool});
      const auto outputs =
          invoke(op_named(layer.kOp), context, layer.in.list(), layer.options.to_attrs());
      EXPECT_TRUE(identical(outputs[kOutputH], whole));
    }
    layer.in.x = layer.in.x.view(0, {1, whole.dim(1), layer.in.x.dim(2)});
    layer.in.mask = layer.in.mask.view(0, {1, whole.dim(1)});
    if (layer.options.has_initial_h)
      layer.in.initial_h = layer.in.initial_h.view(0, {1, whole.dim(2)});
    EXPECT_TRUE(identical(layer.run()[kOutputH], whole.view(0, {1, whole.dim(1), whole.dim(2)})));
  };
  LstmOptions masked_lstm;
  GruOptions masked_gru;
  masked_lstm.has_mask = masked_gru.has_mask = true;
  GruOptions keras_gru = masked_gru;
  keras_gru.reset_after = keras_gru.has_recurrent_bias = keras_gru.has_initial_h = true;
  // Threads take rows in the first two, and columns in the last.
  for (const Sizes& sizes : {Sizes{150, 9, 10, 30}, Sizes{9, 9, 10, 110}, Sizes{2, 9, 10, 600}}) {
    expect_same_bits(gru(sizes, keras_gru));
    expect_same_bits(lstm(sizes, masked_lstm));
    expect_same_bits(gru(sizes, masked_gru));
  }
}

TEST_F(RecurrentTest, CountsRowsWithNoStepsAgainstTheMemory) {
  const auto layer = gru({1'000'000, 0, 1, 1});
  const MemoryBudget budget(20'000'000, "memory");
  EXPECT_TRUE(refuses([&] { layer.run(); }, "limit", ErrorCode::kResourceExhausted));
}

TEST_F(RecurrentTest, RefusesOperandsThatDoNotFit) {
  LstmOptions options;
  options.has_lengths = options.has_mask = options.has_initial_h = options.has_initial_c = true;
  options.has_peepholes = options.reverse = options.needs_steps = true;
  const auto good = lstm({2, 3, 4, 5}, options);
  const auto refuses_with = [&](Tensor plain::Operands::* operand, std::string_view value,
                                std::string_view words) {
    auto layer = good;
    layer.in.*operand = test::tensor(value);
    return refuses([&] { layer.run(); }, words);
  };
  using In = plain::Operands;
  EXPECT_TRUE(refuses_with(&In::x, "float32[2,3,5]{...}", "input of width 4"));
  EXPECT_TRUE(refuses_with(&In::x, "float32[2,4]{...}", "input sequence"));
  EXPECT_TRUE(refuses_with(&In::x, "float32[2,0,4]{}", "at least one step"));
  EXPECT_TRUE(refuses_with(&In::w, "float32[9,21]{...}", "4 gates"));
  EXPECT_TRUE(refuses_with(&In::w, "float32[4,20]{...}", "state of width 5"));
  EXPECT_TRUE(refuses_with(&In::b, "float32[19]{...}", "bias"));
  EXPECT_TRUE(refuses_with(&In::peepholes, "float32[2,5]{...}", "peepholes"));
  EXPECT_TRUE(refuses_with(&In::lengths, "int32[3]{1, 1, 1}", "lengths"));
  EXPECT_TRUE(refuses_with(&In::lengths, "int32[2]{1, 4}", "[0, 3], but it is 4"));
  EXPECT_TRUE(refuses_with(&In::lengths, "int32[2]{-1, 3}", "[0, 3], but it is -1"));
  EXPECT_TRUE(refuses_with(&In::mask, "bool[1,3]{true, true, true}", "mask"));
  EXPECT_TRUE(refuses_with(&In::initial_h, "float32[1,5]{...}", "initial state h"));
  EXPECT_TRUE(refuses_with(&In::initial_c, "float32[2,4]{...}", "initial state c"));
}

TEST_F(RecurrentTest, StopsAtTheDeadline) {
  const auto layer = gru({1, 100, 4, 8});
  Context context({.timeout_seconds = 1e-9});
  EXPECT_TRUE(refuses([&] { invoke(op_named(layer.kOp), context, layer.in.list()); }, "",
                      ErrorCode::kDeadlineExceeded));
}

}  // namespace
}  // namespace fuseline::ops
