#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "fuseline/value.h"

// Overriding eager functions for tensor types of your own. Any thread may register or unregister
// while others call; a call that has already chosen its target finishes with it.
namespace fuseline {

namespace detail {

// The types that an argument may have. `Class` is how a language names one type.
template <typename Class>
struct Pattern {
  enum class Kind : std::uint8_t { kClass, kCompositeClass, kList, kUnion };

  Kind kind = Kind::kUnion;
  Class type{};
  std::vector<Pattern> parts{};

  friend bool operator==(const Pattern& a, const Pattern& b) = default;
};

using NativeClass = bool (*)(const Value&);

template <typename T>
bool holds(const Value& value) {
  if constexpr (std::is_same_v<T, std::nullopt_t>) {
    return value.is_none();
  } else {
    return value.is<T>();
  }
}

}  // namespace detail

// Made by type_of() and list_of(), and opaque otherwise.
using TypePattern = detail::Pattern<detail::NativeClass>;

// Matches a list whose items all match.
TypePattern list_of(TypePattern item);

// Matches a T, or any of several types. A std::vector is a list, a std::optional also matches none,
// and a composite type matches those derived from it.
template <typename T, typename... Others>
TypePattern type_of() {
  using Kind = TypePattern::Kind;
  if constexpr (sizeof...(Others) > 0) {
    return {.kind = Kind::kUnion, .parts = {type_of<T>(), type_of<Others>()...}};
  } else if constexpr (detail::kIsVector<T>) {
    return list_of(type_of<typename T::value_type>());
  } else if constexpr (detail::kIsOptional<T>) {
    return type_of<typename T::value_type, std::nullopt_t>();
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return {.kind = Kind::kClass, .type = detail::holds<std::int64_t>};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {.kind = Kind::kClass, .type = detail::holds<double>};
  } else {
    return {.kind = Composite<T> ? Kind::kCompositeClass : Kind::kClass, .type = detail::holds<T>};
  }
}

// A parameter, by position or by name, and the types it must have.
struct ParameterType {
  std::variant<int, std::string> parameter;
  TypePattern pattern;
};
// Matches a call when every parameter matches, and at least one holds a composite tensor.
using TypeSignature = std::vector<ParameterType>;

// A function that can be overridden.
struct ApiInfo {
  enum class Kind : std::uint8_t { kOther, kUnaryElementwise, kBinaryElementwise };

  std::string name;  // As in Python, such as "math.add".
  std::vector<std::string> parameters;
  Kind kind = Kind::kOther;
};
// Sorted by name.
std::vector<ApiInfo> dispatchable_apis();

// The arguments of one call, one for each parameter of the function.
class Arguments {
 public:
  // A view: both must outlive it.
  Arguments(const ApiInfo& api, std::span<const Value* const> values)
      : api_(&api), values_(values) {}

  const ApiInfo& api() const { return *api_; }
  int size() const { return static_cast<int>(values_.size()); }
  // Both throw for a parameter that the function lacks.
  const Value& operator[](int position) const;
  const Value& operator[](std::string_view parameter) const;

 private:
  const ApiInfo* api_;
  std::span<const Value* const> values_;
};

// Names a registration, for unregister_dispatch_for().
enum class DispatchId : std::uint64_t {};

namespace detail {

struct Target {
  std::function<Value(const Arguments&)> run;
  // Absent for a target that takes Arguments. Else an entry for each of its parameters, which is
  // set for those of a tensor type.
  std::optional<std::vector<std::optional<TypePattern>>> parameters{};
};

template <typename T>
constexpr bool names_tensors() {
  if constexpr (kIsVector<T> || kIsOptional<T>) {
    return names_tensors<typename T::value_type>();
  } else {
    return std::is_same_v<T, Tensor> || Composite<T>;
  }
}

template <typename T>
std::optional<TypePattern> pattern_for() {
  if constexpr (names_tensors<T>()) return type_of<T>();
  return std::nullopt;
}

template <typename T>
decltype(auto) unpack(const Value& value) {
  if constexpr (std::is_same_v<T, Value>) {
    return (value);
  } else {
    return value.as<T>();
  }
}

template <typename... Parameters, typename Function, std::size_t... kPositions>
Target unpacking(Function function, std::index_sequence<kPositions...> /*positions*/) {
  return {[function = std::move(function)](const Arguments& arguments) -> Value {
            return function(unpack<Parameters>(arguments[static_cast<int>(kPositions)])...);
          },
          std::vector<std::optional<TypePattern>>{pattern_for<Parameters>()...}};
}

template <typename Function, typename Result, typename... Parameters>
Target make_target(Function function, std::function<Result(Parameters...)>* /*signature*/) {
  if constexpr ((std::is_same_v<Parameters, const Arguments&> && ...)) {
    return {std::move(function)};
  } else {
    return unpacking<std::remove_cvref_t<Parameters>...>(std::move(function),
                                                         std::index_sequence_for<Parameters...>());
  }
}

template <typename Function>
Target make_target(Function function) {
  return make_target(std::move(function), static_cast<decltype(std::function(function))*>(nullptr));
}

DispatchId register_target(std::string_view api, std::vector<TypeSignature> signatures,
                           Target target);

}  // namespace detail

// Makes `api` call `target` when its arguments match any of the signatures. A call that matches two
// targets throws; yours take precedence over Fuseline's own for ragged and sparse tensors.
//
// The target takes `const Arguments&`, or the function's parameters in order, each as any type that
// Value::as() gives. It may leave out `name`, and then runs inside a NameScope.
//
// Throws kBadValue for an unknown function or parameter, for a signature without a composite type,
// and for a target with the wrong number of parameters.
template <typename Function>
DispatchId dispatch_for_api(std::string_view api, std::vector<TypeSignature> signatures,
                            Function target) {
  return detail::register_target(api, std::move(signatures),
                                 detail::make_target(std::move(target)));
}

// Reads the signature from those of the target's parameters that have a tensor type:
//   dispatch_for_api("math.add", [](const Masked& x, const Masked& y) { return Masked(...); });
template <typename Function>
DispatchId dispatch_for_api(std::string_view api, Function target) {
  return dispatch_for_api(api, {}, std::move(target));
}

// An elementwise function, with its further arguments (a cast's dtype, say) already bound.
using UnaryApi = std::function<Value(const Value& x)>;
using BinaryApi = std::function<Value(const Value& x, const Value& y)>;

// These override every elementwise function at once. Each type, or pair, may have one handler.
DispatchId dispatch_for_unary_elementwise_apis(
    const TypePattern& x, const std::function<Value(const UnaryApi& api, const Value& x)>& handler);
DispatchId dispatch_for_binary_elementwise_apis(
    const TypePattern& x, const TypePattern& y,
    const std::function<Value(const BinaryApi& api, const Value& x, const Value& y)>& handler);

// Throws kBadValue unless `id` is registered.
void unregister_dispatch_for(DispatchId id);

}  // namespace fuseline
