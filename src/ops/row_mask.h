#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "ops/op.h"

namespace fuseline::ops {

// The rows of an op's result that nothing reads, and that it may leave with any value. An op that
// takes such a mask has it as its last operand, and the attributes `has_mask` and `skipped_flag`.
//
// The mask has a flag for each row. If its first axis has size 1, it may be repeated along the
// result's. One that does not fit in either way skips nothing.
class RowMask {
 public:
  RowMask(const Call& call, bool has_mask, bool skipped_flag, std::int64_t rows)
      : skipped_flag_(skipped_flag) {
    if (!has_mask) return;
    const Tensor& mask = call[call.size() - 1];
    const std::span<const bool> flags = mask.data<bool>();
    const bool repeats =
        mask.rank() > 0 && mask.dim(0) == 1 && mask.size() > 0 && rows % mask.size() == 0;
    if (mask.size() == rows || repeats) flags_ = flags;
  }

  // Calls visit(first, count, is_live) for the longest runs that cover the rows [first, last).
  void for_each_run(std::int64_t first, std::int64_t last, const auto& visit) const {
    while (first < last) {
      const bool is_live = flags_.empty() || flags_[first % std::ssize(flags_)] != skipped_flag_;
      const std::int64_t end = flags_.empty() ? last : end_of_run(first, last);
      visit(first, end - first, is_live);
      first = end;
    }
  }

  // The shortest stretch that holds all the live rows of [first, last).
  std::pair<std::int64_t, std::int64_t> live_span(std::int64_t first, std::int64_t last) const {
    std::pair span(last, last);
    for_each_run(first, last, [&span](std::int64_t row, std::int64_t count, bool is_live) {
      if (is_live) span = {std::min(span.first, row), row + count};
    });
    return span;
  }

 private:
  std::int64_t end_of_run(std::int64_t row, std::int64_t last) const {
    std::span<const bool> rest = flags_.subspan(row % std::ssize(flags_));
    for (const bool other = !rest.front(); row < last; rest = flags_) {
      rest = rest.first(std::min(std::ssize(rest), last - row));
      const auto change = std::ranges::find(rest, other);
      row += change - rest.begin();
      if (change != rest.end()) break;
    }
    return row;
  }

  std::span<const bool> flags_;
  bool skipped_flag_;
};

}  // namespace fuseline::ops
