#pragma once

#include <cstdint>
#include <limits>
#include <map>

namespace fuseline::diagnostics {

// The times of any number of calls, in bounded memory.
class Latencies {
 public:
  void add(double seconds);

  std::int64_t count() const { return count_; }
  double total() const { return total_; }
  double least() const { return least_; }
  double most() const { return most_; }
  // A latency percentile, accurate to 0.2%.
  double percentile(double percent) const;

 private:
  std::map<int, std::int64_t> buckets_;  // By the logarithm of the time.
  std::int64_t count_ = 0;
  double total_ = 0;
  double least_ = std::numeric_limits<double>::infinity();
  double most_ = 0;
};

}  // namespace fuseline::diagnostics
