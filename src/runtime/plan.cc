#include "runtime/plan.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "graph/edit.h"
#include "graph/evaluator.h"

namespace fuseline::runtime {
namespace {

using Slot = Plan::Slot;
using ValueSet = absl::flat_hash_set<const ir::Value*>;

class PlannedTypes final : public ops::OperandTypes {
 public:
  explicit PlannedTypes(const ir::Node& node) : node_(node) {}

  int size() const override { return node_.operand_count(); }
  const ir::Type& operator[](int index) const override { return node_.operand(index)->type(); }

 private:
  const ir::Node& node_;
};

class Planner {
 public:
  explicit Planner(ops::WeightPacker* packer) : packer_(packer) {}

  Plan plan(const ir::Graph& graph) && {
    number_variables(graph.root());
    plan_.root = plan_block(graph.root(), {});
    return std::move(plan_);
  }

 private:
  void number_variables(const ir::Region& region) {
    for (const ir::Value* argument : region.arguments()) slots_[argument] = plan_.variable_count++;
    for (const ir::Node* node : region.nodes()) {
      if (node->is("Const"_op)) continue;
      for (const ir::Value* output : node->outputs()) slots_[output] = plan_.variable_count++;
      for (int i = 0; i < node->region_count(); ++i) number_variables(node->region(i));
    }
  }

  Slot slot_of(const ir::Value* value) {
    const auto [entry, is_new] =
        slots_.try_emplace(value, plan_.variable_count + static_cast<Slot>(plan_.constants.size()));
    if (is_new) plan_.constants.push_back(*value->constant());
    return entry->second;
  }

  Slot shape_only_slot(const Tensor& constant) {
    plan_.constants.push_back(ops::shape_only(constant.dtype(), constant.shape()));
    return plan_.variable_count + static_cast<Slot>(plan_.constants.size()) - 1;
  }

  // Walks backwards, so the first sight of a value is its last use. `unseen` holds the values that
  // this block may consume: its own, and for a branch, those that die with its If.
  Plan::Block plan_block(const ir::Region& region, ValueSet unseen) {
    const std::vector<ir::Node*> nodes = region.nodes();
    Plan::Block block;
    for (const ir::Value* argument : region.arguments()) {
      block.arguments.push_back(slot_of(argument));
      unseen.insert(argument);
    }
    for (const ir::Node* node : nodes) {
      if (!node->is("Const"_op)) unseen.insert(node->outputs().begin(), node->outputs().end());
    }

    block.results = plan_inputs(region.results(), unseen, block.released);
    for (const ir::Node* node : std::views::reverse(nodes)) {
      if (!node->is("Const"_op)) block.steps.push_back(plan_step(*node, unseen));
    }
    std::reverse(block.steps.begin(), block.steps.end());
    for (const ir::Value* argument : region.arguments()) {
      if (unseen.contains(argument)) block.released.push_back(slot_of(argument));
    }
    return block;
  }

  // A value that is read twice at once may be moved by neither reading.
  std::vector<ops::Call::Input> plan_inputs(const ir::Operands& operands, ValueSet& unseen,
                                            std::vector<Slot>& released,
                                            std::span<const int> packed = {}) {
    absl::flat_hash_map<const ir::Value*, int> readings;
    for (const ir::Operand& operand : operands) ++readings[operand.value];
    std::vector<ops::Call::Input> inputs;
    for (const ir::Operand& operand : operands) {
      if (std::ranges::count(packed, std::ssize(inputs)) > 0) {
        inputs.push_back({.slot = shape_only_slot(*operand->constant()), .is_last_use = 0});
        continue;
      }
      const bool dies = unseen.erase(operand.value) != 0;
      if (dies) released.push_back(slot_of(operand.value));
      inputs.push_back(
          {.slot = slot_of(operand.value), .is_last_use = dies && readings[operand.value] == 1});
    }
    return inputs;
  }

  Plan::Step plan_step(const ir::Node& node, ValueSet& unseen) {
    Plan::Step step;
    step.description = ir::describe(node);
    step.name = node.name();
    step.op_name = node.is("Scan"_op) ? "While" : node.op_name();
    step.has_effect = node.purity() == ops::Purity::kEffect;
    const std::vector<int> packed = lower(node, step);
    step.first_output = node.output_count() > 0 ? slot_of(node.output()) : 0;
    for (const ir::Value* output : node.outputs()) {
      step.wanted.push_back(output->uses().empty() ? 0 : 1);
      if (output->uses().empty()) step.released.push_back(slot_of(output));
    }

    ValueSet dying_inside;
    for (const ir::Value* value : ir::captured_values(node)) {
      if (value->constant() != nullptr) continue;
      step.captured.push_back(slot_of(value));
      if (unseen.erase(value) == 0) continue;
      step.released.push_back(slot_of(value));
      // A branch runs at most once, so it may consume what nothing reads after it.
      if (node.is("If"_op)) dying_inside.insert(value);
    }
    for (int i = 0; i < node.region_count(); ++i) {
      step.regions.push_back(plan_block(node.region(i), dying_inside));
    }
    step.inputs = plan_inputs(node.operands(), unseen, step.released, packed);
    return step;
  }

  // Gives the step its op. Returns the operands that the op has packed.
  std::vector<int> lower(const ir::Node& node, Plan::Step& step) {
    try {
      step.op = ops::instantiate(node.op(), node.attrs()).op;
      if (packer_ == nullptr) return {};
      return packer_->lower(*step.op, PlannedTypes(node), node.name(), node.op_name());
    } catch (const Error& error) {
      rethrow_at(error, ir::describe(node));
    }
  }

  Plan plan_;
  absl::flat_hash_map<const ir::Value*, Slot> slots_;
  ops::WeightPacker* packer_;  // Null: the ops are not lowered.
};

// Adds to `steps` all that the marked slots and the steps already in it depend on.
void close_backwards(const Plan& plan, std::vector<bool>& slots, std::vector<bool>& steps) {
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Plan::Step& step = plan.root.steps[i];
    for (Slot output = 0; output < step.wanted.size(); ++output) {
      if (slots[step.first_output + output]) steps[i] = true;
    }
    if (steps[i]) for_each_read(step, [&](Slot slot) { slots[slot] = true; });
  }
}

}  // namespace

Plan make_plan(std::unique_ptr<ir::Graph> graph, ops::WeightStore& store,
               ops::Precisions precisions, std::vector<ops::ReadyWeights> ready) {
  ops::WeightPacker packer(store, precisions);
  Plan plan = Planner(&packer).plan(*graph);
  graph.reset();
  ops::LoweredWeights lowered = std::move(packer).finish(std::move(ready));
  plan.packed_weights = std::move(lowered.packed);
  plan.stored_weights = std::move(lowered.report);
  return plan;
}

std::vector<ops::ReadyWeights> make_ready_weights(const ir::Graph& graph,
                                                  ops::Precisions precisions) {
  ops::WeightStore store;
  ops::WeightPacker packer(store, precisions);
  Planner(&packer).plan(graph);
  return std::move(packer).make_ready();
}

Plan make_unlowered_plan(const ir::Graph& graph) { return Planner(nullptr).plan(graph); }

PlanSubset subset_for(const Plan& plan, std::vector<bool> results) {
  const Plan::Block& root = plan.root;
  PlanSubset subset{.steps = std::vector<bool>(root.steps.size()), .results = std::move(results)};
  std::vector<bool> needed(plan.variable_count + plan.constants.size());
  for (std::size_t i = 0; i < root.results.size(); ++i) {
    if (subset.results[i]) needed[root.results[i].slot] = true;
  }
  close_backwards(plan, needed, subset.steps);

  std::vector<bool> out_of_reach(needed.size());
  for (const Slot argument : root.arguments) {
    subset.arguments.push_back(needed[argument]);
    out_of_reach[argument] = !needed[argument];
  }
  for (std::size_t i = 0; i < root.steps.size(); ++i) {
    const Plan::Step& step = root.steps[i];
    bool lacks_input = false;
    for_each_read(step, [&](Slot slot) { lacks_input = lacks_input || out_of_reach[slot]; });
    std::fill_n(out_of_reach.begin() + step.first_output, step.wanted.size(), lacks_input);
    if (step.has_effect && !lacks_input) subset.steps[i] = true;
  }
  close_backwards(plan, needed, subset.steps);
  return subset;
}

}  // namespace fuseline::runtime
