#include "import/lowering.h"

#include <unordered_map>

#include "import/addons_lowering.h"
#include "import/cudnn_gates.h"

namespace fuseline::importer {
namespace {

using Values = std::vector<ir::Value*>;

ir::Operand operand(const Lowering& in, std::size_t index) {
  FL_CHECK(index < in.operands.size(), "{} ({}): it has too few inputs", in.node.name, in.node.op);
  return in.operands[index];
}

Values gather(const Lowering& in) {
  const std::int64_t batch_dims = in.node.count_attr("batch_dims");
  return {in.builder.op("GatherV2"_op,
                        {operand(in, 0), operand(in, 1), in.builder.int_scalar(batch_dims)},
                        {{"batch_dims", batch_dims}})};
}

Values gather_nd(const Lowering& in) {
  return {in.builder.op("GatherNd"_op, in.operands, in.attrs)};
}
Values variable_shape(const Lowering& in) {
  return {in.builder.op("Shape"_op, in.operands, in.attrs)};
}
Values is_initialized(const Lowering& in) { return {in.builder.constant(Tensor::scalar(true))}; }

Values parallel_concat(const Lowering& in) {
  ir::Operands operands = in.operands;
  operands.emplace_back(in.builder.int_scalar(0));
  return {in.builder.op("ConcatV2"_op, operands)};
}

// A list's element_shape operand.
ir::Value* item_shape(const Lowering& in, const PartialShape& shape) {
  return shape ? in.builder.int_vector(*shape, DType::kInt64) : in.builder.int_scalar(-1);
}

ops::Attrs item_dtype(const Lowering& in) {
  const ops::DTypes dtypes = in.node.dtypes_attr("dtype");
  FL_CHECK(dtypes.size() == 1, "{} ({}): expected a dtype", in.node.name, in.node.op);
  return {{"element_dtype", dtypes[0]}};
}

ops::Attrs growth(const Lowering& in) {
  const bool grows = in.array == nullptr || in.array->bool_attr("dynamic_size");
  return {{"resize_if_index_out_of_bounds", grows}};
}

Values array_new(const Lowering& in) {
  ir::Value* shape = item_shape(in, in.node.shape_attr("element_shape"));
  ir::Value* list = in.builder.op("TensorListReserve"_op, {shape, operand(in, 0)}, item_dtype(in));
  return {list, list};
}

Values array_write(const Lowering& in) {
  return {in.builder.op("TensorListSetItem"_op, {operand(in, 2), operand(in, 0), operand(in, 1)},
                        growth(in))};
}

Values array_read(const Lowering& in) {
  return {in.builder.op("TensorListGetItem"_op,
                        {operand(in, 1), operand(in, 0), item_shape(in, std::nullopt)},
                        item_dtype(in))};
}

Values array_scatter(const Lowering& in) {
  return {in.builder.op("TensorListScatterIntoExistingList"_op,
                        {operand(in, 2), operand(in, 1), operand(in, 0)}, growth(in))};
}

Values array_gather(const Lowering& in) {
  ir::Value* shape = item_shape(in, in.node.shape_attr("element_shape"));
  return {in.builder.op("TensorListGather"_op, {operand(in, 1), operand(in, 0), shape},
                        item_dtype(in))};
}

Values array_size(const Lowering& in) {
  return {in.builder.op("TensorListLength"_op, {operand(in, 0)})};
}

Values array_concat(const Lowering& in) {
  PartialShape shape = in.node.shape_attr("element_shape_except0");
  if (shape) shape->insert(shape->begin(), -1);
  const ir::Operands operands{operand(in, 0), item_shape(in, shape),
                              in.builder.int_vector({}, DType::kInt64)};
  return in.builder.node("TensorListConcatV2"_op, operands, item_dtype(in)).outputs();
}

Values array_split(const Lowering& in) {
  return {in.builder.op("TensorListSplit"_op,
                        {operand(in, 0), item_shape(in, std::nullopt), operand(in, 1)})};
}

// Versions 2 and 3 of a TensorArray op take the same inputs.
std::string_view without_array_version(std::string_view op) {
  const bool is_array = op.starts_with("TensorArray") && (op.ends_with("V2") || op.ends_with("V3"));
  return is_array ? op.substr(0, op.size() - 1) : op;
}

}  // namespace

bool makes_tensor_array(std::string_view op) {
  return op == "TensorArrayV2" || op == "TensorArrayV3";
}

bool uses_tensor_array(std::string_view op) {
  return op.starts_with("TensorArray") && !makes_tensor_array(op) && find_lowering(op) != nullptr;
}

LowerFunction find_lowering(std::string_view op) {
  static const std::unordered_map<std::string_view, LowerFunction> kLowerings{
      {"ResourceGather", gather},
      {"ResourceGatherNd", gather_nd},
      {"ParallelConcat", parallel_concat},
      {"CudnnRNN", lower_cudnn_rnn},
      {"CudnnRNNV2", lower_cudnn_rnn},
      {"CudnnRNNV3", lower_cudnn_rnn},
      {"VariableShape", variable_shape},
      {"VarIsInitializedOp", is_initialized},
      {"IsVariableInitialized", is_initialized},
      {"TensorArrayV", array_new},
      {"TensorArrayWriteV", array_write},
      {"TensorArrayReadV", array_read},
      {"TensorArrayScatterV", array_scatter},
      {"TensorArrayGatherV", array_gather},
      {"TensorArraySizeV", array_size},
      {"TensorArrayConcatV", array_concat},
      {"TensorArraySplitV", array_split},
  };
  const auto found = kLowerings.find(without_array_version(op));
  return found != kLowerings.end() ? found->second : find_addons_lowering(op);
}

}  // namespace fuseline::importer
