#include "ops/sentencepiece/normalizer.h"

#include "base/utf8.h"
#include "base/wire.h"
#include "core/check.h"
#include "ops/text/double_array.h"

namespace fuseline::ops::sentencepiece {
namespace {

enum NormalizerField : std::uint8_t { kCharsMap = 2, kAddsSpace, kTidiesSpaces, kMarksSpaces };

bool unless_turned_off(std::string_view spec, NormalizerField number) {
  const WireField field = find_field(spec, number);
  return field.number == 0 || field.varint != 0;
}

}  // namespace

Normalizer::Normalizer(std::string_view spec, bool marks_ends_of_words)
    : adds_space_(unless_turned_off(spec, kAddsSpace)),
      tidies_spaces_(unless_turned_off(spec, kTidiesSpaces)),
      marks_spaces_(unless_turned_off(spec, kMarksSpaces)),
      marks_ends_of_words_(marks_ends_of_words) {
  std::string_view compiled = field_bytes(spec, kCharsMap);
  if (compiled.empty()) return;
  const std::uint32_t size = take_fixed32(compiled);
  for (std::string_view units = take_bytes(compiled, size); !units.empty();)
    rules_.push_back(take_fixed32(units));
  rewrites_ = compiled;
}

std::string_view Normalizer::take_rewritten(std::string_view& text, const Vocabulary* vocabulary,
                                            DeadlineChecker& deadline) const {
  if (const std::size_t size = vocabulary ? vocabulary->user_symbol_size(text, deadline) : 0)
    return take_bytes(text, size);

  const DoubleArray rules(rules_);
  DoubleArray::Node node = DoubleArray::kRoot;
  std::size_t matched = 0;
  std::uint32_t place = 0;
  for (std::size_t i = 0; i < text.size() && rules.follow(node, text.substr(i, 1)); ++i) {
    deadline.step();
    if (const std::optional<std::uint32_t> value = rules.value(node)) {
      matched = i + 1;
      place = *value;
    }
  }
  if (matched > 0) {
    FL_CHECK(place < rewrites_.size(), "the SentencePiece model's rules are damaged");
    text.remove_prefix(matched);
    return rewrites_.c_str() + place;
  }
  if (const std::size_t size = character_size(text)) return take_bytes(text, size);
  text.remove_prefix(1);
  return kReplacement;
}

void Normalizer::normalize(std::string_view text, const Vocabulary* vocabulary,
                           DeadlineChecker& deadline, NormalText& result) const {
  result.text.clear();
  result.sources.clear();
  const std::string_view space = marks_spaces_ ? kSpaceMark : " ";
  std::int64_t source = 0;
  const auto append = [&](std::string_view bytes) {
    for (const char byte : bytes) {
      result.text += byte;
      result.sources.push_back(source);
    }
  };

  bool has_begun = false;
  bool skips_spaces = tidies_spaces_;
  for (std::string_view rest = text; !rest.empty(); source = text.size() - rest.size()) {
    std::string_view part = take_rewritten(rest, vocabulary, deadline);
    deadline.step(part.size());
    if (!has_begun && tidies_spaces_ && part == " ") continue;
    if (!has_begun && adds_space_ && !marks_ends_of_words_) append(space);
    has_begun = true;
    while (skips_spaces && part.starts_with(' ')) part.remove_prefix(1);
    for (const char& byte : part) append(byte == ' ' ? space : std::string_view(&byte, 1));
    if (!part.empty()) skips_spaces = tidies_spaces_ && part.ends_with(' ');
  }

  while (tidies_spaces_ && result.text.ends_with(space)) {
    result.text.resize(result.text.size() - space.size());
    source = result.sources[result.text.size()];
    result.sources.resize(result.text.size());
  }
  if (has_begun && adds_space_ && marks_ends_of_words_) append(space);
  result.sources.push_back(source);
}

}  // namespace fuseline::ops::sentencepiece
