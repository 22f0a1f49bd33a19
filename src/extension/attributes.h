#pragma once

#include "fuseline/extension.h"
#include "ops/attrs.h"

// Between a node's attributes and the Values that users see.
namespace fuseline::extension {

// Without Fuseline's own, whose names start with an underscore.
Attributes attributes_of(const ops::Attrs& attrs);
// As in TensorFlow's graphs, floats become float32. Throws for a value that no attribute can hold.
ops::Attrs attrs_of(const Attributes& attributes);

}  // namespace fuseline::extension
