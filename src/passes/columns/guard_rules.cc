#include "graph/pattern.h"
#include "passes/assertions.h"
#include "passes/columns/rules.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"

namespace fuseline::passes::columns {
namespace {

using namespace ir::patterns;
using ops::Ints;

std::optional<ops::IntRange> bounds_of(const ir::Node& comparison) {
  if (comparison.operand_count() != 2) return {};
  const auto bound = scalar_int(comparison.operand(1));
  ops::IntRange bounds;
  if (!bound || *bound == bounds.min) return {};
  if (comparison.is("Less"_op)) {
    bounds.max = *bound - 1;
  } else if (comparison.is("GreaterEqual"_op)) {
    bounds.min = *bound;
  } else {
    return {};
  }
  return bounds;
}

}  // namespace

// TensorFlow 1 asserts each bound of an identity column that has no default.
bool fuse_id_guard(ir::Node& guard, Rewriter& rewriter) {
  static const ir::Pattern holds_for_all =
      op("All"_op, {any("test"), ints({0})}).with("keep_dims", false);
  const ir::Node* assertion = assertion_of(guard);
  const ir::Match found =
      match(guard.operand(guard.is("If"_op) ? "cond"_in : "condition"_in), holds_for_all);
  if (assertion == nullptr || !found || guard.parent()->owner() != nullptr ||
      found.node("test") == nullptr)
    return false;
  const auto bounds = bounds_of(*found.node("test"));
  if (!bounds) return false;
  const ir::Operand ids = before_exact_casts(found.node("test")->operand(0));
  if (ids->type().rank() != 1 || !is_index(ids->type().dtype) || !is_feature(ids)) return false;

  rewriter.node("ExpectBounds"_op, {ids},
                {{"least", Ints{bounds->min}},
                 {"most", Ints{bounds->max}},
                 {"guard", ops::Strings{std::string(assertion->name())}}});
  Rewriter::replace(guard, {});
  return true;
}

}  // namespace fuseline::passes::columns
