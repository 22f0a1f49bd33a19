#pragma once

#include <cstdint>

namespace fuseline {

// How far a load may narrow a model's weights, trading digits for speed and memory.
enum class Precision : std::uint8_t { kExact, kFloat16, kInt8 };

}  // namespace fuseline
