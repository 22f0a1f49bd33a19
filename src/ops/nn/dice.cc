// Dice(x, scale, shift, alpha, [mask]), an op of ours in float32: the activation of kernels/dice.h,
// with a vector of each number for x's last axis. It takes a mask of rows, as ops/row_mask.h says.

#include "kernels/dice.h"

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/row_mask.h"

namespace fuseline::ops {
namespace {

class Dice final : public Op {
 public:
  explicit Dice(AttrReader& attrs)
      : has_mask_(attrs.get<bool>("has_mask", false)),
        skipped_flag_(attrs.get<bool>("skipped_flag", false)) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    return {in[0].layout()};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 1);
    if (has_mask_) map.use(in.size() - 1, AxisMap::Use::kNothing);
  }

  void run(Call& call) const override {
    expect_dtype(call[0], DType::kFloat32, "the input");
    expect_min_rank(call[0], 1, "the input");
    const std::int64_t columns = call[0].shape().back();
    const auto per_column = [&](int operand, std::string_view role) {
      expect_shape(call[operand], {columns}, role);
      return call[operand].data<float>().data();
    };
    const kernels::Dice dice{columns, per_column(1, "the scale"), per_column(2, "the shift"),
                             per_column(3, "alpha")};
    const std::int64_t rows = columns == 0 ? 0 : call[0].size() / columns;
    const RowMask mask(call, has_mask_, skipped_flag_, rows);
    const Tensor x = call.take(0);
    const bool is_in_place = x.is_exclusive();
    Tensor& y = is_in_place ? call.output() = x : call.allocate(0, DType::kFloat32, x.shape());
    const float* from = x.data<float>().data();
    float* to = y.mutable_data<float>().data();
    const auto activate = [&](std::int64_t first, std::int64_t count, bool is_live) {
      if (is_live) {
        kernels::apply_dice(dice, count, from + first * columns, to + first * columns);
      } else if (!is_in_place) {
        std::fill_n(to + first * columns, count * columns, 0.0F);
      }
    };
    call.threads().parallel_for(rows, 0.4 * columns, [&](std::int64_t first, std::int64_t last) {
      mask.for_each_run(first, last, activate);
    });
  }

 private:
  bool has_mask_;
  bool skipped_flag_;
};

const OpFamily kDiceFamily{
    "neural networks",
    {define<Dice>("Dice"_op, {.operands = {"x", "scale", "shift", "alpha", variadic("mask")},
                              .internal = true,
                              .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
