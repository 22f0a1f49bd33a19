#pragma once

#include <cstdint>
#include <string_view>

#include "ops/sentencepiece/vocabulary.h"

// The ways to cut normalised text into pieces. Each appends to `cuts`, in order.
namespace fuseline::ops::sentencepiece {

struct Cut {
  std::int32_t id;
  std::size_t size;
};
using Cuts = BudgetedVector<Cut>;

// The pieces whose scores have the greatest sum.
void cut_by_unigrams(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline,
                     Cuts& cuts);
// Byte-pair encoding: merges the two neighbours that make the best piece, until no two make one.
void cut_by_merges(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline,
                   Cuts& cuts);
void cut_into_characters(const Vocabulary& vocabulary, std::string_view text,
                         DeadlineChecker& deadline, Cuts& cuts);
// A word starts with its space, even in a model that marks the ends of words.
void cut_into_words(const Vocabulary& vocabulary, std::string_view text, DeadlineChecker& deadline,
                    Cuts& cuts);

}  // namespace fuseline::ops::sentencepiece
