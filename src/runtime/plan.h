#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/row_plan.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::runtime {

// A graph laid out for running: flat lists of lowered ops over numbered slots. It is immutable,
// and keeps nothing of the graph.
//
// Slots [0, variable_count) belong to one call. The rest are the constants, in order.
struct Plan {
  using Slot = std::uint32_t;
  struct Block;

  struct Step {
    std::unique_ptr<ops::Op> op;
    std::vector<ops::Call::Input> inputs;
    Slot first_output = 0;
    std::vector<std::uint8_t> wanted;  // One for each output.
    // Dead once the step is done. Their buffers are the first that later steps get, still in cache.
    std::vector<Slot> released;
    std::vector<Block> regions;

    std::vector<Slot> captured;  // What its regions read from outside.
    bool has_effect = false;
    std::string description;  // For errors.
    std::string name;         // With `op_name`, for profiles.
    std::string_view op_name;
  };

  struct Block {
    std::vector<Slot> arguments;
    std::vector<Step> steps;
    std::vector<ops::Call::Input> results;
    std::vector<Slot> released;  // Once the results are out.
  };

  Block root;
  Slot variable_count = 0;
  std::vector<Tensor> constants;  // One that its reader has packed has no elements here.
  std::vector<ops::NamedWeights> packed_weights;
  std::vector<StoredWeights> stored_weights;
  // A call follows the first that its inputs' shapes fit. With none, its rows share nothing.
  std::vector<ir::RowPlan> row_plans;
};

template <typename Visit>
void for_each_read(const Plan::Step& step, const Visit& visit) {
  for (const ops::Call::Input input : step.inputs) visit(input.slot);
  for (const Plan::Slot slot : step.captured) visit(slot);
}

inline Plan::Slot slot_of(const Plan::Step& step, const ir::RowPart::Read& read) {
  const auto operands = static_cast<int>(step.inputs.size());
  return read.index < operands ? Plan::Slot{step.inputs[read.index].slot}
                               : step.captured[read.index - operands];
}

// Lowers the graph, and destroys it on the way, so that no weights are in memory twice for long.
Plan make_plan(std::unique_ptr<ir::Graph> graph, ops::WeightStore& store,
               ops::Precisions precisions = {}, std::vector<ops::ReadyWeights> ready = {});
// What a compiled file can hold to spare make_plan() some packing.
std::vector<ops::ReadyWeights> make_ready_weights(const ir::Graph& graph,
                                                  ops::Precisions precisions);
// For a graph that seldom runs: its ops pack no weights in advance.
Plan make_unlowered_plan(const ir::Graph& graph);

// Which of the root's steps and arguments some of its results need.
struct PlanSubset {
  std::vector<bool> arguments;
  std::vector<bool> steps;
  std::vector<bool> results;
};

// An effect is included if the chosen results depend on every input that it depends on.
PlanSubset subset_for(const Plan& plan, std::vector<bool> results);

}  // namespace fuseline::runtime
