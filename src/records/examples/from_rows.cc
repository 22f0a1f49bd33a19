#include "records/examples/from_rows.h"

#include "base/list_formats.h"
#include "core/check.h"
#include "records/examples/lists.h"

namespace fuseline::records {
namespace {

// Those at [first, first + count) in a column. They may lie in `floats` or `strings`.
FeatureValues values_at(const Column& column, std::int64_t first, std::int64_t count,
                        std::vector<float>& floats, std::vector<std::string_view>& strings) {
  if (column.field().dtype == DType::kString) {
    strings.clear();
    for (std::int64_t i = first; i < first + count; ++i) strings.push_back(column.text(i));
    return strings;
  }
  if (!is_floating(column.field().dtype)) return column.integers().subspan(first, count);
  floats.assign(column.floats().begin() + first, column.floats().begin() + first + count);
  return floats;
}

// How many values a cell has for one of its steps or documents.
std::int64_t count_in_step(const Column& column, std::int64_t row, std::int64_t step) {
  const std::span<const std::int64_t> sizes = column.sizes(row);
  return column.field().is_ragged ? sizes[step + 1] : column.value_count(row) / sizes[0];
}

}  // namespace

void RowSerializer::append(const Rows& rows, std::int64_t row, std::string& out) {
  if (holds_documents(rows.schema().record_format())) return append_documents(rows, row, out);
  for (const Column& column : rows.columns()) {
    if (column.is_missing(row)) continue;
    FL_CHECK(column.field().kind != Field::Kind::kOtherFeature,
             "'{}' is misplaced: a query's own features go in the context, and only those",
             column.field().name);
    if (column.field().kind != Field::Kind::kFeatureList) continue;
    const FeatureValues values =
        values_at(column, column.first_value(row), column.value_count(row), floats_, strings_);
    steps_.clear();
    for (std::int64_t step = 0, first = 0; step < column.sizes(row)[0]; ++step) {
      const std::int64_t count = count_in_step(column, row, step);
      steps_.push_back(
          std::visit([&](auto all) { return FeatureValues(all.subspan(first, count)); }, values));
      first += count;
    }
    writer_.add_feature_list(column.field().name, steps_);
  }
  append_example(rows, row, Field::Kind::kFeature, out);
}

void RowSerializer::append_example(const Rows& rows, std::int64_t row, Field::Kind kind,
                                   std::string& out) {
  for (const Column& column : rows.columns()) {
    if (column.field().kind != kind || column.is_missing(row)) continue;
    writer_.add_feature(column.field().name, values_at(column, column.first_value(row),
                                                       column.value_count(row), floats_, strings_));
  }
  writer_.finish(out);
}

void RowSerializer::append_documents(const Rows& rows, std::int64_t row, std::string& out) {
  struct Cursor {
    const Column* column;
    std::int64_t next_value;
  };
  std::vector<Cursor> cursors;
  std::int64_t count = 0;
  for (const Column& column : rows.columns()) {
    if (column.field().kind != Field::Kind::kDocumentsFeature || column.is_missing(row)) continue;
    const std::int64_t length = column.sizes(row)[0];
    FL_CHECK(cursors.empty() || length == count, "'{}' is given for {} documents, but '{}' for {}",
             column.field().name, length, cursors[0].column->field().name, count);
    count = length;
    cursors.push_back({&column, column.first_value(row)});
  }

  std::vector<std::string> documents(count);
  for (std::int64_t document = 0; document < count; ++document) {
    for (auto& [column, next_value] : cursors) {
      const std::int64_t values = count_in_step(*column, row, document);
      writer_.add_feature(column->field().name,
                          values_at(*column, next_value, values, floats_, strings_));
      next_value += values;
    }
    writer_.finish(documents[document]);
  }
  std::string context;
  append_example(rows, row, Field::Kind::kFeature, context);
  strings_.assign(documents.begin(), documents.end());
  append_list(rows.schema().record_format(), context, strings_, out);
}

}  // namespace fuseline::records
