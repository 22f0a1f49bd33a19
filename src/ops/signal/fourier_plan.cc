#include "ops/signal/fourier_plan.h"

#include <algorithm>
#include <cmath>
#include <kissfft/kissfft.hh>
#include <numbers>

#include "core/check.h"

namespace fuseline::ops {
namespace {

std::int64_t checked_points(std::int64_t points) {
  if (points > kMostFourierPoints) {
    fail(ErrorCode::kResourceExhausted,
         "a Fourier transform may have {} points, but this has {}: cut the signal into frames",
         kMostFourierPoints, points);
  }
  return points;
}

// For any other radix, KISS FFT takes quadratic time, and writes to its plan.
bool has_only_small_factors(std::int64_t points) {
  for (const int radix : {2, 3, 5}) {
    while (points % radix == 0) points /= radix;
  }
  return points == 1;
}

// Its table of twiddle factors counts against the memory limit.
std::shared_ptr<const kissfft<RowPair>> budgeted_radices(std::int64_t points) {
  const std::size_t bytes = points * sizeof(ComplexPair);
  spend_on_container(bytes);
  return {new kissfft<RowPair>(points, /*inverse=*/false),
          [bytes](const kissfft<RowPair>* radices) {
            delete radices;
            refund_container(bytes);
          }};
}

// exp(-2 pi i step / steps)
ComplexPair root_of_unity(std::int64_t step, std::int64_t steps) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(step % steps) / static_cast<double>(steps);
  return {std::cos(angle), std::sin(angle)};
}

ComplexPair times_i(ComplexPair z) { return {-z.imag(), z.real()}; }

}  // namespace

// Bluestein's algorithm writes a transform of an awkward length as a convolution with a chirp,
// which takes transforms of any length that is large enough.
FourierPlan::FourierPlan(std::int64_t points) : points_(checked_points(points)) {
  if (points == 1) return;
  std::int64_t padded = has_only_small_factors(points) ? points : 2 * points - 1;
  while (!has_only_small_factors(padded)) ++padded;
  radices_ = budgeted_radices(padded);
  if (padded == points) return;

  chirp_.resize(points);
  BudgetedVector<ComplexPair> taps(padded);
  for (std::int64_t k = 0; k < points; ++k) {
    chirp_[k] = root_of_unity(k * k, 2 * points);
    taps[k] = taps[(padded - k) % padded] =
        std::conj(chirp_[k]) * RowPair(1 / static_cast<double>(padded));
  }
  filter_.resize(padded);
  radices_->transform(taps.data(), filter_.data());
}

void FourierPlan::forward(const ComplexPair* signal, ComplexPair* spectrum,
                          ComplexPair* scratch) const {
  if (radices_ == nullptr) {
    spectrum[0] = signal[0];
    return;
  }
  if (chirp_.empty()) return radices_->transform(signal, spectrum);

  const std::int64_t padded = std::ssize(filter_);
  ComplexPair* const in = scratch;
  ComplexPair* const out = scratch + padded;
  for (std::int64_t k = 0; k < points_; ++k) in[k] = signal[k] * chirp_[k];
  std::fill(in + points_, in + padded, ComplexPair());
  radices_->transform(in, out);
  // A forward transform between two conjugations is the inverse one.
  for (std::int64_t k = 0; k < padded; ++k) in[k] = std::conj(out[k] * filter_[k]);
  radices_->transform(in, out);
  for (std::int64_t k = 0; k < points_; ++k) spectrum[k] = std::conj(out[k]) * chirp_[k];
}

RealFourierPlan::RealFourierPlan(std::int64_t points)
    : points_(checked_points(points)),
      plan_(points % 2 == 0 ? points / 2 : points),
      twiddles_(points % 2 == 0 ? points / 4 + 1 : 0) {
  for (std::int64_t k = 0; k < std::ssize(twiddles_); ++k) twiddles_[k] = root_of_unity(k, points);
}

void RealFourierPlan::forward(const RowPair* signal, ComplexPair* spectrum,
                              ComplexPair* scratch) const {
  const std::int64_t size = plan_.points();
  ComplexPair* const in = scratch;
  ComplexPair* const out = scratch + size;
  if (size == points_) {
    std::copy_n(signal, size, in);
    plan_.forward(in, out, out + size);
    std::copy_n(out, bins(), spectrum);
    spectrum[0].imag(0);
    return;
  }
  for (std::int64_t k = 0; k < size; ++k) in[k] = ComplexPair(signal[2 * k], signal[2 * k + 1]);
  plan_.forward(in, out, out + size);
  spectrum[0] = out[0].real() + out[0].imag();
  spectrum[size] = out[0].real() - out[0].imag();
  // The spectra of the even and of the odd samples, parted by their symmetry and then combined.
  for (std::int64_t k = 1; 2 * k <= size; ++k) {
    const ComplexPair mirrored = std::conj(out[size - k]);
    const ComplexPair even = RowPair(0.5) * (out[k] + mirrored);
    const ComplexPair odd = RowPair(0.5) * times_i(mirrored - out[k]) * twiddles_[k];
    spectrum[size - k] = std::conj(even - odd);
    spectrum[k] = even + odd;
  }
}

void RealFourierPlan::inverse(const ComplexPair* spectrum, RowPair* signal,
                              ComplexPair* scratch) const {
  const std::int64_t size = plan_.points();
  const double scale = 1 / static_cast<double>(points_);
  ComplexPair* const in = scratch;  // Conjugated, so that the forward transform serves.
  ComplexPair* const out = scratch + size;
  if (size == points_) {
    in[0] = spectrum[0].real();
    for (std::int64_t k = 1; k < bins(); ++k) {
      in[k] = std::conj(spectrum[k]);
      in[size - k] = spectrum[k];
    }
    plan_.forward(in, out, out + size);
    for (std::int64_t k = 0; k < size; ++k) signal[k] = out[k].real() * scale;
    return;
  }
  in[0] = ComplexPair(spectrum[0].real() + spectrum[size].real(),
                      spectrum[size].real() - spectrum[0].real());
  for (std::int64_t k = 1; 2 * k <= size; ++k) {
    const ComplexPair mirrored = std::conj(spectrum[size - k]);
    const ComplexPair even = spectrum[k] + mirrored;
    const ComplexPair odd = times_i(spectrum[k] - mirrored) * std::conj(twiddles_[k]);
    in[size - k] = even - odd;
    in[k] = std::conj(even + odd);
  }
  plan_.forward(in, out, out + size);
  for (std::int64_t k = 0; k < size; ++k) {
    signal[2 * k] = out[k].real() * scale;
    signal[2 * k + 1] = -out[k].imag() * scale;
  }
}

// 512 real points take 3 microseconds.
double nanoseconds_to_transform(std::int64_t points) {
  const auto count = static_cast<double>(points);
  return 0.6 * count * std::log2(count + 1);
}

}  // namespace fuseline::ops
