#include "import/objects/call_nodes.h"

#include <protozero/pbf_writer.hpp>

#include "base/tensor_proto.h"
#include "base/wire.h"

namespace fuseline::importer {

std::string CallNodes::placeholder(const std::string& name, DType dtype) {
  constexpr std::uint32_t kType = 6;
  std::string value;
  protozero::pbf_writer(value).add_int64(kType, size_of(dtype) > 0 ? saved_dtype(dtype).code : 0);
  return add(name, "Placeholder", {}, "dtype", value);
}

// A call that is named after its op adds nothing to the names of the nodes inside it.
std::string CallNodes::call(const std::string& name, std::string_view function,
                            const std::vector<std::string>& inputs) {
  constexpr std::uint32_t kFunction = 10;
  std::string named;
  protozero::pbf_writer(named).add_bytes(1, function.data(), function.size());
  std::string value;
  protozero::pbf_writer(value).add_message(kFunction, named);
  return add("StatefulPartitionedCall " + name, "StatefulPartitionedCall", inputs, "f", value);
}

std::string CallNodes::identity(const std::string& name, const std::vector<std::string>& inputs) {
  return add(name, "IdentityN", inputs);
}

std::string CallNodes::add(const std::string& name, std::string_view op,
                           const std::vector<std::string>& inputs, std::string_view attr,
                           const std::string& value) {
  enum NodeField : std::uint32_t { kName = 1, kOp, kInput, kAttr = 5 };
  if (!names_.insert(name).second) return name;
  protozero::pbf_writer graph(graph_);
  protozero::pbf_writer node(graph, 1);
  node.add_bytes(kName, name);
  node.add_bytes(kOp, op.data(), op.size());
  for (const std::string& input : inputs) node.add_bytes(kInput, input);
  if (attr.empty()) return name;
  protozero::pbf_writer entry(node, kAttr);
  entry.add_bytes(MapEntry::kKey, attr.data(), attr.size());
  entry.add_message(MapEntry::kValue, value);
  return name;
}

}  // namespace fuseline::importer
