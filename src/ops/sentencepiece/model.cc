#include "ops/sentencepiece/model.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"
#include "base/wire.h"
#include "ops/strings/text.h"

namespace fuseline::ops::sentencepiece {
namespace {

enum ModelField : std::uint8_t { kTrainerSpec = 2, kNormalizerSpec = 3, kDenormalizerSpec = 5 };
enum TrainerField : std::uint8_t {
  kModelType = 3,
  kMarksEndsOfWords = 24,
  kFallsBackOnBytes = 35,
  kUnknownSurface = 44,
  kBosPiece = 46,
  kEosPiece = 47,
};
enum ModelType : std::uint8_t { kUnsetType, kUnigramType, kBpeType, kWordType, kCharType };

decltype(&cut_by_unigrams) segmenter_of(std::string_view trainer) {
  switch (find_field(trainer, kModelType).varint) {
    case kUnsetType:
    case kUnigramType: return cut_by_unigrams;
    case kBpeType: return cut_by_merges;
    case kWordType: return cut_into_words;
    case kCharType: return cut_into_characters;
    default:
      fail(ErrorCode::kUnimplemented,
           "expected a SentencePiece model of the type unigram, bpe, word or char");
  }
}

std::string_view text_or(std::string_view trainer, TrainerField number, std::string_view fallback) {
  const WireField field = find_field(trainer, number);
  return field.number == 0 ? fallback : field.bytes;
}

// Such a piece is spelled <0x41>.
char byte_of(std::string_view piece) {
  std::uint8_t byte = 0;
  if (piece.size() == 6) std::from_chars(piece.data() + 3, piece.data() + 5, byte, 16);
  return static_cast<char>(byte);
}

void append_as_utf8(std::string_view bytes, BudgetedString& text) {
  while (!bytes.empty()) {
    const std::size_t size = character_size(bytes);
    text += size > 0 ? bytes.substr(0, size) : kReplacement;
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
}

}  // namespace

Model::Model(std::string message)
    : message_(std::move(message)),
      trainer_(field_bytes(message_, kTrainerSpec)),
      vocabulary_(message_),
      normalizer_(field_bytes(message_, kNormalizerSpec),
                  find_field(trainer_, kMarksEndsOfWords).varint != 0),
      denormalizer_(field_bytes(message_, kDenormalizerSpec), false),
      cut_(segmenter_of(trainer_)),
      bos_(text_or(trainer_, kBosPiece, "<s>")),
      eos_(text_or(trainer_, kEosPiece, "</s>")),
      unknown_surface_(text_or(trainer_, kUnknownSurface, " \xE2\x81\x87 ")) {
  if (find_field(trainer_, kFallsBackOnBytes).varint == 0) return;
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text = fmt::format("<0x{:02X}>", byte);
    byte_ids_.push_back(vocabulary_.id_of(text));
    FL_CHECK(vocabulary_[byte_ids_.back()].kind == Piece::Kind::kByte,
             "the SentencePiece model falls back on bytes, but lacks {}", text);
  }
}

void Model::encode(std::span<const std::string_view> texts, Framing framing, Context& context,
                   TokenRows& tokens) const {
  NormalText normal;
  Cuts cuts;
  BudgetedVector<Token> row;
  for (const std::string_view text : texts) {
    normalizer_.normalize(text, &vocabulary_, tokens.deadline(), normal);
    cuts.clear();
    cut_(vocabulary_, normal.text, tokens.deadline(), cuts);
    row.clear();
    place(normal, cuts, context, row);
    frame(framing, context, row);
    for (const Token& token : row) tokens.add(token);
    tokens.end_row();
  }
}

void Model::place(const NormalText& normal, const Cuts& cuts, Context& context,
                  BudgetedVector<Token>& row) const {
  const std::string_view text = context.store_text(normal.text);
  std::size_t start = 0;
  for (const auto [id, size] : cuts) {
    const Token token{text.substr(start, size), normal.sources[start], normal.sources[start + size],
                      id};
    start += size;
    FL_CHECK(vocabulary_[id].kind != Piece::Kind::kControl,
             "the text holds {}, which is a control symbol of the SentencePiece model",
             quoted(token.text));
    const bool is_unknown = id == vocabulary_.unknown_id();
    if (is_unknown && !byte_ids_.empty()) {
      for (const char byte : token.text) {
        const std::int32_t own = byte_ids_[static_cast<std::uint8_t>(byte)];
        row.push_back({context.store_text(vocabulary_[own].text), token.start, token.start, own});
      }
      row.back().end = token.end;
    } else if (is_unknown && !row.empty() && row.back().id == id) {
      row.back().text = {row.back().text.data(), row.back().text.size() + size};
      row.back().end = token.end;
    } else {
      row.push_back(token);
    }
  }
}

void Model::frame(Framing framing, Context& context, BudgetedVector<Token>& row) const {
  const auto control_token = [&](std::string_view text) {
    const std::int32_t id = vocabulary_.id_of(text);
    FL_CHECK(id != vocabulary_.unknown_id(), "the SentencePiece model has no piece {}",
             quoted(text));
    return Token{context.store_text(text), 0, 0, id};
  };
  if (framing.adds_bos) row.insert(row.begin(), control_token(bos_));
  if (framing.adds_eos) row.push_back(control_token(eos_));
  if (framing.reverses) std::ranges::reverse(row);
}

std::string_view Model::decode(BudgetedVector<Token>& tokens, Framing framing, Context& context,
                               DeadlineChecker& deadline) const {
  frame(framing, context, tokens);
  BudgetedString text;
  BudgetedString bytes;
  for (const Token& token : tokens) {
    deadline.step(token.text.size() + unknown_surface_.size());
    if (vocabulary_[token.id].kind == Piece::Kind::kByte) {
      bytes += byte_of(token.text);
      continue;
    }
    append_as_utf8(bytes, text);
    bytes.clear();
    append_surface(token, text);
  }
  append_as_utf8(bytes, text);
  if (!denormalizer_.has_rules()) return context.store_text(text);
  NormalText rewritten;
  denormalizer_.normalize(text, nullptr, deadline, rewritten);
  return context.store_text(rewritten.text);
}

void Model::append_surface(const Token& token, BudgetedString& text) const {
  const Piece& piece = vocabulary_[token.id];
  if (piece.kind == Piece::Kind::kControl) return;
  if (piece.kind == Piece::Kind::kUnknown) {
    text += token.text == piece.text ? unknown_surface_ : token.text;
    return;
  }
  std::string_view rest = token.text;
  if (text.empty() && normalizer_.drops_first_space() && rest.starts_with(kSpaceMark))
    rest.remove_prefix(kSpaceMark.size());
  while (!rest.empty()) {
    const bool is_space = rest.starts_with(kSpaceMark);
    text += is_space ? ' ' : rest.front();
    rest.remove_prefix(is_space ? kSpaceMark.size() : 1);
  }
}

}  // namespace fuseline::ops::sentencepiece
