#include "kernels/shortlist.h"

#include <array>
#include <bit>
#include <functional>

#include "kernels/ranking.h"

namespace fuseline::kernels {
namespace {

constexpr std::uint32_t kSign = 1U << 31U;

Entrant entrant_of(float score, std::int64_t position) {
  const std::uint32_t bits = score == 0 ? 0 : std::bit_cast<std::uint32_t>(score);  // -0 ties 0.
  const std::uint32_t ordered = (bits & kSign) != 0 ? ~bits : bits | kSign;
  return (Entrant{ordered} << 32U) | ~static_cast<std::uint32_t>(position);
}

float score_of(Entrant entrant) {
  const auto ordered = static_cast<std::uint32_t>(entrant >> 32U);
  return std::bit_cast<float>((ordered & kSign) != 0 ? ordered ^ kSign : ~ordered);
}

std::int64_t position_of(Entrant entrant) { return ~static_cast<std::uint32_t>(entrant); }

}  // namespace

bool Shortlist::add(float score, std::int64_t position) {
  return enter(entrant_of(score, position));
}

void Shortlist::merge(const Shortlist& other) {
  for (const Entrant entrant : other.room_.first(other.size_)) enter(entrant);
}

bool Shortlist::enter(Entrant entrant) {
  room_[size_] = entrant;
  size_ += entrant > least_ ? 1 : 0;
  if (size_ < std::ssize(room_)) return false;
  keep_best();
  return true;
}

void Shortlist::keep_best() {
  if (size_ <= k_) return;
  std::nth_element(room_.begin(), room_.begin() + k_ - 1, room_.begin() + size_, std::greater());
  size_ = k_;
  least_ = room_[k_ - 1];
  bar_ = score_of(least_);
}

void Shortlist::finish(std::int64_t* positions, float* scores) {
  keep_best();
  const std::span<Entrant> best = room_.first(size_);
  std::ranges::sort(best, std::greater());
  std::ranges::transform(best, positions, position_of);
  if (scores != nullptr) {
    std::ranges::transform(best, scores, score_of);
    std::fill(scores + size_, scores + k_, std::numeric_limits<float>::quiet_NaN());
  }
  if (size_ == k_) return;
  std::ranges::sort(best, {}, position_of);
  for (std::int64_t position = 0, passed = 0, filled = size_; filled < k_; ++position) {
    if (passed < size_ && position_of(best[passed]) == position) {
      ++passed;
    } else {
      positions[filled++] = position;
    }
  }
}

void rank_scores(std::span<const float> scores, std::int64_t k, std::span<Entrant> room,
                 std::int64_t* positions) {
  constexpr std::int64_t kAtOnce = 256;
  Shortlist list(k, room);
  std::array<float, kBarsAtOnce> bars;
  bars.fill(list.bar());
  std::array<std::int32_t, kAtOnce> places;
  for (std::int64_t first = 0; first < std::ssize(scores); first += kAtOnce) {
    const std::int64_t found =
        find_above(&scores[first], std::min(kAtOnce, std::ssize(scores) - first), bars.data(),
                   kBarsAtOnce, places.data());
    for (const std::int64_t place : std::span(places).first(found)) {
      if (list.add(scores[first + place], first + place)) bars.fill(list.bar());
    }
  }
  list.finish(positions, nullptr);
}

}  // namespace fuseline::kernels
