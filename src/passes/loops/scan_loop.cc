#include "passes/loops/scan_loop.h"

#include <algorithm>
#include <unordered_set>

#include "graph/builder.h"
#include "graph/edit.h"
#include "ops/lists/list_types.h"
#include "ops/lists/tensor_list.h"
#include "ops/scan/scan_layout.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes {

bool ScanLoop::Item::needs_a_step() const {
  return !shape || std::find(shape->begin(), shape->end(), -1) != shape->end();
}

bool ScanLoop::Item::surely_fits() const {
  return simplify::surely_has_shape(value->type(), shape);
}

ScanLoop::ScanLoop(ir::Node& scan) : ScanLoop(scan, scan.region(0)) {
  ops::AttrReader attrs(scan.attrs());
  const ops::ScanLayout layout = ops::ScanLayout::read(attrs);
  steps = scan.operand("steps"_in);
  length = scan.operand("length"_in);
  step = body_->argument(0);

  const int state_count = static_cast<int>(layout.states);
  for (int i = 0; i < state_count; ++i) {
    states.push_back({scan.operand(ops::ScanLayout::kFirstState + i), body_->argument(1 + i),
                      body_->results()[i], scan.output(i)});
  }
  for (int i = 0; i < layout.sequence_count(); ++i) {
    sequences.push_back({scan.operand(ops::ScanLayout::kFirstState + state_count + i),
                         body_->argument(1 + state_count + i), layout.slice_shapes[i]});
  }
  for (int i = 0; i < layout.item_count(); ++i) {
    items.push_back({body_->results()[state_count + i], layout.item_shapes[i],
                     !layout.is_stacked(i), scan.output(state_count + i)});
  }
}

const ScanLoop::State* ScanLoop::state_of(const ir::Value* value) const {
  for (const State& state : states) {
    if (state.current == value) return &state;
  }
  return nullptr;
}

const ScanLoop::Sequence* ScanLoop::sequence_of(const ir::Value* value) const {
  for (const Sequence& sequence : sequences) {
    if (sequence.slice == value) return &sequence;
  }
  return nullptr;
}

const ScanLoop::Sequence* ScanLoop::sequence_at(int operand) const {
  const std::int64_t index = operand - ops::ScanLayout::kFirstState - std::ssize(states);
  return index >= 0 ? &sequences[index] : nullptr;
}

std::vector<const ir::Value*> ScanLoop::needed_values(
    std::vector<const ir::Value*> roots, const std::vector<const ir::Value*>& stops) const {
  const auto add_inputs = [&roots](const ir::Node& node) {
    for (const ir::Operand& operand : node.operands()) roots.push_back(operand.value);
    for (const ir::Value* captured : ir::captured_values(node)) roots.push_back(captured);
  };
  for (const ir::Node* node : body_->nodes()) {
    if (node->purity() == ops::Purity::kEffect) add_inputs(*node);
  }

  std::vector<const ir::Value*> needed;
  std::unordered_set<const ir::Value*> seen;
  while (!roots.empty()) {
    const ir::Value* value = roots.back();
    roots.pop_back();
    if (is_invariant(value) || !seen.insert(value).second) continue;
    needed.push_back(value);
    if (std::find(stops.begin(), stops.end(), value) != stops.end()) continue;
    if (value->node() != nullptr) add_inputs(*value->node());
    if (const State* state = state_of(value)) roots.push_back(state->next.value);
  }
  return needed;
}

ir::Value* ScanLoop::add_sequence(ir::Operand whole, const PartialShape& slice_shape) {
  for (const Sequence& sequence : sequences) {
    if (sequence.whole == whole && sequence.slice_shape == slice_shape) return sequence.slice;
  }
  ir::Value* slice = body_->add_argument(whole->type().rearranged(ops::row_dims(whole->type())));
  sequences.push_back({whole, slice, slice_shape});
  return slice;
}

void ScanLoop::replace(ir::Value* old, ir::Value* replacement) {
  old->replace_uses_with(replacement);
  for (State& state : states) {
    if (state.next.value == old) state.next.value = replacement;
  }
  for (Item& item : items) {
    if (item.value.value == old) item.value.value = replacement;
  }
}

std::int64_t ScanLoop::commit() {
  drop_dead_pieces();
  std::int64_t erased = erase_dead_nodes();
  std::erase_if(sequences, [](const Sequence& sequence) { return sequence.slice->uses().empty(); });

  if (&body_->front() != &body_->yield() || !body_->results().empty()) {
    ir::Node& scan = build_scan();
    if (node_->notes_if_any() != nullptr) scan.notes() = *node_->notes_if_any();
    int index = 0;
    for (const State& state : states) {
      if (state.final != nullptr) state.final->replace_uses_with(scan.output(index));
      ++index;
    }
    for (const Item& item : items) item.output->replace_uses_with(scan.output(index++));
    --erased;
  }
  return erased + ir::erase_with_dead_operands(*node_);
}

void ScanLoop::drop_dead_pieces() {
  std::erase_if(items, [](const Item& item) { return item.output->uses().empty(); });
  std::partition(items.begin(), items.end(), [](const Item& item) { return !item.last_only; });

  std::vector<const ir::Value*> roots;
  roots.reserve(items.size() + states.size());
  for (const Item& item : items) roots.push_back(item.value.value);
  for (const State& state : states) {
    if (state.final != nullptr && !state.final->uses().empty()) roots.push_back(state.current);
  }
  const std::vector<const ir::Value*> needed = needed_values(roots, {});
  std::erase_if(states, [&](const State& state) {
    return std::find(needed.begin(), needed.end(), state.current) == needed.end();
  });
}

std::int64_t ScanLoop::erase_dead_nodes() {
  ir::Operands results;
  for (const State& state : states) results.push_back(state.next);
  for (const Item& item : items) results.push_back(item.value);
  body_->set_results(results);

  // What the new loop will take must outlive the nodes that read it so far.
  ir::Operands kept = node_->operands();
  kept.insert(kept.end(), {steps, length});
  for (const State& state : states) kept.push_back(state.initial);
  for (const Sequence& sequence : sequences) kept.push_back(sequence.whole);
  node_->set_operands(kept);

  std::int64_t erased = 0;
  for (ir::Node* node : body_->nodes()) erased += ir::erase_if_dead(*node);
  return erased;
}

ir::Node& ScanLoop::build_scan() {
  auto region = std::make_unique<ir::Region>(node_->graph());
  for (ir::Node* node : body_->nodes()) node->move_before(region->yield());
  region->set_results(body_->results());
  body_->set_results({});
  const auto move_argument = [&region](ir::Value* argument) {
    argument->replace_uses_with(region->add_argument(argument->type(), argument->name()));
  };

  ops::ScanLayout layout;
  layout.states = std::ssize(states);
  const bool stacks = !items.empty() && !items.front().last_only;
  ir::Operands operands{steps, stacks ? length : steps};
  move_argument(step);
  for (const State& state : states) {
    move_argument(state.current);
    operands.push_back(state.initial);
  }
  for (const Sequence& sequence : sequences) {
    move_argument(sequence.slice);
    operands.push_back(sequence.whole);
    layout.slice_shapes.push_back(sequence.slice_shape);
  }
  for (const Item& item : items) {
    layout.item_dtypes.push_back(item.output->type().dtype);
    layout.item_shapes.push_back(item.shape);
    layout.last_only += item.last_only ? 1 : 0;
  }

  ir::Regions regions;
  regions.push_back(std::move(region));
  return ir::Builder(*node_).node("Scan"_op, operands, layout.to_attrs(), std::move(regions));
}

std::optional<PartialShape> merged_item_shape(const ir::Value* spelled, const PartialShape& known) {
  if (spelled->constant() == nullptr) return std::nullopt;
  try {
    return ops::merge_item_shapes(known, ops::read_item_shape(*spelled->constant()));
  } catch (const Error&) {
    return std::nullopt;  // The list stays, and refuses when it runs.
  }
}

}  // namespace fuseline::passes
