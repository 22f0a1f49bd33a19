#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "eager/trace/tracing.h"
#include "graph/graph.h"

// Recording eager calls as nodes. An op is recorded if an operand is traced, and else runs at once.
namespace fuseline::eager {

// Calls `body` with a traced tensor for each type, of which only the dtype and the known sizes
// count. A type that has a constant gives that tensor instead, and its argument goes unused. Throws
// kUnimplemented for an unknown rank. The graph has had no pass.
std::unique_ptr<ir::Graph> trace_graph(const ir::Types& arguments, const TensorFunction& body);

// What run_op() does when an input is traced.
void record_op(const ops::OpInstance& op, std::span<const Tensor> inputs,
               std::span<Tensor> outputs);

// This thread's trace while it lives. One that is opened inside another shares nothing with it.
class Trace {
 public:
  explicit Trace(ir::Graph& graph);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  // Throws if there is none, as when a traced tensor has outlived its trace.
  static Trace& current();

  // The node in front of which the next one goes.
  ir::Node& position() const { return open_.back().region->yield(); }
  // A name that no other node has, within the open name scopes.
  std::string unique_name(std::string_view base);

  // A tensor that is not traced becomes a constant. Throws for one of a region that is not open.
  ir::Value* value_of(const Tensor& tensor);
  ir::Operands values_of(std::span<const Tensor> tensors);
  // A constant, or integers that inference knows, come back as a plain tensor. If inference lacks
  // the rank, the shape is `expected`, and each call checks that.
  Tensor tensor_of(ir::Value* value, const PartialShape& expected = {});

  ir::Node& add(ops::OpId op, const ops::Attrs& attrs, const ir::Operands& operands,
                ir::Regions regions = {});
  Tensors record(ops::OpId op, const ops::Attrs& attrs, std::span<const Tensor> inputs,
                 ir::Regions regions = {});

  // Gives an empty region the arguments, the nodes and the results of a call of `body`.
  void fill(ir::Region& region, const ir::Types& arguments, const TensorFunction& body);

 private:
  struct OpenRegion {
    ir::Region* region;
    std::uint64_t id;  // Unique in the process.
  };

  ir::Graph& graph_;
  Trace* outer_;
  std::vector<OpenRegion> open_;
  std::map<std::string, int, std::less<>> name_counts_;
};

}  // namespace fuseline::eager
