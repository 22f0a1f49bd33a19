#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fuseline/dtype.h"
#include "fuseline/shape.h"
#include "fuseline/tensor.h"

namespace fuseline {

// One dense input or output of a model.
struct TensorSpec {
  std::string key;          // Its name in run().
  std::string tensor_name;  // Its name in the saved graph, such as "x:0".
  DType dtype = DType::kInvalid;
  PartialShape shape;
  Tensor default_value{};  // Of an input that may be left out; else undefined.
};

// A sparse or ragged input or output, which the model carries as several dense ones.
struct CompositeSpec {
  enum class Kind : std::uint8_t { kSparse, kRagged };

  std::string key;
  Kind kind = Kind::kSparse;
  // The keys of its components. Sparse: indices, values, dense shape. Ragged: flat values, then
  // the row splits from the outermost in.
  std::vector<std::string> parts;
};

struct Signature {
  std::string name;  // Empty for a graph that has no signatures.
  std::string method;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<CompositeSpec> composite_inputs;
  std::vector<CompositeSpec> composite_outputs;
};

// The serialized messages that hold features. The last two are TensorFlow Ranking's: an Example for
// each document of a list, and one for the context that they share.
enum class RecordFormat : std::uint8_t {
  kExample,
  kSequenceExample,
  kExampleListWithContext,
  kExampleInExample,
};

// A feature that a model reads from serialized records.
struct FeatureSpec {
  enum class Kind : std::uint8_t { kDense, kSparse, kRagged };

  std::string name;
  Kind kind = Kind::kDense;
  bool in_sequence = false;  // Read from each step of a feature list, or each document of a list.
  DType dtype = DType::kInvalid;
  PartialShape shape;    // In one record.
  Tensor default_value;  // Undefined when there is none.
  RecordFormat record = RecordFormat::kExample;
};

}  // namespace fuseline
