#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ops/names.h"
#include "ops/op.h"
#include "ops/operand_specs.h"

namespace fuseline::ops {

enum class Purity : std::uint8_t {
  kPure,    // May be folded, merged, hoisted or dropped.
  kRandom,  // May only be dropped.
  kEffect,  // Runs even when nothing reads it: assertions, and the ops that fill tables.
};

struct OpTraits {
  OperandSpecs operands{};
  // Other names of the very same op; those left over are empty. Nodes carry the main name.
  std::array<std::string_view, 2> aliases{};
  Purity purity = Purity::kPure;
  bool commutative = false;  // Its two operands may swap.
  bool elementwise = false;  // One output, each element from the broadcast operands' elements.
  bool internal = false;     // Made by Fuseline. A saved graph cannot name it.
  bool fused = false;        // Stands for several ops of a saved graph, so reports count it.
  int regions = 0;
};

struct OpSpec {
  OpId id;
  OpTraits traits;
  std::unique_ptr<Op> (*make)(AttrReader& attrs);
};

// kArguments are passed to T's constructor after the AttrReader, so that one class can serve
// several ops without being a template. A class without attributes needs no AttrReader parameter.
template <typename T, auto... kArguments>
constexpr OpSpec define(OpId id, const OpTraits& traits = {}) {
  return {id, traits, []([[maybe_unused]] AttrReader& attrs) {
            if constexpr (std::is_constructible_v<T, AttrReader&, decltype(kArguments)...>) {
              return std::unique_ptr<Op>(new T(attrs, kArguments...));
            } else {
              return std::unique_ptr<Op>(new T(kArguments...));
            }
          }};
}

// Each file of ops ends with one of these:
//   const OpFamily kFamily{"math", {define<Cast>("Cast"_op, {.operands = {"x"}}), ...}};
// The family is the heading that the docs list them under.
class OpFamily {
 public:
  OpFamily(std::string_view family, std::initializer_list<OpSpec> specs) noexcept;
};

// For a name or alias that comes from a file or a user. Null when there is no such op.
const OpSpec* find_op(std::string_view name);
// The same, but throws kUnimplemented.
OpId op_named(std::string_view name);

struct RegisteredOp {
  std::string_view family;
  const OpSpec* spec;
};
// Sorted by family, then name.
std::vector<RegisteredOp> registered_ops();

// An op with its attributes read.
struct OpInstance {
  const OpSpec* spec = nullptr;
  Attrs attrs;
  std::unique_ptr<Op> op;
};
// Throws kInvalidArgument for bad attributes, and kInternal if a literal of names.h, anywhere in
// the program, is misspelt.
OpInstance instantiate(OpId op, const Attrs& attrs = {});

}  // namespace fuseline::ops
