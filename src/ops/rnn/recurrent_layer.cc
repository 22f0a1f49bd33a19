#include "ops/rnn/recurrent_layer.h"

#include <utility>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/operand_checks.h"
#include "ops/weights/narrowing.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::ops {
namespace {

template <typename T>
kernels::BySequence<T> by_sequence(T* data, const kernels::Sequences& sequences, std::int64_t width,
                                   bool time_major) {
  if (time_major) return {data, width, sequences.batch * width};
  return {data, sequences.steps * width, width};
}

Shape batch_and_steps(const kernels::Sequences& sequences, bool time_major) {
  if (time_major) return {sequences.steps, sequences.batch};
  return {sequences.batch, sequences.steps};
}

}  // namespace

RecurrentLayer::RecurrentLayer(const SequenceOptions& options, const RecurrentPositions& at,
                               const CellKind& kind)
    : options_(options),
      kind_(kind),
      at_(at),
      weights_at_{at.w, at.b, at.peepholes, at.projection, at.recurrent_bias} {
  std::erase(weights_at_, kNoOperand);
}

Types RecurrentLayer::infer(const OperandTypes& in) const {
  const Type& x = in[0];
  if (x.dtype != DType::kFloat32) refuse_unsupported(x.dtype);
  Dim batch = x.dim(options_.time_major ? 1 : 0);
  for (const int state : {at_.initial_h, at_.initial_c}) {
    if (state < 0 || !options_.broadcast_input) continue;
    const std::optional<Dims> both = broadcast(Dims{batch}, Dims{in[state].dim(0)});
    batch = both ? both->front() : Dim();
  }
  if (at_.update_scale >= 0) batch = in[at_.update_scale].dim(1);
  const Dim steps = x.dim(options_.time_major ? 0 : 1);
  const Dim columns = in[1].dim(1);
  const Dim units = columns.is_known() ? Dim(columns.value() / kind_.gates) : Dim();
  const Dim width = at_.projection >= 0 ? in[at_.projection].dim(1) : units;
  const Type h(x.dtype, Dims{batch, width});
  Types types{Type(x.dtype, options_.output_time_major ? Dims{steps, batch, width}
                                                       : Dims{batch, steps, width}),
              h, h};
  if (kind_.has_c) types.emplace_back(x.dtype, Dims{batch, units});
  return types;
}

void RecurrentLayer::map_axes(const OperandTypes& /*in*/, AxisMap& map) const {
  const AxisMap::Label rows = map.new_label();
  const AxisMap::Label steps = at_.mask >= 0 ? map.new_label() : AxisMap::kNoLabel;
  const auto mark_sequence = [&](Place place, bool time_major, bool broadcasts = false) {
    map.mark(place, {.label = rows, .axis = time_major ? 1 : 0, .broadcasts = broadcasts});
    if (at_.mask >= 0) map.mark(place, {steps, time_major ? 0 : 1});
  };
  mark_sequence(In(0), options_.time_major, options_.broadcast_input);
  if (at_.update_scale >= 0) mark_sequence(In(at_.update_scale), /*time_major=*/true);
  mark_sequence(Out(kOutputH), options_.output_time_major);
  for (int i = kFinalH; i < map.result_count(); ++i) map.mark(Out(i), {rows});
  if (at_.lengths >= 0) map.mark(In(at_.lengths), {rows});
  for (const int state : {at_.initial_h, at_.initial_c}) {
    if (state >= 0) map.mark(In(state), {.label = rows, .broadcasts = options_.broadcast_state});
  }
  if (at_.mask < 0) return;
  mark_sequence(In(at_.mask), options_.mask_time_major);
  const bool ends_in_zeros = !options_.reverse && !options_.repeat_output;
  map.pass_over(steps, at_.mask, 0, ends_in_zeros ? kLastOutput : -1);
  map.need_elements();
}

void RecurrentLayer::lower(const OperandTypes& in, WeightPacker& packer) {
  std::vector<Tensor> weights;
  for (const int position : weights_at_) {
    if (!in[position].constant.defined()) return;
    weights.push_back(in[position].constant);
  }
  try {
    cell_ = make_cell(weights, choose_formats(weights, packer));
  } catch (const Error& error) {
    // Weights that do not fit are for run() to refuse: this node may never run.
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return;
  }
  for (kernels::SharedWeights* packed : cell_->packed_weights()) packer.adopt(*packed);
  for (const int position : weights_at_) packer.release(position);
}

void RecurrentLayer::run(Call& call) const {
  const kernels::Cell* cell = cell_.get();
  std::unique_ptr<kernels::Cell> cell_for_this_call;
  if (cell == nullptr) {
    std::vector<Tensor> weights;
    weights.reserve(weights_at_.size());
    for (const int position : weights_at_) weights.push_back(call[position]);
    check_weights(weights);
    cell_for_this_call = make_cell(weights, {});
    cell = cell_for_this_call.get();
  }

  const Tensor& x = call[0];
  expect_rank(x, 3, "the input sequence");
  const std::int64_t width = cell->widths().x;
  FL_CHECK(x.dim(2) == width, "the weights {} need an input of width {}, but its shape is {}",
           call[1].shape(), width, x.shape());
  kernels::Sequences sequences{.batch = batch_of(call),
                               .steps = x.dim(options_.time_major ? 0 : 1),
                               .reverse = options_.reverse,
                               .repeat_output = options_.repeat_output,
                               .repeat_initial_h = options_.repeat_initial_h};
  FL_CHECK(sequences.steps > 0 || !options_.needs_steps,
           "the input sequence needs at least one step, but its shape is {}", x.shape());
  sequences.x = by_sequence(x.data<float>().data(), sequences, width, options_.time_major);
  if (x.dim(options_.time_major ? 1 : 0) != sequences.batch)
    sequences.x = {sequences.x.data, 0, width};
  if (at_.update_scale >= 0) {
    const Tensor& scale = call[at_.update_scale];
    expect_shape(scale, {sequences.steps, sequences.batch, 1}, "the scale of the update gate");
    sequences.update_scales =
        by_sequence(scale.data<float>().data(), sequences, 1, /*time_major=*/true);
  }
  Tensor lengths;
  if (at_.lengths >= 0) {
    lengths = checked_lengths(call[at_.lengths], sequences);
    sequences.lengths = lengths.data<std::int64_t>().data();
  }
  if (at_.mask >= 0) sequences.mask = checked_mask(call[at_.mask], sequences);
  if (at_.initial_h >= 0) {
    sequences.initial_h =
        checked_state(call[at_.initial_h], sequences, cell->widths().h, "the initial state h");
  }
  if (at_.initial_c >= 0) {
    sequences.initial_c =
        checked_state(call[at_.initial_c], sequences, cell->widths().c, "the initial state c");
  }
  allocate_outputs(call, *cell, sequences);
  kernels::run_sequences(call.context(), *cell, sequences);
}

std::int64_t RecurrentLayer::check_weights(std::span<const Tensor> weights) const {
  const Tensor& w = weights[0];
  expect_rank(w, 2, "the weights");
  FL_CHECK(w.dim(1) > 0 && w.dim(1) % kind_.gates == 0,
           "the weights need columns for {} gates of one size, but their shape is {}", kind_.gates,
           w.shape());
  expect_shape(weights[1], {w.dim(1)}, "the bias");
  std::int64_t h_width = w.dim(1) / kind_.gates;
  if (at_.projection >= 0) {
    const Tensor& projection = weights.back();
    FL_CHECK(projection.rank() == 2 && projection.dim(0) == h_width && projection.dim(1) > 0,
             "the projection must be a matrix of {} rows, but its shape is {}", h_width,
             projection.shape());
    h_width = projection.dim(1);
  }
  FL_CHECK(options_.input_projected ? w.dim(0) == h_width : w.dim(0) >= h_width,
           "the rows of the weights {} do not fit a state of width {}", w.shape(), h_width);
  return h_width;
}

// Each matrix is judged by itself: a few raw features may well feed a wide state.
kernels::CellFormats RecurrentLayer::choose_formats(std::span<const Tensor> weights,
                                                    WeightPacker& packer) const {
  const std::int64_t h_width = check_weights(weights);
  const Precision precision = packer.precision();
  std::string reasons;
  const auto format_for = [&](const kernels::MatrixView& matrix, std::string_view role) {
    if (matrix.rows == 0) return kernels::WeightFormat::kFloat32;
    if (precision == Precision::kExact) return lossless_format(matrix);
    if (const std::optional<std::string> reason = reason_to_stay_wide(precision, matrix)) {
      reasons += fmt::format("{}{}: {}", reasons.empty() ? "" : "; ", role, *reason);
      return kernels::WeightFormat::kFloat32;
    }
    return narrow_format(precision);
  };
  const kernels::MatrixView w = matrix_of(weights[0]);
  kernels::CellFormats formats{
      .input = format_for(w.slice_rows(0, w.rows - h_width), "input"),
      .state = format_for(w.slice_rows(w.rows - h_width, h_width), "state")};
  if (at_.projection >= 0) formats.projection = format_for(matrix_of(weights.back()), "projection");
  packer.keep_wide(std::move(reasons));
  return formats;
}

std::int64_t RecurrentLayer::batch_of(const Call& call) const {
  const std::int64_t batch = call[0].dim(options_.time_major ? 1 : 0);
  if (batch != 1 || !options_.broadcast_input) return batch;
  for (const int other : {at_.update_scale, at_.initial_h, at_.initial_c}) {
    if (other < 0 || call[other].rank() < 2) continue;
    if (const std::int64_t rows = call[other].dim(call[other].rank() - 2); rows != 1) return rows;
  }
  return 1;
}

Tensor RecurrentLayer::checked_lengths(const Tensor& lengths,
                                       const kernels::Sequences& sequences) const {
  expect_shape(lengths, {sequences.batch}, "the sequence lengths");
  Tensor wide = as_int64(lengths);
  if (!options_.reverse) return wide;
  for (const std::int64_t length : wide.data<std::int64_t>()) {
    FL_CHECK(length >= 0 && length <= sequences.steps,
             "the length of a sequence to reverse must be in [0, {}], but it is {}",
             sequences.steps, length);
  }
  return wide;
}

kernels::BySequence<const bool> RecurrentLayer::checked_mask(
    const Tensor& mask, const kernels::Sequences& sequences) const {
  Shape shape = batch_and_steps(sequences, options_.mask_time_major);
  if (mask.rank() == 3) shape.push_back(1);
  expect_shape(mask, shape, "the mask");
  return by_sequence(mask.data<bool>().data(), sequences, 1, options_.mask_time_major);
}

kernels::ConstRows RecurrentLayer::checked_state(const Tensor& state,
                                                 const kernels::Sequences& sequences,
                                                 std::int64_t width, std::string_view role) const {
  // It is the first step that spreads one row over the batch.
  const bool is_shared =
      options_.broadcast_state && sequences.steps > 0 && state.rank() == 2 && state.dim(0) == 1;
  expect_shape(state, {is_shared ? 1 : sequences.batch, width}, role);
  return {state.data<float>().data(), is_shared ? 0 : width};
}

void RecurrentLayer::allocate_outputs(Call& call, const kernels::Cell& cell,
                                      kernels::Sequences& sequences) const {
  const auto allocate = [&](int output, Shape shape, std::int64_t width) -> float* {
    if (!call.wants(output)) return nullptr;
    shape.push_back(width);
    return call.allocate(output, DType::kFloat32, std::move(shape)).mutable_data<float>().data();
  };
  const std::int64_t h = cell.widths().h;
  const std::int64_t c = cell.widths().c;
  const bool time_major = options_.output_time_major;
  sequences.outputs = by_sequence(allocate(kOutputH, batch_and_steps(sequences, time_major), h),
                                  sequences, h, time_major);
  sequences.final_h = {allocate(kFinalH, {sequences.batch}, h), h};
  sequences.last_output = {allocate(kLastOutput, {sequences.batch}, h), h};
  if (kind_.has_c) sequences.final_c = {allocate(kFinalC, {sequences.batch}, c), c};
}

}  // namespace fuseline::ops
