#include "keras/table.h"

#include <map>

namespace fuseline::keras {

const std::vector<Family>& families() {
  static const std::vector<Family> all{
      model_layers(),         core_layers(),          recurrent_layers(),
      wrapper_layers(),       einsum_layers(),        convolution_layers(),
      pooling_layers(),       attention_layers(),     normalization_layers(),
      activation_layers(),    merging_layers(),       reshaping_layers(),
      noise_layers(),         preprocessing_layers(), elementwise_operations(),
      reduction_operations(), shape_operations(),     indexing_operations(),
      node_operations(),
  };
  return all;
}

const LayerSpec* find_layer(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const LayerSpec*> specs;
    for (const Family& family : families()) {
      for (const LayerSpec& spec : family.layers) specs.emplace(spec.name, &spec);
    }
    return specs;
  }();
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : nullptr;
}

}  // namespace fuseline::keras
