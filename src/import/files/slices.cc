#include "import/files/slices.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/wire.h"
#include "core/check.h"

namespace fuseline::importer {
namespace {

constexpr std::int64_t kWholeAxis = -1;

void set_extent(VariableSlice& slice, int axis, std::int64_t start, std::int64_t size,
                const Shape& whole) {
  if (size == kWholeAxis) return;
  if (start < 0 || size < 0 || start > whole[axis] || size > whole[axis] - start) {
    fail(ErrorCode::kDataLoss, "a slice of {} from {} does not fit axis {} of {}", size, start,
         axis, whole);
  }
  slice.start[axis] = start;
  slice.size[axis] = size;
}

bool take_char(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

bool take_number(std::string_view& text, std::int64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  text.remove_prefix(end - text.begin());
  return error == std::errc();
}

// VariableSlice keys are in TensorFlow's "ordered code", whose bytes sort as its values do.

void append_ordered_text(std::string& key, std::string_view text) {
  for (const char c : text) {
    key += c;
    if (c == '\0' || c == '\xFF') key += static_cast<char>(~c);
  }
  key += {'\0', '\1'};
}

void append_ordered_rank(std::string& key, int rank) {
  key += static_cast<char>(rank > 0);
  if (rank > 0) key += static_cast<char>(rank);
}

// Big-endian two's complement, with as many leading bits flipped as there are bytes.
void append_ordered_number(std::string& key, std::int64_t number) {
  const auto magnitude = static_cast<std::uint64_t>(number < 0 ? ~number : number);
  const int length = static_cast<int>(std::bit_width(magnitude)) / 7 + 1;
  const unsigned flipped = ~(0xFFFFU >> length) & 0xFFFFU;
  for (int i = 0; i < length; ++i) {
    const std::int64_t byte = number >> std::min(8 * (length - 1 - i), 63);
    key += static_cast<char>(byte ^ (i < 2 ? flipped >> (8 - 8 * i) : 0));
  }
}

std::int64_t offset_in(const VariableSlice& box, const Shape& position) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < position.rank(); ++axis) {
    offset = offset * box.size[axis] + position[axis] - box.start[axis];
  }
  return offset;
}

}  // namespace

VariableSlice whole_slice(const Shape& shape) {
  return {Shape(std::vector<std::int64_t>(shape.rank(), 0)), shape};
}

VariableSlice parse_slice(std::string_view spelled, const Shape& whole) {
  VariableSlice slice = whole_slice(whole);
  if (spelled.empty()) return slice;

  std::string_view rest = spelled;
  bool fits = true;
  for (const std::int64_t stored : whole) {
    std::int64_t size = 0;
    fits = fits && take_number(rest, size) && size == stored && take_char(rest, ' ');
  }
  for (int axis = 0; fits && axis < whole.rank(); ++axis) {
    std::int64_t start = 0;
    std::int64_t size = kWholeAxis;
    fits = (axis == 0 || take_char(rest, ':')) &&
           (take_char(rest, '-') ||
            (take_number(rest, start) && take_char(rest, ',') && take_number(rest, size)));
    if (fits) set_extent(slice, axis, start, size, whole);
  }
  FL_CHECK(fits && rest.empty(), "the graph expects the shape and slice \"{}\", but found shape {}",
           spelled, whole);
  return slice;
}

StoredSlice read_stored_slice(std::string_view message, std::string_view name, const Shape& whole) {
  enum ExtentField : std::uint32_t { kStart = 1, kLength = 2 };
  const std::vector<std::string_view> extents = repeated_bytes(message, 1);
  if (extents.size() != whole.rank()) {
    fail(ErrorCode::kDataLoss, "expected a slice of rank {}, but found rank {}", whole.rank(),
         extents.size());
  }
  StoredSlice stored{whole_slice(whole), std::string(1, '\0')};
  append_ordered_text(stored.key, name);
  append_ordered_rank(stored.key, whole.rank());
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const std::int64_t start = find_field(extents[axis], kStart).integer();
    const WireField length = find_field(extents[axis], kLength);
    const std::int64_t size = length.number != 0 ? length.integer() : kWholeAxis;
    set_extent(stored.slice, axis, start, size, whole);
    append_ordered_number(stored.key, start);
    append_ordered_number(stored.key, size);
  }
  return stored;
}

std::optional<VariableSlice> intersect(const VariableSlice& a, const VariableSlice& b) {
  VariableSlice common = a;
  for (int axis = 0; axis < a.size.rank(); ++axis) {
    common.start[axis] = std::max(a.start[axis], b.start[axis]);
    common.size[axis] =
        std::min(a.start[axis] + a.size[axis], b.start[axis] + b.size[axis]) - common.start[axis];
    if (common.size[axis] <= 0) return std::nullopt;
  }
  return common;
}

void copy_slice(const VariableSlice& part, const Tensor& source, const VariableSlice& from,
                Tensor& target, const VariableSlice& to) {
  const int rank = part.size.rank();
  const std::size_t width = size_of(source.dtype());
  const std::int64_t run = rank > 0 ? part.size.back() : 1;
  Shape position = part.start;
  for (std::int64_t runs = part.size.element_count() / run; runs > 0; --runs) {
    std::memcpy(target.mutable_bytes() + offset_in(to, position) * width,
                source.bytes() + offset_in(from, position) * width, run * width);
    for (int axis = rank - 2; axis >= 0; --axis) {
      if (++position[axis] < part.start[axis] + part.size[axis]) break;
      position[axis] = part.start[axis];
    }
  }
}

}  // namespace fuseline::importer
