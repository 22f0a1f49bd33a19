#include "base/tensor_proto.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/wire.h"
#include "core/check.h"
#include "core/memory_budget.h"
#include "core/most_axes.h"
#include "core/tensor_values.h"

namespace fuseline {
namespace {

constexpr std::int64_t kReferenceOffset = 100;
// A few bytes can spell a huge constant of one repeated value. Written out, it could be no larger.
constexpr std::int64_t kMostConstantBytes = std::int64_t{1} << 31;

enum TensorField : std::uint32_t { kDType = 1, kShape = 2, kContent = 4 };

constexpr SavedDType kSavedDTypes[] = {
    {1, DType::kFloat32, 5},  {2, DType::kFloat64, 6},    {3, DType::kInt32, 7},
    {4, DType::kUInt8, 7},    {5, DType::kInt16, 7},      {6, DType::kInt8, 7},
    {7, DType::kString, 8},   {9, DType::kInt64, 10},     {10, DType::kBool, 11},
    {17, DType::kUInt16, 7},  {14, DType::kBFloat16, 13}, {19, DType::kFloat16, 13},
    {22, DType::kUInt32, 16}, {23, DType::kUInt64, 17},   {20, DType::kResource, 0},
    {21, DType::kVariant, 0}, {8, DType::kComplex64, 9},  {18, DType::kComplex128, 12},
};

const SavedDType* find_saved_dtype(std::int64_t code) {
  if (code > kReferenceOffset) code -= kReferenceOffset;
  for (const SavedDType& saved : kSavedDTypes) {
    if (saved.code == code) return &saved;
  }
  return nullptr;
}

std::string name_of_missing_dtype(std::int64_t code) {
  switch (code % kReferenceOffset) {
    case 11: return "qint8";
    case 12: return "quint8";
    case 13: return "qint32";
    case 15: return "qint16";
    case 16: return "quint16";
    default: return fmt::format("number {}", code);
  }
}

Tensor read_strings(std::string_view message, std::uint32_t values_field, Shape shape) {
  const std::int64_t count = shape.element_count();
  std::vector<std::string_view> strings = repeated_bytes(message, values_field);
  if (std::string_view content = field_bytes(message, kContent); !content.empty()) {
    std::vector<std::uint64_t> sizes;
    while (sizes.size() < count) sizes.push_back(take_varint(content));
    strings.clear();
    for (const std::uint64_t size : sizes) strings.push_back(take_bytes(content, size));
    if (!content.empty()) {
      fail(ErrorCode::kDataLoss, "expected {} strings, but found {} more bytes", count,
           content.size());
    }
  }
  const std::string_view last = strings.empty() ? "" : strings.back();
  if (count * last.size() > kMostConstantBytes && strings.size() < count) {
    fail(ErrorCode::kResourceExhausted, "a constant may have 2 GiB, but this has {} times {} bytes",
         count, last.size());
  }
  MemoryBudget::expect_room(count * sizeof(std::string_view));
  strings.resize(count, last);
  return Tensor::from<std::string_view>(strings, std::move(shape));
}

void copy_bytes(std::string_view part, FileContents* file, std::byte* destination) {
  if (file != nullptr) return file->move_out(part, destination);
  if (!part.empty()) std::memcpy(destination, part.data(), part.size());
}

// The last listed element stands for all that follow it, and no element at all for zeros.
void read_listed_elements(std::string_view message, std::uint32_t values_field, FileContents* file,
                          Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const bool fixed_width =
      dtype == DType::kFloat32 || dtype == DType::kFloat64 || is_complex(dtype);
  const std::size_t width = size_of(dtype);
  const std::size_t listed_width = is_complex(dtype) ? width / 2 : width;
  const std::size_t total = tensor.byte_size();
  std::byte* const out = tensor.mutable_bytes();
  std::size_t filled = 0;
  std::vector<std::int64_t> integers;
  for (const WireField& field : WireFields(message)) {
    if (field.number != values_field) continue;
    if (fixed_width) {
      const std::size_t whole = field.bytes.size() / listed_width * listed_width;
      const std::string_view part = field.bytes.substr(0, std::min(whole, total - filled));
      copy_bytes(part, file, out + filled);
      filled += part.size();
      continue;
    }
    integers.clear();
    append_integers(field, integers);
    for (std::size_t i = 0; i < integers.size() && filled < total; ++i, filled += width) {
      std::memcpy(out + filled, &integers[i], width);
    }
  }
  filled -= filled % width;
  if (filled == 0) {
    std::fill_n(out, total, std::byte{0});
    return;
  }
  const std::byte* const run = out + filled - width;
  while (filled < total) {
    const std::size_t count = std::min<std::size_t>(out + filled - run, total - filled);
    std::memcpy(out + filled, run, count);
    filled += count;
  }
}

Tensor read_tensor_in(std::string_view message, FileContents* file) {
  const std::int64_t code = find_field(message, kDType).integer();
  const DType dtype = read_dtype(code);
  const std::uint32_t values_field = find_saved_dtype(code)->values_field;
  if (values_field == 0) fail(ErrorCode::kUnimplemented, "a {} constant is not supported", dtype);

  Shape shape = stored_shape(message);
  const auto width = static_cast<std::int64_t>(size_of(dtype));
  if (shape.element_count() > kMostConstantBytes / width) {
    fail(ErrorCode::kResourceExhausted, "a constant may have 2 GiB, but this is {}{}", dtype,
         shape);
  }
  if (dtype == DType::kString) return read_strings(message, values_field, std::move(shape));

  const std::string_view content = field_bytes(message, kContent);
  if (!content.empty() && content.size() != shape.element_count() * width) {
    fail(ErrorCode::kDataLoss, "expected {} bytes for a {}{} tensor, but found {}",
         shape.element_count() * width, dtype, shape, content.size());
  }
  Tensor tensor = Tensor::uninitialized(dtype, std::move(shape));
  if (content.empty()) {
    read_listed_elements(message, values_field, file, tensor);
  } else {
    copy_bytes(content, file, tensor.mutable_bytes());
  }
  normalize_bools(tensor);
  return tensor;
}

}  // namespace

DType find_dtype(std::int64_t code) {
  const SavedDType* saved = find_saved_dtype(code);
  return saved != nullptr ? saved->dtype : DType::kInvalid;
}

SavedDType saved_dtype(DType dtype) {
  const auto* found = std::ranges::find(kSavedDTypes, dtype, &SavedDType::dtype);
  return found != std::end(kSavedDTypes) ? *found : SavedDType{};
}

DType read_dtype(std::int64_t code) {
  const DType dtype = find_dtype(code);
  if (dtype == DType::kInvalid) {
    fail(ErrorCode::kUnimplemented, "the dtype {} is not supported", name_of_missing_dtype(code));
  }
  return dtype;
}

PartialShape read_partial_shape(std::string_view message) {
  enum ShapeField : std::uint32_t { kDim = 2, kUnknownRank = 3 };
  std::vector<std::int64_t> dims;
  for (const WireField& field : WireFields(message)) {
    if (field.number == kUnknownRank && field.varint != 0) return std::nullopt;
    if (field.number != kDim) continue;
    if (std::ssize(dims) == kMostAxes) {
      fail(ErrorCode::kDataLoss, "a shape may have {} axes, but this has more", kMostAxes);
    }
    dims.push_back(std::max<std::int64_t>(find_field(field.bytes, 1).integer(), -1));
  }
  return dims;
}

Shape read_shape(std::string_view message) {
  const PartialShape dims = read_partial_shape(message);
  if (!dims || std::find(dims->begin(), dims->end(), -1) != dims->end()) {
    fail(ErrorCode::kDataLoss, "expected a stored tensor's whole shape, but found {}",
         to_string(dims));
  }
  return Shape(*dims);
}

Tensor take_tensor(std::string_view message, FileContents& file) {
  return read_tensor_in(message, &file);
}

Tensor read_tensor(std::string_view message) { return read_tensor_in(message, nullptr); }

// Like any message in a field, it may come in parts.
Shape stored_shape(std::string_view message) {
  std::string joined;
  for (const WireField& field : WireFields(message)) {
    if (field.number == kShape) joined += field.bytes;
  }
  return read_shape(joined);
}

}  // namespace fuseline
