#include <algorithm>
#include <set>

#include "records/examples/reader.h"
#include "records/files/row_source.h"
#include "records/files/tfrecord.h"
#include "records/rows/documents.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

int field_for_records(const Model& model, const Schema& schema) {
  if (const TensorSpec* examples = examples_input(model)) return schema.find(examples->key);
  const std::vector<Field>& fields = schema.fields();
  FL_CHECK(fields.size() == 1 && fields[0].dtype == DType::kString,
           "records are for a model that takes Examples or one string, but this one takes {}",
           schema.listed());
  return 0;
}

std::vector<std::string> names_in(const std::vector<std::string>& sample, RecordFormat format) {
  std::set<std::string_view> names;
  for (const std::string& record : sample) {
    for (const NamedFeature& feature : features_in(record, format)) names.insert(feature.name);
  }
  return {names.begin(), names.end()};
}

// The records reach the model as they are, so a name must be exactly the model's.
void check_names(const std::vector<std::string>& names, const Opening& opening) {
  const Schema schema = Schema::of_features(opening.model.features());
  std::vector<std::string> columns;
  for (const std::string& name : names) {
    const int field = schema.find(name);
    const std::string& wanted = field == Schema::kNone ? name : schema.fields()[field].name;
    FL_CHECK(std::ranges::binary_search(names, wanted),
             "the feature {} looks like a misspelling of '{}'", excerpt(name), wanted);
    if (wanted == name) columns.push_back(name);
  }
  const std::string note = schema.match(columns, opening.options.keep).note;
  if (!note.empty()) opening.note("in its first records there is " + note);
}

}  // namespace

RowSource open_tfrecord(Opening& opening) {
  const auto schema = std::make_shared<const Schema>(Schema::of_inputs(opening.model));
  const int field = field_for_records(opening.model, *schema);
  const Splitter next = [&file = opening.file] {
    const std::optional<std::string_view> bytes = next_tfrecord(file.input);
    return bytes ? std::optional(Record{*bytes, file.line++}) : std::nullopt;
  };
  const std::vector<std::string>& keep = opening.options.keep;
  const RecordFormat format = record_format(opening.model);
  if (const auto names = names_in(sample_of(opening.file, next), format); !names.empty()) {
    if (!opening.model.features().empty()) check_names(names, opening);
    kept_columns(opening.options, names);
  }

  const auto make_parser = [field, format, &keep](Clues& /*clues*/) -> RowParser {
    return [field, format, names = NameIndex(keep)](const Record& record, Rows& rows,
                                                    std::span<KeptCell> kept) mutable {
      rows.column(field).add_text(record.bytes);
      rows.column(field).end_cell();
      rows.resize(rows.size() + 1);
      if (kept.empty()) return;
      for (const NamedFeature& feature : features_in(record.bytes, format)) {
        const std::optional<std::size_t> place = names.find(feature.name);
        const Tensor values = place ? values_of(feature) : Tensor();
        if (values.size() > 0)
          kept[*place] = kept_cell(values.size() == 1 ? values.reshaped({}) : values);
      }
    };
  };
  return {schema, next, make_parser};
}

}  // namespace fuseline::records
