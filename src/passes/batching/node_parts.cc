#include "passes/batching/node_parts.h"

#include <absl/container/flat_hash_map.h>

#include <map>
#include <numeric>

namespace fuseline::passes::batching {
namespace {

// Disjoint sets of the labels of one map.
class LabelSets {
 public:
  using Label = ops::AxisMap::Label;

  explicit LabelSets(const ops::AxisMap& map) : parents_(map.label_count()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    for (Label label = 0; label < map.label_count(); ++label) unite(label, map.info(label).rows);
  }

  Label find(Label label) {
    while (parents_[label] != label) label = parents_[label] = parents_[parents_[label]];
    return label;
  }

  // Either may be kNoLabel. Returns one that is not, if there is one.
  Label unite(Label a, Label b) {
    if (a == ops::AxisMap::kNoLabel) return b;
    if (b != ops::AxisMap::kNoLabel) parents_[find(b)] = find(a);
    return a;
  }

  Label unite_all(const ops::AxisMap::Description& tensor) {
    Label label = tensor.first_size;
    for (const ops::AxisMap::Mark& mark : tensor.marks) label = unite(label, mark.label);
    for (const ops::AxisMap::Reference& reference : tensor.references) {
      label = unite(unite(label, reference.target), reference.owner);
    }
    return tensor.padding ? unite(label, tensor.padding->entries) : label;
  }

 private:
  std::vector<Label> parents_;
};

}  // namespace

std::vector<NodePart> independent_parts(const ir::Node& node, const ops::AxisMap& map,
                                        std::span<const ir::Value* const> reads) {
  using Label = LabelSets::Label;
  LabelSets sets(map);
  std::vector<Label> read_labels(reads.size(), ops::AxisMap::kNoLabel);
  for (const ops::AxisMap::Size& size : map.sizes()) {
    if (size.operand < 0 || reads[size.operand] == nullptr) continue;
    read_labels[size.operand] = sets.unite(read_labels[size.operand], size.label);
  }

  NodePart all;
  bool is_divisible = true;  // What has no label may belong anywhere.
  absl::flat_hash_map<const ir::Value*, Label> labels_of_values;
  for (int i = 0; i < std::ssize(reads); ++i) {
    if (reads[i] == nullptr) continue;
    all.reads.push_back(i);
    Label& label = read_labels[i];
    if (i < node.operand_count()) label = sets.unite(label, sets.unite_all(map[ops::In(i)]));
    is_divisible &= label != ops::AxisMap::kNoLabel;
    sets.unite(label, labels_of_values.try_emplace(reads[i], label).first->second);
  }
  std::vector<Label> result_labels(node.output_count());
  for (int i = 0; i < node.output_count(); ++i) {
    result_labels[i] = sets.unite_all(map[ops::Out(i)]);
    if (node.output(i)->uses().empty()) continue;
    all.results.push_back(i);
    is_divisible &= result_labels[i] != ops::AxisMap::kNoLabel;
  }
  if (!is_divisible) return {all};

  std::map<Label, NodePart> by_label;
  for (const int i : all.reads) by_label[sets.find(read_labels[i])].reads.push_back(i);
  for (const int i : all.results) by_label[sets.find(result_labels[i])].results.push_back(i);
  std::vector<NodePart> parts;
  parts.reserve(by_label.size());
  for (auto& [label, part] : by_label) parts.push_back(std::move(part));
  return parts;
}

}  // namespace fuseline::passes::batching
