#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/axes.h"

namespace fuseline::test {

// Positions [begin, end) of one factor of an axis.
Tensor cut(const Tensor& tensor, const ops::Factor& factor, std::int64_t begin, std::int64_t end);

// A call that has been run whole, cut as its axis map says that it may be.
class CutCall {
 public:
  CutCall(const ops::AxisMap& map, std::vector<Tensor> operands, std::vector<Tensor> results)
      : map_(map), operands_(std::move(operands)), results_(std::move(results)) {}

  std::int64_t size_of(ops::AxisMap::Label label) const;

  // Takes positions [begin, end) of a label, and of others whatever goes with those. False if these
  // tensors cannot be so cut, as when their row ids are out of order.
  bool take(ops::AxisMap::Label label, std::int64_t begin, std::int64_t end);
  bool is_empty() const;
  // The share of an operand, or what the part must give of a result.
  Tensor part(ops::Place place) const;

 private:
  struct Span {
    std::int64_t begin;
    std::int64_t end;
  };

  std::vector<ops::Place> places() const;
  const Tensor& whole(ops::Place place) const;
  std::optional<ops::Factor> factor_of(ops::Place place, const ops::AxisMap::Mark& mark) const;
  bool follow(ops::Place place, const ops::AxisMap::Reference& reference);
  Tensor with_own_sizes(ops::Place place, const Tensor& sizes) const;

  const ops::AxisMap& map_;
  std::vector<Tensor> operands_;
  std::vector<Tensor> results_;
  std::map<ops::AxisMap::Label, Span> spans_;
};

}  // namespace fuseline::test
