#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace fuseline {

// Limits on a model's memory, size and time. A load or a call that exceeds one throws
// kResourceExhausted, or for time kDeadlineExceeded. docs/security.md gives the memory defaults.
struct Limits {
  // The bytes of tensors that one call holds at a time, not counting its inputs and the weights.
  std::optional<std::int64_t> call_memory{};
  // The same for a load, weights included.
  std::optional<std::int64_t> load_memory{};
  // How deeply function calls, loops and branches may nest.
  int nesting_depth = 128;
  // Nodes in the graph, after function calls are inlined.
  std::int64_t nodes = std::int64_t{1} << 21;
  // For all init ops together, not counting table initialisation. Constant folding gets the same
  // time again, and what it has not folded by then is computed in each call.
  std::chrono::duration<double> setup_timeout = std::chrono::seconds(5);
};

}  // namespace fuseline
