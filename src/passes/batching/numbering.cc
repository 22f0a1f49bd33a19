// TensorFlow converts between indices, row ids, row lengths and row splits in ordinary ops.

#include <algorithm>

#include "ops/operand_checks.h"
#include "passes/batching/rules.h"
#include "passes/match/indices.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::batching {
namespace {

using Kind = Dependence::Kind;
using Form = Numbering::Form;

constexpr int kEveryColumn = ops::AxisMap::kEveryColumn;

bool has_form(const Dependence& value, Form form) {
  return value.numbering && value.numbering->form == form && !value.padding &&
         value.numbering->column == kEveryColumn;
}

bool is_last(std::optional<std::int64_t> axis, int rank) {
  return ops::known_axis(axis, rank) == rank - 1;
}

// As if the first `count` operands were any integers. The results are then given `numbering`.
Outcome renumbered(const Site& site, int count, const std::optional<Numbering>& numbering) {
  Dependences plain;
  plain.reserve(count);
  Site stripped = site;
  for (int i = 0; i < count; ++i) {
    plain.emplace_back(site[i]).numbering.reset();
    stripped.in[i] = &plain.back();
  }
  Outcome results = follow_labels(stripped);
  for (std::size_t i = 0; results && i < results->size(); ++i) {
    (*results)[i].numbering = numbering;
    (*results)[i].is_uniform = false;
  }
  return results;
}

Outcome same_rows(const Site& site, const Dependence& source, Form form) {
  Dependence result = source;
  result.type = site.out[0];
  result.numbering->form = form;
  return Dependences{result};
}

// Of a result that has `count` of the operand's columns, from `first` on.
std::optional<Numbering> in_columns(Numbering numbering, std::int64_t first, std::int64_t count) {
  if (numbering.column < first || numbering.column >= first + count) return std::nullopt;
  numbering.column = count == 1 ? kEveryColumn : numbering.column - static_cast<int>(first);
  return numbering;
}

Outcome take_columns_of_indices(const Site& site) {
  const int operand = site.node.is("Split"_op) ? site.node.position_of("value"_in) : 0;
  const Dependence& indices = site[operand];
  if (!indices.numbering || indices.numbering->column == kEveryColumn) return std::nullopt;
  const int rank = indices.type.rank();
  if (const std::optional<simplify::Part> part = simplify::part_taken(site.node)) {
    if (part->axis != rank - 1) return std::nullopt;
    return renumbered(site, 1, in_columns(*indices.numbering, part->begin, part->count));
  }
  const bool is_by_column =
      indices.type.dim(-1).is(site.node.output_count()) &&
      (site.node.is("Unpack"_op)
           ? is_last(site.node.attrs().get<std::int64_t>("axis"), rank)
           : site.node.is("Split"_op) && is_last(site[0].type.single_int(), rank));
  Outcome results = is_by_column ? renumbered(site, operand + 1, std::nullopt) : std::nullopt;
  for (int i = 0; results && i < std::ssize(*results); ++i) {
    (*results)[i].numbering = in_columns(*indices.numbering, i, 1);
  }
  return results;
}

// Only one column may be numbered.
Outcome join_columns_of_indices(const Site& site) {
  const bool stacks = site.node.is("Pack"_op);
  const int parts = site.size() - (stacks ? 0 : 1);
  const auto axis =
      stacks ? site.node.attrs().get<std::int64_t>("axis") : site[parts].type.single_int();
  if (!is_last(axis, site.out[0].rank())) return std::nullopt;
  std::optional<Numbering> numbering;
  ir::Dim first = 0;
  for (int i = 0; i < parts; ++i) {
    const ir::Dim width = stacks ? 1 : site[i].type.dim(-1);
    if (site[i].needs_shifting()) {
      const Numbering& own = *site[i].numbering;
      const bool is_one = own.column == kEveryColumn ? width.is(1) : !stacks;
      if (numbering || own.form != Form::kPositions || !is_one || !first.is_known())
        return std::nullopt;
      numbering = own;
      numbering->column = static_cast<int>(first.value()) + std::max(own.column, 0);
    }
    first = first + width;
  }
  return numbering ? renumbered(site, parts, numbering) : std::nullopt;
}

Outcome count_rows_with_entries(const Site& site) {
  const Dependence& ones = site[0];
  const Dependence& row_ids = site[1];
  if (!has_form(row_ids, Form::kPositions) || !ones.is_plain() || ones.rows != row_ids.rows ||
      ones.rows != ops::Factor{.size = ones.rows.size} || ones.type.rank() != 1 ||
      simplify::uniform_value(*site.node.operand("data"_in).value) != 1.0) {
    return std::nullopt;
  }
  const Numbering lengths{Form::kLengths, ones.rows.size, row_ids.numbering->of, kEveryColumn,
                          true};
  return Dependences{{.kind = Kind::kOffsets, .type = site.out[0], .numbering = lengths}};
}

Outcome limits_from_lengths(const Site& site) {
  const ir::Attrs& attrs = site.node.attrs();
  if (!has_form(site[0], Form::kLengths) || !site[1].is(Kind::kShared) ||
      attrs.get<bool>("exclusive") || attrs.get<bool>("reverse")) {
    return std::nullopt;
  }
  return same_rows(site, site[0], Form::kLimits);
}

Outcome splits_from_limits(const Site& site) {
  if (site.size() != 3 || !has_form(site[1], Form::kLimits) || site[0].type.single_int() != 0) {
    return std::nullopt;
  }
  Outcome results = same_rows(site, site[1], Form::kSplits);
  results->front().kind = Kind::kOffsets;
  return results;
}

// Where the row of each entry starts.
Outcome starts_from_splits(const Site& site) {
  const Dependence& row_ids = site[1];
  if (!has_form(site[0], Form::kSplits) || !has_form(row_ids, Form::kPositions) ||
      row_ids.numbering->of != site[0].numbering->rows ||
      row_ids.rows.size != site[0].numbering->of ||
      site.node.attrs().get<std::int64_t>("batch_dims") != 0) {
    return std::nullopt;
  }
  Outcome results = same_rows(site, row_ids, Form::kStarts);
  results->front().numbering->of = row_ids.rows.size;
  return results;
}

// Two ragged axes become one.
Outcome merge_splits(const Site& site) {
  if (!has_form(site[0], Form::kSplits) || site[0].numbering->rows != site[1].numbering->of ||
      site[0].numbering->is_trimmed || site[2].type.single_int() != 0 ||
      site.node.attrs().get<std::int64_t>("batch_dims") != 0) {
    return std::nullopt;
  }
  Outcome results = same_rows(site, site[1], Form::kSplits);
  results->front().numbering->of = site[0].numbering->of;
  return results;
}

// The shift cancels.
Outcome subtract_positions(const Site& site) {
  const auto is_shifted = [](const Dependence* value) {
    return has_form(*value, Form::kPositions) || has_form(*value, Form::kStarts);
  };
  if (!std::ranges::all_of(site.in, is_shifted) || site[0].numbering->of != site[1].numbering->of) {
    return std::nullopt;
  }
  return renumbered(site, 2, std::nullopt);
}

}  // namespace

Outcome follow_numbering(const Site& site) {
  const ir::Node& node = site.node;
  const auto is_numbered = [](const Dependence* operand) { return operand->numbering.has_value(); };
  if (std::ranges::none_of(site.in, is_numbered) || site.out.empty()) return std::nullopt;
  const DType dtype = site.out[0].dtype;
  if (!is_index(dtype)) return std::nullopt;

  if (node.is("Cast"_op)) {
    return site[0].padding ? std::nullopt : same_rows(site, site[0], site[0].numbering->form);
  }
  if (node.is("SegmentSum"_op)) return count_rows_with_entries(site);
  if (node.is("Cumsum"_op)) return limits_from_lengths(site);
  if (node.is("Sub"_op)) return subtract_positions(site);
  if (node.is("GatherV2"_op) && site[0].is(Kind::kOffsets))
    return has_form(site[1], Form::kSplits) ? merge_splits(site) : starts_from_splits(site);
  if (node.is("ConcatV2"_op) && site.out[0].rank() == 1) return splits_from_limits(site);
  if (node.is_any({"ConcatV2"_op, "Pack"_op})) return join_columns_of_indices(site);
  return take_columns_of_indices(site);
}

}  // namespace fuseline::passes::batching
