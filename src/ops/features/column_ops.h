#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ops/names.h"
#include "ops/op.h"

// The ops that FeatureColumnPass makes. Each serves any number of columns, and each of its
// attributes is a list. So two nodes become one by joining their operands, their attributes and
// their outputs. For one column they are as follows. Ids are int64, and limits are as in rows.h.
//
//   HashIds(values) {buckets} -> ids
//       The bucket of each string, or of each integer's digits.
//   VocabularyIds(table, keys) {missing, oov_start, oov_buckets} -> ids
//       Each key's value. A key that has none, or has `missing`, gets oov_start plus its bucket.
//   IdentityIds(values) {count, fallback} -> ids
//       Each value that lies in [0, count), and `fallback` for any other.
//   BucketIds(x[rows, width]) {boundary_count, boundaries..., stride} -> ids[rows * width], limits
//       The bucket of x[r, c], plus c * stride.
//   PresentValues(x[rows, width], blank) -> values, limits
//       The elements that differ from the scalar `blank`.
//   CrossIds(input...) {input_count, is_dense..., buckets, key} -> ids, limits
//       The hashed cross. An input is a dense matrix, or two operands: values and limits.
//   PaddedRows(values, limits, padding) {width} -> [rows, width]
//       Each row, and then the scalar `padding`. A width of -1 is that of the longest row.
//   MultiHot(ids, limits, [weights]) {depth, weighted} -> float32[rows, depth]
//       How often each id occurs in each row, or with what weight. Other ids than those in
//       [0, depth) are not counted.
//   NumericValues(x) {shift, scale} -> float32
//       (x - shift) / scale.
//   SequenceLengths(indices, dense_shape) {divisor} -> int64[rows]
//       For sparse [rows, steps, values]: the steps up to each row's last entry, divided and
//       rounded up.
//   ExpectBounds(values) {least, most, guard}
//       Refuses a value outside [least, most], in the name of the assertion that it stands for.
namespace fuseline::ops {

inline constexpr std::array kColumnOps{"HashIds"_op,         "VocabularyIds"_op, "IdentityIds"_op,
                                       "BucketIds"_op,       "PresentValues"_op, "CrossIds"_op,
                                       "PaddedRows"_op,      "MultiHot"_op,      "NumericValues"_op,
                                       "SequenceLengths"_op, "ExpectBounds"_op};

// Reads integer lists that have an entry for each column, as a row of entries for each column.
template <typename... Names>
auto read_per_column(AttrReader& attrs, Names... names) {
  const std::array<Ints, sizeof...(Names)> lists{attrs.get<Ints>(names)...};
  std::vector<std::array<std::int64_t, sizeof...(Names)>> columns(lists[0].size());
  for (std::size_t list = 0; list < lists.size(); ++list) {
    FL_CHECK(lists[list].size() == columns.size(), "expected lists of {} entries, found one of {}",
             columns.size(), lists[list].size());
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i][list] = lists[list][i];
  }
  return columns;
}

}  // namespace fuseline::ops
