#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/objects/object_graph.h"
#include "import/saved/saved_graph.h"

// Saved functions by the attributes that lead to them, such as "en.tokenize". An object that can be
// called stands for its __call__, and a list's items are numbered, as in "heads.0".
namespace fuseline::importer {

struct FunctionAtPath {
  std::string path;
  ObjectId function;
};

// Any function that was traced.
std::optional<ObjectId> function_at(const ObjectGraph& objects, std::string_view path,
                                    SavedGraph& saved_graph);

// Those that the model's author may have meant to call, each by its shortest path: none that is
// private, and none that Keras adds for its own use.
std::vector<FunctionAtPath> public_functions(const ObjectGraph& objects, SavedGraph& saved_graph);

}  // namespace fuseline::importer
