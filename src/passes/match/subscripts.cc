#include "passes/match/subscripts.h"

#include <utility>
#include <vector>

namespace fuseline::passes {
namespace {

using ir::patterns::any;
using ir::patterns::ints;

ir::Pattern subscript(std::vector<ir::Pattern> operands, int begin_mask, int end_mask,
                      int shrinks) {
  return ir::patterns::op("StridedSlice"_op, std::move(operands))
      .with("begin_mask", begin_mask)
      .with("end_mask", end_mask)
      .with("ellipsis_mask", 0)
      .with("new_axis_mask", 0)
      .with("shrink_axis_mask", shrinks);
}

}  // namespace

ir::Pattern element(const ir::Pattern& vector, std::int64_t index) {
  return subscript({vector, ints({index}), ints({index + 1}), ints({1})}, 0, 0, 1);
}

ir::Pattern all_but_first(const ir::Pattern& vector) {
  return subscript({vector, ints({1}), any(), ints({1})}, 0, 1, 0);
}

ir::Pattern all_but_last(const ir::Pattern& vector) {
  return subscript({vector, any(), ints({-1}), ints({1})}, 1, 0, 0);
}

ir::Pattern every(const ir::Pattern& vector, const ir::Pattern& step) {
  return subscript({vector, any(), any(), step}, 1, 1, 0);
}

}  // namespace fuseline::passes
