#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "kernels/philox.h"
#include "ops/attrs.h"

// Where random ops get their generators. Given seeds, they draw TensorFlow's very words.
namespace fuseline::ops {

// Where the generator comes from: attributes, a seed operand, or key and counter operands.
enum class Seeding : std::uint8_t { kStateful, kSeed, kKeyAndCounter };

// The draws that TensorFlow sets aside for each element, in case of rejection.
inline constexpr std::uint64_t kDrawsReserved = 256;

// The generator that a stateless op's seed stands for.
kernels::Philox seeded_generator(const Tensor& seed);

// Hands each call of a stateful op its own stretch of the op's stream.
class RandomStream {
 public:
  explicit RandomStream(AttrReader& attrs);

  // If not, nobody can tell one draw for a whole batch from a draw for each part.
  bool is_seeded() const { return is_seeded_; }

  kernels::Philox reserve(std::int64_t elements) const {
    return reserve_draws(elements * kDrawsReserved);
  }
  kernels::Philox reserve_draws(std::uint64_t draws) const;

 private:
  std::array<std::uint64_t, 2> seeds_;
  bool is_seeded_;
  mutable std::atomic<std::uint64_t> used_ = 0;
};

}  // namespace fuseline::ops
