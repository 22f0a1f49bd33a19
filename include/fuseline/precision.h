#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fuseline/dtype.h"

namespace fuseline {

// How far a load may narrow a model's weights, trading digits for speed and memory.
enum class Precision : std::uint8_t { kExact, kFloat16, kInt8 };

// "exact", "float16" or "int8".
std::string_view to_string(Precision precision);
std::optional<Precision> parse_precision(std::string_view name);

// How a loaded model holds the weights of one layer, or one table.
struct StoredWeights {
  std::string name;  // A node that reads them.
  std::string op;
  bool is_table = false;
  DType format = DType::kFloat32;  // The narrowest, if a layer has several matrices.
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  // Why they, or some of them, are wider than the load asked for. Otherwise empty.
  std::string reason{};
};

}  // namespace fuseline
