#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/tensor_values.h"
#include "kernels/attention.h"
#include "plain_matrices.h"
#include "support/checks.h"

namespace fuseline::kernels {
namespace {

using Kind = ScoreStep::Kind;
using Rule = bool (*)(std::int64_t example, std::int64_t query, std::int64_t key);

constexpr std::int64_t kExamples = 3;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// The first example has no keys, and the others have some.
bool is_real(std::int64_t example, std::int64_t /*query*/, std::int64_t key) {
  return key < 5 * example;
}
bool is_asked(std::int64_t example, std::int64_t query, std::int64_t /*key*/) {
  return query < 5 * example;
}
bool is_past(std::int64_t /*example*/, std::int64_t query, std::int64_t key) {
  return key <= query;
}
// With a causal mask, the first queries then have no key.
bool is_late(std::int64_t example, std::int64_t /*query*/, std::int64_t key) {
  return key >= 3 * example;
}

// The heads lie side by side in each row.
struct Heads {
  Heads(std::int64_t heads, std::int64_t queries, std::int64_t keys, std::int64_t depth,
        std::int64_t width)
      : query(random_matrix(kExamples * queries, heads * depth)),
        key(random_matrix(kExamples * keys, heads * depth)),
        value(random_matrix(kExamples * keys, heads * width)),
        problem{.batch = kExamples,
                .heads = heads,
                .queries = queries,
                .keys = keys,
                .depth = depth,
                .width = width} {
    problem.query = {query.data<float>().data(), queries * heads * depth, depth, heads * depth};
    problem.key = {key.data<float>().data(), keys * heads * depth, depth, heads * depth};
    problem.value = {value.data<float>().data(), keys * heads * width, width, heads * width};
    problem.scale = 0.5F;
  }

  // Masks are bools, and a bias is 0 where the rule holds and else the fill.
  ScoreStep step(Kind kind, Rule rule, float fill = 0) {
    const std::int64_t queries = rule == is_real || rule == is_late ? 1 : problem.queries;
    const std::int64_t keys = rule == is_asked ? 1 : problem.keys;
    std::vector<double> numbers;
    for (std::int64_t i = 0; i < kExamples * queries * keys; ++i) {
      const bool holds = rule(i / keys / queries, i / keys % queries, i % keys);
      numbers.push_back(kind != Kind::kAdd ? static_cast<float>(holds) : holds ? 0 : fill);
    }
    terms.push_back(from_doubles(kind == Kind::kAdd ? DType::kFloat32 : DType::kBool,
                                 {std::ssize(numbers)}, numbers));
    return {kind,           true, kind == Kind::kSelect ? fill : 0, terms.back().bytes(),
            queries * keys, 0,    queries > 1 ? keys : 0,           keys > 1 ? 1 : 0};
  }

  Tensor result(int threads = 1) {
    Tensor out = blank();
    ThreadPool pool(threads);
    attend(Context({.threads = &pool}), problem);
    return out;
  }

  Tensor plain_result() {
    Tensor out = blank();
    for (std::int64_t i = 0; i < kExamples * problem.heads * problem.queries; ++i) {
      plain_row(i / problem.queries / problem.heads, i / problem.queries % problem.heads,
                i % problem.queries);
    }
    return out;
  }

  Tensor query;
  Tensor key;
  Tensor value;
  AttentionProblem problem;
  std::vector<Tensor> terms;
  std::vector<ScoreStep> before;
  std::vector<ScoreStep> after;

 private:
  Tensor blank() {
    const std::int64_t columns = problem.heads * problem.width;
    Tensor out = random_matrix(kExamples * problem.queries, columns);
    problem.result = {out.mutable_data<float>().data(), problem.queries * columns, problem.width,
                      columns};
    problem.before = before;
    problem.after = after;
    return out;
  }

  static float stepped(float x, const std::vector<ScoreStep>& steps,
                       const std::array<std::int64_t, 4>& at) {
    for (const ScoreStep& step : steps) {
      const std::int64_t i = at[0] * step.batch_stride + at[1] * step.head_stride +
                             at[2] * step.query_stride + at[3] * step.key_stride;
      if (step.kind == Kind::kAdd) {
        x += static_cast<const float*>(step.terms)[i];
      } else if (static_cast<const bool*>(step.terms)[i] != step.kept_flag) {
        x = step.kind == Kind::kSelect ? step.fill : x * 0;
      }
    }
    return x;
  }

  void plain_row(std::int64_t example, std::int64_t head, std::int64_t q) const {
    std::vector<float> weights(problem.keys);
    float top = -kInfinity;
    for (std::int64_t k = 0; k < problem.keys; ++k) {
      const float* own = problem.query.of(example, head)[q];
      const double dot =
          std::inner_product(own, own + problem.depth, problem.key.of(example, head)[k], 0.0);
      weights[k] = stepped(static_cast<float>(dot) * problem.scale, before, {example, head, q, k});
      top = std::max(top, weights[k]);
    }
    double total = 0;
    for (float& weight : weights) {
      weight = std::exp(weight - top);
      total += weight;
    }
    float* out = problem.result.of(example, head)[q];
    std::fill_n(out, problem.width, 0.0F);
    for (std::int64_t k = 0; k < problem.keys; ++k) {
      const float weight =
          stepped(static_cast<float>(weights[k] / total), after, {example, head, q, k});
      const float* row = problem.value.of(example, head)[k];
      for (std::int64_t c = 0; c < problem.width; ++c) out[c] += weight * row[c];
    }
  }
};

void expect_plain_result(Heads& heads) {
  const Tensor expected = heads.plain_result();
  test::for_each_simd_target([&] { EXPECT_TRUE(test::close(heads.result(), expected)); });
}

constexpr int kMaskings = 11;

void add_masks(Heads& heads, int masking) {
  const auto before = [&](Kind kind, Rule rule, float fill) {
    heads.before.push_back(heads.step(kind, rule, fill));
  };
  const auto after = [&](Kind kind, Rule rule) { heads.after.push_back(heads.step(kind, rule)); };
  switch (masking) {
    case 0: return before(Kind::kSelect, is_real, -1e9F);
    case 1: return before(Kind::kSelect, is_real, -kInfinity);
    case 2: return before(Kind::kSelect, is_past, -2);
    case 3: return before(Kind::kAdd, is_real, -1e9F);
    case 4: return before(Kind::kAdd, is_past, -1e4F);
    case 5: before(Kind::kSelect, is_real, -4e9F); return after(Kind::kMultiply, is_asked);
    case 6: before(Kind::kMultiply, is_past, 0); return before(Kind::kAdd, is_past, -1e4F);
    case 7: before(Kind::kSelect, is_late, -1e9F); return before(Kind::kSelect, is_past, -1e9F);
    case 8:
    case 9:
      before(Kind::kSelect, is_asked, -1e9F);
      return before(Kind::kSelect, is_past, masking == 8 ? -1e9F : -2e9F);
    default:
      for (const Rule rule : {is_late, is_past}) {
        before(Kind::kSelect, rule, -1e9F);
        after(Kind::kSelect, rule);
      }
  }
}

TEST(Attention, MatchesAPlainLoopAtEverySize) {
  for (const std::int64_t queries : {1, 2, 8, 17, 35}) {
    for (const auto [keys, depth, width] :
         {std::array{0, 4, 4}, {1, 1, 1}, {7, 4, 5}, {9, 0, 2}, {70, 19, 15}}) {
      SCOPED_TRACE(fmt::format("{} by {}, widths {} and {}", queries, keys, depth, width));
      Heads heads(2, queries, keys, depth, width);
      expect_plain_result(heads);
    }
  }
}

TEST(Attention, GivesWhatEachMaskDoesEvenWithAllKeysMasked) {
  for (int masking = 0; masking < kMaskings; ++masking) {
    for (const std::int64_t queries : {1, 37}) {
      SCOPED_TRACE(fmt::format("masking {} of {} queries", masking, queries));
      Heads heads(2, queries, 40, 4, 3);
      add_masks(heads, masking);
      expect_plain_result(heads);
    }
  }
}

TEST(Attention, SkipsNoMaskedKeyThatShowsInTheResult) {
  for (int masking = 0; masking < kMaskings; ++masking) {
    for (const auto operand : {&Heads::query, &Heads::key, &Heads::value}) {
      for (const float odd : {kNan, kInfinity, operand == &Heads::value ? 1.0F : 1e12F}) {
        SCOPED_TRACE(fmt::format("masking {} with {}", masking, odd));
        Heads heads(2, 20, 20, 4, 3);
        add_masks(heads, masking);
        (heads.*operand).mutable_data<float>().back() = odd;
        expect_plain_result(heads);
      }
    }
  }
}

TEST(Attention, TakesABiasForEachHeadAndAMaskOfAnyStrides) {
  Heads heads(3, 21, 21, 8, 8);
  const Tensor bias = random_matrix(3, 21 * 21);
  heads.before = {{Kind::kAdd, true, 0, bias.bytes(), 0, 21 * 21, 21, 1},
                  heads.step(Kind::kSelect, is_past, -1e9F)};
  std::swap(heads.before[1].query_stride, heads.before[1].key_stride);
  heads.before[1].kept_flag = false;
  expect_plain_result(heads);
}

TEST(Attention, HasTheSameBitsOnAnyNumberOfThreads) {
  Heads wide(5, 40, 90, 64, 64);
  Heads long_one(1, 300, 30, 8, 8);
  for (Heads* heads : {&wide, &long_one}) {
    add_masks(*heads, kMaskings - 1);
    EXPECT_TRUE(test::close(heads->result(), heads->plain_result()));
    EXPECT_TRUE(identical(heads->result(3), heads->result(1)));
  }
}

}  // namespace
}  // namespace fuseline::kernels
