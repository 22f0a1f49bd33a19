#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/tensor_values.h"
#include "kernels/ranking.h"
#include "kernels/retrieval.h"
#include "kernels/shortlist.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

using Positions = std::vector<std::int64_t>;
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinite = std::numeric_limits<float>::infinity();

// Sums of products of these are exact, and often tie.
Tensor small_integers(std::int64_t rows, std::int64_t columns) {
  Tensor matrix = random_matrix(rows, columns);
  for (float& element : matrix.mutable_data<float>()) element = std::round(3 * element);
  return matrix;
}

Positions plain_top_k(std::span<const float> scores, std::int64_t k) {
  Positions order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
    return scores[a] > scores[b] || (std::isnan(scores[b]) && !std::isnan(scores[a]));
  });
  order.resize(k);
  return order;
}

struct Retrieved {
  Tensor scores;
  Positions positions;
};

Retrieved retrieved(const Tensor& queries, const Tensor& items, const float* bias, std::int64_t k,
                    bool is_packed, int threads) {
  Retrieved found{Tensor::zeros(DType::kFloat32, {queries.dim(0), k}),
                  Positions(queries.dim(0) * k)};
  const Retrieval retrieval{view_of(queries), bias, k, found.scores.mutable_data<float>().data(),
                            found.positions.data()};
  ThreadPool pool(threads);
  const Context context({.threads = &pool});
  if (is_packed) {
    retrieve(context, retrieval, PackedWeights(view_of(items).transposed()));
  } else {
    retrieve(context, retrieval, view_of(items));
  }
  return found;
}

void expect_plain_retrieval(const Tensor& queries, const Tensor& items, std::int64_t k) {
  SCOPED_TRACE(fmt::format("top {} of {} for {}", k, items.shape(), queries.shape()));
  const std::int64_t count = items.dim(0);
  const bool has_bias = k % 2 == 1;
  const Tensor bias = has_bias ? small_integers(1, count) : Tensor::zeros(DType::kFloat32, {1});
  const Tensor all = plain_product(view_of(queries), view_of(items).transposed(), bias);
  Positions positions;
  std::vector<float> scores;
  for (std::int64_t query = 0; query < queries.dim(0); ++query) {
    const std::span<const float> row = all.data<float>().subspan(query * count, count);
    for (const std::int64_t position : plain_top_k(row, k)) {
      positions.push_back(position);
      scores.push_back(row[position]);
    }
  }
  test::for_each_simd_target([&] {
    for (const bool is_packed : {false, true}) {
      const Retrieved found = retrieved(
          queries, items, has_bias ? bias.data<float>().data() : nullptr, k, is_packed, 3);
      EXPECT_EQ(found.positions, positions);
      EXPECT_TRUE(
          test::close(found.scores, Tensor::from<float>(scores, {queries.dim(0), k}), 0, 0));
    }
  });
}

TEST(Retrieval, MatchesAPlainSortWithTies) {
  for (const std::int64_t queries : {1, 3, 5, 17}) {
    for (const std::int64_t items : {1, 3, 97, 600}) {
      for (const std::int64_t k : {std::int64_t{1}, (items + 9) / 10, items}) {
        expect_plain_retrieval(small_integers(queries, 19), small_integers(items, 19), k);
      }
    }
  }
  expect_plain_retrieval(small_integers(99, 2), small_integers(300, 2), 7);
  expect_plain_retrieval(small_integers(4, 600), small_integers(50, 600), 7);
  expect_plain_retrieval(small_integers(2, 0), small_integers(9, 0), 4);
  expect_plain_retrieval(small_integers(8, 64), small_integers(20000, 64), 10);
}

TEST(Retrieval, PutsNanLast) {
  Tensor queries = small_integers(5, 4);
  queries.mutable_data<float>()[5] = kNotANumber;
  Tensor items = small_integers(200, 4);
  for (const int item : {0, 7, 150}) items.mutable_data<float>()[item * 4] = kNotANumber;
  items.mutable_data<float>()[41] = -kInfinite;
  for (const std::int64_t k : {4, 199}) expect_plain_retrieval(queries, items, k);
}

TEST(Retrieval, GivesTheSameBitsOnAnyNumberOfThreads) {
  const Tensor items = random_matrix(30000, 32);
  for (const std::int64_t count : {1, 9}) {
    const Tensor queries = random_matrix(count, 32);
    for (const bool is_packed : {false, true}) {
      const Retrieved alone = retrieved(queries, items, nullptr, 20, is_packed, 1);
      const Retrieved shared = retrieved(queries, items, nullptr, 20, is_packed, 4);
      EXPECT_EQ(shared.positions, alone.positions);
      EXPECT_TRUE(identical(shared.scores, alone.scores));
    }
  }
}

TEST(Shortlist, RanksZerosInfinitiesAndRisingScores) {
  std::vector<float> rising(700);
  std::iota(rising.begin(), rising.end(), -300.0F);
  const std::vector<float> odd{-0.0F, kNotANumber, -kInfinite, 0, kInfinite, -0.0F, -kInfinite};
  for (const std::vector<float>& scores : {rising, odd}) {
    for (std::int64_t k = 1; k <= 7; ++k) {
      test::for_each_simd_target([&] {
        std::vector<Entrant> room(Shortlist::room_for(k, std::ssize(scores)));
        Positions found(k);
        rank_scores(scores, k, room, found.data());
        EXPECT_EQ(found, plain_top_k(scores, k));
      });
    }
  }
}

void expect_plain_extremes(Extreme extreme, std::int64_t rows, std::int64_t columns) {
  Tensor x = small_integers(3 * rows, columns);
  const std::span<float> all = x.mutable_data<float>();
  for (std::size_t i = 0; i < all.size(); i += 7) all[i] = kNotANumber;
  const float sign = extreme == Extreme::kLargest ? 1 : -1;
  Positions expected(3 * columns);
  for (std::int64_t i = 0; i < 3 * columns; ++i) {
    float best = -kInfinite;
    for (std::int64_t row = 0; row < rows; ++row) {
      const float value = sign * all[(i / columns * rows + row) * columns + i % columns];
      if (value > best) expected[i] = row;
      best = std::max(best, value);
    }
  }
  test::for_each_simd_target([&] {
    Positions found(3 * columns);
    locate_extremes(extreme, all.data(), 3, rows, columns, found.data());
    EXPECT_EQ(found, expected);
  });
}

TEST(Extremes, MatchAPlainLoop) {
  for (const std::int64_t rows : {1, 5, 16, 37, 100}) {
    for (const std::int64_t columns : {1, 2, 8, 21}) {
      expect_plain_extremes(Extreme::kLargest, rows, columns);
      expect_plain_extremes(Extreme::kSmallest, rows, columns);
    }
  }
}

}  // namespace
}  // namespace fuseline::kernels
