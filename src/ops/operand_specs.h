#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "ops/names.h"

// The operands that an op declares, under TensorFlow's names for them:
//
//   {"params", "indices", {"axis", Needs::kScalar}}
//   {variadic("values"), "axis"}
namespace fuseline::ops {

// What an op refuses to run without. The ops that passes look through say so, since a pass must not
// remove a refusal. Axes are those of the first operand. Not for operands after a variadic one.
enum class Needs : std::uint8_t {
  kNothing,
  kScalar,
  kVector,
  kAtMostVector,
  kMatrix,
  kOnePerAxis,
  kAxes,
};

struct OperandSpec {
  constexpr OperandSpec() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): most are just a name.
  constexpr OperandSpec(const char* name, Needs needs = Needs::kNothing)
      : name(name), needs(needs) {}

  std::string_view name;
  Needs needs = Needs::kNothing;
  bool is_variadic = false;
};

// Any number of operands under one name.
constexpr OperandSpec variadic(const char* name) {
  OperandSpec spec(name);
  spec.is_variadic = true;
  return spec;
}

struct OperandRange {
  int first;
  int count;
};

class OperandSpecs {
 public:
  constexpr OperandSpecs() = default;
  constexpr OperandSpecs(std::initializer_list<OperandSpec> specs) {
    for (const OperandSpec& spec : specs) {
      specs_.at(size_++) = spec;
      variadics_ += spec.is_variadic ? 1 : 0;
    }
  }

  constexpr std::span<const OperandSpec> all() const { return {specs_.data(), size_}; }
  // Absent if the number varies.
  std::optional<int> count() const {
    return variadics_ == 0 ? std::optional<int>(size_) : std::nullopt;
  }
  // Throws kInvalidArgument if the number is fixed, and is another.
  void check_count(int operands) const;

  // Null if there is none.
  const OperandSpec* find(OperandName name) const;
  // Where that is, in a node with so many operands. Absent if there is none, or if it takes the
  // op's attributes to tell, as between two variadic operands.
  std::optional<OperandRange> locate(OperandName name, int operands) const;

 private:
  std::array<OperandSpec, 10> specs_{};
  std::size_t size_ = 0;
  int variadics_ = 0;
};

// The position of an optional operand that a node lacks.
inline constexpr int kNoOperand = -1;

// Numbers the operands of an op whose attributes say which are there.
class OperandCounter {
 public:
  explicit OperandCounter(int first = 0) : next_(first) {}

  int next(bool is_present = true) { return is_present ? next_++ : kNoOperand; }

 private:
  int next_;
};

}  // namespace fuseline::ops
