#include <algorithm>
#include <vector>

#include "base/list_formats.h"
#include "cli/inspect.h"
#include "core/check.h"
#include "core/messages.h"
#include "diagnostics/text.h"
#include "fuseline/session.h"
#include "records/json_tensor_writer.h"

namespace fuseline::cli {
namespace {

using diagnostics::Row;
using diagnostics::table;

std::string type_of(DType dtype, const PartialShape& shape) {
  return fmt::format("{}{}", dtype, to_string(shape));
}

std::string describe(const Signature& signature, std::string_view remark) {
  std::vector<Row> rows;
  const auto add = [&](const char* side, const std::vector<TensorSpec>& ports) {
    for (const TensorSpec& port : ports) {
      rows.push_back({side, port.key, type_of(port.dtype, port.shape),
                      port.key == port.tensor_name ? "" : port.tensor_name});
    }
  };
  add("input", signature.inputs);
  add("output", signature.outputs);
  const std::string title = signature.name.empty() ? "Tensors" : "Signature " + signature.name;
  return fmt::format("{}{}\n{}\n", printable(title), remark, table(std::move(rows)));
}

std::string describe_all_signatures(const Model& model) {
  std::string text = describe(model.signature(), "");
  for (const Signature& other : model.signatures()) {
    if (other.name != model.signature().name) text += describe(other, " (not loaded)");
  }
  return text;
}

std::string describe_default(const FeatureSpec& feature) {
  constexpr std::size_t kMostShown = 60;
  if (!feature.default_value.defined()) return "";
  const std::string value = records::json_tensor(feature.default_value);
  return "default " + value.substr(0, kMostShown) + (value.size() > kMostShown ? "..." : "");
}

std::string describe_features(const Model& model) {
  if (model.features().empty()) return "";
  std::vector<Row> rows;
  for (const FeatureSpec& feature : model.features()) {
    const std::string_view list = holds_documents(feature.record) ? " per document" : " sequence";
    rows.push_back({feature.name,
                    fmt::format("{}{}", kind_name(feature.kind), feature.in_sequence ? list : ""),
                    type_of(feature.dtype, feature.shape), describe_default(feature)});
  }
  return fmt::format("{} features\n{}\n", name_of(model.features().front().record),
                     table(std::move(rows)));
}

std::string describe_state(const Model& model) {
  std::vector<Row> rows;
  for (const auto& [name, value] : model.session().state()) {
    rows.push_back({name, fmt::format("{}{}", value.dtype(), value.shape())});
  }
  if (rows.empty()) return "";
  return fmt::format("State, which {}\n{}\n",
                     model.stateful() ? "calls write in a session" : "other signatures write",
                     table(std::move(rows)));
}

// The commonest first.
std::string table_of_counts(const std::map<std::string, std::int64_t>& by_op) {
  std::vector<std::pair<std::string, std::int64_t>> counts(by_op.begin(), by_op.end());
  std::sort(counts.begin(), counts.end(), [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  });
  std::vector<Row> rows;
  rows.reserve(counts.size());
  for (const auto& [op, count] : counts) rows.push_back({op, std::to_string(count)});
  return table(std::move(rows));
}

std::string describe_ops(const Model& model) {
  return fmt::format("Nodes: {} before, {} after\n{}\n", model.saved_node_count(), op_count(model),
                     table_of_counts(model.op_counts()));
}

std::string describe_fusions(const Model& model) {
  std::string text =
      fmt::format("Fusions: {}\n{}{}", fusion_count(model), table_of_counts(model.fusion_counts()),
                  model.fusions().empty() ? "" : "\n");
  for (const Fusion& fusion : model.fusions()) {
    text += fmt::format("  {} for {} ({} nodes, by {})\n", fusion.op,
                        fusion.scope.empty() ? "the top scope" : printable(fusion.scope),
                        fusion.replaced, fusion.pass_name);
    std::vector<Row> rows;
    rows.reserve(fusion.inputs.size() + fusion.outputs.size());
    for (const FusionPort& port : fusion.inputs)
      rows.push_back({port.role, "<-", port.tensor_name});
    for (const FusionPort& port : fusion.outputs)
      rows.push_back({port.role, "->", port.tensor_name});
    text += table(std::move(rows), {.indent = "    "});
  }
  return text + '\n';
}

std::string describe_weights(const Model& model) {
  if (model.weights().empty()) return "";
  std::int64_t bytes = 0;
  std::vector<Row> rows{{"bytes", "format", "op", "node", ""}};
  for (const StoredWeights& weights : model.weights()) {
    bytes += weights.bytes;
    rows.push_back({diagnostics::with_commas(weights.bytes), std::string(to_string(weights.format)),
                    weights.is_table ? "table" : weights.op, weights.name, weights.reason});
    if (!weights.reason.empty()) rows[0].back() = "why it stayed wide";
  }
  return fmt::format("Weights: {}\n{}\n", diagnostics::counted(bytes, "byte"),
                     table(std::move(rows), {.right_aligned = 1}));
}

std::string describe_near_misses(const Model& model) {
  std::string text = fmt::format("Near misses: {}\n", model.declined().size());
  for (const NearMiss& miss : model.declined()) {
    text += fmt::format("  {} ({}): {}\n", printable(miss.scope), miss.pass_name,
                        printable(miss.reason));
  }
  return text;
}

}  // namespace

std::string inspect_as_text(const std::vector<Signature>& signatures) {
  std::string text;
  for (const Signature& signature : signatures) text += describe(signature, " (not loaded)");
  return text + "None is the default. Name one with --signature to see what fuses.\n";
}

std::string inspect_as_text(const Model& model) {
  return describe_all_signatures(model) + describe_features(model) + describe_state(model) +
         describe_ops(model) + describe_weights(model) + describe_fusions(model) +
         describe_near_misses(model);
}

}  // namespace fuseline::cli
