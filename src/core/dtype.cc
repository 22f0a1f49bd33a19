#include "fuseline/dtype.h"

#include <array>

namespace fuseline {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
};

// In the order of the enumeration.
constexpr std::array<DTypeFacts, 19> kFacts{{
    {"invalid", 0},   {"float16", 2},     {"bfloat16", 2},
    {"float32", 4},   {"float64", 8},     {"int8", 1},
    {"int16", 2},     {"int32", 4},       {"int64", 8},
    {"uint8", 1},     {"uint16", 2},      {"uint32", 4},
    {"uint64", 8},    {"bool", 1},        {"string", sizeof(std::string_view)},
    {"complex64", 8}, {"complex128", 16}, {"variant", 0},
    {"resource", 0},
}};
static_assert(kFacts.size() == static_cast<std::size_t>(DType::kResource) + 1);

}  // namespace

std::string_view to_string(DType dtype) { return kFacts[static_cast<std::size_t>(dtype)].name; }

std::size_t size_of(DType dtype) { return kFacts[static_cast<std::size_t>(dtype)].size; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 1; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace fuseline
