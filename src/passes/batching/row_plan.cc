// A batch of equal rows is a batch of equal calls. So wherever the analysis can follow a node, the
// node may run on one row, and its results for the batch are copies.

#include "passes/batching/row_plan.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "graph/axes.h"
#include "graph/edit.h"
#include "passes/batching/analysis.h"
#include "passes/batching/node_parts.h"
#include "passes/batching/repeated_inputs.h"
#include "passes/batching/row_layouts.h"
#include "passes/batching/row_stretches.h"

namespace fuseline::passes::batching {
namespace {

using ir::RowLayout;
using ir::RowPart;
using ir::RowPlan;
using Kind = Dependence::Kind;

bool has_rows(const RowLayout& layout) {
  return layout.kind != RowLayout::Kind::kUnknown && layout.kind != RowLayout::Kind::kWhole &&
         layout.kind != RowLayout::Kind::kSizes;
}

Dependences input_dependences(const ir::Graph& graph, const std::vector<RowPlan::Input>& roles) {
  Dependences inputs;
  for (const ir::Value* input : graph.root().arguments()) {
    const RowPlan::Input role = roles[input->index()];
    ir::Type type = ir::Type::declared(input->type().dtype, input->type().partial_shape());
    if (role == RowPlan::Input::kOneRow) type.shape->front() = 1;
    inputs.push_back({.kind = role == RowPlan::Input::kRows ? Kind::kRows : Kind::kShared,
                      .type = std::move(type),
                      .rows = {.size = Symbols::rows()}});
  }
  return inputs;
}

class RowPlanner {
 public:
  RowPlanner(const ir::Graph& graph, std::vector<RowPlan::Input> inputs)
      : root_(graph.root()),
        analysis_(graph, input_dependences(graph, inputs)),
        plan_{.inputs = std::move(inputs)},
        unpacked_(root_.arguments().begin(), root_.arguments().end()) {}

  RowPlan plan() && {
    std::vector<ir::Node*> steps = root_.nodes();
    std::erase_if(steps, [](const ir::Node* node) { return node->is("Const"_op); });
    for (const ir::Node* node : steps) plan_.steps.push_back(parts_of(*node));
    plan_.stretches = find_stretches(root_, steps, analysis_);
    for (const ir::Operand& result : root_.results()) plan_.results.push_back(layout(result.value));
    return std::move(plan_);
  }

 private:
  using Use = RowPart::Read::Use;

  RowLayout layout(const ir::Value* value) const {
    return layout_of(analysis_[value], analysis_.symbols());
  }

  std::vector<RowPart> parts_of(const ir::Node& node) {
    std::vector<const ir::Value*> values;
    for (const ir::Operand& operand : node.operands()) values.push_back(operand.value);
    for (const ir::Value* value : ir::captured_values(node)) {
      if (value->constant() == nullptr) values.push_back(value);
    }
    std::vector<const ir::Value*> varying = values;
    for (const ir::Value*& value : varying) {
      if (layout(value).kind == RowLayout::Kind::kWhole) value = nullptr;
    }
    const ops::AxisMap map = ir::axis_map_of(node);
    std::vector<RowPart> parts;
    for (const NodePart& members : independent_parts(node, map, varying)) {
      RowPart part = part_of(node, map, values, members);
      if (part.reads.empty()) continue;
      find_fields(node, map, values, part);
      plan_.repeats_values |= part.can_share && repeats_a_value(node, map, part);
      parts.push_back(std::move(part));
    }
    return parts;
  }

  RowPart part_of(const ir::Node& node, const ops::AxisMap& map,
                  const std::vector<const ir::Value*>& values, const NodePart& members) const {
    RowPart part{.can_share =
                     analysis_.follows(node) && !draws_at_random(node) && !needs_true_sizes(node)};
    absl::flat_hash_map<const ir::Value*, std::size_t> positions;
    ops::AxisMap::Label label = ops::AxisMap::kNoLabel;
    for (const int index : members.reads) {
      const RowLayout own = layout(values[index]);
      if (own.kind == RowLayout::Kind::kUnknown) {
        part.can_share = false;
        continue;
      }
      const Use use =
          index < node.operand_count() ? use_of(map[ops::In(index)], own, label) : Use::kElements;
      const auto [entry, is_new] = positions.try_emplace(values[index], part.reads.size());
      if (is_new) part.reads.push_back({index, own, use});
      if (Use& earlier = part.reads[entry->second].use; earlier != use) earlier = Use::kElements;
    }
    // Arithmetic on sizes is done for the batch, so that whatever checks them sees the true ones.
    bool is_about_rows = std::ranges::any_of(part.reads, [](const RowPart::Read& read) {
      return has_rows(read.layout) && read.use != Use::kShape;
    });
    for (const int index : members.results) {
      const RowLayout own = layout(node.output(index));
      part.results.push_back({index, own, false});
      part.can_share &= own.kind != RowLayout::Kind::kUnknown;
      is_about_rows |= has_rows(own);
    }
    part.can_share &= is_about_rows;
    return part;
  }

  // Whether it, or a node in its regions, computes from the number of rows what one row cannot
  // tell. Sizes that come from elements, such as a sparse tensor's width, are the same for equal
  // rows.
  bool needs_true_sizes(const ir::Node& node) const {
    const auto is_unscalable = [&](const ir::Value* value) {
      return analysis_.has_reached(value) &&
             has_unscalable_sizes(analysis_[value], analysis_.symbols());
    };
    const auto miscounts = [&](const ir::Node* one) {
      return std::ranges::any_of(one->outputs(), is_unscalable) && !reads_elements_of_rows(*one);
    };
    if (node.region_count() == 0) return miscounts(&node);
    for (int i = 0; i < node.region_count(); ++i) {
      if (std::ranges::any_of(node.region(i).all_nodes(), miscounts)) return true;
    }
    return false;
  }

  bool reads_elements_of_rows(const ir::Node& node) const {
    const ops::AxisMap map = ir::axis_map_of(node);
    for (int i = 0; i < node.operand_count(); ++i) {
      const Dependence& operand = analysis_[node.operand(i).value];
      if ((operand.is(Kind::kRows) || operand.is(Kind::kOffsets)) &&
          map[ops::In(i)].use == ops::AxisMap::Use::kElements) {
        return true;
      }
    }
    return false;
  }

  static bool draws_at_random(const ir::Node& node) {
    bool draws = node.traits().purity == ops::Purity::kRandom;
    for (int i = 0; i < node.region_count(); ++i) {
      draws |= std::ranges::any_of(node.region(i).all_nodes(), [](const ir::Node* inner) {
        return inner->traits().purity == ops::Purity::kRandom;
      });
    }
    return draws;
  }

  // `label` is that of the rows, once an operand has shown it.
  static Use use_of(const ops::AxisMap::Description& operand, const RowLayout& layout,
                    ops::AxisMap::Label& label) {
    if (layout.kind != RowLayout::Kind::kCopies || layout.outer == 0 || layout.inner == 0) {
      return Use::kElements;
    }
    if (operand.use == ops::AxisMap::Use::kShape) return Use::kShape;
    if (layout.outer != 1 || layout.inner != 1) return Use::kElements;
    for (const ops::AxisMap::Mark& mark : operand.marks) {
      if (mark.axis != layout.axis || !mark.is_whole_axis()) continue;
      if (label == ops::AxisMap::kNoLabel) label = mark.label;
      if (label == mark.label) return mark.broadcasts ? Use::kBroadcasts : Use::kRows;
    }
    return Use::kElements;
  }

  // Fields are what a parser makes of records, and the pieces that are cut from a wide input.
  void find_fields(const ir::Node& node, const ops::AxisMap& map,
                   const std::vector<const ir::Value*>& values, RowPart& part) {
    const int operand = part.reads.front().index;
    if (part.reads.size() != 1 || operand >= node.operand_count() ||
        !unpacked_.contains(values[operand])) {
      return;
    }
    const ir::Type& whole = values[operand]->type();
    const bool parses = whole.dtype == DType::kString && node.output_count() > 1 &&
                        std::ranges::count_if(node.operands(), [](const ir::Operand& one) {
                          return one->constant() == nullptr;
                        }) == 1;
    const std::vector<int>& copies = map[ops::In(operand)].passes_to;
    for (RowPart::Result& result : part.results) {
      const bool is_copy = std::ranges::count(copies, result.index) > 0;
      if (!has_rows(result.layout) || !(parses || is_copy)) continue;
      const ir::Value* output = node.output(result.index);
      unpacked_.insert(output);
      result.is_field =
          result.layout.outer == 1 &&
          (parses || !provably_equal(output->type().element_count(), whole.element_count()));
      plan_.has_fields |= result.is_field;
    }
  }

  // A Tile does, and a Fill only fills.
  static bool repeats_a_value(const ir::Node& node, const ops::AxisMap& map, const RowPart& part) {
    const auto is_measure = [](const RowPart::Read& read) {
      return read.use == Use::kShape || read.layout.kind == RowLayout::Kind::kSizes;
    };
    return std::ranges::all_of(part.reads, is_measure) && node.operand_count() > 0 &&
           !map[ops::In(0)].passes_to.empty() && !node.input()->type().element_count().is(1);
  }

  const ir::Region& root_;
  Analysis analysis_;
  RowPlan plan_;
  absl::flat_hash_set<const ir::Value*> unpacked_;  // The inputs, and copies of their elements.
};

}  // namespace
}  // namespace fuseline::passes::batching

namespace fuseline::passes {

std::vector<ir::RowPlan> plan_rows(const ir::Graph& graph, const std::vector<bool>& whole_inputs) {
  using Input = ir::RowPlan::Input;
  std::vector<Input> inputs;
  for (const ir::Value* input : graph.root().arguments()) {
    const bool is_whole = input->type().rank() == 0 || input->type().dim(0).is_known() ||
                          (!whole_inputs.empty() && whole_inputs[input->index()]);
    inputs.push_back(is_whole ? Input::kWhole : Input::kRows);
  }
  std::vector<ir::RowPlan> plans;
  const auto add_plan = [&] {
    if (std::ranges::count(inputs, Input::kRows) == 0) return;
    plans.push_back(batching::RowPlanner(graph, inputs).plan());
  };
  add_plan();

  bool is_another = false;
  for (const int index : batching::repeated_inputs(graph)) {
    if (inputs[index] != Input::kRows) continue;
    inputs[index] = Input::kOneRow;
    is_another = true;
  }
  if (is_another) add_plan();
  return plans;
}

}  // namespace fuseline::passes
