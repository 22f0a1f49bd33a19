// Dealing the slices of a tensor out to several, and back.

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "fuseline/array.h"

namespace fuseline {
namespace eager {
namespace {

Value dynamic_partition(const Tensor& data, const Value& partitions, int count) {
  const ops::OpInstance op = instantiate("DynamicPartition"_op, {{"num_partitions", count}});
  std::vector<Tensor> parts(count);
  run_op(op, {{data, to_operand(partitions, DType::kInt32)}}, parts);
  return parts;
}

Tensor dynamic_stitch(const Value::List& indices, const Value::List& data) {
  if (indices.empty() || indices.size() != data.size()) {
    fail(ErrorCode::kBadValue,
         "`indices` and `data` must be lists of one length, and not empty; found {} and {} items",
         indices.size(), data.size());
  }
  std::vector<Tensor> operands;
  operands.reserve(2 * data.size());
  for (const Value& part : indices) operands.push_back(to_operand(part, DType::kInt32));
  for (Tensor& part : to_tensors_of_own_dtypes(data)) operands.push_back(std::move(part));
  return run_op<1>(instantiate("DynamicStitch"_op), operands)[0];
}

}  // namespace
}  // namespace eager

Value::List dynamic_partition(const Value& data, const Value& partitions, int num_partitions,
                              std::string_view name) {
  return eager::call<"dynamic_partition", "data partitions num_partitions name",
                     eager::dynamic_partition, eager::kGrows>(data, partitions, num_partitions,
                                                              name)
      .items();
}

Value dynamic_stitch(const Value& indices, const Value& data, std::string_view name) {
  return eager::call<"dynamic_stitch", "indices data name", eager::dynamic_stitch, eager::kGrows>(
      indices, data, name);
}

}  // namespace fuseline
