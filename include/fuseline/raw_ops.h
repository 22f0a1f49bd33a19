#pragma once

#include <string>
#include <string_view>

#include "fuseline/tensor.h"
#include "fuseline/value.h"

// Single ops, under the names that TensorFlow's graphs, or `Model::fusions`, give them.
namespace fuseline::raw_ops {

struct SparseReshapeResult {
  Tensor output_indices;
  Tensor output_shape;
};

// The inputs are all int32 or all int64, and so are the outputs. Throws kInvalidArgument for a
// coordinate outside `input_shape`, for sizes whose products differ or overflow, and for two -1s.
SparseReshapeResult SparseReshape(const Value& input_indices, const Value& input_shape,
                                  const Value& new_shape, std::string_view name = {});

struct EmbeddingBagOptions {
  Value weights{};               // One for each id.
  std::string combiner = "sum";  // Or "mean" or "sqrtn".
  std::string_view name{};
};
// Row i combines the rows of `params` at ids[row_splits[i]:row_splits[i + 1]], or is zeros if there
// are none. `params` is a table or its shards, as in nn.h.
Value EmbeddingBag(const Value& params, const Value& ids, const Value& row_splits,
                   const EmbeddingBagOptions& options = {});

// The two layers run in one direction, in float32. `x` is [batch, steps, width], or has its steps
// first if `time_major`, and `output_h` is laid out like it. Past a row's `sequence_length`, its
// state stays and its output is zeros. With `reverse`, each row runs from its last step to its
// first. States are [batch, units], and start as zeros unless they are given.

struct DynamicLSTMOptions {
  Value sequence_length{};
  Value initial_h{};
  Value initial_c{};
  double forget_bias = 1;
  bool time_major = false;
  bool reverse = false;
  std::string_view name{};
};
struct DynamicLSTMResult {
  Tensor output_h;
  Tensor final_h;
  Tensor final_c;
};
// `w` is [width + units, 4 * units] and `b` is [4 * units], as in BasicLSTMCell:
//
//   i, j, f, o = split(concat(x, h) w + b)
//   c = sigmoid(f + forget_bias) * c + sigmoid(i) * tanh(j)
//   h = sigmoid(o) * tanh(c)
DynamicLSTMResult DynamicLSTM(const Value& x, const Value& w, const Value& b,
                              const DynamicLSTMOptions& options = {});

struct DynamicGRUOptions {
  Value sequence_length{};
  Value initial_h{};
  Value recurrent_bias{};
  bool reset_after = false;
  bool time_major = false;
  bool reverse = false;
  std::string_view name{};
};
struct DynamicGRUResult {
  Tensor output_h;
  Tensor final_h;
};
// `w` is [width + units, 3 * units], and both biases are [3 * units]:
//
//   xr, xu, xc = split(x w[:width] + b)
//   hr, hu, hc = split(h w[width:] + recurrent_bias)
//   r = sigmoid(xr + hr), u = sigmoid(xu + hu)
//   h = u * h + (1 - u) * tanh(xc + r * hc)
//
// That is with `reset_after`. Without, r * hc becomes the hc of r * h, as in GRUCell.
DynamicGRUResult DynamicGRU(const Value& x, const Value& w, const Value& b,
                            const DynamicGRUOptions& options = {});

}  // namespace fuseline::raw_ops
