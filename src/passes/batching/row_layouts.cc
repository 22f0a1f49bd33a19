#include "passes/batching/row_layouts.h"

#include <algorithm>

namespace fuseline::passes::batching {
namespace {

using ir::RowLayout;

RowLayout layout_of_sizes(const Dependence& value, const Symbols& symbols) {
  RowLayout layout{.kind = RowLayout::Kind::kSizes};
  const ir::Dims elements = value.type.elements.value_or(ir::Dims());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (symbols.as_sum(elements[i])) layout.scaled |= 1U << i;
  }
  return layout;
}

RowLayout::Kind kind_of_rows(const Dependence& value) {
  if (!value.needs_shifting()) return RowLayout::Kind::kCopies;
  const Numbering& numbering = *value.numbering;
  if (numbering.form == Numbering::Form::kPositions && numbering.of == Symbols::rows()) {
    return RowLayout::Kind::kPositions;
  }
  const bool are_limits = numbering.form == Numbering::Form::kLimits && value.type.rank() == 1 &&
                          value.rows == ops::Factor{.size = value.rows.size};
  return are_limits ? RowLayout::Kind::kLimits : RowLayout::Kind::kUnknown;
}

RowLayout layout_of_rows(const Dependence& value) {
  const ops::Factor& rows = value.rows;
  const auto known = [](ir::Dim size) { return size.is_known() ? size.value() : 0; };
  const RowLayout layout{.kind = kind_of_rows(value),
                         .axis = rows.axis,
                         .outer = known(rows.outer),
                         .inner = rows.size == Symbols::rows() ? known(rows.inner) : 0,
                         .column = value.numbering ? value.numbering->column : -1};
  const bool is_located = layout.outer > 0 || layout.inner > 0;
  return is_located && size_of(value.type.dtype) > 0 ? layout : RowLayout();
}

}  // namespace

RowLayout layout_of(const Dependence& value, const Symbols& symbols) {
  if (value.numbering && value.numbering->is_trimmed) return {};
  switch (value.kind) {
    case Dependence::Kind::kShared:
    case Dependence::Kind::kEvery: return {.kind = RowLayout::Kind::kWhole};
    case Dependence::Kind::kSizes: return layout_of_sizes(value, symbols);
    case Dependence::Kind::kRows: return layout_of_rows(value);
    case Dependence::Kind::kOffsets:
      if (value.numbering->form != Numbering::Form::kSplits) return {};
      return {.kind = RowLayout::Kind::kSplits};
    default: return {};
  }
}

bool has_unscalable_sizes(const Dependence& value, const Symbols& symbols) {
  if (!value.is(Dependence::Kind::kSizes)) return false;
  const auto stays = [&](std::int64_t symbol) {
    const Symbols::Kind kind = symbols.kind_of(ir::Dim::symbol(symbol));
    return kind == Symbols::Kind::kShared || kind == Symbols::Kind::kLongestRow;
  };
  const auto is_scalable = [&](ir::Dim size) {
    if (size.is_unknown()) return !value.hides_sizes;
    return symbols.as_sum(size).has_value() || std::ranges::all_of(size.symbols(), stays);
  };
  return !value.type.elements || !std::ranges::all_of(*value.type.elements, is_scalable);
}

}  // namespace fuseline::passes::batching
