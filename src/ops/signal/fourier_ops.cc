// tf.signal's fft, rfft and their inverses.

#include <array>

#include "core/complex.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/invoke.h"
#include "ops/math/axis_split.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/signal/transform_rows.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

enum class Direction : std::uint8_t { kForward, kInverse };

void load_rows(const auto* elements, RowStarts starts, std::int64_t count, auto* pairs) {
  for (std::int64_t i = 0; i < count; ++i) pairs[i] = load_pair(elements + i, starts);
}

void store_rows(const auto* pairs, std::int64_t count, auto* elements, RowStarts starts) {
  for (std::int64_t i = 0; i < count; ++i) store_pair(pairs[i], elements + i, starts);
}

// The complex transforms along the axes [first, last), which count from the last axis.
class AxisTransforms {
 public:
  AxisTransforms(Direction direction, int first, int last)
      : direction_(direction), first_(first), last_(last) {}

  void plan(int k, Dim points) { plans_[k].lower(points); }

  Tensor of(const Context& context, Tensor values) const {
    visit(ComplexTypes{}, values.dtype(), [&]<typename T>() {
      for (int k = first_; k < last_ && values.size() > 0; ++k) {
        values = along_axis<T>(context, values, k);
      }
    });
    return values;
  }

 private:
  template <typename T>
  Tensor along_axis(const Context& context, const Tensor& values, int k) const {
    const AxisSplit split = AxisSplit::of(values.shape(), values.rank() - 1 - k);
    std::optional<FourierPlan> unplanned;
    const FourierPlan& plan = plans_[k].get(split.length, unplanned);
    Tensor result = context.allocate(values.dtype(), values.shape());
    const T* const in = values.data<T>().data();
    T* const out = result.mutable_data<T>().data();
    // The inverse is the forward transform read backwards, and scaled.
    const bool is_inverse = direction_ == Direction::kInverse;
    const RowPair scale = is_inverse ? 1 / static_cast<double>(split.length) : 1;
    const auto start_of = [&](std::int64_t row) {
      return row / split.inner * split.length * split.inner + row % split.inner;
    };
    const auto transform = [&](std::int64_t row, std::int64_t other, RowBuffers own) {
      const RowStarts starts{start_of(row), start_of(other)};
      for (std::int64_t i = 0; i < split.length; ++i) {
        own.signal[i] = load_pair(in + i * split.inner, starts);
      }
      plan.forward(own.signal, own.spectrum, own.scratch);
      for (std::int64_t i = 0; i < split.length; ++i) {
        const std::int64_t bin = is_inverse && i > 0 ? split.length - i : i;
        store_pair(own.spectrum[bin] * scale, out + i * split.inner, starts);
      }
    };
    transform_rows(context, plan, split.outer * split.inner, transform);
    return result;
  }

  Direction direction_;
  int first_;
  int last_;
  std::array<PlanAhead<FourierPlan>, 3> plans_;
};

// Over the last one, two or three axes of complex numbers.
class ComplexTransform final : public Op {
 public:
  ComplexTransform(Direction direction, int axes) : axes_(axes), transforms_(direction, 0, axes) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(ComplexTypes{}, in[0].dtype);
    return only(in[0].layout());
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - axes_);
  }

  void lower(const OperandTypes& in, WeightPacker& /*packer*/) override {
    for (int k = 0; k < axes_; ++k) transforms_.plan(k, in[0].dim(-1 - k));
  }

  void run(Call& call) const override {
    expect_min_rank(call[0], axes_, "input");
    call.output() = transforms_.of(call.context(), call[0]);
  }

 private:
  int axes_;
  AxisTransforms transforms_;
};

// Over the last one, two or three axes, of which it reads only as much as `fft_length` takes. The
// last axis of a spectrum holds only its first half.
class RealTransform final : public Op {
 public:
  RealTransform(Direction direction, int axes)
      : is_forward_(direction == Direction::kForward),
        axes_(axes),
        other_axes_(direction, 1, axes) {}

  Types infer(const OperandTypes& in) const override {
    Type out(result_dtype(in[0].dtype));
    if (in[0].rank() < axes_) return only(out);
    Dims sizes = lengths_in(in[1]);
    if (is_forward_) sizes.back() = sizes.back().is_known() ? bins_of(sizes.back().value()) : Dim();
    out.shape = joined(dims_between(in[0], 0, in[0].rank() - axes_), sizes);
    return only(out);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - axes_);
  }

  void lower(const OperandTypes& in, WeightPacker& /*packer*/) override {
    const Dims lengths = lengths_in(in[1]);
    plan_.lower(lengths.back());
    for (int k = 1; k < axes_; ++k) other_axes_.plan(k, lengths[axes_ - 1 - k]);
  }

  void run(Call& call) const override {
    Context& context = call.context();
    Tensor input = call[0];
    expect_min_rank(input, axes_, "input");
    expect_shape(call[1], {axes_}, "fft_length");
    const Shape lengths = per_axis_ints(call[1], "fft_length");
    const std::int64_t points = lengths.back();
    const int last = input.rank() - 1;
    Shape read = input.shape();
    Shape shape = input.shape();
    for (int k = 0; k < axes_; ++k) {
      const int axis = last - k;
      const std::int64_t length = lengths[axes_ - 1 - k];
      FL_CHECK(length >= 0, "expected an fft_length of 0 or more, found {}", length);
      read[axis] = k == 0 && !is_forward_ ? length / 2 + 1 : length;
      shape[axis] = k == 0 && is_forward_ ? bins_of(length) : length;
      FL_CHECK(input.dim(axis) == 0 || input.dim(axis) >= read[axis],
               "an fft_length of {} takes {} numbers on axis {}, but the input has shape {}",
               length, read[axis], axis, input.shape());
    }
    const DType dtype = result_dtype(input.dtype());
    if (input.size() == 0 || shape.element_count() == 0) {
      call.output() = context.zeros(dtype, shape);
      return;
    }
    if (axes_ > 1 && read != input.shape()) {
      input = invoke("Slice"_op, context,
                     {input, context.zeros(DType::kInt64, {read.rank()}),
                      Tensor::vector<std::int64_t>(read.dims())})[0];
    }
    std::optional<RealFourierPlan> unplanned;
    const RealFourierPlan& plan = plan_.get(points, unplanned);
    Tensor result = context.allocate(dtype, shape);
    visit(WideFloatTypes{}, is_forward_ ? input.dtype() : dtype, [&]<typename T>() {
      is_forward_ ? forward<T>(context, plan, input, result)
                  : inverse<T>(context, plan, other_axes_.of(context, input), result);
    });
    call.output() = is_forward_ ? other_axes_.of(context, std::move(result)) : std::move(result);
  }

 private:
  Dims lengths_in(const Type& fft_length) const {
    Dims lengths = elements_or_unknown(fft_length).value_or(Dims());
    if (std::ssize(lengths) != axes_) return Dims(axes_);
    for (Dim& length : lengths) length = as_size(length);
    return lengths;
  }

  static std::int64_t bins_of(std::int64_t points) { return points == 0 ? 0 : points / 2 + 1; }

  DType result_dtype(DType input) const {
    return is_forward_ ? complex_dtype(input) : part_dtype(input);
  }

  template <typename T>
  static void forward(const Context& context, const RealFourierPlan& plan, const Tensor& input,
                      Tensor& result) {
    const std::int64_t width = input.shape().back();
    const T* const in = input.data<T>().data();
    std::complex<T>* const out = result.mutable_data<std::complex<T>>().data();
    const auto transform = [&](std::int64_t row, std::int64_t other, RowBuffers own) {
      load_rows(in, {row * width, other * width}, plan.points(), own.samples());
      plan.forward(own.samples(), own.spectrum, own.scratch);
      store_rows(own.spectrum, plan.bins(), out, {row * plan.bins(), other * plan.bins()});
    };
    transform_rows(context, plan, input.size() / width, transform);
  }

  template <typename T>
  static void inverse(const Context& context, const RealFourierPlan& plan, const Tensor& input,
                      Tensor& result) {
    const std::int64_t width = input.shape().back();
    const std::complex<T>* const in = input.data<std::complex<T>>().data();
    T* const out = result.mutable_data<T>().data();
    const auto transform = [&](std::int64_t row, std::int64_t other, RowBuffers own) {
      load_rows(in, {row * width, other * width}, plan.bins(), own.spectrum);
      plan.inverse(own.spectrum, own.samples(), own.scratch);
      store_rows(own.samples(), plan.points(), out, {row * plan.points(), other * plan.points()});
    };
    transform_rows(context, plan, input.size() / width, transform);
  }

  bool is_forward_;
  int axes_;
  PlanAhead<RealFourierPlan> plan_;
  AxisTransforms other_axes_;
};

constexpr OpTraits kOfComplex{.operands = {"input"}};
constexpr OpTraits kOfReal{.operands = {"input", "fft_length"}};

const OpFamily kFourierFamily{
    "signal",
    {
        define<ComplexTransform, Direction::kForward, 1>("FFT"_op, kOfComplex),
        define<ComplexTransform, Direction::kForward, 2>("FFT2D"_op, kOfComplex),
        define<ComplexTransform, Direction::kForward, 3>("FFT3D"_op, kOfComplex),
        define<ComplexTransform, Direction::kInverse, 1>("IFFT"_op, kOfComplex),
        define<ComplexTransform, Direction::kInverse, 2>("IFFT2D"_op, kOfComplex),
        define<ComplexTransform, Direction::kInverse, 3>("IFFT3D"_op, kOfComplex),
        define<RealTransform, Direction::kForward, 1>("RFFT"_op, kOfReal),
        define<RealTransform, Direction::kForward, 2>("RFFT2D"_op, kOfReal),
        define<RealTransform, Direction::kForward, 3>("RFFT3D"_op, kOfReal),
        define<RealTransform, Direction::kInverse, 1>("IRFFT"_op, kOfReal),
        define<RealTransform, Direction::kInverse, 2>("IRFFT2D"_op, kOfReal),
        define<RealTransform, Direction::kInverse, 3>("IRFFT3D"_op, kOfReal),
    }};

}  // namespace
}  // namespace fuseline::ops
