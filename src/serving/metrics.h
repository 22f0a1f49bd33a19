#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fuseline::serving {

// The order is that of the table in metrics.cc.
enum class Metric : std::uint8_t {
  kRequestCount,
  kRequestLatency,
  kRuntimeLatency,
  kExampleCounts,
  kWarmupLatency,
  kLoadCount,
  kBatchRequests,
  kSessions,
  kSessionBytes,
  kSessionEndCount,
};

// Counters, gauges and histograms, for Prometheus. Any thread may use them.
class Metrics {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // Unless enabled, it keeps nothing.
  explicit Metrics(bool enabled) : enabled_(enabled) {}

  bool enabled() const { return enabled_; }
  // A counter counts the calls, whatever the value, and a gauge sums the values. Each new set of
  // labels is kept for good, so no request may choose them.
  void add(Metric metric, Labels labels, double value = 0);
  std::string page() const;

 private:
  struct Series {
    std::int64_t count = 0;
    double sum = 0;
    std::vector<std::int64_t> buckets;
  };

  bool enabled_;
  mutable std::mutex mutex_;
  std::map<Metric, std::map<std::string, Series>> series_;
};

}  // namespace fuseline::serving
