#include <algorithm>

#include "graph/pattern.h"
#include "ops/tables/table.h"
#include "passes/columns/rules.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::columns {

// TensorFlow Transform finds the statistics of a key by comparing it with every known key, and
// taking the largest of the positions that match. A hash table gives the same.
bool fuse_key_search(ir::Node& max, Rewriter& rewriter) {
  using namespace ir::patterns;
  const auto spread = [](const ir::Pattern& x) { return op("BroadcastTo"_op, {x, any("shape")}); };
  static const ir::Pattern matches =
      op("Equal"_op, {spread(any("query")), spread(constant("keys"))});
  static const ir::Pattern search =
      op("Max"_op,
         {op("SelectV2"_op, {matches.as("matches"), spread(constant("positions")), any("missing")}),
          ints({0})})
          .with("keep_dims", false);
  const ir::Match found = match(max.output(), search);
  if (!found) return false;
  const ir::Type& query = found["query"]->type();
  const ir::Type& missing = found["missing"]->type();
  const Tensor& keys = *found["keys"]->constant();
  const Tensor& positions = *found["positions"]->constant();
  const Shape column{keys.size(), 1};
  if (query.rank() != 1 || !spells(found["shape"], {keys.size(), query.dim(0)}) ||
      keys.size() == 0 || keys.shape() != column || positions.shape() != column ||
      (keys.dtype() != DType::kString && !is_index(keys.dtype())) ||
      positions.dtype() != DType::kInt64 || missing.range.min != missing.range.max ||
      !simplify::fits_within(missing, found["matches"]->type())) {
    return false;
  }
  // Of equal keys a mutable table keeps the last, which is then the largest.
  const auto rising = positions.data<std::int64_t>();
  if (!std::ranges::is_sorted(rising) || rising[0] < missing.range.min) return false;

  const Tensor handle = ops::Table::make(
      "MutableHashTableV2", {{"key_dtype", keys.dtype()}, {"value_dtype", DType::kInt64}}, {},
      max.name(), /*read_asset=*/nullptr);
  auto& table = Object::unwrap<ops::Table>(handle);
  table.insert(keys, positions);
  table.seal();
  Rewriter::replace(
      max.output(),
      rewriter.op("LookupTableFindV2"_op, {rewriter.constant(handle), found["query"],
                                           rewriter.int_scalar(missing.range.min, DType::kInt64)}));
  return true;
}

}  // namespace fuseline::passes::columns
