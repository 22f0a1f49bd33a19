#include "ops/text/linear_wordpiece.h"

#include <algorithm>

#include "ops/text/characters.h"

namespace fuseline::ops {
namespace {

enum WordpieceField : std::uint8_t {
  kTrieField,
  kFailuresField,
  kFailurePiecesField,
  kSuffixRootField,
  kMostWordBytesField,
  kSuffixIndicatorField,
  kUnknownField,
  kUnknownIdField,
  kPiecesOfIndicatorField,
  kAfterPunctuationField,
  kSplitsWordsField,
  kHasVocabularyField,
  kVocabularyField,
  kIsSuffixField,
};

constexpr DoubleArray::Node kNoLink = ~DoubleArray::Node{0};
constexpr std::uint32_t kSuffixBit = 1U << 30;

std::int32_t id_of_piece(std::uint32_t piece) { return piece % kSuffixBit >> 8; }
std::size_t count_in(std::uint32_t packed) { return (packed & 0xFF) + 1; }

}  // namespace

WordpieceModel::WordpieceModel(const Tensor& bytes)
    : table(bytes, "the WordPiece model"),
      trie(table.vector<std::uint32_t>(kTrieField)),
      failures(table.vector<Failure, std::uint32_t>(kFailuresField)),
      failure_pieces(table.vector<std::uint32_t>(kFailurePiecesField)),
      suffix_root(table.scalar<std::uint32_t>(kSuffixRootField)),
      after_punctuation(table.scalar<std::uint32_t>(kAfterPunctuationField)),
      most_word_bytes(table.scalar<std::int32_t>(kMostWordBytesField)),
      suffix_indicator(table.string(kSuffixIndicatorField)),
      unknown(table.string(kUnknownField)),
      unknown_id(table.scalar<std::int32_t>(kUnknownIdField)),
      pieces_of_indicator(table.vector<std::uint32_t>(kPiecesOfIndicatorField)),
      splits_words(table.scalar<std::uint8_t>(kSplitsWordsField) != 0),
      has_vocabulary(table.scalar<std::uint8_t>(kHasVocabularyField) != 0),
      vocabulary(table.vector<flatbuffers::uoffset_t>(kVocabularyField)),
      is_suffix(table.vector<std::uint8_t>(kIsSuffixField)) {
  table.expect(!failures.empty() && vocabulary.size() == is_suffix.size());
}

LinearWordpiece::LinearWordpiece(const WordpieceModel& model, bool spells, Context& context,
                                 TokenRows& tokens)
    : model_(model),
      spells_(spells),
      context_(context),
      tokens_(tokens),
      unknown_(spells ? context.store_text(model.unknown) : "") {}

void LinearWordpiece::tokenize(std::string_view text) {
  tokens_.deadline().step(text.size());
  text_ = text;
  first_token_ = tokens_.size();
  if (text.empty()) return;
  model_.splits_words ? tokenize_words() : tokenize_word();
}

void LinearWordpiece::tokenize_word() {
  start_word(0);
  const auto advances = [this](const char& byte) { return advance({&byte, 1}); };
  if (std::ssize(text_) <= model_.most_word_bytes && std::ranges::all_of(text_, advances)) {
    finish_word(text_.size());
  } else {
    make_unknown(text_.size());
  }
}

// No piece holds a space or goes on after punctuation, so words are found where the trie stops.
void LinearWordpiece::tokenize_words() {
  std::int32_t last = kMalformed;
  std::int32_t code = kMalformed;
  for (std::size_t at = 0; at < text_.size();) {
    start_word(at);
    std::size_t next = at;
    while (at < text_.size()) {
      last = code;
      std::string_view rest = text_.substr(at);
      code = take_utf8_character(rest);
      next = text_.size() - rest.size();
      if (static_cast<std::int64_t>(next - word_start_) > model_.most_word_bytes ||
          !advance(text_.substr(at, next - at))) {
        break;
      }
      at = next;
    }

    if (at == text_.size()) return finish_word(at);
    if (is_white_space(code)) {
      finish_word(at);
      at = next;
    } else if (stands_alone(code) || stands_alone(last)) {
      at > word_start_ ? finish_word(at) : make_unknown(at = next);
    } else {
      at = skip_unknown_word(next);
    }
  }
}

std::size_t LinearWordpiece::skip_unknown_word(std::size_t at) {
  for (std::string_view rest = text_.substr(at); !rest.empty(); at = text_.size() - rest.size()) {
    const std::int32_t code = take_utf8_character(rest);
    if (stands_alone(code)) break;
    if (!is_white_space(code)) continue;
    make_unknown(at);
    return text_.size() - rest.size();
  }
  make_unknown(at);
  return at;
}

void LinearWordpiece::start_word(std::size_t at) {
  word_start_ = piece_start_ = at;
  node_ = DoubleArray::kRoot;
}

bool LinearWordpiece::advance(std::string_view bytes) {
  while (!model_.trie.follow(node_, bytes)) {
    if (!follow_failure()) return false;
  }
  return true;
}

bool LinearWordpiece::follow_failure() {
  model_.table.expect(node_ < model_.failures.size());
  const WordpieceModel::Failure failure = model_.failures[node_];
  if (const std::optional<std::uint32_t> piece = model_.trie.value(node_)) {
    add_piece(*piece);
  } else if (failure.link == kNoLink) {
    return false;
  } else {
    const std::size_t first = failure.pieces >> 8;
    const std::size_t count = count_in(failure.pieces);
    model_.table.expect(first + count <= model_.failure_pieces.size());
    for (const std::uint32_t each : model_.failure_pieces.subspan(first, count)) add_piece(each);
  }
  node_ = failure.link;
  return true;
}

void LinearWordpiece::finish_word(std::size_t end) {
  // With an empty suffix indicator, words end here too, and stay open: as in TensorFlow, an unknown
  // word then takes the place of those before it.
  if (node_ == DoubleArray::kRoot) return;
  if (node_ == model_.suffix_root && tokens_.size() == first_token_) {
    // The word is the suffix indicator itself.
    const std::span<const std::uint32_t> pieces = model_.pieces_of_indicator;
    if (pieces.size() == 1 && id_of_piece(pieces[0]) == model_.unknown_id) return make_unknown(end);
    for (const std::uint32_t piece : pieces) add_piece(piece);
  }
  while (node_ != model_.suffix_root && node_ != model_.after_punctuation) {
    if (!follow_failure()) return make_unknown(end);
  }
  first_token_ = tokens_.size();
}

void LinearWordpiece::add_piece(std::uint32_t piece) {
  const bool is_first = piece_start_ == word_start_;
  // A word that starts with the indicator starts with a suffix.
  const bool has_indicator = is_first && (piece & kSuffixBit) != 0;
  const std::size_t size = count_in(piece) + (has_indicator ? model_.suffix_indicator.size() : 0);
  // Each piece takes some of the text, so failure links that run in a circle end here.
  model_.table.expect(size <= text_.size() - piece_start_);

  const std::int32_t id = id_of_piece(piece);
  std::string_view text = id == model_.unknown_id ? unknown_ : text_.substr(piece_start_, size);
  if (spells_ && !is_first)
    text = context_.store_text(spelled_.assign(model_.suffix_indicator).append(text));
  const auto start = static_cast<std::int64_t>(piece_start_);
  piece_start_ += size;
  tokens_.add({text, start, static_cast<std::int64_t>(piece_start_), id});
}

void LinearWordpiece::make_unknown(std::size_t end) {
  tokens_.truncate(first_token_);
  tokens_.add({unknown_, static_cast<std::int64_t>(word_start_), static_cast<std::int64_t>(end),
               model_.unknown_id});
  first_token_ = tokens_.size();
}

}  // namespace fuseline::ops
