#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/model.h"

namespace fuseline::diagnostics {

// Floats agree if they differ by at most absolute + relative * |expected|, or are the same
// infinity. Two NaNs count neither for nor against. Everything else must be equal.
struct Tolerance {
  double relative = 1e-4;
  double absolute = 1e-5;
};

// What the user gave of a tolerance.
struct ToleranceOptions {
  std::optional<double> relative{};
  std::optional<double> absolute{};

  bool is_given() const { return relative || absolute; }
  // The rest suits a model that rounds its values to this dtype.
  Tolerance or_for(DType narrowest) const;
};

// How the outputs of two runtimes differ, over any number of calls.
class Comparison {
 public:
  explicit Comparison(const Tolerance& tolerance) : tolerance_(tolerance) {}

  // Returns false if this call's outputs differ.
  bool add(const TensorMap& expected, const TensorMap& found);

  // No output differs, and none was only NaN.
  bool agrees() const;
  // A table with a line for each output, and a verdict.
  std::string text(std::string_view expected_by, std::string_view found_by) const;

 private:
  struct Output {
    bool is_all_nan() const { return values == 0 && shared_nans > 0; }

    DType dtype = DType::kInvalid;
    std::int64_t values = 0;  // Without the shared NaNs.
    std::int64_t shared_nans = 0;
    std::int64_t faults = 0;
    double largest = 0;  // Of the differences between numbers.
    // The pair that is furthest past the tolerance, or two types that differ.
    double worst_excess = 0;
    std::string worst_expected;
    std::string worst_found;
  };

  void add_tensor(Output& output, const Tensor& expected, const Tensor& found) const;

  Tolerance tolerance_;
  std::map<std::string, Output> outputs_;
};

}  // namespace fuseline::diagnostics
