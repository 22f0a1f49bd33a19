#include <algorithm>
#include <random>

#include "core/tensor_values.h"
#include "ops/invoke.h"
#include "support/tensors.h"

namespace fuseline::ops {
namespace {

constexpr Dim kBatch = Dim::symbol(1);

Type inferred(std::string_view op, const Types& in, const Attrs& attrs = {}) {
  return infer(instantiate(op_named(op), attrs), in)[0];
}

Type constant(std::string_view text) { return Type::of_constant(test::tensor(text)); }

Type ids_in(std::int64_t min, std::int64_t max, Dim size = {}) {
  Type type = Type::vector(DType::kInt32, size);
  type.range = {min, max};
  return type;
}

Type sizes(const Dims& elements) {
  Type type = Type::vector(DType::kInt32, static_cast<std::int64_t>(elements.size()));
  type.elements = elements;
  return type;
}

TEST(IntegerFacts, FollowShapeArithmetic) {
  const Type shape = sizes({kBatch, 6});
  EXPECT_EQ(inferred("Mul", {shape, constant("int32[2]{1, 2}")}).elements, (Dims{kBatch, 12}));
  EXPECT_EQ(inferred("AddV2", {shape, constant("int32[]{1}")}).elements, (Dims{{}, 7}));
  EXPECT_EQ(inferred("Maximum", {shape, constant("int32[]{0}")}).elements, shape.elements);
  EXPECT_EQ(inferred("Sub", {shape, shape}).elements, (Dims{0, 0}));
  EXPECT_EQ(inferred("Cast", {shape}, {{"DstT", DType::kInt64}}).elements, shape.elements);
  EXPECT_EQ(inferred("Prod", {sizes({1, kBatch}), constant("int32[]{0}")}).elements, Dims{kBatch});
}

TEST(IntegerFacts, DecideGuards) {
  const Type zero = constant("int32[]{0}");
  EXPECT_EQ(inferred("GreaterEqual", {ids_in(0, 99), zero}).range, (IntRange{1, 1}));
  EXPECT_EQ(inferred("Less", {sizes({kBatch}), zero}).range, (IntRange{0, 0}));
  EXPECT_EQ(inferred("Equal", {sizes({kBatch, 2}), sizes({kBatch, 2})}).range, (IntRange{1, 1}));
  EXPECT_EQ(inferred("Greater", {ids_in(0, 99), zero}).range, IntRange());
  EXPECT_EQ(inferred("FloorMod", {Type(DType::kInt32), constant("int32[]{10}")}).range,
            (IntRange{0, 9}));
}

TEST(IntegerFacts, ClaimNothingThatWrappingOrEmptinessWouldBreak) {
  const Type axis = constant("int32[]{0}");
  EXPECT_EQ(inferred("Mul", {ids_in(0, 1 << 20), ids_in(0, 1 << 20)}).range, IntRange());
  EXPECT_EQ(inferred("Cast", {ids_in(0, 300)}, {{"DstT", DType::kUInt8}}).range, IntRange());
  EXPECT_EQ(inferred("Max", {ids_in(2, 5, 3), axis}).range, (IntRange{2, 5}));
  EXPECT_LT(inferred("Max", {ids_in(2, 5), axis}).range.min, 0);

  const Type always = inferred("Less", {ids_in(2, 5), constant("int32[]{9}")});
  EXPECT_EQ(inferred("All", {always, axis}).range, (IntRange{1, 1}));
  EXPECT_EQ(inferred("Any", {always, axis}).range, IntRange());
}

TEST(IntegerFacts, RangesHoldForEveryValue) {
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  Context context;
  // Every integer in a random range; a divisor's has no zero.
  const auto draw = [&](bool is_divisor, Type& type) {
    const int min = static_cast<int>(engine() % 15) - 7;
    const int max = min + static_cast<int>(engine() % 6);
    type = ids_in(min, max);
    Ints values;
    for (int value = min; value <= max; ++value) {
      if (value != 0 || !is_divisor) values.push_back(value);
    }
    return from_ints(DType::kInt32, {std::ssize(values)}, values);
  };
  for (const char* op : {"AddV2", "Sub", "Mul", "FloorDiv", "TruncateDiv", "FloorMod",
                         "TruncateMod", "Maximum", "Minimum", "Equal", "NotEqual", "Less",
                         "LessEqual", "Greater", "GreaterEqual", "Abs", "Neg", "Sign", "Relu"}) {
    const int count = *find_op(op)->traits.operands.count();
    for (int trial = 0; trial < 200; ++trial) {
      Types types(count);
      std::vector<Tensor> values{draw(false, types[0])};
      values[0] = values[0].reshaped({values[0].size(), 1});
      if (count == 2) values.push_back(draw(true, types[1]));
      const IntRange range = inferred(op, types).range;
      for (const std::int64_t value : to_ints(invoke(op_named(op), context, values)[0])) {
        ASSERT_TRUE(value >= range.min && value <= range.max)
            << op << " of " << to_string(values[0]);
      }
    }
  }
}

}  // namespace
}  // namespace fuseline::ops
