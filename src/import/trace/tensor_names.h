#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fuseline/signature.h"
#include "import/saved/saved_graph.h"

namespace fuseline::importer {

// Finds tensors by the names that Fuseline prints, in which a function's nodes carry the names of
// the calls around them.
class TensorNames {
 public:
  // For the names in a file, which are all of the main graph.
  explicit TensorNames(SavedGraph& saved) : saved_(&saved) {}
  // For a user's names. Signatures often give one name to tensors of their own, so those that
  // `outputs` depend on are tried first. Among the rest, the outermost wins.
  TensorNames(SavedGraph& saved, const std::vector<TensorSpec>& outputs);

  // Throws kNotFound.
  TensorPath find(std::string_view name) const;
  std::vector<TensorPath> find(const std::vector<TensorSpec>& specs) const;

 private:
  SavedGraph* saved_;
  std::vector<std::vector<std::int32_t>> searches_;  // Each lists nodes of the main graph.
};

}  // namespace fuseline::importer
