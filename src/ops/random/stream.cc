#include "ops/random/stream.h"

#include <unistd.h>

#include <vector>

#include "core/check.h"
#include "core/tensor_values.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {

using kernels::Philox;

Philox seeded_generator(const Tensor& seed) {
  expect_shape(seed, {2}, "the seed");
  const Ints given = to_ints(seed);
  const std::vector<std::uint64_t> seeds(given.begin(), given.end());
  const Philox::Words words = Philox{0x02461E293EC8F720, seeds[0], seeds[1]}.draw();
  return {Philox::joined(words[0], words[1]), 0, Philox::joined(words[2], words[3])};
}

RandomStream::RandomStream(AttrReader& attrs)
    : seeds_{static_cast<std::uint64_t>(attrs.get<std::int64_t>("seed", 0)),
             static_cast<std::uint64_t>(attrs.get<std::int64_t>("seed2", 0))},
      is_seeded_(seeds_[0] != 0 || seeds_[1] != 0) {
  if (!is_seeded_ && getentropy(seeds_.data(), sizeof(seeds_)) != 0) {
    fail(ErrorCode::kResourceExhausted, "the system gave no random seed");
  }
}

Philox RandomStream::reserve_draws(std::uint64_t draws) const {
  const std::uint64_t first = used_.fetch_add(draws, std::memory_order_relaxed);
  return Philox{seeds_[0], 0, seeds_[1]}.skipped(first);
}

}  // namespace fuseline::ops
