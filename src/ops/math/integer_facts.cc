#include "ops/math/integer_facts.h"

#include <algorithm>

namespace fuseline::ops {
namespace {

// Holds any sum or product of two int64 values.
__extension__ using Wide = __int128;

struct Interval {
  Wide min;
  Wide max;

  bool is(Wide value) const { return min == value && max == value; }
  bool holds(Wide value) const { return min <= value && value <= max; }
  bool covers(const Interval& other) const { return min <= other.min && other.max <= max; }
};

constexpr Interval kAnything{-(Wide{1} << 100U), Wide{1} << 100U};
// No tensor in memory has more elements.
constexpr Wide kMostTerms = Wide{1} << 40U;

// A uint64 may exceed what an IntRange can say.
bool is_tracked(DType dtype) {
  return dtype == DType::kBool || (is_integer(dtype) && dtype != DType::kUInt64);
}

bool has_elements(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

Interval limits_of(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  const Wide count = Wide{1} << (8 * size_of(dtype));
  return dtype >= DType::kUInt8 ? Interval{0, count - 1} : Interval{-count / 2, count / 2 - 1};
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

// What is known of one element.
struct Fact {
  Dim dim;
  Interval bounds;
};

Fact fact_of(const Type& type, Dim dim = {}) {
  if (dim.is_known()) return {dim, {dim.value(), dim.value()}};
  const Interval limits = limits_of(type.dtype);
  const Wide floor = dim.is_symbolic() ? 0 : limits.min;
  return {dim, {std::max<Wide>(type.range.min, floor), std::min<Wide>(type.range.max, limits.max)}};
}

// Of the element that meets position `index` of a result with `count` elements.
Fact fact_at(const Type& type, std::int64_t index, std::int64_t count) {
  if (type.elements && type.elements->size() == 1) return fact_of(type, type.elements->front());
  if (type.elements && type.elements->size() == count)
    return fact_of(type, (*type.elements)[index]);
  return fact_of(type);
}

// The bounds of a function that is monotone in each operand.
Interval over_corners(const Interval& a, const Interval& b, Wide (*function)(Wide, Wide)) {
  const auto [min, max] = std::minmax({function(a.min, b.min), function(a.min, b.max),
                                       function(a.max, b.min), function(a.max, b.max)});
  return {min, max};
}

Interval quotient(const Interval& a, Interval b, bool floors) {
  if (b.min == 0) b.min = 1;  // A zero divisor is refused.
  if (b.holds(0) || b.min > b.max) return kAnything;
  if (!floors) return over_corners(a, b, [](Wide x, Wide y) { return x / y; });
  return over_corners(a, b, [](Wide x, Wide y) {
    return x / y - static_cast<Wide>(x % y != 0 && (x < 0) != (y < 0));
  });
}

Interval remainder(const Interval& a, const Interval& b, bool floors) {
  if (b.min < 0 || b.max < 1) return kAnything;
  if (a.min >= 0 && a.max < b.min) return a;
  if (a.min >= 0 && a.min == a.max && b.min == b.max) return {a.min % b.min, a.min % b.min};
  if (a.min >= 0) return {0, std::min(a.max, b.max - 1)};
  return {floors ? 0 : 1 - b.max, b.max - 1};
}

Fact decided(bool surely, bool surely_not) { return {{}, {surely ? 1 : 0, surely_not ? 0 : 1}}; }

Fact combine(IntegerRule rule, const Fact& x, const Fact& y) {
  using enum IntegerRule;
  const Interval& a = x.bounds;
  const Interval& b = y.bounds;
  const bool same = provably_equal(x.dim, y.dim);
  const Fact zero{0, {0, 0}};
  switch (rule) {
    case kSame: return x;
    case kNeg: return {{}, {-a.max, -a.min}};
    case kAbs:
      return a.min >= 0 ? x : Fact{{}, {std::max<Wide>(0, -a.max), std::max(-a.min, a.max)}};
    case kSign: return {{}, {std::clamp<Wide>(a.min, -1, 1), std::clamp<Wide>(a.max, -1, 1)}};
    case kRelu: return combine(kMaximum, x, zero);
    case kNot: return {{}, {1 - a.max, 1 - a.min}};
    case kAdd:
      if (a.is(0) || b.is(0)) return a.is(0) ? y : x;
      return {{}, {a.min + b.min, a.max + b.max}};
    case kSub:
      if (same || b.is(0)) return same ? zero : x;
      return {{}, {a.min - b.max, a.max - b.min}};
    case kMul:
      if (a.is(1) || b.is(1)) return a.is(1) ? y : x;
      return {{}, over_corners(a, b, [](Wide p, Wide q) { return p * q; })};
    case kFloorDiv:
    case kTruncateDiv: return b.is(1) ? x : Fact{{}, quotient(a, b, rule == kFloorDiv)};
    case kFloorMod:
    case kTruncateMod: return {{}, remainder(a, b, rule == kFloorMod)};
    case kMaximum:
      if (same || a.min >= b.max) return x;
      return b.min >= a.max ? y : Fact{{}, {std::max(a.min, b.min), std::max(a.max, b.max)}};
    case kMinimum:
      if (same || a.max <= b.min) return x;
      return b.max <= a.min ? y : Fact{{}, {std::min(a.min, b.min), std::min(a.max, b.max)}};
    case kEqual:
      return decided(same || (a.is(b.min) && b.is(a.min)), a.max < b.min || b.max < a.min);
    case kNotEqual: return combine(kNot, combine(kEqual, x, y), y);
    case kLess: return decided(a.max < b.min, same || a.min >= b.max);
    case kLessEqual: return combine(kNot, combine(kLess, y, x), y);
    case kGreater: return combine(kLess, y, x);
    case kGreaterEqual: return combine(kLessEqual, y, x);
    default: return {{}, kAnything};
  }
}

// What is left of a fact about exact arithmetic, once the result has to fit `dtype`.
Fact fitted(Fact fact, DType dtype) {
  if (!limits_of(dtype).covers(fact.bounds)) return {{}, limits_of(dtype)};
  if (fact.bounds.min == fact.bounds.max) fact.dim = static_cast<std::int64_t>(fact.bounds.min);
  return fact;
}

// Fills in `out` from fact(index, count): for each element of a small result, and otherwise once.
template <typename FactAt>
void record(Type& out, const FactAt& fact) {
  const Dim size = out.element_count();
  const bool is_small = size.is_known() && size.value() > 0 && size.value() <= Type::kMostElements;
  Dims elements;
  Interval bounds{kAnything.max, kAnything.min};
  for (std::int64_t i = 0; i < (is_small ? size.value() : 1); ++i) {
    const Fact element = fitted(fact(i, is_small ? size.value() : 1), out.dtype);
    elements.push_back(element.dim);
    bounds = hull(bounds, element.bounds);
  }
  if (!bounds.covers(limits_of(out.dtype))) {
    out.range = {static_cast<std::int64_t>(bounds.min), static_cast<std::int64_t>(bounds.max)};
  }
  const bool says_anything = elements != Dims(elements.size());
  if (is_small && has_elements(out.dtype) && says_anything) out.elements = std::move(elements);
}

}  // namespace

void infer_integer_facts(IntegerRule rule, const Type& a, const Type& b, const Type& c, Type& out) {
  if (rule == IntegerRule::kNone || !is_tracked(a.dtype) || b.dtype != a.dtype) return;
  record(out, [&](std::int64_t i, std::int64_t count) {
    const Fact x = fact_at(a, i, count);
    const Fact y = fact_at(b, i, count);
    if (rule != IntegerRule::kClip) return combine(rule, x, y);
    return combine(IntegerRule::kMaximum, combine(IntegerRule::kMinimum, x, fact_at(c, i, count)),
                   y);
  });
}

void infer_cast_facts(const Type& from, Type& out) {
  if (!is_tracked(from.dtype) || !is_tracked(out.dtype)) return;
  record(out, [&](std::int64_t i, std::int64_t count) {
    Fact fact = fact_at(from, i, count);
    if (out.dtype == DType::kBool) return decided(!fact.bounds.holds(0), fact.bounds.is(0));
    // A size that is cast to int32 is taken to fit, as it must when Shape gives it as one.
    if (fact.dim.is_symbolic() && has_elements(out.dtype)) {
      fact.bounds.max = std::min(fact.bounds.max, limits_of(out.dtype).max);
    }
    return fact;
  });
}

void infer_select_facts(const Type& condition, const Type& then, const Type& otherwise, Type& out) {
  if (!is_tracked(then.dtype) || then.dtype != otherwise.dtype) return;
  if (condition.dtype != DType::kBool) return;
  const Interval holds = fact_of(condition).bounds;
  record(out, [&](std::int64_t i, std::int64_t count) {
    const Fact x = fact_at(then, i, count);
    const Fact y = fact_at(otherwise, i, count);
    if (holds.is(1) || holds.is(0)) return holds.is(1) ? x : y;
    return Fact{x.dim == y.dim ? x.dim : Dim(), hull(x.bounds, y.bounds)};
  });
}

void infer_reduction_facts(IntegerRule rule, const Type& x, Dim terms, Type& out) {
  if (!is_tracked(x.dtype)) return;
  const Interval each = fact_of(x).bounds;
  const Interval limits = limits_of(x.dtype);
  record(out, [&](std::int64_t i, std::int64_t count) -> Fact {
    if (terms.is(1)) return fact_at(x, i, count);
    if (terms.is_known() && x.elements && !x.elements->empty() && out.element_count().is(1)) {
      Fact total = fact_of(x, x.elements->front());
      for (std::size_t k = 1; k < x.elements->size(); ++k) {
        total = fitted(combine(rule, total, fact_of(x, (*x.elements)[k])), x.dtype);
      }
      return total;
    }
    const Interval how_many =
        terms.is_known() ? Interval{terms.value(), terms.value()} : Interval{0, kMostTerms};
    // With no terms, the result is the reduction's identity.
    const bool has_terms = how_many.min > 0;
    switch (rule) {
      case IntegerRule::kAdd: return combine(IntegerRule::kMul, {{}, each}, {{}, how_many});
      case IntegerRule::kMaximum: return {{}, {has_terms ? each.min : limits.min, each.max}};
      case IntegerRule::kMinimum: return {{}, {each.min, has_terms ? each.max : limits.max}};
      default: return {{}, kAnything};
    }
  });
}

}  // namespace fuseline::ops
