#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace fuseline::ops {

// Reads a trie in the format of Darts-clone. Any units are safe: what lies outside them is absent.
class DoubleArray {
 public:
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;

  DoubleArray() = default;
  explicit DoubleArray(std::span<const std::uint32_t> units) : units_(units) {}

  // Moves `node` along all of `path`, or else not at all.
  bool follow(Node& node, std::string_view path) const {
    Node at = node;
    for (const char c : path) {
      const auto label = static_cast<std::uint8_t>(c);
      at = children_of(at) ^ label;
      if ((unit(at) & kLabelBits) != label) return false;
    }
    node = at;
    return true;
  }

  // Of the key that ends at `node`, if one does.
  std::optional<std::uint32_t> value(Node node) const {
    if ((unit(node) & kHasValueBit) == 0) return std::nullopt;
    return unit(children_of(node)) & ~kIsValueBit;
  }

 private:
  static constexpr std::uint32_t kIsValueBit = 1U << 31;
  static constexpr std::uint32_t kLabelBits = kIsValueBit | 0xFF;
  static constexpr std::uint32_t kHasValueBit = 1U << 8;
  static constexpr std::uint32_t kFarOffsetBit = 1U << 9;

  std::uint32_t unit(Node node) const { return node < units_.size() ? units_[node] : kIsValueBit; }

  Node children_of(Node node) const {
    const std::uint32_t own = unit(node);
    return node ^ (own >> 10 << ((own & kFarOffsetBit) != 0 ? 8 : 0));
  }

  std::span<const std::uint32_t> units_;
};

}  // namespace fuseline::ops
