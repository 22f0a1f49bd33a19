#include "passes/batching/analysis.h"

#include <algorithm>

#include "ops/invoke.h"
#include "passes/batching/rules.h"

namespace fuseline::passes::batching {
namespace {

using Kind = Dependence::Kind;

// Loops are walked until they settle, so nested ones could take exponential time.
constexpr std::int64_t kMostVisits = 1 << 21;

// DeepCTR and others write Squeeze(lengths) for a column. With one row that is a scalar.
Outcome squeeze_column(const Site& site) {
  const auto is_one = [](ir::Dim size) { return size.is(1); };
  if (!site.node.is("Squeeze"_op) || site.out[0].shape || !site[0].is_plain()) return std::nullopt;
  const ir::Type& column = site[0].type;
  if (!site.node.attrs().get<ops::Ints>("squeeze_dims").empty() ||
      column.dim(0) != Symbols::rows() ||
      std::ranges::count_if(*column.shape, is_one) != column.rank() - 1) {
    return std::nullopt;
  }
  return Dependences{{.kind = Kind::kRows,
                      .type = column.rearranged(ir::Dims{Symbols::rows()}),
                      .rows = site[0].rows,
                      .may_be_squeezed = true}};
}

// Whether a scalar does as well for this operand as a vector of one element.
bool takes_squeezed(const Site& site, int operand) {
  const ir::Node& node = site.node;
  if (node.traits().elementwise || site.use(operand) == ops::AxisMap::Use::kNothing) return true;
  if (site[operand].is(Kind::kSizes)) return node.is("All"_op);
  return operand == 0 && node.is_any({"Shape"_op, "Reshape"_op, "Select"_op, "BroadcastTo"_op,
                                      "BroadcastToSizes"_op});
}

Outcome apply_rules(const Site& site) {
  bool has_squeezed = false;
  bool has_vector = false;
  for (int i = 0; i < site.size(); ++i) {
    if (site[i].may_be_squeezed && !takes_squeezed(site, i)) return std::nullopt;
    has_squeezed |= site[i].may_be_squeezed;
    has_vector |= !site[i].may_be_squeezed && site[i].type.rank() > 0;
  }
  for (const auto rule : {squeeze_column, follow_sizes, follow_numbering}) {
    if (Outcome results = rule(site)) return results;
  }
  Outcome results = follow_labels(site);
  if (results && has_squeezed && !has_vector && site.node.traits().elementwise) {
    results->front().may_be_squeezed = true;
  }
  return results;
}

Dependences rows_on_first_axes(const ir::Graph& graph) {
  Dependences inputs;
  for (const ir::Value* input : graph.root().arguments()) {
    inputs.push_back(
        {.kind = input->type().rank() == 0 ? Kind::kMixed : Kind::kRows,
         .type = ir::Type::declared(input->type().dtype, input->type().partial_shape()),
         .rows = {.size = Symbols::rows()}});
  }
  return inputs;
}

}  // namespace

Analysis::Analysis(const ir::Graph& graph) : Analysis(graph, rows_on_first_axes(graph)) {}

Analysis::Analysis(const ir::Graph& graph, Dependences inputs) {
  walk(graph.root(), std::move(inputs));
}

Dependences Analysis::of(const ir::Operands& operands) const {
  Dependences dependences;
  dependences.reserve(operands.size());
  for (const ir::Operand& operand : operands) dependences.push_back((*this)[operand.value]);
  return dependences;
}

Dependences Analysis::walk(const ir::Region& region, Dependences arguments) {
  for (const ir::Value* argument : region.arguments()) {
    Dependence& given = arguments.at(argument->index());
    given.settle(symbols_);
    if (given.is(Kind::kMixed) && given.mixed_by == nullptr) given.mixed_by = region.owner();
    values_[argument] = std::move(given);
  }
  for (ir::Node* node : region.nodes()) visit(*node);
  return of(region.results());
}

void Analysis::visit(ir::Node& node) {
  std::optional<Dependences> results;
  if (++visits_ <= kMostVisits) {
    results = node.region_count() > 0 ? follow_regions(node) : follow_op(node);
  }
  for (const ir::Node* lost = &node; !results && lost != nullptr; lost = lost->parent()->owner()) {
    unfollowed_.insert(lost);
  }
  const ir::Node* culprit = &node;
  for (const ir::Operand& operand : node.operands()) {
    if (const ir::Node* earlier = (*this)[operand.value].mixed_by) culprit = earlier;
  }
  if (!results && mixed_effect_ == nullptr && node.purity() == ops::Purity::kEffect) {
    mixed_effect_ = culprit;
  }
  for (const ir::Value* output : node.outputs()) {
    Dependence result = results ? std::move(results->at(output->index())) : Dependence();
    result.type.dtype = output->type().dtype;
    result.settle(symbols_);
    if (result.is(Kind::kMixed) && result.mixed_by == nullptr) result.mixed_by = culprit;
    values_[output] = std::move(result);
  }
}

std::optional<Dependences> Analysis::follow_op(const ir::Node& node) {
  if (node.is("Const"_op))
    return Dependences{{.kind = Kind::kShared, .type = node.output()->type()}};
  std::vector<const Dependence*> in;
  std::vector<const ir::Type*> operand_types;
  ir::Types types;
  for (const ir::Operand& operand : node.operands()) {
    operand_types.push_back(&in.emplace_back(&(*this)[operand.value])->type);
    types.push_back(*operand_types.back());
  }
  try {
    types = ops::infer(node.instance(), types);
  } catch (const Error&) {
    return std::nullopt;
  }

  if (std::ranges::all_of(in, [](const Dependence* one) { return one->is(Kind::kShared); })) {
    // The calls would share one draw.
    if (node.purity() == ops::Purity::kRandom) return std::nullopt;
    Dependences results;
    for (ir::Type& type : types)
      results.push_back({.kind = Kind::kShared, .type = std::move(type)});
    return results;
  }

  std::vector<const ir::Type*> result_types;
  for (const ir::Type& type : types) result_types.push_back(&type);
  const ops::AxisMap map(*node.instance().op, operand_types, result_types);
  const Site site{node, std::move(in), types, map, symbols_, guards_};
  for (int i = 0; i < site.size(); ++i) {
    if (site[i].is(Kind::kMixed) && site.use(i) != ops::AxisMap::Use::kNothing) return std::nullopt;
  }
  return apply_rules(site);
}

}  // namespace fuseline::passes::batching
