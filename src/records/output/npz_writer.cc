#include <algorithm>
#include <cstring>

#include "core/check.h"
#include "ops/math/cast.h"
#include "records/npy.h"
#include "records/npz.h"
#include "records/output/writer.h"
#include "records/spool.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

// An encoded row has, for each column, a piece with its shape and one with its values. Strings are
// pieces within that.
void append_piece(std::string& out, const void* bytes, std::uint64_t size) {
  out.append(reinterpret_cast<const char*>(&size), sizeof(size));
  out.append(static_cast<const char*>(bytes), size);
}

std::string_view take_piece(std::string_view& encoded) {
  std::uint64_t size = 0;
  std::memcpy(&size, encoded.data(), sizeof(size));
  const std::string_view piece = encoded.substr(sizeof(size), size);
  encoded.remove_prefix(sizeof(size) + size);
  return piece;
}

void append_strings(std::string& out, std::span<const std::string_view> strings) {
  std::string pieces;
  for (const std::string_view text : strings) append_piece(pieces, text.data(), text.size());
  append_piece(out, pieces.data(), pieces.size());
}

// A ragged answer is all of its call's values, as its row ran alone.
Tensor as_dense(const Answer& answer) {
  const OutputValue& value = *answer.value;
  if (!answer.is_ragged()) return value.values.view(answer.offset(), Shape(answer.shape()));
  Shape shape;
  if (!answer.row) shape.push_back(value.rows());
  for (const std::vector<std::int64_t>& splits : value.row_splits) {
    const std::int64_t length = splits.size() > 1 ? splits[1] : 0;
    for (std::size_t i = 1; i < splits.size(); ++i) {
      FL_CHECK(splits[i] - splits[i - 1] == length,
               "an npz array needs lists of one length, but a ragged output has {} and {}; write "
               "JSON Lines or CSV",
               length, splits[i] - splits[i - 1]);
    }
    shape.push_back(length);
  }
  for (int axis = 1; axis < value.values.rank(); ++axis) shape.push_back(value.values.dim(axis));
  return value.values.reshaped(shape);
}

// One column, on its way to being an npy file.
class Array {
 public:
  Array(std::string name, DType dtype, const PartialShape& declared)
      : name_(std::move(name)), dtype_(dtype == DType::kBFloat16 ? DType::kFloat32 : dtype) {
    for (std::size_t axis = 1; declared && axis < declared->size(); ++axis) {
      row_shape_.push_back(std::max<std::int64_t>((*declared)[axis], 0));
    }
  }

  void add_row(std::string_view shape_bytes, std::string_view values) {
    std::vector<std::int64_t> sizes(shape_bytes.size() / sizeof(std::int64_t));
    std::ranges::copy(shape_bytes, reinterpret_cast<char*>(sizes.data()));
    if (rows_++ == 0) row_shape_ = Shape(sizes);
    FL_CHECK(row_shape_ == Shape(sizes),
             "output {}: an npz array needs rows of one shape, but row 1 has {} and row {} has {}; "
             "write JSON Lines or CSV",
             excerpt(name_), row_shape_, rows_, Shape(sizes));
    for (std::string_view rest = values; dtype_ == DType::kString && !rest.empty();) {
      const std::string_view text = take_piece(rest);
      FL_CHECK(!text.ends_with('\0'),
               "output {}: NumPy would drop the NUL that a string ends in; write JSON",
               excerpt(name_));
      width_ = std::max(width_, text.size());
    }
    values_.write(values);
  }

  NpzMember as_member(bool has_rows) {
    Shape shape = row_shape_;
    if (has_rows) shape.insert(0, rows_);
    ahead_ = npy_header(dtype_, shape, width_);
    values_.seek(0);
    const std::uint64_t width = dtype_ == DType::kString ? width_ : size_of(dtype_);
    return {name_, ahead_.size() + shape.element_count() * width,
            [this](char* room, std::size_t size) { return read(room, size); }};
  }

 private:
  std::size_t read(char* room, std::size_t size) {
    std::uint64_t length = 0;
    while (dtype_ == DType::kString && ahead_.size() < size &&
           values_.read(&length, sizeof(length)) > 0) {
      ahead_.append(width_, '\0');
      values_.read(&ahead_[ahead_.size() - width_], length);
    }
    if (ahead_.empty()) return values_.read(room, size);
    const std::size_t count = ahead_.copy(room, size);
    ahead_.erase(0, count);
    return count;
  }

  std::string name_;
  DType dtype_;
  Shape row_shape_;
  std::int64_t rows_ = 0;
  std::size_t width_ = 1;  // Of the longest string.
  Spool values_;
  std::string ahead_;  // Of the npy file, what is ready to be read.
};

class NpzWriter final : public RowByRowWriter {
 public:
  NpzWriter(const OutputColumns& columns, bool has_rows, Sink sink)
      : has_rows_(has_rows), sink_(std::move(sink)) {
    for (const std::string& name : columns.kept)
      arrays_.emplace_back(name, DType::kString, std::nullopt);
    for (const TensorSpec& output : columns.outputs)
      arrays_.emplace_back(output.key, output.dtype, output.shape);
  }

  void encode(const OutputRow& row, std::string& out) const override {
    for (const KeptCell& cell : row.kept) {
      const std::string_view text = cell.is_missing() ? "" : std::string_view(cell.text);
      append_piece(out, "", 0);
      append_strings(out, {&text, 1});
    }
    for (const Answer& answer : row.answers) {
      Tensor values = as_dense(answer);
      append_piece(out, values.shape().dims().data(), values.shape().dims().size_bytes());
      if (values.dtype() == DType::kBFloat16)
        values = ops::cast(Context(), values, DType::kFloat32);
      if (values.dtype() == DType::kString) {
        append_strings(out, values.data<std::string_view>());
      } else {
        append_piece(out, values.bytes(), values.byte_size());
      }
    }
  }

  void write_encoded(std::string_view encoded) override {
    while (!encoded.empty()) {
      for (Array& array : arrays_) {
        const std::string_view shape = take_piece(encoded);
        array.add_row(shape, take_piece(encoded));
      }
    }
  }

  void finish() override {
    std::vector<NpzMember> members;
    members.reserve(arrays_.size());
    for (Array& array : arrays_) members.push_back(array.as_member(has_rows_));
    write_npz(members, sink_);
  }

 private:
  bool has_rows_;
  Sink sink_;
  std::vector<Array> arrays_;
};

}  // namespace

std::unique_ptr<RowWriter> npz_writer(const OutputColumns& columns, bool has_rows, Sink sink) {
  return std::make_unique<NpzWriter>(columns, has_rows, std::move(sink));
}

}  // namespace fuseline::records
