#pragma once

#include <cstdint>
#include <memory>

#include "ops/budgeted.h"
#include "ops/signal/row_pair.h"

template <typename T>
class kissfft;

// Discrete Fourier transforms of two rows at a time, of any length, in double precision and
// O(n log n) time. Threads may share a plan, if each brings scratch_size() numbers of its own.
namespace fuseline::ops {

// No deadline can end a transform, and one of this length may take seconds.
inline constexpr std::int64_t kMostFourierPoints = 1 << 22;
// A few bytes of a graph can ask for a plan. Longer ones are left to the calls, which have
// deadlines, and whose transforms cost about as much.
inline constexpr std::int64_t kMostPointsPlannedAtLoad = 1 << 15;

// Of complex numbers.
class FourierPlan {
 public:
  // `points` is positive. Throws kResourceExhausted past kMostFourierPoints or the memory limit.
  explicit FourierPlan(std::int64_t points);

  std::int64_t points() const { return points_; }
  std::int64_t scratch_size() const { return 2 * std::ssize(filter_); }

  // The three do not overlap.
  void forward(const ComplexPair* signal, ComplexPair* spectrum, ComplexPair* scratch) const;

 private:
  std::int64_t points_;
  std::shared_ptr<const kissfft<RowPair>> radices_;  // Null for one point.
  // Empty unless the length has a prime factor above 5.
  BudgetedVector<ComplexPair> chirp_;
  BudgetedVector<ComplexPair> filter_;
};

// Between real numbers and the first half of their spectrum, whose other half mirrors it.
class RealFourierPlan {
 public:
  explicit RealFourierPlan(std::int64_t points);

  std::int64_t points() const { return points_; }
  std::int64_t bins() const { return points_ / 2 + 1; }
  std::int64_t scratch_size() const { return 2 * plan_.points() + plan_.scratch_size(); }

  void forward(const RowPair* signal, ComplexPair* spectrum, ComplexPair* scratch) const;
  // Ignores the imaginary parts that a real signal's spectrum cannot have.
  void inverse(const ComplexPair* spectrum, RowPair* signal, ComplexPair* scratch) const;

 private:
  std::int64_t points_;
  FourierPlan plan_;  // Of half the length if that is even, with two samples in each number.
  BudgetedVector<ComplexPair> twiddles_;
};

// What ThreadPool::parallel_for() is told of the transform of two rows.
double nanoseconds_to_transform(std::int64_t points);

}  // namespace fuseline::ops
