// Values that say something of the whole batch: its sizes, and whether all of it passes a check.

#include <algorithm>

#include "ops/inference.h"
#include "passes/batching/rules.h"

namespace fuseline::passes::batching {
namespace {

using Kind = Dependence::Kind;

bool is_few_integers(const ir::Type& type) {
  return (is_integer(type.dtype) || type.dtype == DType::kBool) && type.static_shape() &&
         ops::elements_or_unknown(type);
}

bool reads_only_sizes(const Site& site) {
  for (int i = 0; i < site.size(); ++i) {
    const bool is_measured = site[i].is(Kind::kRows) && site.use(i) == ops::AxisMap::Use::kShape;
    if (!is_measured && !site[i].is(Kind::kShared) && !site[i].is(Kind::kSizes)) return false;
  }
  return site.node.purity() == ops::Purity::kPure && std::ranges::all_of(site.out, is_few_integers);
}

Dependence sizes_at(const Site& site, int result) {
  Dependence sizes{.kind = Kind::kSizes, .type = site.out[result]};
  ops::IntRange& range = sizes.type.range;
  const bool is_decided = range.min == range.max;
  if (std::ranges::any_of(site.in, &Dependence::may_be_squeezed)) {
    if (!site.node.is("All"_op)) sizes.may_be_squeezed = sizes.hides_sizes = true;
    if (site.node.is("All"_op)) sizes.kind = range.min == 1 ? Kind::kShared : Kind::kMixed;
    return sizes;
  }

  const ir::Dims elements = *ops::elements_or_unknown(sizes.type);
  // Inference follows every element through these, so what is unknown was unknown before.
  const bool only_joins = site.node.is_any({"Pack"_op, "ConcatV2"_op}) &&
                          std::ranges::none_of(site.in, &Dependence::hides_sizes);
  sizes.hides_sizes = !only_joins && std::ranges::count(elements, ir::Dim()) > 0;
  const auto is_shared = [&](ir::Dim size) {
    return size.is_unknown() ? !sizes.hides_sizes : site.symbols.is_shared(size);
  };
  if (is_decided || std::ranges::all_of(elements, is_shared)) {
    if (is_decided)
      sizes.type.elements = ops::holding(sizes.type, ir::Dims(elements.size(), range.min)).elements;
    return {.kind = Kind::kShared, .type = sizes.type};
  }
  // No call is empty.
  if (elements == ir::Dims{Symbols::rows()}) range.min = std::max<std::int64_t>(range.min, 1);
  return sizes;
}

Outcome follow_check(const Site& site) {
  const ir::Node& node = site.node;
  const auto holds_in_each = [](const Dependence* condition) {
    return condition->is(Kind::kShared) || condition->is(Kind::kEvery);
  };
  if (node.is("Assert"_op))
    return holds_in_each(site.in[0]) ? Outcome(Dependences()) : std::nullopt;
  const bool is_every =
      node.is("All"_op) ? site[0].is(Kind::kRows) || site[0].is(Kind::kEvery)
                        : node.is("LogicalAnd"_op) && std::ranges::all_of(site.in, holds_in_each);
  if (!is_every || site.out[0].rank() != 0 || (node.is("All"_op) && !site[1].is(Kind::kShared)))
    return std::nullopt;
  return Dependences{{.kind = Kind::kEvery, .type = site.out[0].layout()}};
}

}  // namespace

Outcome follow_sizes(const Site& site) {
  // Such as the width of a sparse tensor, which few of its readers look at.
  if (site.node.is("Max"_op) && site[0].is_plain() && is_few_integers(site.out[0]) &&
      site.out[0].rank() == 0) {
    return Dependences{{.kind = Kind::kSizes, .type = site.out[0].layout(), .hides_sizes = true}};
  }
  if (!reads_only_sizes(site)) return follow_check(site);
  Dependences results;
  for (int i = 0; i < std::ssize(site.out); ++i) results.push_back(sizes_at(site, i));
  return results;
}

}  // namespace fuseline::passes::batching
