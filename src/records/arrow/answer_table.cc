#include "records/arrow/answer_table.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/check.h"

namespace fuseline::records {
namespace {

using Runs = std::span<const AnsweredRows>;

template <typename Body>
void for_each_answer(Runs runs, int output, const Body& body) {
  for (const AnsweredRows& run : runs) {
    for (std::int64_t row = 0; row < run.count; ++row) body(run[row][output]);
  }
}

// A plain lookup gives no row at all for an empty one.
bool has_no_rows(const RowOutput& spec, const Answer& answer) {
  return spec.may_have_rows && !answer.row && answer.rank() > 0 && answer.value->rows() == 0;
}

// How deep the lists of a column go: as the answers show, or else as the signature declares.
int depth_of(const RowOutput& spec, int output, Runs runs) {
  int depth = -1;
  for_each_answer(runs, output, [&](const Answer& answer) {
    depth = std::max(depth, answer.rank() - (has_no_rows(spec, answer) ? 1 : 0));
  });
  if (depth >= 0) return depth;
  const int levels = static_cast<int>(spec.parts.size()) - 1;
  const std::vector<std::int64_t> shape = spec.shape.value_or(std::vector<std::int64_t>{-1});
  const bool has_rows = spec.may_have_rows && !shape.empty() && (levels > 0 || shape[0] <= 1);
  return levels + static_cast<int>(shape.size()) - (has_rows ? 1 : 0);
}

// Its row ran alone, so the answer is all of the call's values.
void add_ragged(ArrayBuilder& builder, int level, const Answer& answer) {
  const OutputValue& value = *answer.value;
  FL_CHECK(level + answer.rank() == builder.depth(), "expected a rank of {} in every row, found {}",
           builder.depth(), answer.rank());
  if (!answer.row) builder.add_lists(level++, 1, value.rows());
  for (const std::vector<std::int64_t>& splits : value.row_splits) {
    for (std::size_t i = 1; i < splits.size(); ++i)
      builder.add_lists(level, 1, splits[i] - splits[i - 1]);
    ++level;
  }
  const Tensor& values = value.values;
  builder.add_dense(level, values.dim(0), values.shape().dims().subspan(1), values, 0);
}

ExportedArray column_of(const RowOutput& spec, int output, int depth, Runs runs) {
  ArrayBuilder builder(spec.dtype, depth);
  for_each_answer(runs, output, [&](const Answer& answer) {
    if (has_no_rows(spec, answer) && answer.rank() > depth) return builder.add_null();
    // Other rows show that the first axis is not for rows, though here its size happens to be 1.
    const int wrapped = answer.row && answer.rank() < depth ? 1 : 0;
    if (wrapped != 0) builder.add_lists(0, 1, 1);
    if (answer.is_ragged()) return add_ragged(builder, wrapped, answer);
    builder.add_dense(wrapped, 1, answer.shape(), answer.value->values, answer.offset());
  });
  return std::move(builder).finish(spec.key);
}

}  // namespace

ExportedArray answer_table(std::span<const RowOutput> outputs, Runs runs, ListDepths& depths) {
  std::int64_t rows = 0;
  for (const AnsweredRows& run : runs) rows += run.count;
  const bool is_settled = !depths.empty();
  std::vector<ExportedArray> columns;
  for (int output = 0; output < outputs.size(); ++output) {
    try {
      const int depth = is_settled ? depths[output] : depth_of(outputs[output], output, runs);
      if (!is_settled && rows > 0) depths.push_back(depth);
      columns.push_back(column_of(outputs[output], output, depth, runs));
    } catch (const Error& error) {
      rethrow_at(error, fmt::format("output '{}'", outputs[output].key));
    }
  }
  return record_batch(std::move(columns), rows);
}

}  // namespace fuseline::records
