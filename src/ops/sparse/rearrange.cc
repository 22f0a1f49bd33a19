// Ops that sort, join and cut sparse tensors.

#include <algorithm>

#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/sparse/coo.h"

namespace fuseline::ops {
namespace {

class SparseReorder : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Types results = coo_types(in[0].dim(0), in[0].dim(1), in[1]);
    results[0].range = in[0].range;
    results.pop_back();
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.convert(1, 1);
    map.sparse(list, In(0), In(1), In(2));
    map.ragged(list, Out(1), Out(0), AxisMap::Form::kRowIds);
  }

  void run(Call& call) const override {
    Coo sorted = Coo::read(call[0], call[1], call[2]).sorted(call.context());
    call.output(0) = std::move(sorted.indices);
    call.output(1) = std::move(sorted.values);
  }
};

// The operands are N indices, N values and N dense shapes.
class SparseConcat : public Op {
 public:
  explicit SparseConcat(AttrReader& attrs) : axis_(attrs.get<std::int64_t>("concat_dim")) {}

  Types infer(const OperandTypes& in) const override {
    const int parts = in.size() / 3;
    Type values = in[parts].rearranged(std::nullopt);
    for (int i = 1; i < parts; ++i) values.range = hull(values.range, in[parts + i].range);
    Types results = coo_types({}, merge(in[0].dim(1), in[2 * parts].dim(0)), values);
    std::optional<Dims> sizes = in[2 * parts].spelled_shape();
    const auto axis = sizes ? known_axis(axis_, static_cast<int>(sizes->size())) : std::nullopt;
    if (!axis) return results;
    for (int i = 1; i < parts; ++i) {
      const Dim size = Type(values.dtype, in[2 * parts + i].spelled_shape()).dim(*axis);
      (*sizes)[*axis] = as_size((*sizes)[*axis] + size);
    }
    results[2] = holding(results[2], *sizes);
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    FL_CHECK(call.size() >= 3 && call.size() % 3 == 0,
             "expected three operands for each sparse tensor, but found {}", call.size());
    const int count = call.size() / 3;
    std::vector<Coo> parts;
    std::int64_t total = 0;
    for (int i = 0; i < count; ++i) {
      total += parts.emplace_back(Coo::read(call[i], call[count + i], call[2 * count + i])).size();
    }
    const int rank = parts[0].rank();
    const int axis = checked_axis(axis_, rank);
    Coo result{call.context().allocate(DType::kInt64, {total, rank}),
               call.context().allocate(parts[0].values.dtype(), {total}), parts[0].shape};
    result.shape[axis] = 0;
    std::int64_t* index = result.indices.mutable_data<std::int64_t>().data();
    std::byte* value = result.values.mutable_bytes();
    for (const Coo& part : parts) {
      expect_dtype(part.values, result.values.dtype(), "values");
      bool fits = part.rank() == rank;
      for (int k = 0; fits && k < rank; ++k) fits = k == axis || part.shape[k] == result.shape[k];
      FL_CHECK(fits, "dense shapes may differ only on axis {}, but found {} and {}", axis,
               parts[0].shape, part.shape);
      for (std::int64_t entry = 0; entry < part.size(); ++entry, index += rank) {
        std::copy_n(part.at(entry).begin(), rank, index);
        index[axis] += result.shape[axis];
      }
      value = std::copy_n(part.values.bytes(), part.values.byte_size(), value);
      result.shape[axis] = checked_sum(result.shape[axis], part.shape[axis]);
    }
    result.sorted(call.context()).emit(call);
  }

 private:
  std::int64_t axis_;
};

// The entries in a box, at their places within it.
Coo sliced(const Context& context, const Coo& input, const Shape& start, const Shape& sizes) {
  Ints kept;
  for (std::int64_t entry = 0; entry < input.size(); ++entry) {
    const Coordinates place = input.at(entry);
    bool is_inside = true;
    for (int axis = 0; axis < input.rank(); ++axis) {
      is_inside &= place[axis] >= start[axis] && place[axis] - start[axis] < sizes[axis];
    }
    if (is_inside) kept.push_back(entry);
  }
  Coo result = input.take(context, kept);
  const std::span<std::int64_t> index = result.indices.mutable_data<std::int64_t>();
  for (int axis = 0; axis < input.rank(); ++axis) {
    for (std::size_t i = axis; i < index.size(); i += input.rank()) index[i] -= start[axis];
    result.shape[axis] = std::clamp<std::int64_t>(input.shape[axis] - start[axis], 0, sizes[axis]);
  }
  return result;
}

class SparseSlice : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Types results = coo_types({}, merge(in[0].dim(1), in[2].dim(0)), in[1]);
    results[0].range.min = 0;
    std::optional<Dims> dims = in[2].spelled_shape();
    const std::optional<Dims>& start = in[3].elements;
    const std::optional<Dims>& sizes = in[4].elements;
    if (!dims || !start || !sizes || start->size() != dims->size() ||
        sizes->size() != dims->size()) {
      return results;
    }
    for (std::size_t axis = 0; axis < dims->size(); ++axis) {
      if (!(*start)[axis].is(0) || (*sizes)[axis] != (*dims)[axis]) (*dims)[axis] = Dim();
    }
    results[2] = holding(results[2], *dims);
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.convert(1, 1);
    map.sparse(map.given_list(), In(0), In(1), In(2));
    map.mix_all();
  }

  void run(Call& call) const override {
    const Coo input = Coo::read(call[0], call[1], call[2]);
    expect_shape(call[3], {input.rank()}, "start");
    expect_shape(call[4], {input.rank()}, "size");
    sliced(call.context(), input, spelled_shape(call[3], "start"), spelled_shape(call[4], "size"))
        .emit(call);
  }
};

// Where the axis does not divide evenly, the first parts are one longer.
class SparseSplit : public Op {
 public:
  explicit SparseSplit(AttrReader& attrs) : count_(output_count(attrs, "num_split", 1)) {}

  Types infer(const OperandTypes& in) const override {
    Types results;
    for (const Type& part : coo_types({}, merge(in[1].dim(1), in[3].dim(0)), in[2])) {
      results.insert(results.end(), count_, part);
    }
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Coo input = Coo::read(call[1], call[2], call[3]);
    const int axis = checked_axis(scalar_int(call[0], "axis"), input.rank());
    const std::int64_t size = input.shape[axis];
    FL_CHECK(count_ <= size, "cannot cut axis {} of shape {} into {} parts", axis, input.shape,
             count_);
    Shape start{Ints(input.rank())};
    Shape sizes = input.shape;
    for (int part = 0; part < count_; ++part) {
      call.context().check_deadline();
      sizes[axis] = size / count_ + (part < size % count_ ? 1 : 0);
      sliced(call.context(), input, start, sizes).emit(call, part, count_);
      start[axis] += sizes[axis];
    }
  }

 private:
  int count_;
};

const OpFamily kRearrangeFamily{
    "sparse",
    {
        define<SparseReorder>("SparseReorder"_op,
                              {.operands = {"input_indices", "input_values", "input_shape"}}),
        define<SparseConcat>(
            "SparseConcat"_op,
            {.operands = {variadic("indices"), variadic("values"), variadic("shapes")}}),
        define<SparseSlice>("SparseSlice"_op,
                            {.operands = {"indices", "values", "shape", "start", "size"}}),
        define<SparseSplit>("SparseSplit"_op,
                            {.operands = {"split_dim", "indices", "values", "shape"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
