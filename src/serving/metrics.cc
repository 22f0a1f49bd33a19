#include "serving/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuseline::serving {
namespace {

struct Family {
  std::string_view name;
  std::string_view help;
  std::vector<double> limits{};  // Of a histogram's buckets. A counter has none.
  bool is_gauge = false;
};

std::vector<double> growing(double first, double factor, int count) {
  std::vector<double> limits = {first};
  while (limits.size() < count) limits.push_back(limits.back() * factor);
  return limits;
}

const Family& family_of(Metric metric) {
  static const std::vector<double> microseconds = growing(10, 1.8, 33);
  static const std::vector<double> counts = growing(1, 2, 15);
  static const std::array<Family, 10> families = {{
      {":tensorflow:serving:request_count", "Requests that have been answered or refused."},
      {":tensorflow:serving:request_latency", "Microseconds for a request that was answered.",
       microseconds},
      {":tensorflow:serving:runtime_latency", "Microseconds in the model and its batch queue.",
       microseconds},
      {":tensorflow:serving:request_example_counts", "Examples to classify or regress at once.",
       counts},
      {":tensorflow:serving:model_warmup_latency", "Microseconds for a version's warm-up file.",
       microseconds},
      {":fuseline:serving:load_count", "Attempts to load a version."},
      {":fuseline:serving:batch_requests", "Requests that one batch answered.", counts},
      {.name = ":fuseline:serving:sessions", .help = "Sessions that are open.", .is_gauge = true},
      {.name = ":fuseline:serving:session_bytes",
       .help = "State that they hold.",
       .is_gauge = true},
      {":fuseline:serving:session_end_count", "Sessions that have ended."},
  }};
  return families[static_cast<std::size_t>(metric)];
}

std::string label_text(Metrics::Labels labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text.append(text.empty() ? "" : ",").append(name).append("=\"");
    for (const char c : value) {
      if (c == '\\' || c == '"' || c == '\n') text += '\\';
      text += c == '\n' ? 'n' : c;
    }
    text += '"';
  }
  return text;
}

}  // namespace

void Metrics::add(Metric metric, Labels labels, double value) {
  if (!enabled_) return;
  const std::vector<double>& limits = family_of(metric).limits;
  const std::size_t bucket = std::ranges::lower_bound(limits, value) - limits.begin();
  const std::string key = label_text(labels);

  const std::lock_guard lock(mutex_);
  Series& series = series_[metric][key];
  series.buckets.resize(limits.size() + 1);
  ++series.buckets[bucket];
  ++series.count;
  series.sum += value;
}

std::string Metrics::page() const {
  std::unique_lock lock(mutex_);
  const auto snapshot = series_;
  lock.unlock();

  std::string page;
  for (const auto& [metric, all_series] : snapshot) {
    const auto& [name, help, limits, is_gauge] = family_of(metric);
    const char* scalar_type = is_gauge ? "gauge" : "counter";
    page += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                        limits.empty() ? scalar_type : "histogram");
    for (const auto& [labels, series] : all_series) {
      if (limits.empty()) {
        page += fmt::format("{}{{{}}} {}\n", name, labels,
                            is_gauge ? static_cast<std::int64_t>(series.sum) : series.count);
        continue;
      }
      std::int64_t so_far = 0;
      for (std::size_t i = 0; i <= limits.size(); ++i) {
        so_far += series.buckets[i];
        page += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name, labels,
                            i < limits.size() ? fmt::format("{:g}", limits[i]) : "+Inf", so_far);
      }
      page += fmt::format("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", name, labels, series.sum,
                          series.count);
    }
  }
  return page;
}

}  // namespace fuseline::serving
