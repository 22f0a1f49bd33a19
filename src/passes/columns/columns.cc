#include "passes/columns/columns.h"

#include <array>

#include "graph/edit.h"
#include "passes/columns/rules.h"

namespace fuseline::passes {

bool fuse_feature_columns(ir::Graph& graph) {
  using namespace columns;
  static constexpr std::array kIdRules{
      Rule{"StringToHashBucketFast"_op, fuse_hash},
      Rule{"Max"_op, fuse_key_search},
      Rule{"LookupTableFindV2"_op, fuse_vocabulary},
      Rule{"Select"_op, absorb_oov_buckets},
      Rule{"SelectV2"_op, absorb_oov_buckets},
      Rule{"Select"_op, fuse_identity},
      Rule{"SelectV2"_op, fuse_identity},
      Rule{"AddV2"_op, fuse_bucket_ids},
      Rule{"Reshape"_op, fuse_bucket_ids},
      Rule{"SparseReshape"_op, drop_sequence_reshape},
      Rule{"ConcatV2"_op, fuse_sequence_length},
  };
  // These come second, since a new source of values has new symbols, which hides equal sizes.
  static constexpr std::array kRowRules{
      Rule{"ParseExample"_op, feed_columns_from_parser},
      Rule{"ParseExampleV2"_op, feed_columns_from_parser},
      Rule{"ParseSequenceExample"_op, feed_columns_from_parser},
      Rule{"ParseSequenceExampleV2"_op, feed_columns_from_parser},
      Rule{"GatherNd"_op, fuse_present_values},
      Rule{"SparseCross"_op, fuse_cross},
      Rule{"EmbeddingBag"_op, move_bag_onto_limits},
      Rule{"Sum"_op, fuse_indicator},
      Rule{"Reshape"_op, fuse_bucket_indicator},
      Rule{"ScatterNd"_op, fuse_weighted_indicator},
      Rule{"Assert"_op, fuse_id_guard},
      Rule{"If"_op, fuse_id_guard},
      Rule{"AddN"_op, join_numeric_weights},
  };
  // These take what no larger pattern did.
  static constexpr std::array kLastRules{
      Rule{"SparseToDense"_op, fuse_padding},
      Rule{"Cast"_op, fuse_numeric},
      Rule{"Sub"_op, fuse_numeric},
      Rule{"RealDiv"_op, fuse_numeric},
  };
  bool changed = drop_reshapes_that_keep_rows(graph);
  if (changed) ir::restore_order(graph);
  changed |= apply_rules(graph, kIdRules);
  changed |= apply_rules(graph, kRowRules);
  changed |= apply_rules(graph, kLastRules);
  return changed;
}

}  // namespace fuseline::passes
