#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/signature.h"
#include "fuseline/tensor.h"

namespace fuseline::ir {
class Graph;
}

// What a graph's structure says about the inputs that it would accept. These are good guesses and
// not proofs: a synthetic input that follows them is tried on the model before it is used.
namespace fuseline::internal {

struct FieldHints;

// Of one input, or of one field of the records in an input.
struct InputHints {
  enum class Role : std::uint8_t {
    kValues,
    kIndices,  // Of a sparse tensor.
    kDenseShape,
    kRowIds,
    kRowSplits,
    kKeepProbability,  // Or any other divisor.
    kDropRate,
    kRecord,
    kCsv,
  };

  Role role = Role::kValues;
  bool per_entry = false;             // Axis 0 counts the entries of a sparse or ragged tensor.
  bool time_major = false;            // Axis 1 is the batch.
  std::optional<std::int64_t> width;  // The elements in a row, as a product or reshape demands.

  std::optional<std::int64_t> id_limit;
  std::vector<float> boundaries;  // That it is bucketized by.
  bool is_positive = false;
  bool is_hashed = false;
  Tensor vocabulary;  // Some keys of the table that it is looked up in.
  Tensor padding;     // The value that marks an absent element.

  std::optional<std::string> separator;  // Between the words of a string, or its CSV fields.
  DType spelled = DType::kInvalid;       // The kind of number that a string holds.
  RecordFormat record = RecordFormat::kExample;
  std::vector<FieldHints> fields;
};

// A feature of an Example, or a column of a CSV line.
struct FieldHints {
  std::string name;
  DType dtype = DType::kInvalid;
  bool is_list = false;      // Of each step or document.
  bool is_repeated = false;  // A record or step holds any number of items, and not just one.
  std::int64_t item_size = 1;
  InputHints hints;
};

struct GraphHints {
  Signature signature;
  std::vector<InputHints> inputs;     // In the signature's order.
  std::optional<std::int64_t> steps;  // Of its sequences, if the graph fixes them.
};

// The graph must be canonical, and not fused.
GraphHints hints_of(const ir::Graph& graph);

}  // namespace fuseline::internal
