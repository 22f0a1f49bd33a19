#include "fuzz/ops/program.h"

#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include "graph/text.h"

namespace fuseline::fuzz {
namespace {

class ProgramReader {
 public:
  // A program ends with each node that has outputs, of which nothing reads any.
  std::vector<Block> programs_in(const ir::Region& root) {
    std::vector<Block> programs;
    Block program = open(root);
    for (const ir::Node* node : root.nodes()) {
      add(*node, program);
      if (node->is("Const"_op) || node->has_uses() || node->output_count() == 0) continue;
      programs.push_back(std::exchange(program, {.id = program.id}));
    }
    return programs;
  }

 private:
  Block open(const ir::Region& region) {
    const int id = next_id_++;
    for (const ir::Value* argument : region.arguments())
      sources_[argument] = {id, argument->index()};
    return {.id = id};
  }

  // Each use of a constant gets a step of its own, to be changed alone.
  void add(const ir::Node& node, Block& block) {
    if (node.is("Const"_op)) return;
    Step step{.id = next_id_++, .op = std::string(node.op_name()), .attrs = node.attrs()};
    for (const ir::Operand& operand : node.operands()) {
      if (const Tensor* constant = operand->constant()) {
        step.operands.push_back({next_id_, 0});
        block.steps.push_back({.id = next_id_++, .op = "Const", .attrs = {{"value", *constant}}});
      } else {
        step.operands.push_back(sources_.at(operand.value));
      }
    }
    for (int i = 0; i < node.region_count(); ++i) {
      Block& region = step.regions.emplace_back(open(node.region(i)));
      for (const ir::Node* inner : node.region(i).nodes()) add(*inner, region);
      add(node.region(i).yield(), region);
    }
    for (const ir::Value* output : node.outputs()) sources_[output] = {step.id, output->index()};
    block.steps.push_back(std::move(step));
  }

  int next_id_ = 0;
  std::map<const ir::Value*, Source> sources_;
};

}  // namespace

const std::vector<Block>& valid_programs() {
  static const std::vector<Block> programs = [] {
    std::ostringstream text;
    text << std::ifstream(FUSELINE_SOURCE_DIR "/tests/fuzz/ops/calls.txt").rdbuf();
    return ProgramReader().programs_in(ir::parse(text.view())->root());
  }();
  return programs;
}

std::vector<Step*> steps_in(Block& block) {
  std::vector<Step*> steps;
  for (Step& step : block.steps) {
    steps.push_back(&step);
    for (Block& region : step.regions) {
      const std::vector<Step*> inner = steps_in(region);
      steps.insert(steps.end(), inner.begin(), inner.end());
    }
  }
  return steps;
}

}  // namespace fuseline::fuzz
