#include "ops/embedding/bag_entries.h"

#include <algorithm>

#include "ops/array/strided_copy.h"
#include "ops/math/broadcast.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

// These two have no early exit, so that they are vectorised.
bool has_negative_id(EntryIds ids) {
  std::int64_t signs = 0;
  for (const std::int64_t id : ids) signs |= id;
  return signs < 0;
}

bool has_id_outside(EntryIds ids, std::int64_t table_rows) {
  std::uint64_t signs = 0;
  for (const std::uint64_t id : ids) signs |= id | (table_rows - 1 - id);
  return static_cast<std::int64_t>(signs) < 0;
}

void expect_ids_in(const EmbeddingTable& table, const BagOptions& options, EntryIds ids) {
  if (!has_id_outside(ids, table.rows())) return;
  for (const std::int64_t id : ids) {
    if (!(id < 0 ? options.prune_ids : options.prune_large_ids)) table.row(id);
  }
}

Shape common_shape(const Shape& shape, const Tensor* other, std::string_view role) {
  if (other == nullptr || other->shape() == shape) return shape;
  std::optional<Shape> common = broadcast_shape(shape, other->shape());
  FL_CHECK(common, "ids of shape {} do not fit {} of shape {}", shape, role, other->shape());
  return *std::move(common);
}

}  // namespace

EntryIds read_ids(const Tensor& ids, const BagOptions& options, const EmbeddingTable& table,
                  Scratch& scratch) {
  const EntryIds given(scratch.int64s(ids), ids.size());
  if (!options.wrap_ids || !has_negative_id(given)) return given;
  auto* wrapped = scratch.allocate<std::int64_t>(ids.size());
  // An id that would still be negative is refused as it was given.
  std::ranges::transform(given, wrapped, [rows = table.rows()](std::int64_t id) {
    return id < 0 && id >= -rows ? id + rows : id;
  });
  return {wrapped, given.size()};
}

DenseEntries read_dense_entries(const Tensor& ids, const Tensor* mask, const Tensor* weights,
                                const BagOptions& options, const EmbeddingTable& table,
                                Scratch& scratch) {
  DenseEntries entries{ids.shape(), read_ids(ids, options, table, scratch)};
  if (mask == nullptr && weights == nullptr) return entries;

  entries.shape = common_shape(common_shape(ids.shape(), weights, "weights"), mask, "a mask");
  if (mask != nullptr || entries.shape.element_count() == 0)
    expect_ids_in(table, options, entries.ids);
  const auto spread = [&](const Tensor& tensor) -> Tensor {
    if (tensor.shape() == entries.shape) return tensor;
    return scratch.hold(broadcast_to(scratch.context(), tensor, entries.shape));
  };
  const Tensor wide_ids = Tensor::borrow(DType::kInt64, ids.shape(), entries.ids.data());
  entries.ids = spread(wide_ids).data<std::int64_t>();
  if (weights != nullptr) {
    const DType sums = sum_dtype(table.dtype());
    entries.weights = scratch.hold(cast(scratch.context(), spread(*weights), sums)).bytes();
  }
  if (mask != nullptr) {
    expect_dtype(*mask, DType::kBool, "the mask");
    entries.mask = spread(*mask).data<bool>().data();
  }
  return entries;
}

template <typename Sum>
const bool* find_kept(const BagOptions& options, const EmbeddingTable& table, EntryIds ids,
                      const Sum* weights, Scratch& scratch) {
  const bool by_weight = options.prune_weights && weights != nullptr;
  const bool by_id = options.prune_large_ids ? has_id_outside(ids, table.rows())
                                             : options.prune_ids && has_negative_id(ids);
  const auto is_positive = [](Sum weight) { return weight > 0; };
  if (!by_id && (!by_weight || std::all_of(weights, weights + ids.size(), is_positive)))
    return nullptr;
  bool* kept = scratch.allocate<bool>(std::ssize(ids));
  for (std::size_t e = 0; e < ids.size(); ++e) {
    kept[e] = (!options.prune_ids || ids[e] >= 0) &&
              (!options.prune_large_ids || ids[e] < table.rows()) &&
              (!by_weight || is_positive(weights[e]));
  }
  return kept;
}

template const bool* find_kept(const BagOptions&, const EmbeddingTable&, EntryIds, const float*,
                               Scratch&);
template const bool* find_kept(const BagOptions&, const EmbeddingTable&, EntryIds, const double*,
                               Scratch&);

const bool* both_kept(const bool* kept, const bool* mask, EntryIds ids, Scratch& scratch) {
  if (kept == nullptr) return mask;
  bool* both = scratch.allocate<bool>(std::ssize(ids));
  for (std::size_t e = 0; e < ids.size(); ++e) both[e] = kept[e] && mask[e];
  return both;
}

BagRows without_repeats(const BagRows& rows, const std::int64_t* ids, const EmbeddingTable& table,
                        Scratch& scratch) {
  auto* limits = scratch.allocate<std::int64_t>(rows.count);
  auto* order = scratch.allocate<std::int64_t>(rows.entries() + 1);
  bool* seen = scratch.allocate<bool>(table.rows());
  std::fill_n(seen, table.rows(), false);
  const auto is_inside = [&](std::int64_t id) { return id >= 0 && id < table.rows(); };
  for (std::int64_t row = 0, place = 0, total = 0; row < rows.count; ++row) {
    const std::int64_t start = total;
    for (; place < rows.limits[row]; ++place) {
      const std::int64_t entry = rows.order != nullptr ? rows.order[place] : place;
      if (!is_inside(ids[entry]) || !std::exchange(seen[ids[entry]], true)) order[total++] = entry;
    }
    for (const std::int64_t entry : std::span(order + start, order + total)) {
      if (is_inside(ids[entry])) seen[ids[entry]] = false;
    }
    limits[row] = total;
  }
  return {rows.count, limits, order};
}

}  // namespace fuseline::ops
