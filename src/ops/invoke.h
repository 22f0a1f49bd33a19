#pragma once

#include <span>
#include <vector>

#include "ops/registry.h"

// Running one op outside a graph. String results still point into the inputs and the context.
namespace fuseline::ops {

// The quick way: the caller keeps the instance, and knows how many outputs it has.
void invoke(const OpInstance& instance, Context& context, std::span<const Tensor> inputs,
            std::span<Tensor> outputs);

// The easy way, which instantiates the op and runs its inference to count the outputs.
std::vector<Tensor> invoke(OpId op, Context& context, const std::vector<Tensor>& inputs,
                           const Attrs& attrs = {});

// An op's inference on its own.
Types infer(const OpInstance& instance, const Types& inputs);

}  // namespace fuseline::ops
