#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "diagnostics/synthetic/samples.h"
#include "records/files/read_options.h"

namespace fuseline::diagnostics {

struct InputOptions {
  records::ReadOptions file;  // With no path, inputs are synthetic.
  SampleOptions samples;      // Its batch size serves for a file too.
  KnownShapes shapes;
};

// The inputs of a benchmark or a comparison.
class InputSource {
 public:
  // `rows` is 0 if it is not known. Returns whether to go on.
  using Take = std::function<bool(const TensorMap& inputs, std::int64_t rows)>;

  InputSource(Program& program, const LoadOptions& load, InputOptions options);

  // Calls `take` at least once, and returns a description of what it was given.
  std::string for_each(const Model& model, const Take& take) const;

 private:
  InputOptions options_;
  std::optional<SampleMaker> maker_;
};

}  // namespace fuseline::diagnostics
