#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/internal.h"

namespace fuseline::diagnostics {

using internal::FieldHints;
using internal::InputHints;

// SplitMix64, since the standard distributions differ between libraries and a seed must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(bits() % limit); }
  bool one_in(std::int64_t chances) { return below(chances) == 0; }
  double between(double least, double most);

 private:
  std::uint64_t state_;
};

// Draws the elements of inputs and features.
class Elements {
 public:
  // Tame elements suit nearly any model: integers are 0 or 1, and floats positive.
  Elements(std::uint64_t seed, bool is_tame) : random_(seed), is_tame_(is_tame) {}

  std::int64_t integer(const InputHints& hints, DType dtype = DType::kInt64);
  double real(const InputHints& hints);
  // A string that the model splits has `words` words.
  std::string text(const InputHints& hints, std::int64_t words);

  // A CSV line with a value for each of the fields.
  std::string csv_line(const InputHints& hints, std::int64_t words);
  // A serialized record, with `items` in each feature that takes any number, and `steps` in each
  // list.
  std::string example(const InputHints& hints, std::int64_t items, std::int64_t steps);

 private:
  struct Feature;

  // A position in the vocabulary, or now and then -1, for a word outside it.
  std::int64_t pick(const InputHints& hints);
  std::string word(const InputHints& hints);
  std::string list(const InputHints& hints, std::int64_t items, std::int64_t documents);
  Feature feature(const FieldHints& field, std::int64_t items, std::int64_t words);

  Random random_;
  bool is_tame_;
};

}  // namespace fuseline::diagnostics
