#include "graph/pattern.h"
#include "passes/embedding/idioms.h"
#include "passes/embedding/lookup.h"
#include "passes/match/indices.h"
#include "passes/match/subscripts.h"

namespace fuseline::passes::embedding {
namespace {

using ir::Match;
using ir::Node;
using ir::Operand;
using ir::Pattern;
using ops::RowFormat;
using namespace ir::patterns;

// The splits in splits[1:] - splits[:-1].
Operand as_row_lengths(Operand lengths) {
  static const Pattern pattern = all_but_first(any("splits")) - all_but_last(any("splits"));
  const Match found = match(before_index_casts(lengths), pattern);
  return found && found["splits"]->type().rank() == 1 ? found["splits"] : Operand();
}

// Whether `bound` is the largest of `lengths`, kept from being negative.
bool is_longest_of(Operand bound, Operand lengths) {
  static const Pattern at_least_zero = maximum(0, any("x"));
  while (const Match found = match(bound, at_least_zero)) bound = found["x"];
  const Node* largest = bound->made_by("Max"_op);
  return largest != nullptr && largest->input() == lengths &&
         largest->operand("reduction_indices"_in)->type().ints() && bound->type().rank() == 0;
}

// Whether `numbers` is a column that counts the rows of `splits`.
bool numbers_rows_of(Operand numbers, Operand splits) {
  if (const auto count = constant_count(*numbers.value)) {
    return numbers->type().static_shape() == Shape{*count, 1} &&
           splits->type().dim(0).is(*count + 1);
  }
  const Operand vector = as_column(numbers, 2);
  const Operand limit = vector ? range_limit(*before_index_casts(vector).value) : Operand();
  return limit && is_last_position_in(limit, splits.value);
}

// value_rowids() is repeat(range(rows), lengths), and repeat() tiles each row number to the longest
// length and masks what is too much. Returns the splits.
Operand match_repeated_row_numbers(Operand row_ids) {
  const Gathered picked = as_gather(before_index_casts(row_ids));
  const Operand mask = picked ? as_true_positions(picked.positions) : Operand();
  if (!mask || picked.source->type().rank() != 1) return {};
  const Node* tile = before_reshapes(picked.source)->made_by("Tile"_op);
  const Node* less = before_reshapes(mask)->made_by("Less"_op);
  if (tile == nullptr || less == nullptr) return {};

  const Operand numbers = tile->input();
  const Operand longest = range_limit(*before_index_casts(less->operand(0)).value);
  Operand lengths = as_column(before_index_casts(less->operand(1)), 2);
  if (!longest || !lengths || !is_longest_of(longest, lengths) ||
      sizes_in(tile->operand("multiples"_in).value) != Sizes{1, first_size_in(longest.value)}) {
    return {};
  }
  if (const Node* spread = lengths->made_by("BroadcastTo"_op)) {
    if (!provably_equal(lengths->type().dim(0), numbers->type().dim(0))) return {};
    lengths = spread->input();
  }
  const Operand splits = as_row_lengths(lengths);
  return splits && numbers_rows_of(numbers, splits) ? splits : Operand();
}

void use_splits(Lookup& lookup, Operand splits) {
  lookup.options.rows =
      lookup.options.has_extent() ? RowFormat::kSplits : RowFormat::kTrimmedSplits;
  lookup.rows = splits;
  lookup.extent = {};
}

// The splits of the ragged tensor that `convert` reads, if that is a matrix.
Operand matrix_splits(const Node* convert) {
  if (convert == nullptr) return {};
  const std::span<const Operand> splits = convert->operands("rt_nested_splits"_in);
  return splits.size() == 1 && convert->operand("rt_dense_values"_in)->type().rank() == 1
             ? splits[0]
             : Operand();
}

// A ragged matrix that was turned into a sparse one on its way here.
void absorb_ragged_to_sparse(Lookup& lookup) {
  const Node* convert = lookup.rows->made_by("RaggedTensorToSparse"_op);
  const Operand splits = matrix_splits(convert);
  if (!splits || lookup.rows->index() != 0 ||
      (lookup.extent && lookup.extent.value != convert->output(2))) {
    return;
  }
  use_splits(lookup, splits);
  const auto unconvert = [&](Operand& values) {
    const Node* own = values ? values->made_by("RaggedTensorToSparse"_op) : nullptr;
    if (matrix_splits(own) == splits && values->index() == 1) {
      values = own->operand("rt_dense_values"_in);
    }
  };
  unconvert(lookup.ids);
  unconvert(lookup.weights);
}

}  // namespace

void absorb_row_splits(Lookup& lookup) {
  const Operand splits = match_repeated_row_numbers(lookup.rows);
  if (!splits) {
    absorb_ragged_to_sparse(lookup);
  } else if (!lookup.extent || is_last_position_in(lookup.extent, splits.value)) {
    use_splits(lookup, splits);
  }
}

}  // namespace fuseline::passes::embedding
