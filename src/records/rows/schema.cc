#include "records/rows/schema.h"

#include <algorithm>
#include <utility>

#include "base/list_formats.h"
#include "core/check.h"
#include "records/inputs.h"
#include "records/rows/names.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

using Kind = Field::Kind;

Field dense_field(const TensorSpec& input) {
  Field field{.name = input.key,
              .dtype = input.dtype,
              .shape = input.shape,
              .is_optional = input.default_value.defined(),
              .inputs = {input}};
  if (!field.shape) return field;
  if (field.shape->empty() || field.shape->front() > 1 || field.shape->front() == 0) {
    field.kind = Kind::kWholeInput;
  } else {
    field.shape->erase(field.shape->begin());
  }
  return field;
}

// The size on an axis, where it is declared.
std::int64_t declared_size(const TensorSpec& input, std::size_t axis) {
  return input.shape && axis < input.shape->size() ? (*input.shape)[axis] : -1;
}

Field composite_field(const CompositeSpec& composite, std::span<const TensorSpec> inputs) {
  Field field{.name = composite.key, .is_ragged = true};
  for (const std::string& part : composite.parts) field.inputs.push_back(input_named(inputs, part));
  if (composite.kind == CompositeSpec::Kind::kSparse) {
    const std::int64_t rank = std::max(
        {declared_size(field.inputs[0], 1), declared_size(field.inputs[2], 0), std::int64_t{2}});
    constexpr std::int64_t kHighestSparseRank = 254;
    FL_CHECK(rank <= kHighestSparseRank, "input '{}': a sparse tensor cannot have {} axes",
             composite.key, rank);
    field.kind = Kind::kSparseInput;
    field.dtype = field.inputs[1].dtype;
    field.shape.emplace(rank - 1, -1);
    return field;
  }
  const TensorSpec& values = field.inputs[0];
  field.kind = Kind::kRaggedInput;
  field.dtype = values.dtype;
  field.shape.emplace(field.inputs.size() - 1, -1);
  for (std::size_t axis = 1; values.shape && axis < values.shape->size(); ++axis) {
    field.shape->push_back((*values.shape)[axis]);
  }
  return field;
}

std::vector<Field> input_fields(const Model& model) {
  std::vector<Field> fields;
  std::vector<std::string> parts;
  for (const CompositeSpec& composite : model.signature().composite_inputs) {
    fields.push_back(composite_field(composite, model.inputs()));
    parts.insert(parts.end(), composite.parts.begin(), composite.parts.end());
  }
  for (const TensorSpec& input : model.inputs()) {
    if (std::ranges::find(parts, input.key) == parts.end()) fields.push_back(dense_field(input));
  }
  return fields;
}

Field feature_field(const FeatureSpec& feature) {
  const std::int64_t open_sizes = feature.shape ? std::ranges::count(*feature.shape, -1) : 1;
  const Kind list_kind =
      holds_documents(feature.record) ? Kind::kDocumentsFeature : Kind::kFeatureList;
  // The model pads such a feature of its documents, so they may differ in length.
  const bool is_padded = feature.in_sequence && open_sizes == 2 && feature.shape->size() == 2;
  return {.name = feature.name,
          .kind = feature.in_sequence ? list_kind : Kind::kFeature,
          .dtype = feature.dtype,
          .shape = feature.shape,
          .is_ragged = feature.kind != FeatureSpec::Kind::kDense || is_padded,
          .is_optional = open_sizes > 0 || feature.default_value.defined(),
          .record = feature.record};
}

std::vector<Field> feature_fields(std::span<const FeatureSpec> features) {
  std::vector<Field> fields;
  fields.reserve(features.size());
  for (const FeatureSpec& feature : features) fields.push_back(feature_field(feature));
  return fields;
}

// For one of the Examples in a list: a document's, or the context's.
std::vector<Field> inner_fields(const Model& model, bool of_document) {
  std::vector<Field> fields;
  for (FeatureSpec feature : model.features()) {
    if (!holds_documents(feature.record)) continue;
    const bool is_own = feature.in_sequence == of_document;
    // Where the query and its documents each have a feature of one name, it means this one's own.
    if (!is_own && std::ranges::count(model.features(), feature.name, &FeatureSpec::name) > 1)
      continue;
    if (std::exchange(feature.in_sequence, false)) feature.shape->erase(feature.shape->begin());
    feature.record = RecordFormat::kExample;
    Field& field = fields.emplace_back(feature_field(feature));
    if (is_own) continue;
    field.kind = Kind::kOtherFeature;
    field.is_optional = true;
  }
  return fields;
}

}  // namespace

bool Field::takes_lists() const {
  return !shape || std::ranges::any_of(*shape, [](std::int64_t size) { return size != 1; });
}

const TensorSpec* examples_input(const Model& model) {
  if (model.features().empty()) return nullptr;
  std::vector<const TensorSpec*> strings;
  for (const TensorSpec& input : model.inputs()) {
    if (input.dtype == DType::kString) strings.push_back(&input);
  }
  if (strings.size() > 1) {
    std::erase_if(strings, [](const TensorSpec* input) { return input->default_value.defined(); });
  }
  return strings.size() == 1 ? strings[0] : nullptr;
}

Schema::Schema(std::vector<Field> fields, std::optional<Field> examples)
    : fields_(std::move(fields)), examples_(std::move(examples)) {
  for (int i = 0; i < fields_.size(); ++i) {
    record_format_ = std::max(record_format_, fields_[i].record);
    by_name_.emplace(fields_[i].name, i);
    const auto [entry, is_new] = by_plain_name_.emplace(plain_name(fields_[i].name), i);
    if (!is_new) entry->second = kNone;
  }
}

Schema Schema::of(const Model& model) {
  const TensorSpec* examples = examples_input(model);
  if (examples == nullptr) return of_inputs(model);
  std::vector<Field> fields = feature_fields(model.features());
  for (Field& field : input_fields(model)) {
    if (field.name != examples->key) fields.push_back(std::move(field));
  }
  return {std::move(fields), dense_field(*examples)};
}

Schema Schema::all_optional() const {
  std::vector<Field> fields = fields_;
  for (Field& field : fields) field.is_optional = true;
  return {std::move(fields), examples_};
}

Schema Schema::of(const Model& model, std::span<const std::string> columns) {
  Schema schema = of(model);
  if (!schema.examples_) return schema;
  const std::string input = plain_name(schema.examples_->name);
  bool has_records = false;
  for (const std::string& column : columns) {
    const int field = schema.find(column);
    if (field != kNone && schema.fields_[field].inputs.empty()) return schema;
    has_records |= plain_name(column) == input;
  }
  return has_records ? of_inputs(model) : schema;
}

Schema Schema::of_inputs(const Model& model) { return {input_fields(model), std::nullopt}; }

Schema Schema::of_features(std::span<const FeatureSpec> features) {
  return {feature_fields(features), std::nullopt};
}

Schema Schema::of_documents(const Model& model) {
  return {inner_fields(model, true), std::nullopt};
}

Schema Schema::of_context(const Model& model) { return {inner_fields(model, false), std::nullopt}; }

int Schema::find(std::string_view column) const {
  if (const auto exact = by_name_.find(column); exact != by_name_.end()) return exact->second;
  if (const auto bare = by_name_.find(trimmed(column)); bare != by_name_.end()) return bare->second;
  const auto plain = by_plain_name_.find(plain_name(column));
  return plain != by_plain_name_.end() ? plain->second : kNone;
}

std::vector<int> Schema::resembling(std::string_view column) const {
  // "Fare (cents)" may or may not be the model's "fare".
  const std::string plain = plain_name(column.substr(0, column.find_first_of("([", 1)));
  std::vector<int> near;
  for (const auto& [name, field] : by_plain_name_) {
    if (!is_misspelling(plain, name)) continue;
    if (field != kNone) near.push_back(field);
    for (int i = 0; field == kNone && i < fields_.size(); ++i) {
      if (plain_name(fields_[i].name) == name) near.push_back(i);
    }
  }
  return near;
}

ColumnMatch Schema::match(std::span<const std::string> columns,
                          std::span<const std::string> deliberate) const {
  ColumnMatch match;
  std::vector<const std::string*> column_of(fields_.size());
  std::vector<std::string> spare;
  for (const std::string& column : columns) {
    const int field = match.fields.emplace_back(find(column));
    if (field == kNone) {
      if (!trimmed(column).empty() && !find_name(deliberate, column)) spare.push_back(column);
      continue;
    }
    FL_CHECK(column_of[field] == nullptr, "the columns {} and {} both stand for '{}'",
             excerpt(*column_of[field]), excerpt(column), fields_[field].name);
    column_of[field] = &column;
  }
  for (const std::string& column : spare) {
    for (const int field : resembling(column)) {
      FL_CHECK(column_of[field] != nullptr,
               "the column {} looks like a misspelling of '{}', which has no column; rename it, or "
               "keep it if it is something else",
               excerpt(column), fields_[field].name);
    }
  }

  std::vector<std::string> required;
  std::vector<std::string> optional;
  for (int i = 0; i < fields_.size(); ++i) {
    if (column_of[i] == nullptr)
      (fields_[i].is_optional ? optional : required).push_back(fields_[i].name);
  }
  FL_CHECK(required.size() + optional.size() < fields_.size(),
           "expected columns that the model reads ({}), found {}", listed(),
           records::listed(columns));
  const std::string unused = spare.empty() ? "" : "; it does not read " + records::listed(spare);
  FL_CHECK(required.empty(), "no column for {}, which the model needs{}", records::listed(required),
           unused);
  if (!optional.empty()) {
    match.note = fmt::format("no column for {}, which the model takes as missing{}",
                             records::listed(optional), unused);
  }
  return match;
}

std::string Schema::listed() const {
  std::vector<std::string> names;
  names.reserve(fields_.size());
  for (const Field& field : fields_) names.push_back(field.name);
  return records::listed(names);
}

}  // namespace fuseline::records
