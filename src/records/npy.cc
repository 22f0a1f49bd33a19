#include "records/npy.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "core/memory_budget.h"
#include "core/tensor_values.h"
#include "ops/invoke.h"
#include "records/empty_shapes.h"

namespace fuseline::records {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;
constexpr std::size_t kHighestRank = 64;

constexpr std::pair<std::string_view, DType> kTypeCodes[] = {
    {"f2", DType::kFloat16}, {"f4", DType::kFloat32}, {"f8", DType::kFloat64},
    {"i1", DType::kInt8},    {"i2", DType::kInt16},   {"i4", DType::kInt32},
    {"i8", DType::kInt64},   {"u1", DType::kUInt8},   {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},  {"u8", DType::kUInt64},  {"b1", DType::kBool},
};

struct Header {
  std::string_view type;  // Such as "f4" or "U12".
  bool is_big_endian = false;
  bool is_fortran = false;
  std::vector<std::int64_t> dims;
  std::string_view data;
};

[[noreturn]] void refuse_header() {
  fail(ErrorCode::kDataLoss, "expected a NumPy array, found a damaged header");
}

// The header is a Python dict, with three plain values.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const std::size_t start = dict.find_first_not_of(' ', dict.find(':', dict.find(key)) + 1);
  if (dict.find(key) == std::string_view::npos || start == std::string_view::npos) refuse_header();
  return dict.substr(start);
}

std::vector<std::int64_t> read_dims(std::string_view tuple) {
  if (!tuple.starts_with('(')) refuse_header();
  std::vector<std::int64_t> dims;
  // Python 2 wrote sizes as "3L".
  for (tuple.remove_prefix(1);;) {
    tuple.remove_prefix(std::min(tuple.find_first_not_of(" ,L"), tuple.size()));
    if (tuple.starts_with(')')) return dims;
    const auto [end, error] = std::from_chars(tuple.begin(), tuple.end(), dims.emplace_back());
    if (error != std::errc() || dims.back() < 0 || dims.size() > kHighestRank) refuse_header();
    tuple.remove_prefix(end - tuple.begin());
  }
}

Header read_header(std::string_view file) {
  if (!file.starts_with(kMagic) || file.size() < kMagic.size() + 6) refuse_header();
  const std::size_t length_bytes = file[kMagic.size()] == 1 ? 2 : 4;
  file.remove_prefix(kMagic.size() + 2);
  std::uint32_t length = 0;
  std::memcpy(&length, file.data(), length_bytes);
  file.remove_prefix(length_bytes);
  if (length > file.size()) refuse_header();

  const std::string_view dict = file.substr(0, length);
  std::string_view type = value_of(dict, "descr");
  FL_CHECK(!type.starts_with('['), "expected a plain array, found a structured one");
  type = type.substr(1, type.find(type[0], 1) - 1);
  if (type.size() < 2) refuse_header();
  return {.type = type.substr(1),
          .is_big_endian = type[0] == '>',
          .is_fortran = value_of(dict, "fortran_order").starts_with("True"),
          .dims = read_dims(value_of(dict, "shape")),
          .data = file.substr(length)};
}

void expect_data_size(const Header& header, std::size_t width) {
  const auto count = static_cast<std::size_t>(Shape(header.dims).element_count());
  if (width == 0 || header.data.size() % width != 0 || header.data.size() / width != count) {
    fail(ErrorCode::kDataLoss, "expected {} elements of {} bytes, found {} bytes", count, width,
         header.data.size());
  }
}

Tensor read_numbers(const Header& header, DType dtype) {
  const std::size_t width = size_of(dtype);
  expect_data_size(header, width);
  Tensor tensor = Tensor::uninitialized(dtype, Shape(header.dims));
  const std::span<std::byte> bytes(tensor.mutable_bytes(), tensor.byte_size());
  std::copy_n(reinterpret_cast<const std::byte*>(header.data.data()), bytes.size(), bytes.begin());
  for (std::size_t i = 0; header.is_big_endian && i < bytes.size(); i += width) {
    std::reverse(&bytes[i], &bytes[i] + width);
  }
  normalize_bools(tensor);
  return tensor;
}

std::string utf8_from_utf32(std::string_view units, bool is_big_endian) {
  std::string text;
  for (; !units.empty(); units.remove_prefix(4)) {
    std::uint32_t unit = 0;
    std::memcpy(&unit, units.data(), 4);
    const auto code_point =
        static_cast<std::int32_t>(is_big_endian ? __builtin_bswap32(unit) : unit);
    FL_CHECK(utf8proc_codepoint_valid(code_point), "expected Unicode text, found the code {:#x}",
             code_point);
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(),
                encoded.begin() + utf8proc_encode_char(code_point, encoded.data()));
  }
  return text;
}

// Each string is padded with NULs to the same width.
Tensor read_strings(const Header& header) {
  const bool is_unicode = header.type[0] == 'U';
  std::uint32_t characters = 0;
  if (std::from_chars(header.type.begin() + 1, header.type.end(), characters).ec != std::errc()) {
    refuse_header();
  }
  const std::size_t width = std::size_t{characters} * (is_unicode ? 4 : 1);
  if (const Shape shape(header.dims); width == 0 && shape.element_count() <= kMostUnstoredItems) {
    return Tensor::zeros(DType::kString, shape);
  }
  expect_data_size(header, width);

  // A string of one byte takes dozens on its way into a tensor.
  const std::size_t count = Shape(header.dims).element_count();
  MemoryBudget::expect_room(count * (sizeof(std::string) + 2 * sizeof(std::string_view)) +
                            2 * header.data.size());
  std::vector<std::string> strings;
  strings.reserve(count);
  for (std::string_view rest = header.data; !rest.empty(); rest.remove_prefix(width)) {
    const std::string_view padded = rest.substr(0, width);
    std::string& text = strings.emplace_back(
        is_unicode ? utf8_from_utf32(padded, header.is_big_endian) : std::string(padded));
    text.resize(text.find_last_not_of('\0') + 1);
  }
  const std::vector<std::string_view> views(strings.begin(), strings.end());
  return Tensor::from<std::string_view>(views, Shape(header.dims));
}

Tensor read_elements(const Header& header) {
  if (header.type[0] == 'S' || header.type[0] == 'U') return read_strings(header);
  for (const auto& [code, dtype] : kTypeCodes) {
    if (code == header.type) return read_numbers(header, dtype);
  }
  FL_CHECK(header.type[0] != 'O',
           "expected a plain array, found pickled objects; save strings with .astype(bytes)");
  fail(ErrorCode::kInvalidArgument, "expected numbers, bools or strings, found NumPy's type {}",
       header.type);
}

Tensor with_axes_reversed(const Tensor& tensor) {
  std::vector<std::int32_t> order;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  Context context;
  return Context::detach(
      ops::invoke("Transpose"_op, context, {tensor, Tensor::vector<std::int32_t>(order)})[0]);
}

std::string header_for(std::string_view type, const Shape& shape) {
  std::string dims;
  for (const std::int64_t size : shape) dims += fmt::format("{},", size);
  std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", type, dims);
  const std::size_t used = kMagic.size() + 4 + dict.size() + 1;
  dict.append((kHeaderAlignment - used % kHeaderAlignment) % kHeaderAlignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() % 256),
                                       static_cast<char>(dict.size() / 256)};
  return std::string(kMagic) + version_and_length + dict;
}

}  // namespace

Tensor read_npy(std::string_view file) {
  Header header = read_header(file);
  if (!header.is_fortran || header.dims.size() < 2) return read_elements(header);
  std::reverse(header.dims.begin(), header.dims.end());
  return with_axes_reversed(read_elements(header));
}

std::string npy_header(DType dtype, const Shape& shape, std::size_t string_width) {
  for (const auto& [code, known] : kTypeCodes) {
    if (known == dtype)
      return header_for(fmt::format("{}{}", size_of(dtype) == 1 ? '|' : '<', code), shape);
  }
  FL_CHECK(dtype == DType::kString, "NumPy has no type for {}", dtype);
  return header_for(fmt::format("|S{}", string_width), shape);
}

}  // namespace fuseline::records
