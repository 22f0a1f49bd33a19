#include "import/saved/output_names.h"

#include <algorithm>
#include <initializer_list>
#include <unordered_map>

#include "base/words.h"

namespace fuseline::importer {
namespace {

struct OutputNames {
  std::string_view ops;
  std::string_view outputs;  // As for first_output_among().
};

// The ops whose outputs have more than one name. A test compares this with TensorFlow's registry.
constexpr OutputNames kOutputNames[] = {
    {"Switch RefSwitch", "output_false output_true"},
    {"Merge RefMerge", "output value_index"},
    {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "y idx count"},
    {"ListDiff", "out idx"},
    {"TopK TopKV2 ApproxTopK", "values indices"},
    {"MaxPoolWithArgmax", "output argmax"},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", "loss backprop"},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
     "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
    {"BroadcastGradientArgs", "r0 r1"},
    {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "key counter alg"},
    {"LSTMBlockCell BlockLSTM BlockLSTMV2", "i cs f o ci co h"},
    {"DecodeWav", "audio sample_rate"},
    {"GRUBlockCell", "r u c h"},
    {"CudnnRNN CudnnRNNV2 CudnnRNNV3", "output output_h output_c reserve_space host_reserved"},
    {"CudnnRNNParamsToCanonical", "weights*num_params biases*num_params"},
    {"CudnnRNNParamsToCanonicalV2", "weights*num_params_weights biases*num_params_biases"},
    {"CTCGreedyDecoder", "decoded_indices decoded_values decoded_shape log_probability"},
    {"CTCBeamSearchDecoder",
     "decoded_indices*top_paths decoded_values*top_paths decoded_shape*top_paths log_probability"},

    {"TensorArrayV3", "handle flow"},
    {"TensorArrayConcatV2 TensorArrayConcatV3", "value lengths"},
    {"TensorListConcat TensorListConcatV2", "tensor lengths"},
    {"TensorListPopBack", "output_handle tensor"},
    {"LookupTableExport LookupTableExportV2", "keys values"},
    {"TFRA>CuckooHashTableExport TFRA>HkvHashTableExport TfraCuckooHashTableExport", "keys values"},
    {"TFRA>CuckooHashTableFindWithExists TFRA>HkvHashTableFindWithExists "
     "TfraCuckooHashTableFindWithExists",
     "values exists"},

    {"StringSplit StringSplitV2", "indices values shape"},
    {"StringNGrams", "ngrams ngrams_splits"},
    {"UnicodeDecode UnicodeDecodeWithOffsets", "row_splits char_values char_to_byte_starts"},

    {"RegexSplitWithOffsets", "tokens begin_offsets end_offsets row_splits"},
    {"TFText>WhitespaceTokenizeWithOffsetsV2",
     "output_tokens output_row_splits output_start_offsets output_end_offsets"},
    {"UnicodeScriptTokenizeWithOffsets WhitespaceTokenizeWithOffsets",
     "output_values output_values_inner_splits output_offset_starts output_offset_limits "
     "output_outer_splits"},
    {"WordpieceTokenizeWithOffsets", "output_values output_row_lengths start_values limit_values"},
    {"FastWordpieceTokenizeWithOffsets",
     "output_subwords output_ids output_row_splits start_values end_values"},
    {"FastBertNormalize", "output_values output_offsets output_row_splits"},
    {"TFText>NgramsStringJoin", "output_values output_row_splits*RAGGED_RANK"},
    {"TFText>RoundRobinTrim", "values*N row_splits*N"},
    {"SentencepieceTokenizeOp SentencepieceTokenizeWithOffsetsOp",
     "output_values output_splits output_offset_starts output_offset_limits"},

    {"SparseCross SparseCrossV2 SparseCrossHashed SparseConcat SparseSlice SparseReorder "
     "SparseReduceSumSparse SparseReduceMaxSparse SparseSparseMinimum SparseSparseMaximum",
     "output_indices output_values output_shape"},
    {"SparseSplit", "output_indices*num_split output_values*num_split output_shape*num_split"},
    {"SparseReshape", "output_indices output_shape"},
    {"SparseAdd", "sum_indices sum_values sum_shape"},
    {"SparseFillEmptyRows", "output_indices output_values empty_row_indicator reverse_index_map"},
    {"DenseCountSparseOutput SparseCountSparseOutput RaggedCountSparseOutput",
     "output_indices output_values output_dense_shape"},
    {"DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation",
     "result_indices result_values result_shape"},
    {"DeserializeSparse DeserializeManySparse", "sparse_indices sparse_values sparse_shape"},

    {"RaggedCross", "output_values output_row_splits"},
    {"RaggedRange", "rt_nested_splits rt_dense_values"},
    {"RaggedGather", "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values"},
    {"RaggedTensorFromVariant", "output_nested_splits*output_ragged_rank output_dense_values"},
    {"RaggedTensorToSparse", "sparse_indices sparse_values sparse_dense_shape"},
    {"RaggedFillEmptyRows",
     "output_value_rowids output_values empty_row_indicator reverse_index_map"},

    {"DecodeProtoV2", "sizes values*output_types"},
    {"ParseExample",
     "sparse_indices*Nsparse sparse_values*sparse_types sparse_shapes*Nsparse dense_values*Tdense"},
    {"ParseExampleV2 ParseSingleExample",
     "sparse_indices*num_sparse sparse_values*sparse_types sparse_shapes*num_sparse "
     "dense_values*Tdense ragged_values*ragged_value_types ragged_row_splits*ragged_split_types"},
    {"ParseSingleSequenceExample ParseSequenceExample ParseSequenceExampleV2",
     "context_sparse_indices*Ncontext_sparse context_sparse_values*context_sparse_types "
     "context_sparse_shapes*Ncontext_sparse context_dense_values*Tcontext_dense "
     "context_ragged_values*context_ragged_value_types "
     "context_ragged_row_splits*context_ragged_split_types "
     "feature_list_sparse_indices*Nfeature_list_sparse "
     "feature_list_sparse_values*feature_list_sparse_types "
     "feature_list_sparse_shapes*Nfeature_list_sparse "
     "feature_list_dense_values*feature_list_dense_types "
     "feature_list_dense_lengths*Nfeature_list_dense "
     "feature_list_ragged_values*feature_list_ragged_value_types "
     "feature_list_ragged_outer_splits*feature_list_ragged_split_types "
     "feature_list_ragged_inner_splits*feature_list_ragged_split_types"},
};

using OutputsByOp = std::unordered_map<std::string_view, std::vector<std::string_view>>;

const OutputsByOp& outputs_by_op() {
  static const OutputsByOp all = [] {
    OutputsByOp outputs;
    for (const OutputNames& names : kOutputNames) {
      for (const std::string_view op : words_of(names.ops)) {
        for (const std::string_view output : words_of(names.outputs)) outputs[op].push_back(output);
      }
    }
    return outputs;
  }();
  return all;
}

}  // namespace

bool has_listed_outputs(std::string_view op) { return outputs_by_op().contains(op); }

std::optional<std::int64_t> first_output_named(const SavedNode& node, std::string_view name) {
  const auto found = outputs_by_op().find(node.op);
  return found != outputs_by_op().end() ? first_output_among(found->second, node, name) : 0;
}

std::optional<std::int64_t> first_output_among(const std::vector<std::string_view>& outputs,
                                               const SavedNode& node, std::string_view name) {
  std::int64_t index = 0;
  for (const std::string_view output : outputs) {
    const std::size_t star = output.find('*');
    if (output.substr(0, star) == name) return index;
    index +=
        star == std::string_view::npos
            ? 1
            : std::clamp<std::int64_t>(node.count_attr(output.substr(star + 1)), 0, kLongestList);
  }
  return std::nullopt;
}

}  // namespace fuseline::importer
