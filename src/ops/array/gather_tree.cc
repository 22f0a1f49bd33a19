// The last step of a beam search: each beam's tokens, read back along the beams that it grew from.

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// (step_ids, parent_ids, max_sequence_lengths, end_token), of shapes [time, batch, beam] and
// [batch].
class GatherTree final : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return only(in[0].layout()); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (const int i : {0, 1, 2}) map.keep(In(i), i < 2 ? 1 : 0, Out(), 1);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 3, "step_ids");
    const Shape& shape = call[0].shape();
    expect_shape(call[1], shape, "parent_ids");
    expect_shape(call[2], {shape[1]}, "max_sequence_lengths");
    const Ints tokens = to_ints(call[0]);
    const Ints parents = to_ints(call[1]);
    const Ints lengths = to_ints(call[2]);
    const std::int64_t end_token = scalar_int(call[3], "end_token");

    Ints result(tokens.size(), end_token);
    const std::int64_t width = shape[2];
    for (std::int64_t row = 0; row < shape[1] && !result.empty(); ++row) {
      const std::int64_t steps = std::clamp<std::int64_t>(lengths[row], 0, shape[0]);
      const auto at = [&](std::int64_t step, std::int64_t beam) {
        return (step * shape[1] + row) * width + beam;
      };
      for (std::int64_t beam = 0; beam < width; ++beam) {
        std::int64_t source = beam;
        for (std::int64_t step = steps - 1; step >= 0; --step) {
          FL_CHECK(source >= 0 && source < width, "parent id {} is outside [0, {})", source, width);
          result[at(step, beam)] = tokens[at(step, source)];
          source = parents[at(step, source)];
        }
        for (std::int64_t step = 1; step < steps; ++step) {
          if (result[at(step - 1, beam)] == end_token) result[at(step, beam)] = end_token;
        }
      }
    }
    call.output() = index_tensor(call.context(), call[0].dtype(), shape, result);
  }
};

const OpFamily kGatherTreeFamily{
    "array",
    {define<GatherTree>("GatherTree"_op, {.operands = {"step_ids", "parent_ids",
                                                       "max_sequence_lengths", "end_token"},
                                          .aliases = {"Addons>GatherTree"}})}};

}  // namespace
}  // namespace fuseline::ops
