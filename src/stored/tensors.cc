#include "stored/tensors.h"

#include <utility>

#include "core/tensor_values.h"
#include "ops/extension/kernel.h"
#include "stored/message.h"

namespace fuseline::stored {
namespace {

struct TensorField {
  enum : std::uint32_t {
    kDType = 1,
    kShape,
    kData,
    kBlob,
    kFirst,
    kText,
    kSplits,
    kTable,
    kExtension,
    kKernel
  };
};

struct TableField {
  enum : std::uint32_t {
    kName = 1,
    kIsMutable,
    kKeys,
    kValues,
    kReservedKeys,
    kIndex,
    kSeed,
    kLeast,
    kGreatest,
    kCountsUp
  };
};

constexpr std::size_t kMostBytesInRecord = 1024;

Message typed_message(DType dtype, const Shape& shape) {
  Message message;
  message.number(TensorField::kDType, encode_dtype(dtype))
      .numbers(TensorField::kShape, shape.dims());
  return message;
}

DType dtype_in(std::string_view tensor) {
  return decode_dtype(field_number(tensor, TensorField::kDType));
}

Shape shape_in(std::string_view tensor) {
  return Shape(field_numbers(tensor, TensorField::kShape));
}

}  // namespace

std::string TensorWriter::encode(const Tensor& tensor) {
  if (size_of(tensor.dtype()) != 0) return encode_array(ops::FlatArray::of(tensor));
  if (tensor.dtype() != DType::kResource) {
    fail(ErrorCode::kUnimplemented, "a compiled file cannot hold a constant of {}", tensor.dtype());
  }
  if (const auto* kernel = Object::find<ops::NamedKernel>(tensor)) {
    return typed_message(DType::kResource, {})
        .bytes(TensorField::kExtension, kernel->extension)
        .item(TensorField::kKernel, kernel->name)
        .take();
  }
  const ops::Table& table = Object::unwrap<ops::Table>(tensor);
  if (!table_numbers_.contains(&table)) {
    new_tables_.push_back(encode_table(table.flat()));
    table_numbers_.emplace(&table, std::ssize(handles_));
    handles_.push_back(tensor);
  }
  return typed_message(DType::kResource, {})
      .present_number(TensorField::kTable, table_numbers_.at(&table))
      .take();
}

std::vector<std::string> TensorWriter::take_tables() { return std::exchange(new_tables_, {}); }

std::string TensorWriter::encode_array(const ops::FlatArray& array) {
  if (array.dtype != DType::kString) return encode_numbers(array.elements);
  return typed_message(DType::kString, array.shape)
      .item(TensorField::kText, encode_numbers(array.elements))
      .item(TensorField::kSplits, encode_numbers(array.splits))
      .take();
}

std::string TensorWriter::encode_numbers(const Tensor& tensor) {
  Message message = typed_message(tensor.dtype(), tensor.shape());
  if (tensor.byte_size() <= kMostBytesInRecord) {
    const std::string_view data(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
    return message.bytes(TensorField::kData, data).take();
  }
  const BlobPlace place = blobs_.add(tensor);
  return message.present_number(TensorField::kBlob, place.blob)
      .number(TensorField::kFirst, place.first)
      .take();
}

std::string TensorWriter::encode_table(const ops::FlatTable& table) {
  Message message;
  message.bytes(TableField::kName, table.name).number(TableField::kIsMutable, table.is_mutable);
  message.item(TableField::kKeys, encode_array(table.keys));
  message.item(TableField::kValues, encode_array(table.values));
  for (const Tensor& key : table.reserved_keys)
    message.item(TableField::kReservedKeys, encode(key));
  return message.item(TableField::kIndex, encode_numbers(table.index))
      .number(TableField::kSeed, static_cast<std::int64_t>(table.seed))
      .number(TableField::kLeast, table.value_range.min)
      .number(TableField::kGreatest, table.value_range.max)
      .number(TableField::kCountsUp, table.values_count_up)
      .take();
}

void TensorReader::add_tables(std::span<const std::string_view> records) {
  for (const std::string_view record : records) tables_.push_back({record});
}

Tensor TensorReader::decode(std::string_view message) {
  if (dtype_in(message) != DType::kResource) return decode_dense(message);
  LazyTable& table = numbered(tables_, field_number(message, TensorField::kTable), "table");
  if (!table.handle.defined()) table.handle = decode_table(table.record);
  return table.handle;
}

Tensor TensorReader::decode_attribute(std::string_view message) {
  if (!has_field(message, TensorField::kKernel)) return decode(message);
  return extensions_.kernel(field_bytes(message, TensorField::kExtension),
                            field_bytes(message, TensorField::kKernel));
}

Tensor TensorReader::decode_dense(std::string_view message) {
  if (dtype_in(message) != DType::kString) return decode_numbers(message);
  if (const auto known = strings_.find(message); known != strings_.end()) return known->second;
  return strings_[message] = decode_array(message).tensor();
}

ops::FlatArray TensorReader::decode_array(std::string_view message) {
  if (dtype_in(message) != DType::kString) return ops::FlatArray::of(decode_numbers(message));
  return ops::FlatArray::of_strings(shape_in(message),
                                    decode_numbers(field_bytes(message, TensorField::kText)),
                                    decode_numbers(field_bytes(message, TensorField::kSplits)));
}

Tensor TensorReader::decode_numbers(std::string_view message) {
  const DType dtype = dtype_in(message);
  Shape shape = shape_in(message);
  expect_sound(size_of(dtype) != 0 && dtype != DType::kString, "expected numbers, but found {}",
               dtype);
  if (has_field(message, TensorField::kBlob)) {
    const Tensor blob = blobs_.elements(field_number(message, TensorField::kBlob));
    expect_sound(blob.dtype() == dtype, "a tensor of {} lies in a blob of {}", dtype, blob.dtype());
    return blob.view(field_number(message, TensorField::kFirst), std::move(shape));
  }
  const std::string_view data = field_bytes(message, TensorField::kData);
  const std::size_t count = data.size() / size_of(dtype);
  expect_sound(count * size_of(dtype) == data.size() && shape.element_count() == count,
               "a tensor of {}{} has {} bytes", dtype, shape, data.size());
  Tensor tensor = Tensor::copy_of(dtype, std::move(shape), data.data(), count);
  normalize_bools(tensor);
  return tensor;
}

Tensor TensorReader::decode_table(std::string_view record) {
  ops::FlatTable table{.name = field_text(record, TableField::kName),
                       .is_mutable = field_flag(record, TableField::kIsMutable),
                       .keys = decode_array(field_bytes(record, TableField::kKeys)),
                       .values = decode_array(field_bytes(record, TableField::kValues)),
                       .index = decode_numbers(field_bytes(record, TableField::kIndex)),
                       .seed = static_cast<std::uint64_t>(field_number(record, TableField::kSeed)),
                       .value_range = {field_number(record, TableField::kLeast),
                                       field_number(record, TableField::kGreatest)},
                       .values_count_up = field_flag(record, TableField::kCountsUp)};
  for (const std::string_view key : repeated_bytes(record, TableField::kReservedKeys)) {
    table.reserved_keys.push_back(decode_dense(key));
  }
  return ops::Table::over(std::move(table));
}

}  // namespace fuseline::stored
