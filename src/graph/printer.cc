#include <unordered_map>

#include "graph/text.h"

namespace fuseline::ir {
namespace {

// Larger constants print as {...}.
constexpr std::int64_t kMostPrintedElements = 16;

std::string text_of(bool value) { return value ? "true" : "false"; }
std::string text_of(std::int64_t value) { return std::to_string(value); }
std::string text_of(DType value) { return std::string(to_string(value)); }
std::string text_of(const PartialShape& value) { return "shape" + fuseline::to_string(value); }

std::string text_of(float value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string text_of(const Tensor& value) {
  return to_string(value, value.size() <= kMostPrintedElements ? kMostPrintedElements : 0);
}

std::string text_of(const std::string& value) {
  const std::string text = to_string(Tensor::scalar<std::string_view>(value));
  const std::size_t start = text.find('"');
  return text.substr(start, text.size() - start - 1);
}

template <typename Items, typename Text>
std::string joined(const Items& items, const Text& text, std::string_view separator = ", ") {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!std::exchange(first, false)) result += separator;
    result += text(item);
  }
  return result;
}

template <typename T>
std::string text_of(const std::vector<T>& values) {
  return '[' + joined(values, [](const T& value) { return text_of(value); }) + ']';
}

template <typename T, typename... Rest>
std::string attr_text(const Attr& attr) {
  if (const T* value = attr.get_if<T>()) return text_of(*value);
  if constexpr (sizeof...(Rest) > 0) {
    return attr_text<Rest...>(attr);
  } else {
    return "?";
  }
}

class Printer {
 public:
  explicit Printer(const PrintOptions& options) : options_(options) {}

  std::string region_text(const Region& region, int depth) {
    // The parser can work out the types of a While's arguments alone.
    const bool typed = depth == 0 || options_.types || !region.owner()->is("While"_op);
    std::string text = "(" + joined(region.arguments(), [&](const Value* argument) {
                         const std::string name = define(argument);
                         return typed ? name + ": " + type_text(argument->type()) : name;
                       });
    text += ") {\n";
    const std::string indent(2 * depth + 2, ' ');
    for (const Node* node : region.nodes()) {
      if (!node->is("Const"_op)) text += indent + node_text(*node, depth) + '\n';
    }
    text +=
        indent + "yield" + (region.results().empty() ? "" : " ") + operands_text(region.results());
    return text + '\n' + indent.substr(2) + '}';
  }

 private:
  std::string define(const Value* value) {
    return variables_.emplace(value, fmt::format("%{}", variables_.size())).first->second;
  }

  std::string operands_text(const Operands& operands) const {
    return joined(operands, [&](const Operand& operand) -> std::string {
      if (operand->constant() != nullptr) return text_of(*operand->constant());
      const auto found = variables_.find(operand.value);
      return found != variables_.end() ? found->second : "%undefined";
    });
  }

  std::string dim_text(Dim size) {
    if (size.is_known()) return std::to_string(size.value());
    if (size.is_unknown()) return "?";
    std::string text = size.value() == 1 ? "" : std::to_string(size.value());
    for (const std::int64_t id : size.symbols()) {
      text += fmt::format("{}s{}", text.empty() ? "" : "*",
                          symbols_.emplace(id, symbols_.size()).first->second);
    }
    return text;
  }

  std::string dims_text(const Dims& dims) {
    return joined(dims, [&](Dim size) { return dim_text(size); }, ",");
  }

  std::string type_text(const Type& type) {
    return fmt::format("{}[{}]", type.dtype, type.shape ? dims_text(*type.shape) : "*");
  }

  std::string facts_text(const Type& type) {
    std::string text = type_text(type);
    if (type.stacked) text += " of " + type_text(*type.stacked);
    if (type.elements) text += " = " + dims_text(*type.elements);
    const ops::IntRange everything;
    if (type.range.min != everything.min) text += fmt::format(" >= {}", type.range.min);
    if (type.range.max != everything.max) text += fmt::format(" <= {}", type.range.max);
    return text;
  }

  static std::string attrs_text(const Attrs& attrs) {
    std::vector<std::string> entries;
    for (const Attrs::Entry& entry : attrs.entries()) {
      if (entry.is_default) continue;
      entries.push_back(entry.name + '=' + print(entry.value));
    }
    if (entries.empty()) return {};
    return " {" + joined(entries, [](const std::string& entry) { return entry; }) + '}';
  }

  std::string node_text(const Node& node, int depth) {
    std::string text = joined(node.outputs(), [&](const Value* output) { return define(output); });
    if (!text.empty()) text += " = ";
    text += fmt::format("{}({}){}", node.op_name(), operands_text(node.operands()),
                        attrs_text(node.attrs()));
    if (options_.names) text += " @" + text_of(std::string(node.name()));
    for (int i = 0; i < node.region_count(); ++i)
      text += ' ' + region_text(node.region(i), depth + 1);
    if (options_.types && node.output_count() > 0) {
      text += "  # " + joined(
                           node.outputs(),
                           [&](const Value* output) { return facts_text(output->type()); }, "; ");
    }
    return text;
  }

  PrintOptions options_;
  std::unordered_map<const Value*, std::string> variables_;
  std::unordered_map<std::int64_t, std::size_t> symbols_;
};

}  // namespace

std::string print(const Attr& attr) {
  return attr_text<bool, std::int64_t, float, std::string, DType, PartialShape, Tensor, ops::Ints,
                   ops::Floats, ops::Strings, ops::DTypes, ops::PartialShapes>(attr);
}

std::string print(const Graph& graph, const PrintOptions& options) {
  return Printer(options).region_text(graph.root(), 0) + '\n';
}

}  // namespace fuseline::ir
