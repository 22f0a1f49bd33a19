#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnostics/synthetic/batch.h"
#include "fuseline/model.h"

namespace fuseline::diagnostics {

inline constexpr std::int64_t kDefaultBatchSize = 32;
inline constexpr std::int64_t kMostBatchSize = 1 << 20;
inline constexpr std::int64_t kMostLength = 1 << 16;

struct SampleOptions {
  std::int64_t batch_size = kDefaultBatchSize;
  // Of the longest sequence or list. The default is what the model fixes, or else 16.
  std::optional<std::int64_t> length{};
  std::uint64_t seed = 0;
};

struct Samples {
  std::vector<TensorMap> batches;  // A few, so that timings do not see the same ids every time.
  std::int64_t rows = 0;           // In each.
  std::string description;         // For example "32 rows of length 0 to 16".
};

// By key, for inputs whose rank the model leaves unknown.
using KnownShapes = std::map<std::string, PartialShape>;

// Generates synthetic inputs for a model from its signature, its features and its graph.
class SampleMaker {
 public:
  SampleMaker(Program& program, const LoadOptions& options, const KnownShapes& shapes);

  // Tries ever simpler inputs until `judge`, which is that model, accepts them. If it accepts none,
  // throws kFailedPrecondition with the reason that it gave.
  Samples make(const Model& judge, const SampleOptions& options) const;

 private:
  std::vector<SyntheticInput> inputs_;
  std::optional<std::int64_t> steps_;
};

}  // namespace fuseline::diagnostics
