#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <string>

#include "base/decimal.h"

namespace fuseline {
namespace {

constexpr DType kWidths[] = {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64};
constexpr double kInfinity = std::numeric_limits<double>::infinity();

TEST(Decimal, ReadsAnyCountOfDigits) {
  for (const DType dtype : kWidths) {
    for (const int count : {0, 18, 19, 20, 21, 40, 1000}) {
      const std::string zeros(count, '0');
      EXPECT_EQ(parse_decimal("0.5" + zeros, dtype)->value, 0.5);
      EXPECT_EQ(parse_decimal(fmt::format("-3{}e-{}", zeros, count), dtype)->value, -3);
      EXPECT_EQ(parse_decimal(fmt::format("+0.{}25E+{}", zeros, count), dtype)->value, 0.25);
    }
  }
}

TEST(Decimal, GivesBackEveryDoubleThatIsPrintedInFull) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  for (int i = 0; i < 2000; ++i) {
    const auto value = std::bit_cast<double>(random());
    if (!std::isfinite(value)) continue;
    EXPECT_EQ(parse_double(fmt::format("{:.{}e}", value, 16 + i % 30)), value);
  }
}

TEST(Decimal, RoundsToAFloatOnce) {
  // Just past the middle of 1 and the next float. As a double it is the middle, which rounds down.
  EXPECT_EQ(parse_decimal<float>("1.00000005960464477539062500001")->value, 1 + 0x1p-23F);
  EXPECT_EQ(parse_decimal<float>("1.000000059604644775390625")->value, 1);
}

template <typename Half>
void expect_rounded_once(std::uint16_t largest) {
  for (std::uint16_t bits = 0; bits < largest; bits += 37) {
    const auto value_of = [](std::uint16_t of) -> double {
      return static_cast<float>(std::bit_cast<Half>(of));
    };
    std::string text = fmt::format("{:.140f}", (value_of(bits) + value_of(bits + 1)) / 2);
    EXPECT_EQ(parse_decimal<Half>(text)->value.bits, bits + bits % 2) << text;
    EXPECT_EQ(parse_decimal<Half>(text + "1")->value.bits, bits + 1) << text;
    const std::size_t last = text.find_last_not_of("0.");
    --text[last];
    for (std::size_t i = last + 1; i < text.size(); ++i) text[i] = text[i] == '.' ? '.' : '9';
    EXPECT_EQ(parse_decimal<Half>("-" + text)->value.bits, bits | 0x8000) << text;
  }
}

TEST(Decimal, RoundsToAHalfOnce) {
  expect_rounded_once<Float16>(0x7BFF);
  expect_rounded_once<BFloat16>(0x7F7F);
}

TEST(Decimal, ReportsOverflowAtEachWidth) {
  const auto overflows = [](std::string_view text, DType dtype) {
    const Parsed<double> number = *parse_decimal(text, dtype);
    EXPECT_EQ(std::isinf(number.value), number.overflowed) << text;
    return number.overflowed;
  };
  EXPECT_FALSE(overflows("65519.99999999999999999", DType::kFloat16));
  EXPECT_TRUE(overflows("65520", DType::kFloat16));
  EXPECT_TRUE(overflows("3.4e38", DType::kBFloat16));
  EXPECT_FALSE(overflows("3.4028235e38", DType::kFloat32));
  EXPECT_TRUE(overflows("3.4028236e38", DType::kFloat32));
  for (const DType dtype : kWidths) {
    EXPECT_TRUE(overflows("1" + std::string(400, '0') + "e-1", dtype));
    EXPECT_TRUE(overflows("0.001e99999999999999999999999", dtype));
    EXPECT_EQ(parse_decimal("-1e999", dtype)->value, -kInfinity);
    EXPECT_FALSE(parse_decimal("-Infinity", dtype)->overflowed);
  }
  EXPECT_FALSE(parse_double("1e999"));
}

TEST(Decimal, UnderflowsToADenormalOrZero) {
  EXPECT_EQ(parse_decimal<float>("1e-45")->value, std::numeric_limits<float>::denorm_min());
  EXPECT_EQ(parse_double("5e-324"), std::numeric_limits<double>::denorm_min());
  for (const DType dtype : kWidths) {
    for (const std::string& text :
         {std::string("-1000e-99999999999999999999"), "-0." + std::string(400, '0') + "1e1"}) {
      const Parsed<double> number = *parse_decimal(text, dtype);
      EXPECT_TRUE(number.value == 0 && std::signbit(number.value) && !number.overflowed);
    }
  }
}

TEST(Decimal, TakesNothingButAWholeNumber) {
  for (const char* text : {"", "-", ".", "+-1", "--1", "-+1", " 1", "1 ", "1e", "1,5", "0x10"}) {
    EXPECT_FALSE(parse_double(text)) << text;
  }
  EXPECT_EQ(parse_double("+INF"), kInfinity);
  EXPECT_TRUE(std::isnan(*parse_double("NaN")));
}

TEST(Hexadecimal, IsReadAsInC) {
  EXPECT_EQ(parse_hexadecimal<float>("-0X1.8P3")->value, -12);
  EXPECT_EQ(parse_hexadecimal<double>("0xe")->value, 14);
  EXPECT_TRUE(parse_hexadecimal<float>("0x1" + std::string(40, '0') + "p-1")->overflowed);
  EXPECT_EQ(parse_hexadecimal<float>("0x1p-200")->value, 0);
  for (const char* text : {"10", "0x", "0x-1", "0xinf", "0x1p", "0x1p+-1"}) {
    EXPECT_FALSE(parse_hexadecimal<float>(text)) << text;
  }
}

}  // namespace
}  // namespace fuseline
