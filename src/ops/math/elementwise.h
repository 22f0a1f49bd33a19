#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "core/visit.h"
#include "kernels/elementwise.h"
#include "ops/math/integer_facts.h"
#include "ops/registry.h"

// Ops whose operands share a dtype and broadcast. Each is a constant ElementFunction: a vector
// kernel for float32, if it has one, and plain loops for the other dtypes.
namespace fuseline::ops {

// The dtypes that get loops of their own. The others compute in the next wider one that has a loop.
using Doubles = TypeList<double>;
using SignedIntegers = TypeList<std::int32_t, std::int64_t>;
using Integers = TypeList<std::int32_t, std::int64_t, std::uint64_t>;
using SignedNumbers = JoinTypes<Doubles, SignedIntegers>;
using Numbers = JoinTypes<Doubles, Integers>;

struct ElementFunction {
  int operands = 0;
  bool gives_bool = false;
  std::array<kernels::MapKernel, static_cast<int>(DType::kResource) + 1> loops{};
  std::optional<kernels::FloatFunction> vector{};
  IntegerRule rule = IntegerRule::kNone;
  // From the operands' dtype, if it is neither theirs nor bool.
  DType (*result_dtype)(DType) = nullptr;

  constexpr ElementFunction with(kernels::FloatFunction function) const {
    ElementFunction copy = *this;
    copy.vector = function;
    return copy;
  }
  constexpr ElementFunction with(IntegerRule integer_rule) const {
    ElementFunction copy = *this;
    copy.rule = integer_rule;
    return copy;
  }
  constexpr ElementFunction with_complex(const ElementFunction& of_complex) const {
    ElementFunction copy = *this;
    for (const DType dtype : {DType::kComplex64, DType::kComplex128}) {
      copy.loops[static_cast<int>(dtype)] = of_complex.loops[static_cast<int>(dtype)];
    }
    return copy;
  }

  DType result_for(DType dtype) const {
    if (result_dtype != nullptr) return result_dtype(dtype);
    return gives_bool ? DType::kBool : dtype;
  }
};

template <typename Result, typename Function, typename T, int... kOperands>
void plain_loop(const kernels::Plane* operands, const kernels::Block& block) {
  const kernels::Plane in[] = {operands[kOperands]...};
  const auto [data, rows, columns] = block;
  auto* out = static_cast<Result*>(data);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      *out++ = static_cast<Result>(Function{}(static_cast<const T*>(
          in[kOperands]
              .data)[row * in[kOperands].row_stride + column * in[kOperands].column_stride]...));
    }
  }
}

template <typename Function, typename T, int... kOperands>
inline constexpr bool kIsPredicate =
    std::is_same_v<decltype(Function{}((static_cast<void>(kOperands), T{})...)), bool>;

// `Function` has no state. It gives a bool, or what converts to its operands' type.
template <int... kOperands, typename Function, typename... Ts>
constexpr ElementFunction make_element_function(TypeList<Ts...> /*types*/, Function /*function*/) {
  constexpr bool kGivesBool = (kIsPredicate<Function, Ts, kOperands...> && ...);
  ElementFunction made{.operands = sizeof...(kOperands), .gives_bool = kGivesBool};
  ((made.loops[static_cast<int>(kDTypeOf<Ts>)] =
        &plain_loop<std::conditional_t<kGivesBool, bool, Ts>, Function, Ts, kOperands...>),
   ...);
  return made;
}

constexpr ElementFunction unary(auto types, auto function) {
  return make_element_function<0>(types, function);
}
constexpr ElementFunction binary(auto types, auto function) {
  return make_element_function<0, 1>(types, function);
}
constexpr ElementFunction ternary(auto types, auto function) {
  return make_element_function<0, 1, 2>(types, function);
}

class ElementwiseOp : public Op {
 public:
  explicit ElementwiseOp(const ElementFunction* function) : function_(*function) {}

  Types infer(const OperandTypes& in) const override;
  void map_axes(const OperandTypes& in, AxisMap& map) const override;
  void run(Call& call) const override;

  const ElementFunction& function() const { return function_; }

 protected:
  // For ops that reshape or add an operand. The call's own inputs may still be overwritten.
  void run_on(Call& call, std::span<const Tensor* const> operands) const;
  // The dtype that has a kernel and holds every value of `dtype`. Throws if there is none.
  DType working_dtype(DType dtype) const;
  // Null if there is none.
  kernels::MapKernel kernel_for(DType dtype) const;

 private:
  const ElementFunction& function_;
};

inline constexpr OpTraits kCommutative{.commutative = true};

// The operands are x, or x and y, unless the traits name them.
template <const ElementFunction& kFunction, typename T = ElementwiseOp>
constexpr OpSpec define_elementwise(OpId id, OpTraits traits = {}) {
  if (traits.operands.all().empty()) {
    traits.operands = kFunction.operands == 1 ? OperandSpecs{"x"} : OperandSpecs{"x", "y"};
  }
  traits.elementwise = true;
  return define<T, &kFunction>(id, traits);
}

// Room for a result: an input of that dtype and size that nothing else reads, or else new memory.
// Each input that is taken is gone from `call`, but its elements stay where they were.
Tensor& reuse_or_allocate(Call& call, DType dtype, const Shape& shape);

}  // namespace fuseline::ops
