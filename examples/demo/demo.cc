// Tags travel requests with the SavedModel that train.py made, and shows what fusing it gains.
// `make demo` runs it from the root of the repository.

#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/model.h"

namespace {

using fuseline::Model;
using fuseline::Tensor;

constexpr std::array<std::string_view, 3> kRequests = {
    "Book a flight from Lisbon to New York on Friday",
    "Oslo to Rome tomorrow morning please",
    "We arrive in Nairobi next week coming from Hong Kong",
};
constexpr std::int64_t kMostWords = 10;

// A row of words for each request in turn, padded with empty ones.
Tensor padded_words(std::int64_t rows) {
  std::vector<std::string_view> words;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::string_view rest = kRequests[row % kRequests.size()];
    for (std::int64_t column = 0; column < kMostWords; ++column) {
      words.push_back(rest.substr(0, rest.find(' ')));
      rest.remove_prefix(std::min(words.back().size() + 1, rest.size()));
    }
  }
  return Tensor::from<std::string_view>(words, {rows, kMostWords});
}

std::int64_t op_count(const Model& model) {
  std::int64_t total = 0;
  for (const auto& [op, count] : model.op_counts()) total += count;
  return total;
}

void show_fusions(const Model& fused, const Model& unfused) {
  std::printf("Fusions: %" PRId64 " ops become %" PRId64 "\n", op_count(unfused), op_count(fused));
  for (const fuseline::Fusion& fusion : fused.fusions()) {
    std::printf("  %-13s replaces %" PRId64 " nodes of %s\n", fusion.op.c_str(), fusion.replaced,
                fusion.scope.c_str());
  }
}

void show_predictions(const Model& model) {
  std::puts("\nPredictions");
  const Tensor words = padded_words(kRequests.size());
  const Tensor tags = model.run({{"words", words}}).at("tags");
  for (std::size_t row = 0; row < kRequests.size(); ++row) {
    std::string slots;
    std::string_view previous = "-";
    for (std::size_t i = row * kMostWords; i < (row + 1) * kMostWords; ++i) {
      const std::string_view word = words.data<std::string_view>()[i];
      const std::string_view tag = tags.data<std::string_view>()[i];
      if (word.empty()) break;
      if (tag != "-") {
        if (tag != previous) slots.append(slots.empty() ? "" : ", ").append(tag).append(":");
        slots.append(" ").append(word);
      }
      previous = tag;
    }
    std::printf("  %s\n    %s\n", std::string(kRequests[row]).c_str(), slots.c_str());
  }
}

void time_calls(const Model& model, const Tensor& words, std::vector<double>& microseconds) {
  using Clock = std::chrono::steady_clock;
  const fuseline::TensorMap inputs = {{"words", words}};
  for (int call = 0; call < 30; ++call) {
    const Clock::time_point start = Clock::now();
    model.run(inputs);
    microseconds.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void show_times(const Model& fused, const Model& unfused) {
  std::puts("\nTime for one call, on one thread");
  for (const int rows : {1, 30}) {
    const Tensor words = padded_words(rows);
    std::vector<double> fused_times;
    std::vector<double> unfused_times;
    // The models take turns, so that a busy machine slows them alike.
    for (int turn = 0; turn < 10; ++turn) {
      time_calls(fused, words, fused_times);
      time_calls(unfused, words, unfused_times);
    }
    const double quick = median(fused_times);
    const double slow = median(unfused_times);
    std::printf("  batch of %-2d  fused %6.0f us   unfused %6.0f us   %.1fx\n", rows, quick, slow,
                slow / quick);
  }
}

}  // namespace

int main() try {
  const auto fused = Model::load("examples/demo/model", {.threads = 1});
  const auto unfused = Model::load("examples/demo/model", {.threads = 1, .fuse = false});
  show_fusions(fused, unfused);
  show_predictions(fused);
  show_times(fused, unfused);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
