// WordPiece over a lookup table: each word becomes the longest pieces that the table has.

#include <algorithm>
#include <optional>

#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/tables/table.h"
#include "ops/text/characters.h"
#include "ops/text/token_rows.h"

namespace fuseline::ops {
namespace {

// Looks for many pieces at once, so that their cache misses overlap.
class PieceSearch {
 public:
  PieceSearch(const Table& table, DeadlineChecker& deadline)
      : table_(table), values_(table.values()), deadline_(deadline) {}

  void find(std::span<const std::string_view> pieces) {
    entries_.resize(pieces.size());
    table_.find(Tensor::borrow(DType::kString, {std::ssize(pieces)}, pieces.data()), entries_,
                deadline_);
  }

  // To TensorFlow, a piece with the id -1 is missing.
  bool has(std::size_t piece) const {
    return entries_[piece] != Table::kAbsent && values_.data<std::int64_t>()[entries_[piece]] != -1;
  }

  // The start of `text`. If that ends inside a character, no piece reaches so far.
  std::string_view within_reach(std::string_view text) {
    // Few texts are longer, so most calls never read all the keys.
    constexpr std::size_t kShortText = 64;
    constexpr std::size_t kMostCharacterBytes = 4;
    if (text.size() <= kShortText) return text;
    if (!longest_key_) {
      longest_key_ = 0;
      const Tensor keys = table_.keys();
      for (const std::string_view key : keys.data<std::string_view>())
        longest_key_ = std::max(*longest_key_, key.size());
    }
    return text.substr(0, *longest_key_ + kMostCharacterBytes);
  }

 private:
  const Table& table_;
  Tensor values_;
  std::optional<std::size_t> longest_key_;
  DeadlineChecker& deadline_;
  BudgetedVector<std::int64_t> entries_;
};

struct WordpieceOptions {
  explicit WordpieceOptions(AttrReader& attrs)
      : suffix_indicator(attrs.get<std::string>("suffix_indicator")),
        most_word_bytes(attrs.get<std::int64_t>("max_bytes_per_word")),
        most_piece_characters(attrs.get<std::int64_t>("max_chars_per_token", 0)),
        uses_unknown(attrs.get<bool>("use_unknown_token")),
        unknown(attrs.get<std::string>("unknown_token")),
        splits_unknown(attrs.get<bool>("split_unknown_characters", false)) {}

  std::string suffix_indicator;
  std::int64_t most_word_bytes;
  std::int64_t most_piece_characters;  // No limit unless it is positive.
  bool uses_unknown;
  std::string unknown;
  bool splits_unknown;
};

class WordCutter {
 public:
  WordCutter(const WordpieceOptions& options, const Table& table, Context& context,
             TokenRows& tokens)
      : options_(options),
        context_(context),
        tokens_(tokens),
        unknown_(context.store_text(options.unknown)),
        search_(table, tokens.deadline()) {}

  void cut(std::string_view word, bool is_in_table) {
    if (std::ssize(word) > options_.most_word_bytes) {
      // TensorFlow ends this one at the length of the token, and not of the word.
      const std::string_view token = unknown_or(word);
      return tokens_.add({token, 0, std::ssize(token)});
    }
    if (is_in_table && !word.empty() && options_.most_piece_characters <= 0)
      return tokens_.add_part(word, 0, word.size());

    const std::size_t before = tokens_.size();
    for (std::int64_t start = 0; start < std::ssize(word);) {
      const std::int64_t end = add_longest_piece(word, start);
      if (end == start) {
        tokens_.truncate(before);
        return tokens_.add({unknown_or(word), 0, std::ssize(word)});
      }
      start = end;
    }
  }

 private:
  std::string_view unknown_or(std::string_view text) const {
    return options_.uses_unknown ? unknown_ : text;
  }

  // Returns where it ends, which is `start` if there is none.
  std::int64_t add_longest_piece(std::string_view word, std::int64_t start) {
    const std::string_view prefix = start > 0 ? options_.suffix_indicator : std::string_view();
    std::string_view rest = search_.within_reach(word.substr(start));
    tokens_.deadline().step(prefix.size() + rest.size());
    spelled_.assign(prefix).append(rest);
    candidates_.clear();
    while (!rest.empty()) {
      take_utf8_character(rest);
      candidates_.emplace_back(spelled_.data(), spelled_.size() - rest.size());
      if (std::ssize(candidates_) == options_.most_piece_characters) break;
    }
    search_.find(candidates_);

    std::size_t count = candidates_.size();
    while (count > 0 && !search_.has(count - 1)) --count;
    if (count == 0 && !options_.splits_unknown) return start;
    std::string_view piece = candidates_[count == 0 ? 0 : count - 1];
    const std::int64_t end = start + std::ssize(piece) - std::ssize(prefix);
    if (count == 0 && options_.uses_unknown) piece = spelled_.assign(prefix).append(unknown_);
    tokens_.add({context_.store_text(piece), start, end});
    return end;
  }

  const WordpieceOptions& options_;
  Context& context_;
  TokenRows& tokens_;
  std::string_view unknown_;
  PieceSearch search_;
  BudgetedString spelled_;
  BudgetedVector<std::string_view> candidates_;
};

class WordpieceTokenize final : public Op {
 public:
  explicit WordpieceTokenize(AttrReader& attrs) : options_(attrs) {
    const auto form = attrs.get<std::string>("output_row_partition_type", "row_lengths");
    FL_CHECK(form == "row_lengths" || form == "row_splits",
             "expected an output_row_partition_type of row_lengths or row_splits, found {}",
             ops::quoted(form));
    if (form == "row_lengths") outputs_.row_form = AxisMap::Form::kLengths;
  }

  Types infer(const OperandTypes& in) const override { return outputs_.infer(in[0]); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    outputs_.map_axes(0, map);
  }

  void run(Call& call) const override {
    const auto words = strings_of(call[0], "input_values");
    const Table& table = Object::unwrap<Table>(call[1]);
    FL_CHECK(table.key_dtype() == DType::kString && table.value_dtype() == DType::kInt64 &&
                 table.key_shape().rank() == 0 && table.value_shape().rank() == 0,
             "expected the table '{}' to have one int64 for each string", table.name());
    table.expect_filled();

    TokenRows tokens(call.context());
    PieceSearch whole_words(table, tokens.deadline());
    whole_words.find(words);
    WordCutter cutter(options_, table, call.context(), tokens);
    for (std::size_t i = 0; i < words.size(); ++i) {
      cutter.cut(words[i], whole_words.has(i));
      tokens.end_row();
    }
    tokens.write(outputs_, call);
  }

 private:
  WordpieceOptions options_;
  TokenOutputs outputs_{.texts = 0, .starts = 2, .ends = 3, .rows = 1};
};

const OpFamily kWordpieceFamily{
    "text",
    {define<WordpieceTokenize>("WordpieceTokenizeWithOffsets"_op,
                               {.operands = {"input_values", "vocab_lookup_table"}})}};

}  // namespace
}  // namespace fuseline::ops
