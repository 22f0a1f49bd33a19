#include "passes/tables/hash_table_pass.h"

#include "core/tensor_values.h"
#include "ops/tables/table.h"
#include "passes/match/indices.h"
#include "passes/narrow_tables/table_uses.h"
#include "passes/rewriter.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes {
namespace {

using ir::Node;
using ir::Operand;

// The type of the rows that these keys find.
ir::Type rows_for(Operand keys, const ir::Type& table) {
  ir::Type rows(table.dtype, keys->type().shape);
  if (rows.shape) rows.shape->push_back(table.dim(-1));
  return rows;
}

bool split_find(Node& find, Rewriter& rewriter) {
  const Operand handle = find.operand("table_handle"_in);
  const Operand keys = find.operand("keys"_in);
  const ops::Table* table = ops::Table::of(handle->type());
  if (table == nullptr || !table->holds_embeddings() || keys->type().dtype != table->key_dtype())
    return false;
  const Tensor row = default_row(find, *table);
  const Tensor values = row.defined() ? table->values_ending_with(row) : Tensor();
  if (!values.defined()) {
    return Rewriter::decline(
        find,
        {std::string(kHashTableLookupPass), std::string(find.name()),
         row.defined() ? "the table is read with too many different defaults"
                       : "the default is not one constant row, as with a random initializer"});
  }
  ir::Value* entries =
      rewriter.op("TableEntries"_op, {handle, keys}, {{"absent", values.dim(0) - 1}});
  Rewriter::replace(find.output(), rewriter.op("GatherV2"_op, {rewriter.constant(values), entries,
                                                               rewriter.int_scalar(0)}));
  return true;
}

// A narrowed hash table gives its entries' numbers, for a gather from its rows.
bool search_numbered_table(Node& gather, Rewriter& /*rewriter*/) {
  const Gathered rows = as_gather(gather.output());
  Node* find = rows ? rows.positions->made_by("LookupTableFindV2"_op) : nullptr;
  if (find == nullptr || rows.source->made_by("Widen"_op) == nullptr) return false;
  const Operand handle = find->operand("table_handle"_in);
  const Operand keys = find->operand("keys"_in);
  const ir::Type& absent = find->operand("default_value"_in)->type();
  const ops::Table* table = ops::Table::of(handle->type());
  if (table == nullptr || !table->values_count_up() || table->value_range().min != 0 ||
      table->key_shape().rank() != 0 || table->value_shape().rank() != 0 ||
      table->value_dtype() != DType::kInt64 || keys->type().dtype != table->key_dtype() ||
      absent.dtype != DType::kInt64 || absent.rank() != 0 || absent.single_int() != table->size() ||
      !rows.source->type().dim(0).is(table->size() + 1)) {
    return false;
  }
  Rewriter::replace(
      *find, {Rewriter(*find).op("TableEntries"_op, {handle, keys}, {{"absent", table->size()}})});
  return true;
}

// A gather that one of those two made. It refuses no key.
struct KeyedRows {
  static std::optional<KeyedRows> of(Operand rows) {
    const Gathered gather = as_gather(rows);
    const Node* search = gather ? gather.positions->made_by("TableEntries"_op) : nullptr;
    if (search == nullptr || !is_fixed_table(*gather.source.value) ||
        gather.source->type().rank() != 2) {
      return std::nullopt;
    }
    const ops::IntRange range = gather.positions->type().range;
    if (range.min < 0 || range.max >= gather.source->type().dim(0).value()) return std::nullopt;
    return KeyedRows{gather.source, search};
  }

  Operand keys() const { return search->operand("keys"_in); }
  ir::Value* entries_of(Operand other_keys, const Rewriter& rewriter) const {
    return rewriter.op("TableEntries"_op, {search->operand("table_handle"_in), other_keys},
                       search->attrs());
  }

  Operand values;
  const Node* search;
};

// Finding the distinct keys takes longer than searching for them all, and it mixes a batch's rows.
bool skip_unique(Node& reader, Rewriter& rewriter) {
  if (reader.is("GatherV2"_op) && !as_gather(reader.output())) return false;
  const Operand positions = reader.operand("indices"_in);
  const Node* unique = positions->made_by("Unique"_op);
  const std::optional<KeyedRows> rows = KeyedRows::of(reader.input());
  if (unique == nullptr || positions->index() != 1 || !rows ||
      rows->keys().value != unique->output(0) || unique->input()->type().rank() != 1) {
    return false;
  }
  ir::Operands operands = reader.operands();
  operands[0] = rows->values;
  operands[reader.position_of("indices"_in)] = rows->entries_of(unique->input(), rewriter);
  Rewriter::replace(reader.output(), rewriter.op(reader.op(), operands, reader.attrs()));
  return true;
}

// Keys that are flattened for the lookup, whose rows then get the keys' shape again.
bool skip_flattening(Node& reshape, Rewriter& rewriter) {
  const std::optional<KeyedRows> rows = KeyedRows::of(reshape.input());
  const Node* flatten = rows ? rows->keys()->made_by("Reshape"_op) : nullptr;
  if (flatten == nullptr ||
      flatten->operand("shape"_in)->type().ints() != std::vector<std::int64_t>{-1} ||
      !provably_same_shape(reshape.output()->type(),
                           rows_for(flatten->input(), rows->values->type()))) {
    return false;
  }
  Rewriter::replace(
      reshape.output(),
      rewriter.op("GatherV2"_op, {rows->values, rows->entries_of(flatten->input(), rewriter),
                                  rewriter.int_scalar(0)}));
  return true;
}

// A bag fills its own empty rows, if it is given the entries that were there before.
bool search_before_filling(Node& search, Rewriter& /*rewriter*/) {
  const Operand keys = search.operand("keys"_in);
  const Operand handle = search.operand("table_handle"_in);
  Node* fill = keys->made_by("SparseFillEmptyRows"_op);
  if (fill == nullptr || keys->index() != 1 || keys->uses().size() != 1 ||
      handle->constant() == nullptr || fill->operand("default_value"_in)->constant() == nullptr) {
    return false;
  }
  const Rewriter earlier(*fill);
  ir::Operands operands = fill->operands();
  for (const ir::OperandName name : {"values"_in, "default_value"_in}) {
    Operand& operand = operands[fill->position_of(name)];
    operand = earlier.op("TableEntries"_op, {handle, operand}, search.attrs());
  }
  const Node& refill = earlier.node(fill->op(), operands, fill->attrs());
  for (ir::Value* output : fill->outputs()) {
    if (output != keys.value) output->replace_uses_with(refill.output(output->index()));
  }
  Rewriter::replace(search.output(), refill.output(1));
  return true;
}

}  // namespace

Tensor default_row(const Node& find, const ops::Table& table) {
  const Operand fallback = find.operand("default_value"_in);
  const ir::Type row = ir::Type::declared(table.value_dtype(), {{table.value_shape()[0]}});
  if (fallback->type().dtype != row.dtype) return {};
  const bool is_one_row = provably_same_shape(fallback->type(), row);
  if (is_one_row && fallback->constant() != nullptr) return *fallback->constant();
  const std::optional<double> value = simplify::uniform_value(*fallback.value);
  if (!value || !(is_one_row ||
                  provably_same_shape(fallback->type(), rows_for(find.operand("keys"_in), row))))
    return {};
  return from_doubles(row.dtype, table.value_shape(), std::vector(table.value_shape()[0], *value));
}

bool gather_from_hash_tables(ir::Graph& graph) {
  static constexpr Rule kRules[] = {
      {"LookupTableFindV2"_op, split_find},       {"GatherV2"_op, skip_unique},
      {"SparseSegmentSum"_op, skip_unique},       {"SparseSegmentMean"_op, skip_unique},
      {"SparseSegmentSqrtN"_op, skip_unique},     {"Reshape"_op, skip_flattening},
      {"TableEntries"_op, search_before_filling}, {"GatherV2"_op, search_numbered_table}};
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes
