#include <algorithm>
#include <array>

#include "graph/pattern.h"
#include "passes/embedding/idioms.h"
#include "passes/embedding/lookup.h"

namespace fuseline::passes::embedding {
namespace {

using ir::Match;
using ir::Node;
using ir::Operand;
using ir::Pattern;
using ir::Value;
using ops::Combiner;
using ops::EmptyRow;
using ops::RowFormat;
using namespace ir::patterns;

// Real graphs have 6 at most. The limit keeps the pass linear in a long chain of reshapes.
constexpr std::size_t kMostWrappers = 12;

std::optional<Combiner> combiner_of(const Node& node) {
  if (node.is_any({"SparseSegmentSum"_op, "SegmentSum"_op})) return Combiner::kSum;
  // How a ragged tensor is summed. The op would drop the entries of a negative row.
  if (node.is("UnsortedSegmentSum"_op) && node.operand("segment_ids"_in)->type().rank() == 1 &&
      node.operand("segment_ids"_in)->type().range.min >= 0 &&
      node.operand("num_segments"_in)->type().rank() == 0) {
    return Combiner::kSum;
  }
  if (node.is_any({"SparseSegmentMean"_op, "SegmentMean"_op})) return Combiner::kMean;
  if (node.is("SparseSegmentSqrtN"_op)) return Combiner::kSqrtN;
  return std::nullopt;
}

// The rows that a segment op pools, and their weights.
struct Pooled {
  TableRead read;
  Operand weights;
};

std::optional<Pooled> match_pooled_rows(const Node& core) {
  const Operand data = core.operand("data"_in);
  if (core.has_operand("indices"_in))
    return Pooled{trace_table_read(data, core.operand("indices"_in))};
  // The op would not round after each step, as a sum of 16-bit floats does.
  if (size_of(data->type().dtype) < 4) return std::nullopt;
  if (auto read = trace_table_rows(data)) return Pooled{*std::move(read)};
  const Node* product = core.is("SegmentMean"_op) ? nullptr : data->made_by("Mul"_op);
  for (int side = 0; product != nullptr && side < 2; ++side) {
    const Operand rows = product->operand(side);
    const Operand weights = as_column(product->operand(1 - side), rows->type().rank());
    if (!weights || weights->type().dim(0).is(1) != rows->type().dim(0).is(1)) continue;
    if (auto read = trace_table_rows(rows)) return Pooled{*std::move(read), weights};
  }
  return std::nullopt;
}

// A lookup whose Unique would stay is no better than the segment op on its own.
bool reads_past_unique(const TableRead& read) {
  return read.ids->made_by("Unique"_op) == nullptr || read.ids->index() != 1;
}

std::optional<Lookup> match_core(Node& core) {
  const std::optional<Combiner> combiner = combiner_of(core);
  if (!combiner || !is_floating(core.output()->type().dtype)) return std::nullopt;
  std::optional<Pooled> pooled = match_pooled_rows(core);
  const bool is_unsorted = core.is("UnsortedSegmentSum"_op);
  const Operand segments = core.operand("segment_ids"_in);
  if (!pooled || !reads_past_unique(pooled->read) || segments->type().rank() > 1)
    return std::nullopt;
  TableRead& read = pooled->read;
  if (size_of(read.ids->type().dtype) < 4 || read.ids->type().dtype > DType::kInt64)
    return std::nullopt;

  Lookup lookup{.options = {.combiner = *combiner,
                            .weighted = static_cast<bool>(pooled->weights),
                            .shards = static_cast<int>(read.shards.size()),
                            .partition = read.partition,
                            .max_norm = read.max_norm,
                            .widen = read.widened},
                .ids = read.ids,
                .rows = segments,
                .weights = pooled->weights,
                .shards = std::move(read.shards),
                .core = &core};
  if (is_unsorted) {
    lookup.options.rows = RowFormat::kRowIds;
    lookup.extent = core.operand("num_segments"_in);
  }
  absorb_entry_wrappers(lookup);
  return lookup;
}

// The mean of a ragged tensor: its sum, divided by the same sum of ones.
bool absorb_count(Lookup& lookup, const Node& division) {
  const Node& core = *lookup.core;
  const Node* count = division.operand(1)->made_by("UnsortedSegmentSum"_op);
  if (count == nullptr || lookup.weights || !is_filled_with(count->operand("data"_in), 1) ||
      !provably_same_shape(count->operand("data"_in)->type(), core.operand("data"_in)->type()) ||
      count->operand("segment_ids"_in) != core.operand("segment_ids"_in) ||
      count->operand("num_segments"_in) != core.operand("num_segments"_in)) {
    return false;
  }
  lookup.options.combiner = Combiner::kMean;
  if (division.is("RealDiv"_op)) lookup.options.empty_row = EmptyRow::kNaN;
  return true;
}

// A weighted sum, divided by the sum of its weights or by their norm.
bool absorb_division(Lookup& lookup, const Node& division) {
  static const Pattern weights = any("weights");
  static const Pattern squares = either({pow(weights, 2), square(weights), weights * weights});
  static const Pattern divisor =
      either({op("SegmentSum"_op, {weights, any("rows")}),
              sqrt(op("SegmentSum"_op, {squares, any("rows")})).as("norm")});
  const Node& core = *lookup.core;
  if (division.operand(0).value != core.output()) return false;
  if (core.is("UnsortedSegmentSum"_op)) return absorb_count(lookup, division);
  if (!lookup.weights) return false;
  const Match found = match(division.operand(1), divisor);
  const int rank = core.output()->type().rank();
  if (!found || found["rows"] != core.operand("segment_ids"_in) ||
      division.output()->type().rank() != rank ||
      as_column(found["weights"], rank) != match_pooled_rows(core)->weights) {
    return false;
  }
  lookup.options.combiner = found["norm"] ? Combiner::kSqrtN : Combiner::kMean;
  lookup.options.divide_no_nan = division.is("DivNoNan"_op);
  if (!lookup.options.divide_no_nan && lookup.options.empty_row == EmptyRow::kZeros) {
    lookup.options.empty_row = EmptyRow::kNaN;
  }
  return true;
}

// Between the table's 16-bit dtype and float32, in either direction.
bool absorb_cast(Lookup& lookup, const Node& cast) {
  const DType table = lookup.shards[0]->type().dtype;
  const DType wanted = lookup.options.widen ? table : DType::kFloat32;
  const ir::Attr* truncate = cast.attrs().find("Truncate");
  if (size_of(table) != 2 || cast.output()->type().dtype != wanted ||
      (truncate != nullptr && *truncate == ir::Attr(true))) {
    return false;
  }
  lookup.options.widen = !lookup.options.widen;
  lookup.options.rounded = lookup.options.widen;
  return true;
}

// The vector of flags that a Select's condition spreads over whole rows of `matrix`.
Operand row_flags(const Node& select, const ir::Type& matrix) {
  const Operand condition = select.operand("condition"_in);
  const bool broadcasts = select.is("SelectV2"_op);
  if (condition->type().rank() == 1) return broadcasts ? Operand() : condition;
  const Node* tile = condition->made_by("Tile"_op);
  if (tile == nullptr)
    return broadcasts || matrix.dim(1).is(1) ? as_column(condition, 2) : Operand();
  const auto width = Size::of(matrix.dim(1));
  return width && sizes_in(tile->operand("multiples"_in).value) == Sizes{1, *width}
             ? as_column(tile->input(), 2)
             : Operand();
}

// The rows that were filled are set to zeros afterwards.
bool absorb_zeroing(Lookup& lookup, const Node& select) {
  const ir::Type& matrix = select.operand("e"_in)->type();
  const Operand zeros = select.operand("t"_in);
  if (matrix.rank() != 2 || lookup.core->output()->type().rank() != 2 ||
      !is_filled_with(zeros, 0) ||
      !(provably_same_shape(zeros->type(), matrix) ||
        (select.is("SelectV2"_op) && zeros->type().rank() == 0))) {
    return false;
  }
  const Operand flags = row_flags(select, matrix);
  if (!flags || !marks_filled_rows(lookup, flags)) return false;
  // The graph reads the filler's row, and so refuses a filler that is outside the table.
  const std::int64_t filler = lookup.options.default_id;
  const ir::Dim first_rows = lookup.shards[0]->type().dim(0);
  const bool is_inside =
      first_rows.is_known() ? filler >= 0 && filler < first_rows.value() : filler == 0;
  if (!is_inside || (filler != 0 && lookup.options.shards > 1)) return false;
  lookup.options.empty_row = EmptyRow::kZeros;
  lookup.options.default_id = 0;
  return true;
}

// Whether `sizes` ends with the sizes of the items in `rows`, which it then loses.
bool strip_item_sizes(Sizes& sizes, const ir::Type& rows) {
  for (int axis = rows.rank() - 1; axis >= 1; --axis) {
    if (sizes.empty() || sizes.back() != Size::of(rows.dim(axis))) return false;
    sizes.pop_back();
  }
  return true;
}

bool keeps_shape(const Lookup& lookup, Operand target, const ir::Type& rows) {
  auto sizes = sizes_in(target.value);
  if (!sizes || !strip_item_sizes(*sizes, rows) || sizes->size() != 1) return false;
  const Size& count = sizes->front();
  return count == lookup.row_count || count == Size::of(rows.dim(0)) || count == Size(-1);
}

// Whether `target` is [dense_shape[:-1]..., item...].
bool restores_sparse_axes(const Value* dense_shape, Operand target, const ir::Type& rows) {
  if (auto sparse_axes = sizes_in(dense_shape)) {
    sparse_axes->pop_back();
    auto sizes = sizes_in(target.value);
    return sizes && strip_item_sizes(*sizes, rows) && sizes == sparse_axes;
  }
  const Node* joined = target->made_by("ConcatV2"_op);
  if (joined == nullptr) return false;
  const std::span<const Operand> parts = joined->operands("values"_in);
  if (parts.size() != 2) return false;
  auto item = sizes_in(parts[1].value);
  return item && strip_item_sizes(*item, rows) && item->empty() &&
         is_all_but_last_of(parts[0], dense_shape);
}

bool absorb_reshape(Lookup& lookup, const Node& reshape) {
  const ir::Type& rows = reshape.input()->type();
  if (rows.rank() < 1 || rows.rank() != lookup.core->output()->type().rank()) return false;
  if (keeps_shape(lookup, reshape.operand("shape"_in), rows)) return true;
  if (lookup.options.rows != RowFormat::kSparseFlat ||
      !restores_sparse_axes(lookup.extent.value, reshape.operand("shape"_in), rows)) {
    return false;
  }
  lookup.options.rows = RowFormat::kSparse;
  lookup.same_shape.clear();
  return true;
}

// An op that may follow the core, and the operand through which it does.
struct Wrapper {
  ops::OpId op;
  ops::OperandName operand;
  bool (*absorb)(Lookup& lookup, const Node& node);
};

constexpr std::array kWrappers{
    Wrapper{"DivNoNan"_op, "x"_in, absorb_division},
    Wrapper{"RealDiv"_op, "x"_in, absorb_division},
    Wrapper{"Cast"_op, "x"_in, absorb_cast},
    Wrapper{"Select"_op, "e"_in, absorb_zeroing},
    Wrapper{"SelectV2"_op, "e"_in, absorb_zeroing},
    Wrapper{"Reshape"_op, "tensor"_in, absorb_reshape},
};

// Absorbing a cast or a reshape is not worth pooling twice, which another reader would lead to.
bool is_worth_absorbing(const Node& wrapper) {
  if (!wrapper.is_any({"Cast"_op, "Reshape"_op})) return true;
  const auto uses = wrapper.input()->uses();
  return std::all_of(uses.begin(), uses.end(), [&](const ir::Use& use) {
    return use.node == &wrapper || gives_sizes(*use.node);
  });
}

std::optional<Lookup> match_wrapped(Value* value, const ir::Region* region, std::size_t depth) {
  Node* node = value->node();
  if (node == nullptr || node->parent() != region || depth > kMostWrappers) return std::nullopt;
  std::optional<Lookup> lookup = match_core(*node);
  for (const Wrapper& wrapper : kWrappers) {
    if (!node->is(wrapper.op)) continue;
    lookup = match_wrapped(node->operand(wrapper.operand).value, region, depth + 1);
    if (lookup && !(is_worth_absorbing(*node) && wrapper.absorb(*lookup, *node)))
      return std::nullopt;
  }
  if (lookup) lookup->same_shape.push_back(value);
  return lookup;
}

// Whether gathered rows flow into `value` through a few ops, which is what a lookup looks like.
bool is_near_a_gather(Operand value, int steps) {
  const Node* node = value->node();
  if (node == nullptr || !is_floating(value->type().dtype)) return false;
  if (node->is_any({"GatherV2"_op, "DynamicStitch"_op})) return value->type().rank() != 1;
  const bool keeps_rows = node->traits().elementwise || node->is_any({"Select"_op, "Reshape"_op});
  if (steps == 0 || !keeps_rows) return false;
  for (const Operand& operand : node->operands()) {
    if (is_near_a_gather(operand, steps - 1)) return true;
  }
  return false;
}

}  // namespace

std::optional<Lookup> match_lookup(Value* value) {
  return match_wrapped(value, value->region(), 0);
}

std::string why_not_a_lookup(const Node& node) {
  if (!node.has_operand("segment_ids"_in) || !node.has_operand("data"_in)) return {};
  const Operand data = node.operand("data"_in);
  if (!is_near_a_gather(data, 4)) return {};
  if (!combiner_of(node)) {
    if (node.is("UnsortedSegmentSum"_op))
      return "expected a vector of rows that cannot be negative";
    return fmt::format("expected a sum, mean or sqrtn over rows in order, found {}",
                       node.op_name());
  }
  if (const auto pooled = match_pooled_rows(node); pooled && !reads_past_unique(pooled->read)) {
    const Operand rows = pooled->read.shards[0];
    if (std::string reason = why_not_table_rows(rows); !reason.empty()) return reason;
    return fmt::format(
        "expected the distinct ids to be gathered from a table, or from shards by div "
        "or mod, and at most clipped to a constant max_norm; found {}",
        rows->node() != nullptr ? rows->node()->op_name() : "an input");
  }
  if (size_of(data->type().dtype) < 4)
    return fmt::format("the rows are summed in {}", data->type().dtype);
  return fmt::format("expected gathered rows with at most one weight each, found {}",
                     data->node()->op_name());
}

}  // namespace fuseline::passes::embedding
