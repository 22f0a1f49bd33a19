#include "fuseline/shape.h"

#include <algorithm>

#include "core/check.h"
#include "core/most_axes.h"

namespace fuseline {
namespace {

std::string bracketed(std::span<const std::int64_t> dims, bool negative_is_open) {
  std::string text = "[";
  for (const std::int64_t size : dims) {
    if (text.size() > 1) text += ',';
    text += size < 0 && negative_is_open ? "?" : std::to_string(size);
  }
  return text + ']';
}

[[gnu::noinline]] std::int64_t checked_element_count(const Shape& shape, int first, int last) {
  FL_CHECK(last - first <= kMostAxes, "a tensor has at most {} axes, but a shape has {}", kMostAxes,
           shape.rank());
  // Zeros are left out of the check, so that no part of an accepted shape can overflow either.
  std::int64_t count = 1;
  bool empty = false;
  for (int axis = first; axis < last; ++axis) {
    const std::int64_t size = shape[axis];
    FL_CHECK(size >= 0, "the shape {} has a negative size", shape);
    empty = empty || size == 0;
    FL_CHECK(size == 0 || !__builtin_mul_overflow(count, size, &count),
             "the shape {} has more than 2^63 elements", shape);
  }
  return empty ? 0 : count;
}

}  // namespace

Shape::Shape(std::span<const std::int64_t> dims) : rank_(static_cast<int>(dims.size())) {
  if (rank_ > kInlineRank) spill_ = new std::int64_t[rank_];
  std::int64_t* mine = spill_ != nullptr ? spill_ : inline_.data();
  for (int axis = 0; axis < rank_; ++axis) mine[axis] = dims[axis];
}

void Shape::copy_spill(const Shape& other) {
  spill_ = new std::int64_t[rank_];
  std::copy(other.begin(), other.end(), spill_);
}

std::int64_t Shape::element_count(int first, int last) const {
  const std::int64_t* sizes = begin();
  std::int64_t count = 1;
  bool is_unusual = last - first > kMostAxes;
  for (int axis = first; axis < last; ++axis) {
    is_unusual |= __builtin_mul_overflow(count, sizes[axis], &count) || count <= 0;
  }
  return is_unusual ? checked_element_count(*this, first, last) : count;
}

Shape Shape::slice(int first, int last) const { return Shape(dims().subspan(first, last - first)); }

void Shape::push_back(std::int64_t size) {
  if (spill_ == nullptr && rank_ < kInlineRank) {
    inline_[rank_++] = size;
    return;
  }
  auto* grown = new std::int64_t[rank_ + 1];
  std::copy(begin(), end(), grown);
  grown[rank_++] = size;
  delete[] spill_;
  spill_ = grown;
}

void Shape::append(const Shape& other) {
  for (int axis = 0, count = other.rank(); axis < count; ++axis) push_back(other[axis]);
}

void Shape::insert(int axis, std::int64_t size) {
  push_back(size);
  for (int i = rank_ - 1; i > axis; --i) (*this)[i] = (*this)[i - 1];
  (*this)[axis] = size;
}

void Shape::erase(int axis) {
  for (int i = axis; i + 1 < rank_; ++i) (*this)[i] = (*this)[i + 1];
  --rank_;
}

bool operator==(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) return false;
  }
  return true;
}

std::string to_string(const Shape& shape) { return bracketed(shape.dims(), false); }

std::string to_string(const PartialShape& shape) { return shape ? bracketed(*shape, true) : "[*]"; }

bool is_compatible(const PartialShape& declared, const Shape& shape) {
  return !declared || std::equal(declared->begin(), declared->end(), shape.begin(), shape.end(),
                                 [](std::int64_t wanted, std::int64_t size) {
                                   return wanted < 0 || wanted == size;
                                 });
}

}  // namespace fuseline
