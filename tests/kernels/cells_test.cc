// The cells alone, so that they are tested wherever the kernels build. tests/ops/rnn has the
// options.

#include <array>
#include <cmath>

#include "core/tensor_values.h"
#include "kernels/gru_cell.h"
#include "kernels/lstm_cell.h"
#include "kernels/simple_cell.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

constexpr std::int64_t kSteps = 6;
constexpr std::int64_t kInput = 3;
// The first row goes on alone.
constexpr std::array<std::int64_t, 3> kLengths{kSteps, 2, 3};
constexpr std::int64_t kBatch = kLengths.size();

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

// Gives a unit's next h from its gates' two shares, which lie `units` apart, and may change its c.
using PlainUnit = float (*)(const float* x, const float* h, std::int64_t units, float old_h,
                            float& c);

float lstm_unit(const float* x, const float* h, std::int64_t units, float /*old_h*/, float& c) {
  const auto sum = [&](int gate) { return x[gate * units] + h[gate * units]; };
  c = sigmoid(sum(2)) * c + sigmoid(sum(0)) * std::tanh(sum(1));
  return sigmoid(sum(3)) * std::tanh(c);
}

float gru_unit(const float* x, const float* h, std::int64_t units, float old_h, float& /*c*/) {
  const float kept = sigmoid(x[units] + h[units]);
  return kept * old_h + (1 - kept) * std::tanh(x[2 * units] + sigmoid(x[0] + h[0]) * h[2 * units]);
}

float simple_unit(const float* x, const float* h, std::int64_t /*units*/, float /*old_h*/,
                  float& /*c*/) {
  return std::tanh(*x + *h);
}

struct Problem {
  Problem(std::int64_t units, std::int64_t gates)
      : units(units),
        x(random_matrix(kSteps * kBatch, kInput)),
        weights(random_matrix(kInput + units, gates * units)),
        bias(random_matrix(1, gates * units)) {
    for (float& weight : weights.mutable_data<float>())
      weight /= std::sqrt(static_cast<float>(units));
  }

  Tensor plain_final_h(PlainUnit unit) const {
    Tensor h = Tensor::zeros(DType::kFloat32, {kBatch, units});
    std::vector<float> c(h.size());
    const MatrixView w = view_of(weights);
    for (std::int64_t t = 0; t < kSteps; ++t) {
      const Tensor of_x =
          plain_product(view_of(x).slice_rows(t * kBatch, kBatch), w.slice_rows(0, kInput), bias);
      const Tensor of_h =
          plain_product(view_of(h), w.slice_rows(kInput, units), Tensor::scalar(0.0F));
      for (std::int64_t i = 0; i < h.size(); ++i) {
        if (t >= kLengths[i / units]) continue;
        const std::int64_t at = i / units * w.columns + i % units;
        float& state = h.mutable_data<float>()[i];
        state = unit(&of_x.data<float>()[at], &of_h.data<float>()[at], units, state, c[i]);
      }
    }
    return h;
  }

  // Of the first `rows` rows.
  Tensor final_h(const Cell& cell, std::int64_t rows, int threads) const {
    Tensor h = Tensor::zeros(DType::kFloat32, {rows, units});
    ThreadPool pool(threads);
    run_sequences(Context({.threads = &pool}), cell,
                  {.batch = rows,
                   .steps = kSteps,
                   .x = {x.data<float>().data(), kInput, kBatch * kInput},
                   .lengths = kLengths.data(),
                   .final_h = {h.mutable_data<float>().data(), units}});
    return h;
  }

  std::int64_t units;
  Tensor x;
  Tensor weights;
  Tensor bias;
};

constexpr std::pair<WeightFormat, double> kTolerances[] = {
    {WeightFormat::kFloat32, 1e-5}, {WeightFormat::kFloat16, 1e-3}, {WeightFormat::kInt8, 2e-2}};

template <typename MakeCell>
void expect_plain_answers(std::int64_t gates, PlainUnit unit, const MakeCell& make_cell) {
  // One block, several, so many that two threads share them and a sum is cut in two, and more tasks
  // than threads.
  for (const std::int64_t units : {21, 110, 530, 810}) {
    SCOPED_TRACE(units);
    const Problem problem(units, gates);
    const Tensor expected = problem.plain_final_h(unit);
    test::for_each_simd_target([&] {
      for (const auto& [format, tolerance] : kTolerances) {
        if (format != WeightFormat::kFloat32 && units > 530) continue;
        const auto cell = make_cell(view_of(problem.weights), problem.bias.data<float>().data(),
                                    CellFormats{format, format});
        const Tensor found = problem.final_h(cell, kBatch, 1);
        EXPECT_TRUE(test::close(found, expected, 1e-4, tolerance));
        EXPECT_TRUE(identical(problem.final_h(cell, kBatch, 2), found));
        EXPECT_TRUE(identical(problem.final_h(cell, 1, 1), found.view(0, {1, units})));
      }
    });
  }
}

TEST(LstmCell, AgreesWithAPlainLoop) {
  expect_plain_answers(4, lstm_unit,
                       [](const MatrixView& weights, const float* bias, CellFormats formats) {
                         return LstmCell({.gates = weights, .bias = bias, .formats = formats});
                       });
}

TEST(GruCell, AgreesWithAPlainLoop) {
  expect_plain_answers(
      3, gru_unit, [](const MatrixView& weights, const float* bias, CellFormats formats) {
        return GruCell({.gates = weights, .bias = bias, .reset_after = true, .formats = formats});
      });
}

TEST(SimpleCell, AgreesWithAPlainLoop) {
  expect_plain_answers(1, simple_unit,
                       [](const MatrixView& weights, const float* bias, CellFormats formats) {
                         return SimpleCell({.matrix = weights, .bias = bias, .formats = formats});
                       });
}

}  // namespace
}  // namespace fuseline::kernels
