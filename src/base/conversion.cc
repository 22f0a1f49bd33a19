#include "base/conversion.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>

#include "base/decimal.h"
#include "core/context.h"
#include "core/tensor_values.h"
#include "core/visit.h"

namespace fuseline {
namespace {

// From here on, several integers round to one float.
constexpr std::uint64_t first_inexact_integer(DType width) {
  int bits = 53;
  if (width == DType::kFloat32) bits = 24;
  if (width == DType::kFloat16) bits = 11;
  if (width == DType::kBFloat16) bits = 8;
  return std::uint64_t{1} << bits;
}

std::optional<std::uint64_t> parse_digits(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::uint64_t> whole_magnitude(DecimalDigits number) {
  constexpr int kMostDigits = 20;
  if (number.digits.empty()) return 0;
  if (number.exponent <= 0 || number.exponent > kMostDigits ||
      number.digits.find_first_not_of('0', number.exponent) != std::string::npos) {
    return std::nullopt;
  }
  number.digits.resize(number.exponent, '0');
  return parse_digits(number.digits);
}

bool is_rounded(std::string_view text, const DecimalDigits& number, std::uint64_t value) {
  // %g and spreadsheets shorten no number below this, but R writes an exact 100000 as 1e+05.
  constexpr std::uint64_t kFirstShortened = 1'000'000;
  constexpr std::size_t kMostFloat32Digits = 9;
  const std::size_t shown = number.digits.size();
  if (value >= first_inexact_integer(DType::kFloat64)) return true;
  if (value != 0 && std::cmp_less(shown, number.exponent))
    return shown > 1 || value >= kFirstShortened;
  // As a float32 is printed. Java, which gives sound doubles an exponent too, writes no sign.
  return value >= first_inexact_integer(DType::kFloat32) && shown <= kMostFloat32Digits &&
         text.find('+', 1) != std::string_view::npos;
}

// Rounds to odd, so that rounding once more, to a half, gives what rounding once would.
float on_the_way_to_half(double value) {
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<std::uint32_t>(nearest);
  if (!std::isfinite(nearest) || nearest == value) return nearest;
  if (std::abs(nearest) > std::abs(value)) --bits;
  return std::bit_cast<float>(bits | 1U);
}

template <typename To, typename From>
To nearest(From value) {
  if constexpr (std::is_arithmetic_v<To>) {
    return static_cast<To>(value);
  } else {
    return To(on_the_way_to_half(static_cast<double>(value)));
  }
}

template <typename To, typename From>
bool survives(From value, To result) {
  if constexpr (std::is_integral_v<To>) {
    return std::in_range<To>(value);
  } else {
    return std::isinf(static_cast<Widened<To>>(result)) == std::isinf(value);
  }
}

template <typename T>
[[noreturn]] void refuse_misfit(const T& value, DType dtype) {
  fail(ErrorCode::kInvalidArgument, "{} does not fit the dtype {}", value, dtype);
}

template <typename To, typename From>
void fit_all(std::span<const From> values, To* out) {
  // These loops have no exit and no branch, so that they vectorise.
  for (std::size_t i = 0; i < values.size(); ++i) out[i] = nearest<To>(values[i]);
  int is_doubtful = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if constexpr (std::is_integral_v<To>) {
      is_doubtful |= survives(values[i], out[i]) ? 0 : 1;
    } else {
      is_doubtful |= std::abs(static_cast<Widened<To>>(out[i])) == INFINITY ? 1 : 0;
    }
  }
  for (std::size_t i = 0; is_doubtful != 0 && i < values.size(); ++i) {
    if (!survives(values[i], out[i])) refuse_misfit(values[i], kDTypeOf<To>);
  }
}

// The rarer dtypes go by way of one that holds them, which keeps the table of loops small.
Tensor in_a_common_dtype(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (is_floating(dtype) && size_of(dtype) == 2)
    return Tensor::from<double>(to_doubles(tensor), tensor.shape());
  return is_integer(dtype) && dtype != DType::kInt32 && dtype != DType::kUInt64 ? as_int64(tensor)
                                                                                : tensor;
}

}  // namespace

std::optional<Integer> whole_value(double value, DType width) {
  if (value != std::trunc(value) || std::isinf(value)) return std::nullopt;
  FL_CHECK(std::abs(value) < static_cast<double>(first_inexact_integer(width)),
           "expected an integer, found the {} {}, which may have lost its last digits; keep such "
           "values in an integer type",
           width, value);
  return Integer{static_cast<std::uint64_t>(std::abs(value)), value < 0};
}

std::optional<Integer> parse_integer(std::string_view text) {
  const bool has_minus = text.starts_with('-');
  if (const auto value = parse_digits(text.substr(has_minus || text.starts_with('+') ? 1 : 0)))
    return Integer{*value, has_minus && *value != 0};
  const std::optional<double> number = parse_double(text);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  const DecimalDigits digits = digits_of(text);
  const std::optional<std::uint64_t> value = whole_magnitude(digits);
  if (!value) return std::nullopt;
  FL_CHECK(!is_rounded(text, digits, *value),
           "expected an integer in full, found '{:.60}', which may have lost its last digits",
           text);
  return Integer{*value, has_minus && *value != 0};
}

std::int64_t fit_integer(Integer value, DType dtype) {
  const bool is_signed = dtype <= DType::kInt64;
  const int bits =
      dtype == DType::kBool ? 1 : 8 * static_cast<int>(size_of(dtype)) - (is_signed ? 1 : 0);
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - bits);
  if (value.is_negative ? !is_signed || value.magnitude - 1 > most : value.magnitude > most)
    refuse_misfit(fmt::format("{}{}", value.is_negative ? "-" : "", value.magnitude), dtype);
  return static_cast<std::int64_t>(value.is_negative ? 0 - value.magnitude : value.magnitude);
}

double fit_float(double value, DType dtype) {
  return visit(FloatTypes{}, dtype, [&]<typename To>() -> double {
    const To result = nearest<To>(value);
    if (!survives(value, result)) refuse_misfit(value, dtype);
    return static_cast<Widened<To>>(result);
  });
}

Tensor fit_tensor(const Tensor& tensor, DType dtype) {
  const DType found = tensor.dtype();
  if (found == dtype) return tensor;
  if (tensor.size() == 0) return Tensor::zeros(dtype, tensor.shape());
  FL_CHECK(is_floating(dtype) ? is_numeric(found) : is_integer(dtype) && is_integer(found),
           "expected the dtype {}, found {}", dtype, found);

  using Integers = TypeList<std::int64_t, std::int32_t, std::uint64_t>;
  const Tensor source = in_a_common_dtype(tensor);
  Tensor result = Context().allocate(dtype, tensor.shape());
  visit(JoinTypes<WideFloatTypes, Integers>{}, source.dtype(), [&]<typename From>() {
    using Targets = std::conditional_t<std::is_integral_v<From>, NumberTypes, FloatTypes>;
    visit(Targets{}, dtype,
          [&]<typename To>() { fit_all(source.data<From>(), result.mutable_data<To>().data()); });
  });
  return result;
}

}  // namespace fuseline
