#include <algorithm>

#include "ops/math/elementwise.h"

namespace fuseline::ops {
namespace {

// TensorFlow clamps a shift to the width of the dtype, so each dtype has its own loop.
template <typename T>
int shift_of(T amount) {
  return static_cast<int>(std::clamp<T>(amount, 0, 8 * sizeof(T) - 1));
}

constexpr auto kBitwiseAnd = binary(Integers{}, [](auto x, auto y) { return x & y; });
constexpr auto kBitwiseOr = binary(Integers{}, [](auto x, auto y) { return x | y; });
constexpr auto kBitwiseXor = binary(Integers{}, [](auto x, auto y) { return x ^ y; });
constexpr auto kInvert = unary(Integers{}, [](auto x) { return ~x; });
constexpr auto kLeftShift = binary(IntegerTypes{}, [](auto x, auto y) { return x << shift_of(y); });
constexpr auto kRightShift =
    binary(IntegerTypes{}, [](auto x, auto y) { return x >> shift_of(y); });

const OpFamily kBitwiseFamily{"math",
                              {
                                  define_elementwise<kBitwiseAnd>("BitwiseAnd"_op, kCommutative),
                                  define_elementwise<kBitwiseOr>("BitwiseOr"_op, kCommutative),
                                  define_elementwise<kBitwiseXor>("BitwiseXor"_op, kCommutative),
                                  define_elementwise<kInvert>("Invert"_op),
                                  define_elementwise<kLeftShift>("LeftShift"_op),
                                  define_elementwise<kRightShift>("RightShift"_op),
                              }};

}  // namespace
}  // namespace fuseline::ops
