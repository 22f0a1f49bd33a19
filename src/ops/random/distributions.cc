// Tensors of random numbers.

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/random/groups.h"
#include "ops/random/stream.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

using kernels::Philox;

enum class Distribution : std::uint8_t { kUniform, kInteger, kBits, kNormal, kTruncatedNormal };

constexpr std::int64_t kPhiloxAlgorithm = 1;
constexpr std::int64_t kAnyAlgorithm = 3;

using BitTypes = JoinTypes<IndexTypes, TypeList<std::uint32_t, std::uint64_t>>;

// The Box-Muller transform.
template <typename T>
RandomGroup<T> normals(const Philox::Words& words) {
  RandomGroup<T> group = uniforms<T>(words, kDTypeOf<T>);
  for (std::size_t i = 0; i < group.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(std::max(group[i], static_cast<T>(1e-7))));
    const auto angle = static_cast<T>(2 * M_PI * group[i + 1]);
    group[i] = std::sin(angle) * radius;
    group[i + 1] = std::cos(angle) * radius;
  }
  return group;
}

template <typename T>
RandomGroup<T> truncated_normals(Philox generator) {
  RandomGroup<T> group;
  for (std::size_t filled = 0;;) {
    for (const T value : normals<T>(generator.draw())) {
      if (std::abs(value) < 2) group[filled++] = value;
      if (filled == group.size()) return group;
    }
  }
}

template <typename T>
RandomGroup<T> random_bits(const Philox::Words& words) {
  RandomGroup<T> group;
  for (std::size_t i = 0; i < group.size(); ++i) {
    group[i] = sizeof(T) == 4 ? words[i] : Philox::joined(words[2 * i], words[2 * i + 1]);
  }
  return group;
}

template <typename T>
RandomGroup<T> integers(const Philox::Words& words, T low, T high) {
  using Unsigned = std::make_unsigned_t<T>;
  const RandomGroup<Unsigned> bits = random_bits<Unsigned>(words);
  RandomGroup<T> group;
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
        fill_groups(call.threads(), generator, call.allocate(0, dtype_, shape).mutable_data<T>(),
                    [](std::int64_t, const Philox::Words& words) { return random_bits<T>(words); });
      });
    }
    Tensor out = call.context().allocate(widened(dtype_), shape);
    visit(WideFloatTypes{}, out.dtype(), [&]<typename T>() {
      const std::span<T> values = out.mutable_data<T>();
      if (distribution_ == Distribution::kUniform) {
        return fill_groups(
            call.threads(), generator, values,
            [&](std::int64_t, const Philox::Words& words) { return uniforms<T>(words, dtype_); });
      }
      fill_groups(
          call.threads(), generator, values, [&](std::int64_t group, const Philox::Words& words) {
            if (distribution_ == Distribution::kNormal) return normals<T>(words);
            return truncated_normals<T>(generator.skipped(group * kDrawsReserved * 4 / sizeof(T)));
          });
    });
    call.output() = cast(call.context(), out, dtype_);
  }

 private:
  Philox generator_for(const Call& call, std::int64_t elements) const {
    if (seeding_ == Seeding::kStateful) return stream_->reserve(elements);
    if (seeding_ == Seeding::kSeed) return seeded_generator(call[1]);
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
      fill_groups(
          call.threads(), generator, out.mutable_data<T>(),
          [&](std::int64_t, const Philox::Words& words) { return integers(words, low, high); });
    });
  }

  Distribution distribution_;
  Seeding seeding_;
  DType dtype_ = DType::kInvalid;
  std::optional<RandomStream> stream_;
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
      const auto [key, low, high] = seeded_generator(call[0]);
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
