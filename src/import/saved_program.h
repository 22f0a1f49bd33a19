#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/limits.h"
#include "graph/extensions.h"
#include "graph/program.h"

namespace fuseline::importer {

struct OpenOptions {
  std::optional<std::string> signature{};  // It may name a saved function, which then becomes one.
  std::optional<std::vector<std::string>> tags{};
  std::vector<std::string> asset_dirs{};
  Limits limits{};
  Extensions extensions{};
};

// The front end for TensorFlow's files: a SavedModel, a GraphDef or a checkpoint. `file` is what
// find_graph_file() gave.
std::shared_ptr<Program> open_saved_program(const std::string& file, const OpenOptions& options);

}  // namespace fuseline::importer
