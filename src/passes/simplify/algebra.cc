// Arithmetic that changes nothing, and guards that cannot fire.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "passes/simplify/rule_groups.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::simplify {
namespace {

template <int kNeutral>
bool drop_neutral_operand(ir::Node& node, Rewriter& /*rewriter*/) {
  for (int side = node.traits().commutative ? 0 : 1; side < 2; ++side) {
    const ir::Operand neutral = node.operand(side);
    const ir::Operand other = node.operand(1 - side);
    if (other->type().dtype != neutral->type().dtype) return false;
    if (!fits_within(neutral->type(), other->type())) continue;
    const std::optional<double> value = uniform_value(*neutral.value);
    if (value != kNeutral) continue;
    // Adding 0 to a float, or taking -0 from it, turns -0 into 0.
    const bool changes_sign = kNeutral == 0 && is_floating(other->type().dtype) &&
                              std::signbit(*value) == node.is("Sub"_op);
    if (!changes_sign) return become(node, other);
  }
  return false;
}

bool drop_lone_sum(ir::Node& node, Rewriter& /*rewriter*/) {
  return node.operand_count() == 1 && become(node, node.operand(0));
}

// Whether every value of this type is also one of `to`.
bool converts_exactly(const ir::Type& from, DType to) {
  if (from.dtype == DType::kBool || from.dtype == to) return true;
  if (is_floating(from.dtype)) return is_floating(to) && size_of(to) > size_of(from.dtype);
  if (from.dtype == DType::kUInt64 || is_complex(from.dtype)) return false;
  const auto fits_bits = [&](int bits) {
    const std::int64_t limit = std::int64_t{1} << bits;
    return size_of(from.dtype) < 4 || (from.range.min >= -limit && from.range.max < limit);
  };
  switch (to) {
    case DType::kInt64: return true;
    case DType::kInt32: return fits_bits(31);
    case DType::kFloat32: return fits_bits(std::numeric_limits<float>::digits);
    case DType::kFloat64:
      return size_of(from.dtype) < 8 || fits_bits(std::numeric_limits<double>::digits);
    default: return false;
  }
}

bool merge_casts(ir::Node& node, Rewriter& rewriter) {
  const ir::Operand input = node.input();
  const DType middle = input->type().dtype;
  const DType last = node.output()->type().dtype;
  if (middle == last) return become(node, input);
  const ir::Node* inner = input->made_by("Cast"_op);
  if (inner == nullptr || node.attrs().get<bool>("Truncate")) return false;
  const ir::Type& first = inner->input()->type();
  if (!converts_exactly(first, middle)) return false;
  // An integer that does not fit wraps, and a float does not.
  if (is_floating(middle) != is_floating(first.dtype) && !converts_exactly(first, last))
    return false;
  return become(node, rewriter.op("Cast"_op, {inner->input()}, node.attrs()));
}

// Whether a Select or SelectV2 is sure to accept its operands, and to give the shape of `chosen`.
bool selects_whole(const ir::Node& node, const ir::Type& chosen) {
  const ir::Type& condition = node.operand("condition"_in)->type();
  if (node.is("SelectV2"_op)) {
    return std::all_of(node.operands().begin(), node.operands().end(),
                       [&](const ir::Operand& operand) {
                         return &operand->type() == &chosen || fits_within(operand->type(), chosen);
                       });
  }
  return ops::provably_same_shape(node.operand("t"_in)->type(), node.operand("e"_in)->type()) &&
         (condition.rank() == 0 || ops::provably_same_shape(condition, chosen) ||
          (condition.rank() == 1 && ops::provably_equal(condition.dim(0), chosen.dim(0))));
}

bool drop_decided_select(ir::Node& node, Rewriter& /*rewriter*/) {
  const ops::IntRange range = node.operand("condition"_in)->type().range;
  const bool holds = range.min > 0 || uniform_value(*node.operand("condition"_in).value) == 1.0;
  if (!holds && range.max != 0 && node.operand("t"_in) != node.operand("e"_in)) return false;
  const ir::Operand chosen = node.operand(holds ? "t"_in : "e"_in);
  return selects_whole(node, chosen->type()) && become(node, chosen);
}

bool drop_proved_assert(ir::Node& node, Rewriter& /*rewriter*/) {
  const ir::Type& condition = node.operand("condition"_in)->type();
  if (condition.range.min < 1 || !condition.element_count().is(1)) return false;
  Rewriter::replace(node, {});
  return true;
}

constexpr std::array kAlgebraRules{
    Rule{"Mul"_op, drop_neutral_operand<1>},
    Rule{"RealDiv"_op, drop_neutral_operand<1>},
    Rule{"LogicalAnd"_op, drop_neutral_operand<1>},
    Rule{"AddV2"_op, drop_neutral_operand<0>},
    Rule{"Sub"_op, drop_neutral_operand<0>},
    Rule{"LogicalOr"_op, drop_neutral_operand<0>},
    Rule{"AddN"_op, drop_lone_sum},
    Rule{"Cast"_op, merge_casts},
    Rule{"Select"_op, drop_decided_select},
    Rule{"SelectV2"_op, drop_decided_select},
    Rule{"Assert"_op, drop_proved_assert},
};

}  // namespace

std::span<const Rule> algebra_rules() { return kAlgebraRules; }

}  // namespace fuseline::passes::simplify
