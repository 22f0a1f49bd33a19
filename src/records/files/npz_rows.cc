#include <algorithm>

#include "core/tensor_values.h"
#include "records/files/row_source.h"
#include "records/npz.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// Arrays as the columns of a table: a row for each place on their first axis.
struct ArrayTable {
  std::vector<std::string> names;
  std::vector<Tensor> arrays;
  std::vector<int> fields;
  std::vector<std::size_t> kept;
};

Tensor row_of(const Tensor& array, std::int64_t row) {
  const Shape shape = array.shape().slice(1, array.rank());
  return array.view(row * shape.element_count(), shape);
}

void add_cell(const Tensor& cell, Column& column) {
  if (cell.rank() > 0) {
    column.begin_list();
    for (std::int64_t i = 0; i < cell.dim(0); ++i) add_cell(row_of(cell, i), column);
    column.end_list();
  } else if (cell.dtype() == DType::kString) {
    column.add_text(cell.item<std::string_view>());
  } else if (is_floating(cell.dtype())) {
    column.add_float(to_doubles(cell)[0], cell.dtype());
  } else if (cell.dtype() == DType::kUInt64) {
    column.add_unsigned(cell.item<std::uint64_t>());
  } else {
    column.add_integer(to_int(cell));
  }
}

RowSource array_rows(const std::shared_ptr<ArrayTable>& table, std::shared_ptr<const Schema> schema,
                     const Opening& opening) {
  ColumnMatch match = schema->match(table->names, opening.options.keep);
  if (!match.note.empty()) opening.note(match.note);
  table->fields = std::move(match.fields);
  table->kept = kept_columns(opening.options.keep, table->names);
  std::optional<std::int64_t> count;
  for (std::size_t i = 0; i < table->arrays.size(); ++i) {
    const Tensor& array = table->arrays[i];
    if (table->fields[i] == Schema::kNone && std::ranges::count(table->kept, i) == 0) continue;
    FL_CHECK(array.rank() > 0 && array.dim(0) == count.value_or(array.dim(0)),
             "expected arrays with one number of rows, found that {} has the shape {}",
             excerpt(table->names[i]), array.shape());
    count = array.dim(0);
  }

  const Splitter next = [count = *count, given = std::int64_t{0}]() mutable {
    return given < count ? std::optional(Record{"", ++given}) : std::nullopt;
  };
  const auto parser = [table](const Record& record, Rows& rows, std::span<KeptCell> kept) {
    for (std::size_t i = 0; i < table->arrays.size(); ++i) {
      if (table->fields[i] == Schema::kNone) continue;
      Column& column = rows.column(table->fields[i]);
      try {
        add_cell(row_of(table->arrays[i], record.line - 1), column);
        column.end_cell();
      } catch (const Error& error) {
        rethrow_at(error, "column " + excerpt(table->names[i]));
      }
    }
    rows.resize(rows.size() + 1);
    for (std::size_t i = 0; i < kept.size(); ++i)
      kept[i] = kept_cell(row_of(table->arrays[table->kept[i]], record.line - 1));
  };
  return {std::move(schema), next, [parser](Clues& /*clues*/) { return RowParser(parser); }};
}

}  // namespace

RowsOrTensors open_npz(Opening& opening) {
  const NamedArrays arrays = read_npz(opening.file.input.peek(std::string_view::npos));
  const auto table = std::make_shared<ArrayTable>();
  for (const auto& [name, array] : arrays) {
    table->names.push_back(name);
    table->arrays.push_back(array);
  }
  auto schema = std::make_shared<const Schema>(Schema::of(opening.model, table->names));
  if (!schema->examples() && opening.options.keep.empty() && opening.options.paths.size() == 1)
    return as_inputs(arrays, opening.model.inputs());
  return array_rows(table, std::move(schema), opening);
}

}  // namespace fuseline::records
