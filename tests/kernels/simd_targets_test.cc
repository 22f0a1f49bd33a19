#include <gtest/gtest.h>

#include "kernels/matmul_tiles.h"
#include "kernels/simd_targets.h"

namespace fuseline::kernels {
namespace {

// Asks the compiler about the CPU, so it holds whatever names a release of Highway has for it.
TEST(SimdTargets, UseTheWidestVectorsAndAllRegisters) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    EXPECT_EQ(panel_width(), 32);
    EXPECT_EQ(tile_height(), 8);
  } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    EXPECT_EQ(panel_width(), 16);
    EXPECT_EQ(tile_height(), 6);
  }
#elif defined(__aarch64__)
  EXPECT_EQ(panel_width(), 8);
  EXPECT_EQ(tile_height(), 8);
#endif
  EXPECT_LE(simd_targets().size(), 3) << "each vector width is compiled once";
}

}  // namespace
}  // namespace fuseline::kernels
