#include "graph/pattern.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/tensor_values.h"
#include "graph/evaluator.h"

namespace fuseline::ir {

struct Pattern::Term {
  enum class Kind : std::uint8_t { kAny, kOp, kOpOfAnyOperands, kEither, kInts, kNumber };

  Kind kind = Kind::kAny;
  std::string_view name{};
  std::optional<OpId> op{};
  std::vector<Pattern> parts{};  // Operands, or alternatives.
  int output = 0;
  Attrs attrs{};
  std::vector<std::int64_t> ints{};
  double number = 0;
  bool (*test)(const Value&) = nullptr;
  std::string_view tested_for{};
};

namespace {

using Term = Pattern::Term;
using Kind = Term::Kind;

Pattern from(Term term) { return Pattern(std::make_shared<const Term>(std::move(term))); }

Term wrapping(const Pattern& inner) { return {.kind = Kind::kEither, .parts = {inner}}; }

bool is_number(const Value& value, double number) {
  const Tensor* constant = value.constant();
  if (constant == nullptr || constant->size() != 1 || !is_numeric(constant->dtype())) return false;
  const DType dtype = constant->dtype();
  const double wanted =
      is_floating(dtype) ? to_doubles(from_doubles(dtype, {}, {&number, 1}))[0] : number;
  return to_doubles(*constant)[0] == wanted;
}

// How a value fails a term itself, leaving its parts aside.
enum class Misfit : std::uint8_t {
  kNone,
  kBinding,
  kOp,
  kOutput,
  kOperandCount,
  kAttribute,
  kInts,
  kNumber,
  kTest
};

const Attrs::Entry* missing_attribute(const Term& term, const Node& node) {
  for (const Attrs::Entry& wanted : term.attrs.entries()) {
    const Attr* found = node.attrs().find(wanted.name);
    if (found == nullptr || *found != wanted.value) return &wanted;
  }
  return nullptr;
}

Misfit misfit_of(const Term& term, const Value& value) {
  if (term.op) {
    const Node* node = value.made_by(*term.op);
    if (node == nullptr) return Misfit::kOp;
    if (value.index() != term.output) return Misfit::kOutput;
    if (term.kind == Kind::kOp && node->operand_count() != term.parts.size())
      return Misfit::kOperandCount;
    if (missing_attribute(term, *node) != nullptr) return Misfit::kAttribute;
  }
  if (term.kind == Kind::kInts && (!value.type().element_count().is(std::ssize(term.ints)) ||
                                   value.type().ints() != term.ints)) {
    return Misfit::kInts;
  }
  if (term.kind == Kind::kNumber && !is_number(value, term.number)) return Misfit::kNumber;
  return term.test == nullptr || term.test(value) ? Misfit::kNone : Misfit::kTest;
}

std::string what_was_expected(const Term& term, const Value& value, Misfit misfit) {
  switch (misfit) {
    case Misfit::kBinding: return fmt::format("the same {} as before", term.name);
    case Misfit::kOp: return std::string(term.op->name());
    case Misfit::kOutput: return fmt::format("output {} of {}", term.output, term.op->name());
    case Misfit::kOperandCount:
      return fmt::format("{} with {} inputs", term.op->name(), term.parts.size());
    case Misfit::kAttribute:
      return fmt::format("{} with another {}", term.op->name(),
                         missing_attribute(term, *value.node())->name);
    case Misfit::kInts: return fmt::format("[{}]", fmt::join(term.ints, ", "));
    case Misfit::kNumber: return fmt::format("{}", term.number);
    case Misfit::kTest:
    case Misfit::kNone: break;
  }
  return std::string(term.tested_for);
}

std::string what_was_found(Operand value) {
  constexpr std::int64_t kMostShown = 4;
  if (const Tensor* constant = value->constant()) {
    return constant->size() <= kMostShown && is_numeric(constant->dtype())
               ? to_string(*constant)
               : fmt::format("a constant {}", value->type());
  }
  const Node* node = value->node();
  if (node == nullptr)
    return value.name.empty() ? "an input" : fmt::format("the input {}", value.name);
  return node->output_count() > 1 ? fmt::format("output {} of {}", value->index(), node->op_name())
                                  : std::string(node->op_name());
}

// How far one line of the search has come. Names match anything, so they do not count.
struct Progress {
  int ops = 0;
  int constants = 0;

  friend auto operator<=>(const Progress& a, const Progress& b) = default;
};

// The first place that the search got furthest to, with everything that would have done there.
class FurthestGoal {
 public:
  void note(Progress progress, const Node* reader, Operand value, std::string expected) {
    if (expected_.empty() || progress > progress_) {
      progress_ = progress;
      reader_ = reader;
      value_ = value;
      expected_.clear();
    }
    if (progress == progress_ && reader == reader_ && value == value_ &&
        std::ranges::count(expected_, expected) == 0) {
      expected_.push_back(std::move(expected));
    }
  }

  Miss miss() const {
    if (!value_) return {.reason = "expected a value, found none"};
    std::string reason =
        fmt::format("expected {}, found {}", fmt::join(expected_, " or "), what_was_found(value_));
    if (reader_ != nullptr) reason += " at " + describe(*reader_);
    return {progress_.ops, std::move(reason)};
  }

 private:
  Progress progress_;
  const Node* reader_ = nullptr;
  Operand value_;
  std::vector<std::string> expected_;
};

}  // namespace

Pattern::Pattern(std::shared_ptr<const Term> term) : term_(std::move(term)) {}
Pattern::Pattern(double number) : Pattern(from({.kind = Kind::kNumber, .number = number})) {}
Pattern::Pattern(const Pattern& other) = default;
Pattern::Pattern(Pattern&& other) noexcept = default;
Pattern& Pattern::operator=(const Pattern& other) = default;
Pattern& Pattern::operator=(Pattern&& other) noexcept = default;
Pattern::~Pattern() = default;

Pattern Pattern::as(std::string_view name) const {
  Term term = term_->name.empty() ? *term_ : wrapping(*this);
  term.name = name;
  return from(std::move(term));
}

Pattern Pattern::output(int index) const {
  Term term = *term_;
  term.output = index;
  return from(std::move(term));
}

Pattern Pattern::with(std::string_view attribute, Attr value) const {
  Term term = *term_;
  term.attrs.set(attribute, std::move(value));
  return from(std::move(term));
}

Pattern Pattern::where(bool (*test)(const Value&), std::string_view expected) const {
  Term term = term_->test == nullptr ? *term_ : wrapping(*this);
  term.test = test;
  term.tested_for = expected;
  return from(std::move(term));
}

Pattern operator+(const Pattern& a, const Pattern& b) { return patterns::op("AddV2"_op, {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return patterns::op("Sub"_op, {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return patterns::op("Mul"_op, {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return patterns::op("RealDiv"_op, {a, b}); }
Pattern operator-(const Pattern& x) { return patterns::op("Neg"_op, {x}); }

namespace patterns {

Pattern maximum(const Pattern& a, const Pattern& b) { return op("Maximum"_op, {a, b}); }
Pattern minimum(const Pattern& a, const Pattern& b) { return op("Minimum"_op, {a, b}); }
Pattern pow(const Pattern& x, const Pattern& exponent) { return op("Pow"_op, {x, exponent}); }
Pattern square(const Pattern& x) { return op("Square"_op, {x}); }
Pattern sqrt(const Pattern& x) { return op("Sqrt"_op, {x}); }
Pattern rsqrt(const Pattern& x) { return op("Rsqrt"_op, {x}); }
Pattern sigmoid(const Pattern& x) { return op("Sigmoid"_op, {x}); }
Pattern tanh(const Pattern& x) { return op("Tanh"_op, {x}); }

Pattern any(std::string_view name) { return from({.name = name}); }

Pattern op(OpId id, std::vector<Pattern> operands) {
  return from({.kind = Kind::kOp, .op = id, .parts = std::move(operands)});
}

Pattern op(OpId id) { return from({.kind = Kind::kOpOfAnyOperands, .op = id}); }

Pattern either(std::vector<Pattern> alternatives) {
  return from({.kind = Kind::kEither, .parts = std::move(alternatives)});
}

Pattern maybe(OpId id, const Pattern& inner) { return either({op(id, {inner}), inner}); }

Pattern constant(std::string_view name) {
  return any(name).where([](const Value& value) { return value.constant() != nullptr; },
                         "a constant");
}

Pattern ints(std::vector<std::int64_t> values) {
  return from({.kind = Kind::kInts, .ints = std::move(values)});
}

}  // namespace patterns

// A backtracking search. What is still to be matched is a list of goals on the call stack, so a
// choice made deep in one operand is undone if a later operand contradicts it.
class Matcher {
 public:
  explicit Matcher(FurthestGoal* furthest = nullptr) : furthest_(furthest) {}

  Match run(Operand value, const Pattern& pattern) && {
    match_.matched_ = value && solve(pattern.term(), value, nullptr, {});
    return std::move(match_);
  }

 private:
  // The operands of `node` from `next` on, and then `rest`.
  struct Goal {
    const Term* term;
    const Node* node;
    int next;
    bool swapped;
    const Goal* rest;
  };

  bool proceed(const Goal* goal, Progress progress) {
    if (goal == nullptr) return true;
    if (goal->next == goal->node->operand_count()) return proceed(goal->rest, progress);
    Goal after = *goal;
    ++after.next;
    const Operand operand = goal->node->operands()[goal->swapped ? 1 - goal->next : goal->next];
    return solve(goal->term->parts[goal->next].term(), operand, &after, progress);
  }

  // `rest` starts with the node that reads `value`.
  bool solve(const Term& term, Operand value, const Goal* rest, Progress progress) {
    const Operand bound = term.name.empty() ? Operand() : match_[term.name];
    const Misfit misfit =
        bound && bound != value ? Misfit::kBinding : misfit_of(term, *value.value);
    if (misfit != Misfit::kNone) {
      if (furthest_ != nullptr) {
        furthest_->note(progress, rest != nullptr ? rest->node : nullptr, value,
                        what_was_expected(term, *value.value, misfit));
      }
      return false;
    }
    if (term.op) {
      ++progress.ops;
    } else if (term.kind == Kind::kInts || term.kind == Kind::kNumber || term.test != nullptr) {
      ++progress.constants;
    }
    const bool binds = !term.name.empty() && !bound;
    if (binds) match_.bindings_.emplace_back(term.name, value);
    if (solve_parts(term, value, rest, progress)) return true;
    if (binds) match_.bindings_.pop_back();
    return false;
  }

  bool solve_parts(const Term& term, Operand value, const Goal* rest, Progress progress) {
    if (term.kind == Kind::kEither) {
      for (const Pattern& alternative : term.parts) {
        if (solve(alternative.term(), value, rest, progress)) return true;
      }
      return false;
    }
    if (term.kind != Kind::kOp) return proceed(rest, progress);
    Goal operands{&term, value->node(), 0, false, rest};
    if (proceed(&operands, progress)) return true;
    operands.swapped = true;
    return value->type().dtype != DType::kString && value->node()->traits().commutative &&
           term.parts.size() == 2 && proceed(&operands, progress);
  }

  FurthestGoal* furthest_;  // Null unless asked why.
  Match match_;
};

Operand Match::operator[](std::string_view name) const {
  for (const auto& [bound_name, operand] : bindings_) {
    if (bound_name == name) return operand;
  }
  return {};
}

Node* Match::node(std::string_view name) const {
  const Operand operand = (*this)[name];
  return operand ? operand->node() : nullptr;
}

Match match(Operand value, const Pattern& pattern) { return Matcher().run(value, pattern); }

std::optional<Miss> why_not(Operand value, const Pattern& pattern) {
  FurthestGoal furthest;
  if (Matcher(&furthest).run(value, pattern)) return std::nullopt;
  return furthest.miss();
}

}  // namespace fuseline::ir
