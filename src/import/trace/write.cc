#include "import/trace/write.h"

#include "core/check.h"

namespace fuseline::importer {
namespace {

// The shared name of an eager variable, which means that it is not shared.
constexpr std::string_view kAnonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

}  // namespace

std::string resource_key(const SavedNode& node) {
  std::string_view name = node.text_attr("shared_name");
  if (name.empty() && node.bool_attr("use_node_name_sharing")) name = node.name;
  if (name.empty() || name == kAnonymousName)
    return fmt::format("{}", static_cast<const void*>(&node));
  return fmt::format("{}:{}:{}", node.role == Role::kTable ? "table" : "variable",
                     node.text_attr("container"), name);
}

}  // namespace fuseline::importer
