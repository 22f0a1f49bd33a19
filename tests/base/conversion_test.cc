#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "base/conversion.h"
#include "core/tensor_values.h"
#include "support/checks.h"

namespace fuseline {
namespace {

using test::refuses;

TEST(Conversion, TakesAWholeFloatUntilItsNeighboursRoundToIt) {
  const std::pair<DType, double> firsts[] = {{DType::kBFloat16, 0x1p8},
                                             {DType::kFloat16, 0x1p11},
                                             {DType::kFloat32, 0x1p24},
                                             {DType::kFloat64, 0x1p53}};
  for (const auto& first : firsts) {
    EXPECT_EQ(fit_integer(*whole_value(1 - first.second, first.first), DType::kInt64),
              1 - first.second);
    EXPECT_TRUE(refuses([&] { whole_value(first.second, first.first); }, "lost its last digits"));
    EXPECT_TRUE(refuses([&] { whole_value(-first.second, first.first); }, "lost its last digits"));
  }
  EXPECT_FALSE(whole_value(2.5, DType::kFloat32));
  EXPECT_FALSE(whole_value(NAN, DType::kFloat32));
  EXPECT_FALSE(whole_value(INFINITY, DType::kFloat32));
}

TEST(Conversion, ReadsIntegersExactly) {
  const std::pair<const char*, std::int64_t> cases[] = {
      {"-9223372036854775808", std::numeric_limits<std::int64_t>::min()},
      {"+007", 7},
      {"-0.00", 0},
      {"3e2", 300},
      {"1e+05", 100'000},
      {"1.234500e+06", 1'234'500},
      {"1704067200000.0", 1'704'067'200'000},
      {"1704067200000.00", 1'704'067'200'000},
      {"300e-2", 3},
      {"2.2345679E7", 22'345'679},
      {"1.703136820100000000e+10", 17'031'368'201},
      {"9007199254740991.0", 9'007'199'254'740'991}};
  for (const auto& [text, value] : cases)
    EXPECT_EQ(fit_integer(*parse_integer(text), DType::kInt64), value) << text;
  for (const char* text : {"", "-", "+-1", "1.5", "1e-400", "1e30", "inf", "nan", "0x10",
                           "1.0000000000000000000001", "18446744073709551616"}) {
    EXPECT_FALSE(parse_integer(text)) << text;
  }
}

TEST(Conversion, RefusesTheTextOfARoundedInteger) {
  for (const char* text :
       {"1.2345678901234568e+16", "-12345678901234568.0", "9007199254740992.0", "1.70311E+11",
        "1.234567890123456800e+16", "1.23457e+06", "1.6777216e+07", "1.7031369e+10", "1.2345e+06",
        "1e+08", "1.23E+05", "1.2345E7"}) {
    EXPECT_TRUE(refuses([&] { parse_integer(text); }, "lost its last digits")) << text;
  }
}

TEST(Conversion, MakesNoFiniteValueInfinite) {
  const std::pair<DType, double> firsts[] = {
      {DType::kFloat16, 65520}, {DType::kBFloat16, 0x1.FFp127}, {DType::kFloat32, 0x1.FFFFFFp127}};
  for (const auto& first : firsts) {
    const DType dtype = first.first;
    const double last = std::nextafter(first.second, 0);
    const Tensor fitted = fit_tensor(Tensor::vector<double>({last, -INFINITY, NAN}), dtype);
    EXPECT_EQ(to_doubles(fitted)[0], fit_float(last, dtype));
    EXPECT_TRUE(std::isfinite(to_doubles(fitted)[0]));
    EXPECT_EQ(to_doubles(fitted)[1], -INFINITY);
    EXPECT_TRUE(std::isnan(to_doubles(fitted)[2]));
    EXPECT_TRUE(refuses([&] { fit_float(first.second, dtype); }, "does not fit"));
    EXPECT_TRUE(refuses([&] { fit_tensor(Tensor::vector<double>({1, -first.second}), dtype); },
                        "does not fit"));
  }
  EXPECT_TRUE(refuses([] { fit_tensor(Tensor::scalar(70000), DType::kFloat16); }, "70000"));
  EXPECT_TRUE(refuses([] { fit_tensor(Tensor::scalar(BFloat16(1e6F)), DType::kFloat16); }, "fit"));
}

TEST(Conversion, RoundsToAHalfOnce) {
  EXPECT_EQ(fit_float(1 + 0x1p-11, DType::kFloat16), 1);
  EXPECT_EQ(fit_float(1 + 0x1p-11 + 0x1p-40, DType::kFloat16), 1 + 0x1p-10);
  EXPECT_EQ(fit_float(-1 - 0x3p-8 + 0x1p-40, DType::kBFloat16), -1 - 0x1p-7);
}

TEST(Conversion, KeepsIntegersWithinTheirRange) {
  EXPECT_EQ(fit_tensor(Tensor::scalar<std::int16_t>(-128), DType::kInt8).item<std::int8_t>(), -128);
  EXPECT_TRUE(refuses([] { fit_tensor(Tensor::vector({1, 128}), DType::kInt8); }, "128 does not"));
  EXPECT_TRUE(refuses([] { fit_tensor(Tensor::scalar(-1), DType::kUInt64); }, "-1 does not"));
  EXPECT_TRUE(refuses([] { fit_tensor(Tensor::scalar(~std::uint64_t{0}), DType::kInt64); }, "fit"));
  EXPECT_TRUE(refuses([] { fit_tensor(Tensor::scalar(1.0F), DType::kInt64); }, "found float32"));
  EXPECT_EQ(fit_tensor(Tensor::zeros(DType::kFloat64, {0}), DType::kString).dtype(),
            DType::kString);
}

}  // namespace
}  // namespace fuseline
