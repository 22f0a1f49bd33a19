#include "import/trace/tensor_names.h"

#include <deque>
#include <numeric>

#include "import/trace/scope.h"

namespace fuseline::importer {
namespace {

bool names_functions(const SavedNode& node) {
  return node.role == Role::kCall || node.role == Role::kIf || node.role == Role::kCase ||
         node.role == Role::kWhile;
}

std::vector<std::int32_t> all_nodes(const Body& body) {
  std::vector<std::int32_t> nodes(body.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

// Breadth first, through the functions that these nodes of the main graph call.
std::optional<TensorPath> find_in_functions(SavedGraph& saved, std::vector<std::int32_t> nodes,
                                            std::string_view name) {
  const std::int32_t output = take_output_index(name);
  Scope main(saved, {});
  std::deque<std::pair<Scope*, TensorPath>> pending = {{&main, {}}};
  for (; !pending.empty(); pending.pop_front()) {
    auto& [scope, path] = pending.front();
    const Body& body = scope->body();
    if (scope != &main) nodes = all_nodes(body);
    saved.count_work(std::ssize(nodes));
    for (const std::int32_t index : nodes) {
      const SavedNode& node = body.nodes[index];
      if (name.ends_with(node.name) && scope->name_of({index, 0}).node_name() == name &&
          may_have_output(node, output)) {
        return TensorPath{&body, {index, output}, path.calls};
      }
      if (!names_functions(node)) continue;
      Construct& construct = scope->construct_at(index);
      for (int part = 0; part < construct.part_count(); ++part) {
        if (!name.starts_with(construct.part(part).prefix())) continue;
        pending.emplace_back(&construct.part(part), path).second.calls.push_back({index, part});
      }
    }
  }
  return std::nullopt;
}

}  // namespace

TensorNames::TensorNames(SavedGraph& saved, const std::vector<TensorSpec>& outputs)
    : saved_(&saved) {
  const Body& main = saved.main();
  std::vector<bool> is_needed(main.nodes.size());
  std::vector<std::int32_t> needed;
  const auto need = [&](std::int32_t node) {
    if (!is_needed[node]) needed.push_back(node);
    is_needed[node] = true;
  };
  for (const TensorSpec& output : outputs) {
    if (const auto tensor = saved.find_tensor(output.tensor_name)) need(tensor->node);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
  for (std::size_t i = 0; i < needed.size(); ++i) main.nodes[needed[i]].for_each_source(need);
  searches_ = {needed, all_nodes(main)};
}

TensorPath TensorNames::find(std::string_view name) const {
  if (!saved_->find_tensor(name)) {
    for (const std::vector<std::int32_t>& nodes : searches_) {
      if (auto path = find_in_functions(*saved_, nodes, name)) return std::move(*path);
    }
  }
  return {&saved_->main(), saved_->tensor(name)};
}

std::vector<TensorPath> TensorNames::find(const std::vector<TensorSpec>& specs) const {
  std::vector<TensorPath> paths;
  paths.reserve(specs.size());
  for (const TensorSpec& spec : specs) paths.push_back(find(spec.tensor_name));
  return paths;
}

}  // namespace fuseline::importer
