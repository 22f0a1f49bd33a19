#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "core/tensor_values.h"
#include "kernels/narrow_rows.h"
#include "kernels/retrieval.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

// A table in one of the three narrow forms, and its values by a plain loop.
struct RoundedTable {
  enum Form : std::uint8_t { kSteps, kDivisors, kHalves };

  RoundedTable(const Tensor& table, Form form)
      : form(form),
        codes(table.size()),
        scales(table.dim(0)),
        values(Tensor::zeros(DType::kFloat32, table.shape())) {
    const std::int64_t width = table.dim(1);
    round_to_bytes(table.data<float>(), width, codes.data(), scales.data());
    for (std::int64_t row = 0; row < table.dim(0); ++row) divisors.push_back(100.1F + row % 7);
    for (std::int64_t i = 0; i < table.size(); ++i) {
      const RowScale scale = scales[i / width];
      const auto code = static_cast<float>(codes[i]);
      halves.emplace_back(table.data<float>()[i]);
      values.mutable_data<float>()[i] =
          form == kHalves ? static_cast<float>(halves[i])
          : form == kDivisors
              ? code / divisors[i / width]
              : code * static_cast<float>(scale.step) + static_cast<float>(scale.offset);
    }
  }

  NarrowRows rows() const {
    NarrowRows rows{DType::kInt8,      codes.data(),  scales.data(),
                    form == kDivisors, values.dim(0), values.dim(1)};
    if (form == kDivisors) rows.scales = divisors.data();
    if (form == kHalves)
      rows = {DType::kFloat16, halves.data(), nullptr, false, rows.rows, rows.width};
    return rows;
  }

  Form form;
  std::vector<std::int8_t> codes;
  std::vector<RowScale> scales;
  std::vector<float> divisors;
  std::vector<Float16> halves;
  Tensor values;
};

constexpr RoundedTable::Form kNarrowForms[] = {RoundedTable::kSteps, RoundedTable::kDivisors,
                                               RoundedTable::kHalves};

TEST(NarrowRows, HaveLessErrorThanTheRangeOfEachRowIn255Steps) {
  std::mt19937 engine(3);  // NOLINT(bugprone-random-generator-seed): failures repeat.
  std::normal_distribution<float> normal;
  Tensor table = Tensor::uninitialized(DType::kFloat32, {500, 64});
  for (float& element : table.mutable_data<float>()) element = normal(engine);
  const RoundedTable rounded(table, RoundedTable::kSteps);
  double ours = 0;
  double plain = 0;
  for (std::int64_t i = 0; i < table.size(); ++i) {
    const auto [low, high] = std::ranges::minmax(table.data<float>().subspan(i / 64 * 64, 64));
    const double step = (high - low) / 255;
    const double value = table.data<float>()[i];
    plain += std::pow(low + step * std::round((value - low) / step) - value, 2);
    ours += std::pow(rounded.values.data<float>()[i] - value, 2);
  }
  EXPECT_LT(ours, plain);
}

TEST(NarrowRows, RoundAlikeOnEveryTargetAndKeepZeros) {
  for (const std::int64_t width : {1, 8, 13, 64, 71}) {
    // Rows of zeros, of one number, far from zero, huge and tiny, and then ordinary ones.
    const std::vector<std::pair<float, float>> kinds{{0, 0},     {0, 0.3F},   {0.01F, 5},
                                                     {1e30F, 0}, {1e-30F, 0}, {1, 0}};
    Tensor table = random_matrix(40, width);
    for (std::int64_t i = 0; i < table.size(); ++i) {
      const auto [factor, shift] = kinds[std::min<std::size_t>(i / width, kinds.size() - 1)];
      table.mutable_data<float>()[i] = table.data<float>()[i] * factor + shift;
    }
    const RoundedTable first(table, RoundedTable::kSteps);
    for (std::int64_t i = 0; i < table.size(); ++i) {
      const auto [factor, shift] = kinds[std::min<std::size_t>(i / width, kinds.size() - 1)];
      ASSERT_NEAR(first.values.data<float>()[i], table.data<float>()[i],
                  factor / 100 + shift / 10000);
    }
    test::for_each_simd_target([&] {
      EXPECT_TRUE(identical(RoundedTable(table, RoundedTable::kSteps).values, first.values));
    });
  }
}

TEST(NarrowRows, FindTheLargestMagnitude) {
  test::for_each_simd_target([] {
    std::vector<float> values(37, 1);
    values[35] = -3;
    EXPECT_EQ(largest_magnitude(values), 3);
    values[2] = -std::numeric_limits<float>::quiet_NaN();
    EXPECT_TRUE(std::isnan(largest_magnitude(values)));
  });
}

TEST(NarrowRows, AreWidenedAndPooledAsByAPlainLoop) {
  const std::vector<std::int64_t> ids{4, 0, 0, 2, 1, 3, 4};
  const std::vector<std::int64_t> limits{0, 1, 7};
  const std::vector<float> weights{2, 1, -1, 0.5F, 3, 0, 0.25F};
  for (std::int64_t width = 1; width <= 290; width += width < 70 ? 1 : 11) {
    for (const RoundedTable::Form form : kNarrowForms) {
      SCOPED_TRACE(fmt::format("width {}, form {}", width, static_cast<int>(form)));
      const RoundedTable table(random_matrix(5, width), form);
      Tensor rows = Tensor::zeros(DType::kFloat32, {7, width});
      Tensor means = Tensor::zeros(DType::kFloat32, {3, width});
      for (std::int64_t i = 0; i < rows.size(); ++i) {
        const std::int64_t entry = i / width;
        const float value = table.values.data<float>()[ids[entry] * width + i % width];
        rows.mutable_data<float>()[i] = value;
        means.mutable_data<float>()[(entry == 0 ? 1 : 2) * width + i % width] +=
            value * weights[entry] / (entry == 0 ? 2 : 3.75F);
      }
      test::for_each_simd_target([&] {
        Tensor found = Tensor::zeros(DType::kFloat32, rows.shape());
        table.rows().widen(ids, found.mutable_data<float>().data());
        EXPECT_TRUE(identical(found, rows));

        BagColumn column = table.rows().column();
        column.ids = ids.data();
        column.limits = limits.data();
        column.weights = weights.data();
        column.divisor = BagDivisor::kWeightSum;
        column.out = found.mutable_bytes();
        column.out_stride = width;
        ASSERT_FALSE(pool_bags({&column, 1}, 0, 3));
        EXPECT_TRUE(test::close(found.view(0, means.shape()), means));
      });
    }
  }
}

// Bags of aligned rows take loops of their own, unless they are near the end of the ids.
TEST(NarrowRows, PoolTheSameWhereverTheBagIs) {
  constexpr std::int64_t kBags = 12;
  constexpr std::int64_t kWidth = 64;
  const RoundedTable table(random_matrix(5, kWidth), RoundedTable::kSteps);
  Tensor aligned = Tensor::zeros(DType::kInt8, {5, kWidth});
  std::ranges::copy(table.codes, aligned.mutable_data<std::int8_t>().begin());
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> limits;
  std::vector<float> weights;
  for (std::int64_t bag = 0; bag < kBags; ++bag) {
    ids.insert(ids.end(), {4, 0, 2, 1, 3});
    weights.insert(weights.end(), {2, 1, -1, 0.5F, 3});
    limits.push_back(std::ssize(ids));
  }
  for (const bool is_weighted : {false, true}) {
    test::for_each_simd_target([&] {
      Tensor found = Tensor::zeros(DType::kFloat32, {kBags, kWidth});
      BagColumn column = table.rows().column();
      column.table = reinterpret_cast<std::uintptr_t>(aligned.bytes());
      column.ids = ids.data();
      column.limits = limits.data();
      column.weights = is_weighted ? weights.data() : nullptr;
      column.out = found.mutable_bytes();
      column.out_stride = kWidth;
      ASSERT_FALSE(pool_bags({&column, 1}, 0, kBags));
      const Tensor last = found.view((kBags - 1) * kWidth, {kWidth});
      for (std::int64_t bag = 0; bag < kBags; ++bag)
        EXPECT_TRUE(identical(found.view(bag * kWidth, {kWidth}), last));
    });
  }
}

// Each query's scores in the order of the items.
Tensor all_scores(const Tensor& queries, const NarrowRows& items, const Tensor& bias) {
  Tensor ranked = Tensor::zeros(DType::kFloat32, {queries.dim(0), items.rows});
  std::vector<std::int64_t> positions(ranked.size());
  ThreadPool pool(2);
  retrieve(Context({.threads = &pool}),
           {view_of(queries), bias.size() > 1 ? bias.data<float>().data() : nullptr, items.rows,
            ranked.mutable_data<float>().data(), positions.data()},
           items);
  Tensor scores = ranked.clone();
  for (std::int64_t i = 0; i < ranked.size(); ++i)
    scores.mutable_data<float>()[i - i % items.rows + positions[i]] = ranked.data<float>()[i];
  return scores;
}

TEST(NarrowRetrieval, ScoresAsAPlainLoopDoes) {
  for (const auto& [count, width] :
       {std::pair{1, 9}, {3, 32}, {101, 45}, {1100, 17}, {37, 600}, {22, 64}, {7, 128}}) {
    const Tensor bias = width % 2 == 1 ? random_matrix(1, count + 1).view(0, {count})
                                       : Tensor::zeros(DType::kFloat32, {1});
    if (count == 1) Tensor(bias).mutable_data<float>()[0] = 0;
    for (const std::int64_t batch : {1, 4, 5, 27}) {
      const Tensor queries = random_matrix(batch, width);
      for (const RoundedTable::Form form : {RoundedTable::kSteps, RoundedTable::kHalves}) {
        SCOPED_TRACE(
            fmt::format("{} of {}x{}, form {}", batch, count, width, static_cast<int>(form)));
        const RoundedTable index(random_matrix(count, width), form);
        const Tensor plain =
            plain_product(view_of(queries), view_of(index.values).transposed(), bias);
        test::for_each_simd_target([&] {
          EXPECT_TRUE(test::close(all_scores(queries, index.rows(), bias), plain, 1e-4, 1e-3));
        });
      }
    }
  }
}

TEST(NarrowRetrieval, GivesAQueryTheSameBitsInAnyBatch) {
  const RoundedTable index(random_matrix(50, 70), RoundedTable::kSteps);
  const Tensor bias = random_matrix(1, 50);
  Tensor queries = random_matrix(99, 70);
  queries.mutable_data<float>()[70] = std::numeric_limits<float>::quiet_NaN();
  test::for_each_simd_target([&] {
    const Tensor together = all_scores(queries, index.rows(), bias);
    EXPECT_TRUE(std::isnan(together.data<float>()[50]));
    for (const std::int64_t query : {0, 20, 98}) {
      EXPECT_TRUE(identical(all_scores(queries.view(query * 70, {1, 70}), index.rows(), bias),
                            together.view(query * 50, {1, 50})));
    }
  });
}

TEST(NarrowRetrieval, NeverSaturates) {
  for (const std::int64_t width : {512, 513, 1 << 16}) {
    const std::vector<std::int8_t> codes(2 * width, -128);
    const std::vector<RowScale> scales(2, {BFloat16(0), BFloat16(1)});
    const NarrowRows index{DType::kInt8, codes.data(), scales.data(), false, 2, width};
    for (const std::int64_t batch : {1, 5}) {
      const Tensor queries =
          from_doubles(DType::kFloat32, {batch, width}, std::vector<double>(batch * width, -1));
      test::for_each_simd_target([&] {
        const Tensor scores = all_scores(queries, index, Tensor::scalar(0.0F));
        for (const float score : scores.data<float>())
          EXPECT_NEAR(score, 128.0 * width, width / 1e4);
      });
    }
  }
}

}  // namespace
}  // namespace fuseline::kernels
