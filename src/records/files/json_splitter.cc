#include "records/files/json_splitter.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/memory_budget.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// How many bytes the pattern takes at the start of the text.
std::optional<std::size_t> match_size(std::string_view text, const char* pattern) {
  re2::StringPiece rest(text.data(), text.size());
  return RE2::Consume(&rest, pattern) ? std::optional(text.size() - rest.size()) : std::nullopt;
}

}  // namespace

JsonSplitter::JsonSplitter(InputFile& file, bool may_be_request)
    : file_(&file), input_(&file.input) {
  const char first = skip_space();
  const std::string_view start = input_->peek(kBytesJudged);
  const auto request = match_size(start, R"(\{\s*"instances"\s*:\s*\[)");
  is_in_request_ = may_be_request && file.format == Format::kJson && request;
  if (first == '[' || is_in_request_) {
    layout_ = Layout::kArray;
    file_->take(is_in_request_ ? *request : 1);
  } else if (file.format == Format::kJsonLines &&
             trimmed(start.substr(0, start.find('\n'))) != "{") {
    layout_ = Layout::kLines;
  }
}

std::optional<std::string_view> JsonSplitter::sole_object() {
  if (layout_ != Layout::kObjects || file_->format != Format::kJson) return std::nullopt;
  // Parsed, "0," takes up to 32 bytes, and a gzipped file can be a thousand times its size.
  const std::size_t most_bytes = std::max<std::size_t>(MemoryBudget::limit() / 16, kMostRowBytes);
  const std::size_t end = value_size(most_bytes, "a JSON object that is read whole");
  const std::string_view ahead = input_->peek(end + kBytesJudged);
  // What follows, unless it is another object, is a fault in this one that its reader will name.
  const bool has_more =
      ahead.size() >= end + kBytesJudged || match_size(ahead.substr(end), R"(\s*,?\s*\{)");
  return has_more ? std::nullopt : std::optional(ahead);
}

char JsonSplitter::skip_space() {
  for (std::string_view ahead = input_->peek(1); !ahead.empty(); ahead = input_->peek(1)) {
    const std::size_t first = ahead.find_first_not_of(" \t\r\n");
    file_->take(std::min(first, ahead.size()));
    if (first != std::string_view::npos) return ahead[first];
  }
  return '\0';
}

// Up to the bracket that closes it, or else to what ends a scalar. At least one byte, if any is
// left.
std::size_t JsonSplitter::value_size(std::size_t most_bytes, std::string_view what) {
  int depth = 0;
  bool is_in_string = false;
  std::string_view ahead;
  for (std::size_t i = 0;; ++i) {
    if (i >= ahead.size()) {
      FL_CHECK(i <= most_bytes, "{} may have {} MiB, but this one goes on", what,
               most_bytes >> 20U);
      ahead = input_->peek(i + 1);
      if (i >= ahead.size()) return ahead.size();
    }
    const char c = ahead[i];
    if (is_in_string) {
      if (c == '\\') ++i;
      is_in_string = c != '"' && c != '\n';
    } else if (c == '"') {
      is_in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && i > 0 && (c == ',' || c == ']' || c == '\n')) {
      return i;
    } else if ((c == '}' || c == ']') && --depth <= 0) {
      return i + 1;
    }
  }
}

std::optional<Record> JsonSplitter::next_line() {
  while (!input_->peek(1).empty()) {
    const std::int64_t line = file_->line;
    std::string_view text = trimmed(file_->take(find_line_end(*input_, 0) + 1));
    if (text.starts_with("\uFEFF")) text.remove_prefix(3);  // Of a concatenated file.
    if (text.ends_with("},")) text.remove_suffix(1);
    if (!text.empty()) return Record{text, line};
  }
  return std::nullopt;
}

std::optional<Record> JsonSplitter::operator()() {
  if (layout_ == Layout::kEnded) return std::nullopt;
  if (layout_ == Layout::kLines) return next_line();
  char first = skip_space();
  if (first == ',') {
    file_->take(1);
    first = skip_space();
  }
  if (layout_ == Layout::kArray && first == ']') {
    end_array();
    return std::nullopt;
  }
  if (input_->peek(1).empty()) {
    FL_CHECK(layout_ != Layout::kArray, "malformed JSON: the array of rows is cut short");
    return std::nullopt;
  }
  const std::int64_t line = file_->line;
  return Record{file_->take(value_size(kMostRowBytes, "a row")), line};
}

void JsonSplitter::end_array() {
  layout_ = Layout::kEnded;
  file_->take(1);
  if (is_in_request_) {
    FL_CHECK(skip_space() == '}', "expected only \"instances\" in the object");
    file_->take(1);
  }
  skip_space();
  FL_CHECK(input_->peek(1).empty(), "expected one array of rows, found more text after it");
}

}  // namespace fuseline::records
