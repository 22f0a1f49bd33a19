#include "import/cudnn_gates.h"

#include <utility>

namespace fuseline::importer {
namespace {

// How Keras orders a layer's gates for a GPU that is not NVIDIA's.
struct ForeignOrder {
  ops::Ints blocks;  // Of the kernel's columns, which are z, r, h or i, f, c, o.
  int swapped;       // This gate and the next are the other way round in cuDNN.
};

// Which of `count` blocks of a kernel's columns Keras has transposed and flattened here, or -1.
std::int64_t kernel_block_in(const ir::Value* piece, std::int64_t count) {
  const ir::Node* reshape = piece->made_by("Reshape"_op);
  const ir::Node* turn = reshape != nullptr ? reshape->input()->made_by("Transpose"_op) : nullptr;
  const ir::Node* split = turn != nullptr ? turn->input()->made_by("Split"_op) : nullptr;
  return split != nullptr && split->output_count() == count ? turn->input()->index() : -1;
}

// Keras joins the kernel's blocks, those of the recurrent kernel, and two sets of biases.
ir::Operand in_cudnn_order(const ir::Builder& builder, ir::Operand params,
                           const ForeignOrder& order) {
  const std::int64_t gates = std::ssize(order.blocks);
  const ir::Node* join = params->made_by("ConcatV2"_op);
  if (join == nullptr || join->operand_count() != 4 * gates + 1) return params;
  ir::Operands pieces(join->operands().begin(), join->operands().end());
  for (std::int64_t i = 0; i < 2 * gates; ++i) {
    if (kernel_block_in(pieces[i].value, gates) != order.blocks[i % gates]) return params;
  }
  for (std::int64_t i = order.swapped; i < 4 * gates; i += gates)
    std::swap(pieces[i], pieces[i + 1]);
  return {builder.op("ConcatV2"_op, pieces), params.name};
}

}  // namespace

std::vector<ir::Value*> lower_cudnn_rnn(const Lowering& in) {
  constexpr std::size_t kParams = 3;
  ir::Operands operands = in.operands;
  const std::string_view mode = in.node.text_attr("rnn_mode");
  if (operands.size() > kParams && !mode.starts_with("rnn_")) {
    const ForeignOrder order =
        mode == "gru" ? ForeignOrder{{0, 1, 2}, 0} : ForeignOrder{{0, 1, 3, 2}, 2};
    operands[kParams] = in_cudnn_order(in.builder, operands[kParams], order);
  }
  return in.builder.node(ops::op_named(in.node.op), operands, in.attrs).outputs();
}

}  // namespace fuseline::importer
