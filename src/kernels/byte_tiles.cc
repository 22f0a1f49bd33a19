#include "kernels/byte_tiles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/byte_tiles.cc"
#include <hwy/foreach_target.h>
// Highway itself comes after foreach_target.h.
#include <hwy/highway.h>

#include "kernels/byte_dots-inl.h"
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
using Levels = ByteRows::Levels;

constexpr std::int64_t kLanes = hn::MaxLanes(Tag());
constexpr std::int64_t kPanel = 2 * kLanes;

template <typename T>
HWY_INLINE T read(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

// Of some values and zero.
struct Range {
  float half;  // The whole might overflow.
  float least;
};

// Floats compare as their bits do, which puts NaNs beyond the infinities.
HWY_INLINE Range range_of(const float* from, std::int64_t count) {
  const IntTag signed_tag;
  const hn::RebindToUnsigned<IntTag> unsigned_tag;
  auto high = hn::Zero(signed_tag);
  auto low = hn::Set(unsigned_tag, 0x80000000U);
  const auto widen_to = [&](Vector x) HWY_ATTR {
    high = hn::Max(high, hn::BitCast(signed_tag, x));
    low = hn::Max(low, hn::BitCast(unsigned_tag, x));
  };
  std::int64_t k = 0;
  HWY_UNROLL(4)
  for (; k + kLanes <= count; k += kLanes) widen_to(hn::LoadU(Tag(), from + k));
  if (k < count) widen_to(load_first(Tag(), from + k, count - k));
  const auto most = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(signed_tag, high)));
  const auto least = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(unsigned_tag, low)));
  return {0.5F * most - 0.5F * least, least};
}

// Writes whole vectors, up to a whole octet.
HWY_INLINE void round_block(const float* from, std::int64_t count, const Range& range,
                            std::byte* to) {
  // A little under, so that rounding both ends outwards cannot add a level.
  constexpr float kHalfLevels = (kMostLevel - 1.0F / 1024) / 2;
  constexpr float kRounder = 12582912;  // Adding it leaves an integer in the low bits.
  constexpr int kShift = kAreRowsSigned ? 128 : 0;
  using Byte = std::conditional_t<kAreRowsSigned, std::int8_t, std::uint8_t>;
  const hn::Rebind<Byte, IntTag> bytes;

  const auto [half_range, least] = range;
  const bool is_finite = half_range <= std::numeric_limits<float>::max();
  const float half = std::max(half_range, kMostLevel * std::numeric_limits<float>::min());
  const Vector inverse = hn::Set(Tag(), kHalfLevels / half);
  const auto level_of = [&](Vector x) HWY_ATTR {
    return hn::BitCast(IntTag(), hn::MulAdd(x, inverse, hn::Set(Tag(), kRounder)));
  };
  const Ints origin = hn::Add(level_of(hn::Set(Tag(), least)), hn::Set(IntTag(), kShift));
  const Ints zero = hn::Sub(hn::BitCast(IntTag(), hn::Set(Tag(), kRounder)), origin);
  const Levels levels{is_finite ? half / kHalfLevels : std::numeric_limits<float>::quiet_NaN(),
                      is_finite ? static_cast<float>(hn::GetLane(zero)) : 0};
  std::memcpy(to, &levels, sizeof(levels));

  auto* const out = reinterpret_cast<Byte*>(to + sizeof(levels));
  const auto store = [&](Vector x, std::int64_t k) HWY_ATTR {
    hn::StoreU(hn::DemoteTo(bytes, hn::Sub(level_of(x), origin)), bytes, out + k);
  };
  std::int64_t k = 0;
#if FL_X86_HAS(HWY_AVX2) && !FL_X86_HAS(HWY_AVX3)
  // AVX2 narrows two vectors at once, within each half of them.
  for (; k + 4 * kLanes <= count; k += 4 * kLanes) {
    const auto at = [&](int v) HWY_ATTR {
      return hn::Sub(level_of(hn::LoadU(Tag(), from + k + v * kLanes)), origin).raw;
    };
    const Ints quads{
        _mm256_packus_epi16(_mm256_packs_epi32(at(0), at(1)), _mm256_packs_epi32(at(2), at(3)))};
    const Ints ordered{
        _mm256_permutevar8x32_epi32(quads.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
    hn::StoreU(ordered, IntTag(), reinterpret_cast<std::int32_t*>(out + k));
  }
#endif
  for (; k + kLanes <= count; k += kLanes) store(hn::LoadU(Tag(), from + k), k);
  // Zeros, since b has none here if only some of its terms are multiplied.
  for (; k < round_up(count, kOctet); k += kLanes) {
    store(k < count ? load_first(Tag(), from + k, count - k) : hn::Zero(Tag()), k);
  }
}

void round_rows_impl(ConstRows a, std::int64_t rows, std::int64_t count, Rows<std::byte> to) {
  // A few rows at a time, so that one's range is found while another's is awaited.
  constexpr std::int64_t kRows = 4;
  std::array<Range, kRows> ranges;
  for (std::int64_t first = 0; first < rows; first += kRows) {
    const std::int64_t some = std::min(kRows, rows - first);
    for (std::int64_t r = 0; r < some; ++r) ranges[r] = range_of(a[first + r], count);
    for (std::int64_t r = 0; r < some; ++r)
      round_block(a[first + r], count, ranges[r], to[first + r]);
  }
}

template <class Dot>
void copy_rows(Rows<const std::int8_t> a, std::int64_t rows, std::int64_t count,
               Rows<std::byte> to) {
  constexpr Levels kLevels{1, kAreRowsSigned ? 0 : 128};
  constexpr std::uint32_t kFlip = kAreRowsSigned ? 0 : 0x80808080U;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::array<std::uint32_t, kByteBlock / kQuad> quads;
    const std::int64_t size = round_up(count, kOctet) / kQuad;
    if (size > 0) quads[size - 1] = quads[size - 2] = 0;
    std::copy_n(a[row], count, reinterpret_cast<std::int8_t*>(quads.data()));
    std::memcpy(to[row], &kLevels, sizeof(kLevels));
    auto* const words = reinterpret_cast<std::uint32_t*>(to[row] + sizeof(kLevels));
    for (std::int64_t i = 0; i < size; ++i) {
      for (int part = 0; part < Dot::kParts; ++part) {
        words[i * Dot::kParts + part] = Dot::word_of_row(quads[i] ^ kFlip, part);
      }
    }
  }
}

void copy_rows_impl(Rows<const std::int8_t> a, std::int64_t rows, std::int64_t count,
                    Rows<std::byte> to) {
  (has_quad_dot() ? copy_rows<QuadDot> : copy_rows<FullRangeDot>)(a, rows, count, to);
}

// Tiles of one size, each below the last, over one block of the depth.
template <typename T>
struct TileRun {
  std::int64_t tiles;
  std::int64_t depth;
  Rows<const std::byte> a;
  const std::int32_t* b;
  std::int64_t panel_stride;  // In words.
  const float* scales;
  const float* column_sums;
  std::int64_t columns;
  Rows<const T> addend;
  Rows<T> c;
  float floor;  // Zero for a ReLU. A test for one, or for the addend, would show in a shallow
                // product.
};

// What the columns of one vector share.
struct ColumnTerms {
  template <typename T>
  HWY_INLINE ColumnTerms(const TileRun<T>& run, std::int64_t column)
      : scales(hn::LoadU(Tag(), run.scales + column)),
        sums(hn::LoadU(Tag(), run.column_sums + column)) {}

  Vector scales;
  Vector sums;
};

// And what the columns of one row do.
struct RowTerms {
  HWY_INLINE explicit RowTerms(const std::byte* block)
      : step(hn::Set(Tag(), read<float>(block + offsetof(Levels, step)))),
        zero(hn::Set(Tag(), read<float>(block + offsetof(Levels, zero)))) {}

  Vector step;
  Vector zero;
};

// One vector of c from its integer sums.
template <class V>
HWY_INLINE V finished(Ints sums, const RowTerms& row, const ColumnTerms& columns, V addend,
                      Vector floor) {
  // All three are integers below 2^24.
  const Vector exact = hn::NegMulAdd(row.zero, columns.sums, hn::ConvertTo(Tag(), sums));
  if constexpr (std::is_same_v<V, Ints>) {
    return hn::Add(addend, hn::ConvertTo(IntTag(), exact));
  } else {
    // Rounded before it meets the addend, which the zero keeps the compiler from fusing. So a sum
    // of products has the same bits whether a caller adds them or passes one on as the addend.
    const Vector product = hn::MulAdd(hn::Mul(exact, columns.scales), row.step, hn::Zero(Tag()));
    return at_least(hn::Add(addend, product), floor);
  }
}

// For the last panel. The sums come through the L1 cache, which spares each tile a copy of this.
template <typename T>
HWY_NOINLINE void finish_partly(const TileRun<T>& run, const std::int32_t* sums, std::int64_t first,
                                std::int64_t rows) {
  const hn::ScalableTag<T> d;
  for (std::int64_t row = first; row < first + rows; ++row, sums += kPanel) {
    for (std::int64_t n = 0; n < run.columns; n += kLanes) {
      const std::int64_t lanes = std::min(kLanes, run.columns - n);
      const auto y =
          finished(hn::Load(IntTag(), sums + n), RowTerms(run.a[row]), ColumnTerms(run, n),
                   load_first(d, run.addend[row] + n, lanes), hn::Set(Tag(), run.floor));
      store_first(y, d, run.c[row] + n, lanes);
    }
  }
}

template <class Dot, typename T, int kRows, int kPanels>
void multiply_tiles(const TileRun<T>& shared_run) {
  constexpr int kVectors = 2 * kPanels;
  constexpr std::int64_t kStepWords = Dot::kTerms / kQuad * kPanelWords;
  const IntTag d;
  const TileRun<T> run = shared_run;  // A copy, which stores to c cannot change.
  for (std::int64_t row = 0; row < run.tiles * kRows; row += kRows) {
    Ints sums[kRows][kVectors];
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

    Rows<const std::byte> a{run.a[row] + sizeof(Levels), run.a.stride};
    const std::int32_t* const end = run.b + run.depth / Dot::kTerms * kStepWords;
    for (const std::int32_t* b = run.b; b != end; b += kStepWords, a.data += kQuad * Dot::kParts) {
      HWY_UNROLL(16)
      for (int panel = 0; panel < kPanels; ++panel) {
        Ints weights[2][Dot::kParts];
        HWY_UNROLL(16)
        for (int i = 0; i < 2 * Dot::kParts; ++i) {
          weights[i % 2][i / 2] =
              Dot::weights(b + panel * run.panel_stride + i % 2 * kLanes, i / 2);
        }
        HWY_UNROLL(16)
        for (int r = 0; r < kRows; ++r) {
          Ints words[Dot::kParts];
          HWY_UNROLL(16)
          for (int part = 0; part < Dot::kParts; ++part) {
            words[part] = hn::Set(d, read<std::int32_t>(a[r] + kQuad * part));
          }
          HWY_UNROLL(16)
          for (int v = 0; v < 2; ++v) {
            Ints& sum = sums[r][2 * panel + v];
            sum = Dot::add(sum, words, weights[v]);
          }
        }
      }
    }

    if (kPanels == 1 && run.columns < kPanel) {
      HWY_ALIGN std::int32_t held[kRows * kPanel];
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * 2; ++i) hn::Store(sums[i / 2][i % 2], d, held + i * kLanes);
      finish_partly(shared_run, held, row, kRows);
      continue;
    }
    const hn::ScalableTag<T> out;
    const Vector floor = hn::Set(Tag(), run.floor);
    HWY_UNROLL(16)
    for (int first = 0; first < kVectors; first += 2) {
      const ColumnTerms columns[] = {{run, first * kLanes}, {run, (first + 1) * kLanes}};
      HWY_UNROLL(16)
      for (int r = 0; r < kRows; ++r) {
        const RowTerms terms(run.a[row + r]);
        HWY_UNROLL(16)
        for (int v = first; v < first + 2; ++v) {
          const auto addend = hn::LoadU(out, run.addend[row + r] + v * kLanes);
          hn::StoreU(finished(sums[r][v], terms, columns[v - first], addend, floor), out,
                     run.c[row + r] + v * kLanes);
        }
      }
    }
  }
}

template <class Dot, typename T, int... kIndex>
constexpr auto tiles_by_height(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&multiply_tiles<Dot, T, kIndex + 1, 1>...};
}

// One or two rows take panels side by side, to fill the registers.
constexpr int kWideSums = 4;

// All rows of `columns` columns from `column`.
template <class Dot, typename T>
HWY_INLINE void multiply_strip(const ByteProduct<T>& product, std::int64_t column,
                               std::int64_t columns) {
  static constexpr auto kTiles =
      tiles_by_height<Dot, T>(std::make_integer_sequence<int, Dot::kMostRows>());
  const std::int64_t rows = product.a.rows();
  const std::int64_t depth = round_up(product.a.depth(), kOctet);
  const BytePanels b = product.b.from(column);
  const std::int64_t blocks = byte_blocks(depth);
  static constexpr std::array<T, kWideSums * kPanel> kZeros{};
  const Rows<const T> addend = product.addend.data != nullptr ? product.addend.from(0, column)
                                                              : Rows<const T>{kZeros.data(), 0};
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t k = block * kByteBlock;
    TileRun<T> run{.tiles = 1,
                   .depth = std::min(kByteBlock, depth - k),
                   .a = product.a.block(block),
                   .b = reinterpret_cast<const std::int32_t*>(b.panels + k * kPanel),
                   .panel_stride = b.depth / kQuad * kPanelWords,
                   .scales = b.scales,
                   .column_sums = b.sums[block],
                   .columns = columns,
                   .addend = block == 0 ? addend : product.c.from(0, column),
                   .c = product.c.from(0, column),
                   .floor = product.rectifies && block == blocks - 1
                                ? 0
                                : -std::numeric_limits<float>::infinity()};
    if (columns > kPanel) {
      rows == 1 ? multiply_tiles<Dot, T, 1, kWideSums>(run)
                : multiply_tiles<Dot, T, 2, kWideSums / 2>(run);
      continue;
    }
    run.tiles = rows / Dot::kMostRows;
    if (run.tiles > 0) kTiles.back()(run);
    const std::int64_t done = run.tiles * Dot::kMostRows;
    if (done == rows) continue;
    run.tiles = 1;
    run.a = run.a.from(done);
    run.addend = run.addend.from(done);
    run.c = run.c.from(done);
    kTiles[rows - done - 1](run);
  }
}

// Wide strips as far as they fit, and then single panels.
template <class Dot, typename T>
void multiply_with(const ByteProduct<T>& product) {
  const std::int64_t rows = product.a.rows();
  const std::int64_t wide = kPanel * (rows == 1 ? kWideSums : rows == 2 ? kWideSums / 2 : 1);
  const std::int64_t whole = product.columns & -wide;
  const auto take_the_rest = [&]() HWY_ATTR {
    for (std::int64_t column = whole; column < product.columns; column += kPanel) {
      multiply_strip<Dot>(product, column, std::min(kPanel, product.columns - column));
    }
  };
  if (product.backwards) take_the_rest();
  for (std::int64_t done = 0; done < whole; done += wide) {
    multiply_strip<Dot>(product, product.backwards ? whole - wide - done : done, wide);
  }
  if (!product.backwards) take_the_rest();
}

void multiply_rounded_impl(const ByteProduct<float>& product) {
  has_quad_dot() ? multiply_with<QuadDot>(product) : multiply_with<BoundedDot>(product);
}

void multiply_exact_impl(const ByteProduct<std::int32_t>& product) {
  has_quad_dot() ? multiply_with<QuadDot>(product) : multiply_with<FullRangeDot>(product);
}

std::int64_t exact_bytes_for_term_impl() { return has_quad_dot() ? 1 : FullRangeDot::kParts; }

// Measured for AVX2 on Zen 3. The others are from the number of instructions.
double byte_tile_speedup_impl(WeightFormat format) {
  if (has_quad_dot()) return 3.5;
  if (kAreRowsSigned) return 0.5;
  return format == WeightFormat::kInt8 ? 2.3 : 1.4;
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(round_rows_impl);
HWY_EXPORT(copy_rows_impl);
HWY_EXPORT(exact_bytes_for_term_impl);
HWY_EXPORT(multiply_rounded_impl);
HWY_EXPORT(multiply_exact_impl);
HWY_EXPORT(byte_tile_speedup_impl);

ByteRows::ByteRows(ConstRows a, std::int64_t rows, std::int64_t depth)
    : rows_(rows), depth_(depth) {
  allocate(1);
  for (std::int64_t i = 0; i < byte_blocks(depth); ++i) {
    HWY_DYNAMIC_DISPATCH(round_rows_impl)(a.from(0, i * kByteBlock), rows,
                                          std::min(kByteBlock, depth - i * kByteBlock),
                                          {data_ + i * rows * stride_, stride_});
  }
}

ByteRows::ByteRows(Rows<const std::int8_t> a, std::int64_t rows, std::int64_t depth)
    : rows_(rows), depth_(depth) {
  allocate(HWY_DYNAMIC_DISPATCH(exact_bytes_for_term_impl)());
  for (std::int64_t i = 0; i < byte_blocks(depth); ++i) {
    HWY_DYNAMIC_DISPATCH(copy_rows_impl)(a.from(0, i * kByteBlock), rows,
                                         std::min(kByteBlock, depth - i * kByteBlock),
                                         {data_ + i * rows * stride_, stride_});
  }
}

void ByteRows::allocate(std::int64_t bytes_for_term) {
  constexpr std::int64_t kMostLanes = 16;
  stride_ = std::int64_t{sizeof(Levels)} +
            round_up(std::min(depth_, kByteBlock), kMostLanes) * bytes_for_term;
  const std::int64_t size = byte_blocks(depth_) * rows_ * stride_;
  if (size > std::ssize(few_)) many_ = Tensor::uninitialized(DType::kUInt8, {size});
  data_ = many_.defined() ? many_.mutable_bytes() : few_.data();
}

void multiply_bytes(const ByteProduct<float>& product) {
  HWY_DYNAMIC_DISPATCH(multiply_rounded_impl)(product);
}

void multiply_bytes(const ByteProduct<std::int32_t>& product) {
  HWY_DYNAMIC_DISPATCH(multiply_exact_impl)(product);
}

double byte_tile_speedup(WeightFormat format) {
  return HWY_DYNAMIC_DISPATCH(byte_tile_speedup_impl)(format);
}

}  // namespace fuseline::kernels
#endif
