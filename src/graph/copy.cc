#include "graph/copy.h"

#include <absl/container/flat_hash_map.h>

#include <string>

namespace fuseline::ir {
namespace {

// Symbols mean nothing outside their own graph.
Type without_symbols(const Type& type) {
  Type plain = Type::declared(type.dtype, type.partial_shape());
  if (type.stacked) plain.stacked = std::make_shared<const Type>(without_symbols(*type.stacked));
  return plain;
}

class GraphCopier {
 public:
  GraphCopier(Graph& target, std::string_view scope) : target_(target), scope_(scope) {}

  Operands copy_nodes(const Region& source, const Operands& arguments, Node& position) {
    FL_CHECK(arguments.size() == source.arguments().size(), "expected {} inputs, found {}",
             source.arguments().size(), arguments.size());
    for (const Value* argument : source.arguments()) {
      copies_[argument] = arguments[argument->index()].value;
    }
    for (const Node* node : source.nodes()) {
      if (!node->is("Const"_op)) copy_node(*node, position);
    }
    return copies_of(source.results());
  }

  void fill(const Region& source, Region& region) {
    Operands arguments;
    for (const Value* argument : source.arguments()) {
      arguments.emplace_back(
          region.add_argument(without_symbols(argument->type()), scoped(argument->name())));
    }
    region.set_results(copy_nodes(source, arguments, region.yield()));
  }

 private:
  std::string scoped(std::string_view name) const {
    return scope_.empty() || name.empty() ? std::string(name) : fmt::format("{}/{}", scope_, name);
  }

  Operands copies_of(const Operands& operands) {
    Operands copies;
    copies.reserve(operands.size());
    for (const Operand& operand : operands) {
      Value*& copy = copies_[operand.value];
      if (copy == nullptr) {
        copy = target_.constant(operand->type().constant);
        if (copy->name().empty()) copy->set_name(scoped(operand->name()));
      }
      copies.emplace_back(
          copy, operand.name.empty() ? copy->name() : target_.intern(scoped(operand.name)));
    }
    return copies;
  }

  void copy_node(const Node& node, Node& position) {
    Regions regions;
    for (int i = 0; i < node.region_count(); ++i) {
      fill(node.region(i), *regions.emplace_back(std::make_unique<Region>(target_)));
    }
    Node& copy = target_.insert(position, node.op(), copies_of(node.operands()), node.attrs(),
                                scoped(node.name()), std::move(regions));
    if (const Notes* notes = node.notes_if_any()) copy.notes() = *notes;
    for (const Value* output : node.outputs()) {
      Value* made = copy.output(output->index());
      made->set_name(scoped(output->name()));
      copies_[output] = made;
    }
  }

  Graph& target_;
  std::string_view scope_;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

}  // namespace

Operands inline_graph(const Graph& source, const Operands& arguments, Node& position,
                      std::string_view scope) {
  return GraphCopier(position.graph(), scope).copy_nodes(source.root(), arguments, position);
}

std::unique_ptr<Graph> copy_of(const Graph& source) {
  auto copy = std::make_unique<Graph>();
  copy->set_folding_seconds(source.folding_seconds());
  GraphCopier(*copy, {}).fill(source.root(), copy->root());
  return copy;
}

}  // namespace fuseline::ir
