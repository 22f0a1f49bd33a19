#include "records/rows/column.h"

#include <algorithm>

#include "base/decimal.h"
#include "core/check.h"
#include "records/empty_shapes.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

constexpr int kDeepestLists = 32;

[[noreturn]] void refuse_value(DType dtype, std::string_view found) {
  std::string expected = "a number";
  if (is_integer(dtype)) expected = "an integer";
  if (dtype == DType::kBool) expected = "true or false";
  if (dtype == DType::kString) expected = "text";
  fail(ErrorCode::kInvalidArgument, "expected {}, found {}", expected, found);
}

// Turns the lengths of nested lists into one size for each axis.
class ShapeFinder {
 public:
  ShapeFinder(std::span<const std::int64_t> lengths, int depth) : lengths_(lengths), depth_(depth) {
    if (depth > 0) visit(0);
  }

  const Shape& shape() const { return shape_; }

 private:
  void visit(int axis) {
    const std::int64_t length = lengths_[next_++];
    if (axis == shape_.rank()) shape_.push_back(length);
    FL_CHECK(shape_[axis] == length, "expected lists of one length, found {} and {}", shape_[axis],
             length);
    for (std::int64_t i = 0; axis + 1 < depth_ && i < length; ++i) visit(axis + 1);
  }

  std::span<const std::int64_t> lengths_;
  int depth_;
  std::size_t next_ = 0;
  Shape shape_;
};

// The declared shape, with its dynamic dimensions chosen so that it holds `count` values.
std::optional<Shape> shape_holding(std::int64_t count, const std::vector<std::int64_t>& declared) {
  Shape shape(declared);
  std::int64_t fixed = 1;
  int dynamic_dimensions = 0;
  for (const std::int64_t size : declared) {
    if (size < 0) ++dynamic_dimensions;
    if (size >= 0) fixed *= size;
  }
  if (dynamic_dimensions == 0) return fixed == count ? std::optional(shape) : std::nullopt;
  if (fixed == 0 || count % fixed != 0 || (dynamic_dimensions > 1 && count > fixed))
    return std::nullopt;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0) shape[axis] = count / fixed;
  }
  return shape;
}

}  // namespace

void Column::count_value() {
  const int depth = static_cast<int>(open_lists_.size());
  FL_CHECK(depth == depth_ && (value_depth_ < 0 || (depth > 0 && depth == value_depth_)),
           "expected lists nested to one depth, found values beside lists");
  value_depth_ = depth;
  if (depth > 0) ++sizes_[open_lists_.back()];
}

void Column::add_whole(Integer value) {
  count_value();
  integers_.push_back(fit_integer(value, field_->dtype));
}

void Column::add_integer(std::int64_t value) {
  const DType dtype = field_->dtype;
  if (dtype == DType::kString) return add_text(std::to_string(value));
  if (is_floating(dtype)) return add_float(static_cast<double>(value), DType::kFloat64);
  if (dtype != DType::kInt64) return add_whole(Integer::of(value));
  count_value();
  integers_.push_back(value);
}

void Column::add_unsigned(std::uint64_t value) {
  const DType dtype = field_->dtype;
  if (dtype == DType::kString) return add_text(std::to_string(value));
  if (is_floating(dtype)) return add_float(static_cast<double>(value), DType::kFloat64);
  add_whole({value});
}

void Column::add_float(double value, DType width) {
  const DType dtype = field_->dtype;
  if (is_floating(dtype)) {
    count_value();
    return floats_.push_back(width == dtype ? value : fit_float(value, dtype));
  }
  const std::optional<Integer> whole =
      dtype == DType::kString ? std::nullopt : whole_value(value, width);
  if (!whole) refuse_value(dtype, fmt::format("the number {}", value));
  add_whole(*whole);
}

void Column::add_bool(bool value) {
  if (field_->dtype == DType::kString) refuse_value(DType::kString, value ? "true" : "false");
  add_integer(value ? 1 : 0);
}

void Column::add_text(std::string_view text) {
  const DType dtype = field_->dtype;
  if (dtype == DType::kString) {
    count_value();
    return integers_.push_back(std::ssize(text_.append(text)));
  }
  text = trimmed(text);
  if (is_floating(dtype)) {
    if (const std::optional<Parsed<double>> number = parse_decimal(text, dtype)) {
      FL_CHECK(!number->overflowed, "{} does not fit the dtype {}", excerpt(text), dtype);
      count_value();
      return floats_.push_back(number->value);
    }
  } else if (const std::optional<Integer> value = parse_integer(text)) {
    return add_whole(*value);
  }
  const bool is_true = equals_ignoring_case(text, "true");
  if (!is_true && !equals_ignoring_case(text, "false")) refuse_value(dtype, excerpt(text));
  add_bool(is_true);
}

void Column::begin_list() {
  const int depth = static_cast<int>(open_lists_.size()) + 1;
  FL_CHECK(depth <= kDeepestLists, "lists may nest {} deep, but these go deeper", kDeepestLists);
  FL_CHECK(value_depth_ < 0 || depth <= value_depth_,
           "expected lists nested to one depth, found values beside lists");
  if (depth > 1) ++sizes_[open_lists_.back()];
  open_lists_.push_back(sizes_.size());
  sizes_.push_back(0);
  depth_ = std::max(depth_, depth);
}

void Column::end_list() { open_lists_.pop_back(); }

void Column::end_cell() {
  const bool is_input = !field_->inputs.empty();
  const bool is_empty = total_values() == cells_.back().values_end;
  // An Example cannot tell an empty list from none.
  const bool is_missing =
      is_empty && (depth_ == 0 || (depth_ == 1 && !is_input && !field_->takes_lists()));
  // Rows that are documents would each be ranked alone.
  FL_CHECK(is_missing || depth_ > 0 || field_->kind != Field::Kind::kDocumentsFeature,
           "expected a list with an item for each of a query's documents, found one value; rows "
           "that are documents need a context, or group_by in predict()");
  if (is_missing) {
    end_missing_cell();
  } else if (field_->is_ragged) {
    shape_ragged_cell();
  } else {
    shape_dense_cell();
  }
  cells_.push_back({total_values(), std::ssize(sizes_), is_missing && field_->is_optional});
  depth_ = 0;
  value_depth_ = -1;
}

// An input cannot be left out of one row, so it gets no values, or else the "" that TensorFlow's
// feature columns take as missing.
void Column::end_missing_cell() {
  sizes_.resize(cells_.back().sizes_end);
  if (field_->is_ragged) return sizes_.push_back(0);
  if (field_->is_optional) return;
  const std::vector<std::int64_t> declared = field_->shape.value_or(std::vector<std::int64_t>());
  std::optional<Shape> shape = shape_holding(0, declared);
  if (!shape) {
    shape.emplace(declared);
    FL_CHECK(field_->dtype == DType::kString && !field_->inputs.empty() &&
                 shape->element_count() <= kMostUnstoredItems,
             "it has no value, and the model needs one");
    integers_.insert(integers_.end(), shape->element_count(), std::ssize(text_));
  }
  sizes_.insert(sizes_.end(), shape->begin(), shape->end());
}

void Column::shape_dense_cell() {
  const std::int64_t first_size = cells_.back().sizes_end;
  if (depth_ == 0 && !field_->shape) return;
  if (depth_ == 0 && !field_->takes_lists())
    return sizes_.resize(first_size + field_->shape->size(), 1);
  Shape shape = ShapeFinder(std::span(sizes_).subspan(first_size), depth_).shape();
  if (!is_compatible(field_->shape, shape)) {
    // A value, or a flat list, takes the declared shape where just one holds it.
    const auto reshaped =
        depth_ <= 1 ? shape_holding(shape.element_count(), *field_->shape) : std::nullopt;
    FL_CHECK(reshaped, "expected {}, found {}",
             field_->takes_lists() ? "lists of the shape " + to_string(field_->shape) : "one value",
             depth_ == 0 ? "one value" : "the shape " + to_string(shape));
    shape = *reshaped;
  }
  sizes_.resize(first_size);
  sizes_.insert(sizes_.end(), shape.begin(), shape.end());
}

void Column::shape_ragged_cell() {
  const int rank = static_cast<int>(field_->shape->size());
  const std::int64_t count = total_values() - cells_.back().values_end;
  if (depth_ == rank || (count == 0 && depth_ < rank)) return;
  // One value stands for a list of it: for the whole cell, or for each of its steps.
  const bool has_steps = depth_ == 1 && rank == 2 && field_->inputs.empty();
  FL_CHECK(depth_ == 0 || has_steps, "expected lists nested {} deep, found {}", rank, depth_);
  sizes_.insert(sizes_.end(), has_steps ? count : rank, 1);
}

void Column::truncate(std::int64_t cells) {
  if (cells < size()) cells_.resize(cells + 1);
  const Cell& last = cells_.back();
  sizes_.resize(last.sizes_end);
  if (is_floating(field_->dtype)) {
    floats_.resize(last.values_end);
  } else {
    integers_.resize(last.values_end);
  }
  if (field_->dtype == DType::kString) text_.resize(integers_.empty() ? 0 : integers_.back());
  open_lists_.clear();
  depth_ = 0;
  value_depth_ = -1;
}

Rows::Rows(const Schema& schema) : schema_(&schema) {
  columns_.reserve(schema.fields().size());
  for (const Field& field : schema.fields()) columns_.emplace_back(field);
}

void Rows::resize(std::int64_t rows) {
  for (Column& column : columns_) {
    // Only when rows are dropped can a cell be unfinished.
    if (rows <= size_ || column.size() > rows) column.truncate(rows);
    try {
      while (column.size() < rows) column.end_cell();
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("column '{}'", column.field().name));
    }
  }
  size_ = rows;
}

}  // namespace fuseline::records
