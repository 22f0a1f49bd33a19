#pragma once

#include <functional>
#include <map>
#include <string>

#include "fuseline/model.h"
#include "fuseline/session.h"
#include "fuseline/value.h"

namespace fuseline {

using ValueMap = std::map<std::string, Value, std::less<>>;

// Model::run() with sparse and ragged values. A composite input of the signature may be given whole
// under its key, or as its component tensors. A composite output is returned both whole and as
// its components, and its key may be asked for in `options.outputs`. Numbers and lists take the
// input's dtype.
ValueMap run(const Model& model, const ValueMap& inputs, const RunOptions& options = {});
// The same for Session::run().
ValueMap run(Session& session, const ValueMap& inputs, const RunOptions& options = {});
ValueMap run(Session& session, const Model& signature, const ValueMap& inputs,
             const RunOptions& options = {});

}  // namespace fuseline
