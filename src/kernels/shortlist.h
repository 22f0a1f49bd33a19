#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

// The k best of many float32 scores. Larger is better, NaN is worst, and on a tie the earlier
// position wins.
namespace fuseline::kernels {

inline constexpr std::int64_t kMostRanked = std::numeric_limits<std::int32_t>::max();

// A score that is not NaN, and its position, as one integer: the larger is the better.
using Entrant = std::uint64_t;

// Entrants gather until there are 2k and are then halved. That sets the bar which later scores must
// reach, so most of them cost one lane of a comparison.
class Shortlist {
 public:
  // How much room it takes to choose k of `count`.
  static std::int64_t room_for(std::int64_t k, std::int64_t count) {
    return std::min(2 * k, count + 1);
  }

  // k is at least 1.
  Shortlist(std::int64_t k, std::span<Entrant> room) : k_(k), room_(room) {}

  // No lower score can enter.
  float bar() const { return bar_; }
  // Each position at most once, in any order. Returns whether the bar has moved.
  bool add(float score, std::int64_t position);
  // Takes in a list that was given other positions.
  void merge(const Shortlist& other);

  // Writes k of each, best first; `scores` may be null. If there were fewer entrants, the rest are
  // the first of the other positions, which must have scored NaN.
  void finish(std::int64_t* positions, float* scores);

 private:
  bool enter(Entrant entrant);
  void keep_best();

  std::int64_t k_;
  std::span<Entrant> room_;
  std::int64_t size_ = 0;
  Entrant least_ = 0;  // Of the best k, when they were last chosen,
  float bar_ = -std::numeric_limits<float>::infinity();  // and its score.
};

// The positions of the k best, for 1 <= k <= scores.size() <= kMostRanked. `room` is as
// Shortlist::room_for() says.
void rank_scores(std::span<const float> scores, std::int64_t k, std::span<Entrant> room,
                 std::int64_t* positions);

}  // namespace fuseline::kernels
