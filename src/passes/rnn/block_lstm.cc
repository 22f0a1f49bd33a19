// The ops of tf.contrib.rnn that are a whole LSTM cell, or a whole layer, already.

#include <algorithm>

#include "graph/edit.h"
#include "passes/loops/columns.h"
#include "passes/loops/trip_count.h"
#include "passes/rnn/block_lengths.h"
#include "passes/rnn/checked_steps.h"
#include "passes/rnn/layer_rules.h"
#include "passes/rnn/rnn_passes.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes {
namespace {

bool is_float_vector(const ir::Value* value, std::int64_t size) {
  const Tensor* constant = value->constant();
  return constant != nullptr && constant->dtype() == DType::kFloat32 &&
         constant->shape() == Shape{size};
}

// The second version has its gates in the order i, f, g, o.
ir::Operand with_middle_gates_swapped(const ir::Builder& builder, ir::Operand weights) {
  const ir::Node& gates =
      builder.node("Split"_op, {builder.int_scalar(-1), weights}, {{"num_split", 4}});
  const ir::Operands swapped{gates.output(0), gates.output(2), gates.output(1), gates.output(3)};
  return {join_columns(builder, swapped).value, weights.name};
}

bool takes_every_step(const ir::Node& block) {
  return provably_equal(scalar_dim(block.operand("seq_len_max"_in).value),
                        block.operand("x"_in)->type().dim(0));
}

bool check_block(const ir::Node& block, bool has_lengths, Cell& cell) {
  if (block.operand("seq_len_max"_in)->type().rank() != 0 ||
      block.operand("x"_in)->type().rank() != 3) {
    return cell.decline("the ranks of the block's inputs are not known");
  }
  const auto takes_last_step = [](const ir::Use& use) {
    return simplify::takes_entry(*use.node, 0, simplify::End::kLast);
  };
  for (const ir::Value* output : block.outputs()) {
    const std::span<const ir::Use> uses = output->uses();
    if (output->index() != kAllH && !uses.empty() &&
        !(output->index() == kAllC &&
          (has_lengths ||
           (takes_every_step(block) && std::all_of(uses.begin(), uses.end(), takes_last_step))))) {
      return cell.decline("the gates or the cell state of each step are read");
    }
  }
  return read_block_options(block, matrix_width(block.operand("w"_in).value) / 4, cell);
}

// Returns how many nodes went. The block goes with the last of its readers.
std::int64_t replace_readers(const BlockLengths& rows, const ir::Node& fused) {
  std::vector<ir::Node*> readers;
  for (const auto& [reader, index] :
       {std::pair(rows.final_c, ops::kFinalC), std::pair(rows.final_h, ops::kFinalH),
        std::pair(rows.output, ops::kOutputH)}) {
    if (reader == nullptr) continue;
    reader->output()->replace_uses_with(fused.output(index));
    readers.push_back(reader);
  }
  std::int64_t erased = 0;
  for (ir::Node* reader : readers) erased += ir::erase_if_dead(*reader);
  return erased;
}

}  // namespace

bool read_block_options(const ir::Node& block, std::int64_t units, Cell& cell) {
  const ir::Attrs& attrs = block.attrs();
  const bool has_peepholes = attrs.get<bool>("use_peephole");
  bool fits = units > 0 && matrix_width(block.operand("w"_in).value) == 4 * units &&
              is_float_vector(block.operand("b"_in).value, 4 * units);
  std::vector<double> peepholes;
  for (const ops::OperandName name : {"wci"_in, "wcf"_in, "wco"_in}) {
    if (!fits || !has_peepholes) break;
    const ir::Value* weights = block.operand(name).value;
    fits = is_float_vector(weights, units);
    if (!fits) break;
    const std::span<const float> elements = weights->constant()->data<float>();
    peepholes.insert(peepholes.end(), elements.begin(), elements.end());
  }
  if (!fits) return cell.decline("the weights are not float32 constants that fit the state");

  auto& options = std::get<ops::LstmOptions>(cell.layer.options);
  if (attrs.find("forget_bias") != nullptr) options.forget_bias = attrs.get<float>("forget_bias");
  if (attrs.get<float>("cell_clip") > 0) options.cell_clip = attrs.get<float>("cell_clip");
  if (has_peepholes) {
    cell.layer.peepholes = derived_constant(block.graph(), peepholes, {3, units}, {});
  }
  return true;
}

bool fuse_block_lstm(ir::Node& block, Rewriter& rewriter) {
  Cell cell;
  Layer& layer = cell.layer;
  layer.record.scope = layer_scope(block.name());
  const std::optional<BlockLengths> rows = find_block_lengths(block);
  if (!check_block(block, rows.has_value(), cell)) {
    return Rewriter::decline(block, {std::string(kLstmPassName), layer.record.scope, cell.miss});
  }
  layer.x = block.operand("x"_in);
  layer.initial_c = block.operand("cs_prev"_in);
  layer.initial_h = block.operand("h_prev"_in);
  layer.w = block.operand("w"_in);
  layer.b = block.operand("b"_in);
  if (rows) {
    checked_steps(rewriter, rows->lengths, layer.x, 0);
    layer.lengths = rows->lengths;
  } else if (!takes_every_step(block)) {
    ir::Value* steps = checked_steps(rewriter, block.operand("seq_len_max"_in), layer.x, 0);
    layer.lengths = {rewriter.op("Fill"_op, {sizes_of(rewriter, layer.x, {1}), steps}),
                     block.operand("seq_len_max"_in).name};
  }
  if (block.is("BlockLSTMV2"_op)) {
    layer.w = with_middle_gates_swapped(rewriter, layer.w);
    layer.b = with_middle_gates_swapped(rewriter, layer.b);
  }
  const ir::Value* all_c = block.output(kAllC);
  layer.sequence().time_major = layer.sequence().output_time_major = true;
  layer.sequence().needs_steps = !rows && !all_c->uses().empty();

  ir::Node& fused = layer.build(rewriter);
  if (rows) {
    finish_record(fused, replace_readers(*rows, fused));
    return true;
  }
  while (!all_c->uses().empty()) {
    ir::Node* last = all_c->uses().back().node;
    last->output()->replace_uses_with(fused.output(ops::kFinalC));
    last->erase();
  }
  ir::Operands outputs(kAllH + 1);
  outputs[kAllH] = fused.output(ops::kOutputH);
  finish_record(fused, Rewriter::replace(block, outputs));
  return true;
}

}  // namespace fuseline::passes
