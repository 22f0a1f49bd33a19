#include "ops/weights/weight_packer.h"

#include <set>
#include <utility>

#include "core/block_cache.h"
#include "core/blocks.h"
#include "core/interruption.h"

namespace fuseline::ops {

std::vector<int> WeightPacker::lower(Op& op, const OperandTypes& in, std::string_view node) {
  node_ = node;
  op.lower(in, *this);
  return std::exchange(released_, {});
}

std::shared_ptr<const PackedConstant> WeightPacker::pack(const Tensor& constant,
                                                         const MatrixStack& stack) {
  for (auto [at, end] = by_address_.equal_range(constant.bytes()); at != end; ++at) {
    const PackedConstant& known = *at->second;
    if (known.dtype == constant.dtype() && known.shape == constant.shape() &&
        known.stack == stack) {
      return at->second;
    }
  }
  auto packed = std::make_shared<PackedConstant>(
      PackedConstant{constant.dtype(), constant.shape(), stack, nullptr});
  by_address_.emplace(constant.bytes(), packed);
  requests_.push_back({std::string(node_), constant, packed});
  return packed;
}

void WeightPacker::adopt(kernels::SharedWeights& weights) {
  weights = store_.share(std::move(weights));
  listed_.push_back({std::string(node_), weights});
}

std::vector<NamedWeights> WeightPacker::finish() && {
  // Freed sources go to the cache of blocks, where no call is likely to want them.
  constexpr std::size_t kMostBytesLeftCached = std::size_t{1} << 20U;
  std::size_t freed = 0;
  for (Request& request : requests_) {
    Interruption::poll_current();
    PackedConstant& packed = *request.packed;
    try {
      packed.weights = store_.share(PackedConstant::pack(request.source, packed.stack));
    } catch (const Error& error) {
      rethrow_at(error, request.node);
    }
    listed_.push_back({std::move(request.node), packed.weights});
    store_.replace(request.source, request.packed);
    freed += std::exchange(request.source, {}).byte_size();
    if (freed > kMostBytesLeftCached) {
      BlockCache::clear();
      trim_heap();
      freed = 0;
    }
  }
  std::set<const kernels::PackedWeights*> seen;
  std::vector<NamedWeights> distinct;
  for (NamedWeights& named : listed_) {
    if (seen.insert(named.weights.get()).second) distinct.push_back(std::move(named));
  }
  return distinct;
}

}  // namespace fuseline::ops
