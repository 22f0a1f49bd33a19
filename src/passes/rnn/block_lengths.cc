#include "passes/rnn/block_lengths.h"

#include "graph/pattern.h"
#include "passes/loops/fills.h"
#include "passes/loops/trip_count.h"
#include "passes/match/readers.h"

namespace fuseline::passes {
namespace {

using namespace ir::patterns;

// The lengths, if `read` takes concat([initial], all)[lengths[row], row] for each row.
ir::Operand final_state_lengths(const ir::Node* read, ir::Operand initial, const ir::Value* all,
                                ir::Dim batch) {
  static const ir::Pattern gather =
      op("GatherNd"_op, {op("ConcatV2"_op, {any("first"), any("all"), ints({0})}),
                         op("Pack"_op, {any("lengths"), any("rows")}).with("axis", 1)});
  static const ir::Pattern one_row = op("ExpandDims"_op, {any("initial"), ints({0})});
  if (read == nullptr || !read->is("GatherNd"_op)) return {};
  const ir::Match found = match(read->output(), gather);
  if (!found || found["all"].value != all || !counts_up_to(found["rows"].value, batch)) {
    return {};
  }
  const ir::Match first = match(found["first"], one_row);
  const bool starts_at_initial = first ? first["initial"] == initial
                                       : is_filled_with(initial.value, 0) &&
                                             is_filled_with(found["first"].value, 0) &&
                                             found["first"]->type().dim(0).is(1);
  return starts_at_initial ? found["lengths"] : ir::Operand();
}

// Whether `product` is `all` times 1 in the steps within a row's length, and times 0 after them.
bool masks_steps(const ir::Node* product, const ir::Value* all, const ir::Value* lengths) {
  static const ir::Pattern masked = [] {
    const ir::Pattern column =
        maybe("Cast"_op, op("ExpandDims"_op, {any("lengths"), either({ints({1}), ints({-1})})}));
    const ir::Pattern rows = op("Cast"_op, {op("Less"_op, {any("steps"), column})});
    const ir::Pattern mask = op("ExpandDims"_op, {op("Transpose"_op, {rows, ints({1, 0})}),
                                                  either({ints({2}), ints({-1})})});
    return any("all") * either({op("Tile"_op, {mask, constant("repeats")}), mask});
  }();
  if (product == nullptr || !product->is("Mul"_op)) return false;
  const ir::Match found = match(product->output(), masked);
  return found && found["all"].value == all && found["lengths"].value == lengths &&
         counts_up_to(found["steps"].value, all->type().dim(0)) &&
         (!found["repeats"] ||
          found["repeats"]->type().elements == ir::Dims{1, 1, all->type().dim(2)});
}

}  // namespace

std::optional<BlockLengths> find_block_lengths(const ir::Node& block) {
  static const ir::Pattern longest = maybe("Cast"_op, op("Max"_op, {any("lengths"), ints({0})}));
  const ir::Value* all_c = block.output(kAllC);
  const ir::Value* all_h = block.output(kAllH);
  const ir::Dim batch = all_c->type().dim(1);
  const ir::Node* extended = sole_reader(*all_c);
  if (extended == nullptr || !extended->is("ConcatV2"_op)) return std::nullopt;

  BlockLengths found{.final_c = sole_reader(*extended->output())};
  found.lengths = final_state_lengths(found.final_c, block.operand("cs_prev"_in), all_c, batch);
  const ir::Match steps = match(block.operand("seq_len_max"_in), longest);
  if (!found.lengths || found.lengths->type().rank() != 1 || !steps ||
      steps["lengths"] != found.lengths) {
    return std::nullopt;
  }
  if (all_h->uses().empty()) return found;

  found.output = sole_reader(*all_h);
  if (!masks_steps(found.output, all_h, found.lengths.value)) return std::nullopt;
  for (const ir::Use& use : found.output->output()->uses()) {
    ir::Node* read = use.node->is("ConcatV2"_op) ? sole_reader(*use.node->output()) : nullptr;
    if (final_state_lengths(read, block.operand("h_prev"_in), found.output->output(), batch) ==
        found.lengths) {
      found.final_h = read;
    }
  }
  return found;
}

}  // namespace fuseline::passes
