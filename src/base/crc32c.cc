#include "base/crc32c.h"

#include <array>
#include <cstring>

#include "core/check.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

namespace fuseline {
namespace {

constexpr std::uint32_t kPolynomial = 0x82F63B78U;  // Bit 31 is x^0.

constexpr std::uint32_t times_x(std::uint32_t value) {
  return (value >> 1U) ^ ((value & 1U) != 0 ? kPolynomial : 0);
}

// kTables[k][b] is what the byte b adds when k more bytes follow it.
constexpr auto kTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t value = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) value = times_x(value);
      table[byte] = value;
    }
  }
  return tables;
}();

std::uint64_t load_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

#ifdef __x86_64__

bool has_crc_instruction() { return __builtin_cpu_supports("sse4.2"); }
std::uint64_t add_word(std::uint64_t state, std::uint64_t word) {
  asm("crc32q %1, %0" : "+r"(state) : "rm"(word));
  return state;
}

#else

bool has_crc_instruction() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
std::uint64_t add_word(std::uint64_t state, std::uint64_t word) {
  asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
  return state;
}

#endif

// The instruction takes three cycles and can start on each, so three lanes run side by side.
constexpr std::size_t kLaneBytes = 4096;

constexpr std::uint32_t kLaneShift = [] {
  std::uint32_t power = 0x80000000U;
  for (std::size_t bit = 0; bit < kLaneBytes * 8; ++bit) power = times_x(power);
  return power;
}();

// The state after one more lane of zeros.
std::uint32_t skip_lane(std::uint64_t state) {
  std::uint32_t product = 0;
  std::uint32_t factor = kLaneShift;
  for (int bit = 31; bit >= 0; --bit, factor = times_x(factor)) {
    product ^= factor * ((state >> bit) & 1U);
  }
  return product;
}

std::uint32_t hardware_crc32c(std::string_view bytes, std::uint32_t crc) {
  std::uint64_t state = ~crc;
  for (; bytes.size() >= 3 * kLaneBytes; bytes.remove_prefix(3 * kLaneBytes)) {
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (std::size_t i = 0; i < kLaneBytes; i += 8) {
      state = add_word(state, load_word(&bytes[i]));
      second = add_word(second, load_word(&bytes[i + kLaneBytes]));
      third = add_word(third, load_word(&bytes[i + 2 * kLaneBytes]));
    }
    state = skip_lane(skip_lane(state) ^ second) ^ third;
  }
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) state = add_word(state, load_word(&bytes[0]));
  return portable_crc32c(bytes, ~static_cast<std::uint32_t>(state));
}

}  // namespace

std::uint32_t portable_crc32c(std::string_view bytes, std::uint32_t crc) {
  std::uint32_t state = ~crc;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::uint64_t word = load_word(&bytes[0]) ^ state;
    state = 0;
    for (int k = 7; k >= 0; --k, word >>= 8U) state ^= kTables[k][word & 0xFFU];
  }
  for (const unsigned char byte : bytes) state = (state >> 8U) ^ kTables[0][(state ^ byte) & 0xFFU];
  return ~state;
}

std::uint32_t crc32c(std::string_view bytes, std::uint32_t crc) {
  return has_crc_instruction() ? hardware_crc32c(bytes, crc) : portable_crc32c(bytes, crc);
}

void expect_checksum(std::uint32_t crc, std::uint32_t stored) {
  if (masked_crc(crc) != stored) {
    fail(ErrorCode::kDataLoss, "damaged: expected the checksum {:08x}, but the bytes give {:08x}",
         stored, masked_crc(crc));
  }
}

}  // namespace fuseline
