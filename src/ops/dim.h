#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace fuseline::ops {

// An integer as known at load: a value, a symbolic size, or nothing. A symbol stands for a dynamic
// dimension of some tensor, so it is never negative, and two uses of one symbol are equal in every
// run. A symbolic size is a positive number times some symbols, such as 8*batch*steps.
class Dim {
 public:
  // A product of more is unknown.
  static constexpr int kMostSymbols = 3;

  constexpr Dim() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): shapes are written as {batch, 4}.
  constexpr Dim(std::int64_t value) : number_(value), symbol_count_(0) {}
  static constexpr Dim symbol(std::int64_t id) {
    Dim dim(1);
    dim.symbols_[dim.symbol_count_++] = id;
    return dim;
  }

  constexpr bool is_known() const { return symbol_count_ == 0; }
  constexpr bool is_symbolic() const { return symbol_count_ > 0; }
  constexpr bool is_unknown() const { return symbol_count_ < 0; }
  constexpr bool is(std::int64_t value) const { return is_known() && number_ == value; }
  // Of a symbolic size, the number that its symbols are multiplied by.
  constexpr std::int64_t value() const { return number_; }
  // Their ids, in order.
  constexpr std::span<const std::int64_t> symbols() const {
    return std::span(symbols_).first(is_symbolic() ? symbol_count_ : 0);
  }

  // The same knowledge. Two unknowns compare equal here; see provably_equal().
  friend constexpr bool operator==(const Dim& a, const Dim& b) = default;

  // Each is unknown unless a Dim can say it: batch + batch is 2*batch, and batch + 1 is unknown.
  friend Dim operator+(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  // The size that gives `a` when multiplied by `b`.
  friend Dim exact_quotient(Dim a, Dim b);

 private:
  std::int64_t number_ = 0;
  std::array<std::int64_t, kMostSymbols> symbols_{};
  std::int8_t symbol_count_ = -1;
};

using Dims = std::vector<Dim>;

constexpr bool provably_equal(Dim a, Dim b) { return a == b && !a.is_unknown(); }
// Of two sizes that the op requires to be equal, the one that says more; `a` on a tie.
Dim merge(Dim a, Dim b);

}  // namespace fuseline::ops
