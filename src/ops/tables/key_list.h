#pragma once

#include <absl/hash/hash.h>
#include <absl/numeric/int128.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <string_view>

#include "ops/features/hashing.h"
#include "ops/tables/flat_table.h"

namespace fuseline::ops {

// Keys of `width` elements each, side by side. `Elements` is a pointer, or JoinedStrings.
template <typename T, typename Elements = const T*>
struct KeyList {
  Elements elements;
  std::int64_t width;

  T element(std::int64_t key, std::int64_t index = 0) const {
    return elements[key * width + index];
  }

  // What element() will read.
  const void* address(std::int64_t key) const {
    if constexpr (std::is_pointer_v<Elements>) {
      return elements + key * width;
    } else {
      return elements.splits + key * width;
    }
  }

  template <typename Others>
  bool is(std::int64_t key, const Others& others, std::int64_t other) const {
    for (std::int64_t i = 0; i < width; ++i) {
      if (element(key, i) != others.element(other, i)) return false;
    }
    return true;
  }

  // It differs from one process to the next, so no request can choose keys that collide.
  std::uint64_t hash(std::int64_t key) const {
    std::uint64_t hash = absl::HashOf(hashable(element(key)));
    for (std::int64_t i = 1; i < width; ++i) hash = absl::HashOf(hash, hashable(element(key, i)));
    return hash;
  }

  // The compiled file's format fixes this one.
  std::uint64_t flat_hash(std::int64_t key, std::uint64_t seed) const {
    constexpr std::uint64_t kMultiplier = 0x9E3779B97F4A7C15;
    std::uint64_t hash = seed;
    for (std::int64_t i = 0; i < width; ++i) {
      const absl::uint128 product = absl::uint128(hash ^ word_of(element(key, i))) * kMultiplier;
      hash = absl::Uint128High64(product) ^ absl::Uint128Low64(product);
    }
    return hash;
  }

 private:
  // Abseil's own hash of text is faster than the standard one, which it would otherwise call.
  static absl::string_view hashable(std::string_view text) { return {text.data(), text.size()}; }
  static std::int64_t hashable(std::int64_t number) { return number; }

  static std::uint64_t word_of(std::string_view text) { return fingerprint(text); }
  static std::uint64_t word_of(std::int64_t number) { return number; }
};

}  // namespace fuseline::ops
