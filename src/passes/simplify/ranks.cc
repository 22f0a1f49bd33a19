// A placeholder may be saved with no shape. Its readers then say what rank it has, and a check
// of that rank at its source lets the passes rely on it.

#include <array>

#include "graph/pattern.h"
#include "passes/simplify/rule_groups.h"

namespace fuseline::passes::simplify {
namespace {

// The earliest value whose rank is that of `value`.
ir::Value* rank_source(ir::Value* value) {
  while (const ir::Node* node = value->node()) {
    const bool gathers_by_vector = node->is("GatherV2"_op) &&
                                   node->operand("indices"_in)->type().rank() == 1 &&
                                   node->attrs().get<std::int64_t>("batch_dims") == 0;
    if (!gathers_by_vector && !node->is("Cast"_op)) break;
    value = node->input().value;
  }
  return value;
}

// `reader` refuses any other rank. It must run whenever the source is computed.
bool pin_rank(const ir::Node& reader, ir::Value* value, int rank) {
  if (value->type().shape) return false;
  ir::Value* source = rank_source(value);
  if (source->type().shape || source->region() != reader.parent()) return false;
  ir::Node* next = source->node() != nullptr ? source->node()->next() : &source->region()->front();
  while (next->is("Const"_op)) next = next->next();
  Rewriter rewriter(*next);
  rewriter.set_name(reader.name());
  Rewriter::replace(source, rewriter.op("EnsureShape"_op, {source},
                                        {{"shape", PartialShape(ops::Ints(rank, -1))}}));
  return true;
}

template <int... kRanks>
bool pin_operands(ir::Node& node, Rewriter& /*rewriter*/) {
  int index = 0;
  return (pin_rank(node, node.operand(index++).value, kRanks) || ...);
}

// A lookup gives its weights more axes, to scale rows with them. There is one weight for each id.
bool pin_weights(ir::Node& node, Rewriter& /*rewriter*/) {
  using namespace ir::patterns;
  static const ir::Pattern kWeighted =
      op("GatherV2"_op, {any(), op("Unique"_op).output(1), any()}) *
      op("Reshape"_op,
         {any("weights"), op("ConcatV2"_op, {op("Shape"_op, {any("weights")}), any(), any()})});
  const ir::Match found = ir::match(node.operand("data"_in), kWeighted);
  return found && pin_rank(node, found["weights"].value, 1);
}

constexpr std::array kRanksRules{
    Rule{"Unique"_op, pin_operands<1>},
    Rule{"SparseReshape"_op, pin_operands<2, 1>},
    Rule{"SparseReorder"_op, pin_operands<2, 1, 1>},
    Rule{"SparseFillEmptyRows"_op, pin_operands<2, 1, 1>},
    Rule{"SegmentSum"_op, pin_weights},
};

}  // namespace

std::span<const Rule> rank_rules() { return kRanksRules; }

}  // namespace fuseline::passes::simplify
