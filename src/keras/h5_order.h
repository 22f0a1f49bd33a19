#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keras/layer.h"

// Which weight is which in the one list that an .h5 file has for a layer and all the layers in it.
namespace fuseline::keras {

// A weight that a layer needs.
struct WeightSlot {
  Layer* layer = nullptr;
  std::string name{};
  bool is_trainable = true;
  std::string_view scope;              // The layer whose name Keras puts in the weight's.
  const Layer* inner_model = nullptr;  // The nearest one around it, inside the listed layer.
};

struct ListedWeight {
  std::string name;
  Tensor value;
};

// From the order of the layers into that of `weights`, of which there are no more than slots.
// Throws kUnimplemented if the file leaves two orders open.
void sort_as_listed(std::vector<WeightSlot>& slots, const std::vector<ListedWeight>& weights,
                    const Release& release);

}  // namespace fuseline::keras
