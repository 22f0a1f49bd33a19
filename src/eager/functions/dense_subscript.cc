#include "eager/functions/dense_subscript.h"

#include <algorithm>
#include <utility>

#include "eager/convert.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/tracing.h"

namespace fuseline::eager {
namespace {

// One of StridedSlice's vectors, of which some entries may be tensors.
class Bounds {
 public:
  Bounds(std::size_t count, std::int64_t value) : numbers_(count, value) {}

  void set(std::size_t position, std::int64_t number) { numbers_[position] = number; }
  void set(std::size_t position, const Tensor& scalar) {
    if (!scalar.defined()) return;
    if (!is_integer(scalar.dtype()) || scalar.rank() != 0) {
      fail(ErrorCode::kBadType, "expected an integer, found {}", Value(scalar).describe());
    }
    tensors_.emplace_back(position, scalar);
  }

  bool fits_int32() const {
    return std::ranges::all_of(numbers_, std::in_range<std::int32_t, std::int64_t>) &&
           std::ranges::all_of(
               tensors_, [](const auto& entry) { return entry.second.dtype() == DType::kInt32; });
  }

  Tensor vector(DType dtype) const {
    if (tensors_.empty()) return index_tensor(numbers_, {std::ssize(numbers_)}, dtype);
    Tensors scalars;
    scalars.reserve(numbers_.size());
    for (const std::int64_t number : numbers_) scalars.push_back(Size(number).tensor(dtype));
    for (const auto& [position, scalar] : tensors_) scalars[position] = cast_tensor(scalar, dtype);
    return run_op<1>(instantiate("Pack"_op), scalars)[0];
  }

 private:
  ops::Ints numbers_;
  std::vector<std::pair<std::size_t, Tensor>> tensors_;
};

}  // namespace

Tensor dense_subscript(const Tensor& tensor, std::span<const Subscript> key) {
  if (key.empty()) return tensor;
  FL_CHECK(key.size() <= kMostSubscripts, "at most {} subscripts are allowed, found {}",
           kMostSubscripts, key.size());
  Bounds begin(key.size(), 0);
  Bounds end(key.size(), 0);
  Bounds strides(key.size(), 1);
  std::int64_t open_begin = 0;
  std::int64_t open_end = 0;
  std::int64_t ellipsis = 0;
  std::int64_t new_axis = 0;
  std::int64_t shrink = 0;
  for (std::size_t i = 0; i < key.size(); ++i) {
    const std::int64_t bit = std::int64_t{1} << i;
    if (const auto* index = std::get_if<std::int64_t>(&key[i])) {
      begin.set(i, *index);
      end.set(i, *index + 1);
      shrink |= bit;
    } else if (const auto* scalar = std::get_if<Tensor>(&key[i])) {
      begin.set(i, *scalar);  // The op reads no end for an index.
      shrink |= bit;
    } else if (const auto* run = std::get_if<TensorSlice>(&key[i])) {
      begin.set(i, run->from);
      end.set(i, run->to);
      strides.set(i, run->by);
      if (!run->from.defined()) open_begin |= bit;
      if (!run->to.defined()) open_end |= bit;
    } else if (const auto* slice = std::get_if<Slice>(&key[i])) {
      begin.set(i, slice->start.value_or(0));
      end.set(i, slice->stop.value_or(0));
      strides.set(i, slice->step);
      if (!slice->start) open_begin |= bit;
      if (!slice->stop) open_end |= bit;
    } else {
      (std::holds_alternative<NewAxis>(key[i]) ? new_axis : ellipsis) |= bit;
    }
  }
  // An int32 counter stays the very value that it is, for the loop passes.
  const bool narrow = begin.fits_int32() && end.fits_int32() && strides.fits_int32();
  const DType dtype = narrow ? DType::kInt32 : DType::kInt64;
  return apply(instantiate("StridedSlice"_op, {{"begin_mask", open_begin},
                                               {"end_mask", open_end},
                                               {"ellipsis_mask", ellipsis},
                                               {"new_axis_mask", new_axis},
                                               {"shrink_axis_mask", shrink}}),
               tensor, begin.vector(dtype), end.vector(dtype), strides.vector(dtype));
}

}  // namespace fuseline::eager
