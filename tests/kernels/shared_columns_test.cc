#include <algorithm>
#include <random>
#include <vector>

#include "kernels/shared_columns.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

constexpr std::int64_t kCandidates = 50;
constexpr std::int64_t kInputs = 600;
constexpr std::int64_t kUnits = 150;

using SharedRanges = std::vector<std::pair<int, int>>;

// relu(a b * scale + bias) + residual, where the columns of a in `shared` have equal rows.
::testing::AssertionResult matches_plain_loops(const SharedRanges& shared, bool has_scale,
                                               std::mt19937& random) {
  const auto draw = [&](std::int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
    return values;
  };
  std::vector<float> a = draw(kCandidates * kInputs);
  const std::vector<float> b = draw(kInputs * kUnits);
  const std::vector<float> scale = draw(kUnits);
  const std::vector<float> bias = draw(kUnits);
  const std::vector<float> residual = draw(kCandidates * kUnits);
  for (std::int64_t row = 1; row < kCandidates; ++row) {
    for (const auto& [first, last] : shared) {
      std::copy(a.begin() + first, a.begin() + last, a.begin() + row * kInputs + first);
    }
  }
  // Only the last row shows that this column is not shared.
  if (shared.size() > 1) a[(kCandidates - 1) * kInputs + 30] += 1;

  Tensor wanted = Tensor::uninitialized(DType::kFloat32, {kCandidates, kUnits});
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    const std::int64_t unit = i % kUnits;
    double sum = 0;
    for (std::int64_t k = 0; k < kInputs; ++k) {
      sum += double{a[i / kUnits * kInputs + k]} * b[k * kUnits + unit];
    }
    sum = sum * (has_scale ? scale[unit] : 1) + bias[unit];
    wanted.mutable_data<float>()[i] = static_cast<float>(std::max(sum, 0.0) + residual[i]);
  }
  Tensor found = Tensor::uninitialized(DType::kFloat32, {kCandidates, kUnits});
  multiply_sharing_columns(Context(),
                           {.rows = kCandidates,
                            .a = {a.data(), kInputs},
                            .epilogue = {.scale = has_scale ? scale.data() : nullptr,
                                         .bias = {bias.data(), 0},
                                         .activation = Activation::kRelu,
                                         .residual = {residual.data(), kUnits}},
                            .c = {found.mutable_data<float>().data(), kUnits}},
                           PackedWeights(MatrixView::row_major(b.data(), kInputs, kUnits)));
  return test::close(found, wanted, 1e-4, 1e-4);
}

TEST(SharedColumns, GiveTheProductWhereverTheyLie) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  SharedRanges interleaved;
  for (int first = 0; first < kInputs; first += 20) interleaved.emplace_back(first, first + 16);
  const std::vector<SharedRanges> layouts{
      {},         interleaved,      {{0, kInputs}},
      {{0, 300}}, {{550, kInputs}}, {{5, 100}, {110, 118}, {200, 290}, {291, 580}}};
  test::for_each_simd_target([&] {
    for (const SharedRanges& shared : layouts) {
      EXPECT_TRUE(matches_plain_loops(shared, false, random));
      EXPECT_TRUE(matches_plain_loops(shared, true, random));
    }
  });
}

}  // namespace
}  // namespace fuseline::kernels
