#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuseline/signature.h"
#include "import/resources.h"
#include "import/saved/saved_graph.h"
#include "import/trace/signature_trace.h"
#include "import/trace/tensor_names.h"

// The inputs and outputs of a graph, where no signature says what they are or what they hold.
namespace fuseline::importer {

// The tensors that nothing reads and that depend on an input: on one of `inputs` if they are
// given, or else on any placeholder. Savers, summaries and training ops are left out.
std::vector<std::string> infer_outputs(const SavedGraph& saved_graph, const MetaGraph& meta,
                                       const std::optional<std::vector<TensorPath>>& inputs);

// Throws kUnimplemented for a signature that names nothing to run.
Endpoints endpoints_of(const Signature& signature, const MetaGraph& meta, const TensorNames& names);

// The placeholders without a default among these steps, in the order of the file.
std::vector<std::string> infer_inputs(const SavedGraph& saved_graph,
                                      const std::vector<const Step*>& steps);

// Fills in the dtype and the shape of a port where they are missing, from its node's attributes.
void complete_from_node(const SavedGraph& saved_graph, TensorSpec& port);
// The same for an input, which must have a dtype. It may be any tensor, so this may infer the types
// of what would have computed it. A placeholder's constant default becomes the input's.
void complete_input(SavedGraph& saved_graph, Resources& resources, const TensorPath& tensor,
                    TensorSpec& port);

}  // namespace fuseline::importer
