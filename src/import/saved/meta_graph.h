#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/signature.h"

namespace fuseline::importer {

// A tensor that the loader feeds with the path of a file in the assets folder.
struct AssetFile {
  std::string_view tensor_name;
  std::string_view file_name;
};

// What a MetaGraphDef says about its graph. The views point into the file.
struct MetaGraph {
  std::string_view graph;
  std::string_view op_definitions;  // An OpList.
  std::string_view objects;         // The SavedObjectGraph, which TensorFlow 2 writes.
  // A port's dtype is kInvalid, and its rank unknown, where the file does not say.
  std::vector<Signature> signatures;
  // By the names of signatures that have no outputs: the node that makes the call.
  std::map<std::string, std::string> targets{};
  std::string_view restore_op;
  std::string_view checkpoint_path_tensor;  // What the saver is fed.
  // By precedence: the init op, the main op and the legacy init op.
  std::vector<std::string_view> init_ops;
  std::vector<std::string_view> table_initializers;
  std::vector<AssetFile> assets;
};

MetaGraph read_meta_graph(std::string_view message);

// The MetaGraphDef of a SavedModel that has just these tags. The default is the only one, or the
// one tagged "serve".
std::string_view choose_meta_graph(std::string_view saved_model,
                                   const std::optional<std::vector<std::string>>& tags);

}  // namespace fuseline::importer
