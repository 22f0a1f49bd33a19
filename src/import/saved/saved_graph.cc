#include "import/saved/saved_graph.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <span>

#include "base/wire.h"
#include "core/check.h"
#include "core/interruption.h"
#include "import/saved/addons_ops.h"
#include "import/saved/output_names.h"

namespace fuseline::importer {
namespace {

enum GraphField : std::uint32_t { kNodes = 1, kLibrary = 2, kVersions = 4 };
enum NodeField : std::uint32_t { kName = 1, kOp = 2, kNodeInputs = 3 };
enum FunctionField : std::uint32_t { kPrototype = 1, kBody = 3, kResults = 4, kControlResults = 6 };
enum PrototypeField : std::uint32_t { kFunctionName = 1, kInputArguments, kOutputArguments };

}  // namespace

std::int32_t take_output_index(std::string_view& name) {
  const std::size_t colon = name.rfind(':');
  if (colon == std::string_view::npos) return 0;
  std::int32_t index = 0;
  const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), index);
  if (error != std::errc() || end != name.end() || index < 0) return 0;
  name = name.substr(0, colon);
  return index;
}

bool may_have_output(const SavedNode& node, std::int32_t output) {
  if (output == 0) return true;
  if (node.role == Role::kForward) return output < node.inputs.size();
  return node.role != Role::kPlaceholder && node.role != Role::kConstant &&
         node.role != Role::kVariable;
}

// Reads the nodes of one body, and turns the names of their inputs into positions.
class SavedGraph::Linker {
 public:
  Linker(SavedGraph& saved_graph, Body& body) : saved_graph_(saved_graph), body_(body) {}

  void add_argument(std::string_view name) {
    arguments_.emplace(name, body_.argument_count++);
    body_.nodes.push_back({.name = name, .op = "argument", .role = Role::kArgument});
  }

  void add_nodes(const std::vector<std::string_view>& messages) {
    const std::size_t first = body_.nodes.size();
    body_.nodes.reserve(first + messages.size());
    nodes_.reserve(messages.size());
    for (const std::string_view message : messages) add_node(message);
    for (SavedNode& node : std::span(body_.nodes).subspan(first)) link(node);
    body_.frames = Frames(body_.nodes);
  }

  // "node:2" in the main graph; "node:output_name:2" or "argument" in a function.
  std::optional<TensorRef> find_tensor(std::string_view name) {
    if (const auto argument = arguments_.find(name); argument != arguments_.end()) {
      return TensorRef{argument->second, 0};
    }
    std::int64_t output = take_output_index(name);
    const std::size_t colon = body_.name.empty() ? std::string_view::npos : name.find(':');
    const auto node = nodes_.find(name.substr(0, colon));
    if (node == nodes_.end()) return std::nullopt;
    if (colon != std::string_view::npos) {
      const auto first = first_output(node->second, name.substr(colon + 1));
      if (!first || *first + output > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
      output += *first;
    }
    return TensorRef{node->second, static_cast<std::int32_t>(output)};
  }

  TensorRef tensor(std::string_view name, std::string_view reader) {
    const std::optional<TensorRef> found = find_tensor(name);
    if (!found) refuse_missing(name, reader);
    return *found;
  }

  std::int32_t node(std::string_view name, std::string_view reader) const {
    if (const auto node = nodes_.find(name); node != nodes_.end()) return node->second;
    const auto argument = arguments_.find(name);
    if (argument == arguments_.end()) refuse_missing(name, reader);
    return argument->second;
  }

 private:
  using Names = absl::flat_hash_map<std::string_view, std::int32_t>;

  [[noreturn]] static void refuse_missing(std::string_view name, std::string_view reader) {
    fail(ErrorCode::kDataLoss, "{} reads {}, which is not in the graph", reader, name);
  }

  void add_node(std::string_view message) {
    SavedNode node{.message = message};
    for (const WireField& field : WireFields(message)) {
      if (field.number == kName) node.name = field.bytes;
      if (field.number == kOp) node.op = field.bytes;
    }
    node.supplied = saved_graph_.supplied_.find(node.op);
    if (node.supplied == nullptr) node.op = standard_op(node.op);
    if (node.name.empty() || node.op.empty()) {
      fail(ErrorCode::kDataLoss, "damaged, or not a graph: node {} lacks a name or an op",
           nodes_.size());
    }
    if (!nodes_.emplace(node.name, body_.nodes.size()).second) {
      fail(ErrorCode::kDataLoss, "two nodes are named {}", node.name);
    }
    node.role = saved_graph_.functions_.contains(node.op) ? Role::kCall : role_of(node.op);
    if (node.supplied != nullptr) {
      // Updates are known by how their names start, and so may a custom op's.
      FL_CHECK(node.role == Role::kOp || node.role == Role::kUpdate,
               "{} ({}): {}: an op of control flow, variables or tables cannot be replaced",
               node.name, node.op, node.supplied->entry().label);
      node.role = Role::kOp;
    }
    body_.nodes.push_back(std::move(node));
  }

  void link(SavedNode& reader) {
    for (const WireField& field : WireFields(reader.message)) {
      if (field.number != kNodeInputs) continue;
      if (field.bytes.starts_with('^')) {
        reader.controls.push_back(node(field.bytes.substr(1), reader.name));
      } else {
        reader.inputs.push_back(tensor(field.bytes, reader.name));
      }
    }
    // An HKV table also takes scores, for eviction.
    if (reader.op == "LookupTableInsertV2" && reader.inputs.size() == 4) reader.inputs.pop_back();
    // Training leaves it to the pipeline, but here it can only be fed.
    if (reader.op == "PlaceholderWithDefault" && reader.inputs.size() == 1 &&
        reads_pipeline(body_.nodes[reader.inputs[0].node].op)) {
      reader.role = Role::kPlaceholder;
      reader.inputs.clear();
    }
  }

  // Remembered, since a parser of many features has long attributes and many readers.
  std::optional<std::int64_t> first_output(std::int32_t index, std::string_view name) {
    const auto [slot, is_new] = first_outputs_.try_emplace(std::pair(index, name));
    if (!is_new) return slot->second;
    const SavedNode& node = body_.nodes[index];
    if (node.supplied != nullptr)
      return slot->second = node.supplied->first_output_named(node, name);
    const auto callee = saved_graph_.functions_.find(node.op);
    if (callee == saved_graph_.functions_.end())
      return slot->second = first_output_named(node, name);

    const auto outputs =
        repeated_bytes(field_bytes(callee->second.message, kPrototype), kOutputArguments);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (field_bytes(outputs[i], kName) == name) slot->second = i;
    }
    return slot->second;
  }

  SavedGraph& saved_graph_;
  Body& body_;
  Names arguments_;
  Names nodes_;
  absl::flat_hash_map<std::pair<std::int32_t, std::string_view>, std::optional<std::int64_t>>
      first_outputs_;
};

TensorRef Body::result(std::int64_t index) const {
  if (index >= static_cast<std::int64_t>(results.size())) {
    fail(ErrorCode::kDataLoss, "function {}: expected at least {} results, but found {}", name,
         index + 1, results.size());
  }
  return results[index];
}

SavedGraph::SavedGraph(std::string_view message, const Limits& limits, SuppliedOps supplied)
    : limits_(limits),
      supplied_(std::move(supplied)),
      main_names_(std::make_unique<Linker>(*this, main_)) {
  std::vector<std::string_view> nodes;
  for (const WireField& field : WireFields(message)) {
    if (field.number == kNodes) nodes.push_back(field.bytes);
    if (field.number == kVersions) producer_ = find_field(field.bytes, 1).integer();
    if (field.number != kLibrary) continue;
    for (const std::string_view function : repeated_bytes(field.bytes, 1)) {
      const std::string_view name = field_bytes(field_bytes(function, kPrototype), kFunctionName);
      if (!name.empty()) functions_[name].message = function;
    }
  }
  if (nodes.empty()) fail(ErrorCode::kDataLoss, "expected a graph, but found no nodes");
  main_names_->add_nodes(nodes);
}

SavedGraph::~SavedGraph() = default;

void SavedGraph::extend(std::string graph) {
  extension_ = std::move(graph);
  main_names_->add_nodes(repeated_bytes(extension_, kNodes));
}

void SavedGraph::forward(std::int32_t node, TensorRef source) {
  main_.nodes[node].role = Role::kForward;
  main_.nodes[node].inputs = {source};
}

void SavedGraph::count_work(std::int64_t steps) {
  constexpr std::int64_t kFewestNodes = 1 << 17;
  Interruption::poll_current();
  work_ += steps;
  if (work_ / kStepsPerNode > std::max(limits_.nodes, kFewestNodes)) {
    fail(ErrorCode::kResourceExhausted,
         "importing it takes more work than the limit nodes={} allows", limits_.nodes);
  }
}

std::optional<TensorRef> SavedGraph::find_tensor(std::string_view name) const {
  return main_names_->find_tensor(name);
}

TensorRef SavedGraph::tensor(std::string_view name) const {
  const std::optional<TensorRef> found = find_tensor(name);
  if (!found || !may_have_output(node(*found), found->output))
    fail(ErrorCode::kNotFound, "the graph has no tensor named {}", name);
  return *found;
}

const Body& SavedGraph::function(std::string_view name) {
  const auto found = functions_.find(name);
  if (found == functions_.end()) {
    fail(ErrorCode::kDataLoss, "the function {} is called, but is not in the file", name);
  }
  Function& function = found->second;
  if (function.body) return *function.body;

  auto body = std::make_unique<Body>();
  body->name = found->first;
  Linker linker(*this, *body);
  const std::string_view signature = field_bytes(function.message, kPrototype);
  for (const std::string_view argument : repeated_bytes(signature, kInputArguments)) {
    linker.add_argument(field_bytes(argument, kName));
  }
  linker.add_nodes(repeated_bytes(function.message, kBody));

  std::unordered_map<std::string_view, std::string_view> results;
  for (const std::string_view entry : repeated_bytes(function.message, kResults)) {
    const MapEntry result = read_map_entry(entry);
    results[result.key] = result.value;
  }
  for (const std::string_view argument : repeated_bytes(signature, kOutputArguments)) {
    body->results.push_back(linker.tensor(results[field_bytes(argument, kName)], name));
  }
  for (const std::string_view entry : repeated_bytes(function.message, kControlResults)) {
    body->control_results.push_back(linker.node(read_map_entry(entry).value, name));
  }
  // A map has no order of its own, and that of the nodes is the one that the author wrote.
  std::sort(body->control_results.begin(), body->control_results.end());
  return *(function.body = std::move(body));
}

}  // namespace fuseline::importer
