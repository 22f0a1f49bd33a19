#include "import/saved/source.h"

#include <algorithm>
#include <utility>

#include "base/file_listener.h"
#include "base/wire.h"
#include "core/check.h"
#include "import/saved/other_formats.h"
#include "import/saved/text_proto.h"

namespace fuseline::importer {
namespace {

std::optional<std::string> saved_model_in(const std::string& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (is_file(join_path(folder, name))) return join_path(folder, name);
  }
  return std::nullopt;
}

// Estimators name an export by its time, and model servers take the highest number.
std::optional<std::string> newest_version_in(const std::string& folder,
                                             FindInFolder other_model_in) {
  std::optional<std::string> newest;
  std::pair<std::size_t, std::string> highest;
  for (const std::string& name : names_in(folder)) {
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::string digits = name.substr(std::min(name.find_first_not_of('0'), name.size()));
    const std::pair number(digits.size(), digits);
    if (newest && number <= highest) continue;
    std::optional<std::string> file = saved_model_in(join_path(folder, name));
    if (!file) file = other_model_in(join_path(folder, name));
    if (file) {
      newest = std::move(file);
      highest = number;
    }
  }
  return newest;
}

// The prefix that a saver's "checkpoint" file names, in this folder, wherever it was written.
std::optional<std::string> latest_checkpoint_in(const std::string& folder) {
  const std::string state = join_path(folder, "checkpoint");
  if (!is_file(state)) return std::nullopt;
  try {
    const std::string saved = latest_checkpoint_path(File(state).read_all());
    return join_path(folder, saved.substr(saved.find_last_of("/\\") + 1));
  } catch (const Error& error) {
    rethrow_at(error, state);
  }
}

std::string meta_file_of(const std::string& prefix) {
  std::string meta = prefix + ".meta";
  if (!is_file(meta) && is_file(prefix + ".index")) {
    fail(ErrorCode::kNotFound,
         "{}: expected this checkpoint's graph, but found only its weights; export a SavedModel",
         meta);
  }
  return meta;
}

std::string graph_file_in(const std::string& folder, FindInFolder other_model_in) {
  if (auto file = saved_model_in(folder)) return std::move(*file);
  if (auto file = newest_version_in(folder, other_model_in)) return std::move(*file);
  const std::optional<std::string> prefix = latest_checkpoint_in(folder);
  if (!prefix || !is_file(*prefix + ".meta")) {
    if (auto file = other_model_in(folder)) return std::move(*file);
  }
  if (prefix) return meta_file_of(*prefix);
  fail(ErrorCode::kNotFound,
       "{}: expected saved_model.pb, saved_model.pbtxt, a Keras file, a compiled file, numbered "
       "versions or a file named checkpoint in this folder, but found {}",
       folder, other_format_in(folder).value_or("none"));
}

// All three messages number their first fields 1 and 2, so what those hold must tell them apart.
std::optional<MessageKind> kind_of_binary(std::string_view message) {
  const WireField first = *WireFields(message);
  if (first.number == 1 && first.is_varint) return MessageKind::kSavedModel;  // A schema version.
  if (first.number != 1) return std::nullopt;
  // A graph has a library there, whose functions lack a field 2. A node has its op in that field.
  const std::string_view function_or_node = field_bytes(field_bytes(message, 2), 1);
  return find_field(function_or_node, 2).number != 0 ? MessageKind::kMetaGraph
                                                     : MessageKind::kGraph;
}

MessageKind kind_by_name(std::string_view path) {
  if (path.ends_with(".meta")) return MessageKind::kMetaGraph;
  return base_name(path).starts_with("saved_model.pb") ? MessageKind::kSavedModel
                                                       : MessageKind::kGraph;
}

std::string checkpoint_beside(const std::string& path, MessageKind kind) {
  const std::string_view name = base_name(path);
  return join_path(folder_of(path), kind == MessageKind::kSavedModel
                                        ? "variables/variables"
                                        : name.substr(0, name.rfind('.')));
}

}  // namespace

std::string find_graph_file(const std::string& path, FindInFolder other_model_in) {
  FL_CHECK(!path.empty() && path.find('\0') == std::string::npos, "expected a model's path");
  if (is_folder(path)) return graph_file_in(path, other_model_in);
  if (path.ends_with(".pb") || path.ends_with(".pbtxt")) return path;
  if (is_file(path + ".meta") || is_file(path + ".index")) return meta_file_of(path);
  if (!is_file(path)) return path;
  const std::string_view name = base_name(path);
  if (name == "checkpoint")
    return meta_file_of(*latest_checkpoint_in(std::string(folder_of(path))));
  const std::string_view ending = name.substr(std::min(name.rfind('.'), name.size()));
  const bool is_weights = ending == ".index" || ending.starts_with(".data-0");
  return is_weights ? meta_file_of(path.substr(0, path.size() - ending.size())) : path;
}

Source read_source(const std::string& path, FileContents& file,
                   const std::optional<std::vector<std::string>>& tags,
                   const std::vector<std::string>& asset_dirs) {
  FileListener::has_read(path, file.bytes());
  refuse_other_formats(file.bytes());
  const bool is_text = is_text_proto(file.bytes());
  const MessageKind kind = (is_text ? kind_of_text(file.bytes()) : kind_of_binary(file.bytes()))
                               .value_or(kind_by_name(path));
  if (is_text) file.replace(text_to_binary(file.bytes(), kind));

  // Where the graph's file is a link, the rest may lie beside the link or beside its target.
  const std::string link = absolute_path(path);
  const std::string target = real_path(link);
  Source source{.meta = {.graph = file.bytes()},
                .is_saved_model = kind == MessageKind::kSavedModel,
                .folders = AllowedFolders(link, asset_dirs)};
  if (kind == MessageKind::kGraph) return source;

  source.meta =
      read_meta_graph(source.is_saved_model ? choose_meta_graph(file.bytes(), tags) : file.bytes());
  source.checkpoint = checkpoint_beside(link, kind);
  if (!is_file(source.checkpoint + ".index") &&
      is_file(checkpoint_beside(target, kind) + ".index")) {
    source.checkpoint = checkpoint_beside(target, kind);
  }
  return source;
}

}  // namespace fuseline::importer
