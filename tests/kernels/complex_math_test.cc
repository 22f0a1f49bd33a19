#include <cmath>
#include <complex>
#include <limits>
#include <random>
#include <vector>

#include "kernels/complex_math.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

using Exact = std::complex<double>;

// Every pair of special parts and some random ones: a prime count, so each target has a tail.
std::vector<float> interleaved_numbers() {
  constexpr float kHuge = std::numeric_limits<float>::infinity();
  const std::vector<float> special{0,  -0.0F, 1,    -1,    1e-20,  -3e30,        88.5,
                                   99, -200,  1e10, kHuge, -kHuge, std::nanf("")};
  std::vector<float> parts;
  for (const float real : special) {
    for (const float imaginary : special) parts.insert(parts.end(), {real, imaginary});
  }
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  std::normal_distribution<float> draw(0, 5);
  while (parts.size() < 2 * 1009UL) parts.push_back(draw(engine));
  return parts;
}

// Within rounding of a number as large as `scale`.
bool is_rounded(float found, double exact, double scale) {
  const auto wanted = static_cast<float>(exact);
  if (!std::isfinite(wanted)) return std::isnan(wanted) ? std::isnan(found) : found == wanted;
  return std::abs(found - exact) <= 1e-37 + 5e-7 * std::abs(std::isfinite(scale) ? scale : exact);
}

TEST(ComplexMath, AgreesWithThePlainFunctions) {
  const std::vector<float> parts = interleaved_numbers();
  const std::int64_t count = std::ssize(parts) / 2;
  test::for_each_simd_target([&] {
    std::vector<float> magnitudes(count);
    std::vector<float> phases(count);
    std::vector<float> powers = parts;
    complex_magnitudes(parts.data(), count, magnitudes.data());
    complex_phases(parts.data(), count, phases.data());
    complex_exponentials(powers.data(), count, powers.data());
    for (std::int64_t i = 0; i < count; ++i) {
      const Exact z(parts[2 * i], parts[2 * i + 1]);
      const Exact power = std::exp(z);
      EXPECT_TRUE(is_rounded(magnitudes[i], std::abs(z), std::abs(z))) << z << magnitudes[i];
      EXPECT_TRUE(is_rounded(phases[i], std::arg(z), std::arg(z))) << z << phases[i];
      EXPECT_TRUE(is_rounded(powers[2 * i], power.real(), std::abs(power))) << z << powers[2 * i];
      EXPECT_TRUE(is_rounded(powers[2 * i + 1], power.imag(), std::abs(power))) << z;
    }
  });
}

}  // namespace
}  // namespace fuseline::kernels
