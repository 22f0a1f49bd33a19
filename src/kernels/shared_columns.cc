#include "kernels/shared_columns.h"

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

namespace fuseline::kernels {
namespace {

// A run of shared columns splits the product, whose sums then go through memory once more. That
// takes about as long as this many terms.
constexpr std::int64_t kTermsForSplit = 16;
// Comparing an element of a takes about as long as this many multiply-adds.
constexpr std::int64_t kComparisonCost = 6;
// The shared row reads its part of b alone, and so takes as long as several rows of a batch.
constexpr std::int64_t kLeastRows = 12;
// Multiply-adds that repay the allocations and the further calls.
constexpr std::int64_t kLeastSaving = 1 << 16;

struct ColumnRun {
  std::int64_t first;
  std::int64_t count;
};
using ColumnRuns = std::vector<ColumnRun>;

void note_differences(const float* a, const float* b, std::span<std::uint32_t> differences) {
  for (std::size_t i = 0; i < differences.size(); ++i) {
    differences[i] |= std::bit_cast<std::uint32_t>(a[i]) ^ std::bit_cast<std::uint32_t>(b[i]);
  }
}

// Appends the parts of `run` that have no difference, and are long enough to split at.
void add_equal_runs(ColumnRun run, std::span<const std::uint32_t> differences, ColumnRuns& runs) {
  const std::int64_t end = run.first + run.count;
  for (std::int64_t i = run.first, start = i; i <= end; ++i) {
    if (i < end && differences[i] == 0) continue;
    if (i - start > kTermsForSplit) runs.push_back({start, i - start});
    start = i + 1;
  }
}

// Most batches are given up after one row. One column is always left over, to carry the epilogue.
ColumnRuns shared_runs(const Product& product, std::int64_t depth, std::int64_t columns) {
  Tensor memory = Tensor::zeros(DType::kUInt32, {depth});
  const std::span<std::uint32_t> differences = memory.mutable_data<std::uint32_t>();
  ColumnRuns runs{{0, depth}};
  for (std::int64_t first = 1; first < product.rows; first *= 2) {
    for (std::int64_t row = first; row < std::min(2 * first, product.rows); ++row) {
      for (const ColumnRun run : runs) {
        note_differences(product.a[0] + run.first, product.a[row] + run.first,
                         differences.subspan(run.first, run.count));
      }
    }
    ColumnRuns narrower;
    for (const ColumnRun run : runs) add_equal_runs(run, differences, narrower);
    runs = std::move(narrower);
    std::int64_t saving = 0;
    for (const ColumnRun run : runs) {
      saving += (run.count - kTermsForSplit) * columns - run.count * kComparisonCost;
    }
    if (saving * product.rows < kLeastSaving) return {};
  }
  if (runs.front().count == depth) --runs.front().count;
  return runs;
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

}  // namespace

bool may_share_columns(std::int64_t depth, std::int64_t columns) {
  return depth >= 2 * kTermsForSplit && columns >= 4 * kComparisonCost;
}

void multiply_sharing_columns(const Context& context, const Product& product,
                              const PackedWeights& b) {
  const ConstRows bias = product.epilogue.bias;
  const bool is_eligible = product.rows >= kLeastRows && product.a_column_stride == 1 &&
                           (bias.data == nullptr || bias.stride == 0) &&
                           may_share_columns(b.depth(), b.columns());
  const ColumnRuns shared =
      is_eligible ? shared_runs(product, b.depth(), b.columns()) : ColumnRuns();
  if (shared.empty()) return multiply(context, product, b);

  Tensor memory = context.allocate(DType::kFloat32, {b.columns()});
  const MutableRows share{memory.mutable_data<float>().data(), b.columns()};
  multiply_runs(context,
                {.rows = 1,
                 .a = product.a,
                 .b_index = product.b_index,
                 .epilogue = {.scale = product.epilogue.scale, .bias = bias},
                 .c = share},
                b, shared);
  Product rest = product;
  rest.epilogue.bias = {share.data, 0};
  multiply_runs(context, rest, b, runs_between(shared, b.depth()));
}

}  // namespace fuseline::kernels
