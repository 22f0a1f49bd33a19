#include "ops/axis_map.h"
#include "ops/embedding/bag.h"
#include "ops/embedding/table.h"
#include "ops/registry.h"

// The contract of these ops is in bag_options.h.
namespace fuseline::ops {
namespace {

class EmbeddingBag final : public Op {
 public:
  explicit EmbeddingBag(AttrReader& attrs)
      : options_(BagOptions::read(attrs)), operands_(BagOperands::in_order(options_)) {}

  Types infer(const OperandTypes& in) const override {
    FL_CHECK(in.size() == options_.operand_count(), "expected {} operands, found {}",
             options_.operand_count(), in.size());
    return {infer_bag(in, options_, operands_)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map_bag(in, options_, operands_, map);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    report_shards(in, operands_.first_shard, options_, packer);
  }

  void run(Call& call) const override { call.output() = run_bag(call, options_, operands_); }

 private:
  BagOptions options_;
  BagOperands operands_;
};

class EmbeddingLookup final : public Op {
 public:
  explicit EmbeddingLookup(AttrReader& attrs) : options_(BagOptions::read(attrs)) {}

  Types infer(const OperandTypes& in) const override {
    return {infer_table_rows(in, 1, options_, in[0].shape)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    report_shards(in, 1, options_, packer);
  }

  void run(Call& call) const override {
    const EmbeddingTable table(call, 1, options_);
    const Shape& shard = table.first_shard().shape();
    Shape shape = call[0].shape();
    shape.append(shard.slice(1, shard.rank()));
    Scratch scratch(call.context());
    const std::span ids(scratch.int64s(call[0]), call[0].size());
    call.output() = table.gather(ids).reshaped(std::move(shape));
  }

 private:
  BagOptions options_;
};

const OpFamily kLookupFamily{
    "embedding",
    {
        define<EmbeddingBag>("EmbeddingBag"_op,
                             {.operands = {"ids", variadic("optional"), variadic("shards")},
                              .internal = true,
                              .fused = true}),
        define<EmbeddingLookup>(
            "EmbeddingLookup"_op,
            {.operands = {"ids", variadic("shards")}, .internal = true, .fused = true}),
    }};

}  // namespace
}  // namespace fuseline::ops
