#include "graph/pattern.h"
#include "passes/embedding/idioms.h"
#include "passes/embedding/lookup.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::embedding {
namespace {

using ir::Match;
using ir::Node;
using ir::Operand;
using ir::Pattern;
using ops::RowFormat;
using namespace ir::patterns;

// The op converts weights to the dtype of its sums. Pruning sees them before any cast, so a cast
// that may round one to 0 stays.
void absorb_weight_cast(Lookup& lookup) {
  const Node* cast = lookup.weights ? lookup.weights->made_by("Cast"_op) : nullptr;
  if (cast == nullptr) return;
  const DType from = cast->input()->type().dtype;
  const DType to = lookup.weights->type().dtype;
  if (is_floating(from) && size_of(from) < size_of(to)) lookup.weights = cast->input();
}

void absorb_first_column(Lookup& lookup) {
  lookup.rows = before_index_casts(lookup.rows);
  if (const Operand indices = as_first_column(lookup.rows)) lookup.rows = indices;
}

// Entries in which each empty row has been given `filler`, and what they were before.
struct Filled {
  const Node* empty_row_finder;
  const ir::Value* filled_rows;
  Operand rows;
  Operand values;
  Operand extent;
  Operand filler;
};

// TensorFlow 1.1 lists the rows that no entry names, appends an entry for each, and sorts.
std::optional<Filled> match_old_fill(const Node& reorder) {
  static const Pattern empty = op("ListDiff"_op, {any("all_rows"), any("used_rows")}).as("empty");
  static const Pattern indices = op(
      "ConcatV2"_op,
      {any("rows"),
       op("ConcatV2"_op, {op("Reshape"_op, {empty, any()}).as("column"), any("zeros"), ints({1})}),
       ints({0})});
  static const Pattern values =
      op("ConcatV2"_op, {any("values"), op("Fill"_op, {any(), any("filler")}), ints({0})});
  const Match found = match(reorder.operand("input_indices"_in), indices);
  const Match filled = match(reorder.operand("input_values"_in), values);
  if (!found || !filled || !as_column(found["column"], 2) || !is_filled_with(found["zeros"], 0) ||
      as_first_column(found["used_rows"]) != found["rows"]) {
    return std::nullopt;
  }
  const Operand extent = reorder.operand("input_shape"_in);
  const Size row_count = first_size_in(extent.value);
  const Operand limit = range_limit(*before_index_casts(found["all_rows"]).value);
  if (limit ? first_size_in(limit.value) != row_count
            : constant_count(*found["all_rows"].value) != row_count) {
    return std::nullopt;
  }
  return Filled{found.node("empty"), reorder.output(0), found["rows"], filled["values"], extent,
                filled["filler"]};
}

std::optional<Filled> match_fill(Operand values) {
  const Node* node = values->node();
  if (node == nullptr || values->index() != 1) return std::nullopt;
  if (node->is("SparseReorder"_op)) return match_old_fill(*node);
  const bool is_ragged = node->is("RaggedFillEmptyRows"_op);
  if (!is_ragged && !node->is("SparseFillEmptyRows"_op)) return std::nullopt;
  return Filled{.empty_row_finder = node,
                .filled_rows = node->output(0),
                .rows = node->operand(is_ragged ? "value_rowids"_in : "indices"_in),
                .values = node->operand("values"_in),
                .extent = node->operand(is_ragged ? "nrows"_in : "dense_shape"_in),
                .filler = node->operand("default_value"_in)};
}

void absorb_fill(Lookup& lookup) {
  const std::optional<Filled> ids = match_fill(lookup.ids);
  if (!ids || lookup.extent) return;
  const auto default_id = ids->filler->type().single_int();
  if (ids->filled_rows != lookup.rows.value || !default_id || ids->filler->type().rank() != 0) {
    lookup.left_out = default_id ? "the rows that are pooled are not those that were filled"
                                 : "the id that fills empty rows is not a constant";
    return;
  }
  if (lookup.weights) {
    const std::optional<Filled> weights = match_fill(lookup.weights);
    if (!weights || weights->rows != ids->rows || weights->extent != ids->extent ||
        as_number(weights->filler) != 1) {
      lookup.left_out = "the weights are not filled with 1 where the ids are filled";
      return;
    }
    lookup.weights = weights->values;
  }
  lookup.ids = ids->values;
  lookup.rows = ids->rows;
  lookup.extent = ids->extent;
  lookup.row_count = first_size_in(ids->extent.value);
  lookup.empty_row_finder = ids->empty_row_finder;
  lookup.options.rows = RowFormat::kRowIds;
  lookup.options.empty_row = ops::EmptyRow::kDefaultId;
  lookup.options.default_id = *default_id;
}

// The x in `comparison(x, 0)`.
Operand compared_with_zero(Operand mask, ops::OpId comparison) {
  const Node* compare = mask->made_by(comparison);
  return compare != nullptr && as_number(compare->operand(1)) == 0 ? as_vector(compare->operand(0))
                                                                   : Operand();
}

// Adds a mask's test to the options. A mask may be two tests at once: TensorFlow 1.1 tests ids and
// weights together, and later versions test the ids together with ones of the weights' shape.
bool add_test(Operand mask, Operand ids, Operand weights, ops::BagOptions& options) {
  const auto add_one = [&](Operand test) {
    const bool of_ids = compared_with_zero(test, "GreaterEqual"_op) == ids;
    const bool of_weights = weights && compared_with_zero(test, "Greater"_op) == weights;
    options.prune_ids |= of_ids;
    options.prune_weights |= of_weights;
    return of_ids || of_weights;
  };
  const auto add_term = [&](Operand term) {
    const auto fits = [&](Operand entries) {
      return entries && simplify::fits_within(term->type(), entries->type());
    };
    return add_one(term) || (is_filled_with(term, 1) && (fits(ids) || fits(weights)));
  };
  const Node* both = mask->made_by("LogicalAnd"_op);
  if (both == nullptr) {
    return add_one(mask) ||
           (is_filled_with(mask, 1) && provably_same_shape(mask->type(), ids->type()));
  }
  return add_term(both->operand(0)) && add_term(both->operand(1));
}

// Ids, rows and weights that were all picked by one mask, which tests the ids or the weights.
bool absorb_pruning(Lookup& lookup) {
  const Gathered ids = as_gather(lookup.ids);
  const Operand mask = ids ? as_true_positions(ids.positions) : Operand();
  if (!mask) return false;
  const auto unpruned = [&](Operand pruned) {
    const Gathered gather = as_gather(pruned);
    return gather && as_true_positions(gather.positions) == mask ? gather.source : Operand();
  };
  const Operand rows = unpruned(lookup.rows);
  const Operand values = as_vector(ids.source);
  const Operand picked_weights = lookup.weights ? unpruned(lookup.weights) : Operand();
  const Operand weights = picked_weights ? as_vector(picked_weights) : Operand();
  if (!rows || !values || (lookup.weights && !weights)) return false;

  ops::BagOptions options = lookup.options;
  if (!add_test(as_vector(mask), values, weights, options)) return false;
  lookup.options = options;
  lookup.ids = values;
  lookup.rows = rows->type().rank() == 1 ? as_vector(rows) : rows;
  lookup.weights = weights;
  return true;
}

// Whether a SparseReshape asks for [product of the leading sizes, last size].
bool flattens_leading_axes(const Node& reshape) {
  const ir::Value* dense_shape = reshape.operand("input_shape"_in).value;
  if (const auto sizes = sizes_in(dense_shape); sizes && !sizes->empty()) {
    return sizes_in(reshape.operand("new_shape"_in).value) ==
           Sizes{product(*sizes, sizes->size() - 1), sizes->back()};
  }
  // A sparse placeholder has no rank unless it is given one.
  static const Pattern any_rank =
      op("Pack"_op, {op("Prod"_op, {any("leading"), ints({0})}), any("last")});
  const Match found = match(reshape.operand("new_shape"_in), any_rank);
  const Gathered last = found ? as_gather(found["last"]) : Gathered();
  return last && last.source.value == dense_shape &&
         is_last_position_in(last.positions, dense_shape) &&
         is_all_but_last_of(found["leading"], dense_shape);
}

void absorb_sparse_reshape(Lookup& lookup) {
  const Node* reshape = lookup.rows->made_by("SparseReshape"_op);
  if (reshape == nullptr || lookup.options.rows != RowFormat::kRowIds ||
      lookup.rows->index() != 0 || lookup.row_count != first_size_in(reshape->output(1)) ||
      !flattens_leading_axes(*reshape)) {
    return;
  }
  lookup.rows = reshape->operand("input_indices"_in);
  lookup.extent = reshape->operand("input_shape"_in);
  lookup.options.rows =
      lookup.extent->type().dim(0).is(2) ? RowFormat::kSparse : RowFormat::kSparseFlat;
}

}  // namespace

void absorb_entry_wrappers(Lookup& lookup) {
  absorb_weight_cast(lookup);
  absorb_first_column(lookup);
  absorb_fill(lookup);
  while (absorb_pruning(lookup)) {
  }
  absorb_sparse_reshape(lookup);
  absorb_row_splits(lookup);
}

bool marks_filled_rows(const Lookup& lookup, Operand flags) {
  const Node* finder = lookup.empty_row_finder;
  if (finder == nullptr) return false;
  if (!finder->is("ListDiff"_op)) return flags.value == finder->output(2);
  const Node* dense = flags->made_by("SparseToDense"_op);
  return dense != nullptr && dense->operand("sparse_indices"_in).value == finder->output(0) &&
         sizes_in(dense->operand("output_shape"_in).value) == Sizes{*lookup.row_count} &&
         as_number(dense->operand("sparse_values"_in)) == 1 &&
         as_number(dense->operand("default_value"_in)) == 0;
}

}  // namespace fuseline::passes::embedding
