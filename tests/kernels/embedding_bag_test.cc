#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "core/visit.h"
#include "kernels/embedding_bag.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

constexpr std::int64_t kTableRows = 11;
constexpr std::int64_t kPadding = 3;  // Between output rows, where nothing may be written.
constexpr float kBefore = 7;

template <typename T>
struct Problem {
  using Sum = Widened<T>;

  explicit Problem(std::int64_t width) : width(width) {
    std::mt19937 random(width);
    std::uniform_real_distribution<float> value(-1, 1);
    for (std::int64_t i = 0; i < kTableRows * width; ++i) table.push_back(T(value(random)));
    for (std::int64_t e = 0; e < limits.back(); ++e) {
      ids.push_back(random() % kTableRows);
      weights.push_back(value(random) + 1.5F);
    }
    out.assign(limits.size() * (width + kPadding), kBefore);
  }

  BagColumn column() {
    return {.table = reinterpret_cast<std::uintptr_t>(table.data()),
            .row_bytes = width * static_cast<std::int64_t>(sizeof(T)),
            .table_rows = kTableRows,
            .width = width,
            .ids = ids.data(),
            .limits = limits.data(),
            .out = out.data(),
            .out_stride = width + kPadding,
            .table_dtype = kDTypeOf<T>};
  }

  double plain_loop(const BagColumn& options, std::size_t bag, std::int64_t i) const {
    if (i >= width) return kBefore;
    double sum = 0;
    double total = 0;
    const auto limit = [&](std::size_t b) -> std::int64_t {
      return options.limits != nullptr ? limits[b] : b + 1;
    };
    for (std::int64_t e = bag == 0 ? 0 : limit(bag - 1); e < limit(bag); ++e) {
      const double weight = options.weights != nullptr ? weights[e] : 1;
      sum += weight * static_cast<Sum>(table[ids[e] * width + i]);
      total += options.divisor == BagDivisor::kWeightNorm ? weight * weight : weight;
    }
    if (options.divisor == BagDivisor::kWeightNorm) total = std::sqrt(total);
    if (options.divisor != BagDivisor::kOne && total != 0) sum /= total;
    return sum + (options.accumulate ? kBefore : 0);
  }

  std::int64_t width;
  std::vector<std::int64_t> limits{0, 1, 4, 4, 27, 29, 29};
  std::vector<T> table;
  std::vector<std::int64_t> ids;
  std::vector<Sum> weights;
  std::vector<Sum> out;
};

template <typename T>
void expect_plain_loop_answers() {
  for (std::int64_t width = 1; width <= 290; width += width < 80 ? 1 : 7) {
    for (int variant = 0; variant < 6; ++variant) {
      Problem<T> problem(width);
      BagColumn column = problem.column();
      column.divisor = static_cast<BagDivisor>((width + variant) % 3);
      column.weights = variant < 2 ? problem.weights.data() : nullptr;
      column.accumulate = variant % 2 == 0;
      if (variant >= 4) column.limits = nullptr;
      ASSERT_FALSE(pool_bags({&column, 1}, 0, 3));
      ASSERT_FALSE(pool_bags({&column, 1}, 3, std::ssize(problem.limits)));
      double worst = 0;
      for (std::size_t i = 0; i < problem.out.size(); ++i) {
        const double expected =
            problem.plain_loop(column, i / column.out_stride, i % column.out_stride);
        const double error = std::abs(problem.out[i] - expected);
        if (!(error <= worst)) worst = std::isnan(error) ? 1 : error;
      }
      ASSERT_LT(worst, sizeof(T) == 8 ? 1e-13 : 1e-5)
          << "width " << width << ", variant " << variant;
    }
  }
}

TEST(EmbeddingBag, AgreesWithAPlainLoopAtEveryWidth) {
  test::for_each_simd_target([] {
    expect_plain_loop_answers<float>();
    expect_plain_loop_answers<double>();
    expect_plain_loop_answers<Float16>();
    expect_plain_loop_answers<BFloat16>();
  });
}

TEST(EmbeddingBag, ReportsTheColumnAndTheIdThatIsOutOfRange) {
  test::for_each_simd_target([] {
    for (const std::int64_t id : {std::int64_t{-1}, kTableRows, std::int64_t{1} << 62}) {
      Problem<float> good(8);
      Problem<float> bad(5);
      bad.ids[20] = id;
      const std::vector columns{good.column(), bad.column()};
      const auto found = pool_bags(columns, 0, 7);
      ASSERT_TRUE(found);
      EXPECT_EQ(found->column, 1);
      EXPECT_EQ(found->id, id);

      BagColumn one_id_each = bad.column();
      one_id_each.limits = nullptr;
      bad.ids[6] = id;
      EXPECT_FALSE(pool_bags({&one_id_each, 1}, 0, 6));
      EXPECT_TRUE(pool_bags({&one_id_each, 1}, 0, 7));
    }
  });
}

TEST(EmbeddingBag, ReachesRowsPast32Bits) {
  test::for_each_simd_target([] {
    // The real rows are the end of a table that is said to start 2^33 rows earlier.
    constexpr std::int64_t kSkipped = std::int64_t{1} << 33;
    Problem<float> problem(16);
    BagColumn column = problem.column();
    const double expected = problem.plain_loop(column, 1, 15);
    problem.ids[0] += kSkipped;
    column.table -= kSkipped * column.row_bytes;
    column.table_rows += kSkipped;
    ASSERT_FALSE(pool_bags({&column, 1}, 1, 2));
    EXPECT_EQ(problem.out[column.out_stride + 15], expected);
  });
}

TEST(EmbeddingBag, TreatsEmptyBagsAndZeroWeightsAsAsked) {
  test::for_each_simd_target([] {
    Problem<float> problem(19);
    problem.weights[0] = 0;
    const std::vector<float> empty_row(19, 3);
    BagColumn column = problem.column();
    column.weights = problem.weights.data();
    column.empty_row = empty_row.data();
    column.divisor = BagDivisor::kWeightSum;
    pool_bags({&column, 1}, 0, 2);
    EXPECT_EQ(problem.out[18], 3);
    EXPECT_EQ(problem.out[column.out_stride + 18], 0);
    column.divide_no_nan = false;
    pool_bags({&column, 1}, 0, 2);
    EXPECT_TRUE(std::isnan(problem.out[column.out_stride + 18]));
  });
}

TEST(EmbeddingBag, KeepsTheInfinitiesOfAFloat16Table) {
  test::for_each_simd_target([] {
    Problem<Float16> problem(16);
    problem.table[problem.ids[0] * 16] = Float16(-std::numeric_limits<float>::infinity());
    const BagColumn column = problem.column();
    pool_bags({&column, 1}, 1, 2);
    EXPECT_EQ(problem.out[column.out_stride], -std::numeric_limits<float>::infinity());
  });
}

}  // namespace
}  // namespace fuseline::kernels
