#include "ops/rnn/cudnn_layout.h"

#include <algorithm>
#include <array>

#include "kernels/matrix.h"
#include "ops/choices.h"
#include "ops/index_operands.h"

namespace fuseline::ops {
namespace {

using CudnnMode = CudnnOptions::Mode;

constexpr std::array kCudnnModes{"lstm", "gru", "rnn_tanh", "rnn_relu"};
constexpr std::array kCudnnInputs{"linear_input", "skip_input", "auto_select"};
constexpr std::array kCudnnDirections{"unidirectional", "bidirectional"};

int gates_of(CudnnMode mode) {
  if (mode == CudnnMode::kLstm) return 4;
  return mode == CudnnMode::kGru ? 3 : 1;
}

CudnnCell cell_without_weights(const CudnnOptions& options) {
  if (options.mode == CudnnMode::kLstm) return {LstmOptions()};
  if (options.mode == CudnnMode::kGru) {
    GruOptions gru;
    gru.reset_after = true;
    return {gru};
  }
  SimpleRnnOptions simple;
  if (options.mode == CudnnMode::kRelu) simple.candidate_activation = kernels::Activation::kRelu;
  return {simple};
}

}  // namespace

CudnnOptions CudnnOptions::read(AttrReader& attrs) {
  const CudnnOptions options{
      .mode = read_choice_or_first<Mode>(attrs, "rnn_mode", kCudnnModes),
      .input = read_choice_or_first<Input>(attrs, "input_mode", kCudnnInputs),
      .directions = 1 + read_choice_or_first<int>(attrs, "direction", kCudnnDirections),
      .projection = attrs.get<std::int64_t>("num_proj", 0)};
  FL_CHECK(options.projection == 0 || (options.projection > 0 && options.mode == Mode::kLstm),
           "attribute num_proj must be 0, or positive for an LSTM, but is {}", options.projection);
  return options;
}

CudnnLayout::CudnnLayout(const CudnnOptions& options, std::int64_t layers, std::int64_t units,
                         std::int64_t input_width)
    : options_(options),
      gates_(gates_of(options.mode)),
      units_(units),
      output_width_(options.projection > 0 ? options.projection : units),
      skips_input_(options.input == CudnnOptions::Input::kSkip ||
                   (options.input == CudnnOptions::Input::kSkipIfAsWide && input_width == units)) {
  FL_CHECK(layers > 0 && units > 0 && input_width > 0,
           "expected at least one layer, unit and input, but found {}, {} and {}", layers, units,
           input_width);
  FL_CHECK(output_width_ <= units, "expected a projection of at most {} units, but found {}", units,
           output_width_);
  FL_CHECK(!skips_input_ || input_width == units,
           "skip_input needs an input as wide as the {} units, but its width is {}", units,
           input_width);
  first_columns_ = skips_input_ ? 0 : input_width;
  cell_count_ = checked_product(layers, options.directions);
  size_ = checked_sum(matrices_before(cell_count_),
                      checked_product(checked_product(cell_count_, 2 * gates_), units));
}

std::int64_t CudnnLayout::input_columns(std::int64_t cell) const {
  return cell < options_.directions ? first_columns_
                                    : checked_product(output_width_, options_.directions);
}

std::int64_t CudnnLayout::matrices_size(std::int64_t cell) const {
  const std::int64_t columns =
      checked_product(gates_, checked_sum(input_columns(cell), output_width_));
  return checked_product(units_, checked_sum(columns, output_width_ < units_ ? output_width_ : 0));
}

std::int64_t CudnnLayout::matrices_before(std::int64_t cell) const {
  const std::int64_t in_first_layer = std::min<std::int64_t>(cell, options_.directions);
  return checked_sum(checked_product(in_first_layer, matrices_size(0)),
                     checked_product(cell - in_first_layer, matrices_size(options_.directions)));
}

std::int64_t CudnnLayout::matrix_count() const {
  return bias_count() + (output_width_ < units_ ? cell_count_ : 0);
}

Shape CudnnLayout::shape_of(std::int64_t piece) const {
  if (piece >= matrix_count()) return {units_};
  const std::int64_t per_cell = matrix_count() / cell_count_;
  const std::int64_t place = piece % per_cell;
  if (place == 2 * gates_) return {output_width_, units_};
  return {units_, place < gates_ ? input_columns(piece / per_cell) : output_width_};
}

CudnnCell CudnnLayout::cell(const Context& context, const Tensor& params,
                            std::int64_t index) const {
  const float* matrix = params.data<float>().data() + matrices_before(index);
  const auto take_transposed = [&](std::int64_t rows, std::int64_t columns,
                                   kernels::MutableRows to) {
    kernels::copy_matrix(kernels::MatrixView::row_major(matrix, rows, columns).transposed(), to);
    matrix += rows * columns;
  };
  // The fused LSTM has its gates in the order i, c, f, o.
  const auto column_of = [&](std::int64_t gate) {
    constexpr std::array kLstmOrder{0, 2, 1, 3};
    return units_ * (options_.mode == CudnnMode::kLstm ? kLstmOrder.at(gate) : gate);
  };

  CudnnCell cell = cell_without_weights(options_);
  const bool is_skipped = skips_input_ && index < options_.directions;
  const std::int64_t inputs = is_skipped ? units_ : input_columns(index);
  cell.w = context.zeros(DType::kFloat32, {inputs + output_width_, gates_ * units_});
  const kernels::MutableRows w{cell.w.mutable_data<float>().data(), gates_ * units_};
  for (std::int64_t gate = 0; gate < gates_; ++gate) {
    if (!is_skipped) take_transposed(units_, inputs, w.from(0, column_of(gate)));
    for (std::int64_t i = 0; is_skipped && i < units_; ++i) w[i][column_of(gate) + i] = 1;
  }
  for (std::int64_t gate = 0; gate < gates_; ++gate) {
    take_transposed(units_, output_width_, w.from(inputs, column_of(gate)));
  }
  if (output_width_ < units_) {
    cell.projection = context.allocate(DType::kFloat32, {units_, output_width_});
    take_transposed(output_width_, units_,
                    {cell.projection.mutable_data<float>().data(), output_width_});
  }

  // Only a GRU's reset gate tells the state's bias from the input's.
  const float* bias =
      params.data<float>().data() + matrices_before(cell_count_) + index * 2 * gates_ * units_;
  const bool is_gru = options_.mode == CudnnMode::kGru;
  cell.b = context.zeros(DType::kFloat32, {gates_ * units_});
  if (is_gru) cell.recurrent_bias = context.zeros(DType::kFloat32, cell.b.shape());
  for (Tensor* sum : {&cell.b, is_gru ? &cell.recurrent_bias : &cell.b}) {
    for (std::int64_t i = 0; i < gates_ * units_; ++i) {
      sum->mutable_data<float>()[column_of(i / units_) + i % units_] += *bias++;
    }
  }
  return cell;
}

}  // namespace fuseline::ops
