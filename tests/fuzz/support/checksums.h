#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/crc32c.h"

// No fuzzer guesses a checksum, so targets supply them.
namespace fuseline::fuzz {

template <typename Integer>
std::string bytes_of_integer(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string with_checksum(std::string_view bytes) {
  return std::string(bytes) + bytes_of_integer(masked_crc(crc32c(bytes)));
}

}  // namespace fuseline::fuzz
