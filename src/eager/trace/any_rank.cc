#include "eager/trace/any_rank.h"

#include <algorithm>
#include <exception>
#include <unordered_map>

#include "core/tensor_values.h"
#include "eager/trace/trace.h"
#include "graph/copy.h"

namespace fuseline::eager {
namespace {

constexpr int kHighestTriedRank = 5;

// Compares two regions node by node, whatever their types.
class RegionMatcher {
 public:
  bool match(const ir::Region& a, const ir::Region& b) {
    return pair_up(a.arguments(), b.arguments()) &&
           std::ranges::equal(a.nodes(), b.nodes(),
                              [this](const auto* x, const auto* y) { return match(*x, *y); }) &&
           are_paired(a.results(), b.results());
  }

 private:
  bool match(const ir::Node& a, const ir::Node& b) {
    if (!a.is(b.op())) return false;
    const bool is_same = a.is("Const"_op)
                             ? identical(*a.output()->constant(), *b.output()->constant())
                             : a.attrs() == b.attrs() && are_paired(a.operands(), b.operands());
    for (int i = 0; is_same && i < a.region_count(); ++i) {
      if (!match(a.region(i), b.region(i))) return false;
    }
    return is_same && pair_up(a.outputs(), b.outputs());
  }

  bool pair_up(const std::vector<ir::Value*>& a, const std::vector<ir::Value*>& b) {
    if (a.size() != b.size()) return false;
    for (std::size_t i = 0; i < a.size(); ++i) partners_[a[i]] = b[i];
    return true;
  }

  bool are_paired(const ir::Operands& a, const ir::Operands& b) {
    return std::ranges::equal(a, b, [this](const ir::Operand& x, const ir::Operand& y) {
      return partners_[x.value] == y.value;
    });
  }

  std::unordered_map<const ir::Value*, const ir::Value*> partners_;
};

ir::Types with_rank(ir::Types types, std::span<const std::size_t> places, int rank) {
  for (const std::size_t i : places) types[i] = ir::Type::of_rank(types[i].dtype, rank);
  return types;
}

// The same nodes, with the types that follow from these arguments.
std::unique_ptr<ir::Graph> retyped(const ir::Graph& source, const ir::Types& arguments) {
  auto graph = std::make_unique<ir::Graph>();
  ir::Region& root = graph->root();
  ir::Operands operands;
  for (const ir::Type& type : arguments) {
    operands.emplace_back(root.add_argument(ir::Type::declared(type.dtype, type.partial_shape())));
  }
  root.set_results(ir::inline_graph(source, operands, root.yield(), {}));
  return graph;
}

}  // namespace

std::unique_ptr<ir::Graph> trace_for_any_rank(const ir::Types& arguments,
                                              const TensorFunction& body) {
  std::vector<std::size_t> unranked;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].shape) unranked.push_back(i);
  }
  if (unranked.empty()) return trace_graph(arguments, body);
  const ir::Types matrices = with_rank(arguments, unranked, 2);
  const std::unique_ptr<ir::Graph> graph = trace_graph(matrices, body);

  const auto expect_same = [&](std::span<const std::size_t> places, int rank) {
    std::unique_ptr<ir::Graph> other;
    try {
      other = trace_graph(with_rank(matrices, places, rank), body);
    } catch (const std::exception&) {
      if (rank == 0) return;  // It names an axis, and its ops refuse a scalar in the call.
    }
    if (other != nullptr && RegionMatcher().match(graph->root(), other->root())) return;
    fail(ErrorCode::kUnimplemented,
         "the rank of input {} is unknown, and what the function does depends on it: give the "
         "model's inputs and loop variables a shape, with None for any size",
         places[0]);
  };
  for (int rank = 0; rank <= kHighestTriedRank; ++rank) {
    expect_same(unranked, rank);
    for (std::size_t i = 0; unranked.size() > 1 && i < unranked.size(); ++i) {
      expect_same({&unranked[i], 1}, rank);
    }
  }
  return retyped(*graph, arguments);
}

}  // namespace fuseline::eager
