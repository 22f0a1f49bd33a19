#include <algorithm>
#include <set>

#include "base/decimal.h"
#include "records/files/csv_header.h"
#include "records/files/text_cells.h"
#include "records/rows/list_text.h"
#include "records/rows/numbers.h"
#include "records/rows/scorer.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

struct CsvColumn {
  int field = Schema::kNone;
  NumberStyle style{};
  std::string_view list_marks{};  // Those in its numbers that may also be list separators.
  // Of one that is not read, whether it holds numbers alone. Absent until it shows a value.
  std::optional<bool> has_numbers{};
};

// All that is known of a file once its first rows have been seen.
struct CsvTable : CsvHeader {
  std::shared_ptr<const Schema> schema{};
  std::vector<CsvColumn> columns{};           // Up to the last that has a name.
  std::map<std::string, bool> plain_names{};  // Of the columns and fields; true for a field.
  std::vector<std::size_t> kept{};
  std::size_t row_width = 0;  // More than the header's if every row ends in a delimiter.
};

Splitter records_of(InputFile& file, const CsvSyntax& syntax) {
  return [&file, syntax]() -> std::optional<Record> {
    if (file.input.peek(1).empty()) return std::nullopt;
    const std::int64_t line = file.line;
    const std::size_t size = csv_record_size(file.input, syntax);
    const std::string_view text = file.take(size + 1).substr(0, size);
    return Record{text.substr(text.starts_with("\uFEFF") ? 3 : 0), line};  // As cat leaves it.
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

// Whether the cells name half of the columns that are read, or are mostly names of columns.
bool is_like_header(const CsvTable& table, std::span<const std::string_view> cells) {
  std::set<std::string> names;
  std::size_t fields = 0;
  std::size_t others = 0;
  for (const std::string_view cell : cells) {
    if (cell.empty()) continue;
    const auto known = table.plain_names.find(cell.size() > kLongestName ? "" : plain_name(cell));
    if (known == table.plain_names.end()) {
      if (parse_double(cell)) return false;
      ++others;
    } else if (names.insert(known->first).second && known->second) {
      ++fields;
    }
  }
  const auto unread = std::ranges::count(table.columns, Schema::kNone, &CsvColumn::field);
  return 2 * fields + unread >= table.columns.size() ||
         (names.size() > 1 && names.size() >= others);
}

// Concatenated files repeat their header. Throws for a line that may be a header or a row.
bool is_header_again(const CsvTable& table, std::span<const std::string_view> cells,
                     Treatment treatment, std::int64_t line) {
  // A file of one column has no delimiter, but the next file may have one.
  CsvCells wider;
  const std::size_t end =
      table.names.size() > 1 ? cells[0].size() : cells[0].find_first_of(",;\t|");
  if (end < cells[0].size() && cells[0].find(' ') == std::string_view::npos &&
      wider.split(cells[0], {.delimiter = cells[0][end]}) && !wider.cells().back().empty())
    cells = wider.cells();
  if (treatment == Treatment::kScore || !is_like_header(table, cells)) return false;
  while (trimmed(cells.back()).empty()) cells = cells.first(cells.size() - 1);
  const auto names = std::span(table.names).first(table.columns.size());
  if (!std::ranges::equal(cells, names, {}, plain_name, plain_name)) {
    throw LineError(line,
                    "this looks like a header with other columns, or in another order; give the "
                    "files to --input one by one, or say --repeated-headers score if it is a row");
  }
  // One name is also a text that a row may hold, unless rows have more, such as pandas' index.
  if (treatment == Treatment::kSkip || std::ranges::count(names, "") + 1 < std::ssize(names) ||
      table.columns[0].has_numbers.has_value() ||
      table.schema->fields()[table.columns.back().field].dtype != DType::kString)
    return true;
  throw LineError(line, "this may be the header again; say --repeated-headers skip or score");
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
    if (cells.split(record->bytes, table.syntax) &&
        is_header_again(table, cells.cells(), opening.options.repeated_headers, record->line))
      return record;  // They ended one of several concatenated files.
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
  const auto fits = [&](const std::string& record) { return cells.split(record, syntax); };
  std::vector<std::string> standard = sample_of(file, records_of(file, syntax));
  if (std::ranges::all_of(standard, fits)) return standard;
  syntax.escapes_quotes = true;
  std::vector<std::string> escaped = sample_of(file, records_of(file, syntax));
  syntax.escapes_quotes = std::ranges::all_of(escaped, fits);
  return syntax.escapes_quotes ? escaped : standard;
}

// A column's own numbers say most about its decimal mark, and the other columns' come next.
void learn_from(const std::vector<std::string>& sample, const ReadOptions& options,
                CsvTable& table) {
  using Basis = NumberStyle::Basis;
  const std::string_view separator = options.list_separator;
  std::vector<int> comma_votes(table.columns.size());
  const auto vote_of = [](char mark) { return mark == ',' ? 1 : mark == '.' ? -1 : 0; };
  bool has_bare_point = false;  // Among commas, it outweighs another column's "1,2".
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
        if (!column.has_numbers.value_or(true) || cell == table.names[i] ||
            stands_for_no_number(cell, DType::kInt64))
          continue;
        column.has_numbers = is_number(cell);
        comma_votes[i] = is_number(cell) ? comma_votes[i] + vote_of(decimal_mark_in(cell, "")) : 0;
        continue;
      }
      const Field& field = table.schema->fields()[column.field];
      if (!is_numeric(field.dtype)) continue;
      const char mark = decimal_mark_in(cell, field.takes_lists() ? separator : "");
      comma_votes[i] += vote_of(mark);
      has_bare_point |= table.syntax.delimiter == ',' && cell.find('.') != std::string_view::npos;
      has_decimal_commas |= mark == ',' && !field.takes_lists();
    }
  }
  const bool has_commas = std::ranges::max(comma_votes) > 0;
  const bool has_points = std::ranges::min(comma_votes) < 0 || (has_commas && has_bare_point);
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

  void operator()(const Record& record, Rows& rows, std::span<KeptCell> kept) {
    const bool is_closed = split_.split(record.bytes, table_.syntax);
    const std::vector<std::string_view>& cells = split_.cells();
    FL_CHECK(is_closed,
             "column {}: its opening quote is never closed, or text follows the closing one; a "
             "quote within quotes is written twice",
             cells.size() < table_.names.size() ? excerpt(table_.names[cells.size()])
                                                : std::to_string(cells.size() + 1));
    if (is_header_again(table_, cells, opening_.options.repeated_headers, record.line)) return;
    expect_width();
    expect_no_bare_list();
    add_row(rows, clues_);
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (const std::size_t place = table_.kept[i]; place < cells.size() && !cells[place].empty())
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
        if (column.has_numbers.value_or(false)) note_unread_number(cell, clues);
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
      if (column.list_marks.empty()) continue;
      const std::string_view cell = trimmed(split_.cells()[i]);
      const char* mark = std::ranges::find_first_of(cell, column.list_marks);
      if (mark == cell.end() || takes_one_.contains(i) ||
          spells_list(cell, table_.schema->fields()[column.field]))
        continue;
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
    table->kept = kept_columns(opening.options, names);
    if (!match.note.empty()) opening.note(match.note);
  } catch (const Error& error) {
    throw LineError(table->line, "{}", error.what());
  }
  while (names[table->columns.size() - 1].empty()) table->columns.pop_back();
  for (const std::string& name : names) table->plain_names[plain_name(name)] = false;
  for (auto& field : table->schema->fields()) table->plain_names[plain_name(field.name)] = true;
  table->plain_names.erase("");
  learn_from(sample_under(table->syntax, opening.file), opening.options, *table);
  return {
      table->schema, without_empty_rows(opening, *table),
      [table, &opening](Clues& clues) -> RowParser { return CsvParser(*table, opening, clues); }};
}

}  // namespace fuseline::records
