#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "import/objects/call_nodes.h"
#include "import/objects/object_graph.h"
#include "import/saved/saved_graph.h"
#include "import/saved/source.h"

namespace fuseline::importer {

// Finds the tensor of the main graph that stands for each object that a function captured. No file
// says so outright, and names are not unique, so it follows the wiring.
class Captures {
 public:
  Captures(const ObjectGraph& objects, const Source& source, SavedGraph& saved_graph,
           CallNodes& nodes);

  // Throws kUnimplemented for an object that the main graph lacks.
  std::vector<std::string> tensors_for(const std::vector<ObjectId>& captured, int depth = 0);

 private:
  std::optional<std::string> find(ObjectId id, int depth);
  std::optional<std::string> asset_variable(ObjectId id) const;
  std::optional<std::string> created_again(ObjectId id, int depth);
  void learn_from_calls();
  void learn_from_checkpoint();

  const ObjectGraph& objects_;
  const Source& source_;
  SavedGraph& saved_graph_;
  CallNodes& nodes_;
  std::unordered_map<ObjectId, std::string> known_;
  bool has_read_checkpoint_ = false;
};

}  // namespace fuseline::importer
