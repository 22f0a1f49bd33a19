#include "ops/embedding/narrow_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/element_summary.h"
#include "core/interruption.h"
#include "kernels/half_conversion.h"
#include "kernels/matrix.h"
#include "ops/axis_map.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::ops {
namespace {

// A smaller table stays in the L1 cache as it is.
constexpr std::int64_t kLeastNarrowedElements = 4096;
// A shorter row is read as quickly in float32, and its scale would take half as much as its codes.
constexpr std::int64_t kLeastNarrowedWidth = 8;
// Of a column's standard deviation. Trained embeddings lose under 1% in 8 bits; a table of features
// in different units may lose all of its smaller ones.
constexpr double kMostColumnError = 0.1;
constexpr std::int64_t kMostSampledElements = 1 << 18;
constexpr std::int64_t kLeastSampledRows = 64;
constexpr std::int64_t kElementsBetweenChecks = 1 << 18;

std::int64_t row_width(const Tensor& table) { return table.shape().element_count(1, table.rank()); }

std::int64_t rows_between_checks(std::int64_t width) {
  return std::max<std::int64_t>(kElementsBetweenChecks / std::max<std::int64_t>(width, 1), 1);
}

// Whole numbers that differ are likely ids, counts or flags. A constant column is merely a bias,
// unless the table has nothing else.
std::optional<std::int64_t> find_integer_column(const Tensor& table) {
  const std::int64_t width = row_width(table);
  const std::span<const float> values = table.data<float>();
  std::vector<std::int64_t> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  std::vector<bool> varies(width);
  for (std::int64_t at = 0; at < table.size() && !columns.empty(); at += width) {
    std::erase_if(columns, [&](std::int64_t column) {
      const float value = values[at + column];
      if (value != values[column]) varies[column] = true;
      return value != std::trunc(value);
    });
  }
  const bool are_all = std::ssize(columns) == width;
  const auto found = std::ranges::find_if(columns, [&](std::int64_t column) {
    return varies[column] || (are_all && values[column] != 0);
  });
  return found != columns.end() ? std::optional(*found) : std::nullopt;
}

Tensor evenly_spaced_rows(const Tensor& table) {
  const std::int64_t width = row_width(table);
  const std::int64_t count =
      std::min(table.dim(0), std::max(kMostSampledElements / width, kLeastSampledRows));
  Tensor sample = Tensor::uninitialized(DType::kFloat32, {count, width});
  for (std::int64_t row = 0; row < count; ++row) {
    std::copy_n(&table.data<float>()[row * table.dim(0) / count * width], width,
                &sample.mutable_data<float>()[row * width]);
  }
  return sample;
}

std::optional<std::string> describe_lost_column(const Tensor& table, Precision precision) {
  const Tensor sample = evenly_spaced_rows(table);
  WeightArena arena;
  const Tensor narrowed = NarrowTable::of(sample, precision, arena).widened(Context());
  const std::span<const float> before = sample.data<float>();
  const std::span<const float> after = narrowed.data<float>();
  struct Column {
    double sum = 0;  // These two are about its first value.
    double squares = 0;
    double errors = 0;
  };
  std::vector<Column> columns(sample.dim(1));
  for (std::size_t at = 0; at < before.size(); at += columns.size()) {
    for (std::size_t c = 0; c < columns.size(); ++c) {
      const double value = static_cast<double>(before[at + c]) - before[c];
      const double error = static_cast<double>(after[at + c]) - before[at + c];
      columns[c].sum += value;
      columns[c].squares += value * value;
      columns[c].errors += error * error;
    }
  }
  const auto rows = static_cast<double>(sample.dim(0));
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const Column& column = columns[c];
    const double spread = column.squares - column.sum * column.sum / rows;
    if (spread > 0 && column.errors > kMostColumnError * kMostColumnError * spread) {
      return fmt::format("column {} would be off by {:.0f}% of its spread", c,
                         100 * std::sqrt(column.errors / spread));
    }
  }
  return std::nullopt;
}

class Widen final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    FL_CHECK(in[0].dtype == (in.size() > 1 ? DType::kInt8 : DType::kFloat16) && in.size() <= 2,
             "expected float16 codes, or int8 codes and their scales");
    return {Type(DType::kFloat32, in[0].shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < in.size(); ++i) map.keep(In(i), 0, Out(), 0);
  }

  void run(Call& call) const override {
    call.output() =
        NarrowTable{call[0], call.size() > 1 ? call[1] : Tensor()}.widened(call.context());
  }
};

const OpFamily kWidenFamily{
    "embedding",
    {define<Widen>("Widen"_op, {.operands = {"codes", variadic("scales")}, .internal = true})}};

}  // namespace

NarrowTable NarrowTable::of(const Tensor& table, Precision precision, WeightArena& arena) {
  const bool is_bytes = precision == Precision::kInt8;
  NarrowTable narrow{arena.allocate(is_bytes ? DType::kInt8 : DType::kFloat16, table.shape())};
  if (is_bytes) narrow.scales = arena.allocate(DType::kBFloat16, {table.dim(0), 2});
  const std::int64_t width = row_width(table);
  const std::int64_t each = rows_between_checks(width);
  for (std::int64_t row = 0; row < table.dim(0); row += each) {
    Interruption::poll_current();
    const std::span<const float> rows =
        table.data<float>().subspan(row * width, std::min(each, table.dim(0) - row) * width);
    if (is_bytes) {
      auto* scales = reinterpret_cast<kernels::RowScale*>(narrow.scales.mutable_bytes());
      kernels::round_to_bytes(rows, width, &narrow.codes.mutable_data<std::int8_t>()[row * width],
                              scales + row);
    } else {
      kernels::narrow(rows, &narrow.codes.mutable_data<Float16>()[row * width]);
    }
  }
  // Inference would otherwise read all the codes for their range.
  if (is_bytes) narrow.codes = ElementSummary{-128, 127}.attach_to(narrow.codes);
  return narrow;
}

Tensor NarrowTable::widened(const Context& context) const {
  const kernels::NarrowRows rows = narrow_rows(codes, scales.defined() ? &scales : nullptr);
  Tensor table = context.allocate(DType::kFloat32, codes.shape());
  if (table.size() == 0) return table;
  std::vector<std::int64_t> ids;
  for (std::int64_t first = 0; first < rows.rows; first += std::ssize(ids)) {
    context.check_deadline();
    ids.resize(std::min(rows_between_checks(rows.width), rows.rows - first));
    std::iota(ids.begin(), ids.end(), first);
    rows.widen(ids, &table.mutable_data<float>()[first * rows.width]);
  }
  return table;
}

kernels::NarrowRows narrow_rows(const Tensor& codes, const Tensor* scales) {
  expect_min_rank(codes, 1, "the codes");
  expect_dtype(codes, scales != nullptr ? DType::kInt8 : DType::kFloat16, "the codes");
  kernels::NarrowRows rows{.dtype = codes.dtype(),
                           .codes = codes.bytes(),
                           .rows = codes.dim(0),
                           .width = row_width(codes)};
  if (scales == nullptr) return rows;
  rows.scales = scales->bytes();
  rows.divides = scales->dtype() == DType::kFloat32;
  if (!rows.divides) expect_dtype(*scales, DType::kBFloat16, "the scales");
  expect_shape(*scales, rows.divides ? Shape{rows.rows} : Shape{rows.rows, 2}, "the scales");
  return rows;
}

Precision read_storage(AttrReader& attrs, const std::string& name) {
  const auto word = attrs.get<std::string>(name, "exact");
  const std::optional<Precision> storage = parse_precision(word);
  FL_CHECK(storage, "\"{}\" is not a valid {}", word, name);
  return *storage;
}

bool is_in_range(const Tensor& values, Precision precision) {
  constexpr float kLargestHalf = 65504;
  return kernels::largest_magnitude(values.data<float>()) <=
         (precision == Precision::kInt8 ? kernels::kLargestInByteRows : kLargestHalf);
}

std::optional<std::string> why_table_gains_nothing(const Tensor& table) {
  if (table.dtype() != DType::kFloat32)
    return fmt::format("it is {}, and only float32 tables are narrowed", table.dtype());
  if (row_width(table) < kLeastNarrowedWidth)
    return fmt::format("its rows have fewer than {} numbers", kLeastNarrowedWidth);
  if (table.size() < kLeastNarrowedElements)
    return fmt::format("it has fewer than {} numbers", kLeastNarrowedElements);
  return std::nullopt;
}

std::optional<std::string> why_table_stays_wide(const Tensor& table, Precision precision) {
  if (std::optional<std::string> reason = why_table_gains_nothing(table)) return reason;
  if (!is_in_range(table, precision)) {
    const float largest = kernels::largest_magnitude(table.data<float>());
    if (!std::isfinite(largest)) return "it holds NaN or infinity";
    return fmt::format("it holds {}, which is too large for {}", largest, to_string(precision));
  }
  if (const std::optional<std::int64_t> column = find_integer_column(table))
    return fmt::format("column {} holds whole numbers, which must stay exact", *column);
  return describe_lost_column(table, precision);
}

void report_table(const Type& table, Precision storage, WeightPacker& packer) {
  const Tensor& held = table.constant;
  const bool is_narrow = storage != Precision::kExact;
  if (!held.defined() || held.rank() < 2 || !(is_narrow || is_floating(held.dtype()))) return;
  std::int64_t bytes = held.byte_size();
  if (storage == Precision::kInt8) bytes += held.dim(0) * sizeof(kernels::RowScale);
  const Precision asked = packer.table_precision();
  std::string reason;
  if (!is_narrow && asked != Precision::kExact &&
      size_of(held.dtype()) > (asked == Precision::kInt8 ? 1 : 2)) {
    reason = why_table_stays_wide(held, asked)
                 .value_or("another op needs it in float32, or it is read only by position");
  }
  packer.record_table(held, held.dtype(), bytes, std::move(reason));
}

}  // namespace fuseline::ops
