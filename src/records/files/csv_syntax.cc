#include "records/files/csv_syntax.h"

#include <algorithm>

#include "records/files/row_source.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool starts_cell(std::string_view record, std::size_t quote, const CsvSyntax& syntax) {
  while (syntax.is_padded && quote > 0 && record[quote - 1] == ' ') --quote;
  return quote == 0 || record[quote - 1] == syntax.delimiter;
}

std::size_t closing_quote(std::string_view text, std::size_t opening, const CsvSyntax& syntax) {
  for (std::size_t next = opening + 1;; next += 2) {
    next = syntax.escapes_quotes ? text.find_first_of("\"\\", next) : text.find('"', next);
    if (next == kNowhere || (text[next] == '"' && !text.substr(next + 1).starts_with('"')))
      return next;
  }
}

// Where the cell ends that this quote closes, or nowhere if there is more to it.
std::size_t end_after(std::string_view text, std::size_t closing, const CsvSyntax& syntax) {
  if (closing == kNowhere) return kNowhere;
  const std::size_t end = std::min(text.find_first_not_of(" \r", closing + 1), text.size());
  return end == text.size() || text[end] == syntax.delimiter || text[end] == '\n' ? end : kNowhere;
}

// In TSV with no quoting, one row's stray quote may seem to be closed by a later row's. A cell that
// really spans lines does not leave a whole row on both its first line and its last.
bool joins_whole_rows(std::string_view lines, const CsvSyntax& syntax) {
  const auto is_whole = [&](std::string_view line) {
    return std::ranges::count(line, '\t') + 1 == syntax.width;
  };
  return syntax.delimiter == '\t' && is_whole(lines.substr(0, lines.find('\n'))) &&
         is_whole(lines.substr(lines.rfind('\n') + 1));
}

}  // namespace

std::size_t csv_record_size(Input& input, const CsvSyntax& syntax) {
  std::size_t size = find_line_end(input, 0);
  for (std::size_t next = 0;;) {
    std::string_view text = input.peek(0);
    const std::size_t quote = text.substr(0, size).find('"', next);
    if (quote == kNowhere) return size;
    next = quote + 1;
    if (!starts_cell(text, quote, syntax)) continue;

    std::size_t end = kNowhere;
    for (bool is_all = false;;) {
      const std::size_t closing = closing_quote(text, quote, syntax);
      end = end_after(text, closing, syntax);
      if ((closing != kNowhere && end != text.size()) || is_all || text.size() > kMostRowBytes)
        break;
      const std::size_t wanted = 2 * text.size();
      text = input.peek(wanted);
      is_all = text.size() < wanted;
    }
    if (end == kNowhere) continue;
    if (end > size) {
      const std::size_t longer = find_line_end(input, end);
      if (joins_whole_rows(input.peek(0).substr(0, longer), syntax)) continue;
      size = longer;
    }
    next = end;
  }
}

bool CsvCells::split(std::string_view record, const CsvSyntax& syntax) {
  has_crlf_ = record.ends_with('\r');
  while (record.ends_with('\r')) record.remove_suffix(1);
  cells_.clear();
  storage_.clear();
  storage_.reserve(record.size());  // So that views into it stay valid.
  for (std::size_t start = 0; start <= record.size();) {
    while (syntax.is_padded && start < record.size() && record[start] == ' ') ++start;
    if (start < record.size() && record[start] == '"') {
      const std::size_t closing = closing_quote(record, start, syntax);
      if (const std::size_t end = end_after(record, closing, syntax); end != kNowhere) {
        cells_.push_back(unescaped(record.substr(start + 1, closing - start - 1), syntax));
        start = end + 1;
        continue;
      }
      // Many programs write TSV with no quoting at all.
      if (syntax.delimiter != '\t') return false;
    }
    std::size_t end = start;
    while (end < record.size() && record[end] != syntax.delimiter) ++end;
    const std::string_view cell = record.substr(start, end - start);
    cells_.push_back(syntax.is_padded ? trimmed(cell) : cell);
    start = end + 1;
  }
  return true;
}

bool CsvCells::are_blank() const {
  return std::ranges::all_of(cells_, [](std::string_view cell) { return trimmed(cell).empty(); });
}

// A line break in a cell is LF, whichever the file has.
std::string_view CsvCells::unescaped(std::string_view quoted, const CsvSyntax& syntax) {
  const auto is_special = [&](char c) {
    return c == '"' || c == '\r' || (c == '\\' && syntax.escapes_quotes);
  };
  if (std::ranges::none_of(quoted, is_special)) return quoted;
  const std::size_t start = storage_.size();
  for (std::size_t i = 0; i < quoted.size(); ++i) {
    const std::string_view pair = quoted.substr(i, 2);
    const bool is_escape = syntax.escapes_quotes && (pair == "\\\"" || pair == "\\\\");
    if (pair == "\"\"" || is_escape || (has_crlf_ && pair == "\r\n")) ++i;
    storage_ += quoted[i];
  }
  return std::string_view(storage_).substr(start);
}

}  // namespace fuseline::records
