#include "eager/trace/snapshots.h"

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/tensor_values.h"
#include "core/traced_value.h"

namespace fuseline::eager {
namespace {

constexpr std::size_t kLargeBytes = 1024;

using Kept = std::shared_ptr<const Tensor>;

// It owns none of them.
class LiveSnapshots {
 public:
  std::vector<Kept> with_hash(std::size_t hash) {
    const std::lock_guard lock(mutex_);
    std::vector<Kept> found;
    for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
      if (Kept kept = at->second.lock()) found.push_back(std::move(kept));
    }
    return found;
  }

  void add(std::size_t hash, const Kept& kept) {
    const std::lock_guard lock(mutex_);
    if (by_hash_.size() >= next_sweep_) {
      std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * by_hash_.size() + 1;
    }
    by_hash_.emplace(hash, kept);
  }

 private:
  std::mutex mutex_;
  std::unordered_multimap<std::size_t, std::weak_ptr<const Tensor>> by_hash_;
  std::size_t next_sweep_ = 0;
};

Tensor owned(const Tensor& tensor) {
  return TracedValue::needs_snapshot(tensor) ? tensor.clone() : tensor;
}

Tensor lent(const Kept& kept) {
  return Tensor::borrow(kept->dtype(), kept->shape(), kept->bytes(), kept);
}

}  // namespace

Tensor snapshot_of(const Tensor& tensor) {
  if (tensor.byte_size() <= kLargeBytes || tensor.dtype() == DType::kString) return owned(tensor);
  static auto* const live = new LiveSnapshots;
  const std::size_t hash = hash_of(tensor);
  for (const Kept& kept : live->with_hash(hash)) {
    if (identical(*kept, tensor)) return lent(kept);
  }
  const auto kept = std::make_shared<const Tensor>(owned(tensor));
  live->add(hash, kept);
  return lent(kept);
}

}  // namespace fuseline::eager
