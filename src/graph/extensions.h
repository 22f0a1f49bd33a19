#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/extension.h"
#include "graph/graph.h"

// What the front ends and the passes see of extensions. src/extension makes these entries from a
// user's functions, whose errors then start with the entry's label.
namespace fuseline {

namespace keras {
class Call;
struct Masked;
}  // namespace keras

// The graph of a function, for arguments of these types.
using TraceFunction = std::function<std::unique_ptr<ir::Graph>(const ir::Types& arguments)>;

struct OpEntry {
  std::string label;  // "extension 'mine', op 'Addons>Mish'"
  std::vector<std::string> outputs{};
  // It has one of these two.
  Tensor kernel{};
  std::function<TraceFunction(const ir::Attrs& attrs)> bind{};
};

struct LayerEntry {
  std::string label;
  std::function<std::vector<keras::Masked>(const keras::Call& call)> emit;
  // Of a cell.
  std::function<ops::Ints(const keras::Call& call)> state_sizes{};
};

struct ActivationEntry {
  std::string label;
  TraceFunction trace;
};

struct FusionEntry {
  std::string label;
  std::string pass_name;
  std::vector<std::string> operands;
  ir::Types examples;
  TraceFunction pattern;
  TraceFunction replacement;
  std::function<bool(const ir::Types& operands)> condition;  // May be empty.
};

struct Extension::Definition {
  template <typename Entry>
  using ByName = std::map<std::string, Entry, std::less<>>;

  std::string name;
  ByName<OpEntry> ops{};
  ByName<OpEntry> kernels{};
  ByName<LayerEntry> layers{};
  ByName<ActivationEntry> activations{};
  std::vector<FusionEntry> fusions{};
};

// Those of one load. The entries live as long as it or a copy does.
class Extensions {
 public:
  Extensions() = default;
  // Throws if two of them claim one name.
  explicit Extensions(std::vector<Extension> extensions);

  // Null if none has it.
  const OpEntry* op(std::string_view name) const;
  // These two also find "Name" for "package>Name".
  const LayerEntry* layer(std::string_view name) const;
  const ActivationEntry* activation(std::string_view name) const;

  // In the order that they run.
  std::vector<const FusionEntry*> fusions() const;
  bool has_fusions() const { return !fusions().empty(); }

  // The value of a Kernel's attribute. Throws kNotFound, and says which extension is needed.
  Tensor kernel(std::string_view extension, std::string_view name) const;

 private:
  template <typename Entry>
  const Entry* find(Extension::Definition::ByName<Entry> Extension::Definition::* entries,
                    std::string_view name) const;

  std::vector<Extension> extensions_;
};

}  // namespace fuseline
