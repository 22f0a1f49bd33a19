#include "stored/graphs.h"

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "core/interruption.h"
#include "graph/evaluator.h"
#include "stored/attributes.h"
#include "stored/message.h"
#include "stored/reports.h"
#include "stored/stored_ops.h"

namespace fuseline::stored {
namespace {

struct BodyField {
  enum : std::uint32_t { kConstants = 1, kRoot };
};
struct ConstantField {
  enum : std::uint32_t { kName = 1, kTensor };
};
struct RegionField {
  enum : std::uint32_t { kArguments = 1, kNodes, kResults };
};
struct ArgumentField {
  enum : std::uint32_t { kName = 1, kDType, kShape };
};
struct NodeField {
  enum : std::uint32_t { kOp = 1, kName, kOperands, kAttributes, kRegions, kOutputs, kNotes = 15 };
};
struct OperandField {
  enum : std::uint32_t { kValue = 1, kName };
};

// An operand is a position in the list of the values in sight: the constants, and then arguments
// and outputs as they come. A region's values leave the list when it ends, so no number can name a
// value that is not defined at that point.
class BodyWriter {
 public:
  BodyWriter(Part part, TensorWriter& tensors) : part_(part), tensors_(tensors) {}

  std::string encode(const ir::Graph& graph) {
    Message body;
    add_constants(graph.root(), body);
    return body.item(BodyField::kRoot, encode_region(graph.root())).take();
  }

 private:
  // In the order of their first use.
  void add_constants(const ir::Region& region, Message& body) {
    for (const ir::Node* node = &region.front(); node != nullptr; node = node->next()) {
      for (const ir::Operand& operand : node->operands()) {
        if (operand->constant() == nullptr || positions_.contains(operand.value)) continue;
        define(operand.value);
        body.item(BodyField::kConstants,
                  Message()
                      .bytes(ConstantField::kName, operand->name())
                      .item(ConstantField::kTensor, tensors_.encode(*operand->constant()))
                      .take());
      }
      for (int i = 0; i < node->region_count(); ++i) add_constants(node->region(i), body);
    }
  }

  void define(const ir::Value* value) { positions_[value] = in_sight_++; }

  std::string encode_region(const ir::Region& region) {
    const std::int64_t outside = in_sight_;
    Message message;
    for (const ir::Value* argument : region.arguments()) {
      define(argument);
      Message record;
      record.bytes(ArgumentField::kName, argument->name());
      if (region.owner() != nullptr) {
        record.number(ArgumentField::kDType, encode_dtype(argument->type().dtype))
            .bytes(ArgumentField::kShape, encode_shape(argument->type().partial_shape()));
      }
      message.item(RegionField::kArguments, record.take());
    }
    for (const ir::Node* node : region.nodes()) {
      if (!node->is("Const"_op)) message.item(RegionField::kNodes, encode_node(*node));
    }
    add_operands(region.results(), RegionField::kResults, message);
    in_sight_ = outside;
    return message.take();
  }

  std::string encode_node(const ir::Node& node) {
    const ir::Attrs attrs = part_ == Part::kPortable ? attributes_to_store(node) : node.attrs();
    Message message;
    message.bytes(NodeField::kOp, node.op_name()).bytes(NodeField::kName, node.name());
    add_operands(node.operands(), NodeField::kOperands, message);
    for (const ir::Attrs::Entry& attribute : attrs.entries()) {
      message.item(NodeField::kAttributes, encode_attribute(attribute, tensors_));
    }
    for (int i = 0; i < node.region_count(); ++i) {
      message.item(NodeField::kRegions, encode_region(node.region(i)));
    }
    for (const ir::Value* output : node.outputs()) {
      define(output);
      message.item(NodeField::kOutputs, output->name());
    }
    if (const ir::Notes* notes = node.notes_if_any(); notes != nullptr && part_ == Part::kCache) {
      message.bytes(NodeField::kNotes, encode_notes(*notes));
    }
    return message.take();
  }

  void add_operands(const ir::Operands& operands, std::uint32_t field, Message& message) const {
    for (const ir::Operand& operand : operands) {
      Message record;
      record.number(OperandField::kValue, positions_.at(operand.value));
      if (operand.name != operand->name()) record.item(OperandField::kName, operand.name);
      message.item(field, record.take());
    }
  }

  Part part_;
  TensorWriter& tensors_;
  absl::flat_hash_map<const ir::Value*, std::int64_t> positions_;
  std::int64_t in_sight_ = 0;
};

class BodyReader {
 public:
  BodyReader(ir::Graph& graph, Part part, TensorReader& tensors, const Limits& limits)
      : graph_(graph), part_(part), tensors_(tensors), limits_(limits) {}

  void decode(std::string_view body, const ir::Types& types) {
    for (const std::string_view record : repeated_bytes(body, BodyField::kConstants)) {
      count(1);
      ir::Value* value =
          graph_.constant(tensors_.decode(field_bytes(record, ConstantField::kTensor)));
      // Constants that were equal under different names are one value now.
      const std::string_view name = field_bytes(record, ConstantField::kName);
      if (value->name().empty()) value->set_name(name);
      in_sight_.emplace_back(value, name == value->name() ? value->name() : graph_.intern(name));
    }
    const std::string_view root = field_bytes(body, BodyField::kRoot);
    const std::vector<std::string_view> arguments = repeated_bytes(root, RegionField::kArguments);
    expect_sound(arguments.size() == types.size(), "expected a graph of {} arguments, but found {}",
                 types.size(), arguments.size());
    for (std::size_t i = 0; i < types.size(); ++i)
      add_argument(graph_.root(), arguments[i], types[i]);
    fill(graph_.root(), root, /*depth=*/0);
  }

 private:
  void count(std::int64_t tensors) {
    Interruption::poll_current();
    tensor_count_ += tensors;
    if (tensor_count_ > limits_.nodes) {
      fail(ErrorCode::kResourceExhausted, "the graph's tensors are over the limit nodes={}",
           limits_.nodes);
    }
  }

  void add_argument(ir::Region& region, std::string_view record, const ir::Type& type) {
    count(1);
    in_sight_.emplace_back(region.add_argument(type, field_bytes(record, ArgumentField::kName)));
  }

  std::unique_ptr<ir::Region> decode_region(std::string_view message, int depth) {
    if (depth > limits_.nesting_depth) {
      fail(ErrorCode::kResourceExhausted, "loops and branches nest past the limit nesting_depth={}",
           limits_.nesting_depth);
    }
    const std::size_t outside = in_sight_.size();
    auto region = std::make_unique<ir::Region>(graph_);
    for (const std::string_view record : repeated_bytes(message, RegionField::kArguments)) {
      const DType dtype = decode_dtype(field_number(record, ArgumentField::kDType));
      expect_sound(dtype != DType::kInvalid, "an argument has no dtype");
      add_argument(
          *region, record,
          ir::Type::declared(dtype, decode_shape(field_bytes(record, ArgumentField::kShape))));
    }
    fill(*region, message, depth);
    in_sight_.resize(outside);
    return region;
  }

  void fill(ir::Region& region, std::string_view message, int depth) {
    for (const WireField& field : WireFields(message)) {
      if (field.number == RegionField::kNodes) add_node(region, field.bytes, depth);
    }
    region.set_results(operands_in(message, RegionField::kResults));
  }

  void add_node(ir::Region& region, std::string_view message, int depth) {
    const std::string_view op_name = field_bytes(message, NodeField::kOp);
    const ops::OpId op = part_ == Part::kPortable ? stored_op(op_name) : ops::op_named(op_name);
    const std::vector<std::string_view> bodies = repeated_bytes(message, NodeField::kRegions);
    expect_sound(op != "Const"_op && op != "Yield"_op && op != "ElementwiseChain"_op &&
                     std::ssize(bodies) == ops::find_op(op_name)->traits.regions,
                 "it has a node of {} with {} regions", op_name, bodies.size());
    ir::Regions regions;
    for (const std::string_view body : bodies) regions.push_back(decode_region(body, depth + 1));
    const ir::Attrs attrs = attrs_in(message);
    ir::Node& node =
        graph_.insert(region.yield(), op, operands_in(message, NodeField::kOperands), attrs,
                      field_bytes(message, NodeField::kName), std::move(regions));
    if (part_ == Part::kPortable) expect_stored_attributes(node, attrs);

    count(std::max(node.output_count(), 1));
    const std::vector<std::string_view> names = repeated_bytes(message, NodeField::kOutputs);
    expect_sound(std::ssize(names) == node.output_count(), "{} has {} outputs, but {} are listed",
                 ir::describe(node), node.output_count(), names.size());
    for (ir::Value* output : node.outputs()) {
      expect_sound(output->type().dtype != DType::kInvalid, "{} has an output with no dtype",
                   op_name);
      output->set_name(names[output->index()]);
      in_sight_.emplace_back(output);
    }
    if (part_ == Part::kCache && has_field(message, NodeField::kNotes)) {
      node.notes() = decode_notes(field_bytes(message, NodeField::kNotes));
    }
  }

  ir::Attrs attrs_in(std::string_view node) {
    ir::Attrs attrs;
    for (const std::string_view record : repeated_bytes(node, NodeField::kAttributes)) {
      const ir::Attrs::Entry attribute = decode_attribute(record, tensors_);
      expect_sound(attrs.entries().empty() || attrs.entries().back().name < attribute.name,
                   "the attribute '{}' is out of order", attribute.name);
      attrs.set(attribute.name, attribute.value);
    }
    return attrs;
  }

  ir::Operands operands_in(std::string_view message, std::uint32_t field) {
    ir::Operands operands;
    for (const std::string_view record : repeated_bytes(message, field)) {
      ir::Operand& operand = operands.emplace_back(
          numbered(in_sight_, field_number(record, OperandField::kValue), "value"));
      const WireField name = find_field(record, OperandField::kName);
      if (name.number != 0) operand.name = graph_.intern(name.bytes);
    }
    return operands;
  }

  ir::Graph& graph_;
  Part part_;
  TensorReader& tensors_;
  const Limits& limits_;
  ir::Operands in_sight_;
  std::int64_t tensor_count_ = 0;
};

}  // namespace

std::string encode_body(const ir::Graph& graph, Part part, TensorWriter& tensors) {
  return BodyWriter(part, tensors).encode(graph);
}

std::unique_ptr<ir::Graph> decode_body(std::string_view body, const ir::Types& arguments, Part part,
                                       TensorReader& tensors, const Limits& limits) {
  auto graph = std::make_unique<ir::Graph>();
  graph->set_folding_seconds(limits.setup_timeout.count());
  BodyReader(*graph, part, tensors, limits).decode(body, arguments);
  return graph;
}

}  // namespace fuseline::stored
