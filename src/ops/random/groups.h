#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "core/context.h"
#include "kernels/philox.h"

// Turning the words of a generator into elements.
namespace fuseline::ops {

// The elements that one draw makes.
template <typename T>
using RandomGroup = std::array<T, sizeof(kernels::Philox::Words) / sizeof(T)>;

// In [0, 1): random low bits under the exponent of 1, minus 1.
template <typename T>
RandomGroup<T> uniforms(const kernels::Philox::Words& words, DType dtype) {
  RandomGroup<T> group;
  for (std::size_t i = 0; i < group.size(); ++i) {
    if constexpr (std::is_same_v<T, double>) {
      const std::uint64_t bits = kernels::Philox::joined(words[2 * i + 1], words[2 * i] & 0xFFFFFU);
      group[i] = std::bit_cast<double>(bits | std::bit_cast<std::uint64_t>(1.0)) - 1;
    } else {
      const int unused = dtype == DType::kFloat16 ? 13 : (dtype == DType::kBFloat16 ? 16 : 0);
      const std::uint32_t bits = (words[i] << unused) & 0x7FFFFFU;
      group[i] = std::bit_cast<float>(bits | std::bit_cast<std::uint32_t>(1.0F)) - 1;
    }
  }
  return group;
}

// Fills `out` with group(g, words) for g = 0, 1, ..., where the words are the generator's draw g.
template <typename T, typename MakeGroup>
void fill_groups(ThreadPool& threads, const kernels::Philox& generator, std::span<T> out,
                 const MakeGroup& group) {
  constexpr std::int64_t kSize = RandomGroup<T>().size();
  constexpr std::int64_t kDrawsAtOnce = 64;
  const auto size = static_cast<std::int64_t>(out.size());
  threads.parallel_for((size + kSize - 1) / kSize, 8, [&](std::int64_t begin, std::int64_t end) {
    std::array<kernels::Philox::Words, kDrawsAtOnce> draws;
    std::array<RandomGroup<T>, kDrawsAtOnce> groups;
    for (std::int64_t first = begin; first < end; first += kDrawsAtOnce) {
      const std::int64_t count = std::min(kDrawsAtOnce, end - first);
      generator.skipped(first).draw(std::span(draws).first(count));
      for (std::int64_t g = 0; g < count; ++g) groups[g] = group(first + g, draws[g]);
      const std::int64_t elements = std::min(count * kSize, size - first * kSize);
      std::memcpy(&out[first * kSize], groups.data(), elements * sizeof(T));
    }
  });
}

}  // namespace fuseline::ops
