#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "fuseline/model.h"

namespace fuseline::diagnostics {

// Of the pairs that `exact` puts in an order, those that `found` has the other way round. A tie in
// `found` counts as half.
struct SwappedPairs {
  double swapped = 0;
  double ordered = 0;
};
SwappedPairs swapped_pairs(std::span<const double> exact, std::span<const double> found);

// How many of the `k` largest of `found` are among the `k` largest of `exact`, or tie with those.
std::int64_t top_overlap(std::span<const double> exact, std::span<const double> found,
                         std::int64_t k);

// How far a narrowed model's outputs are from the exact ones, over any number of calls.
class Deviation {
 public:
  void add(const TensorMap& exact, const TensorMap& found);

  // False if an output has only NaNs to compare, or is finite on one side alone.
  bool is_measured() const;
  // A table with a line for each output.
  std::string text() const;

 private:
  // One column of an output, for each row so far.
  struct Scores {
    std::vector<double> exact;
    std::vector<double> found;
  };

  struct Output {
    void add_floats(const Tensor& exact, const Tensor& found);
    void add_items(const Tensor& exact, const Tensor& found);
    bool is_measured() const { return lost == 0 && (values > 0 || not_finite == 0); }
    std::string overlap_text() const;
    std::string order_text() const;
    std::string remark() const;

    DType dtype = DType::kInvalid;
    std::int64_t values = 0;
    std::int64_t not_finite = 0;    // On both sides alike. They are no evidence.
    std::int64_t lost = 0;          // Not finite, and otherwise on the other side.
    std::int64_t other_shapes = 0;  // Calls.
    std::int64_t unequal = 0;
    double mean = 0;
    double spread = 0;  // The sum of squares around the mean.
    double squared_error = 0;
    double largest = 0;
    // Along the last axis.
    std::int64_t top_size = 0;
    std::int64_t top_items = 0;
    std::int64_t top_kept = 0;
    std::vector<Scores> columns;
  };

  std::map<std::string, Output> outputs_;
};

}  // namespace fuseline::diagnostics
