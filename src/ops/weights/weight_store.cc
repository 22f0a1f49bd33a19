#include "ops/weights/weight_store.h"

#include <absl/hash/hash.h>

#include <string_view>
#include <utility>

#include "kernels/packed_weights.h"

namespace fuseline::ops {

StoredConstant::StoredConstant(Tensor constant)
    : dtype_(constant.dtype()),
      shape_(constant.shape()),
      held_(std::make_shared<const Tensor>(std::move(constant))),
      lent_(held_) {}

Tensor StoredConstant::get() {
  const std::lock_guard lock(mutex_);
  if (!is_floating(dtype_) && dtype_ != DType::kInt8) return *held_;
  std::shared_ptr<const Tensor> elements = lent_.lock();
  if (!elements) lent_ = elements = std::make_shared<const Tensor>(remake_());
  return Tensor::borrow(dtype_, shape_, elements->bytes(), elements);
}

std::shared_ptr<StoredConstant> WeightStore::keep(Tensor constant) {
  const std::byte* address = constant.bytes();
  auto stored = std::make_shared<StoredConstant>(std::move(constant));
  const std::lock_guard lock(mutex_);
  by_address_.emplace(address, stored);
  return stored;
}

kernels::SharedWeights WeightStore::share(kernels::SharedWeights weights) {
  const std::span<const std::byte> bytes = weights->bytes();
  const std::size_t hash =
      absl::HashOf(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()),
                   weights->depth(), weights->columns());
  const std::lock_guard lock(mutex_);
  for (auto [at, end] = by_hash_.equal_range(hash); at != end;) {
    kernels::SharedWeights known = at->second.lock();
    if (known && *known == *weights) return known;
    at = known ? std::next(at) : by_hash_.erase(at);
  }
  by_hash_.emplace(hash, weights);
  return weights;
}

void WeightStore::replace(const Tensor& source, const std::function<Tensor()>& remake) {
  const std::lock_guard lock(mutex_);
  for (auto [at, end] = by_address_.equal_range(source.bytes()); at != end; ++at) {
    const std::shared_ptr<StoredConstant> stored = at->second.lock();
    if (!stored) continue;
    const std::lock_guard stored_lock(stored->mutex_);
    // One that is still held lies at this address yet.
    if (stored->held_ && stored->dtype_ == source.dtype() &&
        stored->held_->size() == source.size()) {
      stored->remake_ = remake;
      stored->held_.reset();
    }
  }
}

}  // namespace fuseline::ops
