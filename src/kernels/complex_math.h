#pragma once

#include <cstdint>

// Functions of `count` complex64 numbers, each a real and then an imaginary part. No result depends
// on its position, and `out` may be `numbers` where the results are complex.
namespace fuseline::kernels {

void complex_magnitudes(const float* numbers, std::int64_t count, float* out);
// In [-pi, pi], as by atan2.
void complex_phases(const float* numbers, std::int64_t count, float* out);
void complex_exponentials(const float* numbers, std::int64_t count, float* out);

}  // namespace fuseline::kernels
