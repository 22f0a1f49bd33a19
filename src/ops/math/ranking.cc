#include "kernels/ranking.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "kernels/shortlist.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/math/axis_split.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

// Ops that order the elements along an axis, or search among them.
namespace fuseline::ops {
namespace {

using OrderedTypes = TypeList<float, double, std::int64_t, std::uint64_t>;

// Each is compared as one of the OrderedTypes.
using OrderableTypes = JoinTypes<NumberTypes, TypeList<bool>>;

// The same numbers in one of the OrderedTypes.
Tensor as_ordered(const Context& context, const Tensor& x) {
  expect_supported(OrderableTypes{}, x.dtype());
  const bool is_wide = is_floating(x.dtype()) || x.dtype() == DType::kUInt64;
  return cast(context, x, is_wide ? widened(x.dtype()) : DType::kInt64);
}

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

// The first position of the largest or smallest element. NaN is passed over.
class ArgReduction final : public Op {
 public:
  ArgReduction(AttrReader& attrs, bool largest)
      : largest_(largest), output_type_(attrs.get<DType>("output_type", DType::kInt64)) {
    FL_CHECK(is_integer(output_type_), "expected an integer output_type, found {}", output_type_);
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(OrderableTypes{}, in[0].dtype);
    Type out(output_type_);
    if (in[0].rank() > 0) out.shape = Dims(in[0].rank() - 1);
    if (size_of(output_type_) >= 4) out.range.min = 0;
    if (const std::optional<int> axis = known_axis(in[1].single_int(), in[0].rank())) {
      out.shape = in[0].shape;
      out.shape->erase(out.shape->begin() + *axis);
      const Dim length = in[0].dim(*axis);
      if (length.is_known() && length.value() > 0) out.range.max = length.value() - 1;
    }
    return {out};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.drop(In(0), Out(), in[1].ints());
    map.use(1, AxisMap::Use::kAxes);
  }

  void run(Call& call) const override {
    expect_rank(call[1], 0, "the axis");
    const Tensor x = as_ordered(call.context(), call[0]);
    const int axis = checked_axis(to_int(call[1]), x.rank());
    FL_CHECK(x.dim(axis) > 0, "reduction axis {} is empty in shape {}", axis, x.shape());
    Shape shape = x.shape();
    shape.erase(axis);
    Tensor out = call.context().allocate(DType::kInt64, shape);
    const AxisSplit split = AxisSplit::of(x.shape(), axis);
    if (out.size() > 0) {
      call.threads().parallel_for(
          split.outer, 0.5 * static_cast<double>(split.length * split.inner),
          [&](std::int64_t begin, std::int64_t end) { locate(x, split, begin, end, out); });
    }
    call.output() = cast(call.context(), out, output_type_);
  }

 private:
  // For [begin, end) of the outer axis.
  void locate(const Tensor& x, const AxisSplit& split, std::int64_t begin, std::int64_t end,
              Tensor& out) const {
    const std::span<std::int64_t> positions = out.mutable_data<std::int64_t>();
    const std::int64_t each = split.length * split.inner;
    if (x.dtype() == DType::kFloat32 && split.length <= kernels::kMostRanked) {
      return kernels::locate_extremes(
          largest_ ? kernels::Extreme::kLargest : kernels::Extreme::kSmallest,
          &x.data<float>()[begin * each], end - begin, split.length, split.inner,
          &positions[begin * split.inner]);
    }
    visit(OrderedTypes{}, x.dtype(), [&]<typename T>() {
      for (std::int64_t i = begin * split.inner; i < end * split.inner; ++i) {
        positions[i] = position(&x.data<T>()[i / split.inner * each + i % split.inner], split);
      }
    });
  }

  template <typename T>
  std::int64_t position(const T* x, const AxisSplit& split) const {
    T best = largest_ ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
    std::int64_t found = 0;
    for (std::int64_t k = 0; k < split.length; ++k) {
      const T value = x[k * split.inner];
      if (largest_ ? value > best : value < best) {
        best = value;
        found = k;
      }
    }
    return found;
  }

  bool largest_;
  DType output_type_;
};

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

// Where each value would go in the sorted row beside it: before its equals, or after them.
class SearchSorted final : public Op {
 public:
  SearchSorted(AttrReader& attrs, bool after)
      : after_(after), out_type_(index_dtype(attrs, "out_type")) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(OrderableTypes{}, in[0].dtype);
    Type out(out_type_, Dims{merge(in[1].dim(0), in[0].dim(0)), in[1].dim(1)});
    out.range.min = 0;
    if (in[0].dim(1).is_known()) out.range.max = in[0].dim(1).value();
    return {out};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_leading(In(1), Out(), 2);
    map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 2, "the sorted inputs");
    expect_rank(call[1], 2, "the values");
    expect_shape(call[1], {call[0].dim(0), call[1].dim(1)}, "the values");
    expect_dtype(call[1], call[0].dtype(), "the values");
    const Tensor sorted = as_ordered(call.context(), call[0]);
    const Tensor values = as_ordered(call.context(), call[1]);
    Tensor out = call.context().allocate(DType::kInt64, values.shape());
    const std::int64_t length = sorted.dim(1);
    visit(OrderedTypes{}, sorted.dtype(), [&]<typename T>() {
      for (std::int64_t i = 0; i < values.size(); ++i) {
        const T* row = sorted.data<T>().data() + i / values.dim(1) * length;
        const T value = values.data<T>()[i];
        const T* found = after_ ? std::upper_bound(row, row + length, value)
                                : std::lower_bound(row, row + length, value);
        out.mutable_data<std::int64_t>()[i] = found - row;
      }
    });
    call.output() = cast(call.context(), out, out_type_);
  }

 private:
  bool after_;
  DType out_type_;
};

const OpFamily kRankingFamily{
    "math",
    {
        define<ApproxTopK>("ApproxTopK"_op, {.operands = {"input"}}),
        define<ArgReduction, true>("ArgMax"_op, {.operands = {"input", "dimension"}}),
        define<ArgReduction, false>("ArgMin"_op, {.operands = {"input", "dimension"}}),
        define<InTopK, false>("InTopK"_op, {.operands = {"predictions", "targets"}}),
        define<InTopK, true>("InTopKV2"_op, {.operands = {"predictions", "targets", "k"}}),
        define<SearchSorted, false>("LowerBound"_op, {.operands = {"sorted_inputs", "values"}}),
        define<NthElement>("NthElement"_op, {.operands = {"input", "n"}}),
        define<TopK, false>("TopK"_op, {.operands = {"input"}}),
        define<TopK, true>("TopKV2"_op, {.operands = {"input", "k"}}),
        define<SearchSorted, true>("UpperBound"_op, {.operands = {"sorted_inputs", "values"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
