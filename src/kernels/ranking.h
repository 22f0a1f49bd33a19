#pragma once

#include <cstdint>

// The vector code of ops that look for large elements.
namespace fuseline::kernels {

inline constexpr std::int64_t kBarsAtOnce = 32;

// Lists in `places` each i below `count` for which scores[i] >= bars[i % period], and returns how
// many there are. `period` is a multiple of kBarsAtOnce.
std::int64_t find_above(const float* scores, std::int64_t count, const float* bars,
                        std::int64_t period, std::int32_t* places);

enum class Extreme : std::uint8_t { kLargest, kSmallest };

// out[m, c] = the first r at which x[m, r, c] is extreme, for `matrices` matrices. NaN is passed
// over, and so are infinities at the other extreme. `rows` is at least 1 and fits in 32 bits.
void locate_extremes(Extreme extreme, const float* x, std::int64_t matrices, std::int64_t rows,
                     std::int64_t columns, std::int64_t* out);

}  // namespace fuseline::kernels
