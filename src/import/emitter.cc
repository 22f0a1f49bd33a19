#include "import/emitter.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "core/interruption.h"
#include "core/messages.h"
#include "graph/builder.h"
#include "import/complex_lowering.h"
#include "import/lowering.h"
#include "import/op_advice.h"
#include "import/resources.h"
#include "import/saved/supplied_ops.h"
#include "import/supplied_nodes.h"
#include "import/write_lowering.h"

namespace fuseline::importer {
namespace {

using Values = std::vector<ir::Value*>;

// A loop or branch goes into the graph after its contents, so those are built in regions that have
// no owner yet, while what they capture is added to the regions around them.
class Emitter {
 public:
  Emitter(const Values& feeds, const StartingValues& state, Resources& resources, ir::Graph& graph)
      : feeds_(feeds), state_(state), resources_(resources), graph_(graph) {}

  void emit(const std::vector<const Step*>& scheduled, const std::vector<Port>& results) {
    has_supplied_ops_ = std::ranges::any_of(scheduled, is_supplied);
    try {
      for (const Step* step : scheduled) add(*step);
    } catch (const Error& error) {
      if (!has_supplied_ops_) throw;
      supplied_nodes_.rethrow_with_suspects(error);
    }
    graph_.root().set_results(operands(results));
    supplied_nodes_.finish(graph_);
  }

 private:
  static bool is_supplied(const Step* step) {
    return step->kind == Step::Kind::kNode && step->node->supplied != nullptr;
  }

  void add(const Step& step) {
    Interruption::poll_current();
    Values outputs = build(step);
    count_cost(step, std::ssize(outputs));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const bool is_named = i < step.output_names.size() && !step.output_names[i].node.empty();
      const SavedName own{step.name.prefix, step.name.node, static_cast<std::int32_t>(i)};
      if ((is_named || step.kind == Step::Kind::kNode) && outputs[i]->name().empty()) {
        outputs[i]->set_name((is_named ? step.output_names[i] : own).tensor_name());
      }
    }
    outputs_.emplace(&step, std::move(outputs));
  }

  ir::Operands operands(const std::vector<Port>& ports) {
    ir::Operands operands;
    operands.reserve(ports.size());
    for (const Port& port : ports) {
      ir::Value* value = value_of(port);
      const std::string name = port.name.tensor_name();
      resources_.saved_graph().count_work(std::ssize(name) / kBytesPerStep);
      operands.emplace_back(value, name == value->name() ? value->name() : graph_.intern(name));
    }
    return operands;
  }

  // A few bytes can ask for thousands of outputs, and each call of a function copies its text.
  void count_cost(const Step& step, std::int64_t outputs) {
    SavedGraph& saved_graph = resources_.saved_graph();
    if (step.kind == Step::Kind::kNode) output_count_ += outputs;
    if (output_count_ > saved_graph.limits().nodes) {
      fail(ErrorCode::kResourceExhausted, "{}: the graph's tensors are over the limit nodes={}",
           step.name.node_name(), saved_graph.limits().nodes);
    }
    const std::int64_t name_bytes = std::ssize(step.name.prefix) + std::ssize(step.name.node);
    const std::int64_t attr_bytes = is_node(step, Role::kOp) ? std::ssize(step.node->message) : 0;
    saved_graph.count_work(1 + (name_bytes * (1 + outputs) + attr_bytes) / kBytesPerStep);
  }

  ir::Value* value_of(const Port& port) {
    const Step& step = *port.step;
    if (is_node(step, Role::kRestore))
      return graph_.constant(resources_.restored(step, port.output));
    const auto found = outputs_.find(&step);
    if (found == outputs_.end() || port.output >= found->second.size()) {
      FL_CHECK(found == outputs_.end() || !is_supplied(&step),
               "{} ({}): {}: expected at least {} results, but it gives {}", step.name.node_name(),
               step.node->op, step.node->supplied->entry().label, port.output + 1,
               found->second.size());
      fail(ErrorCode::kInvalidArgument, "{} has no output {}", step.name.node_name(), port.output);
    }
    return found->second[port.output];
  }

  ir::Region& region_of(const Block& block) {
    if (block.owner == nullptr) return graph_.root();
    std::unique_ptr<ir::Region>& region = regions_[&block];
    if (!region) region = std::make_unique<ir::Region>(graph_);
    return *region;
  }

  ir::Builder builder_in(ir::Region& region, const Step& step) const {
    ir::Builder builder(region);
    builder.set_name(step.name.node_name());
    return builder;
  }

  ir::Regions finish_blocks(const Step& step) {
    ir::Regions regions;
    for (const Block* block : step.blocks) {
      region_of(*block).set_results(operands(block->results));
      regions.push_back(std::move(regions_.extract(block).mapped()));
    }
    return regions;
  }

  Values build(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kNode: break;
      case Step::Kind::kFeeds: return feeds_;
      case Step::Kind::kCopy: return {value_of(step.inputs[0])};
      case Step::Kind::kCarried: return build_carried(*step.block);
      case Step::Kind::kLoop: return build_control("While"_op, step);
      case Step::Kind::kIf: return build_control("If"_op, step);
      case Step::Kind::kCase: return build_case(step);
      case Step::Kind::kMergeIndex: return {build_merge_index(step)};
    }
    if (!state_.empty() && is_resource(step)) {
      const auto found = state_.find(resource_key(*step.node));
      if (found != state_.end()) return {found->second};
    }
    switch (step.node->role) {
      case Role::kRestore: return {};  // Each tensor is read when something asks for it.
      case Role::kConstant: return {graph_.constant(resources_.constant(*step.node))};
      case Role::kVariable: return {graph_.constant(resources_.variable(step))};
      case Role::kTable: return {graph_.constant(resources_.table(step, constants(step)))};
      case Role::kReadFile: return {graph_.constant(build_asset(step))};
      default: return is_supplied(&step) ? build_supplied(step) : build_op_or_advise(step);
    }
  }

  // The While infers the shapes once it is whole. Until then, a supplied op needs some to be
  // traced with, and gets those of the first step.
  Values build_carried(const Block& block) {
    ir::Region& region = region_of(block);
    for (const Port& first : block.owner->inputs) {
      const ir::Type& initial = value_of(first)->type();
      ir::Type type = has_supplied_ops_ ? initial.layout() : ir::Type(initial.dtype);
      if (has_supplied_ops_) type.stacked = initial.stacked;
      region.add_argument(std::move(type));
    }
    return region.arguments();
  }

  Values build_control(ops::OpId op, const Step& step) {
    return builder_in(region_of(*step.block), step)
        .node(op, operands(step.inputs), {}, finish_blocks(step))
        .outputs();
  }

  Values build_case(const Step& step) {
    ir::Regions branches = finish_blocks(step);
    return build_choice(step, region_of(*step.block), branches, 0, std::ssize(branches));
  }

  // A balanced tree of Ifs over two or more branches, [first, end). The last branch also takes
  // every other index.
  Values build_choice(const Step& step, ir::Region& region, ir::Regions& branches,
                      std::int64_t first, std::int64_t end) {
    const auto half = [&](std::int64_t from, std::int64_t to) {
      if (to - from == 1) return std::move(branches[from]);
      auto inner = std::make_unique<ir::Region>(graph_);
      const Values outputs = build_choice(step, *inner, branches, from, to);
      inner->set_results({outputs.begin(), outputs.end()});
      return inner;
    };
    const std::int64_t middle = (first + end) / 2;
    ir::Regions halves;
    halves.push_back(half(first, middle));
    halves.push_back(half(middle, end));

    const ir::Builder builder = builder_in(region, step);
    const auto compare = [&](ops::OpId op, std::int64_t bound) {
      return builder.op(op, {operands(step.inputs)[0], builder.int_scalar(bound)});
    };
    ir::Value* is_in_first = middle - first == 1
                                 ? compare("Equal"_op, first)
                                 : builder.op("LogicalAnd"_op, {compare("GreaterEqual"_op, first),
                                                                compare("Less"_op, middle)});
    return builder.node("If"_op, {is_in_first}, {}, std::move(halves)).outputs();
  }

  ir::Value* build_merge_index(const Step& step) {
    const ir::Builder builder = builder_in(region_of(*step.block), step);
    ir::Value* branch = builder.op("Cast"_op, operands(step.inputs), {{"DstT", DType::kInt32}});
    return builder.op("GatherV2"_op,
                      {builder.int_vector(step.merge_inputs), branch, builder.int_scalar(0)});
  }

  Tensor build_asset(const Step& step) {
    const std::vector<Tensor> path = constants(step);
    FL_CHECK(path.size() == 1, "{} (ReadFile): expected one path", step.name.node_name());
    return resources_.asset(*step.inputs[0].step, path[0]);
  }

  // The inputs of an op that runs at load.
  std::vector<Tensor> constants(const Step& step) {
    std::vector<Tensor> values;
    for (const ir::Operand& operand : operands(step.inputs)) {
      if (operand->constant() == nullptr) {
        fail(ErrorCode::kUnimplemented, "{} ({}): expected constant inputs, but {} is computed",
             step.name.node_name(), step.node->op, operand.name);
      }
      values.push_back(*operand->constant());
    }
    return values;
  }

  Values build_supplied(const Step& step) {
    try {
      return supplied_nodes_.add(builder_in(region_of(*step.block), step), *step.node,
                                 operands(step.inputs));
    } catch (const Error& error) {
      const std::string node = step.name.node_name();
      if (std::string_view(error.what()).starts_with(node + " (")) throw;
      rethrow_at(error, fmt::format("{} ({})", node, step.node->op));
    }
  }

  // An op may lack a dtype or a setting.
  Values build_op_or_advise(const Step& step) {
    try {
      return build_op(step);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnimplemented) throw;
      fail(error.code(), "{}; {}", error.what(), kGeneralAdvice);
    }
  }

  Values build_op(const Step& step) {
    const SavedNode& node = *step.node;
    const ir::Builder builder = builder_in(region_of(*step.block), step);
    const ir::Operands inputs = operands(step.inputs);
    const ops::Attrs attrs = resources_.attrs(node);
    const Lowering lowering{builder, node, inputs, attrs, step.array};
    if (step.gives_next_value) return lower_write(lowering);
    if (const LowerFunction lower = find_lowering(node.op)) return lower(lowering);
    if (const LowerFunction lower = find_complex_lowering(node.op, inputs)) return lower(lowering);
    if (step.array != nullptr && step.array->role == Role::kTable && !inputs[0]->constant()) {
      return {lower_find_in_state(lowering)};
    }
    return builder.node(ops::op_named(node.op), inputs, attrs).outputs();
  }

  const Values& feeds_;
  const StartingValues& state_;
  Resources& resources_;
  ir::Graph& graph_;
  std::int64_t output_count_ = 0;
  bool has_supplied_ops_ = false;
  SuppliedNodes supplied_nodes_;
  absl::flat_hash_map<const Step*, Values> outputs_;
  absl::flat_hash_map<const Block*, std::unique_ptr<ir::Region>> regions_;
};

}  // namespace

bool is_supported(const SavedNode& node) {
  if (node.supplied != nullptr) return true;
  if (node.role == Role::kMerge) return false;  // Only a loop's value_index gets this far.
  if (node.role != Role::kOp && !is_write(node.role)) return true;
  if (is_write(node.role) && can_lower_write(node.op)) return true;
  const ops::OpSpec* spec = ops::find_op(node.op);
  return (spec != nullptr && !spec->traits.internal) || find_lowering(node.op) != nullptr;
}

void expect_importable(const std::vector<const Step*>& scheduled) {
  constexpr std::size_t kNodesPerOp = 5;
  std::map<std::string_view, std::vector<std::string>> unsupported;
  std::vector<std::string> unfed;
  for (const Step* step : scheduled) {
    if (step->kind != Step::Kind::kNode) continue;
    if (!is_supported(*step->node)) unsupported[step->node->op].push_back(step->name.node_name());
    if (step->node->role == Role::kPlaceholder) unfed.push_back(step->name.tensor_name());
  }
  if (!unsupported.empty()) {
    std::vector<std::string> ops;
    ops.reserve(unsupported.size());
    std::vector<std::string_view> advice;
    for (const auto& [op, nodes] : unsupported) {
      ops.push_back(fmt::format("{} (at {})", op, listing(nodes, kNodesPerOp)));
      if (std::ranges::count(advice, advice_on(op)) == 0) advice.push_back(advice_on(op));
    }
    std::string message = listing(ops, ops.size());
    for (const std::string_view each : advice) message.append("; ").append(each);
    fail(ErrorCode::kUnimplemented, "the outputs need ops that are not supported: {}", message);
  }
  FL_CHECK(unfed.empty(), "the outputs need placeholders that are not among the inputs: {}",
           listing(unfed));
}

void emit(const std::vector<const Step*>& scheduled, const Values& feeds,
          const std::vector<Port>& results, Resources& resources, ir::Graph& graph,
          const StartingValues& state) {
  Emitter(feeds, state, resources, graph).emit(scheduled, results);
}

}  // namespace fuseline::importer
