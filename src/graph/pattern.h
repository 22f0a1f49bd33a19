#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.h"

// A pattern reads like the expression that it matches. Build one once, as a static:
//
//   static const Pattern gated = sigmoid(any("gate")) * (1 - op("Exp"_op, {any("x")}));
//   if (const Match found = match(value, gated)) use(found["gate"], found["x"]);
//
// Commutative ops match in either order, but sums and products are not regrouped. A name that is
// used twice must bind one value. Text is kept as views, so it should be literals.
namespace fuseline::ir {

class Pattern {
 public:
  struct Term;
  explicit Pattern(std::shared_ptr<const Term> term);
  // A numeric constant of one element, equal to `number` rounded to its dtype.
  // NOLINTNEXTLINE(google-explicit-constructor): so that 1 - x is a pattern.
  Pattern(double number);
  Pattern(const Pattern& other);
  Pattern(Pattern&& other) noexcept;
  Pattern& operator=(const Pattern& other);
  Pattern& operator=(Pattern&& other) noexcept;
  ~Pattern();

  // Binds the matched value to a name.
  Pattern as(std::string_view name) const;
  // Of an op(): this output rather than the first, and an attribute that it must have.
  Pattern output(int index) const;
  Pattern with(std::string_view attribute, Attr value) const;
  // `expected` says what passes the test, as in "expected a constant".
  Pattern where(bool (*test)(const Value& value), std::string_view expected) const;

  const Term& term() const { return *term_; }

 private:
  std::shared_ptr<const Term> term_;
};

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& x);

namespace patterns {

Pattern maximum(const Pattern& a, const Pattern& b);
Pattern minimum(const Pattern& a, const Pattern& b);
Pattern pow(const Pattern& x, const Pattern& exponent);
Pattern square(const Pattern& x);
Pattern sqrt(const Pattern& x);
Pattern rsqrt(const Pattern& x);
Pattern sigmoid(const Pattern& x);
Pattern tanh(const Pattern& x);

Pattern any(std::string_view name = {});
// A node with exactly these operands.
Pattern op(OpId id, std::vector<Pattern> operands);
// A node with any operands.
Pattern op(OpId id);
// The first alternative that lets the whole pattern match.
Pattern either(std::vector<Pattern> alternatives);
// `inner`, inside a one-operand `id` or bare.
Pattern maybe(OpId id, const Pattern& inner);
Pattern constant(std::string_view name = {});
// An integer constant of any shape with these elements.
Pattern ints(std::vector<std::int64_t> values);

}  // namespace patterns

class Match {
 public:
  explicit operator bool() const { return matched_; }

  // A null operand if the name lay in an alternative that was not taken.
  Operand operator[](std::string_view name) const;
  // The node that makes the named value.
  Node* node(std::string_view name) const;

 private:
  friend class Matcher;

  bool matched_ = false;
  std::vector<std::pair<std::string_view, Operand>> bindings_;
};

Match match(Operand value, const Pattern& pattern);

// The furthest that a search got.
struct Miss {
  int ops_matched = 0;  // On the way there, which tells a near miss from something else.
  std::string reason;   // "expected Sigmoid, found Tanh at cell/mul (Mul)"
};

// Absent if it matches. This searches again, so match() keeps no account.
std::optional<Miss> why_not(Operand value, const Pattern& pattern);

}  // namespace fuseline::ir
