// Dependences through branches and loops.

#include <algorithm>

#include "ops/inference.h"
#include "ops/lists/list_types.h"
#include "passes/batching/rules.h"
#include "passes/loops/fills.h"
#include "passes/loops/step_mask.h"
#include "passes/loops/trip_count.h"

namespace fuseline::passes::batching {
namespace {

using Kind = Dependence::Kind;

// What is left of it once it has crossed into or out of a loop.
Dependence carried(const Dependence& value) {
  if (value.is(Kind::kShared) || value.is_plain()) {
    return {.kind = value.kind, .type = value.type.layout(), .rows = value.rows};
  }
  return {.type = ir::Type(value.type.dtype), .mixed_by = value.mixed_by};
}

// What holds of a value that is one or the other, by a choice that all calls share.
Dependence either_of(const Dependence& first, const Dependence& second) {
  Dependence a = carried(first);
  Dependence b = carried(second);
  if (a.is(Kind::kMixed) || b.is(Kind::kMixed)) return a.is(Kind::kMixed) ? a : b;
  if (a.kind != b.kind || (a.is(Kind::kRows) && a.rows != b.rows)) {
    return {.type = ir::Type(a.type.dtype)};
  }
  a.type = ops::join(a.type, b.type);
  return a;
}

ops::ItemDims with_declared(const ops::ItemDims& dims, const PartialShape& declared) {
  return ops::merge_item_dims(dims, ir::Type::declared(DType::kBool, declared).shape);
}

// dynamic_rnn stops after its longest row. The steps that a call takes only for its neighbours'
// sake must leave its states alone, and write the zeros that an output is padded with.
bool extra_steps_are_idle(const ScanLoop& loop) {
  const auto when_idle = [&](const ir::Operand& value) -> const ir::Value* {
    const std::optional<MaskedChoice> choice = as_masked_choice(loop, value.value);
    if (!choice || !choice->mask.lengths) return nullptr;
    const ir::Value* lengths = choice->mask.lengths.value;
    if (const ir::Node* squeeze = lengths->made_by("Squeeze"_op)) lengths = squeeze->input().value;
    const bool is_idle = runs_past_lengths(loop.steps, scalar_dim(loop.length.value), lengths);
    return is_idle ? choice->skipped.value : nullptr;
  };
  const auto is_held = [&](const ScanLoop::State& state) {
    return when_idle(state.next) == state.current;
  };
  const auto is_zeros = [&](const ScanLoop::Item& item) {
    const ir::Value* written = when_idle(item.value);
    return !item.last_only && written != nullptr && is_filled_with(written, 0);
  };
  return loop.steps->type().range.min > 0 && loop.node().purity() != ops::Purity::kEffect &&
         std::ranges::all_of(loop.states, is_held) && std::ranges::all_of(loop.items, is_zeros);
}

}  // namespace

Outcome Analysis::follow_regions(ir::Node& node) {
  if (node.is("If"_op)) return follow_if(node);
  if (node.is("While"_op)) return follow_while(node);
  if (node.is("Scan"_op)) return follow_scan(node);
  if (node.is("ElementwiseChain"_op)) return walk(node.region(0), of(node.operands()));
  return std::nullopt;
}

Outcome Analysis::follow_if(const ir::Node& node) {
  const Dependence& condition = (*this)[node.operand("cond"_in).value];
  if (!condition.is(Kind::kShared)) return std::nullopt;
  // Such as a test for an empty batch.
  const ops::IntRange range = condition.type.range;
  if (condition.type.rank() == 0 && condition.type.dtype == DType::kBool &&
      range.min == range.max) {
    return walk(node.region(range.min != 0 ? 0 : 1), {});
  }
  Dependences results = walk(node.region(0), {});
  const Dependences others = walk(node.region(1), {});
  std::ranges::transform(results, others, results.begin(), either_of);
  return results;
}

Dependences Analysis::settle_loop(const ir::Region& body, Dependences& arguments, int first,
                                  int states) {
  while (true) {
    Dependences results = walk(body, arguments);
    bool is_settled = true;
    for (int i = 0; i < states; ++i) {
      Dependence& state = arguments[first + i];
      Dependence widened = either_of(state, results[i]);
      is_settled &= widened.kind == state.kind && widened.type == state.type;
      state = std::move(widened);
    }
    if (is_settled) return results;
  }
}

Outcome Analysis::follow_while(const ir::Node& node) {
  Dependences states = of(node.operands());
  std::ranges::transform(states, states.begin(), carried);
  settle_loop(node.region(1), states, 0, node.operand_count());
  if (!walk(node.region(0), states).front().is(Kind::kShared)) return std::nullopt;
  return states;
}

Outcome Analysis::follow_scan(ir::Node& node) {
  const ScanLoop loop(node);
  const Dependence& steps = (*this)[loop.steps.value];
  const Dependence& length = (*this)[loop.length.value];
  // As in map_fn, each step is a row's own. To the body, that row is like a constant.
  const bool is_over_rows = loop.states.empty() &&
                            ops::single_element(steps.type) == Symbols::rows() &&
                            ops::single_element(length.type) == Symbols::rows();
  if (!is_over_rows &&
      !(length.is(Kind::kShared) && (steps.is(Kind::kShared) || extra_steps_are_idle(loop)))) {
    return std::nullopt;
  }

  const ops::Factor all_rows{.size = Symbols::rows()};
  Dependences arguments{
      {.kind = is_over_rows ? Kind::kMixed : Kind::kShared, .type = loop.step->type()}};
  for (const ScanLoop::State& state : loop.states) {
    arguments.push_back(carried((*this)[state.initial.value]));
  }
  for (const ScanLoop::Sequence& sequence : loop.sequences) {
    Dependence& slice = arguments.emplace_back(carried((*this)[sequence.whole.value]));
    slice.type.shape = with_declared(ops::row_dims(slice.type), sequence.slice_shape);
    if (is_over_rows) {
      slice.kind = slice.is(Kind::kRows) && slice.rows == all_rows ? Kind::kShared : Kind::kMixed;
    } else if (slice.is(Kind::kRows) && --slice.rows.axis < 0) {
      slice.kind = Kind::kMixed;
    }
    if (slice.is(Kind::kMixed) && is_over_rows) return std::nullopt;
  }

  const int states = static_cast<int>(loop.states.size());
  Dependences results = settle_loop(loop.body(), arguments, 1, states);
  std::copy_n(arguments.begin() + 1, states, results.begin());
  for (std::size_t i = 0; i < loop.items.size(); ++i) {
    const ScanLoop::Item& item = loop.items[i];
    Dependence& output = results[states + i] = carried(results[states + i]);
    output.type.shape = ops::stacked_dims(item.last_only ? 1 : ops::single_size(length.type),
                                          with_declared(output.type.shape, item.shape));
    ++output.rows.axis;
    if (!is_over_rows) continue;
    output.kind = output.is(Kind::kShared) && !item.last_only ? Kind::kRows : Kind::kMixed;
    output.rows = all_rows;
  }
  return results;
}

}  // namespace fuseline::passes::batching
