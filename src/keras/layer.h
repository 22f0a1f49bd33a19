#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/limits.h"
#include "graph/extensions.h"
#include "keras/table.h"
#include "keras/topology.h"
#include "ops/weights/weight_store.h"

namespace fuseline::keras {

// A layer, an operation or a model, as its config describes it.
struct Layer {
  bool is_model() const { return class_name == "Sequential" || class_name == "Functional"; }
  bool is_input() const { return class_name == "InputLayer"; }
  // Keras 1's Merge as the start of a Sequential, which holds the models that it merges.
  bool has_branches() const { return class_name == "Merge" && !inner.empty(); }
  // The name of its dtype policy, or "".
  std::string policy() const;
  // Its `dtype` setting, or the compute dtype of that policy. Absent if that names none.
  std::optional<DType> declared_dtype() const;
  // Whether it or a layer in it has stateful=True.
  bool holds_state() const;

  std::string name;
  std::string saved_class;
  std::string class_name;                // As in the table.
  const LayerSpec* spec = nullptr;       // Null if it is not there.
  const LayerEntry* supplied = nullptr;  // If an extension gives it.
  Config config;
  bool is_trainable = true;
  bool is_operation = false;
  bool is_needed = true;  // By an output of its model.

  // A model's layers, a wrapper's layer or a recurrent layer's cell, in the order of their weights.
  std::vector<Layer> inner;
  // Its outer layer's attribute that holds it, or that holds the list which it is in.
  std::string attribute;
  bool is_in_list = false;
  Topology topology;  // Of a Functional.
  Datum built_shape;  // The shape of a Sequential's first input, if the file has that.

  std::map<std::string, std::shared_ptr<ops::StoredConstant>, std::less<>> weights;
  std::vector<std::string> listed_weights;  // Of a supplied layer: all of them, in order.
  std::map<std::string, std::string, std::less<>> assets;
};

// Throws kUnimplemented for all the classes that an output needs and the table lacks.
Layer read_model(const Datum& config, const Release& release, const Limits& limits,
                 const Extensions& extensions);

// What a refusal ends with.
inline constexpr std::string_view kExportAdvice =
    "load the model in Keras, export it as a SavedModel, and load that";

// An error that names its layer already.
class LayerError : public Error {
 public:
  using Error::Error;
};

// Puts the layer in front of the errors of `body`.
template <typename Body>
auto naming_layer(std::string_view name, std::string_view saved_class, const Body& body) {
  try {
    return body();
  } catch (const LayerError&) {
    throw;
  } catch (const Error& error) {
    const bool advises = error.code() == ErrorCode::kUnimplemented &&
                         std::string_view(error.what()).find("SavedModel") == std::string::npos;
    std::string message = fmt::format("layer '{}' ({}): {}{}{}", name, saved_class, error.what(),
                                      advises ? "; " : "", advises ? kExportAdvice : "");
    std::ranges::replace(message, '\0', '?');
    throw LayerError(error.code(), message);
  }
}

}  // namespace fuseline::keras
