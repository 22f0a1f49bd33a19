#include "passes/columns/example_features.h"

#include <map>

#include "ops/parsing/record_parser.h"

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

FeatureSpec describe(const ops::FeatureRequest& feature, const ir::Node& parser) {
  FeatureSpec spec{.name = feature.name, .in_sequence = feature.is_list, .dtype = feature.dtype};
  if (feature.layout == Layout::kSparse) {
    spec.kind = FeatureSpec::Kind::kSparse;
  } else if (feature.layout == Layout::kRagged) {
    spec.kind = FeatureSpec::Kind::kRagged;
  }
  const int open_sizes = (feature.is_list ? 1 : 0) + (feature.layout == Layout::kDense ? 0 : 1);
  spec.shape.emplace(open_sizes, -1);
  spec.shape->insert(spec.shape->end(), feature.shape.begin(), feature.shape.end());
  if (feature.default_operand != ops::FeatureRequest::kNone) {
    const Tensor fallback = value_at_load(*parser.operand(feature.default_operand).value);
    if (fallback.size() > 0) spec.default_value = fallback.clone();
  }
  return spec;
}

}  // namespace

std::vector<FeatureSpec> example_features(const ir::Graph& graph) {
  std::map<std::pair<std::string, bool>, FeatureSpec> by_name;
  for (const ir::Node* node : graph.root().all_nodes()) {
    const auto* parser = dynamic_cast<const ops::RecordParser*>(node->instance().op.get());
    if (parser == nullptr) continue;
    const auto schema = parser->named_schema([&](int i) { return node->operand(i)->constant(); });
    if (!schema) continue;
    for (const ops::FeatureRequest& feature : schema->features) {
      by_name.try_emplace({feature.name, feature.is_list}, describe(feature, *node));
    }
  }
  std::vector<FeatureSpec> features;
  features.reserve(by_name.size());
  for (auto& [key, feature] : by_name) features.push_back(std::move(feature));
  return features;
}

}  // namespace fuseline::passes
