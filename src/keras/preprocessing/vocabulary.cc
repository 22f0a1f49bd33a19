#include "keras/preprocessing/vocabulary.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"
#include "core/check.h"
#include "ops/budgeted.h"

namespace fuseline::keras {
namespace {

using Lines = ops::BudgetedVector<std::string_view>;

bool is_same_token(const Datum& a, const Datum& b) {
  if (a.is_text() && b.is_text()) return a.text() == b.text();
  return a.is_number() && b.is_number() && a.integer() == b.integer();
}

Vocabulary listed_vocabulary(const std::vector<Datum>& items, DType dtype,
                             const SpecialTokens& special) {
  bool has_special = std::ssize(items) >= special.count();
  for (std::int64_t i = 0; has_special && i < special.count(); ++i) {
    has_special =
        is_same_token(items[i], i < special.first_unknown_id() ? special.mask : special.unknown);
  }
  const auto own = std::span(items).subspan(has_special ? special.count() : 0);
  if (dtype == DType::kString) {
    Lines tokens;
    for (const Datum& item : own) tokens.push_back(item.text());
    return {Tensor::vector<std::string_view>(tokens), has_special};
  }
  Ints tokens;
  for (const Datum& item : own) tokens.push_back(item.integer());
  return {Tensor::vector<std::int64_t>(tokens), has_special};
}

// Python wrote the file as text: on Windows with CRLF, and in the machine's code page.
Lines lines_of_asset(std::string_view text) {
  FL_CHECK(is_utf8(text),
           "its vocabulary.txt is not UTF-8, and does not say which code page it is in. Load and "
           "save the model again with PYTHONUTF8=1, or convert that file in the archive");
  const std::size_t first_break = text.find('\n');
  const bool is_crlf =
      first_break != std::string_view::npos && text.substr(0, first_break).ends_with('\r');
  const std::string_view separator = is_crlf ? "\r\n" : "\n";
  Lines lines;
  for (std::size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    lines.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  lines.push_back(text);
  return lines;
}

std::int64_t integer_token(std::string_view line) {
  std::int64_t token = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), token);
  FL_CHECK(error == std::errc() && end == line.data() + line.size(),
           "expected integers in its vocabulary.txt, found '{}'", line.substr(0, 40));
  return token;
}

Vocabulary stored_vocabulary(std::string_view text, DType dtype, const SpecialTokens& special) {
  Lines lines = lines_of_asset(text);
  lines.erase(lines.begin(), lines.begin() + std::min(special.count(), std::ssize(lines)));
  // A vocabulary of characters may have the line break itself, which leaves two empty lines.
  const auto line_break = std::ranges::search_n(lines, 2, std::string_view());
  if (!line_break.empty()) *lines.erase(line_break.begin()) = "\n";
  if (dtype == DType::kString) return {Tensor::vector<std::string_view>(lines), true};
  Ints tokens;
  for (const std::string_view line : lines) tokens.push_back(integer_token(line));
  return {Tensor::vector<std::int64_t>(tokens), true};
}

}  // namespace

Vocabulary read_vocabulary(const Call& call, DType dtype, const SpecialTokens& special) {
  const Config& config = call.config();
  config.ignore({"encoding", "has_input_vocabulary", "has_static_table"});
  Vocabulary vocabulary;
  if (const Datum& listed = config.get("vocabulary"); listed.is_list()) {
    vocabulary = listed_vocabulary(listed.items(), dtype, special);
  } else if (const std::optional<std::string> text = call.asset("vocabulary.txt")) {
    vocabulary = stored_vocabulary(*text, dtype, special);
  }
  if (!vocabulary.tokens.defined() || vocabulary.tokens.size() == 0) {
    fail(ErrorCode::kFailedPrecondition,
         "its vocabulary is not in the file. Keras keeps an adapted one only in a .keras file, and "
         "of one in another file only the path. Give the layer its vocabulary as a list, and save "
         "the model again");
  }
  const std::int64_t size = special.count() + vocabulary.tokens.size();
  FL_CHECK(config.integer("vocabulary_size", size) == size,
           "expected a vocabulary of {} tokens, found {}. Keras does not save a token with a line "
           "break in it properly, unless the vocabulary is given as a list",
           config.integer("vocabulary_size"), size);
  return vocabulary;
}

}  // namespace fuseline::keras
