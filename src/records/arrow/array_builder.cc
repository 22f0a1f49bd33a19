#include "records/arrow/array_builder.h"

#include <memory>
#include <utility>

#include "base/utf8.h"
#include "core/check.h"
#include "core/tensor_values.h"
#include "records/empty_shapes.h"

namespace fuseline::records {
namespace {

// A consumer may move a child out and release its parent, so each structure owns its own memory.
template <typename Structure>
struct Holdings {
  std::vector<Owned<Structure>> children;
  std::vector<Structure*> child_pointers;
};

struct TypeHoldings : Holdings<ArrowSchema> {
  std::string name;
};

struct DataHoldings : Holdings<ArrowArray> {
  std::vector<std::uint8_t> validity;
  std::vector<std::int64_t> offsets;
  std::vector<std::uint8_t> values;
  std::vector<const void*> buffers;
};

template <typename Structure, typename Held>
void hand_over(std::unique_ptr<Held> held, Structure& structure) {
  for (Owned<Structure>& child : held->children) held->child_pointers.push_back(child.get());
  structure.n_children = std::ssize(held->children);
  structure.children = held->child_pointers.data();
  structure.private_data = held.release();
  structure.release = [](Structure* released) {
    delete static_cast<Held*>(released->private_data);
    released->release = nullptr;
  };
}

// One array of a nest. It has the buffers that are not empty here.
struct Level {
  const char* format;
  std::int64_t length;
  std::vector<std::int64_t> offsets{};
  std::vector<std::uint8_t> values{};
  std::vector<ExportedArray> children{};
};

ExportedArray exported(Level level, const std::string& name, std::span<const std::int64_t> nulls) {
  auto type = std::make_unique<TypeHoldings>();
  auto data = std::make_unique<DataHoldings>();
  type->name = name;
  for (ExportedArray& child : level.children) {
    type->children.push_back(std::move(child.type));
    data->children.push_back(std::move(child.data));
  }
  if (!nulls.empty()) data->validity.assign((level.length + 7) / 8, 0xFF);
  for (const std::int64_t at : nulls) data->validity[at / 8] &= ~(1U << (at % 8));
  data->offsets = std::move(level.offsets);
  data->values = std::move(level.values);
  data->buffers.push_back(nulls.empty() ? nullptr : data->validity.data());
  if (!data->offsets.empty()) data->buffers.push_back(data->offsets.data());
  if (!data->values.empty()) data->buffers.push_back(data->values.data());

  ExportedArray array;
  *array.type.get() = {
      .format = level.format, .name = type->name.c_str(), .flags = ArrowSchema::kNullable};
  *array.data.get() = {.length = level.length,
                       .null_count = std::ssize(nulls),
                       .n_buffers = std::ssize(data->buffers),
                       .buffers = data->buffers.data()};
  hand_over(std::move(type), *array.type.get());
  hand_over(std::move(data), *array.data.get());
  return array;
}

const char* format_of(DType dtype, bool is_text) {
  switch (dtype) {
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kFloat32: return "f";
    case DType::kFloat64: return "g";
    case DType::kInt8: return "c";
    case DType::kInt16: return "s";
    case DType::kInt32: return "i";
    case DType::kInt64: return "l";
    case DType::kUInt8: return "C";
    case DType::kUInt16: return "S";
    case DType::kUInt32: return "I";
    case DType::kUInt64: return "L";
    case DType::kBool: return "b";
    case DType::kString: return is_text ? "U" : "Z";
    default: fail(ErrorCode::kUnimplemented, "a {} tensor has no Arrow form", dtype);
  }
}

void append(std::vector<std::uint8_t>& bytes, const void* source, std::size_t size) {
  const auto* begin = static_cast<const std::uint8_t*>(source);
  bytes.insert(bytes.end(), begin, begin + size);
}

std::vector<std::uint8_t> packed_bits(std::span<const std::uint8_t> bools) {
  std::vector<std::uint8_t> bits((bools.size() + 7) / 8);
  for (std::size_t i = 0; i < bools.size(); ++i)
    bits[i / 8] |= (bools[i] != 0 ? 1U : 0U) << (i % 8);
  return bits;
}

}  // namespace

ArrayBuilder::ArrayBuilder(DType dtype, int depth) : dtype_(dtype), list_offsets_(depth, {0}) {}

void ArrayBuilder::add_lists(int level, std::int64_t count, std::int64_t length_of_each) {
  std::vector<std::int64_t>& offsets = list_offsets_.at(level);
  for (std::int64_t i = 0; i < count; ++i) offsets.push_back(offsets.back() + length_of_each);
}

void ArrayBuilder::add_dense(int level, std::int64_t count, std::span<const std::int64_t> shape,
                             const Tensor& tensor, std::int64_t first) {
  FL_CHECK(tensor.dtype() == dtype_, "expected the dtype {}, found {}", dtype_, tensor.dtype());
  FL_CHECK(level + shape.size() == list_offsets_.size(),
           "expected a rank of {} in every row, found {}", list_offsets_.size(),
           level + shape.size());
  expect_finite_text(tensor);
  for (const std::int64_t size : shape) {
    add_lists(level++, count, size);
    count *= size;
  }
  add_values(tensor, first, count);
}

void ArrayBuilder::add_null() {
  if (list_offsets_.empty()) {
    nulls_.push_back(value_count_);
    add_values(Tensor::zeros(dtype_, {}), 0, 1);
  } else {
    nulls_.push_back(std::ssize(list_offsets_[0]) - 1);
    add_lists(0, 1, 0);
  }
}

void ArrayBuilder::add_values(const Tensor& tensor, std::int64_t first, std::int64_t count) {
  value_count_ += count;
  if (dtype_ == DType::kString) {
    for (const std::string_view text : tensor.data<std::string_view>().subspan(first, count)) {
      is_utf8_ = is_utf8_ && is_utf8(text);
      append(values_, text.data(), text.size());
      text_offsets_.push_back(std::ssize(values_));
    }
  } else if (dtype_ == DType::kFloat16 || dtype_ == DType::kBFloat16) {
    for (const double value : to_doubles(tensor.view(first, {count}))) {
      const auto single = static_cast<float>(value);
      append(values_, &single, sizeof single);
    }
  } else {
    append(values_, tensor.bytes() + first * size_of(dtype_), count * size_of(dtype_));
  }
}

ExportedArray ArrayBuilder::finish(const std::string& name) && {
  Level level{format_of(dtype_, is_utf8_), value_count_};
  if (dtype_ == DType::kString) level.offsets = std::move(text_offsets_);
  level.values = dtype_ == DType::kBool ? packed_bits(values_) : std::move(values_);
  if (level.values.empty()) level.values.resize(1);  // The buffer must be there all the same.
  for (; !list_offsets_.empty(); list_offsets_.pop_back()) {
    ExportedArray items = exported(std::move(level), "item", {});
    level = {"+L", std::ssize(list_offsets_.back()) - 1};
    level.offsets = std::move(list_offsets_.back());
    level.children.push_back(std::move(items));
  }
  return exported(std::move(level), name, nulls_);
}

ExportedArray record_batch(std::vector<ExportedArray> columns, std::int64_t rows) {
  return exported({.format = "+s", .length = rows, .children = std::move(columns)}, "", {});
}

}  // namespace fuseline::records
