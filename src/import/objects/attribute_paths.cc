#include "import/objects/attribute_paths.h"

#include <algorithm>
#include <deque>
#include <unordered_set>
#include <utility>

#include "base/wire.h"
#include "core/default_signature.h"

namespace fuseline::importer {
namespace {

// What TensorFlow recreates the object as, such as "_tf_keras_layer".
std::string_view identifier_of(const ObjectGraph& objects, ObjectId id) {
  return field_bytes(objects.part(id, ObjectGraph::kUserObject), 1);
}

bool is_keras_bookkeeping(std::string_view name) {
  return name == "keras_api" || name == "layers" || name.starts_with("layer-") ||
         name.starts_with("layer_with_weights-") || name.starts_with("call_and_return_");
}

std::vector<ObjectGraph::Child> counted_children(const ObjectGraph& objects, ObjectId id,
                                                 SavedGraph& saved_graph) {
  std::vector<ObjectGraph::Child> children = objects.children(id);
  saved_graph.count_work(1 + std::ssize(children));
  return children;
}

}  // namespace

std::optional<ObjectId> function_at(const ObjectGraph& objects, std::string_view path,
                                    SavedGraph& saved_graph) {
  ObjectId id = ObjectGraph::kRoot;
  for (bool is_called = false; !path.empty() || objects.traces(id).empty();) {
    if (path.empty() && std::exchange(is_called, true)) return std::nullopt;
    if (path.empty()) path = kCallSignature;
    // A dict's key may have dots of its own.
    std::size_t longest = 0;
    for (const auto& [name, child] : counted_children(objects, id, saved_graph)) {
      if (name.size() > longest && path.starts_with(name) &&
          (path.size() == name.size() || path[name.size()] == '.')) {
        longest = name.size();
        id = child;
      }
    }
    if (longest == 0) return std::nullopt;
    path.remove_prefix(std::min(longest + 1, path.size()));
  }
  return id;
}

std::vector<FunctionAtPath> public_functions(const ObjectGraph& objects, SavedGraph& saved_graph) {
  struct Visit {
    std::string path;
    ObjectId id;
    bool is_in_keras;
  };
  std::vector<FunctionAtPath> functions;
  std::unordered_set<ObjectId> seen{ObjectGraph::kRoot};
  for (std::deque<Visit> pending{{"", ObjectGraph::kRoot, false}}; !pending.empty();
       pending.pop_front()) {
    const Visit& visit = pending.front();
    const std::string_view identifier = identifier_of(objects, visit.id);
    const bool is_keras = identifier.starts_with("_tf_keras");
    const bool is_inner_layer = visit.is_in_keras && is_keras && identifier.ends_with("_layer");
    if (identifier == "signature_map") continue;
    for (const auto& [name, child] : counted_children(objects, visit.id, saved_graph)) {
      const bool is_call = name == kCallSignature;
      const bool is_hidden =
          is_call ? is_inner_layer
                  : name.starts_with('_') || (is_keras && is_keras_bookkeeping(name));
      if (is_hidden || !seen.insert(child).second) continue;
      std::string path = visit.path;
      if (!is_call || path.empty()) path.append(path.empty() ? "" : ".").append(name);
      saved_graph.count_work(std::ssize(path));
      if (!objects.traces(child).empty()) {
        functions.push_back({std::move(path), child});
      } else if (!objects.is(child, ObjectGraph::kFunction)) {
        pending.push_back({std::move(path), child, visit.is_in_keras || is_keras});
      }
    }
  }
  std::ranges::stable_sort(functions, {}, &FunctionAtPath::path);
  return functions;
}

}  // namespace fuseline::importer
