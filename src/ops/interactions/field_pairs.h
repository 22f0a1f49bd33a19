#pragma once

#include <algorithm>

#include "core/check.h"
#include "ops/attrs.h"

namespace fuseline::ops {

// Which fields an op combines: pair p is of fields left[p] and right[p].
struct FieldPairs {
  Ints left;
  Ints right;

  static FieldPairs read(AttrReader& attrs) {
    FieldPairs pairs{attrs.get<Ints>("left"), attrs.get<Ints>("right")};
    FL_CHECK(!pairs.left.empty() && pairs.left.size() == pairs.right.size() &&
                 std::min(std::ranges::min(pairs.left), std::ranges::min(pairs.right)) >= 0,
             "expected one or more pairs of fields, which count from 0");
    return pairs;
  }
  Attrs to_attrs() const { return {{"left", left}, {"right", right}}; }

  std::int64_t count() const { return std::ssize(left); }
  std::int64_t last_field() const {
    return std::max(std::ranges::max(left), std::ranges::max(right));
  }
};

}  // namespace fuseline::ops
