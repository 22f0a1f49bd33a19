#pragma once

#include <vector>

#include "import/lowering.h"

namespace fuseline::importer {

// A CudnnRNN of any version, with its gates in cuDNN's order. On AMD's and Apple's GPUs the same op
// takes them in another, which only the way in which Keras joins the parameters shows.
std::vector<ir::Value*> lower_cudnn_rnn(const Lowering& in);

}  // namespace fuseline::importer
