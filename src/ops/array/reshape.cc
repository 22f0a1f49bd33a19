// Ops that keep a tensor's bytes and change how they are read.

#include "ops/array/reshape.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Whether a size such as 2*batch counts as its factors, or as one symbol.
enum class Products : std::uint8_t { kFactored, kWhole };

// A product of sizes, as a number times more symbols than a Dim holds.
struct Product {
  std::int64_t factor = 1;
  Dims symbols;

  bool multiply(Dim size, Products products) {
    if (size.is_symbolic() && products == Products::kWhole) {
      symbols.push_back(size);
      return true;
    }
    for (const std::int64_t id : size.symbols()) symbols.push_back(Dim::symbol(id));
    return !size.is_unknown() && !__builtin_mul_overflow(factor, size.value(), &factor);
  }
};

// The count of `input` over the product of `sizes`, leaving out axis `open`. Absent unless it is
// sure to divide.
std::optional<Product> quotient(const Dims& input, const Dims& sizes, std::size_t open,
                                Products products = Products::kFactored) {
  Product whole;
  Product rest;
  for (const Dim size : input) {
    if (!whole.multiply(size, products)) return std::nullopt;
  }
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axis != open && !rest.multiply(as_size(sizes[axis]), products)) return std::nullopt;
  }
  if (rest.factor == 0 || whole.factor % rest.factor != 0) return std::nullopt;
  if (whole.factor == 0 && !rest.symbols.empty()) return std::nullopt;
  whole.factor /= rest.factor;
  for (const Dim symbol : rest.symbols) {
    const auto found = std::find(whole.symbols.begin(), whole.symbols.end(), symbol);
    if (found == whole.symbols.end()) return std::nullopt;
    whole.symbols.erase(found);
  }
  return whole;
}

// The size on axis `open` that gives `sizes` as many elements as `input`.
Dim missing_size(const Dims& input, const Dims& sizes, std::size_t open) {
  // Beside a size that may be 0, only -1 is tied to the input: any other number would fit too.
  const bool may_be_empty = std::any_of(sizes.begin(), sizes.end(), std::mem_fn(&Dim::is_symbolic));
  // And an axis of size 0 cancels as a whole, with its other factors.
  const std::optional<Product> left =
      quotient(input, sizes, open, may_be_empty ? Products::kWhole : Products::kFactored);
  if (!left || (may_be_empty && !sizes[open].is(-1))) return {};
  // And there it leaves out the input's own zeros: [0,0] as [0,-1] is [0,1].
  if (may_be_empty && !left->symbols.empty()) return {};
  Dim size = left->factor;
  for (const Dim symbol : left->symbols) size = size * symbol;
  return size;
}

class Reshape : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    std::optional<Dims> sizes = elements_or_unknown(in[1]);
    if (sizes) sizes = infer_reshape(in[0].shape, *sizes);
    return only(reshaped_type(in[0], sizes));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const Dims sizes = elements_or_unknown(in[1]).value_or(Dims());
    map.reshape(sizes);
    map.use(1, AxisMap::Use::kSizes);
    // The others show in the result's shape.
    if (std::ranges::count(sizes, Dim()) > 0) map.read_size(Dim());
  }

  void run(Call& call) const override {
    FL_CHECK(call[1].rank() <= 1, "shape must be a vector, but has shape {}", call[1].shape());
    Shape shape = resolve_reshape(call[0].shape(), per_axis_ints(call[1], "shape"));
    call.output() = call.take(0).reshaped(std::move(shape));
  }
};

class ExpandDims : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    std::optional<Dims> dims = in[0].shape;
    if (!dims) return only(reshaped_type(in[0], dims));
    if (const std::optional<int> axis = known_axis(in[1].single_int(), in[0].rank() + 1)) {
      dims->insert(dims->begin() + *axis, 1);
    } else {
      dims = Dims(dims->size() + 1);
    }
    return only(reshaped_type(in[0], dims));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.drop(Out(), In(0), in[1].ints());
    map.copy(0);
    map.use(1, AxisMap::Use::kAxes);
    map.allow_leading_axes();
  }

  void run(Call& call) const override {
    Shape shape = call[0].shape();
    shape.insert(checked_axis(single_int(call[1], "axis"), shape.rank() + 1), 1);
    call.output() = call.take(0).reshaped(std::move(shape));
  }
};

class Squeeze : public Op {
 public:
  explicit Squeeze(AttrReader& attrs) : axes_(attrs.get<Ints>("squeeze_dims", {})) {}

  Types infer(const OperandTypes& in) const override {
    return only(reshaped_type(in[0], squeezed(in[0])));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.copy(0);
    // With no axes named, a part of size 1 would lose its axis too.
    if (!axes_.empty() && map.type(Out()).shape) map.drop(In(0), Out(), axes_);
  }

  void run(Call& call) const override {
    const Shape& input = call[0].shape();
    for (const std::int64_t axis : axes_) {
      FL_CHECK(input[checked_axis(axis, input.rank())] == 1,
               "cannot squeeze axis {} of shape {}: its size must be 1", axis, input);
    }
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const bool goes = axes_.empty() ? input[axis] == 1 : names_axis(axes_, axis, input.rank());
      if (!goes) shape.push_back(input[axis]);
    }
    call.output() = call.take(0).reshaped(std::move(shape));
  }

 private:
  std::optional<Dims> squeezed(const Type& input) const {
    if (!input.shape) return std::nullopt;
    for (const std::int64_t axis : axes_) {
      if (!known_axis(axis, input.rank())) return std::nullopt;
    }
    Dims dims;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Dim size = input.dim(axis);
      if (axes_.empty() && !size.is_known()) return std::nullopt;
      const bool goes = axes_.empty() ? size.is(1) : names_axis(axes_, axis, input.rank());
      if (!goes) dims.push_back(size);
    }
    return dims;
  }

  Ints axes_;
};

class Bitcast : public Op {
 public:
  explicit Bitcast(AttrReader& attrs) : dtype_(attrs.get<DType>("type")) {}

  Types infer(const OperandTypes& in) const override {
    const auto [from, to] = widths(in[0].dtype);
    std::optional<Dims> dims = in[0].shape;
    if (dims && from > to) dims->push_back(from / to);
    if (dims && from < to && !dims->empty()) dims->pop_back();
    return only(Type(dtype_, dims));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), std::min(in[0].rank(), map.type(Out()).rank()));
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const auto [from, to] = widths(input.dtype());
    Shape shape = input.shape();
    if (from > to) shape.push_back(from / to);
    if (from < to) {
      FL_CHECK(shape.rank() > 0 && shape.back() == to / from,
               "to read {} as {} the last size must be {}, but the shape is {}", input.dtype(),
               dtype_, to / from, shape);
      shape.erase(shape.rank() - 1);
    }
    Tensor& result = call.allocate(0, dtype_, std::move(shape));
    if (input.size() > 0) std::memcpy(result.mutable_bytes(), input.bytes(), input.byte_size());
  }

 private:
  std::pair<std::int64_t, std::int64_t> widths(DType input) const {
    FL_CHECK(is_numeric(input) && is_numeric(dtype_), "only numbers can be bitcast, not {} to {}",
             input, dtype_);
    return {size_of(input), size_of(dtype_)};
  }

  DType dtype_;
};

const OpFamily kReshapeFamily{
    "array",
    {
        define<Reshape>("Reshape"_op, {.operands = {"tensor", {"shape", Needs::kAtMostVector}}}),
        define<ExpandDims>("ExpandDims"_op, {.operands = {"input", "dim"}}),
        define<Squeeze>("Squeeze"_op, {.operands = {"input"}}),
        define<Bitcast>("Bitcast"_op, {.operands = {"input"}}),
    }};

}  // namespace

Shape resolve_reshape(const Shape& input, Shape sizes) {
  int open = -1;
  bool has_zero = false;
  std::int64_t product = 1;  // Of the sizes above 0.
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    const std::int64_t size = sizes[axis];
    FL_CHECK(size >= -1, "sizes must not be below -1, but the shape is {}", sizes);
    FL_CHECK(size != -1 || open < 0, "only one size may be -1, but the shape is {}", sizes);
    if (size == -1) open = axis;
    has_zero |= size == 0;
    if (size > 0) product = checked_product(product, size);
  }
  const std::int64_t count = input.element_count();
  std::int64_t missing = 1;
  if (open >= 0) {
    // Zeros on both sides cancel, so that [0,4] as [0,-1] is [0,4].
    std::int64_t whole = has_zero ? 1 : count;
    if (has_zero) {
      for (const std::int64_t size : input) whole = checked_product(whole, size == 0 ? 1 : size);
    }
    missing = whole / product;
  }
  FL_CHECK((has_zero ? 0 : product * missing) == count,
           "cannot reshape {}, which has {} elements, to {}", input, count, sizes);
  if (open >= 0) sizes[open] = missing;
  return sizes;
}

Dims infer_reshape(const std::optional<Dims>& input, Dims sizes) {
  const auto is_open = [](Dim size) { return as_size(size).is_unknown(); };
  if (input && std::count_if(sizes.begin(), sizes.end(), is_open) == 1) {
    const auto open = std::find_if(sizes.begin(), sizes.end(), is_open);
    *open = missing_size(*input, sizes, open - sizes.begin());
  }
  std::transform(sizes.begin(), sizes.end(), sizes.begin(), as_size);
  return sizes;
}

bool reshape_always_fits(const std::optional<Dims>& input, const Dims& sizes) {
  const std::size_t open = std::find(sizes.begin(), sizes.end(), Dim(-1)) - sizes.begin();
  // Any tensor can be read as a vector.
  const std::optional<Product> left = quotient(input.value_or(Dims{Dim::symbol(-1)}), sizes, open);
  return left && (open < sizes.size() || (left->factor == 1 && left->symbols.empty()));
}

Type reshaped_type(const Type& input, std::optional<Dims> shape) {
  Type result = input.rearranged(std::move(shape));
  if (input.elements && result.element_count().is(std::ssize(*input.elements))) {
    result.elements = input.elements;
  }
  return result;
}

}  // namespace fuseline::ops
