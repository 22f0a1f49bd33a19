#include "serving/rest/predict_context.h"

#include <vector>

#include "core/check.h"
#include "records/examples/from_json.h"
#include "records/inputs.h"
#include "records/json_tensor.h"
#include "records/rows/documents.h"
#include "serving/rest/examples_request.h"

namespace fuseline::serving {
namespace {

PredictContext read_context_object(simdjson::ondemand::object object, const Endpoint& endpoint) {
  const std::vector<TensorSpec>& inputs = endpoint.model->inputs();
  const TensorSpec* examples = records::examples_input(*endpoint.model);
  PredictContext context;
  bool has_features = false;
  for (simdjson::ondemand::field field : object) {
    const std::string_view key = field.unescaped_key();
    const TensorSpec* input =
        examples != nullptr ? records::find_input(inputs, key) : &records::input_named(inputs, key);
    if (input == nullptr || (input == examples && !records::is_base64(field.value()))) {
      has_features = true;
      continue;
    }
    try {
      records::add_input(context.inputs, *input, records::read_json_tensor(field.value(), *input));
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("input '{}'", input->key));
    }
  }
  context.is_query =
      records::takes_documents(*endpoint.model) && (has_features || context.inputs.empty());
  if (!has_features) return context;
  std::vector<std::string> other_keys;
  for (const TensorSpec& input : inputs) {
    if (&input != examples) other_keys.push_back(input.key);
  }
  object.reset().value();
  const records::Schema& schema = context.is_query
                                      ? endpoint.runnable->query
                                      : context.schema.emplace(endpoint.features->all_optional());
  context.features = records::JsonExamples(schema, other_keys).serialize(object.raw_json());
  return context;
}

}  // namespace

PredictContext read_context(simdjson::ondemand::value context, const Endpoint& endpoint) {
  const std::string_view token = records::token_of(context);
  if (token == "null") return {};
  if (token != "{") records::refuse_token("an object as \"context\"", token);
  try {
    return read_context_object(context.get_object(), endpoint);
  } catch (const Error& error) {
    rethrow_at(error, "context");
  }
}

void add_context_features(const PredictContext& context, const Endpoint& endpoint,
                          TensorMap& inputs) {
  if (context.features.empty() && !context.is_query) return;
  const auto given = inputs.find(records::examples_input(*endpoint.model)->key);
  FL_CHECK(given != inputs.end(), "the context has features, but there is no Example to take them");
  Tensor& examples = given->second;
  if (context.is_query) {
    examples =
        records::list_input(*endpoint.model, context.features, examples.data<std::string_view>());
    return;
  }
  expect_room_for_contexts(examples.size(), context.features.size());
  std::vector<std::string> joined;
  joined.reserve(examples.size());
  for (const std::string_view own : examples.data<std::string_view>()) {
    joined.emplace_back(context.features).append(own);
  }
  const std::vector<std::string_view> views(joined.begin(), joined.end());
  examples = Tensor::from<std::string_view>(views, examples.shape());
}

}  // namespace fuseline::serving
