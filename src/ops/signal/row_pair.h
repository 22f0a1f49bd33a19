#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <type_traits>

namespace fuseline::ops {

// One number from each of two rows, in a vector register that every x86-64 and Arm core has. KISS
// FFT takes it for a scalar, and transforms both rows in less time than it takes for one of
// doubles. No row's numbers reach the other's lane.
struct RowPair {
  using Lanes = double __attribute__((vector_size(16)));

  RowPair() = default;
  RowPair(double first, double second) : lanes{first, second} {}
  // NOLINTBEGIN(google-explicit-constructor): KISS FFT's twiddle factors, which are alike in both
  // lanes, pass through std::acos and std::exp.
  RowPair(double both) : lanes{both, both} {}
  operator double() const { return lanes[0]; }
  // NOLINTEND(google-explicit-constructor)

  double operator[](int lane) const { return lanes[lane]; }

  RowPair& operator+=(RowPair other) { return assign(lanes + other.lanes); }
  RowPair& operator-=(RowPair other) { return assign(lanes - other.lanes); }
  RowPair& operator*=(RowPair other) { return assign(lanes * other.lanes); }
  friend RowPair operator+(RowPair a, RowPair b) { return a += b; }
  friend RowPair operator-(RowPair a, RowPair b) { return a -= b; }
  friend RowPair operator*(RowPair a, RowPair b) { return a *= b; }
  friend RowPair operator-(RowPair a) { return a.assign(-a.lanes); }
  template <typename T>
    requires std::is_arithmetic_v<T>
  friend RowPair operator*(T factor, RowPair a) {
    return a *= static_cast<double>(factor);
  }
  friend RowPair operator*(RowPair a, double factor) { return a *= factor; }

  Lanes lanes;

 private:
  RowPair& assign(Lanes values) {
    lanes = values;
    return *this;
  }
};

using ComplexPair = std::complex<RowPair>;

// Where the two rows start in a tensor. They are the same for a row that has no partner.
using RowStarts = std::array<std::int64_t, 2>;

template <typename T>
RowPair load_pair(const T* elements, RowStarts starts) {
  return {elements[starts[0]], elements[starts[1]]};
}

template <typename T>
ComplexPair load_pair(const std::complex<T>* elements, RowStarts starts) {
  const std::complex<T> first = elements[starts[0]];
  const std::complex<T> second = elements[starts[1]];
  return {{first.real(), second.real()}, {first.imag(), second.imag()}};
}

template <typename T>
void store_pair(RowPair pair, T* elements, RowStarts starts) {
  elements[starts[0]] = static_cast<T>(pair[0]);
  elements[starts[1]] = static_cast<T>(pair[1]);
}

template <typename T>
void store_pair(const ComplexPair& pair, std::complex<T>* elements, RowStarts starts) {
  elements[starts[0]] = {static_cast<T>(pair.real()[0]), static_cast<T>(pair.imag()[0])};
  elements[starts[1]] = {static_cast<T>(pair.real()[1]), static_cast<T>(pair.imag()[1])};
}

}  // namespace fuseline::ops
