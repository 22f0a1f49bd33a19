// Ops on the diagonals of matrices. Diagonal 0 is the main one, and those above it are positive.

#include <algorithm>
#include <cstring>

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Diagonals lower to upper of some matrices. Packed, each is a row, from the highest down.
struct Band {
  std::int64_t lower = 0;
  std::int64_t upper = 0;

  // The diagonals that the operand at `index` names, or the main one if there is no such operand.
  static Band read(const Call& call, int index) {
    if (index >= call.size()) return {};
    expect_dtype(call[index], DType::kInt32, "k");
    const Shape k = per_axis_ints(call[index], "k");
    FL_CHECK(call[index].rank() <= 1 && (k.rank() == 1 || (k.rank() == 2 && k[0] <= k[1])),
             "k must be a diagonal, or the lowest and the highest of a band, but is {}",
             call[index]);
    return {k[0], k.back()};
  }

  bool is_single() const { return lower == upper; }
  // The rank of the packed form of matrices of this rank.
  int packed_rank(int rank) const { return is_single() ? rank - 1 : rank; }

  void expect_within(const Shape& matrices) const {
    for (const std::int64_t k : {lower, upper}) {
      FL_CHECK(k == 0 || (-matrices[matrices.rank() - 2] < k && k < matrices.back()),
               "shape {} has no diagonal {}", matrices, k);
    }
  }

  Shape packed_shape(const Shape& matrices) const {
    Shape shape = matrices.slice(0, matrices.rank() - 2);
    if (!is_single()) shape.push_back(upper - lower + 1);
    shape.push_back(length(matrices[matrices.rank() - 2], matrices.back()));
    return shape;
  }

  // Of the longest diagonal.
  std::int64_t length(std::int64_t rows, std::int64_t columns) const {
    return std::min(rows + std::min<std::int64_t>(upper, 0),
                    columns - std::max<std::int64_t>(lower, 0));
  }
};

// Whether the operands from `index` on, if any, say the main diagonal and leave the rest open.
bool is_main_diagonal(const OperandTypes& in, int index) {
  return index >= in.size() || in[index].single_int() == 0;
}

enum class Alignment : std::uint8_t { kLeft, kByAttribute };

class BandOp : public Op {
 public:
  BandOp(AttrReader& attrs, Alignment alignment) {
    if (alignment == Alignment::kLeft) return;
    const auto align = attrs.get<std::string>("align", "RIGHT_LEFT");
    upper_is_right_ = align.starts_with("RIGHT_");
    lower_is_right_ = align.ends_with("_RIGHT");
  }

 protected:
  // Calls body(view of the matrices, view of the packed form) for each diagonal.
  template <typename Body>
  void for_each_diagonal(Band band, const Shape& matrices, const Body& body) const {
    if (matrices.element_count() == 0) return;
    const std::int64_t count = matrices.element_count(0, matrices.rank() - 2);
    const std::int64_t rows = matrices[matrices.rank() - 2];
    const std::int64_t columns = matrices.back();
    const std::int64_t longest = band.length(rows, columns);
    for (std::int64_t k = std::max(band.lower, -rows); k <= std::min(band.upper, columns); ++k) {
      const std::int64_t length = Band{k, k}.length(rows, columns);
      if (length <= 0) continue;
      const bool is_right = (k < 0 || upper_is_right_) && (k > 0 || lower_is_right_);
      body(StridedView{{count, length}, {rows * columns, columns + 1}, k > 0 ? k : -k * columns},
           StridedView{{count, length},
                       {(band.upper - band.lower + 1) * longest, 1},
                       (band.upper - k) * longest + (is_right ? longest - length : 0)});
    }
  }

  void unpack(const Context& context, Band band, const Tensor& packed, Tensor& matrices) const {
    expect_dtype(packed, matrices.dtype(), "diagonal");
    expect_shape(packed, band.packed_shape(matrices.shape()), "diagonal");
    for_each_diagonal(band, matrices.shape(), [&](const StridedView& to, const StridedView& from) {
      write_view(context, read_view(context, packed, from, from.sizes), to, matrices);
    });
  }

  // Filled with the operand at `index`, or with zeros if there is none.
  static Tensor background(const Call& call, int index, const Shape& shape) {
    if (index >= call.size()) return call.context().zeros(call[0].dtype(), shape);
    expect_rank(call[index], 0, "padding_value");
    expect_dtype(call[index], call[0].dtype(), "padding_value");
    return filled(call.context(), shape, call[index]);
  }

 private:
  bool upper_is_right_ = false;
  bool lower_is_right_ = false;
};

// (diagonal), or (diagonal, k, num_rows, num_cols, padding_value).
class MatrixDiag : public BandOp {
 public:
  using BandOp::BandOp;

  Types infer(const OperandTypes& in) const override {
    const bool is_square = in.size() == 1 || (in[2].single_int() == -1 && in[3].single_int() == -1);
    if (in[0].rank() < 1 || !is_main_diagonal(in, 1)) return only(Type(in[0].dtype));
    const Dims matrix = is_square ? Dims(2, in[0].dim(-1)) : Dims(2);
    return only(Type(in[0].dtype, joined(dims_between(in[0], 0, in[0].rank() - 1), matrix)));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), map.type(Out()).rank() - 2);
  }

  void run(Call& call) const override {
    const Tensor& packed = call[0];
    const Band band = Band::read(call, 1);
    expect_min_rank(packed, band.packed_rank(2), "diagonal");
    const std::int64_t least_rows = packed.shape().back() - std::min<std::int64_t>(band.upper, 0);
    const std::int64_t least_columns =
        packed.shape().back() + std::max<std::int64_t>(band.lower, 0);
    std::int64_t rows = call.size() > 1 ? scalar_int(call[2], "num_rows") : -1;
    std::int64_t columns = call.size() > 1 ? scalar_int(call[3], "num_cols") : -1;
    if (rows == -1 && columns == -1) rows = columns = std::max(least_rows, least_columns);
    Shape shape = packed.shape().slice(0, packed.rank() - band.packed_rank(2));
    shape.push_back(rows == -1 ? least_rows : rows);
    shape.push_back(columns == -1 ? least_columns : columns);
    call.output() = background(call, 4, shape);
    unpack(call.context(), band, packed, call.output());
  }
};

// (input), or (input, k, padding_value).
class MatrixDiagPart : public BandOp {
 public:
  using BandOp::BandOp;

  Types infer(const OperandTypes& in) const override {
    if (in[0].rank() < 2 || !is_main_diagonal(in, 1)) return only(Type(in[0].dtype));
    const Dim rows = in[0].dim(-2);
    const Dim columns = in[0].dim(-1);
    Dim length = rows == columns ? rows : Dim();
    if (rows.is_known() && columns.is_known()) length = std::min(rows.value(), columns.value());
    return only(in[0].rearranged(joined(dims_between(in[0], 0, in[0].rank() - 2), {length})));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 2);
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    expect_min_rank(input, 2, "input");
    const Band band = Band::read(call, 1);
    band.expect_within(input.shape());
    call.output() = background(call, 2, band.packed_shape(input.shape()));
    for_each_diagonal(band, input.shape(), [&](const StridedView& from, const StridedView& to) {
      write_view(call.context(), read_view(call.context(), input, from, from.sizes), to,
                 call.output());
    });
  }
};

// (input, diagonal), or (input, diagonal, k).
class MatrixSetDiag : public BandOp {
 public:
  using BandOp::BandOp;

  Types infer(const OperandTypes& in) const override { return only(in[0].layout()); }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (const int i : {0, 1}) map.keep_leading(In(i), Out(), in[0].rank() - 2);
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    expect_min_rank(input, 2, "input");
    const Band band = Band::read(call, 2);
    band.expect_within(input.shape());
    Tensor& result = call.output() = copied(call.context(), input);
    unpack(call.context(), band, call[1], result);
  }
};

// Keeps a band around the main diagonal and zeroes the rest. A negative width keeps a triangle.
class MatrixBandPart : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return only(in[0].layout()); }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 2);
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    expect_min_rank(input, 2, "input");
    const std::int64_t rows = input.dim(input.rank() - 2);
    const std::int64_t columns = input.shape().back();
    const std::int64_t below = scalar_int(call[1], "num_lower");
    const std::int64_t above = scalar_int(call[2], "num_upper");
    FL_CHECK(below <= rows && above <= columns,
             "a band of {} below and {} above is outside shape {}", below, above, input.shape());
    Tensor& result = call.output() = call.context().zeros(input.dtype(), input.shape());
    const std::int64_t item_bytes = element_bytes(input);
    for (std::int64_t line = 0; line * columns < input.size(); ++line) {
      const std::int64_t row = line % rows;
      const std::int64_t first = below < 0 ? 0 : std::max<std::int64_t>(row - below, 0);
      const std::int64_t last = above < 0 ? columns : std::min(row + above + 1, columns);
      if (first >= last) continue;
      const std::int64_t at = (line * columns + first) * item_bytes;
      std::memcpy(result.mutable_bytes() + at, input.bytes() + at, (last - first) * item_bytes);
    }
  }
};

// Diag and DiagPart read a tensor of shape S + S as a square matrix with this diagonal.
StridedView main_diagonal(std::int64_t length) { return {{length}, {length + 1}}; }

class Diag : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    if (!in[0].shape) return only(Type(in[0].dtype));
    return only(Type(in[0].dtype, joined(*in[0].shape, *in[0].shape)));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_min_rank(call[0], 1, "diagonal");
    Shape shape = call[0].shape();
    shape.append(call[0].shape());
    call.output() = call.context().zeros(call[0].dtype(), std::move(shape));
    write_view(call.context(), call[0], main_diagonal(call[0].size()), call.output());
  }
};

class DiagPart : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    if (!in[0].shape) return only(in[0].rearranged(std::nullopt));
    return only(in[0].rearranged(dims_between(in[0], 0, in[0].rank() / 2)));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Shape& shape = call[0].shape();
    const Shape half = shape.slice(0, shape.rank() / 2);
    FL_CHECK(half == shape.slice(half.rank(), shape.rank()),
             "the two halves of the shape must be equal, but it is {}", shape);
    call.output() = read_view(call.context(), call[0], main_diagonal(half.element_count()), half);
  }
};

constexpr OperandSpecs kDiagOperands{"diagonal", "k", "num_rows", "num_cols", "padding_value"};

const OpFamily kDiagonalFamily{
    "array",
    {
        define<MatrixDiag, Alignment::kLeft>("MatrixDiag"_op, {.operands = {"diagonal"}}),
        define<MatrixDiag, Alignment::kLeft>("MatrixDiagV2"_op, {.operands = kDiagOperands}),
        define<MatrixDiag, Alignment::kByAttribute>("MatrixDiagV3"_op, {.operands = kDiagOperands}),
        define<MatrixDiagPart, Alignment::kLeft>("MatrixDiagPart"_op, {.operands = {"input"}}),
        define<MatrixDiagPart, Alignment::kLeft>("MatrixDiagPartV2"_op,
                                                 {.operands = {"input", "k", "padding_value"}}),
        define<MatrixDiagPart, Alignment::kByAttribute>(
            "MatrixDiagPartV3"_op, {.operands = {"input", "k", "padding_value"}}),
        define<MatrixSetDiag, Alignment::kLeft>("MatrixSetDiag"_op,
                                                {.operands = {"input", "diagonal"}}),
        define<MatrixSetDiag, Alignment::kLeft>("MatrixSetDiagV2"_op,
                                                {.operands = {"input", "diagonal", "k"}}),
        define<MatrixSetDiag, Alignment::kByAttribute>("MatrixSetDiagV3"_op,
                                                       {.operands = {"input", "diagonal", "k"}}),
        define<MatrixBandPart>("MatrixBandPart"_op,
                               {.operands = {"input", "num_lower", "num_upper"}}),
        define<Diag>("Diag"_op, {.operands = {"diagonal"}}),
        define<DiagPart>("DiagPart"_op, {.operands = {"input"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
