#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/fusion.h"
#include "fuseline/limits.h"
#include "ops/registry.h"

// The IR: typed values in SSA form, and nodes in ordered regions. Loops and branches are nodes that
// own regions, and a region reads the values of the regions around it directly.
//
//   While(initial...)  region 0: (carried...) yields the condition
//                      region 1: (carried...) yields the next carried values
//   If(condition)      regions 0 and 1: () yield the results when it holds, and when it does not
//
// There are no control edges: a node with an effect runs whenever its region does.
namespace fuseline::ir {

using ops::Attr;
using ops::Attrs;
using ops::Dim;
using ops::Dims;
using ops::OperandName;
using ops::OpId;
using ops::Type;
using ops::Types;

class Graph;
class Node;
class Region;

struct Use {
  // Whether it is that operand of its node.
  bool is(OperandName name) const;

  Node* node;
  int index;
};

// A node's output or a region's argument.
class Value {
 public:
  const Type& type() const { return type_; }
  // Null for an argument.
  Node* node() const { return node_; }
  Region* region() const;
  // Which output, or which argument.
  int index() const { return index_; }
  // In no particular order. Copy it before changing operands.
  std::span<const Use> uses() const { return uses_; }

  // The saved tensor that it is, such as "rnn/transpose:0"; empty if a pass made it up.
  std::string_view name() const { return name_; }
  void set_name(std::string_view name);

  // The node that makes it, if that is an `op`.
  Node* made_by(OpId op) const;
  // Null unless a Const makes it.
  const Tensor* constant() const { return type_.constant.defined() ? &type_.constant : nullptr; }

  // Gives each unknown size a symbol of this value's own. Returns whether anything changed.
  bool set_type(Type type);
  // The operands keep the names that they had. An unnamed `other` takes this value's name.
  void replace_uses_with(Value* other);

 private:
  friend class Graph;
  friend class Node;
  friend class Region;

  Type type_;
  Node* node_ = nullptr;
  Region* argument_of_ = nullptr;
  int index_ = 0;
  std::int64_t id_ = 0;
  std::string_view name_;
  std::vector<Use> uses_;
};

// A value, under the name that its reader knew it by in the saved graph. The two differ once an
// Identity, a variable read or a call is gone. Hand operands on to new nodes, to keep that name.
struct Operand {
  Value* value = nullptr;
  std::string_view name;  // Interned by the graph.

  Operand() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a value is an operand under its own name.
  Operand(Value* value) : value(value), name(value != nullptr ? value->name() : "") {}
  Operand(Value* value, std::string_view name) : value(value), name(name) {}

  Value* operator->() const { return value; }
  explicit operator bool() const { return value != nullptr; }
  friend bool operator==(const Operand& a, const Operand& b) { return a.value == b.value; }
};

using Operands = std::vector<Operand>;

// What the reports say about a node. They are gathered from the nodes that survive every pass, so a
// pass that replaces a fused node carries its records over.
struct Notes {
  std::vector<Fusion> fusions;
  std::optional<NearMiss> near_miss;
};

class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  OpId op() const { return instance_.spec->id; }
  bool is(OpId id) const { return op() == id; }
  bool is_any(std::initializer_list<OpId> ids) const {
    return std::find(ids.begin(), ids.end(), op()) != ids.end();
  }
  // For people, never for rules.
  std::string_view op_name() const { return op().name(); }
  const ops::OpTraits& traits() const { return instance_.spec->traits; }
  const ops::OpInstance& instance() const { return instance_; }
  const Attrs& attrs() const { return instance_.attrs; }
  // Its own, or the least pure of anything in its regions.
  ops::Purity purity() const;

  // The saved node's full name, or that of the node that it replaced. For people, never for rules.
  std::string_view name() const { return name_; }
  void set_name(std::string_view name);
  // Unique and small: an index for side tables of Graph::node_id_limit() entries.
  std::int64_t id() const { return id_; }

  int operand_count() const { return static_cast<int>(operands_.size()); }
  const Operands& operands() const { return operands_; }
  // By the name that its op declares. These throw kInternal if the op has no such operand.
  Operand operand(OperandName name) const { return operand(position_of(name)); }
  std::span<const Operand> operands(OperandName variadic) const;
  int position_of(OperandName name) const;
  // These suit a node of any op.
  bool has_operand(OperandName name) const { return traits().operands.find(name) != nullptr; }
  bool is_operand(int index, OperandName name) const;
  // The first operand, of an op that works on one tensor: "input", "x", "tensor" or "value".
  Operand input() const { return operand(0); }
  // By position: for the sides of arithmetic, a member of a list, and an op's typed view.
  Operand operand(int index) const;
  Operand operand_if_any(int index) const {
    return index != ops::kNoOperand ? operand(index) : Operand();
  }
  void set_operand(OperandName name, Operand operand) { set_operand(position_of(name), operand); }
  void set_operand(int index, Operand operand);
  void set_operands(const Operands& operands);

  int output_count() const { return static_cast<int>(outputs_.size()); }
  const std::vector<Value*>& outputs() const { return outputs_; }
  Value* output(int index = 0) const;
  bool has_uses() const { return use_count_ != 0; }

  int region_count() const { return static_cast<int>(regions_.size()); }
  Region& region(int index) const { return *regions_[index]; }

  Graph& graph() const { return *graph_; }
  // Null once erased. An erased node stays allocated until Graph::collect_garbage().
  Region* parent() const { return parent_; }
  bool is_erased() const { return parent_ == nullptr; }
  Node* next() const { return next_; }
  Node* previous() const { return previous_; }
  // Also between regions.
  void move_before(Node& position);
  // With everything in its regions. Nothing outside it may read its outputs.
  void erase();

  // Runs inference again, in its regions too. Returns whether an output's type changed.
  bool infer();
  // Whether an operand or its type has changed since infer().
  bool is_stale() const { return stale_; }

  Notes& notes();
  const Notes* notes_if_any() const { return notes_.get(); }

 private:
  friend class Graph;
  friend class Region;
  friend class Value;

  Node(Graph& graph, ops::OpInstance instance, std::int64_t id);
  void link_use(int index);
  void unlink_use(int index);
  void link_before(Node& position);
  void unlink();
  void detach();

  Graph* graph_;
  ops::OpInstance instance_;
  std::int64_t id_;
  std::string_view name_;
  Operands operands_;
  std::vector<std::uint32_t> use_positions_;  // Of each operand in its value's uses.
  std::vector<Value*> outputs_;
  std::int64_t use_count_ = 0;  // Of all outputs, of which a parser may have thousands.
  std::vector<std::unique_ptr<Region>> regions_;
  Region* parent_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  std::unique_ptr<Notes> notes_;
  bool stale_ = true;
};

// Nodes in the order that they run, ending in a Yield whose operands are the region's results.
class Region {
 public:
  // Belongs to no node until it is passed to Graph::insert().
  explicit Region(Graph& graph);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  Graph& graph() const { return *graph_; }
  // Null for the graph's root.
  Node* owner() const { return owner_; }

  const std::vector<Value*>& arguments() const { return arguments_; }
  Value* argument(int index) const { return arguments_[index]; }
  Value* add_argument(Type type, std::string_view name = {});

  Node& yield() const { return *yield_; }
  const Operands& results() const { return yield_->operands(); }
  void set_results(const Operands& results) { yield_->set_operands(results); }

  // The first node, which is the Yield when there is no other.
  Node& front() const { return *front_; }
  // Snapshots in order, without Yields. In the second, a node comes before those in its regions.
  std::vector<Node*> nodes() const;
  std::vector<Node*> all_nodes() const;

  // Whether it is defined in this region or in one inside it. If not, it is invariant here.
  bool contains(const Value* value) const;
  bool contains(const Node* node) const;

 private:
  friend class Graph;
  friend class Node;

  Graph* graph_;
  Node* owner_ = nullptr;
  std::vector<Value*> arguments_;
  Node* front_ = nullptr;
  Node* yield_ = nullptr;
};

using Regions = std::vector<std::unique_ptr<Region>>;

// A whole model: the root region's arguments are its inputs, and the results its outputs.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  Region& root() const { return *root_; }

  // Makes a node in front of `position` and infers its outputs. Builder is the handier way.
  Node& insert(Node& position, OpId op, const Operands& operands, const Attrs& attrs = {},
               std::string_view name = {}, Regions regions = {});
  // The Const with this value. All lie at the top of the root. Small ones are shared by value and
  // large ones by address, so equal constants are usually one Value. Elements are never copied.
  Value* constant(const Tensor& value);

  // A copy of `text` that lives as long as the graph.
  std::string_view intern(std::string_view text);

  // What is left of the time that passes may spend on computing constants.
  double folding_seconds() const { return folding_seconds_; }
  void set_folding_seconds(double seconds) { folding_seconds_ = seconds; }

  std::int64_t node_id_limit() const;
  // Frees erased nodes. No pointer to one, or to its outputs, may be used afterwards.
  void collect_garbage();

 private:
  friend class Node;
  friend class Region;
  friend class Value;
  struct Tables;

  Node& new_node(ops::OpInstance instance);
  Value* new_value();
  void forget_constant(const Node& node);

  std::unique_ptr<Tables> tables_;
  std::unique_ptr<Region> root_;
  double folding_seconds_ = Limits().setup_timeout.count();
};

}  // namespace fuseline::ir
