#pragma once

#include "fuseline/tensor.h"
#include "serving/rest/json_body.h"

namespace fuseline::serving {

// The serialized tf.Examples of a classify or regress request, each with the context in front.
// As the protocol has it, a value's spelling picks its kind: 1 and true are int64, 1.0 is a float,
// and text is bytes.
Tensor read_examples(JsonBody& body);

// Throws kResourceExhausted if a copy of the context for each example would take too much.
void expect_room_for_contexts(std::size_t examples, std::size_t context_bytes);

}  // namespace fuseline::serving
