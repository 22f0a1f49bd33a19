#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "core/tensor_values.h"
#include "ops/rnn/recurrent_options.h"

// The pseudocode of recurrent_options.h, in double precision, one row at a time.
namespace fuseline::ops::plain {

using Vector = std::vector<double>;

// An operand that is not defined is absent.
struct Operands {
  Tensor x;
  Tensor w;
  Tensor b;
  Tensor lengths;
  Tensor mask;
  Tensor initial_h;
  Tensor initial_c;
  Tensor peepholes;
  Tensor projection;
  Tensor recurrent_bias;
  Tensor update_scale;

  std::vector<Tensor> list() const {
    std::vector<Tensor> present{x,           w,         b,         lengths,    mask,
                                initial_h,   initial_c, peepholes, projection, recurrent_bias,
                                update_scale};
    std::erase_if(present, [](const Tensor& operand) { return !operand.defined(); });
    return present;
  }
};

struct State {
  Vector h;
  Vector c;
  double update_scale = 1;  // Of the step that is being taken.
};

inline double activate(kernels::Activation activation, double x) {
  switch (activation) {
    case kernels::Activation::kRelu: return std::max(x, 0.0);
    case kernels::Activation::kSigmoid: return 1 / (1 + std::exp(-x));
    case kernels::Activation::kTanh: return std::tanh(x);
    case kernels::Activation::kHardSigmoidFifth: return std::clamp(x / 5 + 0.5, 0.0, 1.0);
    case kernels::Activation::kHardSigmoidSixth: return std::clamp(x / 6 + 0.5, 0.0, 1.0);
    default: return x;
  }
}

// v times the rows of w from `first` on, plus the bias if it is defined.
inline Vector times(const Vector& v, const Tensor& w, std::int64_t first, const Tensor& bias = {}) {
  const std::int64_t columns = w.dim(1);
  Vector result = bias.defined() ? to_doubles(bias) : Vector(columns);
  double* sums = result.data();
  const float* row = w.data<float>().data() + first * columns;
  for (const double factor : v) {
    for (std::int64_t n = 0; n < columns; ++n) sums[n] += factor * *row++;
  }
  return result;
}

inline Vector input_share(const SequenceOptions& options, const Operands& in, const Vector& x) {
  if (!options.input_projected) return times(x, in.w, 0, in.b);
  Vector sums = to_doubles(in.b);
  std::transform(x.begin(), x.end(), sums.begin(), sums.begin(), std::plus());
  return sums;
}

inline void step(const LstmOptions& options, const Operands& in, const Vector& x, State& state) {
  const std::int64_t units = std::ssize(state.c);
  const Vector from_x = input_share(options, in, x);
  const Vector from_h = times(state.h, in.w, in.w.dim(0) - std::ssize(state.h));
  const Vector peepholes = options.has_peepholes ? to_doubles(in.peepholes) : Vector(3 * units);
  Vector h(units);
  for (std::int64_t u = 0; u < units; ++u) {
    double& c = state.c[u];
    const auto sum = [&](int gate) { return from_x[gate * units + u] + from_h[gate * units + u]; };
    const auto gate = [&](double value, int peephole) {
      return activate(options.gate_activation, value + peepholes[peephole * units + u] * c);
    };
    c = gate(sum(2) + options.forget_bias, 1) * c +
        gate(sum(0), 0) * activate(options.candidate_activation, sum(1));
    c = std::clamp<double>(c, -options.cell_clip, options.cell_clip);
    h[u] = gate(sum(3), 2) * activate(options.output_activation, c);
  }
  state.h = options.has_projection ? times(h, in.projection, 0) : h;
  if (!options.has_projection) return;
  for (double& value : state.h) {
    value = std::clamp<double>(value, -options.projection_clip, options.projection_clip);
  }
}

inline void step(const GruOptions& options, const Operands& in, const Vector& x, State& state) {
  const std::int64_t units = std::ssize(state.h);
  const Vector from_x = input_share(options, in, x);
  const Vector from_h = times(state.h, in.w, in.w.dim(0) - units, in.recurrent_bias);
  const auto gate = [&](std::int64_t at) {
    return activate(options.gate_activation, from_x[at] + from_h[at]);
  };
  Vector reset_h = state.h;
  for (std::int64_t u = 0; u < units; ++u) reset_h[u] *= gate(u);
  const Vector from_reset_h = times(reset_h, in.w, in.w.dim(0) - units, in.recurrent_bias);
  for (std::int64_t u = 0; u < units; ++u) {
    const std::int64_t at = 2 * units + u;
    const double share = options.reset_after ? gate(u) * from_h[at] : from_reset_h[at];
    const double candidate = activate(options.candidate_activation, from_x[at] + share);
    const double update = gate(units + u) * state.update_scale;
    const double kept = options.update_admits ? 1 - update : update;
    state.h[u] = kept * state.h[u] + (1 - kept) * candidate;
  }
}

inline Vector row_of(const Tensor& tensor, std::int64_t row, std::int64_t width) {
  if (!tensor.defined()) return Vector(width);
  return to_doubles(tensor.view(row * width % tensor.size(), {width}));
}

// All of the op's outputs. A GRU has no c, so its `c_width` is 0.
template <typename Options>
std::vector<Tensor> run_layer(const Options& options, const Operands& in, std::int64_t h_width,
                              std::int64_t c_width) {
  const std::int64_t batch = in.x.dim(options.time_major ? 1 : 0);
  const std::int64_t steps = in.x.dim(options.time_major ? 0 : 1);
  Vector outputs(batch * steps * h_width);
  Vector final_h;
  Vector last_output;
  Vector final_c;
  for (std::int64_t row = 0; row < batch; ++row) {
    State state{row_of(in.initial_h, row, h_width), row_of(in.initial_c, row, c_width)};
    Vector output(h_width);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t t = options.reverse ? steps - 1 - i : i;
      const auto at = [&](bool time_major) {
        return time_major ? t * batch + row : row * steps + t;
      };
      if ((!options.has_lengths || t < to_ints(in.lengths)[row]) &&
          (!options.has_mask || in.mask.data<bool>()[at(options.mask_time_major)])) {
        if (in.update_scale.defined()) state.update_scale = in.update_scale.data<float>()[at(true)];
        step(options, in, row_of(in.x, at(options.time_major), in.x.dim(2)), state);
        output = state.h;
      } else if (!options.repeat_output) {
        output = Vector(h_width);
      }
      std::copy(output.begin(), output.end(), &outputs[at(options.output_time_major) * h_width]);
    }
    final_h.insert(final_h.end(), state.h.begin(), state.h.end());
    last_output.insert(last_output.end(), output.begin(), output.end());
    final_c.insert(final_c.end(), state.c.begin(), state.c.end());
  }
  const Shape shape =
      options.output_time_major ? Shape{steps, batch, h_width} : Shape{batch, steps, h_width};
  std::vector<Tensor> results{from_doubles(DType::kFloat32, shape, outputs),
                              from_doubles(DType::kFloat32, {batch, h_width}, final_h),
                              from_doubles(DType::kFloat32, {batch, h_width}, last_output)};
  if (c_width > 0) results.push_back(from_doubles(DType::kFloat32, {batch, c_width}, final_c));
  return results;
}

}  // namespace fuseline::ops::plain
