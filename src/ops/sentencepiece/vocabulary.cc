#include "ops/sentencepiece/vocabulary.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/wire.h"
#include "ops/strings/text.h"

namespace fuseline::ops::sentencepiece {
namespace {

constexpr std::uint32_t kPiecesField = 1;
enum PieceField : std::uint8_t { kPieceText = 1, kPieceScore, kPieceKind };

Piece read_piece(std::string_view message) {
  std::string_view score = field_bytes(message, kPieceScore);
  const std::uint64_t kind = std::max<std::uint64_t>(find_field(message, kPieceKind).varint, 1);
  const Piece piece{field_bytes(message, kPieceText),
                    score.empty() ? 0 : std::bit_cast<float>(take_fixed32(score)),
                    static_cast<Piece::Kind>(kind)};
  FL_CHECK(!piece.text.empty() && !std::isnan(piece.score) &&
               kind <= static_cast<std::uint64_t>(Piece::Kind::kByte),
           "the SentencePiece model's piece {} is damaged", quoted(piece.text));
  return piece;
}

}  // namespace

bool PieceTrie::insert(std::string_view text, std::int32_t id) {
  constexpr std::size_t kMostNodes = 1 << 24;  // An edge holds its node in 24 bits.
  std::uint32_t node = 0;
  for (const char byte : text) {
    FL_CHECK(ids_.size() < kMostNodes, "the SentencePiece model has over {} bytes of pieces",
             kMostNodes);
    const auto [entry, is_new] = edges_.try_emplace(edge(node, byte), ids_.size());
    if (is_new) ids_.push_back(-1);
    node = entry->second;
  }
  return std::exchange(ids_[node], id) < 0;
}

std::int32_t PieceTrie::find(std::string_view text) const {
  std::uint32_t node = 0;
  for (const char byte : text) {
    node = child(node, byte);
    if (node == 0) break;
  }
  return ids_[node];
}

Vocabulary::Vocabulary(std::string_view model)
    : least_score_(std::numeric_limits<float>::max()),
      greatest_score_(std::numeric_limits<float>::min()) {
  for (const WireField& field : WireFields(model)) {
    if (field.number != kPiecesField) continue;
    const std::int32_t id = size();
    const Piece& piece = pieces_.emplace_back(read_piece(field.bytes));
    FL_CHECK((piece.is_spelled() ? spelled_ : reserved_).insert(piece.text, id),
             "the SentencePiece model has the piece {} twice", quoted(piece.text));
    if (piece.kind == Piece::Kind::kUserDefined) user_symbols_.insert(piece.text, id);
    if (piece.kind == Piece::Kind::kUnknown) {
      FL_CHECK(unknown_id_ < 0, "the SentencePiece model has two unknown pieces");
      unknown_id_ = id;
    }
    if (piece.kind == Piece::Kind::kNormal) {
      least_score_ = std::min(least_score_, piece.score);
      greatest_score_ = std::max(greatest_score_, piece.score);
    }
  }
  FL_CHECK(unknown_id_ >= 0, "the SentencePiece model has no unknown piece");
}

const Piece& Vocabulary::at(std::int32_t id) const {
  FL_CHECK(id >= 0 && id < size(), "id {} is outside [0, {})", id, size());
  return pieces_[id];
}

std::int32_t Vocabulary::id_of(std::string_view text) const {
  std::int32_t id = reserved_.find(text);
  if (id < 0) id = spelled_.find(text);
  return id < 0 ? unknown_id_ : id;
}

std::size_t Vocabulary::user_symbol_size(std::string_view text, DeadlineChecker& deadline) const {
  if (user_symbols_.empty()) return 0;
  std::size_t longest = 0;
  user_symbols_.for_each_prefix(text, deadline,
                                [&](std::int32_t /*id*/, std::size_t size) { longest = size; });
  return longest;
}

}  // namespace fuseline::ops::sentencepiece
