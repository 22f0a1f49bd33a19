// The matrix product and the recurrent layers, on one thread. FLOP/s counts the products alone.

#include <benchmark/benchmark.h>

#include <cmath>
#include <vector>

#include "core/denormals.h"
#include "kernels/gru_cell.h"
#include "kernels/lstm_cell.h"
#include "kernels/matmul.h"

namespace fuseline::kernels {
namespace {

// Values in (-scale, scale) with no pattern that matters.
class Floats {
 public:
  Floats(std::int64_t rows, std::int64_t columns, float scale = 1)
      : tensor_(Tensor::uninitialized(DType::kFloat32, {rows, columns})) {
    for (std::int64_t i = 0; i < tensor_.size(); ++i) {
      data()[i] = scale * static_cast<float>(i * 7919 % 2003 - 1001) / 1002;
    }
  }

  float* data() { return tensor_.mutable_data<float>().data(); }
  MatrixView view() { return MatrixView::row_major(data(), tensor_.dim(0), tensor_.dim(1)); }

 private:
  Tensor tensor_;
};

void count_multiply_adds(benchmark::State& state, std::int64_t each_run) {
  state.counters["FLOP"] = {2.0 * each_run, benchmark::Counter::kIsIterationInvariantRate};
}

void dense(benchmark::State& state, WeightFormat format) {
  const std::int64_t rows = state.range(0);
  const std::int64_t depth = state.range(1);
  const std::int64_t columns = state.range(2);
  Floats a(rows, depth);
  Floats bias(1, columns);
  Floats c(rows, columns);
  const PackedWeights b(Floats(depth, columns).view(), format);
  const Context context;
  const Product product{.rows = rows,
                        .a = {a.data(), depth},
                        .epilogue = {.bias = {bias.data(), 0}, .activation = Activation::kRelu},
                        .c = {c.data(), columns}};
  while (state.KeepRunning()) multiply(context, product, b);
  count_multiply_adds(state, rows * depth * columns);
}

void exact_int8(benchmark::State& state) {
  const std::int64_t rows = state.range(0);
  const std::int64_t depth = state.range(1);
  const std::int64_t columns = state.range(2);
  const std::vector<std::int8_t> a(rows * depth, -77);
  std::vector<std::int32_t> c(rows * columns);
  const PackedWeights b(Floats(depth, columns, 127).view(), WeightFormat::kExactInt8);
  const Context context;
  const ExactProduct product{.rows = rows, .a = {a.data(), depth}, .c = {c.data(), columns}};
  while (state.KeepRunning()) multiply_exactly(context, product, b);
  count_multiply_adds(state, rows * depth * columns);
}

void time_layer(benchmark::State& state, const Cell& cell) {
  const std::int64_t batch = state.range(0);
  const std::int64_t steps = state.range(1);
  const std::int64_t units = state.range(2);
  Floats x(batch * steps, units);
  Floats outputs(batch * steps, units);
  const Context context;
  const FlushDenormals flush;
  const Sequences sequences{.batch = batch,
                            .steps = steps,
                            .x = {x.data(), steps * units, units},
                            .outputs = {outputs.data(), steps * units, units}};
  while (state.KeepRunning()) run_sequences(context, cell, sequences);
  count_multiply_adds(state, batch * steps * 2 * units * cell.widths().gates);
}

void lstm(benchmark::State& state, WeightFormat format) {
  const std::int64_t units = state.range(2);
  Floats w(2 * units, 4 * units, 1 / std::sqrt(static_cast<float>(units)));
  Floats bias(1, 4 * units);
  time_layer(state,
             LstmCell({.gates = w.view(), .bias = bias.data(), .formats = {format, format}}));
}

void gru(benchmark::State& state, bool reset_after) {
  const std::int64_t units = state.range(2);
  Floats w(2 * units, 3 * units, 1 / std::sqrt(static_cast<float>(units)));
  Floats bias(1, 3 * units);
  time_layer(state, GruCell({.gates = w.view(), .bias = bias.data(), .reset_after = reset_after}));
}

void narrow_products(benchmark::internal::Benchmark* cases) {
  cases->Unit(benchmark::kMicrosecond)
      ->ArgsProduct({{1, 128}, {429}, {256}})
      ->ArgsProduct({{1, 300}, {64, 512}, {64, 512}})
      ->ArgsProduct({{1, 1024}, {1024}, {1024}});
}

void narrow_layers(benchmark::internal::Benchmark* cases) {
  cases->Unit(benchmark::kMicrosecond)
      ->ArgsProduct({{1, 32}, {100}, {64, 256}})
      ->ArgsProduct({{1, 32}, {50}, {128, 512}});
}

// Rows, depth, columns.
BENCHMARK_CAPTURE(dense, float32, WeightFormat::kFloat32)
    ->Unit(benchmark::kMicrosecond)
    ->ArgsProduct({{1, 2, 4, 8, 128}, {3200}, {64}})
    ->ArgsProduct({{1, 128}, {429}, {256}})
    ->ArgsProduct({{50, 6400}, {144}, {80}})
    ->ArgsProduct({{6400}, {40}, {1}})
    ->ArgsProduct({{1920}, {256}, {17}})
    ->ArgsProduct({{1, 128}, {36}, {36, 72}})
    ->ArgsProduct({{3, 50}, {100}, {200}})
    ->ArgsProduct({{1, 300}, {64, 512}, {64, 512}})
    ->ArgsProduct({{1, 1024}, {1024}, {1024}});
BENCHMARK_CAPTURE(dense, float16, WeightFormat::kFloat16)->Apply(narrow_products);
BENCHMARK_CAPTURE(dense, int8, WeightFormat::kInt8)->Apply(narrow_products);
BENCHMARK(exact_int8)->Apply(narrow_products);

// Batch, steps, and the width of both the input and the state.
BENCHMARK_CAPTURE(lstm, float32, WeightFormat::kFloat32)
    ->Unit(benchmark::kMicrosecond)
    ->ArgsProduct({{1, 32}, {100}, {64, 256}})
    ->ArgsProduct({{1, 32}, {50}, {96, 100, 128, 192, 200, 512}})
    ->ArgsProduct({{2, 3, 4, 48, 50}, {50}, {128}});
BENCHMARK_CAPTURE(lstm, float16, WeightFormat::kFloat16)->Apply(narrow_layers);
BENCHMARK_CAPTURE(lstm, int8, WeightFormat::kInt8)->Apply(narrow_layers);
BENCHMARK_CAPTURE(gru, reset_after, true)
    ->Unit(benchmark::kMicrosecond)
    ->ArgsProduct({{1, 32}, {50}, {128}});
BENCHMARK_CAPTURE(gru, reset_before, false)
    ->Unit(benchmark::kMicrosecond)
    ->ArgsProduct({{1, 128}, {50}, {36}});

}  // namespace
}  // namespace fuseline::kernels
