#include "passes/columns/nested_records.h"

#include <algorithm>
#include <vector>

#include "base/list_formats.h"
#include "graph/axes.h"
#include "ops/parsing/record_parser.h"
#include "ops/protos/decode_proto.h"

namespace fuseline::passes {
namespace {

// A list is padded, cut, shuffled and reshaped on its way to the parser, in far fewer steps.
constexpr int kMostValuesFollowed = 64;

RecordNesting in_message(const ir::Value& field, const ops::DecodeProto& decoder) {
  RecordNesting nesting{field.node()};
  if (field.index() == 0 || decoder.reads_text()) return nesting;
  const bool is_list = std::ranges::all_of(decoder.fields(), [](const auto& each) {
    return each.number == (each.is_repeated ? kDocumentsField : kContextField) &&
           each.default_value.dtype() == DType::kString;
  });
  if (is_list) nesting.list = RecordFormat::kExampleListWithContext;
  nesting.is_documents = decoder.fields()[field.index() - 1].is_repeated;
  return nesting;
}

RecordNesting in_example(const ir::Value& values, const ops::RecordParser& parser) {
  const ir::Node& node = *values.node();
  RecordNesting nesting{&node};
  const auto schema = parser.named_schema([&](int i) { return node.operand(i)->constant(); });
  if (!schema || schema->is_sequence) return nesting;
  for (const ops::FeatureRequest& feature : schema->features) {
    if (feature.name != kDocumentsFeature && feature.name != kContextFeature) return {&node};
    if (feature.values_output != values.index()) continue;
    nesting.list = RecordFormat::kExampleInExample;
    nesting.is_documents = feature.name == kDocumentsFeature;
  }
  return nesting;
}

// The values whose strings a node's output may hold.
std::vector<const ir::Value*> sources_of(const ir::Value& value) {
  const ir::Node& node = *value.node();
  if (node.is("If"_op)) {
    return {node.region(0).results()[value.index()].value,
            node.region(1).results()[value.index()].value};
  }
  const ir::AxisMap map = ir::axis_map_of(node);
  std::vector<const ir::Value*> sources;
  for (int i = 0; i < node.operand_count(); ++i) {
    if (std::ranges::count(map[ops::In(i)].passes_to, value.index()) > 0)
      sources.push_back(node.operand(i).value);
  }
  return sources;
}

}  // namespace

std::optional<RecordNesting> nesting_of(const ir::Node& parser) {
  std::vector<const ir::Value*> found{parser.input().value};
  for (int next = 0; next < std::ssize(found) && next < kMostValuesFollowed; ++next) {
    const ir::Value& value = *found[next];
    if (value.node() == nullptr) continue;
    const ops::Op* op = value.node()->instance().op.get();
    if (const auto* decoder = dynamic_cast<const ops::DecodeProto*>(op))
      return in_message(value, *decoder);
    if (const auto* outer = dynamic_cast<const ops::RecordParser*>(op))
      return in_example(value, *outer);
    const std::vector<const ir::Value*> sources = sources_of(value);
    found.insert(found.end(), sources.begin(), sources.end());
  }
  return std::nullopt;
}

}  // namespace fuseline::passes
