#include "stored/packed.h"

#include <array>

#include "stored/message.h"

namespace fuseline::stored {
namespace {

struct PackedField {
  enum : std::uint32_t { kSource = 1, kMatrix, kBatch, kBatchStrides, kBytes, kFormat };
};

}  // namespace

std::string encode_packed(const ops::ReadyWeights& weights, TensorWriter& tensors) {
  const ops::MatrixStack& stack = weights.stack;
  Message message;
  message.item(PackedField::kSource, tensors.encode(weights.source))
      .numbers(PackedField::kMatrix,
               std::array{stack.rows, stack.columns, stack.row_stride, stack.column_stride})
      .numbers(PackedField::kBatch, stack.batch.dims())
      .numbers(PackedField::kBatchStrides, stack.batch_strides.dims())
      .number(PackedField::kFormat, static_cast<int>(weights.format));
  return message.item(PackedField::kBytes, tensors.encode(weights.bytes)).take();
}

ops::ReadyWeights decode_packed(std::string_view message, TensorReader& tensors) {
  std::vector<std::int64_t> matrix = field_numbers(message, PackedField::kMatrix);
  matrix.resize(4);
  return {.source = tensors.decode_dense(field_bytes(message, PackedField::kSource)),
          .stack = {.batch = Shape(field_numbers(message, PackedField::kBatch)),
                    .batch_strides = Shape(field_numbers(message, PackedField::kBatchStrides)),
                    .rows = matrix[0],
                    .columns = matrix[1],
                    .row_stride = matrix[2],
                    .column_stride = matrix[3]},
          .format = static_cast<kernels::WeightFormat>(field_number(message, PackedField::kFormat)),
          .bytes = tensors.decode_dense(field_bytes(message, PackedField::kBytes))};
}

}  // namespace fuseline::stored
