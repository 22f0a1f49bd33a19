#include "ops/tables/flat_table.h"

#include <memory>
#include <utility>

namespace fuseline::ops {
namespace {

Tensor string_views(const FlatArray& array, Shape shape) {
  const std::int64_t count = shape.element_count();
  const JoinedStrings joined = array.strings();
  Tensor views = Tensor::uninitialized(DType::kString, {count});
  const std::span<std::string_view> out = views.mutable_data<std::string_view>();
  for (std::int64_t i = 0; i < count; ++i) {
    // Strings that overlap could spell far more text than the file has.
    if (joined.splits[i] > joined.splits[i + 1]) {
      fail(ErrorCode::kDataLoss, "damaged: string {} ends before it starts", i);
    }
    out[i] = joined[i];
  }
  const auto owner = std::make_shared<const std::pair<Tensor, Tensor>>(views, array.elements);
  return Tensor::borrow(DType::kString, std::move(shape), views.bytes(), owner);
}

}  // namespace

FlatArray FlatArray::of(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return {tensor.dtype(), tensor.shape(), tensor};
  const std::span<const std::string_view> strings = tensor.data<std::string_view>();
  Tensor splits = Tensor::uninitialized(DType::kUInt64, {tensor.size() + 1});
  const std::span<std::uint64_t> ends = splits.mutable_data<std::uint64_t>();
  ends[0] = 0;
  for (std::size_t i = 0; i < strings.size(); ++i) ends[i + 1] = ends[i] + strings[i].size();
  Tensor text = Tensor::uninitialized(DType::kUInt8, {static_cast<std::int64_t>(ends.back())});
  char* next = reinterpret_cast<char*>(text.mutable_bytes());
  for (const std::string_view each : strings) next = std::ranges::copy(each, next).out;
  return {DType::kString, tensor.shape(), std::move(text), std::move(splits)};
}

FlatArray FlatArray::of_strings(Shape shape, Tensor text, Tensor splits) {
  FL_CHECK(text.dtype() == DType::kUInt8 && splits.dtype() == DType::kUInt64 &&
               splits.size() - 1 == shape.element_count(),
           "strings of shape {} cannot be text of {} with splits of {}{}", shape, text.dtype(),
           splits.dtype(), splits.shape());
  return {DType::kString, std::move(shape), std::move(text), std::move(splits)};
}

JoinedStrings FlatArray::strings() const {
  return {{reinterpret_cast<const char*>(elements.bytes()), elements.byte_size()},
          splits.data<std::uint64_t>().data()};
}

Tensor FlatArray::tensor() const {
  return dtype == DType::kString ? string_views(*this, shape) : elements;
}

Tensor FlatArray::first_rows(std::int64_t rows) const {
  Shape part = shape;
  part[0] = rows;
  return dtype == DType::kString ? string_views(*this, part) : elements.view(0, part);
}

}  // namespace fuseline::ops
