#include "keras/layer.h"

#include <algorithm>
#include <utility>

#include "core/interruption.h"
#include "core/messages.h"
#include "keras/old_names.h"
#include "keras/quantization.h"
#include "keras/supplied.h"

namespace fuseline::keras {
namespace {

bool is_keras_module(std::string_view module) {
  const std::string_view package = module.substr(0, module.find('.'));
  return package == "keras" || package == "tf_keras" || package == "tensorflow";
}

// People give their own layers the names of standard ones. An .h5 file has no modules, so there
// such a layer is known by a setting that the standard one always writes.
bool is_custom(const Datum& saved) {
  static constexpr std::pair<std::string_view, std::string_view> kAlwaysWritten[] = {
      {"AdditiveAttention", "use_scale"},
      {"Attention", "use_scale"},
      {"LayerNormalization", "axis"},
      {"MultiHeadAttention", "key_dim"}};
  if (saved.has("module")) {
    return !saved["module"].is_text() || !is_keras_module(saved["module"].text());
  }
  return std::ranges::any_of(kAlwaysWritten, [&](const auto& standard) {
    return saved.class_name() == standard.first && !saved["config"].has(standard.second);
  });
}

class ModelReader {
 public:
  ModelReader(const Release& release, const Limits& limits, const Extensions& extensions)
      : release_(release), limits_(limits), extensions_(extensions) {}

  Layer read(const Datum& saved, std::string_view attribute, int depth) {
    Interruption::poll_current();
    if (depth > limits_.nesting_depth) {
      fail(ErrorCode::kResourceExhausted, "layers nest more deeply than the limit nesting_depth={}",
           limits_.nesting_depth);
    }
    const Datum& config = saved["config"];
    FL_CHECK(!saved.class_name().empty() && (config.is_dict() || config.is_list()),
             "expected a layer with a class_name and a config, but found {}", to_string(saved));
    Layer layer{.saved_class = std::string(saved.class_name()),
                .attribute = std::string(attribute)};
    const Datum& name = saved["name"].is_text() ? saved["name"] : config["name"];
    layer.name = name.is_text() && name.flag() ? name.text() : layer.saved_class;
    layer.is_trainable = !config.has("trainable") || config["trainable"].flag();
    naming_layer(layer.name, layer.saved_class, [&] {
      identify(saved, layer);
      if (config.is_dict() && find_supplier(extensions_, saved, layer)) {
        layer.config = Config(config);
        return;
      }
      if (layer.spec == nullptr) return;
      if (layer.is_model()) return read_layers(saved, layer, depth);
      layer.config = Config(config);
      if (layer.is_operation) return layer.config.ignore({"function"});  // It is in its name.
      use_current_names(layer.config, layer.class_name, release_);
      read_inner(layer, depth);
    });
    return layer;
  }

 private:
  void identify(const Datum& saved, Layer& layer) const {
    const Datum& config = saved["config"];
    layer.class_name = current_class_name(layer.saved_class);
    if (is_custom(saved)) return;
    if (layer.class_name == "TFOpLambda" || layer.class_name == "SlicingOpLambda") {
      layer.class_name = "tf." + config["function"].text();
      layer.is_operation = true;
    } else if (release_.at_least(3)) {
      const std::string operation = "keras.ops." + layer.class_name;
      layer.is_operation = saved.has("module")
                               ? saved["module"].text().starts_with("keras.src.ops") ||
                                     saved["module"].text().starts_with("keras.src.activations")
                               : !config.has("trainable") && find_layer(operation) != nullptr;
      if (layer.is_operation) layer.class_name = operation;
    } else {
      layer.is_operation = layer.class_name == "TensorFlowOpLayer";
    }
    layer.spec = find_layer(layer.class_name);
  }

  void read_list(const Datum& list, std::string_view attribute, Layer& outer, int depth) {
    for (const Datum& saved : list.items()) {
      outer.inner.emplace_back(read(saved, attribute, depth + 1)).is_in_list = true;
    }
  }

  void read_layers(const Datum& saved, Layer& model, int depth) {
    const Datum& config = saved["config"];
    read_list(config.is_list() ? config : config["layers"], "layers", model, depth);
    if (model.class_name == "Sequential") {
      FL_CHECK(!model.inner.empty(), "expected layers, but found none");
      model.built_shape = config["build_input_shape"].is_list()
                              ? config["build_input_shape"]
                              : saved["build_config"]["input_shape"];
      return;
    }
    model.topology = Topology(config, release_);
    for (Layer& layer : model.inner) layer.is_needed = layer.is_input();
    for (const Topology::CallId& step : model.topology.steps()) {
      model.inner[step.layer].is_needed = true;
    }
  }

  void read_inner(Layer& layer, int depth) {
    const Config& config = layer.config;
    if (layer.class_name == "TimeDistributed") {
      layer.inner.push_back(read(config.get("layer"), "layer", depth + 1));
    } else if (layer.class_name == "RNN") {
      layer.inner.push_back(read(config.get("cell"), "cell", depth + 1));
    } else if (layer.class_name == "StackedRNNCells") {
      read_list(config.get("cells"), "cells", layer, depth);
    } else if (layer.class_name == "Merge" && config.has("layers")) {
      read_list(config.get("layers"), "layers", layer, depth);
    } else if (layer.class_name == "Bidirectional") {
      FL_CHECK(!std::exchange(is_in_bidirectional_, true), "it lies in another Bidirectional");
      read_directions(layer, depth);
      is_in_bidirectional_ = false;
    }
  }

  void read_directions(Layer& both, int depth) {
    const bool has_backward = both.config.has("backward_layer");
    Layer forward = read(both.config.get("layer"), "forward_layer", depth + 1);
    Layer backward = read(both.config.get(has_backward ? "backward_layer" : "layer"),
                          "backward_layer", depth + 1);
    if (!has_backward) {
      backward.config.set("go_backwards", Datum::of_bool(!forward.config.flag("go_backwards")));
    }
    const bool zeroes_masked_steps =
        release_.at_least(3) || (release_.is_tf_keras && release_.at_least(2, 2, 4));
    for (Layer* layer : {&forward, &backward}) {
      const std::string prefix = layer == &forward ? "forward_" : "backward_";
      if (!layer->name.starts_with(prefix)) layer->name.insert(0, prefix);
      if (zeroes_masked_steps) {
        layer->config.set("zero_output_for_mask",
                          Datum::of_bool(layer->config.flag("return_sequences")));
      }
      both.inner.push_back(std::move(*layer));
    }
  }

  Release release_;
  Limits limits_;
  const Extensions& extensions_;
  bool is_in_bidirectional_ = false;
};

// The layers' names by class.
using UnknownLayers = std::map<std::string, std::vector<std::string>>;

void check_needed_layers(const Layer& layer, UnknownLayers& unknown) {
  if (!layer.is_needed) return;
  if (layer.spec == nullptr) {
    const bool is_namesake = find_layer(layer.class_name) != nullptr;
    unknown[(is_namesake ? "a custom " : "") + layer.class_name].push_back("'" + layer.name + "'");
  }
  naming_layer(layer.name, layer.saved_class, [&] { check_quantization(layer.config); });
  for (const Layer& inner : layer.inner) check_needed_layers(inner, unknown);
}

}  // namespace

std::string Layer::policy() const { return policy_name(config.get("dtype")); }

std::optional<DType> Layer::declared_dtype() const {
  // It ends such names as "mixed_float16" and "int8_from_float32".
  const std::string name = policy();
  return parse_dtype(std::string_view(name).substr(name.rfind('_') + 1));
}

bool Layer::holds_state() const {
  return config.flag("stateful") || std::ranges::any_of(inner, &Layer::holds_state);
}

Layer read_model(const Datum& config, const Release& release, const Limits& limits,
                 const Extensions& extensions) {
  Layer model = ModelReader(release, limits, extensions).read(config, "", 0);
  if (!model.is_model() || model.spec == nullptr || model.supplied != nullptr) {
    fail(ErrorCode::kUnimplemented,
         "expected a Sequential or Functional model, but found the class {}, whose code is not in "
         "the file; {}",
         model.saved_class, kExportAdvice);
  }
  UnknownLayers unknown;
  check_needed_layers(model, unknown);
  if (unknown.empty()) return model;
  constexpr std::size_t kMostClasses = 100;
  constexpr std::size_t kMostOfAClass = 3;
  const auto show = [](const UnknownLayers::value_type& entry) {
    return fmt::format("{} ({})", entry.first, listing(entry.second, kMostOfAClass));
  };
  fail(ErrorCode::kUnimplemented,
       "the model needs layers that Fuseline lacks: {}. {}To run it, {}; or write each layer as a "
       "function in an Extension (docs/extending.md)",
       printable(listing(unknown, kMostClasses, show)),
       unknown.contains("Lambda") ? "A Lambda holds Python code, which is never executed. " : "",
       kExportAdvice);
}

}  // namespace fuseline::keras
