#pragma once

#include <cstdint>

#include "core/context.h"

namespace fuseline::ops {

// Checks the deadline now and then, in a loop whose work the sizes of its tensors do not bound.
// That includes any loop over text, since a million strings may all be views of one long text.
class DeadlineChecker {
 public:
  explicit DeadlineChecker(const Context& context) : context_(context) {}

  // One more step, which handles about so many bytes or elements.
  void step(std::int64_t work = 0) {
    left_ -= kWorkOfAStep + work;
    if (left_ > 0) [[likely]]
      return;
    left_ = kWorkBetweenChecks;
    context_.check_deadline();
  }

 private:
  // A unit takes from a tenth of a nanosecond to a hundred.
  static constexpr std::int64_t kWorkBetweenChecks = 1 << 18;
  static constexpr std::int64_t kWorkOfAStep = 16;

  const Context& context_;
  std::int64_t left_ = kWorkBetweenChecks;
};

}  // namespace fuseline::ops
