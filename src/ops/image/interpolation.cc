// The methods of tf.image.resize that have an op each. Positions are computed in float32, as in
// TensorFlow, since their rounding decides which pixels are read.

#include <algorithm>
#include <cmath>

#include "ops/image/resampling.h"
#include "ops/image/resize_op.h"
#include "ops/invoke.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Where the new pixels of one axis lie among the old ones.
struct PixelGrid {
  std::int64_t old_size;
  std::int64_t new_size;
  float step;
  float offset;  // Of a pixel's centre from its index.

  float from_edge(std::int64_t pixel) const { return (static_cast<float>(pixel) + offset) * step; }
  float source(std::int64_t pixel) const { return from_edge(pixel) - offset; }
  std::int64_t clamped(float pixel) const {
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(pixel), 0, old_size - 1);
  }
};

class Interpolation : public ResizeOp {
 public:
  explicit Interpolation(AttrReader& attrs, bool has_centres = true)
      : aligns_corners_(attrs.get<bool>("align_corners", false)),
        has_half_pixel_centres_(has_centres && attrs.get<bool>("half_pixel_centers", false)) {
    FL_CHECK(!aligns_corners_ || !has_half_pixel_centres_,
             "expected align_corners or half_pixel_centers, found both");
  }

 protected:
  bool aligns_corners() const { return aligns_corners_; }

  PixelGrid grid(const Tensor& images, const Shape& shape, int axis) const {
    const std::int64_t old_size = images.dim(axis);
    const std::int64_t new_size = shape[axis];
    const int ends = aligns_corners_ && old_size > 1 && new_size > 1 ? 1 : 0;
    return {old_size, new_size,
            static_cast<float>(old_size - ends) / static_cast<float>(new_size - ends),
            has_half_pixel_centres_ ? 0.5F : 0.0F};
  }

 private:
  bool aligns_corners_;
  bool has_half_pixel_centres_;
};

class ResizeNearestNeighbor final : public Interpolation {
 public:
  using Interpolation::Interpolation;

 private:
  DType result_dtype(DType images) const override { return images; }

  Tensor resize(const Call& call, const Tensor& images, const Shape& shape) const override {
    Context& context = call.context();
    Tensor result = images;
    // The axis that shrinks more goes first, so that no step is larger than both ends.
    const bool rows_first = shape[1] * images.dim(2) < shape[2] * images.dim(1);
    for (const int axis : {rows_first ? 1 : 2, rows_first ? 2 : 1}) {
      const PixelGrid pixels = grid(images, shape, axis);
      Tensor nearest = context.allocate(DType::kInt64, {pixels.new_size});
      std::int64_t pixel = 0;
      for (std::int64_t& source : nearest.mutable_data<std::int64_t>()) {
        const float place = pixels.from_edge(pixel++);
        source = pixels.clamped(aligns_corners() ? std::round(place) : place);
      }
      result = invoke("GatherV2"_op, context, {result, nearest, Tensor::scalar(axis)})[0];
    }
    return result;
  }
};

// As a + (b - a) * t, which weighted sums would not match: it keeps a flat region exactly flat.
class ResizeBilinear final : public Interpolation {
 public:
  using Interpolation::Interpolation;

 private:
  struct Between {
    std::int64_t before;
    std::int64_t after;
    float fraction;

    float mix(float a, float b) const { return a + (b - a) * fraction; }
  };

  static Between between(const PixelGrid& pixels, std::int64_t pixel) {
    const float place = pixels.source(pixel);
    const float whole = std::floor(place);
    return {pixels.clamped(whole), pixels.clamped(std::ceil(place)), place - whole};
  }

  Tensor resize(const Call& call, const Tensor& images, const Shape& shape) const override {
    if (shape == images.shape()) return images;
    const PixelGrid rows = grid(images, shape, 1);
    const PixelGrid columns = grid(images, shape, 2);
    BudgetedVector<Between> across(columns.new_size);
    for (std::int64_t x = 0; x < columns.new_size; ++x) across[x] = between(columns, x);

    Tensor result = call.context().allocate(DType::kFloat32, shape);
    const std::int64_t channels = shape[3];
    const std::int64_t old_row = columns.old_size * channels;
    const std::int64_t new_row = columns.new_size * channels;
    const auto fill_rows = [&](std::int64_t begin, std::int64_t end) {
      float* out = result.mutable_data<float>().data() + begin * new_row;
      for (std::int64_t row = begin; row < end; ++row) {
        const float* image = images.data<float>().data() + row / shape[1] * rows.old_size * old_row;
        const Between y = between(rows, row % shape[1]);
        const float* top = image + y.before * old_row;
        const float* bottom = image + y.after * old_row;
        for (const Between& x : across) {
          for (std::int64_t c = 0; c < channels; ++c) {
            const std::int64_t left = x.before * channels + c;
            const std::int64_t right = x.after * channels + c;
            *out++ = y.mix(x.mix(top[left], top[right]), x.mix(bottom[left], bottom[right]));
          }
        }
      }
    };
    call.threads().parallel_for(shape[0] * shape[1], 2 * static_cast<double>(new_row), fill_rows);
    return result;
  }
};

// Keys' cubic convolution. TensorFlow tabulates it, so positions are rounded to its table's steps.
Resampling bicubic(const PixelGrid& pixels) {
  constexpr float kSteps = 1024;
  // Without half-pixel centres the kernel is sharper, and the pixels at the edges repeat.
  const bool repeats_edges = pixels.offset == 0;
  const double a = repeats_edges ? -0.75 : -0.5;
  Resampling resampling;
  for (std::int64_t pixel = 0; pixel < pixels.new_size; ++pixel) {
    const float place = pixels.source(pixel);
    const float whole = std::floor(place);
    const double fraction = std::nearbyint((place - whole) * kSteps) / kSteps;
    for (const float shift : {-1.0F, 0.0F, 1.0F, 2.0F}) {
      const double x = std::abs(shift - fraction);
      const double weight =
          x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
      const std::int64_t source = pixels.clamped(whole + shift);
      const bool counts = repeats_edges || static_cast<float>(source) == whole + shift;
      resampling.add(source, counts ? static_cast<float>(weight) : 0);
    }
    if (!repeats_edges) resampling.normalize();
    resampling.end_position();
  }
  return resampling;
}

// Each old pixel counts by how much of it the new one covers.
Resampling by_area(const PixelGrid& pixels) {
  Resampling resampling;
  for (std::int64_t pixel = 0; pixel < pixels.new_size; ++pixel) {
    const float start = pixels.from_edge(pixel);
    const float end = pixels.from_edge(pixel + 1);
    const auto past = static_cast<std::int64_t>(std::ceil(end));
    for (auto source = static_cast<std::int64_t>(start); source < past; ++source) {
      const auto edge = static_cast<float>(source);
      const bool is_inside = edge < start && edge + 1 > end;
      const float covered =
          is_inside ? pixels.step : std::min(edge + 1, end) - std::max(edge, start);
      resampling.add(pixels.clamped(edge), covered / pixels.step);
    }
    resampling.end_position();
  }
  return resampling;
}

class WeightedResize final : public Interpolation {
 public:
  using Weigh = Resampling (*)(const PixelGrid& pixels);

  WeightedResize(AttrReader& attrs, Weigh weigh, bool has_centres)
      : Interpolation(attrs, has_centres), weigh_(weigh) {}

 private:
  Tensor resize(const Call& call, const Tensor& images, const Shape& shape) const override {
    const Tensor rows = weigh_(grid(images, shape, 1)).apply(call.context(), images, 1);
    return weigh_(grid(images, shape, 2)).apply(call.context(), rows, 2);
  }

  Weigh weigh_;
};

constexpr OpTraits kResizes{.operands = {"images", "size"}};

const OpFamily kInterpolationFamily{
    "images",
    {
        define<WeightedResize, by_area, false>("ResizeArea"_op, kResizes),
        define<WeightedResize, bicubic, true>("ResizeBicubic"_op, kResizes),
        define<ResizeBilinear>("ResizeBilinear"_op, kResizes),
        define<ResizeNearestNeighbor>("ResizeNearestNeighbor"_op, kResizes),
    }};

}  // namespace
}  // namespace fuseline::ops
