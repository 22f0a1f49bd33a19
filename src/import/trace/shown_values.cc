#include "import/trace/shown_values.h"

#include "import/trace/write.h"
#include "ops/registry.h"

namespace fuseline::importer {
namespace {

bool seeds_random_op(const Step& step, std::size_t input) {
  if (!is_node(step, Role::kOp) || !step.node->op.starts_with("Stateless")) return false;
  const ops::OpSpec* spec = ops::find_op(step.node->op);
  if (spec == nullptr || input >= spec->traits.operands.all().size()) return false;
  const std::string_view name = spec->traits.operands.all()[input].name;
  return name == "seed" || name == "key" || name == "counter";
}

}  // namespace

void ShownValues::add(const Step& step, std::int32_t output) {
  push(step, output);
  while (!pending_.empty()) {
    const auto [next, position] = pending_.back();
    pending_.pop_back();
    if (next->kind == Step::Kind::kCarried) {
      push(*next->block->owner, position);
    } else if (!next->blocks.empty()) {
      push_contents(*next, position);
    } else {
      push_inputs(*next);
    }
  }
}

void ShownValues::push(const Step& step, std::int32_t output) {
  const bool has_separate_outputs = step.kind == Step::Kind::kCarried || !step.blocks.empty();
  const Output item(&step, has_separate_outputs ? output : kNoOutput);
  if (seen_.insert(item).second) pending_.push_back(item);
}

void ShownValues::push_inputs(const Step& step) {
  if (is_resource(step)) keys_.insert(resource_key(*step.node));
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (!seeds_random_op(step, i)) push(step.inputs[i]);
  }
}

void ShownValues::push_contents(const Step& construct, std::int32_t output) {
  const bool is_loop = construct.kind == Step::Kind::kLoop;
  if (output == kNoOutput) {
    push(is_loop ? construct.blocks[Construct::kCondition]->results[0] : construct.inputs[0]);
    for (const Block* block : construct.blocks) {
      for (const Step* effect : block->effects) push(*effect, kNoOutput);
    }
    return;
  }
  push(construct, kNoOutput);
  if (is_loop) push(construct.inputs[output]);
  for (std::size_t part = is_loop ? Construct::kBody : 0; part < construct.blocks.size(); ++part) {
    push(construct.blocks[part]->results[output]);
  }
}

}  // namespace fuseline::importer
