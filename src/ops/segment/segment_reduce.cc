#include "ops/segment/segment_reduce.h"

#include <algorithm>
#include <limits>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

template <typename T, typename Combine>
void fold_rows(const T* rows, std::span<const std::int64_t> segments, std::int64_t width, T* out,
               const Combine& combine) {
  for (const std::int64_t segment : segments) {
    if (segment >= 0) {
      T* target = out + segment * width;
      for (std::int64_t i = 0; i < width; ++i) target[i] = combine(target[i], rows[i]);
    }
    rows += width;
  }
}

template <typename T>
void reduce_rows(SegmentReduction reduction, const T* rows, std::span<const std::int64_t> segments,
                 std::int64_t width, T* out) {
  switch (reduction) {
    case SegmentReduction::kSum:
    case SegmentReduction::kMean:
      return fold_rows(rows, segments, width, out, [](T a, T b) { return a + b; });
    case SegmentReduction::kProd:
      return fold_rows(rows, segments, width, out, [](T a, T b) { return a * b; });
    case SegmentReduction::kMax:
      return fold_rows(rows, segments, width, out, [](T a, T b) { return std::max(b, a); });
    case SegmentReduction::kMin:
      return fold_rows(rows, segments, width, out, [](T a, T b) { return std::min(b, a); });
  }
}

// Of one run of floats, passing over NaN.
template <typename T>
void find_extremes(SegmentReduction reduction, const T* rows, std::span<const std::int64_t> run,
                   std::int64_t width, T* out) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const bool is_max = reduction == SegmentReduction::kMax;
  std::fill_n(out + run[0] * width, width, is_max ? -kInfinity : kInfinity);
  if (is_max) return fold_rows(rows, run, width, out, [](T a, T b) { return std::max(a, b); });
  fold_rows(rows, run, width, out, [](T a, T b) { return std::min(a, b); });
}

// Each run of equal ids starts from its first row, so only empty segments show the initial value.
template <typename T>
void reduce_runs(SegmentReduction reduction, const T* rows, std::span<const std::int64_t> segments,
                 std::int64_t width, T* out) {
  for (std::size_t start = 0, stop = 0; start < segments.size(); start = stop) {
    while (stop < segments.size() && segments[stop] == segments[start]) ++stop;
    T* target = out + segments[start] * width;
    const bool is_extreme =
        reduction == SegmentReduction::kMax || reduction == SegmentReduction::kMin;
    if (std::is_floating_point_v<T> && is_extreme && stop - start > 1) {
      find_extremes(reduction, rows + start * width, segments.subspan(start, stop - start), width,
                    out);
      continue;
    }
    std::copy_n(rows + start * width, width, target);
    reduce_rows(reduction, rows + (start + 1) * width,
                segments.subspan(start + 1, stop - start - 1), width, out);
    if (reduction != SegmentReduction::kMean) continue;
    for (std::int64_t i = 0; i < width; ++i) target[i] /= static_cast<T>(stop - start);
  }
}

// The lowest and highest finite values of a dtype that is reduced as T.
template <typename T>
std::pair<T, T> extremes(DType dtype) {
  if constexpr (std::is_same_v<T, double>) {
    if (dtype == DType::kFloat16) return {-0x1.ffcp15, 0x1.ffcp15};
    if (dtype == DType::kBFloat16) return {-0x1.fep127, 0x1.fep127};
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return visit(IntegerTypes{}, dtype, []<typename Narrow>() {
      return std::pair<T, T>(std::numeric_limits<Narrow>::lowest(),
                             std::numeric_limits<Narrow>::max());
    });
  }
  return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
}

template <typename T>
T initial_value(SegmentReduction reduction, DType dtype, bool sorted) {
  if (reduction == SegmentReduction::kProd) return 1;
  if (sorted || reduction == SegmentReduction::kSum) return 0;
  const auto [lowest, highest] = extremes<T>(dtype);
  return reduction == SegmentReduction::kMax ? lowest : highest;
}

using ReducedTypes = JoinTypes<CommonNumberTypes, TypeList<std::uint64_t>>;

// The other dtypes are reduced as one of ReducedTypes.
DType reduced_as(DType dtype) {
  if (size_of(dtype) >= 4 && dtype != DType::kUInt32) return dtype;
  return is_integer(dtype) ? DType::kInt64 : DType::kFloat64;
}

}  // namespace

Tensor reduce_segments(Context& context, SegmentReduction reduction, const Tensor& data,
                       std::span<const std::int64_t> segments, Shape result, bool sorted) {
  if (!is_numeric(data.dtype())) refuse_unsupported(data.dtype());
  const Tensor rows = cast(context, data, reduced_as(data.dtype()));
  const std::int64_t width = result.element_count(1, result.rank());
  Tensor out = context.allocate(rows.dtype(), std::move(result));
  visit(ReducedTypes{}, rows.dtype(), [&]<typename T>() {
    T* values = out.mutable_data<T>().data();
    std::fill_n(values, out.size(), initial_value<T>(reduction, data.dtype(), sorted));
    (sorted ? reduce_runs<T> : reduce_rows<T>)(reduction, rows.data<T>().data(), segments, width,
                                               values);
  });
  return cast(context, out, data.dtype());
}

std::int64_t count_sorted_segments(std::span<const std::int64_t> segments) {
  std::int64_t last = -1;
  for (const std::int64_t segment : segments) {
    FL_CHECK(segment >= 0 && segment < std::numeric_limits<std::int64_t>::max(),
             "segment id {} is out of range", segment);
    FL_CHECK(segment >= last, "expected segment ids in increasing order, found {} after {}",
             segment, last);
    last = segment;
  }
  return last + 1;
}

std::int64_t read_segment_count(const Tensor& num_segments) {
  expect_rank(num_segments, 0, "num_segments");
  const std::int64_t count = to_int(num_segments);
  FL_CHECK(count >= 0, "expected num_segments not to be negative, found {}", count);
  return count;
}

Type infer_segments(const Type& data, int reduced_axes, Dim segments) {
  if (!is_numeric(data.dtype)) refuse_unsupported(data.dtype);
  if (reduced_axes < 0 || data.rank() < reduced_axes) return Type(data.dtype);
  Dims dims{segments};
  dims.insert(dims.end(), data.shape->begin() + reduced_axes, data.shape->end());
  return Type(data.dtype, std::move(dims));
}

}  // namespace fuseline::ops
