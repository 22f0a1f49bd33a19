#include "passes/dense/gated_activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "passes/dense/dense_layer.h"

// Each library spells these activations in its own way, so no one spelling is matched. The ops are
// multiplied out, and the terms compared with those of the definitions.
namespace fuseline::passes {
namespace {

// coefficient * x^power, times the result of a gate if there is one.
struct GatedTerm {
  double coefficient;
  int power = 0;
  const ir::Node* gate = nullptr;
};
using GatedTerms = std::vector<GatedTerm>;  // Their sum. None, for what cannot be expanded.

// The longest spelling, GELU by tanh with x * x * x, has 9 ops and reads them in 18 steps.
constexpr int kMostExpansionSteps = 32;

bool is_gate_op(const ir::Node& node) {
  return node.is_any({"Sigmoid"_op, "Tanh"_op, "Erf"_op, "Erfc"_op});
}

GatedTerms multiplied_out(const GatedTerms& a, const GatedTerms& b) {
  if (a.size() > 1 && b.size() > 1) return {};
  GatedTerms product;
  for (const GatedTerm& p : a) {
    for (const GatedTerm& q : b) {
      const double coefficient = p.coefficient * q.coefficient;
      // Far from 1, the graph might overflow on its way where the definition does not.
      if ((p.gate && q.gate) || !(std::abs(std::log2(std::abs(coefficient))) < 8)) return {};
      product.push_back({coefficient, p.power + q.power, p.gate ? p.gate : q.gate});
    }
  }
  return product;
}

// Whether the terms are just these, in any order, to the digits that a float32 constant has.
bool has_terms(const GatedTerms& terms, const GatedTerms& wanted) {
  const auto is_same = [](const GatedTerm& a, const GatedTerm& b) {
    return a.power == b.power && a.gate == b.gate &&
           std::abs(a.coefficient - b.coefficient) < 1e-6 * std::abs(b.coefficient);
  };
  return terms.size() == wanted.size() && std::ranges::all_of(wanted, [&](const GatedTerm& b) {
           return std::ranges::any_of(terms, [&](const GatedTerm& a) { return is_same(a, b); });
         });
}

// Expands arithmetic in x, which is the first Dense that it meets.
class GatedExpansion {
 public:
  GatedTerms terms_of(const ir::Value& value) {
    const ir::Node* node = value.node();
    if (++steps_ > kMostExpansionSteps || node == nullptr) return {};
    if (const Tensor* constant = value.constant()) {
      if (constant->dtype() != DType::kFloat32 || constant->rank() != 0) return {};
      return {{constant->item<float>()}};
    }
    nodes_.push_back(node);
    if (x_ == nullptr && is_dense_layer(*node)) x_ = node;
    if (node == x_) return {{1, 1}};
    if (is_gate_op(*node)) return {{1, 0, node}};
    if (node->is("Neg"_op)) return multiplied_out(terms_of(*node->input().value), {{-1}});
    if (node->is("Square"_op)) return raised(terms_of(*node->input().value), 2);
    if (!node->is_any({"Mul"_op, "AddV2"_op, "RealDiv"_op, "Pow"_op})) return {};

    GatedTerms a = terms_of(*node->operand(0).value);
    const GatedTerms b = a.empty() ? a : terms_of(*node->operand(1).value);
    if (b.empty()) return {};
    if (node->is("Mul"_op)) return multiplied_out(a, b);
    if (node->is("AddV2"_op)) {
      a.insert(a.end(), b.begin(), b.end());
      return a;
    }
    if (node->operand(1)->constant() == nullptr) return {};
    const double number = b[0].coefficient;
    return node->is("Pow"_op) ? raised(a, number) : multiplied_out(a, {{1 / number}});
  }

  // The Dense, if what was expanded lies beside `root` and is read by nothing else.
  const ir::Node* private_x(const ir::Node& root) const {
    const auto is_inside = [&](ir::Use use) { return std::ranges::count(nodes_, use.node) > 0; };
    const auto is_private = [&](const ir::Node* node) {
      return node == &root || (node->parent() == root.parent() &&
                               std::ranges::all_of(node->output()->uses(), is_inside));
    };
    return std::ranges::all_of(nodes_, is_private) ? x_ : nullptr;
  }

 private:
  static GatedTerms raised(const GatedTerms& base, double exponent) {
    GatedTerms square = multiplied_out(base, base);
    if (exponent == 2) return square;
    return exponent == 3 ? multiplied_out(square, base) : GatedTerms{};
  }

  const ir::Node* x_ = nullptr;
  std::vector<const ir::Node*> nodes_;
  int steps_ = 0;
};

// `outer` is the whole expression, and `inner` what its gate reads.
std::optional<kernels::Activation> gated_activation(const GatedTerms& outer, const ir::Node* gate,
                                                    const GatedTerms& inner) {
  using enum kernels::Activation;
  constexpr double kRootHalf = 1 / std::numbers::sqrt2;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const auto is = [&](ops::OpId op, const GatedTerms& outside, const GatedTerms& inside) {
    return gate->is(op) && has_terms(outer, outside) && has_terms(inner, inside);
  };
  const GatedTerms half_x_one_plus_gate{{0.5, 1}, {0.5, 1, gate}};
  if (is("Sigmoid"_op, {{1, 1, gate}}, {{1, 1}})) return kSwish;
  if (is("Erfc"_op, {{0.5, 1, gate}}, {{-kRootHalf, 1}})) return kGelu;
  if (is("Erf"_op, half_x_one_plus_gate, {{kRootHalf, 1}})) return kGelu;
  if (is("Tanh"_op, half_x_one_plus_gate, {{kSlope, 1}, {0.044715 * kSlope, 3}})) return kGeluTanh;
  return std::nullopt;
}

}  // namespace

bool absorb_gated_activation(ir::Node& root, Rewriter& rewriter) {
  if (root.output()->type().dtype != DType::kFloat32) return false;
  GatedExpansion expansion;
  const GatedTerms outer = expansion.terms_of(*root.output());
  const auto gated = std::ranges::find_if(outer, [](const GatedTerm& term) { return term.gate; });
  if (gated == outer.end()) return false;
  const std::optional<kernels::Activation> activation =
      gated_activation(outer, gated->gate, expansion.terms_of(*gated->gate->input().value));
  const ir::Node* dense = activation ? expansion.private_x(root) : nullptr;
  if (dense == nullptr) return false;
  DenseLayer layer = DenseLayer::of(*dense);
  if (!layer.is_linear()) return false;
  layer.activation = *activation;
  return layer.replace(root, rewriter);
}

}  // namespace fuseline::passes
