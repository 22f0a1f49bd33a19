#include "ops/array/slice.h"

#include <algorithm>
#include <bit>

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// The attributes of StridedSlice. Bit i of each is about entry i of begin, end and strides.
class SliceMasks {
 public:
  static constexpr int kMostEntries = 31;

  explicit SliceMasks(AttrReader& attrs)
      : begin_(attrs.get<std::int64_t>("begin_mask", 0)),
        end_(attrs.get<std::int64_t>("end_mask", 0)),
        ellipsis_(attrs.get<std::int64_t>("ellipsis_mask", 0)),
        new_axis_(attrs.get<std::int64_t>("new_axis_mask", 0) & ~ellipsis_),
        shrink_(attrs.get<std::int64_t>("shrink_axis_mask", 0)) {
    FL_CHECK(std::popcount(ellipsis_) <= 1, "a slice may have only one ellipsis");
  }

  bool omits_begin(int entry) const { return has(begin_, entry); }
  bool omits_end(int entry) const { return has(end_, entry); }
  bool is_index(int entry) const { return has(shrink_, entry); }

  // How many axes of the input these entries name.
  int named_axes(int entries) const {
    return entries - std::popcount((ellipsis_ | new_axis_) & ((std::uint64_t{1} << entries) - 1));
  }

  // In the order of the result: on_axis(axis, entry), where entry is -1 for an axis that none
  // names, and on_new_axis().
  template <typename OnAxis, typename OnNewAxis>
  void walk(int entries, int rank, const OnAxis& on_axis, const OnNewAxis& on_new_axis) const {
    int axis = 0;
    for (int entry = 0; entry < entries; ++entry) {
      if (has(ellipsis_, entry)) {
        for (int left = rank - named_axes(entries); left > 0; --left) on_axis(axis++, -1);
      } else if (has(new_axis_, entry)) {
        on_new_axis();
      } else {
        on_axis(axis++, entry);
      }
    }
    while (axis < rank) on_axis(axis++, -1);
  }

 private:
  static bool has(std::uint64_t mask, int entry) { return ((mask >> entry) & 1U) != 0; }

  std::uint64_t begin_;
  std::uint64_t end_;
  std::uint64_t ellipsis_;
  std::uint64_t new_axis_;
  std::uint64_t shrink_;
};

struct Run {
  std::int64_t begin;
  std::int64_t count;
};

// Python's begin:end:step on an axis of this size.
Run clamped_run(std::int64_t size, std::optional<std::int64_t> begin,
                std::optional<std::int64_t> end, std::int64_t step) {
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = step > 0 ? size : size - 1;
  const auto place = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const std::int64_t first = begin ? place(*begin) : (step > 0 ? low : high);
  const std::int64_t stop = end ? place(*end) : (step > 0 ? high : low);
  if (step > 0 ? stop <= first : stop >= first) return {0, 0};
  return {first, step == 1 ? stop - first : (stop - first + (step > 0 ? -1 : 1)) / step + 1};
}

// The same at load.
AxisSlice resolve_run(Dim size, std::optional<Dim> begin, std::optional<Dim> end, Dim step) {
  AxisSlice slice{.begin = begin.value_or(Dim()), .step = step};
  if (!step.is_known()) return slice;
  const auto is_settled = [](std::optional<Dim> bound) { return !bound || bound->is_known(); };
  const auto value = [](std::optional<Dim> bound) {
    return bound ? std::optional(bound->value()) : std::nullopt;
  };
  if (size.is_known() && is_settled(begin) && is_settled(end)) {
    const Run run = clamped_run(size.value(), value(begin), value(end), step.value());
    slice.begin = run.begin;
    slice.count = run.count;
    slice.is_whole = run.count == size.value() && (step.is(1) || run.count <= 1);
    slice.is_reversed = run.count == size.value() && !slice.is_whole;
    return slice;
  }
  if (!begin) slice.begin = step.value() > 0 ? 0 : -1;
  slice.is_whole = step.is(1) && slice.begin.is(0) && (!end || provably_equal(*end, size));
  slice.is_reversed = step.is(-1) && slice.begin.is(-1) && !end;
  if (slice.is_whole || slice.is_reversed) slice.count = size;
  if (size.is_known() && slice.begin.is_known() && slice.begin.value() < 0) {
    slice.begin = as_size(slice.begin.value() + size.value());
  }
  return slice;
}

std::optional<AxisSlice> resolve_index(Dim size, Dim index) {
  if (size.is_known() && index.is_known()) {
    if (index.value() < -size.value() || index.value() >= size.value()) return std::nullopt;
    if (index.value() < 0) index = index.value() + size.value();
  }
  return AxisSlice{.begin = index, .count = 1, .is_dropped = true};
}

std::optional<ResolvedSlice> resolve(const SliceMasks& masks, const Type& input, const Type& begin,
                                     const Type& end, const Type& strides) {
  const std::optional<Dims> begins = elements_or_unknown(begin);
  const std::optional<Dims> ends = elements_or_unknown(end);
  const std::optional<Dims> steps = elements_or_unknown(strides);
  if (!input.shape || !begins || !ends || !steps) return std::nullopt;
  if (begin.rank() != 1 || end.rank() != 1 || strides.rank() != 1) return std::nullopt;
  const int entries = static_cast<int>(begins->size());
  if (std::ssize(*ends) != entries || std::ssize(*steps) != entries) return std::nullopt;
  if (masks.named_axes(entries) > input.rank()) return std::nullopt;

  ResolvedSlice result;
  bool is_refused = false;
  const auto resolve_entry = [&](Dim size, int entry) -> std::optional<AxisSlice> {
    if (entry < 0) return AxisSlice{.count = size, .is_whole = true};
    const Dim step = (*steps)[entry];
    if (step.is(0)) return std::nullopt;
    if (masks.is_index(entry)) {
      if (step.is_known() && step.value() < 0) return std::nullopt;
      return resolve_index(size, (*begins)[entry]);
    }
    return resolve_run(size,
                       masks.omits_begin(entry) ? std::nullopt : std::optional((*begins)[entry]),
                       masks.omits_end(entry) ? std::nullopt : std::optional((*ends)[entry]), step);
  };
  masks.walk(
      entries, input.rank(),
      [&](int axis, int entry) {
        const std::optional<AxisSlice> slice = resolve_entry(input.dim(axis), entry);
        is_refused |= !slice;
        if (!slice) return;
        result.axes.emplace_back(*slice).entry = entry;
        if (!slice->is_dropped) result.shape.push_back(slice->count);
      },
      [&] {
        result.new_axes.push_back(static_cast<int>(result.shape.size()));
        result.shape.emplace_back(1);
      });
  if (is_refused) return std::nullopt;
  return result;
}

Type sliced_type(const Type& input, const std::optional<ResolvedSlice>& slice) {
  return input.rearranged(slice ? std::optional(slice->shape) : std::nullopt);
}

void keep_whole_axes(const std::optional<ResolvedSlice>& slice, AxisMap& map) {
  map.copy(0);
  if (!slice) return;
  for (int i = 1; i < map.operand_count(); ++i) map.use(i, AxisMap::Use::kSizes);
  int next = 0;
  for (int axis = 0; axis < std::ssize(slice->axes); ++axis) {
    const AxisSlice& taken = slice->axes[axis];
    while (std::ranges::count(slice->new_axes, next) > 0) ++next;
    if (taken.is_whole) map.keep(In(0), axis, Out(), next);
    for (int i = 1; i < map.operand_count() && !taken.is_whole; ++i) map.read_size(i, taken.entry);
    if (!taken.is_dropped) ++next;
  }
}

// Where the slice of (input, begin, end, strides) lies in the input, and its shape.
std::pair<StridedView, Shape> locate(const SliceMasks& masks, const Call& call) {
  const Tensor& input = call[0];
  expect_rank(call[1], 1, "begin");
  expect_shape(call[2], call[1].shape(), "end");
  expect_shape(call[3], call[1].shape(), "strides");
  const Shape begins = per_axis_ints(call[1], "begin");
  const Shape ends = per_axis_ints(call[2], "end");
  const Shape steps = per_axis_ints(call[3], "strides");
  const int entries = begins.rank();
  FL_CHECK(entries <= SliceMasks::kMostEntries, "a slice has at most {} entries, but found {}",
           SliceMasks::kMostEntries, entries);
  FL_CHECK(masks.named_axes(entries) <= input.rank(), "cannot index {} axes of shape {}",
           masks.named_axes(entries), input.shape());

  StridedView view = StridedView::of(input.shape());
  Shape shape;
  const auto on_axis = [&](int axis, int entry) {
    const std::int64_t size = input.dim(axis);
    if (entry < 0) return shape.push_back(size);
    const std::int64_t begin = begins[entry];
    const std::int64_t step = steps[entry];
    FL_CHECK(step != 0, "strides must not be 0, but are {}", steps);
    if (masks.is_index(entry)) {
      FL_CHECK(step > 0, "the stride of a single index must be positive, but is {}", step);
      FL_CHECK(begin >= -size && begin < size, "index {} is outside axis {} of shape {}", begin,
               axis, input.shape());
      return view.narrow(axis, begin < 0 ? begin + size : begin, 1);
    }
    const Run run =
        clamped_run(size, masks.omits_begin(entry) ? std::nullopt : std::optional(begin),
                    masks.omits_end(entry) ? std::nullopt : std::optional(ends[entry]), step);
    view.narrow(axis, run.begin, run.count, step);
    shape.push_back(run.count);
  };
  masks.walk(entries, input.rank(), on_axis, [&] { shape.push_back(1); });
  return {std::move(view), std::move(shape)};
}

class StridedSlice : public Op {
 public:
  explicit StridedSlice(AttrReader& attrs) : masks_(attrs) {}

  Types infer(const OperandTypes& in) const override {
    const Type result = sliced_type(in[0], resolve(masks_, in[0], in[1], in[2], in[3]));
    return trace_elements(*this, in, 0, 1, only(result));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    keep_whole_axes(resolve(masks_, in[0], in[1], in[2], in[3]), map);
  }

  void run(Call& call) const override {
    auto [view, shape] = locate(masks_, call);
    call.output() = read_view(call.context(), call[0], view, std::move(shape));
  }

 private:
  SliceMasks masks_;
};

// A copy of the input, in which the slice holds the last operand.
class StridedSliceUpdate : public Op {
 public:
  explicit StridedSliceUpdate(AttrReader& attrs) : masks_(attrs) {}

  Types infer(const OperandTypes& in) const override { return only(in[0].layout()); }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Tensor& input = call[0];
    expect_dtype(call[4], input.dtype(), "value");
    const auto [view, shape] = locate(masks_, call);
    Tensor& result = call.output() = copied(call.context(), input);
    if (shape.element_count() == 0) return;
    write_view(call.context(), broadcast_to(call.context(), call[4], shape), view, result);
  }

 private:
  SliceMasks masks_;
};

class Slice : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    const Type result = sliced_type(in[0], resolve_slice(in[0], in[1], in[2]));
    return trace_elements(*this, in, 0, 1, only(result));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const std::optional<ResolvedSlice> slice = resolve_slice(in[0], in[1], in[2]);
    keep_whole_axes(slice, map);
    for (int axis = 0; slice && axis < std::ssize(slice->axes); ++axis) {
      const bool is_spelled =
          slice->axes[axis].is_whole && !(*elements_or_unknown(in[2]))[axis].is(-1);
      if (is_spelled) map.read_size(2, axis, map.label(Out(), axis));
    }
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const Shape begins = per_axis_ints(call[1], input.rank(), "begin");
    const Shape sizes = per_axis_ints(call[2], input.rank(), "size");
    StridedView view = StridedView::of(input.shape());
    for (int axis = 0; axis < input.rank(); ++axis) {
      const std::int64_t room = input.dim(axis) - begins[axis];
      const std::int64_t count = sizes[axis] == -1 ? room : sizes[axis];
      FL_CHECK(begins[axis] >= 0 && count >= 0 && count <= room,
               "a slice of size {} from {} is outside shape {}", sizes, begins, input.shape());
      view.narrow(axis, begins[axis], count);
    }
    call.output() = read_view(call.context(), input, view, view.sizes);
  }
};

const OpFamily kSliceFamily{
    "array",
    {
        define<Slice>(
            "Slice"_op,
            {.operands = {"input", {"begin", Needs::kOnePerAxis}, {"size", Needs::kOnePerAxis}}}),
        define<StridedSlice>("StridedSlice"_op, {.operands = {"input",
                                                              {"begin", Needs::kVector},
                                                              {"end", Needs::kVector},
                                                              {"strides", Needs::kVector}}}),
        define<StridedSliceUpdate>("TensorStridedSliceUpdate"_op,
                                   {.operands = {"input", "begin", "end", "strides", "value"}}),
    }};

}  // namespace

std::optional<int> ResolvedSlice::only_axis() const {
  const auto is_cut = [](const AxisSlice& axis) { return !axis.is_whole; };
  if (!new_axes.empty() || std::count_if(axes.begin(), axes.end(), is_cut) != 1)
    return std::nullopt;
  return static_cast<int>(std::find_if(axes.begin(), axes.end(), is_cut) - axes.begin());
}

std::optional<ResolvedSlice> resolve_strided_slice(const Attrs& attrs, const Type& input,
                                                   const Type& begin, const Type& end,
                                                   const Type& strides) {
  AttrReader reader(attrs);
  return resolve(SliceMasks(reader), input, begin, end, strides);
}

std::optional<ResolvedSlice> resolve_slice(const Type& input, const Type& begin, const Type& size) {
  const Dim rank = merge(input.shape ? Dim(input.rank()) : Dim(), merge(begin.dim(0), size.dim(0)));
  if (!rank.is_known() || (!input.shape && rank.value() > Type::kMostElements)) return std::nullopt;
  const Dims begins = elements_or_unknown(begin).value_or(Dims(rank.value()));
  const Dims sizes = elements_or_unknown(size).value_or(Dims(rank.value()));
  if (!rank.is(std::ssize(begins)) || !rank.is(std::ssize(sizes))) return std::nullopt;

  ResolvedSlice result;
  for (int axis = 0; axis < rank.value(); ++axis) {
    const Dim whole = input.dim(axis);
    const Dim first = begins[axis];
    Dim count = sizes[axis];
    if (count.is(-1)) count = whole + (first.is_known() ? Dim(-first.value()) : Dim());
    if (first != as_size(first) || count != as_size(count)) return std::nullopt;
    const bool is_whole = first.is(0) && (sizes[axis].is(-1) || provably_equal(count, whole));
    result.axes.push_back({.begin = first, .count = count, .is_whole = is_whole, .entry = axis});
    result.shape.push_back(count);
  }
  return result;
}

}  // namespace fuseline::ops
