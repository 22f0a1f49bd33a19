// Ops that choose at random among what they are given.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/tensor_values.h"
#include "ops/array/gather.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/random/groups.h"
#include "ops/random/stream.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

using kernels::Philox;

// Draws classes in proportion to exp(logits). Logits that are not finite are never drawn.
class Multinomial final : public Op {
 public:
  Multinomial(AttrReader& attrs, Seeding seeding)
      : dtype_(attrs.get<DType>("output_dtype", DType::kInt64)) {
    if (seeding == Seeding::kStateful) stream_.emplace(attrs);
  }

  Types infer(const OperandTypes& in) const override {
    const std::int64_t samples = in[1].single_int().value_or(-1);
    return {Type(dtype_, Dims{in[0].dim(0), samples >= 0 ? Dim(samples) : Dim()})};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    if (stream_ && !stream_->is_seeded()) map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 2, "the logits");
    expect_rank(call[1], 0, "num_samples");
    const std::int64_t classes = call[0].dim(1);
    const std::int64_t samples = to_int(call[1]);
    FL_CHECK(samples >= 0, "expected num_samples of at least 0, found {}", samples);
    Tensor out = call.context().allocate(DType::kInt64, {call[0].dim(0), samples});
    FL_CHECK(classes > 0 || out.size() == 0, "expected at least one class, found none");
    std::vector<double> logits = to_doubles(call[0]);
    const Philox generator = stream_ ? stream_->reserve(out.size()) : seeded_generator(call[2]);
    BudgetedVector<double> fractions(out.size());
    fill_groups(call.threads(), generator, std::span(fractions),
                [](std::int64_t, const Philox::Words& words) {
                  return uniforms<double>(words, DType::kFloat64);
                });
    for (std::int64_t row = 0; row * samples < out.size(); ++row) {
      const std::span totals = std::span(logits).subspan(row * classes, classes);
      accumulate_weights(totals);
      for (std::int64_t i = row * samples; i < (row + 1) * samples; ++i) {
        const auto drawn =
            std::upper_bound(totals.begin(), totals.end(), fractions[i] * totals.back());
        out.mutable_data<std::int64_t>()[i] = drawn - totals.begin();
      }
    }
    call.output() = cast(call.context(), out, dtype_);
  }

 private:
  static void accumulate_weights(std::span<double> logits) {
    double top = -HUGE_VAL;
    for (const double logit : logits) top = std::isfinite(logit) ? std::max(top, logit) : top;
    double total = 0;
    for (double& logit : logits) logit = total += std::isfinite(logit) ? std::exp(logit - top) : 0;
  }

  std::optional<RandomStream> stream_;
  DType dtype_;
};

// Fisher and Yates's shuffle of the first axis.
class Shuffle final : public Op {
 public:
  explicit Shuffle(AttrReader& attrs) : stream_(attrs) {}

  Types infer(const OperandTypes& in) const override { return {in[0].rearranged(in[0].shape)}; }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    call.output() = call[0];
    if (call[0].size() <= 1 || call[0].dim(0) <= 1) return;
    Ints order(call[0].dim(0));
    std::iota(order.begin(), order.end(), 0);
    Philox::Words words{};
    const std::size_t swaps = order.size() - 1;
    Philox generator = stream_.reserve_draws((swaps + words.size() - 1) / words.size());
    for (std::size_t i = 0; i < swaps; ++i) {
      if (i % words.size() == 0) words = generator.draw();
      std::swap(order[i], order[i + words[i % words.size()] % (order.size() - i)]);
    }
    call.output() = take_rows(call.context(), call[0], order);
  }

 private:
  RandomStream stream_;
};

const OpFamily kSamplingFamily{
    "random",
    {
        define<Multinomial, Seeding::kStateful>(
            "Multinomial"_op, {.operands = {"logits", "num_samples"}, .purity = Purity::kRandom}),
        define<Multinomial, Seeding::kSeed>("StatelessMultinomial"_op,
                                            {.operands = {"logits", "num_samples", "seed"}}),
        define<Shuffle>("RandomShuffle"_op, {.operands = {"value"}, .purity = Purity::kRandom}),
    }};

}  // namespace
}  // namespace fuseline::ops
