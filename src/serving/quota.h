#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace fuseline::serving {

// An amount that connections share, such as bytes of memory.
class Quota {
 public:
  explicit Quota(std::int64_t total) : total_(total) {}

  std::int64_t total() const { return total_; }

  // What one holder has taken, until it is destroyed.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(&quota) {}
    Share(Share&& other) noexcept
        : quota_(other.quota_), amount_(std::exchange(other.amount_, 0)) {}
    ~Share() { resize(0); }

    // False, with no change, if the quota has not that much left.
    bool resize(std::int64_t amount) {
      const std::int64_t more = amount - amount_;
      std::int64_t used = quota_->used_.load();
      do {
        if (used + more > quota_->total_) return false;
      } while (!quota_->used_.compare_exchange_weak(used, used + more));
      amount_ = amount;
      return true;
    }

   private:
    Quota* quota_;
    std::int64_t amount_ = 0;
  };

 private:
  std::int64_t total_;
  std::atomic<std::int64_t> used_ = 0;
};

}  // namespace fuseline::serving
