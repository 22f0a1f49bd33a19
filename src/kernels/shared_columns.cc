#include "kernels/shared_columns.h"

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

namespace fuseline::kernels {
namespace {

// Costs, in the time of one multiply-add.
constexpr std::int64_t kComparisonCost = 6;  // For an element of a.
constexpr std::int64_t kCopyCost = 10;       // For an element of a or of b,
constexpr std::int64_t kRunCost = 250;       // and for starting to copy a run of them.
// A run of shared columns may split the product, whose sums then go through memory once more. That
// takes about as long as this many terms.
constexpr std::int64_t kTermsForSplit = 16;
// The shared row reads its part of b alone, and so takes as long as several rows of a batch.
constexpr std::int64_t kLeastRows = 12;
// With fewer sums than this, looking at each column would show in the time of a product.
constexpr std::int64_t kLeastSums = 2048;
// Multiply-adds that repay the allocations and the further calls.
constexpr std::int64_t kLeastSaving = 1 << 16;

struct ColumnRun {
  std::int64_t first;
  std::int64_t count;
};
using ColumnRuns = std::vector<ColumnRun>;

struct Sharing {
  ColumnRuns runs{};
  // Whether the other columns are copied side by side, and not multiplied run by run.
  bool gathers = false;
  std::int64_t saving = 0;
};

void note_differences(const float* a, const float* b, std::span<std::uint32_t> differences) {
  for (std::size_t i = 0; i < differences.size(); ++i) {
    differences[i] |= std::bit_cast<std::uint32_t>(a[i]) ^ std::bit_cast<std::uint32_t>(b[i]);
  }
}

// The better way to leave out the columns that have no difference.
Sharing best_sharing(std::span<const std::uint32_t> differences, std::int64_t rows,
                     std::int64_t columns) {
  const std::int64_t depth = std::ssize(differences);
  Sharing split;
  Sharing gathered{.gathers = true, .saving = -depth * (rows + columns) * kCopyCost};
  for (std::int64_t i = 0, start = 0; i <= depth; ++i) {
    if (i < depth && differences[i] == 0) continue;
    const ColumnRun run{start, i - start};
    start = i + 1;
    if (run.count == 0) continue;
    const std::int64_t gain = run.count * (columns - kComparisonCost);
    if (gain > kTermsForSplit * columns) {
      split.runs.push_back(run);
      split.saving += rows * (gain - kTermsForSplit * columns);
    }
    if (gain > kRunCost) {
      gathered.runs.push_back(run);
      gathered.saving += rows * (gain - kRunCost) + run.count * (rows + columns) * kCopyCost;
    }
  }
  const bool gathers = gathered.saving > split.saving && !outgrows_core(depth, columns);
  return std::move(gathers ? gathered : split);
}

// Most batches are given up after one row. One column is always left over, to carry the epilogue.
Sharing find_sharing(const Product& product, std::int64_t depth, std::int64_t columns) {
  Tensor memory = Tensor::zeros(DType::kUInt32, {depth});
  const std::span<std::uint32_t> differences = memory.mutable_data<std::uint32_t>();
  Sharing sharing;
  std::int64_t begin = 0;
  std::int64_t end = depth;
  for (std::int64_t first = 1; first < product.rows; first *= 2) {
    for (std::int64_t row = first; row < std::min(2 * first, product.rows); ++row) {
      note_differences(product.a[0] + begin, product.a[row] + begin,
                       differences.subspan(begin, end - begin));
    }
    sharing = best_sharing(differences, product.rows, columns);
    if (sharing.saving < kLeastSaving) return {};
    begin = sharing.runs.front().first;
    end = sharing.runs.back().first + sharing.runs.back().count;
    std::ranges::fill(differences.first(begin), 1);
    std::ranges::fill(differences.subspan(end), 1);
  }
  if (sharing.runs.front().count == depth) --sharing.runs.front().count;
  return sharing;
}

ColumnRuns runs_between(const ColumnRuns& runs, std::int64_t depth) {
  ColumnRuns others;
  std::int64_t first = 0;
  for (const ColumnRun run : runs) {
    if (run.first > first) others.push_back({first, run.first - first});
    first = run.first + run.count;
  }
  if (first < depth) others.push_back({first, depth - first});
  return others;
}

// The product over these runs of terms alone. Each run's sums are the next one's bias.
void multiply_runs(const Context& context, const Product& product, const PackedWeights& b,
                   const ColumnRuns& runs) {
  // Under a scale, the bias may not be where the result goes.
  Tensor spare;
  MutableRows other = product.c;
  if (product.epilogue.scale != nullptr && runs.size() > 1) {
    spare = context.allocate(DType::kFloat32, {product.rows, b.columns()});
    other = {spare.mutable_data<float>().data(), b.columns()};
  }
  ConstRows bias = product.epilogue.bias;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::size_t left = runs.size() - 1 - i;
    Product part = product;
    part.a = product.a.from(0, runs[i].first);
    part.first_term = runs[i].first;
    part.terms = runs[i].count;
    if (left > 0) part.epilogue = {.scale = product.epilogue.scale};
    if (left % 2 == 1) part.c = other;
    part.epilogue.bias = bias;
    multiply(context, part, b);
    bias = part.c;
  }
}

// The same as one product, over copies of those columns of a and rows of b.
void multiply_gathered_runs(const Context& context, Product product, const PackedWeights& b,
                            const ColumnRuns& runs) {
  PackedLayout layout = b.layout();
  layout.depth = 0;
  for (const ColumnRun run : runs) layout.depth += run.count;
  Tensor bytes = context.allocate(DType::kUInt8, {layout.byte_size()});
  std::byte* next = bytes.mutable_bytes();
  const std::int64_t row_bytes = layout.panel_width * weight_bytes(layout.format);
  for (std::int64_t column = 0; column < layout.columns; column += layout.panel_width) {
    const auto* panel = static_cast<const std::byte*>(b.panel_row(product.b_index, column, 0));
    for (const ColumnRun run : runs) {
      next = std::copy_n(panel + run.first * row_bytes, run.count * row_bytes, next);
    }
  }
  Tensor a = context.allocate(DType::kFloat32, {product.rows, layout.depth});
  float* to = a.mutable_data<float>().data();
  for (std::int64_t row = 0; row < product.rows; ++row) {
    for (const ColumnRun run : runs) to = std::copy_n(product.a[row] + run.first, run.count, to);
  }
  product.a = {a.data<float>().data(), layout.depth};
  product.b_index = 0;
  multiply(context, product, PackedWeights(layout, 1, std::move(bytes)));
}

}  // namespace

bool may_share_columns(std::int64_t depth, std::int64_t columns) {
  return depth >= 2 * kTermsForSplit && columns >= 4 * kComparisonCost;
}

void multiply_sharing_columns(const Context& context, const Product& product,
                              const PackedWeights& b) {
  const ConstRows bias = product.epilogue.bias;
  // In kInt8 the runs would have levels of their own, and a row's answer would depend on its batch.
  const bool is_eligible =
      b.format() != WeightFormat::kInt8 && product.rows >= kLeastRows &&
      product.rows * b.columns() >= kLeastSums && product.a_column_stride == 1 &&
      (bias.data == nullptr || bias.stride == 0) && may_share_columns(b.depth(), b.columns());
  const Sharing shared = is_eligible ? find_sharing(product, b.depth(), b.columns()) : Sharing();
  if (shared.runs.empty()) return multiply(context, product, b);

  Tensor memory = context.allocate(DType::kFloat32, {b.columns()});
  const MutableRows share{memory.mutable_data<float>().data(), b.columns()};
  multiply_runs(context,
                {.rows = 1,
                 .a = product.a,
                 .b_index = product.b_index,
                 .epilogue = {.scale = product.epilogue.scale, .bias = bias},
                 .c = share},
                b, shared.runs);
  Product rest = product;
  rest.epilogue.bias = {share.data, 0};
  const ColumnRuns others = runs_between(shared.runs, b.depth());
  if (shared.gathers) return multiply_gathered_runs(context, rest, b, others);
  multiply_runs(context, rest, b, others);
}

}  // namespace fuseline::kernels
