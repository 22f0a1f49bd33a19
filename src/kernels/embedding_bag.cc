#include "kernels/embedding_bag.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/embedding_bag.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/capabilities.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// x86 fetches a line's neighbour by itself. Asking for every other line took 15% off cached rows of
// 64 floats on Zen 3.
constexpr std::int64_t kFetchBytes = HWY_ARCH_X86 ? 128 : 64;
// How many ids ahead rows are fetched. Cached rows took 1.2 times as long with 48.
constexpr std::int64_t kLookAhead = 24;
// Rows of 256 bytes fill the L1 cache's queue of misses sooner: 32 took 1.2 times as long on Zen 4.
constexpr std::int64_t kWideLookAhead = 16;

// Tables that together outgrow the caches have every line fetched, and only as far as L2, which
// keeps more misses in flight. On Zen 4 that takes up to half off rows from DRAM, and would add up
// to a quarter to cached ones.
constexpr std::int64_t kMostCachedBytes = 16 << 20;
constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kFarLookAhead = 32;
// Fewer rows of 256 bytes fill that queue too: 32 took 4% longer on Zen 3. There the queue bounds
// the speed, so neither another hint nor asking for a row's lines in two steps gains anything.
constexpr std::int64_t kFarWideLookAhead = 16;
// Rows of bytes are fetched from further off, and again into L1. Their misses keep the hardware
// from following the lists of ids and weights, so those are fetched too.
constexpr std::int64_t kFarByteLookAhead = 64;
constexpr std::int64_t kNearLookAhead = 8;
constexpr std::int64_t kListLookAhead = 192;

// Bags [begin, end) of a column, over the table's columns [first, first + count).
struct Stripe {
  const BagColumn& column;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t first;
  std::int64_t count;
  bool is_far;
};

// Null, or the id that is outside the table.
using Outcome = const std::int64_t*;

template <typename T>
using SumOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
constexpr bool kHasScales = std::is_same_v<T, std::int8_t>;
constexpr std::int64_t kScaleBytes = 4;

template <typename T>
HWY_INLINE const T* at_address(std::uintptr_t address) {
  return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

HWY_INLINE void prefetch_row(std::uintptr_t row, std::int64_t bytes, bool is_far) {
  if (is_far) {
    for (std::int64_t byte = 0; byte < bytes; byte += kLineBytes) {
      __builtin_prefetch(at_address<char>(row + byte), /*rw=*/0, /*locality=*/2);
    }
  } else {
    for (std::int64_t byte = 0; byte < bytes; byte += kFetchBytes) {
      __builtin_prefetch(at_address<char>(row + byte));
    }
  }
}

template <typename D, typename T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* elements) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::LoadU(d, elements);
  } else if constexpr (kHasScales<T>) {
    const auto codes = hn::LoadU(hn::Rebind<T, D>(), elements);
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), codes));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &elements->bits);
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(elements);
    const auto wide = hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), halves));
#if !FL_HAS_FLOAT16_CONVERSIONS
    // The portable conversion may read the exponent of infinities and NaN as an ordinary one.
    const auto is_special = hn::Ge(hn::Abs(wide), hn::Set(d, 65536.0F));
    return hn::IfThenElse(is_special, hn::Or(wide, hn::Inf(d)), wide);
#else
    return wide;
#endif
  }
}

// The halves of a RowScale that is in each lane.
template <typename D>
HWY_INLINE hn::Vec<D> step_of(D d, hn::Vec<D> scale) {
  return hn::And(scale, hn::BitCast(d, hn::Set(hn::RebindToUnsigned<D>(), 0xFFFF0000U)));
}

template <typename D>
HWY_INLINE hn::Vec<D> offset_of(D d, hn::Vec<D> scale) {
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::BitCast(hn::RebindToUnsigned<D>(), scale)));
}

template <typename Sum>
HWY_INLINE Sum divisor_of(const BagColumn& column, std::int64_t start, std::int64_t stop) {
  const auto* weights = static_cast<const Sum*>(column.weights);
  const bool is_norm = column.divisor == BagDivisor::kWeightNorm;
  Sum total = stop - start;
  if (weights != nullptr) {
    total = 0;
    HWY_UNROLL(1)
    for (std::int64_t e = start; e < stop; ++e)
      total += is_norm ? weights[e] * weights[e] : weights[e];
  }
  return is_norm ? std::sqrt(total) : total;
}

// Holds a stripe of a row in kVectors registers. The last ends where the stripe does, so it may
// overlap the one before: that covers any width with no masks and no reads past the row.
template <typename T, typename D, int kVectors>
class StripeAccess {
 public:
  HWY_INLINE explicit StripeAccess(const Stripe& stripe)
      : table_(stripe.column.table + stripe.first * sizeof(T)),
        row_bytes_(stripe.column.row_bytes),
        table_rows_(stripe.column.table_rows),
        ids_(stripe.column.ids),
        scales_(stripe.column.scales),
        scale_ids_(stripe.column.scale_ids != nullptr ? stripe.column.scale_ids : ids_),
        last_entry_(stripe.column.first_entry(stripe.end) - 1),
        look_ahead_(stripe.is_far ? kFarAhead : kAhead),
        count_(stripe.count),
        is_far_(stripe.is_far),
        may_straddle_(
            (table_ | row_bytes_) % std::min(kBytes, is_far_ ? kLineBytes : kFetchBytes) != 0) {}

  HWY_INLINE std::int64_t offset(int v) const {
    return v == kVectors - 1 ? count_ - kLanes : v * kLanes;
  }

  HWY_INLINE void fetch_ahead_of(std::int64_t entry) const {
    const std::int64_t later = std::min(entry + look_ahead_, last_entry_);
    const std::uintptr_t ahead = table_ + ids_[later] * row_bytes_;
    prefetch_row(ahead, kBytes, is_far_);
    if (may_straddle_) prefetch_row(ahead + count_ * sizeof(T) - 1, 1, is_far_);
    if constexpr (kHasScales<T>) {
      prefetch_row(scale_address(later), 1, is_far_);
      if (is_far_) fetch_closer(entry);
    }
  }

  HWY_INLINE bool is_far() const { return is_far_; }
  HWY_INLINE bool is_plain_until(std::int64_t stop) const {
    return !is_far_ && !may_straddle_ && scale_ids_ == ids_ && stop + kAhead <= last_entry_;
  }
  // The same, with what is_plain_until() says written out, so that a loop over it makes no choices.
  HWY_INLINE StripeAccess as_plain() const {
    StripeAccess plain = *this;
    plain.is_far_ = plain.may_straddle_ = false;
    plain.look_ahead_ = kAhead;
    plain.scale_ids_ = ids_;
    plain.last_entry_ = std::numeric_limits<std::int64_t>::max();
    return plain;
  }
  HWY_INLINE bool is_outside(std::int64_t entry) const {
    return static_cast<std::uint64_t>(ids_[entry]) >= table_rows_;
  }
  HWY_INLINE const T* row(std::int64_t entry) const {
    return at_address<T>(table_ + ids_[entry] * row_bytes_);
  }
  HWY_INLINE hn::Vec<D> scale(std::int64_t entry) const {
    float bits = 0;
    std::memcpy(&bits, at_address<char>(scale_address(entry)), sizeof(bits));
    return hn::Set(D(), bits);
  }

 private:
  HWY_INLINE void fetch_closer(std::int64_t entry) const {
    const std::int64_t soon = std::min(entry + kNearLookAhead, last_entry_);
    prefetch_row(table_ + ids_[soon] * row_bytes_, 1, false);
    prefetch_row(scale_address(soon), 1, false);
    prefetch_row(reinterpret_cast<std::uintptr_t>(ids_ + entry) + kListLookAhead * 8, 1, false);
  }

  HWY_INLINE std::uintptr_t scale_address(std::int64_t entry) const {
    return scales_ + static_cast<std::uintptr_t>(scale_ids_[entry]) * kScaleBytes;
  }

  static constexpr std::int64_t kLanes = hn::MaxLanes(D());
  static constexpr std::int64_t kBytes = kVectors * kLanes * sizeof(T);
  static constexpr std::int64_t kAhead = kBytes >= 256 ? kWideLookAhead : kLookAhead;
  static constexpr std::int64_t kFarAhead = kHasScales<T>   ? kFarByteLookAhead
                                            : kBytes >= 256 ? kFarWideLookAhead
                                                            : kFarLookAhead;

  std::uintptr_t table_;
  std::uintptr_t row_bytes_;
  std::uint64_t table_rows_;
  const std::int64_t* ids_;
  std::uintptr_t scales_;
  const std::int64_t* scale_ids_;
  std::int64_t last_entry_;
  std::int64_t look_ahead_;
  std::int64_t count_;
  bool is_far_;
  bool may_straddle_;
};

// For bags of one id each.
template <typename T, typename D, int kVectors>
HWY_NOINLINE Outcome copy_stripe(const Stripe& stripe) {
  constexpr D d;
  const StripeAccess<T, D, kVectors> access(stripe);
  const BagColumn column = stripe.column;
  for (std::int64_t bag = stripe.begin; bag < stripe.end; ++bag) {
    access.fetch_ahead_of(bag);
    if (HWY_UNLIKELY(access.is_outside(bag))) return column.ids + bag;
    const T* row = access.row(bag);
    auto* out = static_cast<SumOf<T>*>(column.out) + bag * column.out_stride + stripe.first;
    hn::Vec<D> values[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      values[v] = load_widened(d, row + access.offset(v));
      if constexpr (kHasScales<T>) {
        const auto scale = access.scale(bag);
        values[v] = column.scales_divide
                        ? hn::Div(values[v], scale)
                        : hn::MulAdd(values[v], step_of(d, scale), offset_of(d, scale));
      }
      if (column.accumulate) values[v] = hn::Add(values[v], hn::LoadU(d, out + access.offset(v)));
    }
    for (int v = 0; v < kVectors; ++v) hn::StoreU(values[v], d, out + access.offset(v));
  }
  return nullptr;
}

// Returns `stop`, or the entry whose id is outside the table.
template <bool kDivides, typename T, typename D, int kVectors>
HWY_INLINE std::int64_t sum_rows(const StripeAccess<T, D, kVectors>& access, std::int64_t entry,
                                 std::int64_t stop, const SumOf<T>* weights,
                                 std::int64_t weight_step, hn::Vec<D> (&sums)[kVectors]) {
  constexpr D d;
  for (auto& sum : sums) sum = hn::Zero(d);
  [[maybe_unused]] auto offsets = hn::Zero(d);  // Summed once for all of a row's elements.
  for (weights += entry * weight_step; entry < stop; ++entry, weights += weight_step) {
    access.fetch_ahead_of(entry);
    if (kHasScales<T> && access.is_far())
      prefetch_row(reinterpret_cast<std::uintptr_t>(weights) + kListLookAhead * 4, 1, false);
    if (HWY_UNLIKELY(access.is_outside(entry))) return entry;
    const T* row = access.row(entry);
    auto weight = hn::Set(d, *weights);
    if constexpr (kDivides) {
      weight = hn::Div(weight, access.scale(entry));
    } else if constexpr (kHasScales<T>) {
      const auto scale = access.scale(entry);
      offsets = hn::MulAdd(offset_of(d, scale), weight, offsets);
      weight = hn::Mul(weight, step_of(d, scale));
    }
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(load_widened(d, row + access.offset(v)), weight, sums[v]);
    }
  }
  if constexpr (kHasScales<T>) {
    for (auto& sum : sums) sum = hn::Add(sum, offsets);
  }
  return stop;
}

template <typename T, typename D, int kVectors>
HWY_NOINLINE Outcome pool_stripe(const Stripe& stripe) {
  using Sum = SumOf<T>;
  static constexpr Sum kOne = 1;
  constexpr D d;
  const StripeAccess<T, D, kVectors> access(stripe);
  const BagColumn column = stripe.column;
  // Loads bound the loop over floats, so multiplying by 1 is free. Arithmetic bounds it over bytes.
  const Sum* weights = column.weights != nullptr ? static_cast<const Sum*>(column.weights) : &kOne;
  const std::int64_t weight_step = column.weights != nullptr ? 1 : 0;

  std::int64_t entry = column.first_entry(stripe.begin);
  for (std::int64_t bag = stripe.begin; bag < stripe.end; ++bag) {
    const std::int64_t start = entry;
    const std::int64_t stop = column.limits[bag];
    hn::Vec<D> sums[kVectors];
    std::int64_t reached = 0;
    if (kHasScales<T> && column.scales_divide) {
      reached = sum_rows<kHasScales<T>>(access, start, stop, weights, weight_step, sums);
    } else if (kHasScales<T> && access.is_plain_until(stop)) {
      reached = column.weights == nullptr
                    ? sum_rows<false>(access.as_plain(), start, stop, &kOne, 0, sums)
                    : sum_rows<false>(access.as_plain(), start, stop, weights, 1, sums);
    } else {
      reached = sum_rows<false>(access, start, stop, weights, weight_step, sums);
    }
    if (HWY_UNLIKELY(reached < stop)) return column.ids + reached;
    entry = stop;

    if (HWY_UNLIKELY(column.empty_row != nullptr) && start == stop) {
      const Sum* row = static_cast<const Sum*>(column.empty_row) + stripe.first;
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::LoadU(d, row + access.offset(v));
    } else if (column.divisor != BagDivisor::kOne && stop - start > 1 - weight_step) {
      const Sum divisor = divisor_of<Sum>(column, start, stop);
      const bool gives_zeros = column.divide_no_nan && divisor == 0;
      const auto by = hn::Set(d, kHasScales<T> ? 1 / divisor : divisor);
      for (auto& sum : sums)
        sum = gives_zeros ? hn::Zero(d) : kHasScales<T> ? hn::Mul(sum, by) : hn::Div(sum, by);
    }

    Sum* out = static_cast<Sum*>(column.out) + bag * column.out_stride + stripe.first;
    if (column.accumulate) {
      for (int v = 0; v < kVectors; ++v)
        sums[v] = hn::Add(sums[v], hn::LoadU(d, out + access.offset(v)));
    }
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, out + access.offset(v));
  }
  return nullptr;
}

// Pools the widest stripe of `rest` that one of the register counts fits, and shrinks `rest`. It
// leaves nothing or at least one whole vector, since stripes must not overlap each other.
template <typename T, typename D, int kVectors, int... kFewer>
HWY_INLINE Outcome pool_next_stripe(Stripe& rest) {
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  constexpr std::int64_t kMost = kVectors * kLanes;
  Stripe stripe = rest;
  if (rest.count > kMost) stripe.count = std::min(kMost, rest.count - kLanes);
  if constexpr (sizeof...(kFewer) > 0) {
    if (stripe.count <= kMost - kLanes) return pool_next_stripe<T, D, kFewer...>(rest);
  }
  rest.first += stripe.count;
  rest.count -= stripe.count;
  return stripe.column.limits == nullptr ? copy_stripe<T, D, kVectors>(stripe)
                                         : pool_stripe<T, D, kVectors>(stripe);
}

template <typename T, typename D, int... kVectorCounts>
HWY_INLINE Outcome pool_stripes(Stripe rest) {
  while (rest.count > 0) {
    if (const Outcome bad = pool_next_stripe<T, D, kVectorCounts...>(rest)) return bad;
  }
  return nullptr;
}

// Rows that are narrower than a vector take narrower vectors.
template <typename T>
Outcome pool_common_column(const Stripe& whole) {
  using Full = hn::ScalableTag<float>;
  constexpr std::int64_t kLanes = hn::MaxLanes(Full());
  if (whole.count >= kLanes) return pool_stripes<T, Full, 8, 4, 3, 2, 1>(whole);
  if constexpr (kLanes > 8) {
    if (whole.count >= 8) return pool_stripes<T, hn::CappedTag<float, 8>, 2, 1>(whole);
  }
  if constexpr (kLanes > 4) {
    if (whole.count >= 4) return pool_stripes<T, hn::CappedTag<float, 4>, 2>(whole);
  }
  return pool_stripes<T, hn::CappedTag<float, 1>, 3, 1>(whole);
}

// The rarer dtypes get fewer specialisations, to keep the build short.
template <typename T>
Outcome pool_column(const Stripe& whole) {
  using Full = hn::ScalableTag<SumOf<T>>;
  constexpr std::int64_t kLanes = hn::MaxLanes(Full());
  if constexpr (kLanes > 1) {
    if (whole.count >= kLanes) return pool_stripes<T, Full, 4, 2>(whole);
  }
  return pool_stripes<T, hn::CappedTag<SumOf<T>, 1>, 1>(whole);
}

// How many rows a column starts with that its own loop is too late to fetch.
std::int64_t head_size(const BagColumn& column, std::int64_t begin, std::int64_t end, bool is_far) {
  const std::int64_t far = column.table_dtype == DType::kInt8 ? kFarByteLookAhead : kFarLookAhead;
  return std::min(column.first_entry(end) - column.first_entry(begin), is_far ? far : kLookAhead);
}

void prefetch_head(const BagColumn& column, std::int64_t begin, std::int64_t count, bool is_far) {
  const std::int64_t start = column.first_entry(begin);
  const bool has_scales = column.table_dtype == DType::kInt8;
  const std::int64_t bytes = std::min<std::int64_t>(column.width * (has_scales ? 1 : 4), 256);
  const std::int64_t* scale_ids = column.scale_ids != nullptr ? column.scale_ids : column.ids;
  for (std::int64_t entry = start; entry < start + count; ++entry) {
    prefetch_row(column.table + column.ids[entry] * column.row_bytes, bytes, is_far);
    if (has_scales) {
      prefetch_row(column.scales + static_cast<std::uintptr_t>(scale_ids[entry]) * kScaleBytes, 1,
                   is_far);
    }
  }
}

bool outgrow_the_caches(const BagColumn* columns, std::int64_t count) {
  std::int64_t room = kMostCachedBytes;
  for (std::int64_t c = 0; c < count && room >= 0; ++c) {
    const bool is_shared = c > 0 && columns[c].table == columns[c - 1].table;
    if (!is_shared) room -= columns[c].table_rows * columns[c].row_bytes;
  }
  return room < 0;
}

}  // namespace

// Returns the column that has a bad id, or -1.
std::int64_t pool_columns(const BagColumn* columns, std::int64_t count, std::int64_t begin,
                          std::int64_t end, std::int64_t* bad_id) {
  const bool is_far = outgrow_the_caches(columns, count);
  // A column of a few ids hides no latency by itself, so the window runs on into later columns.
  std::int64_t fetched_columns = 0;
  std::int64_t rows_in_flight = 0;
  for (std::int64_t c = 0; c < count; ++c) {
    while (fetched_columns < count && rows_in_flight < 2 * kLookAhead) {
      const BagColumn& later = columns[fetched_columns++];
      const std::int64_t head = head_size(later, begin, end, is_far);
      prefetch_head(later, begin, head, is_far);
      rows_in_flight += head;
    }
    const BagColumn& column = columns[c];
    rows_in_flight -= head_size(column, begin, end, is_far);

    const Stripe whole{column, begin, end, 0, column.width, is_far};
    Outcome bad = nullptr;
    switch (column.table_dtype) {
      case DType::kFloat16: bad = pool_common_column<Float16>(whole); break;
      case DType::kInt8: bad = pool_common_column<std::int8_t>(whole); break;
      case DType::kBFloat16: bad = pool_column<BFloat16>(whole); break;
      case DType::kFloat64: bad = pool_column<double>(whole); break;
      default: bad = pool_common_column<float>(whole);
    }
    if (bad != nullptr) {
      *bad_id = *bad;
      return c;
    }
  }
  return -1;
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(pool_columns);

std::optional<BadId> pool_bags(std::span<const BagColumn> columns, std::int64_t begin,
                               std::int64_t end) {
  if (begin >= end) return std::nullopt;
  BadId bad{};
  bad.column =
      HWY_DYNAMIC_DISPATCH(pool_columns)(columns.data(), std::ssize(columns), begin, end, &bad.id);
  return bad.column < 0 ? std::nullopt : std::optional(bad);
}

}  // namespace fuseline::kernels
#endif
