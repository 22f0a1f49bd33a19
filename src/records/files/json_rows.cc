#include <algorithm>
#include <set>

#include "records/files/json_splitter.h"
#include "records/inputs.h"
#include "records/json_reader.h"
#include "records/rows/list_text.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

using Keys = std::vector<std::string>;

// Rows have no header, so the keys of the first ones stand for it.
struct SampledKeys {
  Keys all;         // One for each field, though rows may spell it in several ways.
  Keys deliberate;  // Seen beside each field that it resembles, and so no misspelling of one.
};

SampledKeys keys_in(const std::vector<std::string>& sample, const Schema& schema) {
  SampledKeys keys;
  std::set<std::string> seen;
  std::set<std::string> deliberate;
  Keys last;
  for (const std::string& record : sample) {
    const Keys row = JsonCells::keys_of(record);
    if (std::exchange(last, row) == row) continue;
    const auto is_in_row = [&](int field) {
      return find_name(row, schema.fields()[field].name).has_value();
    };
    for (const std::string& key : row) {
      const int field = schema.find(key);
      if (seen.insert(field == Schema::kNone ? key : schema.fields()[field].name).second)
        keys.all.push_back(key);
      if (field == Schema::kNone && !deliberate.contains(key) &&
          std::ranges::all_of(schema.resembling(key), is_in_row))
        deliberate.insert(keys.deliberate.emplace_back(key));
    }
  }
  return keys;
}

void add_string(Clues& clues, std::string_view text, Column& column) {
  if (!clues.is_missing(text, column.field().dtype)) add_text_or_list(text, column);
}

RowSource object_rows(const Splitter& next, Opening& opening) {
  const ReadOptions& options = opening.options;
  const auto keys = std::make_shared<SampledKeys>(
      keys_in(sample_of(opening.file, next), Schema::of(opening.model)));
  const auto schema = std::make_shared<const Schema>(Schema::of(opening.model, keys->all));
  keys->deliberate.insert(keys->deliberate.end(), options.keep.begin(), options.keep.end());
  // With no keys at all, each row will say what is wrong with it.
  if (!keys->all.empty()) {
    const std::string note = schema->match(keys->all, options.keep).note;
    kept_columns(options, keys->all);
    if (!note.empty()) opening.note("in its first rows there is " + note);
  }
  const auto make_parser = [schema, keys, &options](Clues& clues) -> RowParser {
    const auto cells = std::make_shared<JsonCells>(*schema, keys->deliberate,
                                                   std::bind_front(add_string, std::ref(clues)));
    return [cells, names = NameIndex(options.keep)](const Record& record, Rows& rows,
                                                    std::span<KeptCell> kept) mutable {
      cells->add_row(record.bytes, rows);
      if (!kept.empty()) JsonCells::copy_cells(record.bytes, names, kept);
    };
  };
  return {schema, next, make_parser};
}

// Absent if the object fits the model only as a row.
std::optional<TensorMap> tensors_in(std::string_view object, const Opening& opening) {
  const Model& model = opening.model;
  const Keys keys = JsonCells::keys_of(object);
  const Schema schema = Schema::of(model, keys);
  Rows row(schema);
  const auto is_row = [&] {
    try {
      JsonCells(schema, opening.options.keep, std::bind_front(add_string, Clues{&opening.options}))
          .add_row(object, row);
      return !keys.empty();
    } catch (const Error&) {
      return false;
    }
  };

  if (opening.options.paths.size() > 1 ||
      (!keys.empty() && (schema.examples() || !opening.options.keep.empty()))) {
    // {"age": [1, 2], "city": ["a", "b"]} could be two rows, given by column.
    std::set<std::int64_t> counts;
    for (const Column& column : is_row() ? row.columns() : std::span<const Column>()) {
      if (!column.is_missing(0)) counts.insert(column.value_count(0));
    }
    FL_CHECK(!schema.examples() || counts.size() != 1 || *counts.begin() < 2,
             "its lists may be one row's, or columns of {} rows; write an array with an object for "
             "each row, or say --input-format jsonl if it is one",
             *counts.begin());
    return std::nullopt;
  }
  try {
    TensorMap tensors = read_json_tensors(std::string(object), model.inputs());
    const bool fits = std::ranges::all_of(tensors, [&](const auto& entry) {
      return is_compatible(input_named(model.inputs(), entry.first).shape, entry.second.shape());
    });
    if (fits || !is_row()) return tensors;
  } catch (const Error&) {
    if (!is_row()) throw;
  }
  return std::nullopt;
}

}  // namespace

RowsOrTensors open_json(Opening& opening) {
  const bool may_be_request = Schema::of(opening.model).find("instances") == Schema::kNone &&
                              find_input(opening.model.inputs(), "instances") == nullptr;
  JsonSplitter splitter(opening.file, may_be_request);
  if (const auto object = splitter.sole_object()) {
    opening.file.expect_text(*object);
    if (auto tensors = tensors_in(*object, opening)) return std::move(*tensors);
  }
  return object_rows(splitter, opening);
}

}  // namespace fuseline::records
