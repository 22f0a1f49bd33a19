#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace fuseline {

// The sizes of a tensor's dimensions. Any rank; the usual ones take no allocation.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const std::int64_t> dims);

  Shape(const Shape& other) : inline_(other.inline_), rank_(other.rank_) {
    if (other.spill_ != nullptr) copy_spill(other);
  }
  Shape(Shape&& other) noexcept : inline_(other.inline_), spill_(other.spill_), rank_(other.rank_) {
    other.spill_ = nullptr;
    other.rank_ = 0;
  }
  Shape& operator=(Shape other) noexcept {
    inline_ = other.inline_;
    rank_ = other.rank_;
    std::swap(spill_, other.spill_);
    return *this;
  }
  ~Shape() { delete[] spill_; }

  int rank() const { return rank_; }
  std::int64_t operator[](int axis) const { return begin()[axis]; }
  std::int64_t& operator[](int axis) { return (spill_ != nullptr ? spill_ : inline_.data())[axis]; }
  std::int64_t back() const { return begin()[rank_ - 1]; }
  const std::int64_t* begin() const { return spill_ != nullptr ? spill_ : inline_.data(); }
  const std::int64_t* end() const { return begin() + rank_; }
  std::span<const std::int64_t> dims() const { return {begin(), static_cast<std::size_t>(rank_)}; }

  // The product of all sizes, or of those on axes [first, last). Throws if one is negative or the
  // product overflows.
  std::int64_t element_count() const { return element_count(0, rank_); }
  std::int64_t element_count(int first, int last) const;

  // The sizes on axes [first, last).
  Shape slice(int first, int last) const;

  void push_back(std::int64_t size);
  void append(const Shape& other);
  void insert(int axis, std::int64_t size);
  void erase(int axis);

  friend bool operator==(const Shape& a, const Shape& b);

 private:
  static constexpr int kInlineRank = 5;

  void copy_spill(const Shape& other);

  std::array<std::int64_t, kInlineRank> inline_{};
  std::int64_t* spill_ = nullptr;
  int rank_ = 0;
};

// For example "[2,3]".
std::string to_string(const Shape& shape);

// A declared shape: absent when the rank is unknown, and with -1 for each dynamic dimension.
using PartialShape = std::optional<std::vector<std::int64_t>>;

// For example "[?,3]", or "[*]" for an unknown rank.
std::string to_string(const PartialShape& shape);

bool is_compatible(const PartialShape& declared, const Shape& shape);

}  // namespace fuseline
