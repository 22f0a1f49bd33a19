#include "records/arrow/cell_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>

#include "core/check.h"
#include "core/interruption.h"
#include "records/rows/list_text.h"
#include "records/rows/numbers.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// Arrow recommends alignment, but does not promise it.
template <typename T>
T load(const void* buffer, std::int64_t at) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + at * sizeof(T), sizeof(T));
  return value;
}

bool bit(const void* buffer, std::int64_t at) {
  return (load<std::uint8_t>(buffer, at / 8) >> (at % 8) & 1) != 0;
}

void read_float(const void* buffer, std::int64_t at, int width, Column& column) {
  if (width == 8) return column.add_float(load<double>(buffer, at), DType::kFloat64);
  if (width == 4) return column.add_float(load<float>(buffer, at), DType::kFloat32);
  column.add_float(static_cast<float>(load<Float16>(buffer, at)), DType::kFloat16);
}

std::string_view bytes_at(const void* buffer, std::int64_t begin, std::int64_t size) {
  return size == 0 ? "" : std::string_view(static_cast<const char*>(buffer) + begin, size);
}

// A view is four int32: the size, and then the text if it is short, or else where that lies.
std::string_view viewed_text(const ArrowArray& array, std::int64_t at) {
  constexpr int kMostInline = 12;
  const void* views = array.buffers[1];
  const auto size = load<std::int32_t>(views, 4 * at);
  if (size <= kMostInline) return bytes_at(views, 16 * at + 4, size);
  return bytes_at(array.buffers[2 + load<std::int32_t>(views, 4 * at + 2)],
                  load<std::int32_t>(views, 4 * at + 3), size);
}

// As text, a decimal is exact for an integer field and rounds once for a float. A whole one has no
// point, so that it may go past 2^53.
std::string decimal_text(__int128 scaled, int scale) {
  for (; scale > 0 && scaled % 10 == 0; --scale) scaled /= 10;
  std::string text = fmt::format("{:0{}}", scaled, std::max(scale, 0) + (scaled < 0 ? 2 : 1));
  if (scale > 0) text.insert(text.size() - scale, ".");
  if (scale < 0 && scaled != 0) text.append(-scale, '0');
  return text;
}

// Takes the next number from parameters such as "10,2".
int take_parameter(std::string_view& parameters, int otherwise = 0) {
  std::from_chars(parameters.data(), parameters.data() + parameters.size(), otherwise);
  const std::size_t comma = parameters.find(',');
  parameters.remove_prefix(comma == std::string_view::npos ? parameters.size() : comma + 1);
  return otherwise;
}

const CellReader::IsMissing kIsMissingItem = [](std::string_view text, const Field& field) {
  return field.dtype != DType::kString && stands_for_no_number(trimmed(text), field.dtype);
};

[[noreturn]] void refuse_format(std::string_view format) {
  std::string found = fmt::format("the Arrow type '{}'", format);
  if (format.starts_with('t')) found = "dates or times; convert them as for training";
  if (format == "+s") found = "structs; give their fields columns of their own";
  if (format == "+m") found = "maps";
  fail(ErrorCode::kInvalidArgument, "expected numbers, bools, text or lists of them, found {}",
       found);
}

}  // namespace

CellReader::CellReader(const ArrowSchema& type) {
  const std::string_view extension = extension_name(type);
  if (extension == "pandas.period") refuse_format("t");  // It is stored as a count.
  parse_format(type.format);
  if (extension == "arrow.fixed_shape_tensor" && layout_ == Layout::kFixedList) {
    layout_ = Layout::kTensor;
    axes_ = tensor_axes(type, width_);
  }
  if (type.dictionary != nullptr) {
    layout_ = Layout::kDictionary;
    parts_.emplace_back(*type.dictionary);
  }
  for (std::int64_t i = 0; i < type.n_children; ++i) parts_.emplace_back(*type.children[i]);
}

void CellReader::parse_format(std::string_view format) {
  struct Known {
    std::string_view format;
    Layout layout;
    int width;
  };
  using enum Layout;
  // clang-format off
  static constexpr Known kKnown[] = {
      {"n", kNull, 0},      {"b", kBool, 0},      {"+r", kRuns, 0},
      {"c", kSigned, 1},    {"s", kSigned, 2},    {"i", kSigned, 4},     {"l", kSigned, 8},
      {"C", kUnsigned, 1},  {"S", kUnsigned, 2},  {"I", kUnsigned, 4},   {"L", kUnsigned, 8},
      {"e", kFloat, 2},     {"f", kFloat, 4},     {"g", kFloat, 8},      {"d:", kDecimal, 0},
      {"u", kText, 4},      {"U", kText, 8},      {"z", kText, 4},       {"Z", kText, 8},
      {"vu", kTextView, 0}, {"vz", kTextView, 0}, {"w:", kFixedText, 0}, {"+w:", kFixedList, 0},
      {"+l", kList, 4},     {"+L", kList, 8},     {"+vl", kListView, 4}, {"+vL", kListView, 8}};
  // clang-format on
  const std::size_t colon = format.find(':');
  const std::string_view name =
      colon == std::string_view::npos ? format : format.substr(0, colon + 1);
  std::string_view parameters = format.substr(name.size());
  for (const Known& known : kKnown) {
    if (known.format != name) continue;
    layout_ = known.layout;
    is_unsigned_ = layout_ == kUnsigned;
    is_binary_ = name.ends_with('z') || name == "Z";
    width_ = take_parameter(parameters, known.width);
    if (layout_ != kDecimal) return;
    scale_ = take_parameter(parameters);
    width_ = take_parameter(parameters, 128) / 8;
    FL_CHECK(width_ <= 16, "expected decimals of at most 128 bits, found {}", 8 * width_);
    return;
  }
  refuse_format(format);
}

void CellReader::read_cell(const ArrowArray& array, std::int64_t index, const IsMissing& is_missing,
                           Column& column) const {
  read(array, index, is_missing, column);
  column.end_cell();
}

bool CellReader::read(const ArrowArray& array, std::int64_t index, const IsMissing& is_missing,
                      Column& column) const {
  const std::int64_t at = array.offset + index;
  // These two have no buffers, not even one for validity.
  if (layout_ == Layout::kNull) return false;
  if (layout_ == Layout::kRuns)
    return parts_[1].read(*array.children[1], run_of(array, at), is_missing, column);
  if (array.buffers[0] != nullptr && !bit(array.buffers[0], at)) return false;

  const void* data =
      layout_ == Layout::kFixedList || layout_ == Layout::kTensor ? nullptr : array.buffers[1];
  switch (layout_) {
    case Layout::kBool: column.add_bool(bit(data, at)); break;
    case Layout::kSigned: column.add_integer(integer(data, at)); break;
    case Layout::kUnsigned: column.add_unsigned(integer(data, at)); break;
    case Layout::kFloat: read_float(data, at, width_, column); break;
    case Layout::kDecimal:
      column.add_text(
          decimal_text(width_ == 16 ? load<__int128>(data, at) : integer(data, at), scale_));
      break;
    case Layout::kText: {
      const std::int64_t begin = integer(data, at);
      return read_text(bytes_at(array.buffers[2], begin, integer(data, at + 1) - begin), is_missing,
                       column);
    }
    case Layout::kFixedText: column.add_text(bytes_at(data, at * width_, width_)); break;
    case Layout::kTextView: return read_text(viewed_text(array, at), is_missing, column);
    case Layout::kList: read_list(array, integer(data, at), integer(data, at + 1), column); break;
    case Layout::kFixedList: read_list(array, at * width_, (at + 1) * width_, column); break;
    case Layout::kTensor: read_tensor(array, at * width_, column); break;
    case Layout::kListView: {
      const std::int64_t begin = integer(data, at);
      read_list(array, begin, begin + integer(array.buffers[2], at), column);
      break;
    }
    case Layout::kDictionary: {
      const std::int64_t entry = integer(data, at);
      FL_CHECK(entry >= 0 && entry < array.dictionary->length,
               "expected an index into a dictionary of {}, found {}", array.dictionary->length,
               entry);
      return parts_[0].read(*array.dictionary, entry, is_missing, column);
    }
    case Layout::kNull:
    case Layout::kRuns: break;
  }
  return true;
}

void CellReader::read_list(const ArrowArray& array, std::int64_t begin, std::int64_t end,
                           Column& column) const {
  column.begin_list();
  for (std::int64_t i = begin; i < end; ++i) read_item(array, i, i - begin, column);
  column.end_list();
}

void CellReader::read_item(const ArrowArray& array, std::int64_t at, std::int64_t position,
                           Column& column) const {
  constexpr std::int64_t kItemsBetweenPolls = 1 << 14;
  if (at % kItemsBetweenPolls == 0) Interruption::poll_current();
  const bool has_value = parts_[0].read(*array.children[0], at, kIsMissingItem, column);
  FL_CHECK(has_value, "expected a value at position {} of a list, found a null", position);
}

// For a field of another rank it is a flat list, which may fill that field's shape.
void CellReader::read_tensor(const ArrowArray& array, std::int64_t first, Column& column) const {
  const PartialShape& wanted = column.field().shape;
  const bool is_nested = column.is_within_list() || !wanted || wanted->size() == axes_.size();
  if (!is_nested) column.begin_list();
  read_axes(array, first, 0, is_nested, column);
  if (!is_nested) column.end_list();
}

void CellReader::read_axes(const ArrowArray& array, std::int64_t first, std::size_t axis,
                           bool is_nested, Column& column) const {
  if (axis == axes_.size()) return read_item(array, first, first % width_, column);
  if (is_nested) column.begin_list();
  for (std::int64_t i = 0; i < axes_[axis].size; ++i)
    read_axes(array, first + i * axes_[axis].stride, axis + 1, is_nested, column);
  if (is_nested) column.end_list();
}

// A table that was read from CSV has that file's text for its lists, and for missing numbers.
bool CellReader::read_text(std::string_view text, const IsMissing& is_missing,
                           Column& column) const {
  if (is_missing(text, column.field())) return false;
  is_binary_ ? column.add_text(text) : add_text_or_list(text, column);
  return true;
}

std::int64_t CellReader::integer(const void* buffer, std::int64_t at) const {
  switch (width_) {
    case 1: return is_unsigned_ ? load<std::uint8_t>(buffer, at) : load<std::int8_t>(buffer, at);
    case 2: return is_unsigned_ ? load<std::uint16_t>(buffer, at) : load<std::int16_t>(buffer, at);
    case 4:
      if (is_unsigned_) return load<std::uint32_t>(buffer, at);
      return load<std::int32_t>(buffer, at);
    default: return load<std::int64_t>(buffer, at);
  }
}

// The first run that ends after `at`.
std::int64_t CellReader::run_of(const ArrowArray& array, std::int64_t at) const {
  const ArrowArray& ends = *array.children[0];
  std::int64_t low = 0;
  for (std::int64_t high = ends.length - 1; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (parts_[0].integer(ends.buffers[1], ends.offset + middle) > at) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

}  // namespace fuseline::records
