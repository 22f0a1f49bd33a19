#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ops/text/double_array.h"
#include "ops/text/flatbuffer_table.h"
#include "ops/text/token_rows.h"

// WordPiece in linear time (Song et al., "Fast WordPiece Tokenization", 2021), over the automaton
// that FastWordpieceTokenizer saves.
namespace fuseline::ops {

struct WordpieceModel {
  // Where a node of the trie has no edge for the next character: the pieces that its text starts
  // with, and the node for what is left of it.
  struct Failure {
    DoubleArray::Node link;
    std::uint32_t pieces;  // Where they start in `failure_pieces`, above 8 bits of count - 1.
  };

  explicit WordpieceModel(const Tensor& bytes);

  FlatbufferTable table;
  DoubleArray trie;
  std::span<const Failure> failures;
  // A piece is a flag for a suffix, 22 bits of id, and 8 bits of size - 1.
  std::span<const std::uint32_t> failure_pieces;
  DoubleArray::Node suffix_root;
  DoubleArray::Node after_punctuation;
  std::int32_t most_word_bytes;
  std::string_view suffix_indicator;
  std::string_view unknown;
  std::int32_t unknown_id;
  std::span<const std::uint32_t> pieces_of_indicator;
  bool splits_words;
  // The vocabulary is there only for detokenizing. It has no suffix indicators.
  bool has_vocabulary;
  std::span<const flatbuffers::uoffset_t> vocabulary;
  std::span<const std::uint8_t> is_suffix;
};

class LinearWordpiece {
 public:
  // Without `spells`, the tokens have no text.
  LinearWordpiece(const WordpieceModel& model, bool spells, Context& context, TokenRows& tokens);

  void tokenize(std::string_view text);

 private:
  void tokenize_word();
  void tokenize_words();
  // Returns where the next word starts.
  std::size_t skip_unknown_word(std::size_t at);

  void start_word(std::size_t at);
  // Whether the word may go on with these bytes.
  bool advance(std::string_view bytes);
  bool follow_failure();
  void finish_word(std::size_t end);
  void add_piece(std::uint32_t piece);
  void make_unknown(std::size_t end);

  const WordpieceModel& model_;
  bool spells_;
  Context& context_;
  TokenRows& tokens_;
  std::string_view unknown_;
  BudgetedString spelled_;

  std::string_view text_;
  std::size_t word_start_ = 0;
  std::size_t piece_start_ = 0;
  std::size_t first_token_ = 0;  // Of the word.
  DoubleArray::Node node_ = DoubleArray::kRoot;
};

}  // namespace fuseline::ops
