#include "passes/embedding/dense_read.h"

#include "graph/pattern.h"
#include "passes/embedding/idioms.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"
#include "passes/narrow_tables/table_uses.h"

namespace fuseline::passes::embedding {
namespace {

// The ids in where(ids < 0, ids + rows, ids), which is how Keras 3 indexes as NumPy does.
ir::Operand before_wrapping(ir::Operand positions, std::int64_t table_rows) {
  using namespace ir::patterns;
  static const ir::Pattern ids = any("ids");
  static const ir::Pattern wrap =
      op("SelectV2"_op, {op("Less"_op, {ids, 0}), ids + constant("rows"), ids});
  const ir::Match found = match(positions, wrap);
  const bool wraps = found && as_number(found["rows"]) == table_rows &&
                     found["ids"]->type().rank() == positions->type().rank();
  return wraps ? found["ids"] : ir::Operand();
}

}  // namespace

std::optional<DenseRead> match_dense_read(ir::Operand rows) {
  const ir::Operand narrow = before_widening(rows);
  if (narrow) rows = narrow;
  const Gathered gathered = as_gather(rows);
  if (!gathered || !is_fixed_table(*gathered.source.value)) return std::nullopt;
  const ir::Type& table = gathered.source->type();
  // A gather that gives no elements checks no id.
  if (table.rank() != 2 || table.element_count().is(0) || !is_floating(table.dtype) ||
      gathered.positions->type().rank() < 1 || !is_index(gathered.positions->type().dtype)) {
    return std::nullopt;
  }
  const ir::Operand unwrapped = before_wrapping(gathered.positions, table.dim(0).value());
  return DenseRead{.ids = before_exact_casts(unwrapped ? unwrapped : gathered.positions),
                   .table = gathered.source,
                   .options = {.rows = ops::RowFormat::kOnePerRow,
                               .wrap_ids = static_cast<bool>(unwrapped),
                               .widen = static_cast<bool>(narrow)},
                   .gather = rows->node()};
}

}  // namespace fuseline::passes::embedding
