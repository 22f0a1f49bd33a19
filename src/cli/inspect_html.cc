#include "base/json_writer.h"
#include "cli/inspect.h"
#include "cli/page/page.h"
#include "compiler/internal.h"
#include "core/check.h"

namespace fuseline::cli {
namespace {

void write_if_any(JsonWriter& json, std::string_view key, const std::vector<std::string>& texts) {
  if (texts.empty()) return;
  json.key(key).array(texts, [&](const std::string& text) { json.string(text); });
}

// As page/graph.js reads it.
void write_outline(JsonWriter& json, const std::vector<internal::OutlineNode>& nodes) {
  json.array(nodes, [&](const internal::OutlineNode& node) {
    json.array([&] {
      json.string(node.name);
      json.string(node.op);
      json.string(node.type);
      json.array(node.sources, [&](const auto& source) {
        if (const int* position = std::get_if<int>(&source)) return json.integer(*position);
        json.string(std::get<std::string>(source));
      });
      json.object([&] {
        if (node.is_in_loop) json.key("inLoop").boolean(true);
        write_if_any(json, "chain", node.chained_ops);
        write_if_any(json, "fused", node.fused_scopes);
      });
    });
  });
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
  std::string data;
  JsonWriter json(data);
  json.object([&] {
    json.key("path").string(path);
    json.key("report").raw(inspect_as_json(internal::compile(program, options)));
    json.key("graphs").object([&] {
      write_outline(json.key("before"), outlines.before_passes);
      write_outline(json.key("after"), outlines.after_passes);
    });
  });
  return fmt::format("{}{}{}", kPageBeforeData, inert(data), kPageAfterData);
}

}  // namespace fuseline::cli
