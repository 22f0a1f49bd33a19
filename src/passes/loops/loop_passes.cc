#include "passes/loops/loop_passes.h"

#include <array>

#include "passes/loops/loop_rules.h"

namespace fuseline::passes {

bool form_scans(ir::Graph& graph) {
  static constexpr std::array kRules{
      Rule{"TensorListScatterIntoExistingList"_op, scatter_to_from_tensor},
      Rule{"Max"_op, flatten_full_max},
      Rule{"ExpandDims"_op, make_batch_size_scalar},
      Rule{"Pack"_op, make_batch_size_scalar},
      Rule{"Floor"_op, make_dropout_rate_scalar},
      Rule{"GreaterEqual"_op, make_dropout_rate_scalar},
      Rule{"While"_op, respell_list_readers},
      Rule{"While"_op, hoist_invariants},
      Rule{"While"_op, while_to_scan},
      Rule{"Scan"_op, flatten_squeezed_lengths},
      Rule{"Scan"_op, slice_list_reads},
      Rule{"Scan"_op, slice_indexed_reads},
      Rule{"Scan"_op, fold_step_bounds},
      Rule{"Scan"_op, unpack_state},
      Rule{"Scan"_op, hoist_invariants},
      Rule{"Scan"_op, compute_masks_ahead},
  };
  return apply_rules(graph, kRules);
}

bool hoist_stateless_work(ir::Graph& graph) {
  static constexpr std::array kRules{
      Rule{"Scan"_op, separate_input_shares},
      Rule{"Scan"_op, hoist_invariants},
      Rule{"Scan"_op, hoist_stateless_values},
  };
  return apply_rules(graph, kRules);
}

}  // namespace fuseline::passes
