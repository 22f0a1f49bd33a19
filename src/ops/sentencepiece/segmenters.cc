#include "ops/sentencepiece/segmenters.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "base/utf8.h"
#include "ops/sentencepiece/normalizer.h"

namespace fuseline::ops::sentencepiece {
namespace {

std::size_t first_character_size(std::string_view text) {
  return std::max<std::size_t>(character_size(text), 1);
}

class PairMerger {
 public:
  PairMerger(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline)
      : vocabulary_(vocabulary), text_(text), deadline_(deadline) {
    for (std::size_t start = 0; start < text.size(); start += symbols_.back().size) {
      deadline.step();
      const std::size_t fixed = vocabulary.user_symbol_size(text.substr(start), deadline);
      const std::size_t size = fixed > 0 ? fixed : first_character_size(text.substr(start));
      symbols_.push_back(
          {start, size, std::ssize(symbols_) - 1, std::ssize(symbols_) + 1, fixed > 0});
    }
  }

  void merge_all() {
    for (std::int64_t left = 0; left < std::ssize(symbols_); ++left) offer(left);
    while (!offers_.empty()) {
      const Offer best = offers_.top();
      offers_.pop();
      deadline_.step();
      Symbol& left = symbols_[best.left];
      // Either side may have merged since.
      if (left.size == 0 || !is_symbol(left.next) ||
          left.size + symbols_[left.next].size != best.size) {
        continue;
      }
      Symbol& right = symbols_[left.next];
      left.size += std::exchange(right.size, 0);
      left.next = right.next;
      if (is_symbol(left.next)) symbols_[left.next].previous = best.left;
      offer(left.previous);
      offer(best.left);
    }
  }

  void append_cuts(Cuts& cuts) const {
    BudgetedVector<std::string_view> pending;
    for (std::int64_t i = 0; is_symbol(i); i = symbols_[i].next) {
      pending.push_back(text_.substr(symbols_[i].start, symbols_[i].size));
      while (!pending.empty()) {
        const std::string_view piece = pending.back();
        pending.pop_back();
        deadline_.step(piece.size());
        const std::int32_t id = vocabulary_.id_of(piece);
        if (const auto halves = unused_.find(id); halves != unused_.end()) {
          pending.push_back(piece.substr(halves->second));
          pending.push_back(piece.substr(0, halves->second));
        } else {
          cuts.push_back({id, piece.size()});
        }
      }
    }
  }

 private:
  struct Symbol {
    std::size_t start;
    std::size_t size;  // 0 once it is part of the one before.
    std::int64_t previous;
    std::int64_t next;
    bool is_fixed;
  };
  struct Offer {
    float score;
    std::int64_t left;
    std::size_t size;

    // The leftmost wins a tie.
    bool operator<(const Offer& other) const {
      return score < other.score || (score == other.score && left > other.left);
    }
  };

  bool is_symbol(std::int64_t index) const { return index >= 0 && index < std::ssize(symbols_); }

  void offer(std::int64_t index) {
    if (!is_symbol(index) || !is_symbol(symbols_[index].next)) return;
    const Symbol& left = symbols_[index];
    const Symbol& right = symbols_[left.next];
    if (left.is_fixed || right.is_fixed) return;
    const std::size_t size = left.size + right.size;
    deadline_.step(size);
    const std::int32_t id = vocabulary_.spelled().find(text_.substr(left.start, size));
    if (id < 0) return;
    offers_.push({vocabulary_[id].score, index, size});
    if (vocabulary_[id].kind == Piece::Kind::kUnused) unused_[id] = left.size;
  }

  const Vocabulary& vocabulary_;
  std::string_view text_;
  DeadlineChecker& deadline_;
  BudgetedVector<Symbol> symbols_;
  std::priority_queue<Offer, BudgetedVector<Offer>> offers_;
  // An unused piece may lead to a longer one. If it is left, it is cut again here.
  absl::flat_hash_map<std::int32_t, std::size_t> unused_;
};

}  // namespace

void cut_by_unigrams(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline,
                     Cuts& cuts) {
  constexpr float kPenaltyOfUnknown = 10;
  // The best way to each byte. Ties hang on rounding, so the types are those of the reference.
  struct Path {
    float score = 0;
    Cut last{};
  };
  BudgetedVector<Path> best(text.size() + 1);
  const auto extend = [&](std::size_t start, Cut cut, double score) {
    Path& path = best[start + cut.size];
    if (path.last.size == 0 || score > path.score) path = {static_cast<float>(score), cut};
  };

  for (std::size_t start = 0; start < text.size();) {
    deadline.step();
    const std::string_view rest = text.substr(start);
    const std::size_t character = first_character_size(rest);
    const float so_far = best[start].score;
    bool knows_character = false;
    vocabulary.spelled().for_each_prefix(rest, deadline, [&](std::int32_t id, std::size_t size) {
      const Piece& piece = vocabulary[id];
      if (piece.kind == Piece::Kind::kUnused) return;
      // The user's symbols beat any other way to spell them.
      const double score = piece.kind == Piece::Kind::kUserDefined
                               ? static_cast<float>(size) * vocabulary.greatest_score() - 0.1
                               : piece.score;
      extend(start, {id, size}, score + so_far);
      knows_character |= size == character;
    });
    if (!knows_character) {
      extend(start, {vocabulary.unknown_id(), character},
             vocabulary.least_score() - kPenaltyOfUnknown + so_far);
    }
    start += character;
  }

  const auto first = std::ssize(cuts);
  for (std::size_t end = text.size(); end > 0; end -= cuts.back().size)
    cuts.push_back(best[end].last);
  std::reverse(cuts.begin() + first, cuts.end());
}

void cut_by_merges(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline,
                   Cuts& cuts) {
  PairMerger merger(vocabulary, text, deadline);
  merger.merge_all();
  merger.append_cuts(cuts);
}

void cut_into_characters(const Vocabulary& vocabulary, std::string_view text,
                         DeadlineChecker& deadline, Cuts& cuts) {
  PairMerger(vocabulary, text, deadline).append_cuts(cuts);
}

void cut_into_words(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline,
                    Cuts& cuts) {
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(kSpaceMark, 1));
    deadline.step(word.size());
    cuts.push_back({vocabulary.id_of(word), word.size()});
    text.remove_prefix(word.size());
  }
}

}  // namespace fuseline::ops::sentencepiece
