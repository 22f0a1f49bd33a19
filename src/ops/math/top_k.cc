// Ops that find the largest elements of each row.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/tensor_values.h"
#include "kernels/ranking.h"
#include "kernels/shortlist.h"
#include "ops/axis_map.h"
#include "ops/inference.h"
#include "ops/math/ordered.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// An integer that sorts as the number does, with NaN below all. So one sort serves every dtype.
template <typename T>
std::int64_t sort_key(T value) {
  constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return -kHighest;
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else {
    return static_cast<std::int64_t>(std::is_signed_v<T> ? value : value - kHighest - 1);
  }
}

struct Candidate {
  std::int64_t key;
  std::int64_t position;

  // The better one comes first.
  bool operator<(const Candidate& other) const {
    return key != other.key ? key > other.key : position < other.position;
  }
};

// Leaves the best k of a row in `best`, in order. Candidates gather until there are 2k and are then
// halved, which sets the bar that later elements must pass: most cost one comparison.
template <typename T>
void find_best(std::span<const T> row, std::int64_t k, std::vector<Candidate>& best) {
  best.clear();
  std::optional<std::int64_t> bar;
  for (std::int64_t position = 0; position < static_cast<std::int64_t>(row.size()); ++position) {
    const std::int64_t key = sort_key(row[position]);
    if (bar && key <= *bar) continue;
    best.push_back({key, position});
    if (static_cast<std::int64_t>(best.size()) == 2 * k) {
      std::nth_element(best.begin(), best.begin() + k - 1, best.end());
      best.resize(k);
      bar = best.back().key;
    }
  }
  std::sort(best.begin(), best.end());
}

// Finds the positions of the best k in one row after another.
class RowRanker {
 public:
  RowRanker(const Tensor& ordered, std::int64_t k)
      : ordered_(ordered), columns_(ordered.shape().back()), k_(k) {}

  void rank(std::int64_t row, std::int64_t* positions) {
    if (ordered_.dtype() == DType::kFloat32 && columns_ <= kernels::kMostRanked) {
      entrants_.resize(kernels::Shortlist::room_for(k_, columns_));
      return kernels::rank_scores(ordered_.data<float>().subspan(row * columns_, columns_), k_,
                                  entrants_, positions);
    }
    visit(OrderedTypes{}, ordered_.dtype(), [&]<typename T>() {
      find_best(ordered_.data<T>().subspan(row * columns_, columns_), k_, candidates_);
    });
    for (std::int64_t i = 0; i < k_; ++i) positions[i] = candidates_[i].position;
  }

 private:
  const Tensor& ordered_;
  std::int64_t columns_;
  std::int64_t k_;
  std::vector<kernels::Entrant> entrants_;
  std::vector<Candidate> candidates_;
};

void copy_element(const Tensor& from, std::int64_t position, Tensor& to, std::int64_t place) {
  const std::size_t bytes = size_of(from.dtype());
  std::memcpy(to.mutable_bytes() + place * bytes, from.bytes() + position * bytes, bytes);
}

// The k largest of each row, largest first and ties by position, whether or not "sorted" asks for
// it.
class TopK : public Op {
 public:
  TopK(AttrReader& attrs, bool k_is_operand)
      : index_type_(attrs.get<DType>("index_type", DType::kInt32)) {
    if (!k_is_operand) k_ = attrs.get<std::int64_t>("k");
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(OrderableTypes{}, in[0].dtype);
    std::optional<Dims> shape = in[0].shape;
    if (in[0].rank() > 0) shape->back() = k_ ? as_size(*k_) : single_size(in[1]);
    Type positions(index_type_, shape);
    if (size_of(index_type_) >= 4) positions.range.min = 0;
    if (const Dim n = in[0].dim(-1); n.is_known() && n.value() > 0)
      positions.range.max = n.value() - 1;
    return {in[0].rearranged(shape), positions};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (const int i : {0, 1}) map.keep_leading(In(0), Out(i), in[0].rank() - 1);
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    expect_min_rank(x, 1, "the input");
    if (!k_) expect_rank(call[1], 0, "k");
    const std::int64_t k = k_ ? *k_ : to_int(call[1]);
    const std::int64_t columns = x.shape().back();
    FL_CHECK(k >= 0 && k <= columns, "expected k in [0, {}], found {}", columns, k);
    Shape shape = x.shape();
    shape[x.rank() - 1] = k;

    const Tensor ordered = as_ordered(call.context(), x);
    Tensor& values = call.allocate(0, x.dtype(), shape);
    Tensor positions = call.context().allocate(DType::kInt64, shape);
    const std::int64_t rows = k == 0 ? 0 : positions.size() / k;
    call.threads().parallel_for(rows, 0.5 * static_cast<double>(columns + 100 * k),
                                [&](std::int64_t begin, std::int64_t end) {
                                  RowRanker ranker(ordered, k);
                                  for (std::int64_t row = begin; row < end; ++row) {
                                    std::int64_t* const best =
                                        &positions.mutable_data<std::int64_t>()[row * k];
                                    ranker.rank(row, best);
                                    for (std::int64_t i = 0; i < k; ++i) {
                                      copy_element(x, row * columns + best[i], values, row * k + i);
                                    }
                                  }
                                });
    call.output(1) = cast(call.context(), positions, index_type_);
  }

 private:
  DType index_type_;
  std::optional<std::int64_t> k_;
};

// As TensorFlow runs it on a CPU: exactly, and only for the largest of each row.
class ApproxTopK final : public TopK {
 public:
  explicit ApproxTopK(AttrReader& attrs) : TopK(attrs, /*k_is_operand=*/false) {
    FL_CHECK(attrs.get<bool>("is_max_k", true) &&
                 attrs.get<std::int64_t>("reduction_dimension", -1) == -1,
             "expected is_max_k, and a reduction_dimension of -1");
  }
};

// The element that would stand at position n of each row, were it sorted.
class NthElement final : public Op {
 public:
  explicit NthElement(AttrReader& attrs) : reverse_(attrs.get<bool>("reverse", false)) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(OrderableTypes{}, in[0].dtype);
    std::optional<Dims> shape = in[0].shape;
    if (in[0].rank() > 0) shape->pop_back();
    return {in[0].rearranged(shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 1);
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    expect_min_rank(x, 1, "the input");
    expect_rank(call[1], 0, "n");
    const std::int64_t n = to_int(call[1]);
    const std::int64_t columns = x.shape().back();
    FL_CHECK(n >= 0 && n < columns, "expected n in [0, {}), found {}", columns, n);
    const std::int64_t place = reverse_ ? n : columns - 1 - n;
    const Tensor ordered = as_ordered(call.context(), x);
    Tensor& out = call.allocate(0, x.dtype(), x.shape().slice(0, x.rank() - 1));
    RowRanker ranker(ordered, place + 1);
    std::vector<std::int64_t> best(out.size() > 0 ? place + 1 : 0);
    for (std::int64_t row = 0; row < out.size(); ++row) {
      ranker.rank(row, best.data());
      copy_element(x, row * columns + best[place], out, row);
    }
  }

 private:
  bool reverse_;
};

// Whether each row's target is among its k highest predictions. A row that is not finite has none.
class InTopK final : public Op {
 public:
  InTopK(AttrReader& attrs, bool k_is_operand) {
    if (!k_is_operand) k_ = attrs.get<std::int64_t>("k");
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(TypeList<float>{}, in[0].dtype);
    return {Type::vector(DType::kBool, merge(in[0].dim(0), in[1].dim(0)))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (const int i : {0, 1}) map.keep(In(i), 0, Out(), 0);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 2, "the predictions");
    expect_shape(call[1], {call[0].dim(0)}, "the targets");
    const std::int64_t k = k_ ? *k_ : to_int(call[2]);
    const std::int64_t classes = call[0].dim(1);
    const float* row = call[0].data<float>().data();
    bool* out = call.allocate(0, DType::kBool, call[1].shape()).mutable_data<bool>().data();
    for (const std::int64_t target : to_ints(call[1])) {
      bool is_valid = target >= 0 && target < classes;
      std::int64_t better = 0;
      for (std::int64_t c = 0; is_valid && c < classes; ++c) {
        is_valid = std::isfinite(row[c]);
        better += row[c] > row[target] ? 1 : 0;
      }
      *out++ = is_valid && better < k;
      row += classes;
    }
  }

 private:
  std::optional<std::int64_t> k_;
};

const OpFamily kTopKFamily{
    "math",
    {
        define<ApproxTopK>("ApproxTopK"_op, {.operands = {"input"}}),
        define<InTopK, false>("InTopK"_op, {.operands = {"predictions", "targets"}}),
        define<InTopK, true>("InTopKV2"_op, {.operands = {"predictions", "targets", "k"}}),
        define<NthElement>("NthElement"_op, {.operands = {"input", "n"}}),
        define<TopK, false>("TopK"_op, {.operands = {"input"}}),
        define<TopK, true>("TopKV2"_op, {.operands = {"input", "k"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
