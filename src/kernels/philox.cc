#include "kernels/philox.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/philox.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/capabilities.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {

// Returns how many of the draws it made. Each word lies in the low half of a 64-bit lane, whose
// high half is never read.
std::size_t draw_vectors(const Philox& generator, std::span<Philox::Words> out) {
  std::size_t done = 0;
  if (generator.skipped(out.size()).counter_high != generator.counter_high) return done;
#if FL_HAS_LANES
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<std::uint64_t> d;
  const hn::Repartition<std::uint32_t, decltype(d)> words;
  using V = hn::Vec<decltype(d)>;
  const auto joined = [&](V low, V high) HWY_ATTR {
    return hn::Or(hn::And(low, hn::Set(d, 0xFFFFFFFF)), hn::ShiftLeft<32>(high));
  };
  for (; done + hn::Lanes(d) <= out.size(); done += hn::Lanes(d)) {
    V w0 = hn::Add(hn::Set(d, generator.counter_low + done), hn::Iota(d, 0));
    V w1 = hn::ShiftRight<32>(w0);
    V w2 = hn::Set(d, generator.counter_high);
    V w3 = hn::ShiftRight<32>(w2);
    V key0 = hn::Set(d, generator.key);
    V key1 = hn::ShiftRight<32>(key0);
    for (int round = 0; round < Philox::kRounds; ++round) {
      const V a = hn::MulEven(hn::BitCast(words, w0), hn::Set(words, Philox::kMultipliers[0]));
      const V b = hn::MulEven(hn::BitCast(words, w2), hn::Set(words, Philox::kMultipliers[1]));
      w0 = hn::Xor(hn::ShiftRight<32>(b), hn::Xor(w1, key0));
      w2 = hn::Xor(hn::ShiftRight<32>(a), hn::Xor(w3, key1));
      w1 = b;
      w3 = a;
      key0 = hn::Add(key0, hn::Set(d, Philox::kKeySteps[0]));
      key1 = hn::Add(key1, hn::Set(d, Philox::kKeySteps[1]));
    }
    std::uint64_t pairs[2 * hn::MaxLanes(d)];
    hn::StoreInterleaved2(joined(w0, w1), joined(w2, w3), d, pairs);
    std::memcpy(&out[done], pairs, sizeof(pairs));
  }
#endif
  return done;
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(draw_vectors);

Philox::Words Philox::draw() {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32U); };
  Words words{low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  std::array keys{low(key), high(key)};
  for (int round = 0; round < kRounds; ++round) {
    const std::uint64_t a = std::uint64_t{kMultipliers[0]} * words[0];
    const std::uint64_t b = std::uint64_t{kMultipliers[1]} * words[2];
    words = {high(b) ^ words[1] ^ keys[0], low(b), high(a) ^ words[3] ^ keys[1], low(a)};
    keys = {keys[0] + kKeySteps[0], keys[1] + kKeySteps[1]};
  }
  *this = skipped(1);
  return words;
}

void Philox::draw(std::span<Words> draws) {
  const std::size_t done = HWY_DYNAMIC_DISPATCH(draw_vectors)(*this, draws);
  *this = skipped(done);
  for (Words& words : draws.subspan(done)) words = draw();
}

}  // namespace fuseline::kernels
#endif
