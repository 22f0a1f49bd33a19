// Square blocks of an image, moved into its channels and back.

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/nn/data_format.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

class MoveBlocks final : public Op {
 public:
  MoveBlocks(AttrReader& attrs, bool to_depth)
      : to_depth_(to_depth), block_(attrs.get<std::int64_t>("block_size")) {
    FL_CHECK(block_ > 1, "block_size must be at least 2, but is {}", block_);
    FL_CHECK(!reads_channels_first(attrs), "the channels must come last");
    area_ = checked_product(block_, block_);
  }

  Types infer(const OperandTypes& in) const override {
    const auto scaled = [&](int axis, std::int64_t factor, bool grows) {
      const Dim size = in[0].dim(axis);
      if (grows) return as_size(size * factor);
      return size.is_known() ? Dim(size.value() / factor) : Dim();
    };
    return only(in[0].rearranged(Dims{in[0].dim(0), scaled(1, block_, !to_depth_),
                                      scaled(2, block_, !to_depth_), scaled(3, area_, to_depth_)}));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 4, "input");
    const Shape& from = call[0].shape();
    FL_CHECK(to_depth_ ? from[1] % block_ == 0 && from[2] % block_ == 0 : from[3] % area_ == 0,
             "shape {} does not divide into blocks of {}", from, block_);
    const Shape to = to_depth_ ? Shape{from[0], from[1] / block_, from[2] / block_,
                                       checked_product(from[3], area_)}
                               : Shape{from[0], checked_product(from[1], block_),
                                       checked_product(from[2], block_), from[3] / area_};
    // Either way, a block's rows trade places with the columns of blocks.
    const Shape parts = to_depth_ ? Shape{to[0], to[1], block_, to[2], block_, from[3]}
                                  : Shape{from[0], from[1], from[2], block_, block_, to[3]};
    call.output() =
        transposed(call.context(), call[0].reshaped(parts), {0, 1, 3, 2, 4, 5}).reshaped(to);
  }

 private:
  bool to_depth_;
  std::int64_t block_;
  std::int64_t area_ = 0;
};

const OpFamily kDepthFamily{
    "array",
    {
        define<MoveBlocks, true>("SpaceToDepth"_op, {.operands = {"input"}}),
        define<MoveBlocks, false>("DepthToSpace"_op, {.operands = {"input"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
