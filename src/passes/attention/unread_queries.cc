#include "passes/attention/unread_queries.h"

#include <algorithm>
#include <unordered_map>

#include "graph/axes.h"
#include "ops/nn/attention_options.h"
#include "passes/attention/picks.h"

namespace fuseline::passes::attention {
namespace {

// An operand that has the positions.
struct Source {
  int operand;
  int axis;
  bool is_shared = false;  // A mask of Attention with no batch, where each example picks its own.
};

// A node to run on the picked positions alone.
struct Stage {
  ir::Node* node;
  std::vector<Source> sources;
};

// These refuse no element, so leaving some out hides no error.
bool is_plain_arithmetic(const ir::Node& node) {
  const auto is_text = [](const ir::Operand& operand) {
    return operand->type().dtype == DType::kString;
  };
  const bool is_known =
      node.traits().elementwise || node.is_any({"Attention"_op, "BiasAdd"_op, "Dense"_op,
                                                "Einsum"_op, "LayerNorm"_op, "QuantizedDense"_op});
  return is_known && node.purity() == ops::Purity::kPure &&
         node.output()->type().dtype == DType::kFloat32 &&
         std::ranges::none_of(node.operands(), is_text);
}

bool is_shared_mask(const ir::Node& node, int operand) {
  if (!node.is("Attention"_op) || operand < ops::AttentionOptions::kFirstTerm) return false;
  const auto options = ops::AttentionOptions::of(node.attrs());
  return options.result.starts_with('b') && ops::axis_of(options.layout(operand), 'b') < 0;
}

// Absent unless each position of the result, along `axis`, comes from the same one of these.
std::optional<std::vector<Source>> sources_of(const ir::Node& node, int axis, bool is_batched) {
  const ir::AxisMap map = ir::axis_map_of(node);
  const ir::Type& result = node.output()->type();
  std::vector<Source> sources;
  for (int i = 0; i < node.operand_count(); ++i) {
    const ir::Type& type = node.operand(i)->type();
    for (int own = 0; own < type.rank(); ++own) {
      const ir::AxisMap::Mark* mark = map.kept(i, own, 0, axis);
      if (mark == nullptr || (mark->broadcasts && type.dim(own).is(1))) continue;
      if (!provably_equal(type.dim(own), result.dim(axis))) return std::nullopt;
      const bool has_batch =
          map.kept(i, 0, 0, 0) != nullptr && provably_equal(type.dim(0), result.dim(0));
      const bool is_shared = is_batched && !has_batch;
      if (is_shared && !is_shared_mask(node, i)) return std::nullopt;
      sources.push_back({i, own, is_shared});
    }
  }
  if (std::ranges::all_of(sources, &Source::is_shared)) return std::nullopt;
  return sources;
}

// The nodes whose results only the pick reads, directly or through others of them. Readers come
// first.
std::vector<Stage> stages_before(const Pick& pick, const ir::Region& region) {
  std::vector<Stage> stages;
  std::unordered_map<const ir::Value*, std::vector<int>> axes_read;
  std::vector<std::pair<ir::Value*, int>> pending{{pick.source().value, pick.axis()}};
  while (!pending.empty()) {
    const auto [value, axis] = pending.back();
    pending.pop_back();
    std::vector<int>& axes = axes_read[value];
    axes.push_back(axis);
    ir::Node* node = value->node();
    if (axes.size() != value->uses().size() || std::ranges::count(axes, axis) != std::ssize(axes) ||
        node == nullptr || node->parent() != &region || !is_plain_arithmetic(*node)) {
      continue;
    }
    std::optional<std::vector<Source>> sources = sources_of(*node, axis, pick.is_batched());
    if (!sources) continue;
    for (const Source& source : *sources) {
      if (!source.is_shared) pending.emplace_back(node->operand(source.operand).value, source.axis);
    }
    stages.push_back({node, std::move(*sources)});
  }
  return stages;
}

ir::Attrs with_batch_before(const ir::Attrs& attrs, const Source& mask) {
  auto options = ops::AttentionOptions::of(attrs);
  options.step(mask.operand).layout.insert(mask.axis, 1, 'b');
  return options.to_attrs();
}

bool pick_earlier(ir::Node& root, Rewriter& rewriter) {
  const std::optional<Pick> pick = Pick::of(root);
  if (!pick) return false;
  std::vector<Stage> stages = stages_before(*pick, *root.parent());
  if (std::ranges::none_of(stages, [](const Stage& one) { return one.node->is("Attention"_op); })) {
    return false;
  }
  std::unordered_map<const ir::Value*, ir::Value*> picked;
  std::ranges::reverse(stages);
  for (const Stage& stage : stages) {
    const ir::Node& node = *stage.node;
    ir::Operands operands = node.operands();
    ir::Attrs attrs = node.attrs();
    rewriter.set_name(root.name());
    for (const Source& source : stage.sources) {
      ir::Operand& operand = operands[source.operand];
      if (const auto found = picked.find(operand.value); found != picked.end()) {
        operand = found->second;
      } else if (source.is_shared) {
        operand = pick->from_shared(operand, source.axis, rewriter);
        attrs = with_batch_before(attrs, source);
      } else {
        operand = pick->from(operand, source.axis, rewriter);
      }
    }
    rewriter.set_name(node.name());
    ir::Node& copy = rewriter.node(node.op(), operands, attrs);
    if (const ir::Notes* notes = node.notes_if_any()) copy.notes() = *notes;
    picked[node.output()] = copy.output();
  }
  Rewriter::replace(root.output(), pick->finish(picked.at(pick->source().value), rewriter));
  return true;
}

}  // namespace

bool drop_unread_queries(ir::Graph& graph) {
  static constexpr Rule kRules[] = {
      {"GatherNd"_op, respell_numbered_rows},
      {"Transpose"_op, respell_take_along_axis},
      {"GatherV2"_op, pick_earlier},
      {"StridedSlice"_op, pick_earlier},
  };
  const auto attends = [](const ir::Node* node) { return node->is("Attention"_op); };
  return std::ranges::any_of(graph.root().all_nodes(), attends) && apply_rules(graph, kRules);
}

}  // namespace fuseline::passes::attention
