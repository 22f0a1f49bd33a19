#include "passes/rnn/rnn_passes.h"

#include <algorithm>
#include <array>

#include "passes/direct_calls.h"
#include "passes/rnn/cell.h"
#include "passes/rnn/dropout.h"
#include "passes/rnn/layer_rules.h"

namespace fuseline::passes {
namespace {

using FindCells = std::vector<Cell> (*)(const ScanLoop& loop);

bool reads_fused_layer(const ScanLoop& loop) {
  return std::any_of(loop.sequences.begin(), loop.sequences.end(), [](const auto& sequence) {
    const ir::Node* maker = sequence.whole->node();
    while (maker != nullptr &&
           maker->is_any({"Transpose"_op, "ReverseV2"_op, "ReverseSequence"_op})) {
      maker = maker->input()->node();
    }
    return is_fused_layer(maker);
  });
}

template <FindCells kFindCells>
bool lift_one_layer(ir::Node& scan, Rewriter& /*rewriter*/) {
  ScanLoop loop(scan);
  if (reads_fused_layer(loop) && draw_noise_ahead(loop)) return true;
  std::optional<NearMiss> first_miss;
  for (Cell& cell : kFindCells(loop)) {
    if (cell.miss.empty() && (lift_layer(loop, cell) || draw_noise_ahead(loop))) return true;
    if (first_miss) continue;
    first_miss = {std::string(cell.layer.pass_name()), layer_scope(scan.name()), cell.miss};
  }
  // A plain sum is the least likely reading of a loop, so another pass's reason stands.
  const ir::Notes* notes = scan.notes_if_any();
  if (kFindCells == find_simple_cells && notes != nullptr && notes->near_miss) return false;
  return first_miss ? Rewriter::decline(scan, *first_miss) : false;
}

template <const std::string_view& kPassName>
bool fuse_cudnn_for(ir::Node& node, Rewriter& rewriter) {
  return fuse_cudnn_stack(node, rewriter, kPassName);
}

}  // namespace

bool fuse_lstm_layers(ir::Graph& graph) {
  record_direct_calls(graph, "DynamicLSTM"_op, kLstmPassName);
  static constexpr std::array kRules{
      Rule{"Scan"_op, lift_one_layer<find_lstm_cells>},
      Rule{"While"_op, decline_uncounted_loop},
      Rule{"BlockLSTM"_op, fuse_block_lstm},
      Rule{"BlockLSTMV2"_op, fuse_block_lstm},
      Rule{kEveryOp, fuse_cudnn_for<kLstmPassName>},
      Rule{"DynamicLSTM"_op, absorb_surroundings},
  };
  return apply_rules(graph, kRules);
}

bool fuse_gru_layers(ir::Graph& graph) {
  record_direct_calls(graph, "DynamicGRU"_op, kGruPassName);
  static constexpr std::array kRules{
      Rule{"Scan"_op, lift_one_layer<find_gru_cells>},
      Rule{kEveryOp, fuse_cudnn_for<kGruPassName>},
      Rule{"DynamicGRU"_op, absorb_surroundings},
  };
  return apply_rules(graph, kRules);
}

bool fuse_simple_rnn_layers(ir::Graph& graph) {
  static constexpr std::array kRules{
      Rule{"Scan"_op, lift_one_layer<find_simple_cells>},
      Rule{kEveryOp, fuse_cudnn_for<kSimpleRnnPassName>},
      Rule{"DynamicRNN"_op, absorb_surroundings},
  };
  return apply_rules(graph, kRules);
}

bool fuse_unrolled_layers(ir::Graph& graph) {
  static constexpr std::array kRules{
      Rule{"AddV2"_op, fuse_unrolled_steps},
      Rule{"Pack"_op, restack_outputs},
      Rule{"DynamicLSTM"_op, absorb_surroundings},
      Rule{"DynamicGRU"_op, absorb_surroundings},
  };
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes
