#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// The instruction sets that the kernels were compiled for.
namespace fuseline::kernels {

struct SimdTarget {
  std::int64_t id;
  std::string_view name;
};

// Those that this CPU has, best first. The first is the one that runs.
std::vector<SimdTarget> simd_targets();

// Whether this CPU has VNNI, or Arm's dot product, for vectors of this size. Highway 1.0.3 has
// no target that says so.
bool cpu_has_quad_dot(int vector_bytes);

// For tests: runs every kernel on `target` while in scope. Weights that were packed under one
// target must not be used under another.
class ScopedSimdTarget {
 public:
  explicit ScopedSimdTarget(const SimdTarget& target);
  ScopedSimdTarget(const ScopedSimdTarget&) = delete;
  ScopedSimdTarget& operator=(const ScopedSimdTarget&) = delete;
  ~ScopedSimdTarget();
};

}  // namespace fuseline::kernels
