#pragma once

#include <cstdint>
#include <string_view>

#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/sentencepiece/vocabulary.h"

namespace fuseline::ops::sentencepiece {

// What pieces spell a space with.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";
inline constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct NormalText {
  BudgetedString text;
  BudgetedVector<std::int64_t> sources;  // For each byte and for the end: where it came from.
};

// Rewrites text by the rules that were compiled into a model, and tidies its spaces.
class Normalizer {
 public:
  // `spec` is a NormalizerSpec message.
  Normalizer(std::string_view spec, bool marks_ends_of_words);

  bool has_rules() const { return !rules_.empty(); }
  bool drops_first_space() const { return adds_space_ || tidies_spaces_; }

  // The user's own symbols in `vocabulary`, if there is one, stay as they are.
  void normalize(std::string_view text, const Vocabulary* vocabulary, DeadlineChecker& deadline,
                 NormalText& result) const;

 private:
  // Removes what the longest rule matches, or a character, and returns what that becomes.
  std::string_view take_rewritten(std::string_view& text, const Vocabulary* vocabulary,
                                  DeadlineChecker& deadline) const;

  BudgetedVector<std::uint32_t> rules_;  // A DoubleArray, whose values are places in `rewrites_`.
  BudgetedString rewrites_;              // Each ends with a NUL.
  bool adds_space_;
  bool tidies_spaces_;
  bool marks_spaces_;
  bool marks_ends_of_words_;
};

}  // namespace fuseline::ops::sentencepiece
