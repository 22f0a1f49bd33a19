#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "kernels/philox.h"
#include "ops/array/gather.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

// Random tensors. Given seeds, they follow TensorFlow's stream of Philox words exactly.
namespace fuseline::ops {
namespace {

using kernels::Philox;

enum class Distribution : std::uint8_t { kUniform, kInteger, kBits, kNormal, kTruncatedNormal };
// Where the generator comes from: attributes, a seed operand, or key and counter operands.
enum class Seeding : std::uint8_t { kStateful, kSeed, kKeyAndCounter };

constexpr std::int64_t kPhiloxAlgorithm = 1;
constexpr std::int64_t kAnyAlgorithm = 3;
// The draws that TensorFlow sets aside for each element, in case of rejection.
constexpr std::uint64_t kDrawsReserved = 256;

using BitTypes = JoinTypes<IndexTypes, TypeList<std::uint32_t, std::uint64_t>>;

// The elements that one draw makes.
template <typename T>
using Group = std::array<T, sizeof(Philox::Words) / sizeof(T)>;

// In [0, 1): random low bits under the exponent of 1, minus 1.
template <typename T>
Group<T> uniforms(const Philox::Words& words, DType dtype) {
  Group<T> group;
  for (std::size_t i = 0; i < group.size(); ++i) {
    if constexpr (std::is_same_v<T, double>) {
      const std::uint64_t bits = Philox::joined(words[2 * i + 1], words[2 * i] & 0xFFFFFU);
      group[i] = std::bit_cast<double>(bits | std::bit_cast<std::uint64_t>(1.0)) - 1;
    } else {
      const int unused = dtype == DType::kFloat16 ? 13 : (dtype == DType::kBFloat16 ? 16 : 0);
      const std::uint32_t bits = (words[i] << unused) & 0x7FFFFFU;
      group[i] = std::bit_cast<float>(bits | std::bit_cast<std::uint32_t>(1.0F)) - 1;
    }
  }
  return group;
}

// The Box-Muller transform.
template <typename T>
Group<T> normals(const Philox::Words& words) {
  Group<T> group = uniforms<T>(words, kDTypeOf<T>);
  for (std::size_t i = 0; i < group.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(std::max(group[i], static_cast<T>(1e-7))));
    const auto angle = static_cast<T>(2 * M_PI * group[i + 1]);
    group[i] = std::sin(angle) * radius;
    group[i + 1] = std::cos(angle) * radius;
  }
  return group;
}

template <typename T>
Group<T> truncated_normals(Philox generator) {
  Group<T> group;
  for (std::size_t filled = 0;;) {
    for (const T value : normals<T>(generator.draw())) {
      if (std::abs(value) < 2) group[filled++] = value;
      if (filled == group.size()) return group;
    }
  }
}

template <typename T>
Group<T> random_bits(const Philox::Words& words) {
  Group<T> group;
  for (std::size_t i = 0; i < group.size(); ++i) {
    group[i] = sizeof(T) == 4 ? words[i] : Philox::joined(words[2 * i], words[2 * i + 1]);
  }
  return group;
}

template <typename T>
Group<T> integers(const Philox::Words& words, T low, T high) {
  using Unsigned = std::make_unsigned_t<T>;
  const Group<Unsigned> bits = random_bits<Unsigned>(words);
  Group<T> group;
  for (std::size_t i = 0; i < group.size(); ++i) {
    group[i] = static_cast<T>(low + bits[i] % static_cast<Unsigned>(high - low));
  }
  return group;
}

void expect_philox(std::int64_t algorithm) {
  if (algorithm != kPhiloxAlgorithm && algorithm != kAnyAlgorithm) {
    fail(ErrorCode::kUnimplemented, "expected the Philox algorithm (1), found {}", algorithm);
  }
}

// Fills `out` with group(g, words) for g = 0, 1, ..., where the words are the generator's draw g.
template <typename T, typename MakeGroup>
void fill(ThreadPool& threads, const Philox& generator, std::span<T> out, const MakeGroup& group) {
  constexpr std::int64_t kSize = Group<T>().size();
  constexpr std::int64_t kDrawsAtOnce = 64;
  const auto size = static_cast<std::int64_t>(out.size());
  threads.parallel_for((size + kSize - 1) / kSize, 8, [&](std::int64_t begin, std::int64_t end) {
    std::array<Philox::Words, kDrawsAtOnce> draws;
    std::array<Group<T>, kDrawsAtOnce> groups;
    for (std::int64_t first = begin; first < end; first += kDrawsAtOnce) {
      const std::int64_t count = std::min(kDrawsAtOnce, end - first);
      generator.skipped(first).draw(std::span(draws).first(count));
      for (std::int64_t g = 0; g < count; ++g) groups[g] = group(first + g, draws[g]);
      const std::int64_t elements = std::min(count * kSize, size - first * kSize);
      std::memcpy(&out[first * kSize], groups.data(), elements * sizeof(T));
    }
  });
}

// The generator that a stateless op's seed stands for.
Philox seeded(const Tensor& seed) {
  expect_shape(seed, {2}, "the seed");
  const Ints given = to_ints(seed);
  const std::vector<std::uint64_t> seeds(given.begin(), given.end());
  const Philox::Words words = Philox{0x02461E293EC8F720, seeds[0], seeds[1]}.draw();
  return {Philox::joined(words[0], words[1]), 0, Philox::joined(words[2], words[3])};
}

// Hands each call of a stateful op its own stretch of the op's stream.
class Stream {
 public:
  explicit Stream(AttrReader& attrs)
      : seeds_{static_cast<std::uint64_t>(attrs.get<std::int64_t>("seed", 0)),
               static_cast<std::uint64_t>(attrs.get<std::int64_t>("seed2", 0))} {
    is_seeded_ = seeds_[0] != 0 || seeds_[1] != 0;
    if (!is_seeded_ && getentropy(seeds_.data(), sizeof(seeds_)) != 0) {
      fail(ErrorCode::kResourceExhausted, "the system gave no random seed");
    }
  }

  // If not, nobody can tell one draw for a whole batch from a draw for each part.
  bool is_seeded() const { return is_seeded_; }

  Philox reserve(std::int64_t elements) const { return reserve_draws(elements * kDrawsReserved); }

  Philox reserve_draws(std::uint64_t draws) const {
    const std::uint64_t first = used_.fetch_add(draws, std::memory_order_relaxed);
    return Philox{seeds_[0], 0, seeds_[1]}.skipped(first);
  }

 private:
  std::array<std::uint64_t, 2> seeds_;
  bool is_seeded_;
  mutable std::atomic<std::uint64_t> used_ = 0;
};

class Random final : public Op {
 public:
  Random(AttrReader& attrs, Distribution distribution, Seeding seeding)
      : distribution_(distribution), seeding_(seeding) {
    if (seeding == Seeding::kStateful) stream_.emplace(attrs);
    if (distribution == Distribution::kInteger) return;
    if (distribution == Distribution::kBits) {
      dtype_ = attrs.get<DType>("dtype", DType::kUInt64);
      expect_supported(BitTypes{}, dtype_);
    } else {
      dtype_ = attrs.get<DType>("dtype", DType::kFloat32);
      expect_supported(FloatTypes{}, dtype_);
    }
  }

  Types infer(const OperandTypes& in) const override {
    if (seeding_ == Seeding::kKeyAndCounter)
      expect_philox(in[3].single_int().value_or(kAnyAlgorithm));
    if (distribution_ != Distribution::kInteger) return {Type(dtype_, in[0].spelled_shape())};
    const Type& low = in[in.size() - 2];
    const Type& high = in[in.size() - 1];
    expect_supported(IndexTypes{}, low.dtype);
    Type out(low.dtype, in[0].spelled_shape());
    if (low.range.min < high.range.max) out.range = {low.range.min, high.range.max};
    return {out};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    if (stream_ && !stream_->is_seeded()) map.spell_shape(0);
  }

  void run(Call& call) const override {
    const Shape shape = spelled_shape(call[0], "the shape");
    const Philox generator = generator_for(call, shape.element_count());
    if (distribution_ == Distribution::kInteger) return fill_integers(call, shape, generator);
    if (distribution_ == Distribution::kBits) {
      return visit(BitTypes{}, dtype_, [&]<typename T>() {
        fill(call.threads(), generator, call.allocate(0, dtype_, shape).mutable_data<T>(),
             [](std::int64_t, const Philox::Words& words) { return random_bits<T>(words); });
      });
    }
    Tensor out = call.context().allocate(widened(dtype_), shape);
    visit(WideFloatTypes{}, out.dtype(), [&]<typename T>() {
      const std::span<T> values = out.mutable_data<T>();
      if (distribution_ == Distribution::kUniform) {
        return fill(
            call.threads(), generator, values,
            [&](std::int64_t, const Philox::Words& words) { return uniforms<T>(words, dtype_); });
      }
      fill(call.threads(), generator, values, [&](std::int64_t group, const Philox::Words& words) {
        if (distribution_ == Distribution::kNormal) return normals<T>(words);
        return truncated_normals<T>(generator.skipped(group * kDrawsReserved * 4 / sizeof(T)));
      });
    });
    call.output() = cast(call.context(), out, dtype_);
  }

 private:
  Philox generator_for(const Call& call, std::int64_t elements) const {
    if (seeding_ == Seeding::kStateful) return stream_->reserve(elements);
    if (seeding_ == Seeding::kSeed) return seeded(call[1]);
    expect_shape(call[1], {1}, "the key");
    expect_rank(call[2], 1, "the counter");
    const auto counter = call[2].data<std::uint64_t>();
    FL_CHECK(counter.size() >= 2, "expected a counter of 2 elements, found {}", counter.size());
    expect_philox(to_int(call[3]));
    return {call[1].item<std::uint64_t>(), counter[0], counter[1]};
  }

  static void fill_integers(Call& call, const Shape& shape, const Philox& generator) {
    const Tensor& minval = call[call.size() - 2];
    const Tensor& maxval = call[call.size() - 1];
    expect_rank(minval, 0, "minval");
    expect_rank(maxval, 0, "maxval");
    Tensor& out = call.allocate(0, minval.dtype(), shape);
    visit(IndexTypes{}, out.dtype(), [&]<typename T>() {
      const T low = minval.item<T>();
      const T high = maxval.item<T>();
      FL_CHECK(low < high || out.size() == 0, "expected minval < maxval, found {} and {}", low,
               high);
      fill(call.threads(), generator, out.mutable_data<T>(),
           [&](std::int64_t, const Philox::Words& words) { return integers(words, low, high); });
    });
  }

  Distribution distribution_;
  Seeding seeding_;
  DType dtype_ = DType::kInvalid;
  std::optional<Stream> stream_;
};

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
    const Philox generator = stream_ ? stream_->reserve(out.size()) : seeded(call[2]);
    BudgetedVector<double> fractions(out.size());
    fill(call.threads(), generator, std::span(fractions),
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

  std::optional<Stream> stream_;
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
  Stream stream_;
};

// What the stateless ops of the second version take in place of a seed.
class GeneratorState final : public Op {
 public:
  GeneratorState(bool has_state, bool has_algorithm)
      : has_state_(has_state), has_algorithm_(has_algorithm) {}

  Types infer(const OperandTypes& /*in*/) const override {
    Types out;
    if (has_state_) out = {Type::vector(DType::kUInt64, 1), Type::vector(DType::kUInt64, 2)};
    if (has_algorithm_) out.push_back(Type::scalar(DType::kInt32));
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    if (has_state_) {
      const auto [key, low, high] = seeded(call[0]);
      call.output(0) = Tensor::vector<std::uint64_t>({key});
      call.output(1) = Tensor::vector<std::uint64_t>({low, high});
    }
    if (has_algorithm_)
      call.output(has_state_ ? 2 : 0) = Tensor::scalar<std::int32_t>(kPhiloxAlgorithm);
  }

 private:
  bool has_state_;
  bool has_algorithm_;
};

template <Distribution kDistribution, Seeding kSeeding>
constexpr OpSpec define_random(OpId id, const OperandSpecs& operands) {
  return define<Random, kDistribution, kSeeding>(
      id, {.operands = operands,
           .purity = kSeeding == Seeding::kStateful ? Purity::kRandom : Purity::kPure});
}

using enum Distribution;
using enum Seeding;

const OpFamily kRandomFamily{
    "random",
    {
        define<Multinomial, kStateful>(
            "Multinomial"_op, {.operands = {"logits", "num_samples"}, .purity = Purity::kRandom}),
        define<Multinomial, kSeed>("StatelessMultinomial"_op,
                                   {.operands = {"logits", "num_samples", "seed"}}),
        define<Shuffle>("RandomShuffle"_op, {.operands = {"value"}, .purity = Purity::kRandom}),
        define_random<kNormal, kStateful>("RandomStandardNormal"_op, {"shape"}),
        define_random<kUniform, kStateful>("RandomUniform"_op, {"shape"}),
        define_random<kInteger, kStateful>("RandomUniformInt"_op, {"shape", "minval", "maxval"}),
        define_random<kTruncatedNormal, kStateful>("TruncatedNormal"_op, {"shape"}),
        define_random<kNormal, kSeed>("StatelessRandomNormal"_op, {"shape", "seed"}),
        define_random<kUniform, kSeed>("StatelessRandomUniform"_op, {"shape", "seed"}),
        define_random<kInteger, kSeed>("StatelessRandomUniformInt"_op,
                                       {"shape", "seed", "minval", "maxval"}),
        define_random<kBits, kSeed>("StatelessRandomUniformFullInt"_op, {"shape", "seed"}),
        define_random<kTruncatedNormal, kSeed>("StatelessTruncatedNormal"_op, {"shape", "seed"}),
        define_random<kNormal, kKeyAndCounter>("StatelessRandomNormalV2"_op,
                                               {"shape", "key", "counter", "alg"}),
        define_random<kUniform, kKeyAndCounter>("StatelessRandomUniformV2"_op,
                                                {"shape", "key", "counter", "alg"}),
        define_random<kInteger, kKeyAndCounter>(
            "StatelessRandomUniformIntV2"_op,
            {"shape", "key", "counter", "alg", "minval", "maxval"}),
        define_random<kBits, kKeyAndCounter>("StatelessRandomUniformFullIntV2"_op,
                                             {"shape", "key", "counter", "alg"}),
        define_random<kTruncatedNormal, kKeyAndCounter>("StatelessTruncatedNormalV2"_op,
                                                        {"shape", "key", "counter", "alg"}),
        define<GeneratorState, false, true>("StatelessRandomGetAlg"_op),
        define<GeneratorState, true, false>("StatelessRandomGetKeyCounter"_op,
                                            {.operands = {"seed"}}),
        define<GeneratorState, true, true>("StatelessRandomGetKeyCounterAlg"_op,
                                           {.operands = {"seed"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
