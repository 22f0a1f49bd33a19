#include "records/rows/batch.h"

#include <algorithm>

#include "core/check.h"
#include "core/tensor_values.h"
#include "records/examples/from_rows.h"

namespace fuseline::records {
namespace {

using Chosen = std::span<const std::int64_t>;
using Ints = std::vector<std::int64_t>;

template <typename T, typename Value>
std::vector<T> gathered(const Column& column, Chosen chosen, const Value& value_at) {
  std::vector<T> values;
  values.reserve(chosen.size() * column.value_count(chosen[0]));
  for (const std::int64_t row : chosen) {
    for (auto i = column.first_value(row); i < column.first_value(row + 1); ++i)
      values.push_back(value_at(i));
  }
  return values;
}

// The values of the chosen cells, as a vector.
Tensor flat_values(const Column& column, Chosen chosen) {
  const DType dtype = column.field().dtype;
  if (dtype == DType::kString) {
    return Tensor::vector<std::string_view>(
        gathered<std::string_view>(column, chosen, [&](auto i) { return column.text(i); }));
  }
  if (is_floating(dtype)) {
    const auto values =
        gathered<double>(column, chosen, [&](auto i) { return column.floats()[i]; });
    return from_doubles(dtype, {std::ssize(values)}, values);
  }
  const auto values =
      gathered<std::int64_t>(column, chosen, [&](auto i) { return column.integers()[i]; });
  return from_ints(dtype, {std::ssize(values)}, values);
}

// Calls on_list(place, length) for each list of a ragged cell. `place` holds the list's position on
// each axis above it, the row first.
template <typename OnList>
void walk_lists(const std::int64_t*& lengths, std::size_t depth, Ints& place,
                const OnList& on_list) {
  const std::int64_t length = *lengths++;
  on_list(place, length);
  if (place.size() == depth) return;
  for (place.push_back(0); place.back() < length; ++place.back())
    walk_lists(lengths, depth, place, on_list);
  place.pop_back();
}

template <typename OnList>
void for_each_list(const Column& column, Chosen chosen, const OnList& on_list) {
  for (Ints place{0}; place[0] < chosen.size(); ++place[0]) {
    const std::int64_t* lengths = column.sizes(chosen[place[0]]).data();
    walk_lists(lengths, column.field().shape->size(), place, on_list);
  }
}

void add_ints(TensorMap& batch, const TensorSpec& input, const Ints& values, Shape shape) {
  batch.emplace(input.key, from_ints(input.dtype, std::move(shape), values));
}

void add_sparse(TensorMap& batch, const Column& column, Chosen chosen) {
  const Field& field = column.field();
  const std::int64_t rank = std::ssize(*field.shape) + 1;
  Ints indices;
  Ints dense_shape(rank);
  dense_shape[0] = std::ssize(chosen);
  for_each_list(column, chosen, [&](const Ints& place, std::int64_t length) {
    dense_shape[place.size()] = std::max(dense_shape[place.size()], length);
    for (std::int64_t i = 0; place.size() + 1 == rank && i < length; ++i) {
      indices.insert(indices.end(), place.begin(), place.end());
      indices.push_back(i);
    }
  });
  add_ints(batch, field.inputs[0], indices, {std::ssize(indices) / rank, rank});
  batch.emplace(field.inputs[1].key, flat_values(column, chosen));
  add_ints(batch, field.inputs[2], dense_shape, {rank});
}

void add_ragged(TensorMap& batch, const Column& column, Chosen chosen) {
  const Field& field = column.field();
  std::vector<Ints> splits(field.inputs.size() - 1, Ints{0});
  // The axes past the splits belong to the values, and have one size each.
  Ints sizes = *field.shape;
  for_each_list(column, chosen, [&](const Ints& place, std::int64_t length) {
    const std::size_t axis = place.size() - 1;
    if (axis < splits.size()) return splits[axis].push_back(splits[axis].back() + length);
    if (sizes[axis] < 0) sizes[axis] = length;
    FL_CHECK(sizes[axis] == length, "column '{}': expected inner lists of {} values, found {}",
             field.name, sizes[axis], length);
  });
  Shape shape{splits.back().back()};
  for (std::size_t axis = splits.size(); axis < sizes.size(); ++axis)
    shape.push_back(std::max<std::int64_t>(sizes[axis], 0));
  batch.emplace(field.inputs[0].key, flat_values(column, chosen).reshaped(shape));
  for (std::size_t i = 0; i < splits.size(); ++i)
    add_ints(batch, field.inputs[i + 1], splits[i], {std::ssize(splits[i])});
}

void add_dense(TensorMap& batch, const Column& column, Chosen chosen) {
  const Field& field = column.field();
  if (column.is_missing(chosen[0])) return;
  Shape shape(column.sizes(chosen[0]));
  if (field.kind == Field::Kind::kWholeInput) {
    chosen = chosen.first(1);
  } else {
    shape.insert(0, std::ssize(chosen));
  }
  batch.emplace(field.name, flat_values(column, chosen).reshaped(shape));
}

Tensor examples_of(const Rows& rows, Chosen chosen) {
  RowSerializer serializer;
  std::string bytes;
  std::vector<std::size_t> ends;
  ends.reserve(chosen.size());
  for (const std::int64_t row : chosen) {
    serializer.append(rows, row, bytes);
    ends.push_back(bytes.size());
  }
  std::vector<std::string_view> records;
  records.reserve(chosen.size());
  for (std::size_t begin = 0; const std::size_t end : ends) {
    records.emplace_back(bytes.data() + begin, end - begin);
    begin = end;
  }

  const Field& input = *rows.schema().examples();
  Shape shape;
  if (input.kind == Field::Kind::kInput || !input.shape->empty())
    shape.push_back(std::ssize(chosen));
  while (input.inputs[0].shape && shape.rank() < input.inputs[0].shape->size()) shape.push_back(1);
  return Tensor::from<std::string_view>(records, shape);
}

}  // namespace

TensorMap batch_of(const Rows& rows, Chosen chosen) {
  TensorMap batch;
  if (const auto& examples = rows.schema().examples())
    batch.emplace(examples->name, examples_of(rows, chosen));
  for (const Column& column : rows.columns()) {
    switch (column.field().kind) {
      case Field::Kind::kInput:
      case Field::Kind::kWholeInput: add_dense(batch, column, chosen); break;
      case Field::Kind::kSparseInput: add_sparse(batch, column, chosen); break;
      case Field::Kind::kRaggedInput: add_ragged(batch, column, chosen); break;
      case Field::Kind::kFeature:
      case Field::Kind::kFeatureList:
      case Field::Kind::kDocumentsFeature:
      case Field::Kind::kOtherFeature: break;
    }
  }
  return batch;
}

}  // namespace fuseline::records
