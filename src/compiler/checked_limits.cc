#include "compiler/checked_limits.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/decimal.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "core/machine_limits.h"

namespace fuseline {
namespace {

// Import, the passes and a run all recurse on nesting, and this much is safe on a thread's stack.
constexpr int kDeepestNesting = 256;

}  // namespace

CheckedLimits::CheckedLimits(const Limits& limits)
    : call_memory(limits.call_memory.value_or(usable_memory() / 2)),
      load_memory(limits.load_memory.value_or(usable_memory() / 10 * 9)) {
  FL_CHECK(call_memory > 0, "expected a positive call_memory, found {}", call_memory);
  FL_CHECK(load_memory > 0, "expected a positive load_memory, found {}", load_memory);
  FL_CHECK(limits.nesting_depth >= 0 && limits.nesting_depth <= kDeepestNesting,
           "expected a nesting_depth from 0 to {}, found {}", kDeepestNesting,
           limits.nesting_depth);
  FL_CHECK(limits.nodes > 0, "expected a positive limit on nodes, found {}", limits.nodes);
  FL_CHECK(limits.setup_timeout.count() > 0, "expected a positive setup_timeout, found {}",
           limits.setup_timeout.count());
}

void internal::set_limit(Limits& limits, std::string_view assignment) {
  const std::string_view name = assignment.substr(0, assignment.find('='));
  const std::string_view text = assignment.substr(std::min(name.size() + 1, assignment.size()));
  const std::optional<double> number = parse_double(text);
  FL_CHECK(number, "expected a limit as NAME=NUMBER, found {}", assignment);
  const double value = *number;
  const auto whole = [&](double most) {
    FL_CHECK(value == std::floor(value), "expected a whole number for {}, found {}", name, text);
    return static_cast<std::int64_t>(std::clamp(value, -most, most));
  };
  if (name == "call_memory") {
    limits.call_memory = whole(0x1p62);
  } else if (name == "load_memory") {
    limits.load_memory = whole(0x1p62);
  } else if (name == "nesting_depth") {
    limits.nesting_depth = static_cast<int>(whole(std::numeric_limits<int>::max()));
  } else if (name == "nodes") {
    limits.nodes = whole(0x1p62);
  } else {
    FL_CHECK(name == "setup_timeout",
             "there is no limit '{}'; the limits are call_memory, load_memory, nesting_depth, "
             "nodes and setup_timeout",
             name);
    limits.setup_timeout = std::chrono::duration<double>(value);
  }
  const CheckedLimits checked(limits);
}

}  // namespace fuseline
