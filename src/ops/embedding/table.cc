#include "ops/embedding/table.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/element_summary.h"
#include "core/visit.h"
#include "ops/embedding/narrow_table.h"

namespace fuseline::ops {
namespace {

constexpr std::int64_t kScaleSize = sizeof(kernels::RowScale);

// clip_by_norm, rounding to T wherever its graph does.
template <typename T>
void clip(std::span<T> row, double max_norm) {
  using Wide = Widened<T>;
  const auto rounded = [](Wide value) { return static_cast<Wide>(static_cast<T>(value)); };
  Wide squares = 0;
  for (const T value : row) squares += rounded(static_cast<Wide>(value) * static_cast<Wide>(value));
  const Wide limit = rounded(static_cast<Wide>(max_norm));
  const Wide norm = rounded(std::sqrt(rounded(squares)));
  const Wide divisor = norm < limit ? limit : norm;
  for (T& value : row) value = static_cast<T>(rounded(static_cast<Wide>(value) * limit) / divisor);
}

}  // namespace

EmbeddingTable::EmbeddingTable(const Call& call, int first, const BagOptions& options)
    : call_(call), options_(options), first_shard_(call[first]), first_(first) {
  const Shape& shape = first_shard_.shape();
  FL_CHECK(shape.rank() >= 1, "expected a table of rank 1 or more, found a scalar");
  rows_ = shape[0];
  width_ = shape.rank() == 2 ? shape[1] : shape.element_count(1, shape.rank());
  row_bytes_ = width_ * static_cast<std::int64_t>(size_of(first_shard_.dtype()));
  for (int index = 1; index < options.shards; ++index) {
    const Tensor& shard = call[first + index];
    FL_CHECK(shard.dtype() == first_shard_.dtype() && shard.rank() == shape.rank() &&
                 std::equal(shape.begin() + 1, shape.end(), shard.shape().begin() + 1),
             "expected shards that differ only in their number of rows, found {}{} and {}{}",
             first_shard_.dtype(), shape, shard.dtype(), shard.shape());
    rows_ += shard.dim(0);
  }
  for (int index = 0; options.is_narrow() && index < options.shards; ++index) {
    narrow_rows(call[first + index], options.has_scales() ? &scales_of(index) : nullptr);
    FL_CHECK(!options.has_scales() || scales_of(index).dtype() == scales_of(0).dtype(),
             "expected shards with one kind of scales");
  }
}

EmbeddingTable::Place EmbeddingTable::place_of(std::int64_t id) const {
  const std::int64_t shards = options_.shards;
  // Dealt in turn, shards of uneven sizes may hold ids past the total.
  const bool in_turn = shards > 1 && options_.partition == Partition::kMod;
  if (id < 0 || (id >= rows_ && !in_turn)) refuse_id(id, rows_);
  if (shards == 1) return {0, id};

  const std::int64_t each = rows_ / shards;
  const std::int64_t larger_shards = rows_ % shards;
  std::int64_t index = 0;
  std::int64_t place = 0;
  if (in_turn) {
    index = id % shards;
    place = id / shards;
  } else if (id < larger_shards * (each + 1)) {
    index = id / (each + 1);
    place = id % (each + 1);
  } else {
    index = (id - larger_shards) / each;
    place = (id - larger_shards) % each;
  }
  const Tensor& shard = call_[first_ + static_cast<int>(index)];
  if (place >= shard.dim(0)) {
    if (id >= rows_) refuse_id(id, rows_);
    fail(ErrorCode::kInvalidArgument, "id {} is row {} of shard {}, which is outside [0, {})", id,
         place, index, shard.dim(0));
  }
  return {static_cast<int>(index), place};
}

const std::byte* EmbeddingTable::row(std::int64_t id) const {
  const Place place = place_of(id);
  return call_[first_ + place.shard].bytes() + place.row * row_bytes_;
}

void EmbeddingTable::locate(kernels::BagColumn& column, std::int64_t entries,
                            Scratch& scratch) const {
  const bool has_scales = options_.has_scales();
  column.table_dtype = first_shard_.dtype();
  column.width = width_;
  column.scales_divide = has_scales && scales_of(0).dtype() == DType::kFloat32;
  if (options_.shards == 1) {
    column.table = reinterpret_cast<std::uintptr_t>(first_shard_.bytes());
    column.row_bytes = row_bytes_;
    column.table_rows = rows_;
    if (has_scales) column.scales = reinterpret_cast<std::uintptr_t>(scales_of(0).bytes());
    return;
  }
  // Addresses stand for the ids, and those of scales are counted in scales.
  auto* rows = scratch.allocate<std::int64_t>(entries);
  auto* scales = has_scales ? scratch.allocate<std::int64_t>(entries) : nullptr;
  for (int shard = 0; has_scales && shard < options_.shards; ++shard) {
    FL_CHECK(reinterpret_cast<std::uintptr_t>(scales_of(shard).bytes()) % kScaleSize == 0,
             "expected the scales of shards to be aligned to {} bytes", kScaleSize);
  }
  for (std::int64_t e = 0; e < entries; ++e) {
    const auto [shard, row] = place_of(column.ids[e]);
    rows[e] = reinterpret_cast<std::intptr_t>(call_[first_ + shard].bytes() + row * row_bytes_);
    if (has_scales)
      scales[e] = reinterpret_cast<std::intptr_t>(scales_of(shard).bytes()) / kScaleSize + row;
  }
  column.table = 0;
  column.row_bytes = 1;
  column.table_rows = std::numeric_limits<std::int64_t>::max();
  column.ids = rows;
  column.scale_ids = scales;
}

void EmbeddingTable::widen_rows(std::span<const std::int64_t> ids, float* out) const {
  Scratch scratch(call_.context());
  kernels::BagColumn column{.ids = ids.data(), .out = out, .out_stride = width_};
  locate(column, std::ssize(ids), scratch);
  const double nanoseconds = 2 + 0.1 * static_cast<double>(width_);
  call_.threads().parallel_for(std::ssize(ids), nanoseconds,
                               [&](std::int64_t begin, std::int64_t end) {
                                 if (const auto bad = kernels::pool_bags({&column, 1}, begin, end))
                                   refuse_id(bad->id, rows_);
                               });
}

Tensor EmbeddingTable::gather(std::span<const std::int64_t> ids) const {
  Tensor result = call_.context().allocate(dtype(), {std::ssize(ids), width_});
  if (options_.is_narrow()) {
    widen_rows(ids, result.mutable_data<float>().data());
    if (!options_.max_norm) return result;
  }
  const auto copy_rows = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end && !options_.is_narrow(); ++i) {
      std::copy_n(row(ids[i]), row_bytes_, result.mutable_bytes() + i * row_bytes_);
    }
    if (!options_.max_norm) return;
    visit(FloatTypes{}, dtype(), [&]<typename T>() {
      for (std::int64_t i = begin; i < end; ++i) {
        clip(result.mutable_data<T>().subspan(i * width_, width_), *options_.max_norm);
      }
    });
  };
  const double nanoseconds = 10 + static_cast<double>(width_) * (options_.max_norm ? 2 : 0.2);
  call_.threads().parallel_for(std::ssize(ids), nanoseconds, copy_rows);
  return result;
}

void refuse_id(std::int64_t id, std::int64_t table_rows) {
  fail(ErrorCode::kInvalidArgument, "id {} is outside [0, {})", id, table_rows);
}

bool is_all_finite(const Tensor& table) {
  const ElementSummary* known = ElementSummary::carried_by(table);
  return (known != nullptr ? *known : ElementSummary::measure(table)).is_finite;
}

Type infer_table_rows(const OperandTypes& in, int first, const BagOptions& options,
                      std::optional<Dims> leading) {
  const DType dtype = options.is_narrow() ? DType::kFloat32 : in[first].dtype;
  for (int index = 0; leading && index < options.shards; ++index) {
    const Type& shard = in[first + index];
    if (shard.rank() < 1) continue;
    leading->insert(leading->end(), shard.shape->begin() + 1, shard.shape->end());
    return Type(dtype, std::move(leading));
  }
  return Type(dtype);
}

void report_shards(const OperandTypes& in, int first, const BagOptions& options,
                   WeightPacker& packer) {
  for (int index = 0; index < options.shards; ++index)
    report_table(in[first + index], options.storage, packer);
}

}  // namespace fuseline::ops
