#include "serving/rest/predict_request.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/check.h"
#include "core/messages.h"
#include "records/examples/from_json.h"
#include "records/inputs.h"
#include "records/json_tensor.h"

namespace fuseline::serving {
namespace {

namespace json = simdjson::ondemand;
using records::is_base64;
using records::JsonTensorReader;
using records::refuse_token;
using records::token_of;

// Any other object is one string.
bool has_keys(json::value& value) { return token_of(value) == "{" && !is_base64(value); }

// The only one that the context leaves.
const TensorSpec& only_input(const std::vector<TensorSpec>& inputs, const TensorMap& context,
                             json::value& found) {
  const auto is_left = [&](const TensorSpec& input) { return !context.contains(input.key); };
  if (inputs.size() == context.size() + 1) return *std::ranges::find_if(inputs, is_left);
  refuse_token(fmt::format("an object with the inputs {}", listed_keys(inputs)), token_of(found));
}

template <typename Read>
auto naming(const TensorSpec& input, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    rethrow_at(error, fmt::format("input '{}'", input.key));
  }
}

const records::Schema& instance_schema(const Endpoint& endpoint, const PredictContext& context) {
  if (context.is_query) return endpoint.runnable->document;
  return context.schema ? *context.schema : *endpoint.features;
}

class InstanceReader {
 public:
  InstanceReader(const Endpoint& endpoint, const PredictContext& context)
      : inputs_(endpoint.model->inputs()),
        context_(context.inputs),
        features_(instance_schema(endpoint, context)),
        examples_(records::examples_input(*endpoint.model)),
        readers_(inputs_.begin(), inputs_.end()) {}

  void add(json::value& instance) {
    if (has_keys(instance)) {
      add_object(instance.get_object());
    } else {
      add_row(only_input(inputs_, context_, instance), instance);
    }
    ++count_;
    for (const TensorSpec& input : inputs_) {
      const std::int64_t rows = reader_of(input).rows();
      FL_CHECK(rows == count_ ||
                   (rows == 0 && (input.default_value.defined() || context_.contains(input.key))),
               "input '{}' is missing", input.key);
    }
  }

  TensorMap finish() && {
    TensorMap tensors;
    for (const TensorSpec& input : inputs_) {
      if (reader_of(input).rows() == 0) continue;
      Tensor tensor = naming(input, [&] { return std::move(reader_of(input)).finish(); });
      if (&input == examples_ && converter_) tensor = as_declared(std::move(tensor));
      tensors.emplace_hint(tensors.end(), input.key, std::move(tensor));
    }
    return tensors;
  }

 private:
  JsonTensorReader& reader_of(const TensorSpec& input) { return readers_[&input - inputs_.data()]; }

  void add_row(const TensorSpec& input, json::value& value) {
    JsonTensorReader& reader = reader_of(input);
    FL_CHECK(reader.rows() <= count_, "input '{}' is given twice", input.key);
    FL_CHECK(reader.rows() == count_, "input '{}' is missing from the instances before", input.key);
    naming(input, [&] { reader.add_row(value); });
  }

  // The keys of an object are inputs. Unless one gives a serialized Example, the rest are features.
  void add_object(json::object object) {
    std::optional<std::string_view> other_key;
    for (json::field field : object) {
      const std::string_view key = field.unescaped_key();
      const TensorSpec* input = records::find_input(inputs_, key);
      if (input != nullptr && !(input == examples_ && is_feature(key, field.value()))) {
        add_row(*input, field.value());
      } else if (!other_key) {
        other_key = key;
      }
    }
    if (examples_ != nullptr && !context_.contains(examples_->key) &&
        reader_of(*examples_).rows() == count_) {
      object.reset().value();
      reader_of(*examples_).add_row(converter().serialize(object.raw_json()));
    } else if (other_key) {
      fail(ErrorCode::kInvalidArgument, "expected only the inputs {}, found '{}'",
           listed_keys(inputs_), *other_key);
    }
  }

  records::JsonExamples& converter() {
    if (converter_) return *converter_;
    for (const TensorSpec& input : inputs_) {
      if (&input != examples_) other_inputs_.push_back(input.key);
    }
    return converter_.emplace(features_, other_inputs_);
  }

  // A feature may have the name of the input that carries it.
  bool is_feature(std::string_view key, json::value& value) const {
    const auto has_name = [&](const records::Field& field) { return field.name == key; };
    return !is_base64(value) && std::ranges::any_of(features_.fields(), has_name);
  }

  // Feature objects cannot show that the input is a scalar, or a column.
  Tensor as_declared(Tensor records) const {
    const PartialShape& declared = examples_->shape;
    if (declared && declared->empty() && count_ == 1) return std::move(records).reshaped({});
    if (declared && declared->size() == 2) return std::move(records).reshaped({count_, 1});
    return records;
  }

  const std::vector<TensorSpec>& inputs_;
  const TensorMap& context_;
  const records::Schema& features_;
  const TensorSpec* examples_;
  std::vector<JsonTensorReader> readers_;  // For each input.
  std::int64_t count_ = 0;
  // Made for the first object of features.
  std::vector<std::string> other_inputs_;
  std::optional<records::JsonExamples> converter_;
};

void add_column(TensorMap& tensors, const TensorSpec& input, json::value& value) {
  records::add_input(tensors, input,
                     naming(input, [&] { return records::read_json_tensor(value, input); }));
}

}  // namespace

PredictInputs read_instances(json::value instances, const Endpoint& endpoint,
                             const PredictContext& context) {
  if (token_of(instances) != "[") refuse_token("a list as \"instances\"", token_of(instances));
  InstanceReader reader(endpoint, context);
  std::int64_t position = 0;
  for (json::value instance : instances.get_array()) {
    try {
      reader.add(instance);
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("instances[{}]", position));
    }
    ++position;
  }
  FL_CHECK(position > 0, "\"instances\" is empty");
  return {std::move(reader).finish(), position};
}

PredictInputs read_columns(json::value columns, const Endpoint& endpoint,
                           const TensorMap& context) {
  const std::vector<TensorSpec>& inputs = endpoint.model->inputs();
  TensorMap tensors;
  if (!has_keys(columns)) {
    add_column(tensors, only_input(inputs, context, columns), columns);
    return {std::move(tensors)};
  }
  for (json::field field : columns.get_object()) {
    if (const TensorSpec* input = records::find_input(inputs, field.unescaped_key())) {
      add_column(tensors, *input, field.value());
    } else {
      check_and_drop(field.value());
    }
  }
  return {std::move(tensors)};
}

}  // namespace fuseline::serving
