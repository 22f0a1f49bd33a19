#include "ops/math/cast.h"

#include <bit>
#include <cmath>
#include <limits>

#include "core/complex.h"
#include "kernels/half_conversion.h"
#include "ops/axis_map.h"
#include "ops/math/integer_facts.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

using Conversion = void (*)(const void* from, std::int64_t count, void* to);

// C++ leaves NaN and floats out of range undefined. This gives what x86 does, on every machine.
template <typename To, typename From>
To truncated(From value) {
  constexpr auto kTwoTo63 = static_cast<From>(std::uint64_t{1} << 63U);
  if (std::is_same_v<To, std::uint64_t> && value >= kTwoTo63) {
    return value < 2 * kTwoTo63 ? static_cast<To>(value) : 0;
  }
  using Signed = std::conditional_t<(sizeof(To) < 4 || std::is_same_v<To, std::int32_t>),
                                    std::int32_t, std::int64_t>;
  constexpr Signed kLowest = std::numeric_limits<Signed>::min();
  const bool fits = std::abs(value) < -static_cast<From>(kLowest);
  return static_cast<To>(fits ? static_cast<Signed>(value) : kLowest);
}

template <typename From, typename To>
void convert(const void* from, std::int64_t count, void* to) {
  const auto* in = static_cast<const From*>(from);
  auto* out = static_cast<To*>(to);
  for (std::int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_floating_point_v<From> && is_integer(kDTypeOf<To>)) {
      out[i] = truncated<To>(in[i]);
    } else {
      out[i] = static_cast<To>(in[i]);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
    }
  }
}

template <typename Half>
void widen(const void* from, std::int64_t count, void* to) {
  kernels::widen(std::span(static_cast<const Half*>(from), count), static_cast<float*>(to));
}

template <typename Half>
void narrow(const void* from, std::int64_t count, void* to) {
  kernels::narrow(std::span(static_cast<const float*>(from), count), static_cast<Half*>(to));
}

// The rarer dtypes convert only to and from one of these, which keeps the table small.
using Common = TypeList<float, std::int32_t, std::int64_t, bool, double, std::uint64_t>;
using Small = TypeList<std::int8_t, std::int16_t, std::uint8_t, std::uint16_t, std::uint32_t>;

bool is_small(DType dtype) {
  return is_integer(dtype) && size_of(dtype) < 8 && dtype != DType::kInt32;
}

// The dtype to convert to first: `to` itself where there is a direct conversion.
DType first_step(DType from, DType to) {
  if (widened(from) != from) return DType::kFloat32;
  if (is_small(from)) return from == DType::kUInt32 ? DType::kInt64 : DType::kInt32;
  return from == DType::kFloat32 ? to : widened(to);
}

Conversion direct_conversion(DType from, DType to) {
  if (from == DType::kFloat16) return &widen<Float16>;
  if (from == DType::kBFloat16) return &widen<BFloat16>;
  if (to == DType::kFloat16) return &narrow<Float16>;
  if (to == DType::kBFloat16) return &narrow<BFloat16>;
  if (from == DType::kUInt32) return &convert<std::uint32_t, std::int64_t>;
  if (is_small(from)) {
    return visit(Small{}, from, []<typename From>() { return &convert<From, std::int32_t>; });
  }
  return visit(Common{}, from, [to]<typename From>() {
    return visit(JoinTypes<Common, Small>{}, to, []<typename To>() { return &convert<From, To>; });
  });
}

void expect_castable(DType from, DType to) {
  const auto has_values = [](DType dtype) {
    return is_numeric(dtype) || is_complex(dtype) || dtype == DType::kBool;
  };
  if (from != to && !(has_values(from) && has_values(to))) {
    fail(ErrorCode::kUnimplemented, "cannot cast {} to {}: expected numbers or bools", from, to);
  }
}

// Either dtype is complex. The imaginary part is dropped, or starts as 0.
Tensor cast_complex(const Context& context, const Tensor& tensor, DType to) {
  if (!is_complex(tensor.dtype())) return from_reals(cast(context, tensor, part_dtype(to)));
  if (is_complex(to)) return from_pairs(cast(context, to_pairs(tensor), part_dtype(to)));
  Tensor reals = context.allocate(part_dtype(tensor.dtype()), tensor.shape());
  visit(ComplexTypes{}, tensor.dtype(), [&]<typename T>() {
    auto* next = reals.mutable_data<typename T::value_type>().data();
    for (const T value : tensor.data<T>()) *next++ = value.real();
  });
  return cast(context, reals, to);
}

int mantissa_bits(DType dtype) {
  switch (dtype) {
    case DType::kFloat64: return 52;
    case DType::kFloat32: return 23;
    case DType::kFloat16: return 10;
    default: return 7;
  }
}

// Clears the digits that `to` lacks, so that converting rounds toward zero.
Tensor without_low_digits(const Context& context, const Tensor& tensor, DType to) {
  Tensor wide = cast(context, tensor, DType::kFloat64).clone();
  const std::uint64_t kept = ~std::uint64_t{0} << (52 - mantissa_bits(to));
  for (double& value : wide.mutable_data<double>()) {
    if (std::isnan(value)) continue;
    value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & kept);
  }
  return wide;
}

class Cast final : public Op {
 public:
  explicit Cast(AttrReader& attrs)
      : to_(attrs.get<DType>("DstT")), truncate_(attrs.get<bool>("Truncate", false)) {}

  Types infer(const OperandTypes& in) const override {
    expect_castable(in[0].dtype, to_);
    Type out = in[0].with_dtype(to_).layout();
    infer_cast_facts(in[0], out);
    return {out};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.convert(0);
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    const bool truncates = truncate_ && is_floating(x.dtype()) && is_floating(to_) &&
                           size_of(to_) < size_of(x.dtype());
    call.output() = truncates
                        ? cast(call.context(), without_low_digits(call.context(), x, to_), to_)
                        : cast(call.context(), x, to_);
  }

 private:
  DType to_;
  bool truncate_;
};

const OpFamily kCastFamily{"math",
                           {define<Cast>("Cast"_op, {.operands = {"x"}, .elementwise = true})}};

}  // namespace

Tensor cast(const Context& context, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  expect_castable(tensor.dtype(), dtype);
  if (is_complex(tensor.dtype()) || is_complex(dtype)) return cast_complex(context, tensor, dtype);
  const DType step = first_step(tensor.dtype(), dtype);
  const Conversion conversion = direct_conversion(tensor.dtype(), step);
  Tensor out = context.allocate(step, tensor.shape());
  context.threads().parallel_for(out.size(), 0.5, [&](std::int64_t begin, std::int64_t end) {
    conversion(tensor.bytes() + begin * size_of(tensor.dtype()), end - begin,
               out.mutable_bytes() + begin * size_of(step));
  });
  if (step == dtype) return out;
  return cast(context, out, dtype);
}

}  // namespace fuseline::ops
