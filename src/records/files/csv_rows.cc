#include <algorithm>
#include <set>

#include "base/decimal.h"
#include "records/files/csv_header.h"
#include "records/files/text_cells.h"
#include "records/rows/numbers.h"
#include "records/rows/scorer.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

struct CsvColumn {
  int field = Schema::kNone;
  NumberStyle style{};
  std::string_view list_marks{};  // Those in its numbers that may also part the items of a list.
  // Of one that is not read, whether it holds numbers alone. Absent until it shows a value.
  std::optional<bool> has_numbers{};
};

// All that is known of a file once its first rows have been seen.
struct CsvTable : CsvHeader {
  std::shared_ptr<const Schema> schema{};
  std::vector<CsvColumn> columns{};  // Up to the last that has a name.
  std::set<std::string> plain_names{};
  std::vector<std::size_t> kept{};
  std::size_t row_width = 0;  // More than the header's if every row ends in a delimiter.
};

Splitter records_of(InputFile& file, const CsvSyntax& syntax) {
  return [&file, syntax]() -> std::optional<Record> {
    if (file.input.peek(1).empty()) return std::nullopt;
    const std::int64_t line = file.line;
    const std::size_t size = csv_record_size(file.input, syntax);
    return Record{file.take(size + 1).substr(0, size), line};
  };
}

// Whether the model has an answer for the row that `fill` makes.
bool is_scored(const Opening& opening, const Schema& schema,
               const std::function<void(Rows& row)>& fill) {
  Rows row(schema);
  try {
    fill(row);
  } catch (const Error&) {
    return false;
  }
  return Scorer(opening.model).score(row).has(0);
}

// Spreadsheets leave empty rows behind, but a row of missing values is written in the same way: as
// bare delimiters or, where there is one column, as a blank line.
Splitter without_empty_rows(Opening& opening, const CsvTable& table) {
  return [&opening, &table, next = records_of(opening.file, table.syntax), cells = CsvCells(),
          is_harmless = opening.options.empty_rows == Treatment::kSkip]() mutable {
    const bool is_narrow = table.names.size() == 1;
    const char blanks[] = {table.syntax.delimiter, ' ', '\t', '\r', is_narrow ? ' ' : '"'};
    std::optional<Record> record = next();
    std::int64_t first_empty = 0;
    for (; record; record = next()) {
      if (record->bytes.find_first_not_of(blanks, 0, sizeof(blanks)) != std::string_view::npos ||
          !cells.split(record->bytes, table.syntax) || !cells.are_blank())
        break;
      if (!is_narrow && cells.cells().size() == 1) continue;
      if (opening.options.empty_rows == Treatment::kScore) break;
      if (first_empty == 0) first_empty = record->line;
    }
    if (!record || first_empty == 0 || is_harmless) return record;
    if (is_scored(opening, *table.schema, [](Rows& row) { row.resize(1); })) {
      throw LineError(first_empty,
                      "this row is empty, and may be a gap or a row of missing values; say which "
                      "with --empty-rows skip or --empty-rows score");
    }
    opening.note("its empty rows are left out, as the model has no answer for them");
    is_harmless = true;
    return record;
  };
}

// The first records, under the standard syntax unless only Spark's fits them.
std::vector<std::string> sample_under(CsvSyntax& syntax, InputFile& file) {
  CsvCells cells;
  for (const bool escapes_quotes : {false, true}) {
    syntax.escapes_quotes = escapes_quotes;
    std::vector<std::string> sample = sample_of(file, records_of(file, syntax));
    if (std::ranges::all_of(sample, [&](auto& record) { return cells.split(record, syntax); }))
      return sample;
  }
  syntax.escapes_quotes = false;
  return sample_of(file, records_of(file, syntax));
}

// A column's own numbers say most about its decimal mark, and the other columns' come next.
void learn_from(const std::vector<std::string>& sample, const ReadOptions& options,
                CsvTable& table) {
  using Basis = NumberStyle::Basis;
  const std::string_view separator = options.list_separator;
  std::vector<int> comma_votes(table.columns.size());
  bool has_decimal_commas = table.syntax.delimiter == ';';
  CsvCells split;
  const std::vector<std::string_view>& cells = split.cells();
  for (const std::string& record : sample) {
    if (!split.split(record, table.syntax) || split.are_blank() ||
        cells.size() < comma_votes.size())
      continue;
    if (table.row_width == 0 || cells.size() < table.row_width) table.row_width = cells.size();
    for (std::size_t i = 0; i < comma_votes.size(); ++i) {
      CsvColumn& column = table.columns[i];
      const std::string_view cell = trimmed(cells[i]);
      if (column.field == Schema::kNone) {
        if (column.has_numbers.value_or(true) && !stands_for_no_number(cell, DType::kInt64))
          column.has_numbers = parse_double(cell) || decimal_mark_in(cell, "") != '\0';
        continue;
      }
      const Field& field = table.schema->fields()[column.field];
      if (!is_numeric(field.dtype)) continue;
      const char mark = decimal_mark_in(cell, field.takes_lists() ? separator : "");
      comma_votes[i] += mark == ',' ? 1 : mark == '.' ? -1 : 0;
      has_decimal_commas |= mark == ',' && !field.takes_lists();
    }
  }
  const bool has_commas = std::ranges::any_of(comma_votes, [](int votes) { return votes > 0; });
  const bool has_points = std::ranges::any_of(comma_votes, [](int votes) { return votes < 0; });
  NumberStyle of_file{has_commas || table.syntax.delimiter == ';' ? ',' : '.', Basis::kNone};
  if (has_commas != has_points) of_file = {has_commas ? ',' : '.', Basis::kOtherColumns};
  for (std::size_t i = 0; i < comma_votes.size(); ++i) {
    CsvColumn& column = table.columns[i];
    if (column.field == Schema::kNone) continue;
    column.style =
        comma_votes[i] == 0 ? of_file : NumberStyle{comma_votes[i] > 0 ? ',' : '.', Basis::kSeen};
    const Field& field = table.schema->fields()[column.field];
    if (options.decimal_mark) {
      column.style = {*options.decimal_mark, Basis::kStated};
    } else if (is_numeric(field.dtype) && field.takes_lists() && separator.empty()) {
      column.list_marks = has_decimal_commas && is_floating(field.dtype) ? " " : ", ";
    }
  }
}

class CsvParser {
 public:
  CsvParser(const CsvTable& table, const Opening& opening, Clues& clues)
      : table_(table), opening_(opening), clues_(clues) {}

  void operator()(Record record, Rows& rows, std::span<KeptCell> kept) {
    if (record.bytes.starts_with("\uFEFF")) record.bytes.remove_prefix(3);  // Of a joined file.
    const bool is_closed = split_.split(record.bytes, table_.syntax);
    const std::vector<std::string_view>& cells = split_.cells();
    FL_CHECK(is_closed,
             "column {}: its opening quote is never closed, or text follows the closing one; a "
             "quote within quotes is written twice",
             cells.size() < table_.names.size() ? excerpt(table_.names[cells.size()])
                                                : std::to_string(cells.size() + 1));
    if (is_header_again(record.line)) return;
    expect_width();
    expect_no_bare_list();
    add_row(rows, clues_);
    for (std::size_t i = 0; i < kept.size(); ++i) {
      const std::size_t place = table_.kept[i];
      if (place < cells.size() && !cells[place].empty())
        kept[i] = {std::string(cells[place]), false};
    }
  }

 private:
  // The `listed` column is split at `separator`.
  void add_row(Rows& rows, Clues& clues, const CsvColumn* listed = nullptr,
               std::string_view separator = "") const {
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      const CsvColumn& column = table_.columns[i];
      const std::string_view cell = split_.cells()[i];
      if (column.field == Schema::kNone) {
        if (column.has_numbers.value_or(false)) clues.is_missing(cell, DType::kInt64);
        continue;
      }
      try {
        add_text_cell(cell, column.style,
                      &column == listed ? separator : opening_.options.list_separator, clues,
                      rows.column(column.field));
      } catch (const Error& error) {
        rethrow_at(error, "column " + excerpt(table_.names[i]));
      }
    }
    rows.resize(rows.size() + 1);
  }

  // 1,5 is one number where the model, whatever it declares, refuses a list of two.
  void expect_no_bare_list() {
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      const CsvColumn& column = table_.columns[i];
      const auto is_list_mark = [](char c) { return c == ',' || c == ' '; };
      if (column.list_marks.empty() || std::ranges::none_of(split_.cells()[i], is_list_mark))
        continue;
      const std::string_view cell = trimmed(split_.cells()[i]);
      const char* mark = std::ranges::find_first_of(cell, column.list_marks);
      if (mark == cell.end() || cell[0] == '[' || takes_one_.contains(i)) continue;
      Clues unused{clues_.options};
      const auto is_scored_with = [&](std::string_view separator) {
        return is_scored(opening_, *table_.schema,
                         [&](Rows& row) { add_row(row, unused, &column, separator); });
      };
      FL_CHECK(!is_scored_with({mark, 1}),
               "column {}: {} may be one number or a list; say which with --decimal-mark or "
               "--list-separator",
               excerpt(table_.names[i]), excerpt(cell));
      if (is_scored_with("")) takes_one_.insert(i);
    }
  }

  // Files that were joined end to end repeat their header.
  bool is_header_again(std::int64_t line) const {
    const std::vector<std::string_view>& cells = split_.cells();
    const Treatment treatment = opening_.options.repeated_headers;
    if (treatment == Treatment::kScore) return false;
    if (table_.names.size() == 1) {
      if (trimmed(cells[0]) != table_.names[0]) return false;
      const DType dtype = table_.schema->fields()[table_.columns[0].field].dtype;
      if (treatment == Treatment::kSkip || dtype != DType::kString) return true;
      throw LineError(line, "this may be the header again; say --repeated-headers skip or score");
    }
    constexpr std::size_t kLongestName = 256;
    std::set<std::string> names;
    std::size_t others = 0;
    for (const std::string_view cell : cells) {
      if (cell.empty()) continue;
      std::string plain = cell.size() > kLongestName ? "" : plain_name(cell);
      if (table_.plain_names.contains(plain)) {
        names.insert(std::move(plain));
      } else if (parse_double(cell) || ++others > table_.names.size()) {
        return false;
      }
    }
    if (names.size() < 2 || names.size() < others) return false;
    const std::size_t width = table_.columns.size();
    if (others == 0 && cells.size() >= width &&
        std::ranges::equal(std::span(cells).first(width), std::span(table_.names).first(width), {},
                           plain_name, plain_name))
      return true;
    throw LineError(line,
                    "this looks like a header with other columns, or in another order; give joined "
                    "files to --input one by one, or say --repeated-headers score if it is a row");
  }

  void expect_width() const {
    const std::vector<std::string_view>& cells = split_.cells();
    const std::size_t width = table_.names.size();
    FL_CHECK(cells.size() >= table_.columns.size(),
             "expected {} cells, as in the header, found {}; the row ends before column {}", width,
             cells.size(), excerpt(table_.names[cells.size()]));
    const auto is_empty = [](std::string_view cell) { return trimmed(cell).empty(); };
    FL_CHECK(cells.size() <= width || (cells.size() == table_.row_width &&
                                       std::all_of(cells.begin() + width, cells.end(), is_empty)),
             "expected {} cells, as in the header, found {}; a cell that holds a {} needs quotes",
             width, cells.size(),
             table_.syntax.delimiter == '\t' ? "tab" : excerpt({&table_.syntax.delimiter, 1}));
  }

  const CsvTable& table_;
  const Opening& opening_;
  Clues& clues_;
  CsvCells split_;
  std::set<std::size_t> takes_one_;  // Columns for which the model has refused a list.
};

}  // namespace

RowSource open_csv(Opening& opening) {
  const auto table = std::make_shared<CsvTable>(CsvTable{read_csv_header(opening)});
  const std::vector<std::string>& names = table->names;
  table->schema = std::make_shared<const Schema>(Schema::of(opening.model, names));
  try {
    const ColumnMatch match = table->schema->match(names, opening.options.keep);
    for (const int field : match.fields) table->columns.push_back({field});
    table->kept = kept_columns(opening.options.keep, names);
    if (!match.note.empty()) opening.note(match.note);
  } catch (const Error& error) {
    throw LineError(table->line, "{}", error.what());
  }
  while (names[table->columns.size() - 1].empty()) table->columns.pop_back();
  for (const std::string& name : names) table->plain_names.insert(plain_name(name));
  table->plain_names.erase("");
  learn_from(sample_under(table->syntax, opening.file), opening.options, *table);
  return {
      table->schema, without_empty_rows(opening, *table),
      [table, &opening](Clues& clues) -> RowParser { return CsvParser(*table, opening, clues); }};
}

}  // namespace fuseline::records
