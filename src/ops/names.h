#pragma once

#include <cstdint>
#include <string_view>

#include "core/fixed_string.h"

// How code names an op, and an operand of one:
//
//   if (node.is("GatherV2"_op)) use(node.operand("indices"_in));
//
// Each such literal in a program enrols itself before main(), whether or not it is ever reached.
// No op can be made until the registry has been found to know them all.
namespace fuseline::ops {

struct OpSpec;

class Enrolment {
 public:
  enum class Kind : std::uint8_t { kOp, kOperand };

  Enrolment(Kind kind, std::string_view name) noexcept;
};

template <Enrolment::Kind kKind, FixedString kName>
inline const Enrolment kEnrolment{kKind, kName.view()};

// An op, by its main name. Ids are constants, and compare as pointers.
class OpId {
 public:
  template <FixedString kName>
  static constexpr OpId of() {
    static_cast<void>(&kEnrolment<Enrolment::Kind::kOp, kName>);
    return OpId(&entry_for<kName>);
  }

  std::string_view name() const { return entry_->name; }

  friend bool operator==(OpId a, OpId b) = default;

 private:
  friend class Registry;

  struct Entry {
    std::string_view name;
    const OpSpec* spec;  // Null until the op is registered.
  };

  // Set at compile time, so it is ready whichever file is initialised first.
  template <FixedString kName>
  static constinit inline Entry entry_for{kName.view(), nullptr};

  constexpr explicit OpId(Entry* entry) : entry_(entry) {}

  Entry* entry_;
};

// The name that one op or more give to an operand.
class OperandName {
 public:
  template <FixedString kName>
  static constexpr OperandName of() {
    static_cast<void>(&kEnrolment<Enrolment::Kind::kOperand, kName>);
    return OperandName(kName.view());
  }

  std::string_view text() const { return text_; }

 private:
  constexpr explicit OperandName(std::string_view text) : text_(text) {}

  std::string_view text_;
};

}  // namespace fuseline::ops

namespace fuseline {

template <FixedString kName>
constexpr ops::OpId operator""_op() {
  return ops::OpId::of<kName>();
}

template <FixedString kName>
constexpr ops::OperandName operator""_in() {
  return ops::OperandName::of<kName>();
}

}  // namespace fuseline
