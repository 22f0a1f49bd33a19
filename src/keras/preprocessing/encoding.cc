#include "keras/preprocessing/encoding.h"

#include "core/check.h"
#include "keras/layers/axes.h"

namespace fuseline::keras {
namespace {

// Bincount has no narrow dtypes.
DType counting_dtype(DType dtype) { return size_of(dtype) < 4 ? DType::kFloat32 : dtype; }

Value* bincount(const Call& call, ir::OpId op, ir::Operands operands, const Encoding& encoding) {
  const DType dtype = counting_dtype(encoding.dtype);
  operands.emplace_back(call.int_scalar(encoding.depth, dtype_of(operands.back().value)));
  operands.emplace_back(encoding.weights != nullptr ? call.cast(encoding.weights, dtype)
                                                    : call.constant(Tensor::zeros(dtype, {0})));
  const bool is_binary =
      encoding.mode == OutputMode::kOneHot || encoding.mode == OutputMode::kMultiHot;
  return call.cast(call.op(op, operands, {{"binary_output", is_binary}}), encoding.dtype);
}

Value* one_hot_vectors(const Call& call, Value* ids, const Encoding& encoding) {
  return call.op("OneHot"_op,
                 {ids, call.int_scalar(encoding.depth), call.float_scalar(1, encoding.dtype),
                  call.float_scalar(0, encoding.dtype)});
}

}  // namespace

OutputMode output_mode(const Config& config) {
  config.ignore({"sparse"});
  if (!config.has("output_mode")) return OutputMode::kInt;
  const std::string_view mode = config.choice(
      "output_mode", {"int", "one_hot", "multi_hot", "binary", "count", "tf_idf", "tf-idf"});
  if (mode == "int") return OutputMode::kInt;
  if (mode == "one_hot") return OutputMode::kOneHot;
  if (mode == "count") return OutputMode::kCount;
  return mode.starts_with("tf") ? OutputMode::kTfIdf : OutputMode::kMultiHot;
}

Value* encode_ids(const Call& call, Value* ids, const Encoding& encoding) {
  if (encoding.mode == OutputMode::kInt) return call.cast(ids, encoding.dtype);
  if (dtype_of(ids) != DType::kInt32) ids = call.cast(ids, DType::kInt64);
  if (rank_of(ids) == 0) ids = call.expand_dims(ids, 0);
  if (encoding.mode == OutputMode::kOneHot) {
    const bool is_column = rank_of(ids) > 1 && size_or_unknown(ids, -1) == 1;
    if (is_column && !encoding.keeps_single_column) ids = call.squeeze(ids, -1);
    return one_hot_vectors(call, ids, encoding);
  }
  // Bincount refuses a negative id. The releases that do without it count nothing for one.
  const Release& release = call.release();
  const bool may_count =
      ids->type().range.min >= 0 || !release.at_least(3) || release.at_least(3, 6);
  if (rank_of(ids) <= 2 && may_count) return bincount(call, "DenseBincount"_op, {ids}, encoding);
  Value* vectors = one_hot_vectors(call, ids, encoding);
  if (encoding.weights != nullptr) {
    vectors = call.mul(vectors, call.expand_dims(call.cast(encoding.weights, encoding.dtype), -1));
  }
  return call.reduce(encoding.mode == OutputMode::kMultiHot ? "Max"_op : "Sum"_op, vectors,
                     {rank_of(ids) > 1 ? 1 : 0});
}

Value* encode_rows(const Call& call, Value* ids, Value* row_splits, const Encoding& encoding) {
  if (encoding.mode == OutputMode::kOneHot) call.config().refuse("output_mode");
  return bincount(call, "RaggedBincount"_op, {row_splits, ids}, encoding);
}

DType result_dtype(const Call& call, OutputMode mode) {
  const DType dtype =
      call.declared_dtype().value_or(mode == OutputMode::kInt ? DType::kInt64 : DType::kFloat32);
  FL_CHECK(is_numeric(dtype) || dtype == DType::kBool, "expected a numeric dtype, found {}", dtype);
  return is_floating(dtype) ? call.dtype() : dtype;
}

void assert_all(const Call& call, Value* is_valid, const std::string& message) {
  call.node("Assert"_op, {call.reduce("All"_op, is_valid, axis_range(0, rank_of(is_valid))),
                          call.constant(Tensor::scalar<std::string_view>(message))});
}

}  // namespace fuseline::keras
