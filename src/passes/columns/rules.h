#pragma once

#include <cstdint>

#include "passes/columns/operands.h"
#include "passes/rewriter.h"

// The parts of FeatureColumnPass. The rules see column ops of one column each.
namespace fuseline::passes::columns {

// From values to ids.
bool fuse_hash(ir::Node& hash, Rewriter& rewriter);
bool fuse_vocabulary(ir::Node& find, Rewriter& rewriter);
bool fuse_key_search(ir::Node& max, Rewriter& rewriter);
bool absorb_oov_buckets(ir::Node& select, Rewriter& rewriter);
bool fuse_identity(ir::Node& select, Rewriter& rewriter);
bool fuse_bucket_ids(ir::Node& last, Rewriter& rewriter);

// Checks on ids.
bool fuse_id_guard(ir::Node& guard, Rewriter& rewriter);

// From coordinates to row limits.
bool drop_reshapes_that_keep_rows(ir::Graph& graph);
bool feed_columns_from_parser(ir::Node& node, Rewriter& rewriter);
bool fuse_present_values(ir::Node& gather, Rewriter& rewriter);
bool fuse_cross(ir::Node& cross, Rewriter& rewriter);
bool move_bag_onto_limits(ir::Node& bag, Rewriter& rewriter);

// Sequence columns.
bool drop_sequence_reshape(ir::Node& reshape, Rewriter& rewriter);
bool fuse_sequence_length(ir::Node& concat, Rewriter& rewriter);

// Columns that give dense matrices.
bool fuse_indicator(ir::Node& sum, Rewriter& rewriter);
bool fuse_weighted_indicator(ir::Node& scatter, Rewriter& rewriter);
bool fuse_bucket_indicator(ir::Node& reshape, Rewriter& rewriter);
bool fuse_padding(ir::Node& to_dense, Rewriter& rewriter);
bool fuse_numeric(ir::Node& last, Rewriter& rewriter);
bool join_numeric_weights(ir::Node& sum, Rewriter& rewriter);

// A BucketIds node for the input and boundaries of `bucketize`.
ir::Node& build_bucket_ids(const ir::Node& bucketize, std::int64_t stride,
                           const ir::Builder& builder);

}  // namespace fuseline::passes::columns
