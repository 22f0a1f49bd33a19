#pragma once

#include <string>
#include <string_view>

#include "fuseline/signature.h"
#include "graph/graph.h"
#include "stored/tensors.h"

// What a Model reports of its graph. Only the cache holds these, so they may change freely.
namespace fuseline::stored {

std::string encode_notes(const ir::Notes& notes);
ir::Notes decode_notes(std::string_view message);

std::string encode_feature(const FeatureSpec& feature, TensorWriter& tensors);
FeatureSpec decode_feature(std::string_view message, TensorReader& tensors);

}  // namespace fuseline::stored
