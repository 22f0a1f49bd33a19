#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/inference.h"
#include "ops/registry.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

using Parts = std::vector<std::string_view>;

// Joins its operands element by element. Each is a scalar or has the shape of the result.
class StringJoin final : public Op {
 public:
  explicit StringJoin(AttrReader& attrs) : separator_(attrs.get<std::string>("separator", "")) {}

  Types infer(const OperandTypes& in) const override {
    Type result = Type::scalar(DType::kString);
    for (int i = 0; i < in.size(); ++i) {
      if (in[i].rank() > 0) return {Type(DType::kString, in[i].shape)};
      if (in[i].rank() < 0) result.shape.reset();
    }
    return {result};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override { map.elementwise(); }

  void run(Call& call) const override {
    Shape shape;
    for (int i = 0; i < call.size(); ++i) {
      expect_dtype(call[i], DType::kString, "inputs");
      if (call[i].rank() == 0) continue;
      if (shape.rank() == 0) shape = call[i].shape();
      expect_shape(call[i], shape, "each input that is not a scalar");
    }
    const auto out = call.allocate(0, DType::kString, shape).mutable_data<std::string_view>();
    Parts parts(call.size());
    DeadlineChecker deadline(call.context());
    for (std::size_t position = 0; position < out.size(); ++position) {
      for (int i = 0; i < call.size(); ++i) {
        parts[i] = call[i].data<std::string_view>()[call[i].rank() == 0 ? 0 : position];
      }
      out[position] = join_text(parts, separator_, call.context(), deadline);
    }
  }

 private:
  std::string separator_;
};

// The flat position of each combination of indices along `axes`, of which the last varies fastest.
std::vector<std::int64_t> offsets_along(const Shape& shape, const std::vector<int>& axes) {
  std::vector<std::int64_t> offsets{0};
  for (const int axis : axes) {
    const std::int64_t stride = shape.element_count(axis + 1, shape.rank());
    std::vector<std::int64_t> finer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * stride);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

// Joins along the first of its axes, then along the second, and so on.
class ReduceJoin final : public Op {
 public:
  explicit ReduceJoin(AttrReader& attrs)
      : keep_dims_(attrs.get<bool>("keep_dims", false)),
        separator_(attrs.get<std::string>("separator", "")) {}

  Types infer(const OperandTypes& in) const override {
    const auto axes = in[1].ints();
    if (!axes || !in[0].shape) return {Type(DType::kString)};
    Dims shape;
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      const bool is_joined = names_axis(*axes, axis, in[0].rank());
      if (!is_joined || keep_dims_) shape.push_back(is_joined ? Dim(1) : in[0].dim(axis));
    }
    return {Type(DType::kString, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const std::optional<Ints> axes = in[1].ints();
    keep_dims_ ? map.keep_all_but(In(0), Out(), axes) : map.drop(In(0), Out(), axes);
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const auto texts = strings_of(input, "inputs");
    std::vector<int> joined;
    const auto is_joined = [&](int axis) {
      return std::count(joined.begin(), joined.end(), axis) > 0;
    };
    for (const std::int64_t given : to_ints(call[1])) {
      const int axis = checked_axis(given, input.rank());
      FL_CHECK(!is_joined(axis), "axis {} is named twice", axis);
      joined.insert(joined.begin(), axis);
    }
    std::vector<int> kept;
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (!is_joined(axis)) kept.push_back(axis);
      if (!is_joined(axis) || keep_dims_) shape.push_back(is_joined(axis) ? 1 : input.dim(axis));
    }
    call.output() = call.context().zeros(DType::kString, shape);
    if (texts.empty()) return;

    std::string_view* out = call.output().mutable_data<std::string_view>().data();
    const std::vector<std::int64_t> part_offsets = offsets_along(input.shape(), joined);
    Parts parts(part_offsets.size());
    DeadlineChecker deadline(call.context());
    for (const std::int64_t first : offsets_along(input.shape(), kept)) {
      for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = texts[first + part_offsets[i]];
      *out++ = join_text(parts, separator_, call.context(), deadline);
    }
  }

 private:
  bool keep_dims_;
  std::string separator_;
};

// A separator follows only text, so the empty strings that start a segment leave none.
class UnsortedSegmentJoin final : public Op {
 public:
  explicit UnsortedSegmentJoin(AttrReader& attrs)
      : separator_(attrs.get<std::string>("separator", "")) {}

  Types infer(const OperandTypes& in) const override {
    if (in[1].rank() < 0 || in[0].rank() < in[1].rank()) return {Type(DType::kString)};
    Dims shape{single_size(in[2])};
    shape.insert(shape.end(), in[0].shape->begin() + in[1].rank(), in[0].shape->end());
    return {Type(DType::kString, shape)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const auto texts = strings_of(input, "inputs");
    const int id_rank = call[1].rank();
    expect_min_rank(input, id_rank, "inputs");
    expect_shape(call[1], input.shape().slice(0, id_rank), "segment_ids");
    const std::int64_t segments = to_int(call[2]);
    FL_CHECK(segments >= 0, "expected num_segments of at least 0, found {}", segments);
    Shape shape = input.shape().slice(id_rank, input.rank());
    const std::int64_t width = shape.element_count();
    shape.insert(0, segments);
    call.output() = call.context().zeros(DType::kString, shape);
    const auto out = call.output().mutable_data<std::string_view>();

    DeadlineChecker deadline(call.context());
    std::vector<std::pair<std::int64_t, std::int64_t>> rows;  // Segment, then row.
    for (const std::int64_t id : to_ints(call[1])) {
      FL_CHECK(id >= 0 && id < segments, "segment id {} is outside [0, {})", id, segments);
      deadline.step();
      rows.emplace_back(id, rows.size());
    }
    const auto precedes = [&](const auto& a, const auto& b) {
      deadline.step();
      return a < b;
    };
    if (!std::is_sorted(rows.begin(), rows.end())) std::sort(rows.begin(), rows.end(), precedes);
    Parts parts;
    for (std::size_t first = 0, end = 0; first < rows.size(); first = end) {
      while (end < rows.size() && rows[end].first == rows[first].first) ++end;
      for (std::int64_t column = 0; column < width; ++column) {
        parts.clear();
        for (std::size_t i = first; i < end; ++i) {
          deadline.step();
          const std::string_view part = texts[rows[i].second * width + column];
          if (!part.empty() || !parts.empty()) parts.push_back(part);
        }
        out[rows[first].first * width + column] =
            join_text(parts, separator_, call.context(), deadline);
      }
    }
  }

 private:
  std::string separator_;
};

const OpFamily kJoinFamily{
    "strings",
    {define<StringJoin>("StringJoin"_op, {.operands = {variadic("inputs")}}),
     define<ReduceJoin>("ReduceJoin"_op, {.operands = {"inputs", "reduction_indices"}}),
     define<UnsortedSegmentJoin>("UnsortedSegmentJoin"_op,
                                 {.operands = {"inputs", "segment_ids", "num_segments"}})}};

}  // namespace
}  // namespace fuseline::ops
