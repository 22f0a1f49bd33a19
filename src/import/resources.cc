#include "import/resources.h"

#include <algorithm>

#include "base/tensor_proto.h"
#include "core/block_cache.h"
#include "core/blocks.h"
#include "graph/evaluator.h"
#include "import/emitter.h"
#include "import/files/assets.h"
#include "ops/invoke.h"
#include "ops/tables/table.h"

namespace fuseline::importer {
namespace {

// Smaller ones cost less to decode again than to remember.
constexpr std::size_t kSmallestSharedConstant = 256;
// How many variables and tables may wait for each other's values.
constexpr int kDeepestDependency = 32;

class Nesting {
 public:
  Nesting(int& depth, const Step& step) : depth_(depth) {
    if (depth_ == kDeepestDependency) {
      fail(ErrorCode::kFailedPrecondition, "{}: the first values of variables depend on each other",
           step.name.node_name());
    }
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

bool is_worth_forgetting(const SavedNode& node) {
  constexpr std::size_t kLeastBytes = 64 << 10;
  return node.role == Role::kConstant && node.message.size() >= kLeastBytes;
}

bool initializes_table(const SavedNode& node) {
  return node.op.starts_with("InitializeTable") || node.op.starts_with("LookupTableImport");
}

void expect_declared_type(const SavedNode& variable, const Tensor& value) {
  const ops::DTypes dtypes = variable.dtypes_attr("dtype");
  const PartialShape shape = declared_variable_shape(variable);
  const DType dtype = dtypes.empty() ? value.dtype() : dtypes[0];
  FL_CHECK(value.dtype() == dtype && is_compatible(shape, value.shape()),
           "variable {}: the graph expects {}{}, but its saved value is {}{}", variable.name, dtype,
           fuseline::to_string(shape), value.dtype(), value.shape());
}

}  // namespace

PartialShape declared_variable_shape(const SavedNode& variable) {
  PartialShape shape = variable.shape_attr("shape");
  // The first Variable op, like the first Placeholder, spelled an unknown shape as an empty one.
  if (variable.op == "Variable" && shape && shape->empty()) shape.reset();
  return shape;
}

struct Resources::Setup {
  using Writes = std::unordered_map<std::string, std::vector<SetupWrite>>;

  static void record(Tracer& tracer, Writes& writes,
                     bool (*is_wanted)(const SavedNode&) = nullptr) {
    for (const Write& write : tracer.writes()) {
      if (write.target != nullptr && (is_wanted == nullptr || is_wanted(write.site.node()))) {
        writes[resource_key(*write.target)].push_back({&tracer, write});
      }
    }
  }

  Setup(SavedGraph& saved_graph, const std::vector<TensorPath>& assets)
      : restore(saved_graph, assets), init(saved_graph, assets), others(saved_graph, assets) {
    init.time_reads();
  }

  Tracer restore;
  Tracer init;
  Tracer others;
  Writes writes;
  bool restores_last = false;
  // What variables held between the writes.
  std::unordered_map<const SetupWrite*, Stored> values_after;
  std::optional<Writes> other_fills;  // Traced once a table needs them.
};

Resources::Resources(SavedGraph& saved_graph, const Source& source, FileContents& file,
                     ops::WeightStore& weights)
    : saved_graph_(saved_graph),
      source_(source),
      file_(file),
      weights_(weights),
      setup_time_left_(saved_graph.limits().setup_timeout) {}

Resources::~Resources() = default;

ops::Attrs Resources::attrs(const SavedNode& node) const {
  try {
    return node.attrs();
  } catch (const Error& error) {
    rethrow_at(error, fmt::format("{} ({})", node.name, node.op));
  }
}

Tensor Resources::constant(const SavedNode& node) {
  if (is_worth_forgetting(node) && depth_ == 0) constants_in_graphs_.insert(&node);
  if (const auto found = large_constants_.find(&node); found != large_constants_.end()) {
    return found->second->get();
  }
  if (has_forgotten_constants_ && is_worth_forgetting(node)) expect_open_files();
  try {
    Tensor value = take_tensor(node.value_message(), file_);
    if (value.byte_size() < kSmallestSharedConstant && !is_worth_forgetting(node)) return value;
    return (large_constants_[&node] = weights_.keep(std::move(value)))->get();
  } catch (const Error& error) {
    rethrow_at(error, fmt::format("{} ({})", node.name, node.op));
  }
}

Tensor Resources::variable(const SavedNode& node) {
  const std::string key = resource_key(node);
  if (const auto found = variables_.find(key); found != variables_.end())
    return found->second->get();

  const Stored stored = saved_value(node, key);
  Tensor value = stored->get();
  expect_declared_type(node, value);
  variables_[key] = stored;
  return value;
}

Tensor Resources::variable(const Step& read) {
  const std::optional<SetupWrites> seen = writes_seen_early(read);
  return seen && !seen->empty() ? value_after(*seen)->get() : variable(*read.node);
}

// Absent if no write is still to come when an init op reads it.
std::optional<Resources::SetupWrites> Resources::writes_seen_early(const Step& read) {
  if (!read.writes_before || setup_->restores_last) return std::nullopt;
  const SetupWrites writes = writes_to(resource_key(*read.node));
  const auto end = std::partition_point(writes.begin(), writes.end(), [&](const SetupWrite& each) {
    return each.tracer == &setup_->restore || each.write.number < *read.writes_before;
  });
  if (end == writes.end()) return std::nullopt;
  return SetupWrites(writes.begin(), end);
}

Resources::Stored Resources::value_after(SetupWrites writes) {
  const SetupWrite& last = writes.back();
  if (const auto known = setup_->values_after.find(&last); known != setup_->values_after.end()) {
    return known->second;
  }
  const Port operand = last.tracer->assigned_value(last.write);
  Tensor value = evaluate(operand);
  if (const SavedNode& update = last.write.site.node(); update.role != Role::kAssign) {
    if (writes.size() == 1) {
      fail(ErrorCode::kFailedPrecondition, "{} ({}) changes a variable that has no value",
           update.name, update.op);
    }
    const Nesting nesting(depth_, *operand.step);
    const Tensor before = value_after(writes.first(writes.size() - 1))->get();
    FL_CHECK(value.shape() == before.shape(), "{} ({}): expected the shape {}, found {}",
             update.name, update.op, before.shape(), value.shape());
    Context context;
    value = Context::detach(ops::invoke(update.op.starts_with("AssignSub") ? "Sub"_op : "AddV2"_op,
                                        context, {before, value})[0]);
  }
  return setup_->values_after[&last] = weights_.keep(std::move(value));
}

Resources::Stored Resources::saved_value(const SavedNode& variable, const std::string& key) {
  // For a graph that has no saver, TensorFlow makes one that goes by the variables' names.
  if (!saved_graph_.find_tensor(source_.meta.restore_op) && !source_.checkpoint.empty() &&
      is_file(source_.checkpoint + ".index") && checkpoint().contains(variable.name)) {
    return weights_.keep(checkpoint().read(variable.name));
  }
  const SetupWrites writes = writes_to(key);
  if (writes.empty()) {
    fail(ErrorCode::kFailedPrecondition, "variable {} has no value: {}", variable.name,
         source_.checkpoint.empty()
             ? "expected a frozen graph, a SavedModel or a checkpoint's .meta file"
             : "neither the checkpoint nor an init op gives it one");
  }
  return value_after(writes);
}

bool Resources::needs_files(const Step& step) const {
  if (is_node(step, Role::kReadFile) || is_node(step, Role::kRestore)) return true;
  if (is_node(step, Role::kVariable)) return !variables_.contains(resource_key(*step.node));
  return is_node(step, Role::kTable) && !tables_.contains(resource_key(*step.node));
}

void Resources::close_files() {
  files_closed_ = true;
  checkpoint_.reset();
}

void Resources::forget_unused_constants() {
  has_forgotten_constants_ = true;
  std::erase_if(large_constants_, [&](const auto& known) {
    return is_worth_forgetting(*known.first) && !constants_in_graphs_.contains(known.first);
  });
  for (const SavedNode& node : saved_graph_.main().nodes) {
    if (is_worth_forgetting(node)) file_.discard(node.value_message());
  }
  BlockCache::clear();
  trim_heap();
}

void Resources::expect_open_files() const {
  if (files_closed_) fail(ErrorCode::kFailedPrecondition, "its files are read only at load");
}

Checkpoint& Resources::checkpoint() {
  expect_open_files();
  if (!checkpoint_) checkpoint_.emplace(source_.checkpoint, source_.folders);
  return *checkpoint_;
}

FlagReader Resources::flag_reader() {
  return [this](const SavedNode& node) { return variable(node); };
}

Tensor Resources::asset(const Step& source, const Tensor& saved_path) {
  auto path = saved_path.item<std::string_view>();
  // The saver renames assets that share a name, and lists which tensor stands for which file.
  for (const AssetFile& file : source_.meta.assets) {
    const std::optional<TensorRef> tensor = saved_graph_.find_tensor(file.tensor_name);
    if (tensor && &saved_graph_.node(*tensor) == source.node) path = file.file_name;
  }
  Tensor& text = read_directly_[fmt::format("asset:{}", path)];
  if (!text.defined()) {
    expect_open_files();
    text = Tensor::scalar<std::string_view>(read_asset(path, source_.folders));
  }
  return text;
}

Tensor Resources::table(const Step& read, const std::vector<Tensor>& keys) {
  const std::string key = resource_key(*read.node);
  const auto found = tables_.find(key);
  Tensor known = found != tables_.end() ? found->second : Tensor();
  if (known.defined() && !Object::unwrap<ops::Table>(known).is_sealed()) return known;

  const bool is_mutable = table_op(read.node->op).starts_with("Mutable");
  const std::optional<SetupWrites> seen = is_mutable ? writes_seen_early(read) : std::nullopt;
  if (known.defined() && !seen) return known;
  Tensor handle = fill_table(*read.node, keys, seen ? *seen : writes_to(key));
  if (seen) {
    tables_.erase(key);
    if (known.defined()) tables_.emplace(key, known);
  }
  return handle;
}

Tensor Resources::initial_value(const Step& resource) {
  if (resource.node->role == Role::kVariable) return variable(*resource.node);
  std::vector<Tensor> keys;
  keys.reserve(resource.inputs.size());
  for (const Port& key : resource.inputs) keys.push_back(evaluate(key));
  return table(resource, keys);
}

Tensor Resources::fill_table(const SavedNode& node, const std::vector<Tensor>& keys,
                             SetupWrites writes) {
  const std::string key = resource_key(node);
  expect_open_files();
  // The ops that fill it find it here.
  Tensor handle = tables_[key] = ops::Table::make(
      table_op(node.op), attrs(node), keys, node.name,
      [folders = source_.folders](std::string_view path) { return read_asset(path, folders); });
  try {
    auto& table = Object::unwrap<ops::Table>(handle);
    perform_with_files(writes, node, table);
    if (!table.is_filled()) perform(other_fills(key));
    if (!table.is_filled()) {
      fail(ErrorCode::kFailedPrecondition,
           "table {} is never filled: expected an init op that initializes it, but found none",
           node.name);
    }
    table.seal();
  } catch (...) {
    tables_.erase(key);
    throw;
  }
  return handle;
}

Tensor Resources::restored(const Step& step, std::int32_t output) {
  const auto listed = [&](std::size_t input) {
    FL_CHECK(input < step.inputs.size(), "{} has too few inputs", step.name.node_name());
    const Tensor list = evaluate(step.inputs[input]);
    FL_CHECK(output < list.size(), "{} has no output {}", step.name.node_name(), output);
    return std::string(list.data<std::string_view>()[output]);
  };
  const std::string key = listed(0);
  if (source_.checkpoint.empty()) {
    fail(ErrorCode::kFailedPrecondition, "{} is read from a checkpoint, and a GraphDef has none",
         key);
  }
  const std::string slice = listed(1);
  if (depth_ > 0) return checkpoint().read(key, slice);
  Tensor& value = read_directly_[fmt::format("tensor:{}:{}", slice, key)];
  if (!value.defined()) value = checkpoint().read(key, slice);
  return value;
}

Resources::SetupWrites Resources::writes_to(const std::string& key) {
  if (!setup_) setup_ = trace_setup();
  return setup_->writes[key];
}

std::unique_ptr<Resources::Setup> Resources::trace_setup() {
  std::vector<TensorPath> assets;
  assets.reserve(source_.meta.assets.size());
  for (const AssetFile& asset : source_.meta.assets) {
    assets.push_back({&saved_graph_.main(),
                      saved_graph_.find_tensor(asset.tensor_name).value_or(TensorRef{-1, 0})});
  }
  auto setup = std::make_unique<Setup>(saved_graph_, assets);

  // A stripped graph may still name a saver or init ops that it has lost.
  std::vector<std::string_view> init_ops = source_.meta.init_ops;
  if (source_.is_saved_model) {
    init_ops.resize(std::min<std::size_t>(init_ops.size(), 1));  // Its loader runs no more.
  } else {
    const std::vector<std::string_view>& fills = source_.meta.table_initializers;
    init_ops.insert(init_ops.end(), fills.begin(), fills.end());
  }
  for (const std::string_view name : init_ops) {
    if (const auto op = saved_graph_.find_tensor(name)) setup->init.run(op->node);
  }
  const std::optional<TensorRef> restore_op = saved_graph_.find_tensor(source_.meta.restore_op);
  if (restore_op) setup->restore.run(restore_op->node);
  // Only a SavedModel's loader runs the init op after the restore op.
  const bool restores_last = setup->restores_last =
      !source_.is_saved_model || (restore_op && setup->init.has_run(restore_op->node));
  Setup::record(restores_last ? setup->init : setup->restore, setup->writes);
  Setup::record(restores_last ? setup->restore : setup->init, setup->writes);

  // Nothing says which op initializes a bare graph, so look for the ones that fill its tables.
  if (init_ops.empty() && !source_.is_saved_model) {
    const Body& main = saved_graph_.main();
    for (std::int32_t i = 0; i < main.nodes.size(); ++i) {
      const bool may_fill = initializes_table(main.nodes[i]) || main.nodes[i].role == Role::kCall;
      if (may_fill && main.frames.of_node(i) == Frames::kTop && !setup->restore.has_run(i)) {
        setup->init.run(i);
      }
    }
    Setup::record(setup->init, setup->writes, initializes_table);
  }
  return setup;
}

// For a table that the init op leaves empty: the initializers that it left out, and those that a
// signature runs on its way to reading the table.
Resources::SetupWrites Resources::other_fills(const std::string& key) {
  if (!setup_->other_fills) {
    for (const std::string_view name : source_.meta.table_initializers) {
      if (const auto op = saved_graph_.find_tensor(name)) setup_->others.run(op->node);
    }
    for (const Signature& signature : source_.meta.signatures) {
      for (const TensorSpec& port : signature.outputs) {
        if (const auto tensor = saved_graph_.find_tensor(port.tensor_name))
          setup_->others.run(tensor->node);
      }
    }
    Setup::record(setup_->others, setup_->other_fills.emplace(), initializes_table);
  }
  return (*setup_->other_fills)[key];
}

void Resources::perform(SetupWrites writes) {
  const Step* last = nullptr;
  for (const SetupWrite& write : writes) {
    const Step* step = write.tracer->perform(write.write);
    if (last != nullptr && last != step) run(last, {});
    last = step;
  }
  if (last != nullptr) run(last, {});
}

Tensor Resources::evaluate(const Port& port) {
  const Step& step = *port.step;
  if (is_node(step, Role::kConstant)) return constant(*step.node);
  if (!is_node(step, Role::kRestore)) return run(&step, {port})[0];
  const Nesting nesting(depth_, step);
  return restored(step, port.output);
}

std::vector<Tensor> Resources::run(const Step* step, const std::vector<Port>& results) {
  const Nesting nesting(depth_, *step);
  const std::vector<const Step*> scheduled = schedule({step});
  expect_importable(scheduled);
  ir::Graph graph;
  std::vector<ir::Value*> feeds(source_.meta.assets.size());
  const auto feed_asset = [&](const Port& port) {
    if (port.step->kind != Step::Kind::kFeeds) return;
    feeds[port.output] = graph.constant(Tensor::scalar(source_.meta.assets[port.output].file_name));
  };
  std::for_each(results.begin(), results.end(), feed_asset);
  for (const Step* reader : scheduled) for_each_port(*reader, feed_asset);
  emit(scheduled, feeds, results, *this, graph);
  // A table takes as long to fill as its file takes to read, which is no fault.
  const bool is_timed = !results.empty() || std::ranges::any_of(scheduled, [](const Step* part) {
    return part->kind == Step::Kind::kLoop;
  });
  const auto start = std::chrono::steady_clock::now();
  try {
    Context context({.timeout_seconds = std::max(setup_time_left_.count(), 0.0)});
    std::vector<Tensor> values = ir::evaluate(graph, {}, context);
    if (is_timed) setup_time_left_ -= std::chrono::steady_clock::now() - start;
    return values;
  } catch (const Error& error) {
    setup_time_left_ -= std::chrono::steady_clock::now() - start;
    if (error.code() != ErrorCode::kDeadlineExceeded) throw;
    fail(error.code(), "the init op {} ran past the limit setup_timeout={}", step->name.node_name(),
         saved_graph_.limits().setup_timeout.count());
  }
}

}  // namespace fuseline::importer
