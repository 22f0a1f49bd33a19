#include "cli/inspect.h"
#include "cli/page/page.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "records/json_writer.h"

namespace fuseline::cli {
namespace {

using records::json_string;

void append(std::string& list, std::string_view item) {
  if (!list.empty()) list += ',';
  list += item;
}

std::string list_of(const std::vector<std::string>& texts) {
  std::string list;
  for (const std::string& text : texts) append(list, json_string(text));
  return '[' + list + ']';
}

// As page/graph.js reads it.
std::string outline_as_json(const std::vector<internal::OutlineNode>& nodes) {
  std::string list;
  for (const internal::OutlineNode& node : nodes) {
    std::string sources;
    for (const auto& source : node.sources) {
      const int* position = std::get_if<int>(&source);
      append(sources, position != nullptr ? std::to_string(*position)
                                          : json_string(std::get<std::string>(source)));
    }
    std::string extras = node.is_in_loop ? R"("inLoop":true)" : "";
    if (!node.chained_ops.empty()) append(extras, R"("chain":)" + list_of(node.chained_ops));
    if (!node.fused_scopes.empty()) append(extras, R"("fused":)" + list_of(node.fused_scopes));
    append(list, fmt::format("[{},{},{},[{}],{{{}}}]", json_string(node.name), json_string(node.op),
                             json_string(node.type), sources, extras));
  }
  return '[' + list + ']';
}

// In JSON a "<" can only be inside a string, where its escape means the same. Without one, no name
// can end the script element or open a comment.
std::string inert(std::string_view json) {
  std::string text;
  for (const char c : json) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string inspect_as_html(const std::string& path, const LoadOptions& options) {
  const std::shared_ptr<Program> program = internal::open_program(path, options);
  const internal::Outlines outlines = internal::outlines_of(*program, options);
  const std::string report = inspect_as_json(internal::compile(program, options));
  const std::string graphs =
      fmt::format(R"({{"before":{},"after":{}}})", outline_as_json(outlines.before_passes),
                  outline_as_json(outlines.after_passes));
  const std::string data =
      fmt::format(R"({{"path":{},"report":{},"graphs":{}}})", json_string(path), report, graphs);
  return fmt::format("{}{}{}", kPageBeforeData, inert(data), kPageAfterData);
}

}  // namespace fuseline::cli
