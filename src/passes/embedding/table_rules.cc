#include <cmath>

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
using namespace ir::patterns;

bool is_all_ones(const ir::Value& value) { return simplify::uniform_value(value) == 1; }

// clip_by_norm, as TensorFlow 1.1 writes it, as 1.5 does, and as 1.12 and later do.
Pattern clip_pattern() {
  const Pattern rows = any("rows");
  const Pattern squares = op("Sum"_op, {either({rows * rows, square(rows)}), constant("axes")})
                              .with("keep_dims", true)
                              .as("squares");
  const auto select = [](const Pattern& a, const Pattern& b) {
    const Pattern positive = op("Greater"_op, {any("squares"), 0});
    return either({op("Select"_op, {positive, a, b}), op("SelectV2"_op, {positive, a, b})});
  };
  const Pattern ones = any("ones").where(is_all_ones, "ones");
  const Pattern norm = either({sqrt(squares), select(sqrt(select(squares, ones)), squares)});
  const Pattern scaled = either({rows * constant("scale"), rows});
  const Pattern divisor = maximum(norm, constant("limit"));
  return either({scaled / divisor, scaled * minimum(rsqrt(squares), constant("reciprocal"))});
}

const Pattern& clip_by_norm() {
  static const Pattern pattern = clip_pattern();
  return pattern;
}

bool are_item_axes(Operand axes, int rank) {
  const auto listed = axes->type().ints();
  if (!listed || std::ssize(*listed) != rank - 1) return false;
  for (int axis = 1; axis < rank; ++axis) {
    if ((*listed)[axis - 1] != axis && (*listed)[axis - 1] != axis - rank) return false;
  }
  return true;
}

struct Clip {
  Operand rows;
  double max_norm;
};

std::optional<Clip> match_clip(Operand value) {
  const Match found = match(value, clip_by_norm());
  if (!found || !are_item_axes(found["axes"], found["rows"]->type().rank()) ||
      value->type().rank() != found["rows"]->type().rank()) {
    return std::nullopt;
  }
  const std::optional<double> scale = found["scale"] ? as_number(found["scale"]) : 1.0;
  if (!scale || !std::isfinite(*scale) || *scale <= 0 ||
      (found["ones"] && !simplify::fits_within(found["ones"]->type(), found["squares"]->type()))) {
    return std::nullopt;
  }
  const bool limits_agree =
      found["limit"] ? as_number(found["limit"]) == scale
                     : std::abs(as_number(found["reciprocal"]).value_or(0) * *scale - 1) < 1e-6;
  return limits_agree ? std::optional(Clip{found["rows"], *scale}) : std::nullopt;
}

// Reading the distinct ids, and then each entry's place among them, reads each entry's id.
std::optional<TableRead> read_through_unique(Operand source, Operand positions) {
  const Node* unique = positions->made_by("Unique"_op);
  if (unique == nullptr || positions->index() != 1) return std::nullopt;
  std::optional<TableRead> read = trace_table_rows(source);
  if (!read || as_vector(read->ids).value != unique->output(0)) return std::nullopt;
  read->ids = unique->input();
  return read;
}

}  // namespace

TableRead trace_table_read(Operand source, Operand positions) {
  if (auto read = read_through_unique(source, positions)) return *std::move(read);
  if (const Operand narrow = before_widening(source)) {
    return {.shards = {narrow}, .ids = positions, .widened = true};
  }
  return {.shards = {source}, .ids = positions};
}

std::optional<TableRead> trace_table_rows(Operand rows) {
  const Operand narrow = before_widening(rows);
  if (narrow) rows = narrow;
  const std::optional<Clip> clip = match_clip(rows);
  if (clip) rows = clip->rows;

  std::optional<TableRead> read = match_sharded_read(rows);
  if (const Gathered gather = as_gather(rows); gather && gather.positions->type().rank() == 1) {
    read = trace_table_read(gather.source, gather.positions);
  }
  // The op clips once, and in the table's own precision.
  if (!read || (clip && (read->max_norm || read->widened))) return std::nullopt;
  if (clip) read->max_norm = clip->max_norm;
  if (narrow) read->widened = true;
  return read;
}

std::string why_not_table_rows(Operand rows) {
  // Any scaling starts as a clip does. One that also takes a maximum or a minimum is meant as one.
  constexpr int kOpsOfAClip = 3;
  const std::optional<ir::Miss> miss = why_not(rows, clip_by_norm());
  if (miss && miss->ops_matched >= kOpsOfAClip)
    return "the rows are not clipped to a constant max_norm: " + miss->reason;
  return why_not_sharded(rows);
}

}  // namespace fuseline::passes::embedding
