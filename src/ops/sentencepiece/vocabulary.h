#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>

#include "ops/budgeted.h"
#include "ops/deadline_checker.h"

namespace fuseline::ops::sentencepiece {

struct Piece {
  enum class Kind : std::uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

  // The others are never found in text.
  bool is_spelled() const {
    return kind == Kind::kNormal || kind == Kind::kUserDefined || kind == Kind::kUnused;
  }

  std::string_view text;
  float score;
  Kind kind;
};

// Finds the ids of the pieces that a text starts with.
class PieceTrie {
 public:
  bool empty() const { return edges_.empty(); }
  // Returns false if the text is there already.
  bool insert(std::string_view text, std::int32_t id);
  // Negative if it is absent.
  std::int32_t find(std::string_view text) const;

  // Calls found(id, size) for each, the shortest first.
  template <typename Found>
  void for_each_prefix(std::string_view text, DeadlineChecker& deadline, const Found& found) const {
    std::uint32_t node = 0;
    for (std::size_t i = 0; i < text.size() && (node = child(node, text[i])) != 0; ++i) {
      deadline.step();
      if (ids_[node] >= 0) found(ids_[node], i + 1);
    }
  }

 private:
  static std::uint32_t edge(std::uint32_t node, char byte) {
    return node << 8 | static_cast<std::uint8_t>(byte);
  }
  // 0 if there is none.
  std::uint32_t child(std::uint32_t node, char byte) const {
    const auto found = edges_.find(edge(node, byte));
    return found == edges_.end() ? 0 : found->second;
  }

  absl::flat_hash_map<std::uint32_t, std::uint32_t> edges_;
  BudgetedVector<std::int32_t> ids_{-1};  // By node.
};

class Vocabulary {
 public:
  // `model` is a ModelProto message, which must outlive this.
  explicit Vocabulary(std::string_view model);

  std::int32_t size() const { return static_cast<std::int32_t>(pieces_.size()); }
  const Piece& operator[](std::int32_t id) const { return pieces_[id]; }
  // Refuses an id that is out of range.
  const Piece& at(std::int32_t id) const;
  std::int32_t unknown_id() const { return unknown_id_; }
  // That of the unknown piece if there is none.
  std::int32_t id_of(std::string_view text) const;

  const PieceTrie& spelled() const { return spelled_; }
  // Of the longest symbol of the user's that `text` starts with, or 0.
  std::size_t user_symbol_size(std::string_view text, DeadlineChecker& deadline) const;

  // Of the normal pieces.
  float least_score() const { return least_score_; }
  float greatest_score() const { return greatest_score_; }

 private:
  BudgetedVector<Piece> pieces_;
  PieceTrie spelled_;
  PieceTrie reserved_;
  PieceTrie user_symbols_;
  std::int32_t unknown_id_ = -1;
  float least_score_;
  float greatest_score_;
};

}  // namespace fuseline::ops::sentencepiece
