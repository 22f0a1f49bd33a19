#include "records/files/csv_header.h"

#include <algorithm>
#include <tuple>

#include "records/files/text_cells.h"
#include "records/rows/numbers.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// A line that may be the header.
struct Candidate {
  CsvHeader header{};
  std::size_t size = 0;
  std::int64_t named = -1;  // How many of its cells name a field.
  std::int64_t filled = 0;
  bool is_prose = false;  // A space follows the delimiter, as in "Orders, by city".

  // Text in the first cell alone may be a title, even if it is the name of a field.
  bool is_like_title() const { return filled == 1 && !header.names[0].empty(); }
  auto rank() const { return std::tuple(named, named > 0 && !is_like_title(), filled > 0); }
};

// Excel reads, and some programs write, a first line such as "sep=;".
std::string delimiters_of(InputFile& file) {
  const std::size_t size = find_line_end(file.input, 0);
  std::string line(file.input.peek(0).substr(0, size));
  std::erase_if(line, [](char c) { return c == '"' || c == '\r'; });
  if (line.size() != 5 || !equals_ignoring_case(line.substr(0, 4), "sep="))
    return file.format == Format::kTsv ? "\t,;|" : ",;\t|";
  file.take(size + 1);
  return line.substr(4);
}

// The next line, split so that it names most fields, or else has most cells.
Candidate next_candidate(InputFile& file, std::string_view delimiters, const Schema& features,
                         const Schema& inputs) {
  Candidate best{.header = {.line = file.line}, .size = find_line_end(file.input, 0)};
  CsvCells split;
  const std::vector<std::string_view>& cells = split.cells();
  for (const char delimiter : delimiters) {
    CsvSyntax syntax{.delimiter = delimiter, .is_padded = true};
    const std::size_t size = csv_record_size(file.input, syntax);
    const std::string_view record = file.input.peek(0).substr(0, size);
    if (!split.split(record, syntax)) continue;
    const std::int64_t named = std::ranges::count_if(cells, [&](std::string_view cell) {
      return !cell.empty() && cell.size() <= kLongestName &&
             (features.find(cell) != Schema::kNone || inputs.find(cell) != Schema::kNone);
    });
    if (std::pair(named, cells.size()) <= std::pair(best.named, best.header.names.size())) continue;
    best = {{{cells.begin(), cells.end()}, syntax, file.line},
            size,
            named,
            std::ssize(cells) - std::ranges::count(cells, "")};
    split.split(record, {.delimiter = delimiter});
    best.header.syntax.is_padded = !std::ranges::equal(cells, best.header.names);
    best.is_prose = best.filled > 1 && cells[1].starts_with(' ');
  }
  file.take(best.size + 1);
  return best;
}

// A title is a phrase, or a label and its value. `first_row` shows which columns hold numbers.
bool may_be_row(const Candidate& line, const Candidate& header, const Candidate& first_row) {
  const std::vector<std::string>& cells = line.header.names;
  const std::vector<std::string>& below = first_row.header.names;
  if (line.is_like_title() || (line.is_prose && !header.is_prose)) return is_number(cells[0]);
  if (line.filled > 2 || (line.filled >= header.filled && std::ranges::any_of(cells, is_number)))
    return true;
  for (std::size_t i = 0; i < std::min(cells.size(), below.size()); ++i) {
    if (is_number(below[i]) && !is_number(cells[i]) &&
        !stands_for_no_number(cells[i], DType::kInt64))
      return false;
  }
  return std::ssize(cells) >= header.filled && (line.filled == 2 || header.filled <= 2);
}

// Lines above the header are left out, so they must be no rows, and no table of their own.
void expect_title(std::span<const Candidate> above, const Candidate& header,
                  const Candidate& first_row) {
  constexpr std::int64_t kMostTitleLines = 10;
  // In one column of text any line may be a row, so a longer title must be set off by a blank line.
  const bool is_like_rows = header.header.names.size() == 1 && above.back().filled > 0 &&
                            !std::ranges::any_of(first_row.header.names, is_number);
  std::int64_t count = 0;
  const Candidate* named = nullptr;
  for (const Candidate& line : above) {
    if (line.filled == 0) continue;
    const bool is_under_name = named != nullptr && std::ssize(line.header.names) >= named->filled;
    if (line.named > 0 && named == nullptr) named = &line;
    if (++count > (is_like_rows ? 1 : kMostTitleLines) || is_under_name ||
        may_be_row(line, header, first_row) || (line.named > 0 && header.is_prose)) {
      throw LineError(header.header.line,
                      "this line may be the header, but line {} above it may be a row; say where "
                      "the header is with --header-line, or give the files to --input one by one",
                      line.header.line);
    }
  }
}

}  // namespace

CsvHeader read_csv_header(Opening& opening) {
  constexpr std::size_t kMostLines = 100;
  constexpr std::int64_t kNamesThatSuffice = 16;
  InputFile& file = opening.file;
  const Schema features = Schema::of(opening.model);
  const Schema inputs = Schema::of_inputs(opening.model);
  const std::string delimiters = delimiters_of(file);
  const std::optional<std::int64_t> stated = opening.options.header_line;
  while (file.line < stated.value_or(0) && !file.input.peek(1).empty())
    file.take(find_line_end(file.input, 0) + 1);

  std::vector<Candidate> lines;
  file.look_ahead([&] {
    while (lines.size() < (stated ? 1 : kMostLines) && !file.input.peek(1).empty()) {
      const Candidate& last =
          lines.emplace_back(next_candidate(file, delimiters, features, inputs));
      const std::int64_t enough = std::min(std::ssize(features.fields()), kNamesThatSuffice);
      if (last.named >= enough && !last.is_like_title()) break;
    }
  });
  const auto best = std::ranges::max_element(lines, {}, &Candidate::rank);
  FL_CHECK(best != lines.end() && best->filled > 0,
           "expected a header that names columns, found nothing");
  CsvHeader& header = best->header;
  for (const Candidate& line : std::span(lines.begin(), best + 1)) file.take(line.size + 1);
  if (std::any_of(lines.begin(), best, [](const Candidate& line) { return line.filled > 0; })) {
    Candidate first_row;
    file.look_ahead([&] {
      while (first_row.filled == 0 && !file.input.peek(1).empty())
        first_row = next_candidate(file, {&header.syntax.delimiter, 1}, features, inputs);
    });
    expect_title({lines.begin(), best}, *best, first_row);
    opening.note(
        fmt::format("line {} is taken for the header, and all above it is left out", header.line));
  }
  header.syntax.width = header.names.size();
  if (header.names.size() == 1) header.syntax.delimiter = CsvSyntax::kNoDelimiter;
  return header;
}

}  // namespace fuseline::records
