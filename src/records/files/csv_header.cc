#include "records/files/csv_header.h"

#include <algorithm>
#include <tuple>

#include "records/text.h"

namespace fuseline::records {
namespace {

// A line that may be the header.
struct Candidate {
  CsvHeader header{};
  std::size_t size = 0;
  std::int64_t named = -1;  // How many of its cells name a field.
  std::int64_t filled = 0;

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
  constexpr std::size_t kLongestName = 256;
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
  }
  file.take(best.size + 1);
  return best;
}

// Lines above the header are left out, so they must not be a table of their own: one that starts
// with a field's name, or whose last rows are as full as the header.
void expect_no_rows(std::span<const Candidate> above, const Candidate& chosen) {
  for (std::size_t i = 0; i + 1 < above.size(); ++i) {
    const bool is_table = above[i].named > 0 && above[i + 1].filled > 0;
    const bool are_rows = i + 2 == above.size() && chosen.filled > 1 &&
                          above[i].filled == chosen.filled && above[i + 1].filled == chosen.filled;
    if (!is_table && !are_rows) continue;
    throw LineError(chosen.header.line,
                    "this line may be the header, or line {} may be, with rows under it; say which "
                    "with --header-line, or give joined files to --input one by one",
                    above[is_table ? i : 0].header.line);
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
  expect_no_rows({lines.begin(), best}, *best);
  CsvHeader& header = best->header;
  if (std::any_of(lines.begin(), best, [](const Candidate& line) { return line.filled > 0; }))
    opening.note(
        fmt::format("line {} is taken for the header, and all above it is left out", header.line));
  for (const Candidate& line : std::span(lines.begin(), best + 1)) file.take(line.size + 1);
  header.syntax.width = header.names.size();
  if (header.names.size() == 1) header.syntax.delimiter = CsvSyntax::kNoDelimiter;
  return header;
}

}  // namespace fuseline::records
