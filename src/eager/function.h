#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "core/fixed_string.h"
#include "eager/registry.h"

// An eager function is defined by the body of its C++ function:
//
//   Value math::add(const Value& x, const Value& y, std::string_view name) {
//     return call<"math.add", "x y name", eager::add, eager::kBinary>(x, y, name);
//   }
//
// That also puts it in the registry, where dispatch and Python find it.
namespace fuseline::eager {

inline constexpr Api::Traits kUnary{.kind = ApiInfo::Kind::kUnaryElementwise};
inline constexpr Api::Traits kBinary{.kind = ApiInfo::Kind::kBinaryElementwise};
inline constexpr Api::Traits kGrows{.cost = Api::Cost::kResult};
inline constexpr Api::Traits kPicksRows{.cost = Api::Cost::kPickedRows};
inline constexpr Api::Traits kReadsNoElements{.cost = Api::Cost::kNone};

template <FixedString kName, FixedString kParameters, auto kImplementation, Api::Traits kTraits>
struct Registered {
  static detail::Target target() { return detail::make_target(kImplementation); }

  // Before a program's own static initialisers, which may register dispatch targets.
  [[gnu::init_priority(101)]] static inline const Definition definition{
      kName.view(), kParameters.view(), target, kTraits};
};

// Only the argument `name` is a string_view, which is none if it is empty.
inline Value as_argument(std::string_view name) { return name.empty() ? Value() : Value(name); }
template <typename T>
const T& as_argument(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the call.
}

// The name and parameters are TensorFlow's, the latter separated by spaces. The implementation is
// for dense tensors, and takes `const Arguments&` or the leading parameters other than `name`.
template <FixedString kName, FixedString kParameters, auto kImplementation,
          Api::Traits kTraits = Api::Traits{}, typename... Args>
Value call(const Args&... arguments) {
  static_assert(std::ranges::count(kParameters.view(), ' ') + 1 == sizeof...(Args),
                "each parameter needs an argument");
  static const Api& api = Registry::get().find(
      Registered<kName, kParameters, kImplementation, kTraits>::definition.name);
  return api.call(std::array<const Value*, sizeof...(Args)>{address_of(as_argument(arguments))...});
}

}  // namespace fuseline::eager
