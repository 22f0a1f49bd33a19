#include "passes/columns/example_features.h"

#include <algorithm>
#include <map>
#include <set>

#include "ops/parsing/record_parser.h"
#include "passes/columns/nested_records.h"

namespace fuseline::passes {
namespace {

using Layout = ops::FeatureRequest::Layout;

// TensorFlow writes a default as a Reshape of a constant, which an unoptimised graph still has.
Tensor value_at_load(const ir::Value& value) {
  if (const Tensor* constant = value.constant()) return *constant;
  const ir::Node* reshape = value.made_by("Reshape"_op);
  const auto shape = value.type().static_shape();
  if (reshape == nullptr || !shape) return {};
  const Tensor flat = value_at_load(*reshape->input().value);
  return flat.defined() && flat.size() == shape->element_count() ? flat.reshaped(*shape) : Tensor();
}

FeatureSpec describe(const ops::FeatureRequest& feature, const ir::Node& parser,
                     RecordFormat format, bool in_sequence) {
  FeatureSpec spec{
      .name = feature.name, .in_sequence = in_sequence, .dtype = feature.dtype, .record = format};
  if (feature.layout == Layout::kSparse) {
    spec.kind = FeatureSpec::Kind::kSparse;
  } else if (feature.layout == Layout::kRagged) {
    spec.kind = FeatureSpec::Kind::kRagged;
  }
  const int open_sizes = (in_sequence ? 1 : 0) + (feature.layout == Layout::kDense ? 0 : 1);
  spec.shape.emplace(open_sizes, -1);
  spec.shape->insert(spec.shape->end(), feature.shape.begin(), feature.shape.end());
  if (feature.default_operand != ops::FeatureRequest::kNone) {
    const Tensor fallback = value_at_load(*parser.operand(feature.default_operand).value);
    if (fallback.size() > 0) spec.default_value = fallback.clone();
  }
  return spec;
}

}  // namespace

std::vector<ParsedFeature> parsed_features(const ir::Graph& graph) {
  std::vector<ParsedFeature> features;
  std::set<const ir::Node*> list_readers;
  for (const ir::Node* node : graph.root().all_nodes()) {
    const auto* parser = dynamic_cast<const ops::RecordParser*>(node->instance().op.get());
    if (parser == nullptr) continue;
    const auto schema = parser->named_schema([&](int i) { return node->operand(i)->constant(); });
    const std::optional<RecordNesting> nesting = nesting_of(*node);
    if (!schema || (nesting && (!nesting->list || schema->is_sequence))) continue;
    RecordFormat format =
        schema->is_sequence ? RecordFormat::kSequenceExample : RecordFormat::kExample;
    if (nesting) {
      format = *nesting->list;
      list_readers.insert(nesting->outer);
    }
    for (const ops::FeatureRequest& feature : schema->features) {
      const bool in_sequence = nesting ? nesting->is_documents : feature.is_list;
      features.push_back({.spec = describe(feature, *node, format, in_sequence),
                          .reader = nesting ? nesting->outer : node,
                          .values = node->output(feature.values_output),
                          .is_repeated = feature.layout != Layout::kDense,
                          .item_size = feature.shape.element_count()});
    }
  }
  // The features of an outer Example only hold the inner ones.
  std::erase_if(features, [&](const ParsedFeature& feature) {
    return list_readers.contains(feature.values->node());
  });
  return features;
}

std::vector<FeatureSpec> example_features(const ir::Graph& graph) {
  std::map<std::pair<std::string, bool>, FeatureSpec> by_name;
  for (const ParsedFeature& feature : parsed_features(graph))
    by_name.try_emplace({feature.spec.name, feature.spec.in_sequence}, feature.spec);
  std::vector<FeatureSpec> features;
  features.reserve(by_name.size());
  for (auto& [key, feature] : by_name) features.push_back(std::move(feature));
  return features;
}

}  // namespace fuseline::passes
