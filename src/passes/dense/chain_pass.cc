#include <algorithm>
#include <unordered_map>

#include "graph/edit.h"
#include "ops/math/chain.h"
#include "ops/math/elementwise.h"
#include "passes/dense/dense_passes.h"
#include "passes/match/axes.h"
#include "passes/rewriter.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes {
namespace {

using kernels::FloatFunction;
using ops::ChainProgram;

bool is_float32(const ir::Operand& operand) { return operand->type().dtype == DType::kFloat32; }

// The kernel that computes a node, if its operands only have to broadcast. A program checks no more
// than that, so an op that demands more must be known to get it.
std::optional<FloatFunction> function_of(const ir::Node& node) {
  if (node.output_count() != 1) return std::nullopt;
  const auto type = [&](ops::OperandName name) -> const ir::Type& {
    return node.operand(name)->type();
  };
  if (node.is("Cast"_op)) {
    const bool is_mask = node.input()->type().dtype == DType::kBool && is_float32(node.output());
    return is_mask ? std::optional(FloatFunction::kCopy) : std::nullopt;
  }
  if (node.is_any({"Select"_op, "SelectV2"_op})) {
    // A scalar condition picks a whole tensor, which costs nothing as it is.
    const bool fits =
        type("condition"_in).rank() > 0 && is_float32(node.output()) &&
        (node.is("SelectV2"_op) || (provably_same_shape(type("condition"_in), type("t"_in)) &&
                                    provably_same_shape(type("t"_in), type("e"_in))));
    return fits ? std::optional(FloatFunction::kSelect) : std::nullopt;
  }
  const auto* op = dynamic_cast<const ops::ElementwiseOp*>(node.instance().op.get());
  if (op == nullptr || !is_float32(node.input())) return std::nullopt;
  bool fits = node.traits().elementwise;
  if (node.is("BiasAdd"_op)) {
    fits = node.attrs().get<std::string>("data_format") == "NHWC" && type("value"_in).rank() >= 2 &&
           type("bias"_in).rank() == 1 &&
           provably_equal(type("bias"_in).dim(0), type("value"_in).dim(-1));
  } else if (node.is("AddN"_op)) {
    fits = node.operand_count() == 2 &&
           provably_same_shape(node.operand(0)->type(), node.operand(1)->type());
  } else if (node.is("ClipByValue"_op)) {
    fits = type("clip_value_min"_in).rank() == 0 && type("clip_value_max"_in).rank() == 0;
  }
  return fits ? op->function().vector : std::nullopt;
}

// Whether `part` is known to be repeated along this axis of `whole`, counted from the end.
bool repeats_on(const ir::Type& part, const ir::Type& whole, int axis) {
  return !whole.dim(axis).is(1) && (-axis > part.rank() || part.dim(axis).is(1));
}

// Whether the operand is a scalar, a row, a column or whole, as far as is known.
bool is_planar(const ir::Type& operand, const ir::Type& result) {
  int repeated = 0;
  int longer = 0;
  for (int axis = -2; -axis <= result.rank(); --axis) {
    repeated += repeats_on(operand, result, axis) ? 1 : 0;
    longer += result.dim(axis).is(1) ? 0 : 1;
  }
  return repeated == 0 || repeated == longer;
}

// A run of columns that a slicing op takes from a tensor of known width.
struct Columns {
  ir::Operand source;
  std::int64_t first;
  std::int64_t count;
};

std::optional<Columns> columns_of(const ir::Value& value) {
  const ir::Node* node = value.node();
  const ir::Type& type = value.type();
  if (node == nullptr || type.dtype != DType::kFloat32 || !type.dim(-1).is_known())
    return std::nullopt;
  if (node->is_any({"Split"_op, "SplitV"_op})) {
    const ir::Operand source = node->operand("value"_in);
    if (working_axis(*node) != type.rank() - 1) return std::nullopt;
    ir::Dim first = 0;
    ir::Dim total = 0;
    for (const ir::Value* piece : node->outputs()) {
      if (piece == &value) first = total;
      total = total + piece->type().dim(-1);
    }
    if (!total.is_known() || total != source->type().dim(-1)) return std::nullopt;
    return Columns{source, first.value(), type.dim(-1).value()};
  }

  const std::optional<ops::ResolvedSlice> slice = simplify::resolved_slice(*node);
  if (!slice || slice->only_axis() != type.rank() - 1 ||
      node->input()->type().rank() != type.rank()) {
    return std::nullopt;
  }
  const ops::AxisSlice& last = slice->axes.back();
  if (!node->input()->type().dim(-1).is_known() || !last.begin.is_known() || !last.step.is(1))
    return std::nullopt;
  return Columns{node->input(), last.begin.value(), type.dim(-1).value()};
}

// Nodes whose values are read only among themselves, but for that of the first, which runs last.
struct Chain {
  std::vector<ir::Node*> nodes;
  int most_values = 0;
};

// Counts each operand as a new input, and a condition as a step as well.
int most_values_of(const ir::Node& node) { return node.operand_count() + 2; }

// A chain would compute a smaller value once for each element of its result.
bool is_as_large(const ir::Type& type, const ir::Type& result) {
  if (type.rank() == 0) return result.rank() == 0;
  for (int axis = -1; -axis <= result.rank(); --axis) {
    if (repeats_on(type, result, axis)) return false;
  }
  return true;
}

// Goes backwards, so that all readers of a value have their chain when its node is reached.
std::vector<Chain> find_chains(const ir::Graph& graph) {
  constexpr int kNone = -1;
  std::vector<Chain> chains;
  std::vector<int> chain_of(graph.node_id_limit(), kNone);
  for (std::vector<ir::Node*> left = graph.root().all_nodes(); !left.empty(); left.pop_back()) {
    ir::Node& node = *left.back();
    if (!function_of(node) || !node.has_uses()) continue;
    const ir::Value& value = *node.output();
    if (!std::all_of(node.operands().begin(), node.operands().end(),
                     [&](const ir::Operand& x) { return is_planar(x->type(), value.type()); })) {
      continue;
    }
    int index = chain_of[value.uses()[0].node->id()];
    for (const ir::Use& use : value.uses()) {
      if (chain_of[use.node->id()] != index || use.node->parent() != node.parent()) index = kNone;
    }
    if (index == kNone || !is_as_large(value.type(), chains[index].nodes[0]->output()->type()) ||
        chains[index].most_values + most_values_of(node) > ChainProgram::kMostValues) {
      if (value.type().dtype != DType::kFloat32) continue;
      index = static_cast<int>(chains.size());
      chains.emplace_back();
    }
    chain_of[node.id()] = index;
    chains[index].nodes.push_back(&node);
    chains[index].most_values += most_values_of(node);
  }
  return chains;
}

// Writes a chain's program and its region side by side.
class ChainWriter {
 public:
  explicit ChainWriter(ir::Graph& graph)
      : region_(std::make_unique<ir::Region>(graph)), builder_(*region_) {}

  // Nodes come in the order that they run.
  void add(const ir::Node& node) {
    builder_.set_name(node.name());
    ChainProgram::Step step{function_of(node), {}};
    ir::Operands operands;
    for (const ir::Operand& operand : node.operands()) {
      const Written source = read(operand);
      step.sources.push_back(source.number);
      operands.emplace_back(source.value);
    }
    if (node.is("LeakyRelu"_op)) {
      step.sources.push_back(read(builder_.float_scalar(node.attrs().get<float>("alpha"))).number);
    }
    ir::Node& copy = builder_.node(node.op(), operands, node.attrs());
    if (const ir::Notes* notes = node.notes_if_any()) copy.notes() = *notes;
    written_[node.output()] = {copy.output(), add_step(step)};
  }

  void replace(ir::Node& last) && {
    const int input_count = static_cast<int>(program_.inputs.size());
    for (ChainProgram::Step& step : program_.steps) {
      for (int& source : step.sources) source = source < 0 ? input_count + ~source : source;
    }
    region_->set_results({written_.at(last.output()).value});
    ir::Regions regions;
    regions.push_back(std::move(region_));
    ir::Node& chain = ir::Builder(last).node("ElementwiseChain"_op, operands_, program_.to_attrs(),
                                             std::move(regions));
    Rewriter::replace(last.output(), chain.output());
  }

 private:
  struct Written {
    ir::Value* value;  // In the region.
    int number;  // An input's index, or the complement of a step's until all inputs are known.
  };

  int add_step(const ChainProgram::Step& step) {
    program_.steps.push_back(step);
    return ~static_cast<int>(program_.steps.size() - 1);
  }

  Written read(const ir::Operand& operand) {
    if (const auto found = written_.find(operand.value); found != written_.end())
      return found->second;
    const std::optional<Columns> columns = columns_of(*operand.value);
    ChainProgram::Input input{.operand = operand_index(columns ? columns->source : operand)};
    Written written{region_->argument(input.operand), static_cast<int>(program_.inputs.size())};
    if (columns) {
      input.first_column = columns->first;
      input.columns = columns->count;
      ops::Ints begin(operand->type().rank(), 0);
      ops::Ints size(operand->type().rank(), -1);
      begin.back() = columns->first;
      size.back() = columns->count;
      written.value =
          builder_.op("Slice"_op, {written.value, builder_.int_vector(begin, DType::kInt64),
                                   builder_.int_vector(size, DType::kInt64)});
    }
    program_.inputs.push_back(input);
    if (operand->type().dtype == DType::kBool)
      written.number = add_step({std::nullopt, {written.number}});
    return written_[operand.value] = written;
  }

  int operand_index(const ir::Operand& operand) {
    const auto index = std::find(operands_.begin(), operands_.end(), operand) - operands_.begin();
    if (index == operands_.size()) {
      operands_.push_back(operand);
      region_->add_argument(operand->type());
    }
    return static_cast<int>(index);
  }

  std::unique_ptr<ir::Region> region_;
  ir::Builder builder_;
  ir::Operands operands_;
  ChainProgram program_;
  std::unordered_map<const ir::Value*, Written> written_;
};

// One op alone is worth a chain only if that spares it the copy of a slice.
bool is_worth_fusing(const Chain& chain) {
  const ir::Operands& operands = chain.nodes[0]->operands();
  return chain.nodes.size() > 1 ||
         std::any_of(operands.begin(), operands.end(),
                     [](const ir::Operand& x) { return columns_of(*x.value).has_value(); });
}

}  // namespace

bool fuse_elementwise_chains(ir::Graph& graph) {
  bool changed = false;
  // Readers go first, so that each chain is written from the types that it was found with.
  for (const Chain& chain : find_chains(graph)) {
    const ir::Node* owner = chain.nodes[0]->parent()->owner();
    if ((owner != nullptr && owner->is("ElementwiseChain"_op)) || !is_worth_fusing(chain)) continue;
    ChainWriter writer(graph);
    for (std::size_t i = chain.nodes.size(); i > 0; --i) writer.add(*chain.nodes[i - 1]);
    std::move(writer).replace(*chain.nodes[0]);
    changed = true;
  }
  // A chain's result has new symbols, which its readers have yet to learn.
  if (changed) apply_rules(graph, {});
  return changed;
}

}  // namespace fuseline::passes
