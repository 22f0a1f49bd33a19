#include <algorithm>
#include <cmath>
#include <limits>

#include "core/complex.h"
#include "kernels/reduce.h"
#include "ops/axis_map.h"
#include "ops/math/arithmetic.h"
#include "ops/math/axis_split.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

using kernels::Reducer;
using WorkingTypes = JoinTypes<TypeList<float>, Numbers>;

enum class Kind : std::uint8_t { kSum, kMean, kNorm, kProd, kMax, kMin, kAny, kAll };

Reducer reducer_of(Kind kind) {
  switch (kind) {
    case Kind::kProd: return Reducer::kProduct;
    case Kind::kMax:
    case Kind::kAny: return Reducer::kMaximum;
    case Kind::kMin:
    case Kind::kAll: return Reducer::kMinimum;
    default: return Reducer::kSum;
  }
}

template <typename T, typename Combine>
void reduce_plainly(const T* x, const AxisSplit& split, T* out, const Combine& combine) {
  const auto [outer, length, inner] = split;
  for (std::int64_t o = 0; o < outer; ++o, x += length * inner, out += inner) {
    if (inner == 1) {
      T total = x[0];
      for (std::int64_t k = 1; k < length; ++k) total = combine(total, x[k]);
      *out = total;
      continue;
    }
    for (std::int64_t i = 0; i < inner; ++i) out[i] = x[i];
    for (std::int64_t k = 1; k < length; ++k) {
      for (std::int64_t i = 0; i < inner; ++i) out[i] = combine(out[i], x[k * inner + i]);
    }
  }
}

template <typename T>
void reduce(Reducer reducer, const T* x, const AxisSplit& split, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    const auto [outer, length, inner] = split;
    if (inner == 1) return kernels::reduce_each_row(reducer, x, outer, length, out);
    for (std::int64_t o = 0; o < outer; ++o) {
      kernels::reduce_each_column(reducer, x + o * length * inner, length, inner, inner,
                                  out + o * inner);
    }
  } else if (reducer == Reducer::kMaximum) {
    reduce_plainly(x, split, out, [](T a, T b) { return larger(a, b); });
  } else if (reducer == Reducer::kMinimum) {
    reduce_plainly(x, split, out, [](T a, T b) { return smaller(a, b); });
  } else if constexpr (!std::is_same_v<T, bool>) {
    if (reducer == Reducer::kSum)
      return reduce_plainly(x, split, out, [](T a, T b) { return a + b; });
    reduce_plainly(x, split, out, [](T a, T b) { return a * b; });
  }
}

// Reduces axes [first, last) of a tensor that is not empty, leaving them with size 1.
Tensor reduce_axes(const Context& context, Reducer reducer, const Tensor& x, int first, int last) {
  const AxisSplit split = AxisSplit::of(x.shape(), first, last);
  Shape shape = x.shape();
  for (int axis = first; axis < last; ++axis) shape[axis] = 1;
  Tensor out = context.allocate(x.dtype(), shape);
  const std::int64_t each = split.length * split.inner;
  context.threads().parallel_for(
      split.outer, 0.2 * static_cast<double>(each), [&](std::int64_t begin, std::int64_t end) {
        visit(JoinTypes<WorkingTypes, TypeList<bool>>{}, x.dtype(), [&]<typename T>() {
          reduce(reducer, x.data<T>().data() + begin * each,
                 {end - begin, split.length, split.inner},
                 out.mutable_data<T>().data() + begin * split.inner);
        });
      });
  return out;
}

// The result of reducing nothing.
Tensor identities(const Context& context, Kind kind, DType dtype, const Shape& shape) {
  using Plain = JoinTypes<JoinTypes<WideFloatTypes, IntegerTypes>, TypeList<bool>>;
  Tensor out = context.allocate(widened(dtype), shape);
  visit(Plain{}, out.dtype(), [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    T value = kind == Kind::kProd ? 1 : 0;
    if (kind == Kind::kMean) value = Limits::quiet_NaN();
    if (reducer_of(kind) == Reducer::kMinimum) value = std::max(Limits::infinity(), Limits::max());
    if (reducer_of(kind) == Reducer::kMaximum) value = Limits::min();
    if constexpr (Limits::has_infinity) {
      if (kind == Kind::kMax) value = -Limits::infinity();
    }
    for (T& element : out.mutable_data<T>()) element = value;
  });
  return cast(context, out, dtype);
}

// A new tensor with function(element) for each of x's elements.
template <typename Function>
Tensor mapped(const Context& context, const Tensor& x, const Function& function) {
  Tensor out = context.allocate(x.dtype(), x.shape());
  visit(WorkingTypes{}, x.dtype(), [&]<typename T>() {
    T* next = out.mutable_data<T>().data();
    for (const T value : x.data<T>()) *next++ = static_cast<T>(function(value));
  });
  return out;
}

class Reduction final : public Op {
 public:
  Reduction(AttrReader& attrs, Kind kind)
      : kind_(kind), keep_dims_(attrs.get<bool>("keep_dims", false)) {}

  Types infer(const OperandTypes& in) const override {
    const Type& x = in[0];
    working_dtype(x.dtype);
    Type out(x.dtype);
    Dim terms;
    const std::optional<Ints> axes = in[1].element_count().is(0) ? Ints() : in[1].ints();
    if (x.shape && axes) {
      out.shape.emplace();
      terms = 1;
      for (int axis = 0; axis < x.rank(); ++axis) {
        const bool is_reduced = names_axis(*axes, axis, x.rank());
        if (is_reduced) terms = terms * x.dim(axis);
        if (!is_reduced || keep_dims_) out.shape->push_back(is_reduced ? Dim(1) : x.dim(axis));
      }
    } else if (const Dim count = in[1].element_count(); x.shape && keep_dims_) {
      out.shape = Dims(x.rank());
    } else if (x.shape && count.is_known() && count.value() <= x.rank()) {
      out.shape = Dims(x.rank() - count.value());
    }
    if (kind_ != Kind::kMean && kind_ != Kind::kNorm) {
      constexpr std::array kRules{IntegerRule::kAdd, IntegerRule::kMul, IntegerRule::kMaximum,
                                  IntegerRule::kMinimum};
      infer_reduction_facts(kRules[static_cast<int>(reducer_of(kind_))], x, terms, out);
    }
    return {out};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const std::optional<Ints> axes = in[1].element_count().is(0) ? Ints() : in[1].ints();
    keep_dims_ ? map.keep_all_but(In(0), Out(), axes) : map.drop(In(0), Out(), axes);
    map.use(1, AxisMap::Use::kAxes);
    map.allow_leading_axes();
    if (kind_ == Kind::kMax) map.convert(0);
    if (!axes || kind_ == Kind::kMean || kind_ == Kind::kMax || kind_ == Kind::kMin) return;
    const double neutral = kind_ == Kind::kProd || kind_ == Kind::kAll ? 1 : 0;
    for (const std::int64_t axis : *axes) {
      map.pass_over(map.label(In(0), checked_axis(axis, in[0].rank())), 0, neutral);
    }
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    working_dtype(x.dtype());
    Shape is_reduced = reduced_axes(call[1], x.shape());
    if (!is_complex(x.dtype())) {
      call.output() = reduced(call.context(), x, is_reduced);
      return;
    }
    is_reduced.push_back(0);
    call.output() = from_pairs(reduced(call.context(), to_pairs(x), is_reduced));
  }

 private:
  Tensor reduced(const Context& context, const Tensor& x, const Shape& is_reduced) const {
    const DType working = working_dtype(x.dtype());
    Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (is_reduced[axis] == 0) shape.push_back(x.dim(axis));
      if (is_reduced[axis] == 1 && keep_dims_) shape.push_back(1);
    }
    if (x.size() == 0) return identities(context, kind_, x.dtype(), shape);

    Tensor total = cast(context, x, working);
    if (kind_ == Kind::kNorm)
      total = mapped(context, total, [](auto value) { return value * value; });
    // Each run of neighbouring axes takes one pass, the innermost first.
    for (int last = x.rank(); last > 0; --last) {
      int first = last;
      while (first > 0 && is_reduced[first - 1] == 1) --first;
      if (x.shape().element_count(first, last) > 1) {
        total = reduce_axes(context, reducer_of(kind_), total, first, last);
      }
      last = first;
    }
    if (kind_ == Kind::kNorm) {
      // A sum of integers may have wrapped below zero, and only cast() takes the NaN that gives.
      const Tensor sums = is_integer(working) ? cast(context, total, DType::kFloat64) : total;
      total = mapped(context, sums, [](auto sum) { return std::sqrt(sum); });
    }
    if (kind_ == Kind::kMean) {
      const std::int64_t terms = x.size() / total.size();
      total = mapped(context, total,
                     [terms]<typename T>(T sum) { return sum / static_cast<T>(terms); });
    }
    return cast(context, total, x.dtype()).reshaped(shape);
  }

  DType working_dtype(DType dtype) const {
    if (is_complex(dtype) && (kind_ == Kind::kSum || kind_ == Kind::kMean))
      return part_dtype(dtype);
    const bool is_logical = kind_ == Kind::kAny || kind_ == Kind::kAll;
    if (is_logical ? dtype != DType::kBool : !is_numeric(dtype)) refuse_unsupported(dtype);
    if (!is_integer(dtype) || dtype == DType::kUInt64) return widened(dtype);
    return dtype == DType::kInt32 && kind_ != Kind::kMean ? dtype : DType::kInt64;
  }

  // 1 for each axis that is named, and 0 for the others.
  static Shape reduced_axes(const Tensor& axes, Shape flags) {
    for (int axis = 0; axis < flags.rank(); ++axis) flags[axis] = 0;
    visit(IndexTypes{}, axes.dtype(), [&]<typename T>() {
      for (const T axis : axes.data<T>()) {
        FL_CHECK(++flags[checked_axis(axis, flags.rank())] == 1,
                 "expected distinct axes, found {} twice", axis);
      }
    });
    return flags;
  }

  Kind kind_;
  bool keep_dims_;
};

constexpr OperandSpecs kReductionOperands{"input", {"reduction_indices", Needs::kAxes}};

const OpFamily kReductionsFamily{
    "math",
    {
        define<Reduction, Kind::kAll>("All"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kAny>("Any"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kNorm>("EuclideanNorm"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kMax>("Max"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kMean>("Mean"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kMin>("Min"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kProd>("Prod"_op, {.operands = kReductionOperands}),
        define<Reduction, Kind::kSum>("Sum"_op, {.operands = kReductionOperands}),
    }};

}  // namespace
}  // namespace fuseline::ops
