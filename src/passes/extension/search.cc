#include "passes/extension/search.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "graph/axes.h"
#include "passes/extension/expression.h"
#include "passes/extension/likeness.h"

namespace fuseline::passes::scopes {
namespace {

using Kind = Expression::Kind;

std::string name_of_op(const ir::Value& value) {
  if (const Tensor* constant = value.constant()) return "the constant " + to_string(*constant, 4);
  return value.node() != nullptr ? std::string(value.node()->op_name()) : "an input";
}

// A backtracking search. Each function returns whether the whole search has succeeded, and if not,
// leaves the goals and the bindings as they were.
class Search {
 public:
  Search(const TracedPattern& pattern, ir::Value* anchor, Rigour rigour, Progress& progress,
         const std::function<bool(const Occurrence&)>& accept)
      : pattern_(pattern),
        anchor_(anchor),
        is_exact_(rigour == Rigour::kExact),
        progress_(progress),
        accept_(accept) {}

  bool run() { return pair(pattern_.anchor(), anchor_); }

 private:
  // Each of `wanted` is to be another one of `found`.
  struct Goal {
    std::vector<const ir::Value*> wanted;
    ir::Operands found;
  };

  // Of two equally deep, the one that found the right op says more.
  template <typename Describe>
  bool miss(const Describe& describe, bool has_right_op = false) {
    if (const int closeness = 2 * depth_ + (has_right_op ? 1 : 0);
        closeness > progress_.closeness) {
      progress_.closeness = closeness;
      progress_.matched = matched_;
      progress_.obstacle = describe();
    }
    return false;
  }

  bool mismatch(const ir::Value* wanted, ir::Operand found, std::string_view difference = "",
                std::string_view advice = "") {
    return miss(
        [&] {
          return fmt::format("'{}' is {}{}, where it expects {}{}", found.name,
                             name_of_op(*found.value), difference, name_of_op(*wanted), advice);
        },
        !difference.empty());
  }

  // Goes on from a pair that fits.
  bool solve() {
    ++depth_;
    const bool is_solved = pursue_next_goal();
    --depth_;
    return is_solved;
  }

  bool pursue_next_goal() {
    if (goals_.empty()) return find_other_results();
    const Goal goal = std::move(goals_.back());
    goals_.pop_back();
    for (std::size_t i = 0; i < goal.found.size(); ++i) {
      if (std::count(goal.found.begin(), goal.found.begin() + i, goal.found[i]) > 0) continue;
      Goal rest{{goal.wanted.begin() + 1, goal.wanted.end()}, goal.found};
      rest.found.erase(rest.found.begin() + i);
      const std::size_t count = goals_.size();
      if (!rest.wanted.empty()) goals_.push_back(std::move(rest));
      if (pair(goal.wanted[0], goal.found[i])) return true;
      goals_.resize(count);
    }
    goals_.push_back(goal);
    return false;
  }

  bool solve_with(const std::vector<Goal>& goals) {
    const std::size_t count = goals_.size();
    goals_.insert(goals_.end(), goals.rbegin(), goals.rend());
    if (solve()) return true;
    goals_.resize(count);
    return false;
  }

  bool pair(const ir::Value* wanted, ir::Operand found) {
    if (--progress_.steps_left < 0) return false;
    if (wanted->constant() != nullptr) return pair_constant(wanted, found);
    if (const auto known = bound_.find(wanted); known != bound_.end()) {
      if (known->second == found) return solve();
      return miss([&] {
        return fmt::format("'{}' is read where it expects '{}' again", found.name,
                           known->second.name);
      });
    }
    if (is_exact_ && wanted->type().dtype != found->type().dtype) {
      return mismatch(wanted, found, " of another dtype");
    }
    bound_.emplace(wanted, found);
    if (wanted->node() == nullptr     ? pair_operand(wanted, found)
        : spells_known_sizes(*wanted) ? solve()
                                      : pair_computed(wanted, found)) {
      return true;
    }
    bound_.erase(wanted);
    return false;
  }

  bool pair_constant(const ir::Value* wanted, ir::Operand found) {
    const Tensor* value = found->constant();
    // A size that is constant in the examples may be dynamic in the model.
    const bool fits = is_exact_ ? value != nullptr && is_same_constant(*wanted->constant(), *value)
                                : value != nullptr || found->type().elements;
    return fits ? solve() : mismatch(wanted, found);
  }

  // The exact pattern holds only for the sizes that it was traced with.
  bool pair_operand(const ir::Value* wanted, ir::Operand found) {
    return (!is_exact_ || wanted->type().partial_shape() == found->type().partial_shape()) &&
           solve();
  }

  bool pair_computed(const ir::Value* wanted, ir::Operand found) {
    const Expression own = expression_of(*wanted);
    const Expression other = expression_of(*found.value);
    if (own.kind != other.kind) {
      return mismatch(wanted, found, "",
                      found->constant() != nullptr
                          ? "; what is computed from weights alone is folded before any fusion, so "
                            "make it an operand of the pattern"
                          : "");
    }
    switch (own.kind) {
      case Kind::kSum:
      case Kind::kProduct: return pair_terms(wanted, own, other);
      case Kind::kMatMul:
        if (own.transposes_a != other.transposes_a || own.transposes_b != other.transposes_b) {
          return mismatch(wanted, found, " with other transpositions");
        }
        break;
      case Kind::kPart:
        if (!is_exact_) break;
        if (!own.part || !other.part) return pair_nodes(wanted, found);
        if (!is_same_part(*own.part, *other.part))
          return mismatch(wanted, found, " of another part");
        break;
      case Kind::kReshape: break;  // See sizes_agree().
      default: return pair_nodes(wanted, found);
    }
    std::vector<Goal> goals(own.operands.size());
    for (std::size_t i = 0; i < goals.size(); ++i) {
      goals[i] = {{own.operands[i].value}, {other.operands[i]}};
    }
    return advance(1, goals);
  }

  static bool is_same_part(const simplify::Part& a, const simplify::Part& b) {
    return a.axis == b.axis && a.begin == b.begin && a.count == b.count &&
           a.drops_axis == b.drops_axis;
  }

  bool advance(int values, const std::vector<Goal>& goals) {
    matched_ += values;
    if (solve_with(goals)) return true;
    matched_ -= values;
    return false;
  }

  bool pair_nodes(const ir::Value* wanted, ir::Operand found) {
    const ir::Node& own = *wanted->node();
    const ir::Node& other = *found->node();
    if (own.op() != other.op()) return mismatch(wanted, found);
    if (own.operand_count() != other.operand_count() || wanted->index() != found->index()) {
      return mismatch(wanted, found, " with other operands or results");
    }
    if (is_exact_ && !has_same_attrs(own, other)) {
      return mismatch(wanted, found, " with other attributes");
    }
    if (own.traits().commutative && own.operand_count() == 2 &&
        own.input()->type().dtype != DType::kString) {
      return advance(1, {{{own.operand(0).value, own.operand(1).value}, other.operands()}});
    }
    const ir::AxisMap map = ir::axis_map_of(own);
    std::vector<Goal> goals;
    for (int i = 0; i < own.operand_count(); ++i) {
      const Tensor* axes = own.operand(i)->constant();
      const Tensor* other_axes = other.operand(i)->constant();
      if (map[ops::In(i)].use == ir::AxisMap::Use::kAxes && axes != nullptr &&
          other_axes != nullptr && is_same_axes(*axes, *other_axes, own.input()->type().rank())) {
        continue;
      }
      goals.push_back({{own.operand(i).value}, {other.operand(i)}});
    }
    return advance(1, goals);
  }

  // Those of the pattern's sum or product, and of any inside it that nothing else reads. Returns
  // how many values that takes in.
  static int add_terms(const Expression& whole, std::vector<const ir::Value*>& terms) {
    int values = 1;
    for (const ir::Operand& term : whole.operands) {
      const Expression inner = expression_of(*term.value);
      const bool is_repeated = std::ranges::count(whole.operands, term) > 1;
      if (inner.kind == whole.kind && term->uses().size() == 1 && !is_repeated) {
        values += add_terms(inner, terms);
      } else {
        terms.push_back(term.value);
      }
    }
    return values;
  }

  bool pair_terms(const ir::Value* wanted, const Expression& own, const Expression& other) {
    Goal goal{{}, other.operands};
    const int values = add_terms(own, goal.wanted);
    // An operand that is not bound yet matches anything, so those come last.
    std::ranges::stable_partition(goal.wanted, [&](const ir::Value* term) {
      return term->node() != nullptr || bound_.contains(term);
    });
    return regroup(goal, 0, own.kind, values) || miss([&] {
             return fmt::format("'{}' is no {} of {} terms", bound_.at(wanted).name,
                                own.kind == Kind::kSum ? "sum" : "product", goal.wanted.size());
           });
  }

  // Opens the model's inner sums or products, from position `first` on, in each way that gives as
  // many terms as the pattern has.
  bool regroup(const Goal& goal, std::size_t first, Kind kind, int values) {
    if (goal.found.size() >= goal.wanted.size()) {
      return goal.found.size() == goal.wanted.size() && advance(values, {goal});
    }
    for (std::size_t i = first; i < goal.found.size() && --progress_.steps_left >= 0; ++i) {
      const Expression inner = expression_of(*goal.found[i].value);
      if (inner.kind != kind || inner.operands.size() < 2) continue;
      Goal opened = goal;
      opened.found.insert(opened.found.erase(opened.found.begin() + i), inner.operands.begin(),
                          inner.operands.end());
      if (regroup(opened, i, kind, values)) return true;
    }
    return false;
  }

  // The values in the anchor's region that are computed from what has matched, the nearest first.
  std::vector<ir::Value*> values_downstream() const {
    constexpr std::size_t kMostCandidates = 1024;
    std::vector<ir::Value*> queue;
    for (const auto& [wanted, found] : bound_) queue.push_back(found.value);
    // Later values have fewer readers, and an order keeps loads repeatable.
    std::ranges::sort(queue, std::greater(), [](const ir::Value* value) {
      return std::pair(value->node() != nullptr ? value->node()->id() : -1, value->index());
    });
    absl::flat_hash_set<const ir::Value*> seen(queue.begin(), queue.end());
    for (std::size_t i = 0; i < queue.size() && queue.size() < kMostCandidates; ++i) {
      for (const ir::Use use : queue[i]->uses()) {
        for (ir::Value* output : use.node->outputs()) {
          if (seen.insert(output).second) queue.push_back(output);
        }
      }
    }
    std::erase_if(queue,
                  [&](const ir::Value* value) { return value->region() != anchor_->region(); });
    return queue;
  }

  bool find_other_results() {
    for (const ir::Operand& result : pattern_.results()) {
      if (bound_.contains(result.value)) continue;
      const Kind kind = expression_of(*result.value).kind;
      for (ir::Value* candidate : values_downstream()) {
        if (--progress_.steps_left < 0) return false;
        if (expression_of(*candidate).kind == kind && pair(result.value, candidate)) return true;
      }
      return miss([&] {
        return fmt::format("nothing is its other result, a {}", name_of_op(*result.value));
      });
    }
    if (is_exact_ && !sizes_agree()) return false;
    Occurrence occurrence;
    for (const ir::Value* operand : pattern_.operands()) {
      occurrence.operands.push_back(bound_.at(operand));
    }
    for (const ir::Operand& result : pattern_.results()) {
      occurrence.results.push_back(bound_.at(result.value).value);
    }
    return accept_(occurrence);
  }

  // Dynamic sizes can be compared only once the operands are known.
  bool sizes_agree() {
    for (const auto& [own, other] : bound_) {
      const Expression expression = expression_of(*own);
      const bool is_sizes = spells_known_sizes(*own);
      if (!is_sizes && expression.kind != Kind::kReshape) continue;
      SizeTranslation sizes;
      if (!is_sizes) sizes.learn(expression.operands[0]->type(), other->node()->input()->type());
      for (const ir::Value* operand : pattern_.operands()) {
        sizes.learn(operand->type(), bound_.at(operand)->type());
      }
      if (!sizes.agree(own->type().shape, other->type().shape) ||
          (is_sizes && !sizes.agree(own->type().elements, other->type().elements))) {
        return mismatch(own, other, " with sizes that may differ");
      }
    }
    return true;
  }

  const TracedPattern& pattern_;
  ir::Value* anchor_;
  bool is_exact_;
  Progress& progress_;
  const std::function<bool(const Occurrence&)>& accept_;
  std::vector<Goal> goals_;  // The last comes next.
  absl::flat_hash_map<const ir::Value*, ir::Operand> bound_;
  int depth_ = 0;
  int matched_ = 0;
};

}  // namespace

bool search(const TracedPattern& pattern, ir::Value* anchor, Rigour rigour, Progress& progress,
            const std::function<bool(const Occurrence&)>& accept) {
  return Search(pattern, anchor, rigour, progress, accept).run();
}

}  // namespace fuseline::passes::scopes
