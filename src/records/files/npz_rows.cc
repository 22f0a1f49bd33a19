#include <algorithm>

#include "core/tensor_values.h"
#include "records/files/row_source.h"
#include "records/inputs.h"
#include "records/npz.h"
#include "records/rows/list_text.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

Tensor row_of(const Tensor& array, std::int64_t row) {
  const Shape shape = array.shape().slice(1, array.rank());
  return array.view(row * shape.element_count(), shape);
}

void add_cell(const Tensor& cell, Column& column) {
  if (cell.rank() > 0) {
    column.begin_list();
    for (std::int64_t i = 0; i < cell.dim(0); ++i) add_cell(row_of(cell, i), column);
    return column.end_list();
  }
  const DType dtype = cell.dtype();
  if (dtype == DType::kString) return add_text_or_list(cell.item<std::string_view>(), column);
  if (dtype == DType::kUInt64) return column.add_unsigned(cell.item<std::uint64_t>());
  if (is_floating(dtype)) return column.add_float(to_doubles(cell)[0], dtype);
  column.add_integer(to_int(cell));
}

// A model that keeps state may take just one frame in a call, and then the arrays hold many.
bool holds_frames(const NamedArrays& arrays, const Model& model) {
  return model.stateful() && std::ranges::any_of(arrays, [&](const auto& named) {
           const TensorSpec* input = find_input(model.inputs(), named.first);
           return input != nullptr && named.second.rank() > 0 &&
                  !is_compatible(input->shape, named.second.shape());
         });
}

}  // namespace

RowsOrTensors open_npz(Opening& opening) {
  const NamedArrays arrays = read_npz(opening.file.input.peek(std::string_view::npos));
  const ReadOptions& options = opening.options;
  std::vector<std::string> names;
  names.reserve(arrays.size());
  for (const auto& [name, array] : arrays) names.push_back(name);
  const auto schema = std::make_shared<const Schema>(Schema::of(opening.model, names));
  if (!schema->examples() && options.keep.empty() && options.paths.size() == 1 &&
      !holds_frames(arrays, opening.model))
    return as_inputs(arrays, opening.model.inputs());

  // The arrays are the columns of a table, with a row for each place on their first axis.
  const ColumnMatch match = schema->match(names, options.keep);
  if (!match.note.empty()) opening.note(match.note);
  const std::vector<std::size_t> places = kept_columns(options, names);
  std::optional<std::int64_t> count;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const auto& [name, array] = arrays[i];
    if (match.fields[i] == Schema::kNone && std::ranges::count(places, i) == 0) continue;
    FL_CHECK(array.rank() > 0 && array.dim(0) == count.value_or(array.dim(0)),
             "expected arrays with one number of rows, found that {} has the shape {}",
             excerpt(name), array.shape());
    count = array.dim(0);
  }
  const Splitter next = [&line = opening.file.line, count = *count] {
    return line <= count ? std::optional(Record{"", line++}) : std::nullopt;
  };
  const RowParser parser = [=](const Record& record, Rows& rows, std::span<KeptCell> kept) {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (match.fields[i] == Schema::kNone) continue;
      Column& column = rows.column(match.fields[i]);
      try {
        add_cell(row_of(arrays[i].second, record.line - 1), column);
        column.end_cell();
      } catch (const Error& error) {
        rethrow_at(error, "column " + excerpt(arrays[i].first));
      }
    }
    rows.resize(rows.size() + 1);
    for (std::size_t i = 0; i < kept.size(); ++i)
      kept[i] = kept_cell(row_of(arrays[places[i]].second, record.line - 1));
  };
  return RowSource{schema, next,
                   [parser](Clues& /*clues*/) -> RowParser { return std::cref(parser); }};
}

}  // namespace fuseline::records
