#include "import/objects/captures.h"

#include <algorithm>
#include <deque>
#include <unordered_set>
#include <utility>

#include "base/tensor_proto.h"
#include "base/wire.h"
#include "core/check.h"
#include "import/files/checkpoint.h"
#include "import/trace/tracer.h"

namespace fuseline::importer {
namespace {

constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

std::string name_in_main(const SavedGraph& saved_graph, TensorRef tensor) {
  return fmt::format("{}:{}", saved_graph.node(tensor).name, tensor.output);
}

// All of an object's keys in a checkpoint start with its path.
std::string_view owner_of_key(std::string_view key) {
  return key.substr(0, key.find("/.ATTRIBUTES/"));
}

// The variable or table of the main graph that the restore op fills from each object's keys.
std::unordered_map<std::string, std::string> restored_by_owner(SavedGraph& saved_graph,
                                                               TensorRef restore_op) {
  Tracer tracer(saved_graph, {});
  tracer.run(restore_op.node);
  Origins origins({});
  std::unordered_map<const SavedNode*, Tensor> key_lists;
  std::unordered_map<std::string, std::string> restored;
  const auto is_made_by = [](const Origin& origin, Role role) {
    return origin.kind == Origin::Kind::kNode && origin.site.node().role == role;
  };
  for (const Write& write : tracer.writes()) {
    if (write.target == nullptr || write.site.node().inputs.size() < 2) continue;
    const Origin target = origins.of(write.site.input(0));
    const Origin value = origins.of(write.site.input(1));
    if (target.site.scope->depth() > 0 || !is_made_by(value, Role::kRestore)) continue;
    const Origin list = origins.of(value.site.input(1));
    if (!is_made_by(list, Role::kConstant)) continue;
    Tensor& keys = key_lists[&list.site.node()];
    if (!keys.defined()) keys = read_tensor(list.site.node().value_message());
    if (value.site.tensor.output >= keys.size()) continue;
    restored.emplace(owner_of_key(keys.data<std::string_view>()[value.site.tensor.output]),
                     name_in_main(saved_graph, target.site.tensor));
  }
  return restored;
}

}  // namespace

Captures::Captures(const ObjectGraph& objects, const Source& source, SavedGraph& saved_graph,
                   CallNodes& nodes)
    : objects_(objects), source_(source), saved_graph_(saved_graph), nodes_(nodes) {
  learn_from_calls();
}

std::vector<std::string> Captures::tensors_for(const std::vector<ObjectId>& captured, int depth) {
  std::vector<std::string> tensors;
  tensors.reserve(captured.size());
  for (const ObjectId id : captured) {
    const std::optional<std::string> tensor = find(id, depth);
    if (!tensor || tensor->empty()) {
      fail(ErrorCode::kUnimplemented, "it reads saved object {}, which the graph does not restore",
           id);
    }
    saved_graph_.count_work(1 + std::ssize(*tensor) / kBytesPerStep);
    tensors.push_back(known_[id] = *tensor);
  }
  return tensors;
}

std::optional<std::string> Captures::find(ObjectId id, int depth) {
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  if (objects_.is(id, ObjectGraph::kAsset)) return asset_variable(id);
  if (objects_.is(id, ObjectGraph::kConstant)) {
    return std::string(field_bytes(objects_.part(id, ObjectGraph::kConstant), 1));
  }
  if (std::exchange(has_read_checkpoint_, true)) return created_again(id, depth);
  learn_from_checkpoint();
  return find(id, depth);
}

// The init op stores an asset's path in a variable.
std::optional<std::string> Captures::asset_variable(ObjectId id) const {
  const std::uint64_t index = find_field(objects_.part(id, ObjectGraph::kAsset), 1).varint;
  if (index >= source_.meta.assets.size()) return std::nullopt;
  const auto path = saved_graph_.find_tensor(source_.meta.assets[index].tensor_name);
  saved_graph_.count_work(std::ssize(saved_graph_.main().nodes) / kBytesPerStep);
  for (const SavedNode& node : saved_graph_.main().nodes) {
    if (node.role == Role::kAssign && node.input(1) == path) {
      return name_in_main(saved_graph_, node.input(0));
    }
  }
  return std::nullopt;
}

// A resource's own function makes another handle to it, provided that it has a shared name.
std::optional<std::string> Captures::created_again(ObjectId id, int depth) {
  const std::vector<ObjectGraph::Child> children = objects_.children(id);
  const auto creator = std::ranges::find(children, "_create_resource", &ObjectGraph::Child::name);
  if (creator == children.end() || depth >= saved_graph_.limits().nesting_depth) return {};
  const std::vector<std::string_view> traces = objects_.traces(creator->id);
  const auto is_unshared = [](const SavedNode& node) {
    return node.role == Role::kTable && node.text_attr("shared_name").empty();
  };
  if (traces.empty() || std::ranges::any_of(saved_graph_.function(traces[0]).nodes, is_unshared)) {
    return std::nullopt;
  }
  return nodes_.call(fmt::format("of object {}", id), traces[0],
                     tensors_for(objects_.concrete(traces[0]).captures, depth + 1));
}

// Signatures and initializers are passed what they captured.
void Captures::learn_from_calls() {
  for (const SavedNode& node : saved_graph_.main().nodes) {
    if (node.role != Role::kCall) continue;
    const std::vector<std::string_view> called = node.functions_attr("f");
    if (called.size() != 1 || !objects_.has_concrete(called[0])) continue;
    const std::vector<ObjectId> captured = objects_.concrete(called[0]).captures;
    saved_graph_.count_work(std::ssize(captured));
    if (captured.size() > node.inputs.size()) continue;
    const std::span<const TensorRef> passed = std::span(node.inputs).last(captured.size());
    for (std::size_t i = 0; i < captured.size(); ++i) {
      if (objects_.is(captured[i], ObjectGraph::kVariable) ||
          objects_.is(captured[i], ObjectGraph::kResource)) {
        known_.try_emplace(captured[i], name_in_main(saved_graph_, passed[i]));
      }
    }
  }
}

// The checkpoint has the same objects, with their keys. TensorFlow pairs them by their paths.
void Captures::learn_from_checkpoint() {
  enum TrackableField : std::uint32_t { kAttributes = 2, kKeyOfAttribute = 3 };
  const std::optional<TensorRef> restore_op = saved_graph_.find_tensor(source_.meta.restore_op);
  if (!restore_op) return;
  const auto restored = restored_by_owner(saved_graph_, *restore_op);
  if (restored.empty()) return;
  const Tensor message = Checkpoint(source_.checkpoint, source_.folders).read(kObjectGraphKey);
  const ObjectGraph stored(message.item<std::string_view>());

  std::unordered_set<ObjectId> seen{ObjectGraph::kRoot};
  std::deque<std::pair<ObjectId, ObjectId>> pending{{ObjectGraph::kRoot, ObjectGraph::kRoot}};
  for (; !pending.empty(); pending.pop_front()) {
    const auto [id, twin] = pending.front();
    saved_graph_.count_work(1 + std::ssize(stored.object(twin)) / kBytesPerStep);
    const std::string_view key =
        field_bytes(field_bytes(stored.object(twin), kAttributes), kKeyOfAttribute);
    if (const auto found = restored.find(std::string(owner_of_key(key))); found != restored.end()) {
      known_.try_emplace(id, found->second);
    }
    std::unordered_map<std::string_view, ObjectId> twins;
    for (const auto& [name, child] : stored.children(twin)) twins.emplace(name, child);
    for (const auto& [name, child] : objects_.children(id)) {
      const auto found = twins.find(name);
      if (found != twins.end() && seen.insert(child).second) {
        pending.emplace_back(child, found->second);
      }
    }
  }
}

}  // namespace fuseline::importer
