#include "passes/mixed/op_kinds.h"

#include <algorithm>

#include "graph/axes.h"

namespace fuseline::passes::mixed {
namespace {

bool holds_floats(const ir::Value* value) { return is_floating(value->type().dtype); }

bool has_jumps(const ir::Node& node) {
  if (node.is("Cast"_op)) return node.attrs().get<bool>("Truncate");
  return node.is_any({"Bitcast"_op, "Ceil"_op, "CheckNumerics"_op, "Floor"_op, "FloorDiv"_op,
                      "FloorMod"_op, "Round"_op, "Sign"_op, "TruncateDiv"_op, "TruncateMod"_op});
}

bool is_reduction(const ir::Node& node) {
  return node.is_any({"AddN"_op, "AvgPool"_op, "AvgPool3D"_op, "Cumsum"_op, "EuclideanNorm"_op,
                      "LogSoftmax"_op, "Max"_op, "MaxPool"_op, "MaxPool3D"_op, "MaxPoolV2"_op,
                      "Mean"_op, "Min"_op, "Prod"_op, "Softmax"_op, "Sum"_op, "SegmentMean"_op,
                      "SegmentSum"_op, "UnsortedSegmentSum"_op}) ||
         (node.has_operand("segment_ids"_in) && node.has_operand("indices"_in));
}

// The axis maps name most of the ops that only move elements.
bool moves_elements(const ir::Node& node) {
  if (node.is_any({"Fill"_op, "MatrixBandPart"_op, "OneHot"_op, "OnesLike"_op, "ZerosLike"_op}))
    return true;
  const ir::AxisMap map = ir::axis_map_of(node);
  for (int i = 0; i < node.operand_count(); ++i) {
    if (holds_floats(node.operand(i).value) && !map[ops::In(i)].passes_to.empty()) return true;
  }
  return false;
}

}  // namespace

bool is_product(const ir::Node& node) {
  return node.is_any({"BatchMatMul"_op, "BatchMatMulV2"_op, "BlockLSTM"_op, "BlockLSTMV2"_op,
                      "Conv2D"_op, "Conv2DBackpropInput"_op, "Conv3D"_op, "CudnnRNN"_op,
                      "CudnnRNNV2"_op, "CudnnRNNV3"_op, "DepthwiseConv2dNative"_op, "Einsum"_op,
                      "GRUBlockCell"_op, "LSTMBlockCell"_op, "MatMul"_op, "QuantizedDense"_op}) &&
         holds_floats(node.output());
}

bool is_list_op(const ir::Node& node) {
  return node.is_any({"EmptyTensorList"_op, "TensorListConcat"_op, "TensorListConcatV2"_op,
                      "TensorListElementShape"_op, "TensorListFromTensor"_op, "TensorListGather"_op,
                      "TensorListGetItem"_op, "TensorListLength"_op, "TensorListPopBack"_op,
                      "TensorListPushBack"_op, "TensorListReserve"_op, "TensorListResize"_op,
                      "TensorListScatter"_op, "TensorListScatterIntoExistingList"_op,
                      "TensorListScatterV2"_op, "TensorListSetItem"_op, "TensorListSplit"_op,
                      "TensorListStack"_op});
}

bool is_smooth(const ir::Node& node) {
  if (is_product(node) || is_list_op(node)) return true;
  if (node.output_count() == 0 || node.region_count() > 0 || node.purity() != ops::Purity::kPure ||
      !std::ranges::all_of(node.outputs(), holds_floats) || has_jumps(node)) {
    return false;
  }
  return node.traits().elementwise ||
         node.is_any({"BiasAdd"_op, "ClipByValue"_op, "FusedBatchNormV3"_op, "LeakyRelu"_op}) ||
         is_reduction(node) || moves_elements(node);
}

bool reads_shape_of(const ir::Node& node, int operand) {
  return node.output_count() > 0 && node.region_count() == 0 &&
         std::ranges::none_of(node.outputs(), holds_floats) &&
         ir::axis_map_of(node)[ops::In(operand)].use == ir::AxisMap::Use::kShape;
}

}  // namespace fuseline::passes::mixed
