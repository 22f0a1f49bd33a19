#pragma once

#include <cstdint>
#include <string_view>

namespace fuseline {

// The CRC32C of some earlier bytes, whose CRC was `crc`, followed by these.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t crc = 0);
// The same without the CPU's CRC instructions.
std::uint32_t portable_crc32c(std::string_view bytes, std::uint32_t crc = 0);

// TensorFlow stores its checksums scrambled.
constexpr std::uint32_t masked_crc(std::uint32_t crc) {
  return ((crc >> 15U) | (crc << 17U)) + 0xA282EAD8U;
}

// Throws kDataLoss unless `stored` is the masked form of `crc`.
void expect_checksum(std::uint32_t crc, std::uint32_t stored);

}  // namespace fuseline
