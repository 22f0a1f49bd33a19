#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/model.h"

namespace fuseline::records {

// What a model takes from one column: an input of its signature, or a feature of its Examples.
struct Field {
  enum class Kind : std::uint8_t {
    kInput,        // Rows are stacked along its first axis.
    kWholeInput,   // It has no axis for rows, as a scalar has none. A cell holds all of it.
    kSparseInput,  // A cell is a list, or nested lists.
    kRaggedInput,
    kFeature,
    kFeatureList,       // Of a SequenceExample. A cell is a list of steps.
    kDocumentsFeature,  // Of a ranking list. A cell is a list, with an item for each document.
    kOtherFeature,      // The context's, in a row that is one document, or the other way round.
  };

  std::string name;
  Kind kind = Kind::kInput;
  DType dtype = DType::kInvalid;
  PartialShape shape{};                          // Of one cell.
  bool is_ragged = false;                        // The lists within a cell may differ in length.
  bool is_optional = false;                      // The model has an answer without it.
  RecordFormat record = RecordFormat::kExample;  // Of a feature.
  // The signature's inputs that it fills: one, or the parts of a sparse or ragged one.
  std::vector<TensorSpec> inputs{};

  // Whether a cell may hold more than one value.
  bool takes_lists() const;
};

// The columns of a table, matched with a model's fields.
struct ColumnMatch {
  std::vector<int> fields;  // For each column its field, or Schema::kNone.
  // Says which optional fields have no column. Empty if all have one.
  std::string note;
};

// The fields of a model's rows. Immutable, so any thread may use it.
class Schema {
 public:
  static constexpr int kNone = -1;

  // The features of a model that takes Examples, and its other inputs. Of any other, its inputs.
  static Schema of(const Model& model);
  // The same, unless `columns` name the input for serialized Examples and no feature.
  static Schema of(const Model& model, std::span<const std::string> columns);
  static Schema of_inputs(const Model& model);
  static Schema of_features(std::span<const FeatureSpec> features);
  // For rows that are each one document of a ranking model's list, and for such a list's context.
  static Schema of_documents(const Model& model);
  static Schema of_context(const Model& model);
  // For rows that are only parts of the model's, and so may lack any field.
  Schema all_optional() const;

  const std::vector<Field>& fields() const { return fields_; }
  // The input that the features are serialized for, if there are any.
  const std::optional<Field>& examples() const { return examples_; }
  // Of the record that a row makes.
  RecordFormat record_format() const { return record_format_; }

  // The field of that name, or else the only one that differs just in case, spaces or punctuation.
  int find(std::string_view column) const;
  // The fields that `column` might be a misspelling of.
  std::vector<int> resembling(std::string_view column) const;

  // Throws if a field has two columns, a required one has none, no column names a field, or a spare
  // column looks like a misspelling of a field that has none. Those in `deliberate` never do.
  ColumnMatch match(std::span<const std::string> columns,
                    std::span<const std::string> deliberate = {}) const;

  // The fields' names, for a message.
  std::string listed() const;

 private:
  Schema(std::vector<Field> fields, std::optional<Field> examples);

  std::vector<Field> fields_;
  std::optional<Field> examples_;
  RecordFormat record_format_ = RecordFormat::kExample;
  std::map<std::string, int, std::less<>> by_name_;
  std::map<std::string, int, std::less<>> by_plain_name_;  // kNone where two share one.
};

// The input that takes serialized Examples, or null. It is the one string input of a model that
// parses them.
const TensorSpec* examples_input(const Model& model);

}  // namespace fuseline::records
