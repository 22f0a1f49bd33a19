#include "passes/narrow_tables/hash_tables.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "passes/narrow_tables/table_uses.h"
#include "passes/rewriter.h"
#include "passes/tables/hash_table_pass.h"

namespace fuseline::passes {
namespace {

Tensor leading_rows(const Tensor& matrix, std::int64_t rows) {
  return matrix.defined() ? matrix.view(0, {rows, matrix.dim(1)}) : matrix;
}

Tensor stacked_rows(const Tensor& top, const Tensor& bottom, WeightArena& arena) {
  if (!top.defined()) return top;
  Tensor both = arena.allocate(top.dtype(), {top.dim(0) + bottom.dim(0), top.dim(1)});
  std::copy_n(bottom.bytes(), bottom.byte_size(),
              std::copy_n(top.bytes(), top.byte_size(), both.mutable_bytes()));
  return both;
}

ops::NarrowTable leading_rows(const ops::NarrowTable& table, std::int64_t rows) {
  return {leading_rows(table.codes, rows), leading_rows(table.scales, rows)};
}

}  // namespace

bool HashTableNarrower::can_replace(const ir::Value& handle) const {
  const ops::Table& table = *ops::Table::of(handle.type());
  return table.holds_embeddings() && table.value_dtype() == DType::kFloat32 &&
         !handle.uses().empty() && std::ranges::all_of(handle.uses(), [&](const ir::Use& use) {
           if (!use.node->is("LookupTableFindV2"_op) || use.index != 0 ||
               use.node->operand("keys"_in)->type().dtype != table.key_dtype()) {
             return false;
           }
           const Tensor row = default_row(*use.node, table);
           return row.defined() && ops::is_in_range(row, precision_);
         });
}

ops::NarrowTable HashTableNarrower::ending_with(const Tensor& row, Narrowed& narrowed) {
  for (const WithDefault& known : narrowed.tables) {
    if (identical(known.row, row)) return known.table;
  }
  const auto& table = Object::unwrap<ops::Table>(narrowed.original);
  ops::NarrowTable both;
  if (const Tensor values = narrowed.tables.empty() ? table.values_ending_with(row) : Tensor();
      values.defined() && values.dim(0) == table.size() + 1) {
    both = ops::NarrowTable::of(values, precision_, arena_);
  } else {
    const ops::NarrowTable top = narrowed.tables.empty()
                                     ? ops::NarrowTable::of(table.values(), precision_, arena_)
                                     : leading_rows(narrowed.tables[0].table, table.size());
    const auto last = ops::NarrowTable::of(row.reshaped({1, row.size()}), precision_, arena_);
    both = {stacked_rows(top.codes, last.codes, arena_),
            stacked_rows(top.scales, last.scales, arena_)};
  }
  return narrowed.tables.emplace_back(WithDefault{row, both}).table;
}

bool HashTableNarrower::replace(ir::Value& handle, bool frees_values) {
  auto& table = Object::unwrap<ops::Table>(*handle.constant());
  if (!narrowed_.contains(&table)) {
    const bool stays_wide = ops::why_table_stays_wide(table.values(), precision_).has_value();
    narrowed_.emplace(&table,
                      Narrowed{*handle.constant(), stays_wide ? Tensor() : table.numbered()});
  }
  Narrowed& narrowed = narrowed_.at(&table);
  if (!narrowed.numbered.defined()) return false;

  for (const ir::Use& use : std::vector(handle.uses().begin(), handle.uses().end())) {
    ir::Node& find = *use.node;
    const Rewriter rewriter(find);
    ir::Value* rows = add_widen(find.graph(), ending_with(default_row(find, table), narrowed));
    ir::Value* numbers =
        rewriter.op(find.op(), {rewriter.constant(narrowed.numbered), find.operand("keys"_in),
                                rewriter.int_scalar(table.size(), DType::kInt64)});
    Rewriter::replace(find, {rewriter.op("GatherV2"_op, {rows, numbers, rewriter.int_scalar(0)})});
  }
  if (frees_values) {
    table.replace_values([rows = leading_rows(narrowed.tables[0].table, table.size())] {
      return rows.widened(Context());
    });
  }
  return true;
}

}  // namespace fuseline::passes
