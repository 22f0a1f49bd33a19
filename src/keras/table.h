#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keras/call.h"

namespace fuseline::keras {

struct WeightSpec {
  // An inner layer's has that layer's attribute in front, as Keras 3 spells it:
  // "query_dense/kernel".
  std::string name;
  bool is_present = true;
  bool is_trainable = true;  // Unless the layer is frozen.
  bool is_in_h5 = true;      // False for one that only a .keras file may have.
};

// In the order in which the layer makes them. A file keeps no names that can be relied on, so this
// list decides which weight is which. The file may hold fewer, but not more.
using WeightSpecs = std::vector<WeightSpec>;

struct LayerSpec {
  // The class's name in Keras 3: see old_names.cc. An operation of Keras 3 is "keras.ops." and its
  // class, and a TFOpLambda or SlicingOpLambda is "tf." and its `function`.
  std::string_view name;
  Outputs (*emit)(const Call& call);
  WeightSpecs (*weights)(const Config& config, const Release& release) = nullptr;
};

struct Family {
  std::string_view title;  // Its heading in the docs.
  std::vector<LayerSpec> layers;
};

// One for each file of layers. table.cc lists them.
Family model_layers();
Family core_layers();
Family recurrent_layers();
Family wrapper_layers();
Family einsum_layers();
Family convolution_layers();
Family pooling_layers();
Family attention_layers();
Family normalization_layers();
Family activation_layers();
Family merging_layers();
Family reshaping_layers();
Family noise_layers();
Family preprocessing_layers();
Family elementwise_operations();
Family reduction_operations();
Family shape_operations();
Family indexing_operations();
Family node_operations();

const std::vector<Family>& families();
// Null when there is no such layer.
const LayerSpec* find_layer(std::string_view name);

}  // namespace fuseline::keras
