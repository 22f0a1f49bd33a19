#include "import/objects/function_ports.h"

#include <algorithm>
#include <set>

#include "core/check.h"
#include "import/saved/structured_value.h"
#include "ops/math/cast.h"

namespace fuseline::importer {
namespace {

using StructureKind = Structure::Kind;

// A tensor, dense or composite, or a Python value.
struct Leaf {
  const Structure* value;
  std::string key;
  std::string full_key;  // For when two leaves would share a key.
  Tensor default_value{};
};

std::string item_path(const std::string& parent, const Structure& nest, std::size_t index) {
  const std::string name = nest.kind == StructureKind::kDict ? std::string(nest.items[index].key)
                                                             : std::to_string(index);
  return parent.empty() ? name : parent + '/' + name;
}

bool is_nest(const Structure& value) {
  return value.kind == StructureKind::kDict || value.kind == StructureKind::kSequence;
}

void add_leaves(const Structure& value, const std::string& key, const std::string& full_key,
                std::vector<Leaf>& leaves) {
  if (!is_nest(value)) return leaves.push_back({&value, key, full_key});
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    add_leaves(value.items[i], item_path(key, value, i), item_path(full_key, value, i), leaves);
  }
}

// A dict keeps its own keys. What has only a position goes by the name of its spec, if it has one.
void add_argument(const Structure& value, const std::string& name, bool is_named,
                  const std::string& full_key, std::vector<Leaf>& leaves) {
  if (value.kind == StructureKind::kDict) return add_leaves(value, "", full_key, leaves);
  if (value.kind != StructureKind::kSequence) {
    const std::string& own = value.tensor.key;
    return leaves.push_back({&value, is_named || own.empty() ? name : own, full_key});
  }
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    add_argument(value.items[i], fmt::format("{}_{}", name, i), /*is_named=*/false,
                 item_path(full_key, value, i), leaves);
  }
}

// Undefined unless TensorFlow would convert the Python value to a tensor of that spec.
Tensor as_default(const Tensor& scalar, const TensorSpec& spec) {
  if (!scalar.defined() || !is_compatible(spec.shape, {})) return {};
  if (scalar.dtype() == spec.dtype) return scalar;
  const bool converts = is_floating(spec.dtype)
                            ? scalar.dtype() == DType::kFloat64 || scalar.dtype() == DType::kInt64
                            : is_integer(spec.dtype) && scalar.dtype() == DType::kInt64;
  return converts ? ops::cast(Context(), scalar, spec.dtype) : Tensor();
}

std::vector<Leaf> input_leaves(const Trace& trace) {
  std::vector<Leaf> leaves;
  for (const Trace::Argument& argument : trace.arguments) {
    add_argument(argument.value, argument.name, argument.is_declared, argument.name, leaves);
    if (argument.value.kind == StructureKind::kTensor && argument.default_value) {
      leaves.back().default_value =
          as_default(argument.default_value->scalar, argument.value.tensor);
    }
  }
  return leaves;
}

std::vector<Leaf> output_leaves(const Structure& results) {
  std::vector<Leaf> leaves;
  add_leaves(results, "", "", leaves);
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    leaves[i].full_key = fmt::format("output_{}", i);
    if (results.kind != StructureKind::kDict) leaves[i].key = leaves[i].full_key;
  }
  return leaves;
}

// Returns whether the ports' keys are distinct.
bool set_ports(const std::vector<Leaf>& leaves, std::string Leaf::* key, const Ports& ports) {
  ports.tensors.clear();
  ports.composites.clear();
  for (const Leaf& leaf : leaves) {
    const Structure& value = *leaf.value;
    if (value.kind == StructureKind::kComposite) {
      ports.add_composite(leaf.*key, value.type_spec, value.tensors());
    } else if (value.kind == StructureKind::kTensor) {
      TensorSpec& port = ports.tensors.emplace_back(value.tensor);
      port.key = leaf.*key;
      port.default_value = leaf.default_value;
    }
  }
  std::set<std::string_view> keys;
  return std::ranges::all_of(ports.tensors,
                             [&](const TensorSpec& port) { return keys.insert(port.key).second; });
}

void set_ports(const std::vector<Leaf>& leaves, const Ports& ports) {
  if (set_ports(leaves, &Leaf::key, ports) || set_ports(leaves, &Leaf::full_key, ports)) return;
  fail(ErrorCode::kUnimplemented, "two of its tensors have one name");
}

}  // namespace

Signature signature_of(const Trace& trace) {
  Signature signature;
  set_ports(input_leaves(trace), {signature.inputs, signature.composite_inputs});
  set_ports(output_leaves(trace.results), {signature.outputs, signature.composite_outputs});
  return signature;
}

}  // namespace fuseline::importer
