#include "passes/attention/attention_pass.h"
#include "passes/canonicalize.h"
#include "passes/columns/columns.h"
#include "passes/dense/dense_passes.h"
#include "passes/embedding/group_pass.h"
#include "passes/embedding/lookup_pass.h"
#include "passes/embedding/one_hot_pass.h"
#include "passes/loops/loop_passes.h"
#include "passes/mixed/mixed_precision_pass.h"
#include "passes/pipeline.h"
#include "passes/products/product_passes.h"
#include "passes/ragged/ragged_pass.h"
#include "passes/rnn/rnn_passes.h"
#include "passes/simplify/late_pass.h"
#include "passes/tables/hash_table_pass.h"

namespace fuseline::passes {

std::span<const Pass> standard_passes() {
  static constexpr Pass kLstm{kLstmPassName, fuse_lstm_layers};
  static constexpr Pass kGru{.name = kGruPassName, .run = fuse_gru_layers, .feeds = &kLstm};
  static constexpr Pass kDense{kDenseFusionPass, fuse_dense_layers};
  static constexpr Pass kPasses[] = {
      {"CanonicalizePass", canonicalize},

      // Models that are narrow already.
      {kQuantizedDensePass, fuse_quantized_layers},
      {"MixedPrecisionPass", widen_halves},

      // Loops and recurrent layers.
      {"CountedLoopPass", form_scans},
      kLstm,
      kGru,
      {.name = kSimpleRnnPassName, .run = fuse_simple_rnn_layers, .feeds = &kGru},
      // Hoisting would take a cell apart before an extension's pattern could see it whole.
      {.name = "LoopHoistingPass", .run = hoist_stateless_work, .follows_extensions = true},
      {kUnrolledPassName, fuse_unrolled_layers},

      // Lookups and feature columns.
      {kHashTableLookupPass, gather_from_hash_tables},
      {kEmbeddingLookupPass, fuse_embedding_lookups},
      {"FeatureColumnPass", fuse_feature_columns},
      {kOneHotProductPass, fuse_one_hot_products},
      {kEmbeddingGroupPass, group_embedding_bags},
      {"ColumnGroupingPass", group_feature_columns},
      {"RaggedRowsPass", simplify_ragged_rows},

      // What is left: dense layers, shape arithmetic, elementwise chains.
      {"LayerNormFusionPass", fuse_layer_norms},
      kDense,
      {.name = kAttentionPass, .run = fuse_attention, .feeds = &kDense},
      {kRetrievalPass, fuse_retrieval},
      {kRepeatedInputPass, share_repeated_inputs},
      {"FeatureInteractionPass", fuse_interactions},
      {"LateSimplificationPass", simplify_late},
      {"MaskedRowsPass", skip_masked_rows},
      {kSharedRowsPass, share_columns_of_products},
      {kLastPass, fuse_elementwise_chains},
  };
  return kPasses;
}

}  // namespace fuseline::passes
