#include "ops/array/gather.h"

#include <algorithm>
#include <cstring>

#include "core/most_axes.h"
#include "core/tensor_values.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/embedding/narrow_table.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

using Ids = std::span<const std::int64_t>;

// Far enough ahead to hide a miss to memory behind the copies in between.
constexpr std::size_t kPrefetchRows = 12;
constexpr std::int64_t kCacheLine = 64;
constexpr std::int64_t kMostPrefetchedBytes = 512;

template <std::size_t kBytes>
void copy_fixed_rows(const std::byte* table, Ids ids, std::byte* to) {
  for (const std::int64_t id : ids) {
    std::memcpy(to, table + id * kBytes, kBytes);
    to += kBytes;
  }
}

void copy_rows(const std::byte* table, std::int64_t row_bytes, Ids ids, std::byte* to) {
  switch (row_bytes) {
    case 1: return copy_fixed_rows<1>(table, ids, to);
    case 2: return copy_fixed_rows<2>(table, ids, to);
    case 4: return copy_fixed_rows<4>(table, ids, to);
    case 8: return copy_fixed_rows<8>(table, ids, to);
    case 16: return copy_fixed_rows<16>(table, ids, to);
    case 32: return copy_fixed_rows<32>(table, ids, to);
    case 64: return copy_fixed_rows<64>(table, ids, to);
    default: break;
  }
  const std::int64_t prefetched = std::min(row_bytes, kMostPrefetchedBytes);
  for (std::size_t i = 0; i < ids.size(); ++i, to += row_bytes) {
    if (i + kPrefetchRows < ids.size()) {
      const std::byte* ahead = table + ids[i + kPrefetchRows] * row_bytes;
      for (std::int64_t at = 0; at < prefetched; at += kCacheLine) __builtin_prefetch(ahead + at);
    }
    std::memcpy(to, table + ids[i] * row_bytes, row_bytes);
  }
}

void gather_rows(ThreadPool& threads, const std::byte* table, std::int64_t row_bytes, Ids ids,
                 std::byte* to) {
  if (row_bytes == 0) return;
  const double each = 2 + 0.1 * static_cast<double>(row_bytes);
  threads.parallel_for(std::ssize(ids), each, [&](std::int64_t begin, std::int64_t end) {
    copy_rows(table, row_bytes, ids.subspan(begin, end - begin), to + begin * row_bytes);
  });
}

void check_ids(Ids ids, std::int64_t limit) {
  for (std::size_t i = 0; i < ids.size(); ++i) {
    FL_CHECK(static_cast<std::uint64_t>(ids[i]) < static_cast<std::uint64_t>(limit),
             "indices[{}] = {} is outside [0, {})", i, ids[i], limit);
  }
}

// GatherV2, whose third operand is the axis, and Gather, which takes the first after the batch.
class Gather : public Op {
 public:
  explicit Gather(AttrReader& attrs) : batch_dims_(attrs.get<std::int64_t>("batch_dims", 0)) {}

  Types infer(const OperandTypes& in) const override {
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(result_dims(in))));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.copy(0);
    const int rank = in[1].rank();
    std::optional<std::int64_t> named = in.size() > 2 ? in[2].single_int() : batch_dims_;
    if (named < 0) named = known_axis(named, in[0].rank());
    if (!named || *named > kMostAxes || batch_dims_ < 0 || batch_dims_ > *named) return;
    const auto axis = static_cast<int>(*named);
    const auto batch_rank = static_cast<int>(batch_dims_);
    map.keep_leading(In(0), Out(), axis);
    map.keep_leading(In(1), Out(), batch_rank);
    map.refer(In(1), {AxisMap::Form::kIndices, map.label(In(0), axis)});
    for (int i = batch_rank; i < (rank < 0 ? 1 : rank); ++i) {
      map.keep(In(1), i, Out(), axis + i - batch_rank);
    }
    for (int i = axis + 1; i < in[0].rank() && rank >= 0; ++i) {
      map.keep(In(0), i, Out(), i - 1 + rank - batch_rank);
    }
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    if (batch_dims_ == 0 && (in.size() < 3 || in[2].single_int() == 0))
      report_table(in[0], Precision::kExact, packer);
  }

  void run(Call& call) const override {
    const Tensor& params = call[0];
    const Tensor indices = as_int64(call[1]);
    expect_min_rank(params, 1, "params");
    const std::int64_t batch_dims = batch_dims_ < 0 ? batch_dims_ + indices.rank() : batch_dims_;
    const int axis =
        checked_axis(call.size() > 2 ? scalar_int(call[2], "axis") : batch_dims, params.rank());
    FL_CHECK(batch_dims >= 0 && batch_dims <= std::min(axis, indices.rank()),
             "batch_dims {} must be within the axis {} and the rank {} of indices", batch_dims_,
             axis, indices.rank());
    const auto batch_rank = static_cast<int>(batch_dims);
    for (int i = 0; i < batch_rank; ++i) {
      FL_CHECK(params.dim(i) == indices.dim(i),
               "params {} and indices {} must agree on their first {} axes", params.shape(),
               indices.shape(), batch_rank);
    }
    Shape shape = params.shape().slice(0, axis);
    for (int i = batch_rank; i < indices.rank(); ++i) shape.push_back(indices.dim(i));
    for (int i = axis + 1; i < params.rank(); ++i) shape.push_back(params.dim(i));
    if (shape.element_count() == 0) {
      call.allocate(0, params.dtype(), std::move(shape));
      return;
    }

    const Ids ids = indices.data<std::int64_t>();
    check_ids(ids, params.dim(axis));
    const std::int64_t tables = params.shape().element_count(0, axis);
    const std::int64_t width = params.shape().element_count(axis + 1, params.rank());
    if (tables == 1 && ids.size() == 1) {
      call.output() = params.view(ids[0] * width, std::move(shape));
      return;
    }
    const std::int64_t batches = params.shape().element_count(0, batch_rank);
    const std::int64_t count = indices.size() / batches;
    const std::int64_t row_bytes = width * element_bytes(params);
    const std::byte* table = params.bytes();
    std::byte* to = call.allocate(0, params.dtype(), std::move(shape)).mutable_bytes();
    for (std::int64_t batch = 0; batch < batches; ++batch) {
      for (std::int64_t left = tables / batches; left > 0; --left) {
        gather_rows(call.threads(), table, row_bytes, ids.subspan(batch * count, count), to);
        table += params.dim(axis) * row_bytes;
        to += count * row_bytes;
      }
    }
  }

 private:
  std::optional<Dims> result_dims(const OperandTypes& in) const {
    const Type& params = in[0];
    const Type& indices = in[1];
    if (params.rank() < 1 || !indices.shape) return std::nullopt;
    const std::int64_t batch_dims = batch_dims_ < 0 ? batch_dims_ + indices.rank() : batch_dims_;
    if (batch_dims < 0 || batch_dims > indices.rank()) return std::nullopt;
    const auto batch_rank = static_cast<int>(batch_dims);
    const std::optional<int> axis =
        known_axis(in.size() > 2 ? in[2].single_int() : batch_dims, params.rank());
    if (!axis) return Dims(params.rank() - 1 + indices.rank() - batch_rank);
    if (*axis < batch_rank) return std::nullopt;
    return joined(
        joined(dims_between(params, 0, *axis), dims_between(indices, batch_rank, indices.rank())),
        dims_between(params, *axis + 1, params.rank()));
  }

  std::int64_t batch_dims_;
};

class GatherNd : public Op {
 public:
  explicit GatherNd(AttrReader& attrs) : bad_indices_(read_bad_indices_policy(attrs)) {}

  Types infer(const OperandTypes& in) const override {
    const Dim depth = in[1].dim(-1);
    std::optional<Dims> dims;
    if (depth.is_known() && depth.value() <= in[0].rank()) {
      dims = joined(dims_between(in[1], 0, in[1].rank() - 1),
                    dims_between(in[0], static_cast<int>(depth.value()), in[0].rank()));
    }
    if (bad_indices_ == BadIndices::kIgnored) return only(Type(in[0].dtype, dims));
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(dims)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    bad_indices_ == BadIndices::kRefused ? map.copy(0) : map.convert(0);
    if (!map.type(Out()).shape) return;
    const auto depth = static_cast<int>(in[1].dim(-1).value());
    map.keep_leading(In(1), Out(), in[1].rank() - 1);
    for (int axis = 0; axis < depth; ++axis) {
      map.refer(
          In(1),
          {.form = AxisMap::Form::kIndices, .target = map.label(In(0), axis), .column = axis});
    }
    // The axes of a slice get no label, as the op refuses a part in which one is empty.
  }

  void run(Call& call) const override {
    const Tensor& params = call[0];
    expect_min_rank(params, 1, "params");
    const Tensor rows = flat_positions(call.context(), call[1], params.shape(), bad_indices_);
    FL_CHECK(params.size() > 0 || rows.size() == 0, "cannot gather from the empty shape {}",
             params.shape());
    const Shape row = params.shape().slice(static_cast<int>(call[1].shape().back()), params.rank());
    Shape shape = rows.shape();
    shape.append(row);
    Tensor& result = call.allocate(0, params.dtype(), std::move(shape));
    const std::int64_t row_bytes = row.element_count() * element_bytes(params);
    const Ids ids = rows.data<std::int64_t>();
    if (bad_indices_ == BadIndices::kRefused) {
      return gather_rows(call.threads(), params.bytes(), row_bytes, ids, result.mutable_bytes());
    }
    result = call.context().zeros(params.dtype(), result.shape());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] < 0) continue;
      std::copy_n(params.bytes() + ids[i] * row_bytes, row_bytes,
                  result.mutable_bytes() + i * row_bytes);
    }
  }

 private:
  BadIndices bad_indices_;
};

// The coordinates of flat positions in a shape, with a row for each axis.
class UnravelIndex : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type result(in[0].dtype);
    if (in[0].shape) result.shape = joined({in[1].dim(0)}, *in[0].shape);
    return only(non_negative(result));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Shape sizes = spelled_shape(call[1], "dims");
    Ints rest = to_ints(call[0]);
    FL_CHECK(call[0].rank() <= 1 && !rest.empty(),
             "indices must be a scalar or a vector with elements, but have shape {}",
             call[0].shape());
    for (const std::int64_t position : rest) {
      FL_CHECK(position >= 0 && position < sizes.element_count(), "index {} is outside shape {}",
               position, sizes);
    }
    BudgetedVector<std::int64_t> coordinates(sizes.rank() * rest.size());
    for (int axis = sizes.rank() - 1; axis >= 0; --axis) {
      for (std::size_t i = 0; i < rest.size(); ++i) {
        coordinates[axis * rest.size() + i] = rest[i] % sizes[axis];
        rest[i] /= sizes[axis];
      }
    }
    Shape shape = call[0].shape();
    shape.insert(0, sizes.rank());
    call.output() = index_tensor(call.context(), call[0].dtype(), shape, coordinates);
  }
};

const OpFamily kGatherFamily{
    "array",
    {
        define<Gather>("GatherV2"_op,
                       {.operands = {"params", "indices", {"axis", Needs::kScalar}}}),
        define<Gather>("Gather"_op,
                       {.operands = {"params", "indices"}, .aliases = {"ResourceGather"}}),
        define<UnravelIndex>("UnravelIndex"_op, {.operands = {"indices", "dims"}}),
        define<GatherNd>("GatherNd"_op,
                         {.operands = {"params", "indices"}, .aliases = {"ResourceGatherNd"}}),
    }};

}  // namespace

Tensor take_rows(const Context& context, const Tensor& source, std::span<const std::int64_t> rows) {
  Shape shape = source.shape();
  shape[0] = std::ssize(rows);
  Tensor result = context.allocate(source.dtype(), std::move(shape));
  const std::int64_t width = source.shape().element_count(1, source.rank());
  gather_rows(context.threads(), source.bytes(), width * element_bytes(source), rows,
              result.mutable_bytes());
  return result;
}

BadIndices read_bad_indices_policy(AttrReader& attrs) {
  const auto policy = attrs.get<std::string>("bad_indices_policy", "");
  FL_CHECK(policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE",
           "expected a bad_indices_policy of DEFAULT, ERROR or IGNORE, found {}", policy);
  return policy == "IGNORE" ? BadIndices::kIgnored : BadIndices::kRefused;
}

Tensor flat_positions(const Context& context, const Tensor& indices, const Shape& shape,
                      BadIndices bad_indices) {
  expect_min_rank(indices, 1, "indices");
  FL_CHECK(indices.shape().back() <= shape.rank(), "indices of shape {} name more axes than {} has",
           indices.shape(), shape);
  const auto depth = static_cast<int>(indices.shape().back());
  const Tensor wide = as_int64(indices);
  Tensor result = context.allocate(DType::kInt64, indices.shape().slice(0, indices.rank() - 1));
  const std::int64_t* index = wide.data<std::int64_t>().data();
  const std::int64_t* sizes = shape.begin();
  for (std::int64_t& position : result.mutable_data<std::int64_t>()) {
    std::int64_t flat = 0;
    for (int axis = 0; axis < depth; ++axis) {
      if (index[axis] < 0 || index[axis] >= sizes[axis]) [[unlikely]] {
        FL_CHECK(bad_indices == BadIndices::kIgnored, "index {} is outside shape {}",
                 Shape(Ids(index, depth)), shape);
        flat = -1;
        break;
      }
      flat = flat * sizes[axis] + index[axis];
    }
    position = flat;
    index += depth;
  }
  return result;
}

}  // namespace fuseline::ops
