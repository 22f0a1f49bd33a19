#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/objects/object_graph.h"
#include "import/objects/structure.h"
#include "import/saved/saved_graph.h"

namespace fuseline::importer {

// A tf.function as it was traced for one choice of Python values, dtypes and shapes.
struct Trace {
  struct Argument {
    std::string name;
    bool is_declared = true;  // False for one of *args.
    Structure value;
    std::optional<Structure> default_value{};
  };

  int index = 0;  // Among the function's traces.
  std::string_view function;
  std::vector<ObjectId> captures;
  std::vector<Argument> arguments;
  Structure results;
  // What sets it apart from a call with the defaults, such as "(pooling=max)". Empty for that call.
  std::string label{};
  bool trains = false;  // It has training=True, which is not the default.
};

// Without those whose calls another one takes too. No two have one label.
std::vector<Trace> distinct_traces(const ObjectGraph& objects, ObjectId function,
                                   SavedGraph& saved_graph);

}  // namespace fuseline::importer
