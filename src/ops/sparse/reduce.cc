// Ops over groups of a sparse tensor's entries. The zeros that it leaves out take no part.

#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/array/gather.h"
#include "ops/array/scatter.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/sparse/coo.h"

namespace fuseline::ops {
namespace {

enum class Result : std::uint8_t { kDense, kSparse };

class SparseReduce : public Op {
 public:
  SparseReduce(AttrReader& attrs, Combine combine, Result result)
      : keeps_dims_(attrs.get<bool>("keep_dims", false)), combine_(combine), result_(result) {}

  Types infer(const OperandTypes& in) const override {
    const std::optional<Dims> dims = reduced_dims(in[2].spelled_shape(), in[3].ints());
    if (result_ == Result::kDense) return only(Type(in[1].dtype, dims));
    Types results = coo_types({}, dims ? Dim(std::ssize(*dims)) : Dim(), in[1].layout());
    if (dims) results[2] = holding(results[2], *dims);
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.sparse(list, In(0), In(1), In(2));
    const std::optional<Ints> axes = in[3].ints();
    const std::optional<Dims> sizes = in[2].spelled_shape();
    if (!axes || !sizes) return map.mix_all();
    const auto rank = static_cast<int>(sizes->size());
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_reduced = names_axis(*axes, axis, rank);
      if (axis == 0 && is_reduced) map.mix_all();
      if (axis > 0 && !is_reduced) map.read_size(2, axis);
    }
    if (result_ == Result::kDense) return map.mark(Out(), {list.rows});
    map.sparse(map.new_list(list.rows), Out(0), Out(1), Out(2));
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const Coo entries = projected(context, Coo::read(call[0], call[1], call[2]), call[3]);
    if (result_ == Result::kDense) {
      call.output() = context.zeros(entries.values.dtype(), entries.shape);
      const Tensor places = flat_positions(context, entries.indices, entries.shape);
      return reduce(entries.values, places.data<std::int64_t>(), call.output());
    }
    const Coo sorted = entries.sorted(context);
    Ints firsts;
    Ints groups;
    for (std::int64_t i = 0; i < sorted.size(); ++i) {
      if (i == 0 || !same_place(sorted.at(i - 1), sorted.at(i))) firsts.push_back(i);
      groups.push_back(std::ssize(firsts) - 1);
    }
    Coo result{take_rows(context, sorted.indices, firsts),
               context.zeros(sorted.values.dtype(), {std::ssize(firsts)}), sorted.shape};
    reduce(sorted.values, groups, result.values);
    result.emit(call);
  }

 private:
  void reduce(const Tensor& values, std::span<const std::int64_t> groups, Tensor& zeros) const {
    // A maximum starts from one of its own values, since they may all be negative.
    if (combine_ == Combine::kMax) scatter_rows(Combine::kReplace, values, groups, zeros);
    scatter_rows(combine_, values, groups, zeros);
  }

  // Each entry at the place of its group in the result.
  Coo projected(const Context& context, const Coo& input, const Tensor& axes) const {
    std::vector<bool> is_reduced(input.rank());
    for (const std::int64_t axis : per_axis_ints(axes, "reduction_axes")) {
      is_reduced[checked_axis(axis, input.rank())] = true;
    }
    Ints sources;  // For each axis of the result, the input's.
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (is_reduced[axis] && !keeps_dims_) continue;
      sources.push_back(axis);
      shape.push_back(is_reduced[axis] ? 1 : input.shape[axis]);
    }
    Tensor indices = context.allocate(DType::kInt64, {input.size(), shape.rank()});
    std::int64_t* to = indices.mutable_data<std::int64_t>().data();
    for (std::int64_t entry = 0; entry < input.size(); ++entry) {
      for (const std::int64_t axis : sources) *to++ = is_reduced[axis] ? 0 : input.at(entry)[axis];
    }
    return {indices, input.values, shape};
  }

  std::optional<Dims> reduced_dims(const std::optional<Dims>& input,
                                   const std::optional<Ints>& axes) const {
    if (!input || !axes) return std::nullopt;
    const auto rank = static_cast<int>(input->size());
    Dims dims;
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_reduced = names_axis(*axes, axis, rank);
      if (!is_reduced || keeps_dims_) dims.push_back(is_reduced ? Dim(1) : (*input)[axis]);
    }
    return dims;
  }

  bool keeps_dims_;
  Combine combine_;
  Result result_;
};

// Along the last axis. The values come out in row-major order, whatever order they came in.
class SparseSoftmax : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    if (!is_floating(in[1].dtype)) refuse_unsupported(in[1].dtype);
    return only(Type::vector(in[1].dtype, merge(in[1].dim(0), in[0].dim(0))));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.sparse(list, In(0), In(1), In(2));
    map.values(list, Out());
  }

  void run(Call& call) const override {
    const Coo input = Coo::read(call[0], call[1], call[2]).sorted(call.context());
    FL_CHECK(input.rank() >= 2, "the tensor must have at least 2 axes, but has shape {}",
             input.shape);
    const auto row_of = [&](std::int64_t entry) { return input.at(entry).first(input.rank() - 1); };
    std::vector<double> values = to_doubles(input.values);
    for (std::int64_t begin = 0, end = 0; begin < input.size(); begin = end) {
      while (end < input.size() && same_place(row_of(begin), row_of(end))) ++end;
      const std::span<double> row(values.data() + begin, end - begin);
      const double largest = *std::max_element(row.begin(), row.end());
      double sum = 0;
      for (double& value : row) sum += value = std::exp(value - largest);
      for (double& value : row) value /= sum;
    }
    call.output() = from_doubles(input.values.dtype(), input.values.shape(), values);
  }
};

constexpr OperandSpecs kSparseReduceOperands{"input_indices", "input_values", "input_shape",
                                             "reduction_axes"};

const OpFamily kReduceFamily{
    "sparse",
    {
        define<SparseReduce, Combine::kAdd, Result::kDense>("SparseReduceSum"_op,
                                                            {.operands = kSparseReduceOperands}),
        define<SparseReduce, Combine::kMax, Result::kDense>("SparseReduceMax"_op,
                                                            {.operands = kSparseReduceOperands}),
        define<SparseReduce, Combine::kAdd, Result::kSparse>("SparseReduceSumSparse"_op,
                                                             {.operands = kSparseReduceOperands}),
        define<SparseReduce, Combine::kMax, Result::kSparse>("SparseReduceMaxSparse"_op,
                                                             {.operands = kSparseReduceOperands}),
        define<SparseSoftmax>("SparseSoftmax"_op,
                              {.operands = {"sp_indices", "sp_values", "sp_shape"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
