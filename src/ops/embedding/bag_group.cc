#include <algorithm>

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/embedding/bag.h"
#include "ops/embedding/equal_bags.h"
#include "ops/embedding/group_options.h"
#include "ops/invoke.h"
#include "ops/registry.h"
#include "ops/weights/weight_packer.h"

// The contract of this op is in group_options.h.
namespace fuseline::ops {
namespace {

using kernels::BagColumn;

// A matrix that joins the result as it is.
struct OrdinaryPart {
  Tensor tensor;
  std::int64_t offset;
};

template <typename T>
void place(const OrdinaryPart& part, bool accumulate, Tensor& result) {
  const auto source = part.tensor.data<T>();
  T* out = result.mutable_data<T>().data();
  if (accumulate) {
    for (std::size_t i = 0; i < source.size(); ++i) out[i] += source[i];
    return;
  }
  const std::int64_t width = part.tensor.shape().back();
  const std::int64_t stride = result.shape().back();
  out += part.offset;
  if (width == 1) {  // A numeric column, which is not worth a call for each row.
    for (std::size_t row = 0; row < source.size(); ++row) out[row * stride] = source[row];
    return;
  }
  for (std::size_t i = 0; i < source.size(); i += width, out += stride) {
    std::copy_n(&source[i], width, out);
  }
}

class EmbeddingBagGroup final : public Op {
 public:
  explicit EmbeddingBagGroup(AttrReader& attrs) : options_(GroupOptions::read(attrs)) {
    int first = 0;
    for (const GroupPart& part : options_.parts) {
      operands_.push_back(BagOperands::in_order(part.bag.value_or(BagOptions{}), first));
      if (part.bag && !part.bag->rounded) bag_names_.push_back(part.name);
      first += part.operand_count();
    }
  }

  Types infer(const OperandTypes& in) const override {
    Types parts;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const auto& bag = options_.parts[i].bag;
      parts.push_back(bag ? infer_bag(in, *bag, operands_[i]) : in[operands_[i].ids].layout());
    }
    if (options_.join == Join::kAdd) {
      for (const Type& part : parts) parts[0].shape = broadcast(parts[0].shape, part.shape);
      return {parts[0]};
    }
    if (options_.join == Join::kConcat) parts.push_back(Type::of_constant(Tensor::scalar(-1)));
    return ops::infer(instantiate(options_.join == Join::kConcat ? "ConcatV2"_op : "AddN"_op),
                      parts);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int rank = map.type(Out()).rank();
    const bool broadcasts = options_.join == Join::kAdd;
    // Sparse ids give only the first axis.
    const bool has_sparse_ids = std::ranges::any_of(
        options_.parts, [](const GroupPart& part) { return part.bag && !part.bag->is_dense(); });
    if (rank < 2) return map.mix_all();
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const auto& bag = options_.parts[i].bag;
      const BagOperands& at = operands_[i];
      const int own_rank = bag ? infer_bag(in, *bag, at).rank() : in[at.ids].rank();
      if (own_rank < 0) return map.mix_all();
      if (bag) {
        const int leading = own_rank + 1 - in[at.first_shard].rank();
        if (own_rank != rank || leading != (has_sparse_ids ? 1 : rank - 1)) return map.mix_all();
        map_bag(in, *bag, at, map, broadcasts);
        continue;
      }
      // A part of a lower rank than the result is broadcast.
      for (int axis = rank - own_rank; axis < (has_sparse_ids ? 1 : rank - 1); ++axis) {
        map.mark(In(at.ids), {.label = map.label(Out(), axis),
                              .axis = axis - (rank - own_rank),
                              .broadcasts = broadcasts});
      }
    }
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const GroupPart& part = options_.parts[i];
      if (!part.bag) continue;
      if (!part.name.empty()) packer.report_as(part.name);
      report_shards(in, operands_[i].first_shard, *part.bag, packer);
    }
  }

  void run(Call& call) const override {
    if (!run_in_place(call)) run_part_by_part(call);
  }

 private:
  // Gives up unless the parts have the shapes that the join needs, with no broadcasting, and
  // the result has the dtype of the sums.
  bool run_in_place(Call& call) const {
    const bool is_sum = options_.join != Join::kConcat;
    Scratch scratch(call.context());
    std::vector<BagColumn> columns;
    std::vector<std::int64_t> offsets;
    std::vector<OrdinaryPart> ordinary;
    columns.reserve(bag_names_.size());
    offsets.reserve(bag_names_.size());
    Shape shape;
    DType dtype = DType::kInvalid;
    std::int64_t joined_width = 0;

    for (std::size_t i = 0; i < operands_.size(); ++i) {
      Shape part_shape;
      DType part_dtype = DType::kInvalid;
      const auto& bag = options_.parts[i].bag;
      if (bag && !bag->rounded) {
        if (!bag->widen && !bag->is_narrow() &&
            size_of(call[operands_[i].first_shard].dtype()) == 2)
          return false;
        BagColumn& column = columns.emplace_back();
        part_shape =
            named(i, [&] { return prepare_bag(call, *bag, operands_[i], scratch, column); });
        part_dtype = sum_dtype(column.table_dtype);
        offsets.push_back(joined_width);
        if (part_shape.rank() == 0 || part_shape.back() != column.width) return false;
      } else {
        ordinary.push_back({run_part(call, i), joined_width});
        part_shape = ordinary.back().tensor.shape();
        part_dtype = ordinary.back().tensor.dtype();
        if (part_shape.rank() == 0 || size_of(part_dtype) == 2) return false;
      }
      if (i == 0) {
        shape = part_shape;
        dtype = part_dtype;
      }
      if (part_dtype != dtype || part_shape.rank() != shape.rank() ||
          !std::equal(shape.begin(), shape.end() - (is_sum ? 0 : 1), part_shape.begin())) {
        return false;
      }
      if (!is_sum) joined_width += part_shape.back();
    }

    if (!is_sum) shape[shape.rank() - 1] = joined_width;
    Tensor& result = call.allocate(0, dtype, shape);
    if (result.size() == 0) return true;
    visit(WideFloatTypes{}, dtype, [&]<typename T>() {
      // The first part of a sum is written, and the others are added to it.
      for (std::size_t i = 0; i < ordinary.size(); ++i)
        place<T>(ordinary[i], is_sum && i > 0, result);
      T* out = result.mutable_data<T>().data();
      for (std::size_t c = 0; c < columns.size(); ++c) {
        columns[c].out = out + offsets[c];
        columns[c].out_stride = shape.back();
        columns[c].accumulate = is_sum && (c > 0 || !ordinary.empty());
      }
    });
    const std::int64_t rows = result.size() / shape.back();
    if (rows > 1) {
      for (BagColumn& column : columns) pool_equal_bags_once(column, rows, scratch);
    }
    pool(call, columns, rows, bag_names_);
    return true;
  }

  // As the graph would have: the joining op broadcasts, or says what is wrong with the shapes.
  void run_part_by_part(Call& call) const {
    std::vector<Tensor> parts;
    parts.reserve(operands_.size() + 1);
    for (std::size_t i = 0; i < operands_.size(); ++i) parts.push_back(run_part(call, i));
    if (options_.join == Join::kAdd) {
      for (std::size_t i = 1; i < parts.size(); ++i) {
        parts[0] = invoke("AddV2"_op, call.context(), {parts[0], parts[i]})[0];
      }
      call.output() = parts[0];
    } else if (options_.join == Join::kAddN) {
      call.output() = invoke("AddN"_op, call.context(), parts)[0];
    } else {
      parts.push_back(Tensor::scalar(-1));
      call.output() = invoke("ConcatV2"_op, call.context(), parts)[0];
    }
  }

  Tensor run_part(const Call& call, std::size_t part) const {
    const auto& bag = options_.parts[part].bag;
    if (!bag) return call[operands_[part].ids];
    return named(part, [&] { return run_bag(call, *bag, operands_[part]); });
  }

  // Puts the part's name on what `body` throws.
  template <typename Body>
  std::invoke_result_t<Body> named(std::size_t part, const Body& body) const {
    try {
      return body();
    } catch (const Error& error) {
      rethrow_at(error, options_.parts[part].name);
    }
  }

  GroupOptions options_;
  std::vector<BagOperands> operands_;  // An ordinary part is at `ids`.
  Strings bag_names_;                  // Of those that are written in place.
};

const OpFamily kBagGroupFamily{
    "embedding",
    {define<EmbeddingBagGroup>(
        "EmbeddingBagGroup"_op,
        {.operands = {variadic("parts")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
