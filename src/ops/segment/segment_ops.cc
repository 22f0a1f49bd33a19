#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/embedding/bag.h"
#include "ops/embedding/table.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/segment/segment_reduce.h"

namespace fuseline::ops {
namespace {

// Reduces the rows of `data` by ids that are in order.
Tensor reduce_sorted(Context& context, SegmentReduction reduction, const Tensor& data,
                     const Tensor& segment_ids, const Tensor* num_segments) {
  expect_min_rank(data, 1, "data");
  expect_shape(segment_ids, {data.dim(0)}, "segment_ids");
  const Tensor wide_ids = as_int64(segment_ids);
  const auto segments = wide_ids.data<std::int64_t>();
  Shape shape = data.shape();
  shape[0] = count_sorted_segments(segments);
  if (num_segments != nullptr) {
    const std::int64_t count = read_segment_count(*num_segments);
    FL_CHECK(shape[0] <= count, "segment id {} is outside [0, {})", shape[0] - 1, count);
    shape[0] = count;
  }
  return reduce_segments(context, reduction, data, segments, std::move(shape), true);
}

class Segment final : public Op {
 public:
  explicit Segment(SegmentReduction reduction) : reduction_(reduction) {}

  Types infer(const OperandTypes& in) const override { return {infer_segments(in[0], 1, {})}; }

  // How many rows it gives depends on which is the last with an entry.
  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.ragged(map.given_list(), In(0), In(1), AxisMap::Form::kRowIds);
    map.mix_all();
  }

  void run(Call& call) const override {
    call.output() = reduce_sorted(call.context(), reduction_, call[0], call[1], nullptr);
  }

 private:
  SegmentReduction reduction_;
};

class UnsortedSegment final : public Op {
 public:
  explicit UnsortedSegment(SegmentReduction reduction) : reduction_(reduction) {}

  Types infer(const OperandTypes& in) const override {
    return {infer_segments(in[0], in[1].rank(), single_size(in[2]))};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const AxisMap::List list = map.given_list(map.label(Out(), 0));
    map.ragged(list, In(0), In(1), AxisMap::Form::kRowIds);
    map.read_size(2, 0, list.rows);
    if (in[1].rank() != 1) map.mix_all();
  }

  void run(Call& call) const override {
    const Tensor& data = call[0];
    const Tensor ids = as_int64(call[1]);
    FL_CHECK(data.rank() >= ids.rank() && data.shape().slice(0, ids.rank()) == ids.shape(),
             "expected the shape of data to start with that of segment_ids, {}, found {}",
             ids.shape(), data.shape());
    const std::int64_t count = read_segment_count(call[2]);
    // TensorFlow does not look at the ids of data that has no elements.
    const auto segments = ids.data<std::int64_t>().first(data.size() == 0 ? 0 : ids.size());
    for (const std::int64_t segment : segments) {
      FL_CHECK(segment < count, "segment id {} is outside [0, {})", segment, count);
    }
    Shape shape{count};
    shape.append(data.shape().slice(ids.rank(), data.rank()));
    call.output() =
        reduce_segments(call.context(), reduction_, data, segments, std::move(shape), false);
  }

 private:
  SegmentReduction reduction_;
};

// (data, indices, segment_ids, [num_segments]): a bag without weights.
class SparseSegment final : public Op {
 public:
  SparseSegment(Combiner combiner, bool counted)
      : options_{.combiner = combiner,
                 .rows = counted ? RowFormat::kRowIds : RowFormat::kSortedRowIds} {}

  Types infer(const OperandTypes& in) const override {
    if (options_.combiner != Combiner::kSum) {
      FL_CHECK(is_floating(in[0].dtype), "expected data of floats, found {}", in[0].dtype);
    }
    return {infer_segments(in[0], 1, options_.has_extent() ? single_size(in[3]) : Dim())};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list(map.label(Out(), 0));
    map.ragged(list, In(1), In(2), AxisMap::Form::kRowIds);
    options_.has_extent() ? map.read_size(3, 0, list.rows) : map.mix_all();
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    report_shards(in, 0, options_, packer);
  }

  void run(Call& call) const override {
    expect_rank(call[1], 1, "indices");
    expect_rank(call[2], 1, "segment_ids");
    if (is_integer(call[0].dtype()) && options_.combiner == Combiner::kSum) {
      call.output() = sum_integers(call);
      return;
    }
    if (options_.has_extent()) {
      // A bag would accept rows in any order.
      read_segment_count(call[3]);
      count_sorted_segments(as_int64(call[2]).data<std::int64_t>());
    }
    call.output() = run_bag(call, options_, {.ids = 1, .rows = 2, .extent = 3, .first_shard = 0});
  }

 private:
  Tensor sum_integers(const Call& call) const {
    const EmbeddingTable table(call, 0, options_);
    Shape shape = call[0].shape();
    shape[0] = call[1].size();
    const Tensor rows = table.gather(as_int64(call[1]).data<std::int64_t>()).reshaped(shape);
    return reduce_sorted(call.context(), SegmentReduction::kSum, rows, call[2],
                         options_.has_extent() ? &call[3] : nullptr);
  }

  BagOptions options_;
};

using enum SegmentReduction;

constexpr OperandSpecs kSegmentOperands{"data", "segment_ids"};
constexpr OperandSpecs kUnsortedOperands{"data", "segment_ids", "num_segments"};
constexpr OperandSpecs kSparseSegmentOperands{"data", "indices", "segment_ids"};
constexpr OperandSpecs kCountedSegmentOperands{"data", "indices", "segment_ids", "num_segments"};

const OpFamily kSegmentFamily{
    "segment",
    {
        define<Segment, kSum>("SegmentSum"_op, {.operands = kSegmentOperands}),
        define<Segment, kMean>("SegmentMean"_op, {.operands = kSegmentOperands}),
        define<Segment, kProd>("SegmentProd"_op, {.operands = kSegmentOperands}),
        define<Segment, kMax>("SegmentMax"_op, {.operands = kSegmentOperands}),
        define<Segment, kMin>("SegmentMin"_op, {.operands = kSegmentOperands}),
        define<UnsortedSegment, kSum>("UnsortedSegmentSum"_op, {.operands = kUnsortedOperands}),
        define<UnsortedSegment, kProd>("UnsortedSegmentProd"_op, {.operands = kUnsortedOperands}),
        define<UnsortedSegment, kMax>("UnsortedSegmentMax"_op, {.operands = kUnsortedOperands}),
        define<UnsortedSegment, kMin>("UnsortedSegmentMin"_op, {.operands = kUnsortedOperands}),
        define<SparseSegment, Combiner::kSum, false>("SparseSegmentSum"_op,
                                                     {.operands = kSparseSegmentOperands}),
        define<SparseSegment, Combiner::kMean, false>("SparseSegmentMean"_op,
                                                      {.operands = kSparseSegmentOperands}),
        define<SparseSegment, Combiner::kSqrtN, false>("SparseSegmentSqrtN"_op,
                                                       {.operands = kSparseSegmentOperands}),
        define<SparseSegment, Combiner::kSum, true>("SparseSegmentSumWithNumSegments"_op,
                                                    {.operands = kCountedSegmentOperands}),
        define<SparseSegment, Combiner::kMean, true>("SparseSegmentMeanWithNumSegments"_op,
                                                     {.operands = kCountedSegmentOperands}),
        define<SparseSegment, Combiner::kSqrtN, true>("SparseSegmentSqrtNWithNumSegments"_op,
                                                      {.operands = kCountedSegmentOperands}),
    }};

}  // namespace
}  // namespace fuseline::ops
