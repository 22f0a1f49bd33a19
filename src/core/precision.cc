#include "fuseline/precision.h"

namespace fuseline {

std::string_view to_string(Precision precision) {
  if (precision == Precision::kExact) return "exact";
  return precision == Precision::kFloat16 ? "float16" : "int8";
}

std::optional<Precision> parse_precision(std::string_view name) {
  for (const Precision precision : {Precision::kExact, Precision::kFloat16, Precision::kInt8}) {
    if (name == to_string(precision)) return precision;
  }
  return std::nullopt;
}

}  // namespace fuseline
