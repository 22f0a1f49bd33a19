#include "graph/graph.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "core/interruption.h"
#include "core/tensor_values.h"
#include "graph/evaluator.h"

namespace fuseline::ir {
namespace {

// Constants up to this size are shared by value. Comparing larger ones would cost load time.
constexpr std::size_t kSmallConstantBytes = 1024;
// A value's own symbols are its id times this, plus the axis.
constexpr std::int64_t kSymbolsPerValue = 256;

struct ConstantHash {
  std::size_t operator()(const Tensor& value) const {
    if (value.byte_size() > kSmallConstantBytes) return absl::HashOf(value.bytes());
    return absl::HashOf(hash_of(value));
  }
};

struct ConstantEqual {
  bool operator()(const Tensor& a, const Tensor& b) const {
    return (a.byte_size() <= kSmallConstantBytes || a.bytes() == b.bytes()) && identical(a, b);
  }
};

// A loop infers its body again until the shapes settle, so nested loops can take exponential time.
// The inference of a node shares one count with all that it sets off.
class InferenceEffort {
 public:
  InferenceEffort() : is_outermost_(shared_visits == nullptr) {
    if (is_outermost_) shared_visits = &visits_;
  }
  InferenceEffort(const InferenceEffort&) = delete;
  InferenceEffort& operator=(const InferenceEffort&) = delete;
  ~InferenceEffort() {
    if (is_outermost_) shared_visits = nullptr;
  }

  static void count_visit() {
    constexpr std::int64_t kMostVisits = 1 << 22;  // A few seconds.
    Interruption::poll_current();
    if (++*shared_visits > kMostVisits) {
      fail(ErrorCode::kResourceExhausted, "loops nest too deeply for their shapes to settle");
    }
  }

 private:
  static inline thread_local std::int64_t* shared_visits = nullptr;
  bool is_outermost_;
  std::int64_t visits_ = 0;
};

class NodeOperandTypes final : public ops::OperandTypes {
 public:
  explicit NodeOperandTypes(const Node& node) : node_(node) {}

  int size() const override { return node_.operand_count(); }
  const Type& operator[](int index) const override { return node_.operand(index)->type(); }

  Types infer_region(int index, const Types& arguments) const override {
    const Region& region = node_.region(index);
    FL_CHECK(arguments.size() == region.arguments().size(),
             "expected a region of {} arguments, found {}", arguments.size(),
             region.arguments().size());
    for (Value* argument : region.arguments()) argument->set_type(arguments[argument->index()]);
    for (Node* node = &region.front(); node != nullptr; node = node->next()) {
      InferenceEffort::count_visit();
      if (node->is_stale()) node->infer();
    }
    Types results;
    for (const Operand& result : region.results()) results.push_back(result->type());
    return results;
  }

 private:
  const Node& node_;
  InferenceEffort effort_;
};

Node* enclosing(const Node& node) {
  return node.parent() != nullptr ? node.parent()->owner() : nullptr;
}

ops::OperandRange range_of(const Node& node, OperandName name, bool is_variadic) {
  const ops::OperandSpecs& specs = node.traits().operands;
  const std::optional<ops::OperandRange> range = specs.locate(name, node.operand_count());
  if (!range || specs.find(name)->is_variadic != is_variadic) {
    fail(ErrorCode::kInternal, "{} has no {} operand '{}' to read by name", describe(node),
         is_variadic ? "variadic" : "single", name.text());
  }
  return *range;
}

void append_all_nodes(const Region& region, std::vector<Node*>& nodes) {
  for (Node* node = &region.front(); node != &region.yield(); node = node->next()) {
    nodes.push_back(node);
    for (int i = 0; i < node->region_count(); ++i) append_all_nodes(node->region(i), nodes);
  }
}

}  // namespace

struct Graph::Tables {
  std::vector<std::unique_ptr<Node>> nodes;    // By id. Null once collected.
  std::vector<std::unique_ptr<Value>> values;  // Likewise.
  std::vector<Node*> erased;
  absl::flat_hash_map<Tensor, Node*, ConstantHash, ConstantEqual> constants;
  Context names;  // For its text arena.
};

bool Use::is(OperandName name) const { return node->is_operand(index, name); }

// Value

Region* Value::region() const { return node_ != nullptr ? node_->parent() : argument_of_; }

void Value::set_name(std::string_view name) {
  name_ = (node_ != nullptr ? node_->graph() : argument_of_->graph()).intern(name);
}

Node* Value::made_by(OpId op) const { return node_ != nullptr && node_->is(op) ? node_ : nullptr; }

bool Value::set_type(Type type) {
  if (type.constant.defined() && made_by("Const"_op) == nullptr) type.constant = {};
  if (type.rank() > kSymbolsPerValue) type.shape.reset();
  for (int axis = 0; axis < type.rank(); ++axis) {
    Dim& size = (*type.shape)[axis];
    if (size.is_unknown() || (size.is_known() && size.value() < 0)) {
      size = Dim::symbol(id_ * kSymbolsPerValue + axis);
    }
  }
  if (type == type_) return false;
  type_ = std::move(type);
  for (const Use& use : uses_) {
    for (Node* node = use.node; node != nullptr; node = enclosing(*node)) node->stale_ = true;
  }
  return true;
}

void Value::replace_uses_with(Value* other) {
  if (other == this) return;
  if (other->name_.empty()) other->name_ = name_;
  while (!uses_.empty()) {
    const Use use = uses_.back();
    use.node->set_operand(use.index, {other, use.node->operands_[use.index].name});
  }
}

// Node

Node::Node(Graph& graph, ops::OpInstance instance, std::int64_t id)
    : graph_(&graph), instance_(std::move(instance)), id_(id) {}

Node::~Node() = default;

ops::Purity Node::purity() const {
  ops::Purity purity = traits().purity;
  for (const auto& region : regions_) {
    for (const Node* node = &region->front(); node != nullptr; node = node->next()) {
      purity = std::max(purity, node->purity());
    }
  }
  return purity;
}

void Node::set_name(std::string_view name) { name_ = graph_->intern(name); }

std::span<const Operand> Node::operands(OperandName variadic) const {
  const ops::OperandRange range = range_of(*this, variadic, /*is_variadic=*/true);
  return std::span(operands_).subspan(range.first, range.count);
}

int Node::position_of(OperandName name) const {
  return range_of(*this, name, /*is_variadic=*/false).first;
}

bool Node::is_operand(int index, OperandName name) const {
  const std::optional<ops::OperandRange> range = traits().operands.locate(name, operand_count());
  return range && index >= range->first && index < range->first + range->count;
}

Operand Node::operand(int index) const {
  FL_CHECK(index >= 0 && index < operand_count(), "expected at least {} inputs, found {}",
           index + 1, operand_count());
  return operands_[index];
}

Value* Node::output(int index) const {
  FL_CHECK(index >= 0 && index < output_count(), "{} has {} outputs, so no output {}",
           describe(*this), output_count(), index);
  return outputs_[index];
}

void Node::link_use(int index) {
  std::vector<Use>& uses = operands_[index]->uses_;
  use_positions_[index] = static_cast<std::uint32_t>(uses.size());
  uses.push_back({this, index});
  if (Node* producer = operands_[index]->node_) ++producer->use_count_;
  for (Node* node = this; node != nullptr; node = enclosing(*node)) node->stale_ = true;
}

// In constant time, since a shared constant may have many thousands of uses.
void Node::unlink_use(int index) {
  std::vector<Use>& uses = operands_[index]->uses_;
  const Use last = uses.back();
  uses[use_positions_[index]] = last;
  last.node->use_positions_[last.index] = use_positions_[index];
  uses.pop_back();
  if (Node* producer = operands_[index]->node_) --producer->use_count_;
}

void Node::set_operand(int index, Operand operand) {
  if (!operand) fail(ErrorCode::kInternal, "{} was given a null operand", describe(*this));
  unlink_use(index);
  operands_[index] = operand;
  link_use(index);
}

void Node::set_operands(const Operands& operands) {
  if (std::find(operands.begin(), operands.end(), Operand()) != operands.end()) {
    fail(ErrorCode::kInternal, "{} was given a null operand", describe(*this));
  }
  for (int i = 0; i < operand_count(); ++i) unlink_use(i);
  operands_ = operands;
  use_positions_.resize(operands_.size());
  for (int i = 0; i < operand_count(); ++i) link_use(i);
}

void Node::link_before(Node& position) {
  if (position.is_erased()) {
    fail(ErrorCode::kInternal, "cannot place a node before {}, which is erased",
         describe(position));
  }
  parent_ = position.parent_;
  previous_ = position.previous_;
  next_ = &position;
  (previous_ != nullptr ? previous_->next_ : parent_->front_) = this;
  position.previous_ = this;
}

void Node::unlink() {
  (previous_ != nullptr ? previous_->next_ : parent_->front_) = next_;
  next_->previous_ = previous_;
}

void Node::move_before(Node& position) {
  if (&position == this) return;
  unlink();
  link_before(position);
}

// Lets go of all operands, here and in the regions, and leaves the node for collection.
void Node::detach() {
  for (const auto& region : regions_) {
    for (Node* node = region->front_; node != nullptr; node = node->next_) node->detach();
  }
  set_operands({});
  graph_->forget_constant(*this);
  graph_->tables_->erased.push_back(this);
  parent_ = nullptr;
}

void Node::erase() {
  if (is_erased()) return;
  if (has_uses()) fail(ErrorCode::kInternal, "{} was erased while in use", describe(*this));
  unlink();
  detach();
}

bool Node::infer() {
  Types types;
  try {
    traits().operands.check_count(operand_count());
    FL_CHECK(traits().regions == region_count(), "expected {} regions, found {}", traits().regions,
             region_count());
    types = instance_.op->infer(NodeOperandTypes(*this));
  } catch (const Error& error) {
    rethrow_at(error, describe(*this));
  }
  stale_ = false;
  if (outputs_.empty()) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      Value* output = outputs_.emplace_back(graph_->new_value());
      output->node_ = this;
      output->index_ = static_cast<int>(i);
    }
  }
  if (types.size() != outputs_.size()) {
    fail(ErrorCode::kInternal, "{} went from {} outputs to {}", describe(*this), outputs_.size(),
         types.size());
  }
  bool changed = false;
  for (Value* output : outputs_) changed |= output->set_type(std::move(types[output->index_]));
  return changed;
}

Notes& Node::notes() {
  if (!notes_) notes_ = std::make_unique<Notes>();
  return *notes_;
}

// Region

Region::Region(Graph& graph) : graph_(&graph) {
  front_ = yield_ = &graph.new_node(ops::instantiate("Yield"_op));
  yield_->parent_ = this;
}

Region::~Region() {
  // An owner has seen to its regions. This one was never used, or is the root.
  if (owner_ != nullptr) return;
  for (Node* node = front_; node != nullptr; node = node->next_) node->detach();
}

Value* Region::add_argument(Type type, std::string_view name) {
  Value* argument = arguments_.emplace_back(graph_->new_value());
  argument->argument_of_ = this;
  argument->index_ = static_cast<int>(arguments_.size()) - 1;
  argument->set_name(name);
  argument->set_type(std::move(type));
  return argument;
}

std::vector<Node*> Region::nodes() const {
  std::vector<Node*> nodes;
  for (Node* node = front_; node != yield_; node = node->next_) nodes.push_back(node);
  return nodes;
}

std::vector<Node*> Region::all_nodes() const {
  std::vector<Node*> nodes;
  append_all_nodes(*this, nodes);
  return nodes;
}

bool Region::contains(const Node* node) const {
  while (node != nullptr && node->parent() != this) node = enclosing(*node);
  return node != nullptr;
}

bool Region::contains(const Value* value) const {
  const Region* home = value->region();
  return home == this || (home != nullptr && contains(home->owner()));
}

// Graph

Graph::Graph() : tables_(std::make_unique<Tables>()), root_(std::make_unique<Region>(*this)) {}

Graph::~Graph() = default;

Node& Graph::new_node(ops::OpInstance instance) {
  return *tables_->nodes.emplace_back(new Node(*this, std::move(instance), node_id_limit()));
}

Value* Graph::new_value() {
  Value* value = tables_->values.emplace_back(std::make_unique<Value>()).get();
  value->id_ = static_cast<std::int64_t>(tables_->values.size()) - 1;
  return value;
}

Node& Graph::insert(Node& position, OpId op, const Operands& operands, const Attrs& attrs,
                    std::string_view name, Regions regions) {
  ops::OpInstance instance;
  try {
    instance = ops::instantiate(op, attrs);
  } catch (const Error& error) {
    rethrow_at(error, fmt::format("{} ({})", name, op.name()));
  }
  Node& node = new_node(std::move(instance));
  node.name_ = name.data() == position.name_.data() ? name : intern(name);
  node.link_before(position);
  node.regions_ = std::move(regions);
  for (const auto& region : node.regions_) region->owner_ = &node;
  try {
    node.set_operands(operands);
    node.infer();
  } catch (const Error&) {
    node.erase();
    throw;
  }
  return node;
}

Value* Graph::constant(const Tensor& value) {
  if (const auto found = tables_->constants.find(value); found != tables_->constants.end()) {
    return found->second->output();
  }
  Node& node = insert(root_->front(), "Const"_op, {}, {{"value", value}});
  tables_->constants.emplace(value, &node);
  return node.output();
}

void Graph::forget_constant(const Node& node) {
  if (!node.is("Const"_op)) return;
  const auto found = tables_->constants.find(node.attrs().get<Tensor>("value"));
  if (found != tables_->constants.end() && found->second == &node) tables_->constants.erase(found);
}

std::string_view Graph::intern(std::string_view text) { return tables_->names.store_text(text); }

std::int64_t Graph::node_id_limit() const {
  return static_cast<std::int64_t>(tables_->nodes.size());
}

void Graph::collect_garbage() {
  for (const Node* node : std::exchange(tables_->erased, {})) {
    for (const Value* output : node->outputs_) tables_->values[output->id_].reset();
    tables_->nodes[node->id_].reset();
  }
}

}  // namespace fuseline::ir
