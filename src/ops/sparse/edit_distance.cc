#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/most_axes.h"
#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/deadline_checker.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/sparse/coo.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// The sequences of a sparse tensor: runs of entries that differ only along its last axis.
class SequenceCursor {
 public:
  explicit SequenceCursor(const Coo& tensor) : tensor_(tensor) {}

  bool is_done() const { return next_ == tensor_.size(); }
  Coordinates place() const { return tensor_.at(next_).first(tensor_.rank() - 1); }

  // The values of the next sequence if it lies at `wanted`, and otherwise none.
  template <typename T>
  std::span<const T> take(std::span<const T> values, Coordinates wanted) {
    const std::int64_t first = next_;
    while (!is_done() && same_place(place(), wanted)) ++next_;
    return values.subspan(first, next_ - first);
  }

 private:
  const Coo& tensor_;
  std::int64_t next_ = 0;
};

template <typename T>
std::int64_t levenshtein(std::span<const T> a, std::span<const T> b, DeadlineChecker& deadline) {
  // From the part of `a` that has been read, to each prefix of `b`.
  BudgetedVector<std::int64_t> distances(b.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const T& item : a) {
    deadline.step(std::ssize(b));
    std::int64_t diagonal = distances[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      if constexpr (std::is_same_v<T, std::string_view>) deadline.step(item.size());
      const std::int64_t replaced = diagonal + (item == b[j] ? 0 : 1);
      diagonal = distances[j + 1];
      distances[j + 1] = std::min(replaced, std::min(diagonal, distances[j]) + 1);
    }
  }
  return distances.back();
}

class EditDistance final : public Op {
 public:
  explicit EditDistance(AttrReader& attrs) : normalizes_(attrs.get<bool>("normalize", true)) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(ElementTypes{}, in[1].dtype);
    const Dim rank = merge(in[2].dim(0), in[5].dim(0));
    const bool is_known = rank.is_known() && rank.value() >= 2 && rank.value() <= kMostAxes;
    return only(is_known ? Type::of_rank(DType::kFloat32, static_cast<int>(rank.value()) - 1)
                         : Type(DType::kFloat32));
  }

  // The two tensors need not have equally many rows, so they share no label.
  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Coo hypothesis = Coo::read(call[0], call[1], call[2]);
    const Coo truth = Coo::read(call[3], call[4], call[5]);
    const DType dtype = hypothesis.values.dtype();
    expect_dtype(truth.values, dtype, "truth_values");
    FL_CHECK(truth.rank() >= 2 && truth.rank() == hypothesis.rank(),
             "expected a hypothesis and a truth of one rank, 2 or more, found shapes {} and {}",
             hypothesis.shape, truth.shape);
    Shape shape;
    for (int axis = 0; axis < truth.rank() - 1; ++axis) {
      shape.push_back(std::max(hypothesis.shape[axis], truth.shape[axis]));
    }
    call.output() = call.context().zeros(DType::kFloat32, shape);
    if (dtype == DType::kString) {
      measure(call, hypothesis, call[1].data<std::string_view>(), truth,
              call[4].data<std::string_view>());
    } else if (is_floating(dtype)) {
      measure<double>(call, hypothesis, to_doubles(call[1]), truth, to_doubles(call[4]));
    } else {
      measure<std::int64_t>(call, hypothesis, to_ints(call[1]), truth, to_ints(call[4]));
    }
  }

 private:
  template <typename T>
  void measure(Call& call, const Coo& hypothesis, std::span<const T> guessed_values,
               const Coo& truth, std::span<const T> true_values) const {
    const Shape& shape = call.output().shape();
    const auto out = call.output().mutable_data<float>();
    SequenceCursor guesses(hypothesis);
    SequenceCursor truths(truth);
    DeadlineChecker deadline(call.context());
    while (!guesses.is_done() || !truths.is_done()) {
      const bool guess_leads =
          truths.is_done() || (!guesses.is_done() && precedes(guesses.place(), truths.place()));
      const Coordinates place = guess_leads ? guesses.place() : truths.place();
      std::int64_t flat = 0;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        FL_CHECK(place[axis] >= 0 && place[axis] < shape[axis],
                 "a sequence lies at {}, outside the shape {}", Shape(place), shape);
        flat = flat * shape[axis] + place[axis];
      }
      const std::span<const T> wanted = truths.take(true_values, place);
      const auto distance =
          static_cast<float>(levenshtein(guesses.take(guessed_values, place), wanted, deadline));
      const float normalized =
          wanted.empty() ? HUGE_VALF : distance / static_cast<float>(wanted.size());
      out[flat] = normalizes_ ? normalized : distance;
    }
  }

  bool normalizes_;
};

const OpFamily kEditDistanceFamily{
    "sparse",
    {define<EditDistance>(
        "EditDistance"_op,
        {.operands = {"hypothesis_indices", "hypothesis_values", "hypothesis_shape",
                      "truth_indices", "truth_values", "truth_shape"}})}};

}  // namespace
}  // namespace fuseline::ops
