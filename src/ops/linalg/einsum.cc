#include <algorithm>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/linalg/batched_product.h"
#include "ops/linalg/einsum_equation.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

bool has(const Labels& labels, int label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

// The distinct labels that pass the test, in order.
template <typename Test>
Labels select(const Labels& labels, const Test& test) {
  Labels selected;
  for (const int label : labels) {
    if (test(label) && !has(selected, label)) selected.push_back(label);
  }
  return selected;
}

Labels distinct_labels(const Labels& labels) {
  return select(labels, [](int /*label*/) { return true; });
}

Labels operator+(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A view with one axis for each label of `order`. A repeated label walks its diagonal.
StridedView view_in_order(const Shape& shape, const Labels& labels, const Labels& order) {
  const StridedView whole = StridedView::of(shape);
  StridedView view;
  for (const int label : order) {
    std::int64_t size = 1;
    std::int64_t stride = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (labels[axis] != label) continue;
      size = shape[axis];
      stride += whole.strides[axis];
    }
    view.sizes.push_back(size);
    view.strides.push_back(stride);
  }
  return view;
}

struct Labelled {
  Tensor tensor;
  Labels labels;

  Shape sizes(const Labels& of) const { return view_in_order(tensor.shape(), labels, of).sizes; }

  // A stack of matrices, whose rows and columns each run over several labels.
  Tensor matrices(const Context& context, const Labels& batch, const Labels& rows,
                  const Labels& columns) const {
    Shape shape = sizes(batch);
    shape.push_back(sizes(rows).element_count());
    shape.push_back(sizes(columns).element_count());
    return read_view(context, tensor, view_in_order(tensor.shape(), labels, batch + rows + columns),
                     shape);
  }

  // The same matrices where they lie, if strides can say so.
  std::optional<MatrixStack> stack(const Labels& batch, const Labels& rows,
                                   const Labels& columns) const {
    return MatrixStack::of(view_in_order(tensor.shape(), labels, batch + rows + columns),
                           std::ssize(batch), std::ssize(rows));
  }

  // In place if possible, and else in `copy`.
  Matrices operand(const Context& context, const Labels& batch, const Labels& rows,
                   const Labels& columns, Tensor& copy) const {
    if (const std::optional<MatrixStack> in_place = stack(batch, rows, columns)) {
      return {tensor, *in_place};
    }
    copy = matrices(context, batch, rows, columns);
    return {copy, MatrixStack::on_last_axes(copy.shape())};
  }
};

// Sums over the labels that are not `needed`, as a product with ones.
Labelled summed(const Context& context, const Labelled& operand, const Labels& needed) {
  const Labels dropped = select(operand.labels, [&](int label) { return !has(needed, label); });
  if (dropped.empty()) return operand;
  const Labels kept = select(operand.labels, [&](int label) { return has(needed, label); });
  const Tensor matrix = operand.matrices(context, {}, kept, dropped);
  const double one = 1;
  const Tensor ones =
      filled(context, {matrix.dim(1), 1}, from_doubles(matrix.dtype(), {}, {&one, 1}));
  return {batched_product(context, matrix, ones).reshaped(operand.sizes(kept)), kept};
}

// Two operands' labels, by their part in a batched product.
struct Contraction {
  Contraction(const Labels& a, const Labels& b, const Labels& result)
      : batch(select(b, [&](int label) { return has(a, label) && has(result, label); })),
        rows(select(a, [&](int label) { return !has(b, label); })),
        depth(select(b, [&](int label) { return has(a, label) && !has(result, label); })),
        columns(select(b, [&](int label) { return !has(a, label); })) {}

  // These follow b's order where they can, since b is usually the weights.
  Labels batch;
  Labels rows;
  Labels depth;
  Labels columns;
};

// A label that is repeated in `order` spreads over a diagonal.
Tensor arranged(const Context& context, const Labelled& source, const Labels& order) {
  const Labels distinct = distinct_labels(order);
  const Tensor values = source.matrices(context, {}, {}, distinct);
  if (distinct.size() == order.size()) return values.reshaped(source.sizes(order));
  Tensor result = context.zeros(values.dtype(), source.sizes(order));
  write_view(context, values, view_in_order(result.shape(), order, distinct), result);
  return result;
}

class Einsum final : public Op {
 public:
  explicit Einsum(AttrReader& attrs) : equation_(attrs.get<std::string>("equation")) {}

  Types infer(const OperandTypes& in) const override {
    const DType dtype = in[0].dtype;
    if (!is_numeric(dtype)) refuse_unsupported(dtype);
    const auto axes = label_axes(in);
    if (!axes) return {Type(dtype)};
    Dims shape;
    for (const int label : axes->result) {
      Dim size = is_broadcast_label(label) ? Dim(1) : Dim();
      for (int i = 0; i < in.size(); ++i) {
        for (int axis = 0; axis < std::ssize(axes->operands[i]); ++axis) {
          if (axes->operands[i][axis] != label) continue;
          const Dim other = in[i].dim(axis);
          size = is_broadcast_label(label) ? broadcast(Dims{size}, Dims{other})->front()
                                           : merge(size, other);
        }
      }
      shape.push_back(size);
    }
    return {Type(dtype, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const auto axes = label_axes(in);
    for (int to = 0; axes && to < std::ssize(axes->result); ++to) {
      const int label = axes->result[to];
      const auto has_diagonal = [label](const Labels& term) {
        return std::ranges::count(term, label) > 1;
      };
      if (has_diagonal(axes->result) || std::ranges::any_of(axes->operands, has_diagonal)) continue;
      for (int i = 0; i < in.size(); ++i) {
        const Labels& term = axes->operands[i];
        if (!has(term, label)) continue;
        map.mark(In(i), {.label = map.label(Out(), to),
                         .axis = static_cast<int>(std::ranges::find(term, label) - term.begin()),
                         .broadcasts = is_broadcast_label(label)});
      }
    }
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    const auto axes = label_axes(in);
    if (!axes || in.size() != 2 || !in[1].constant.defined()) return;
    const Labelled b{in[1].constant, axes->operands[1]};
    const Contraction parts(axes->operands[0], b.labels, axes->result);
    // Not if the product sees only a sum or a diagonal of b.
    const auto is_summed = [&](int label) { return !has(axes->operands[0] + axes->result, label); };
    if (std::ranges::any_of(b.labels, is_summed) || distinct_labels(b.labels) != b.labels) return;
    if (const std::optional<MatrixStack> stack = b.stack(parts.batch, parts.depth, parts.columns)) {
      b_.narrow_or_lower(in, 1, *stack, packer);
    }
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const auto axes = label_axes(call);
    FL_CHECK(axes.has_value(), "the equation '{}' does not fit operands of shapes {}",
             equation_.text(), shapes_of(call));
    check_sizes(call, *axes);
    const Labelled a{call[0], axes->operands[0]};
    if (call.size() == 1) {
      call.output() = arranged(context, summed(context, a, axes->result), axes->result);
      return;
    }
    const Labelled b{call[1], axes->operands[1]};
    const Labelled product = contracted(context, summed(context, a, axes->result + b.labels),
                                        summed(context, b, axes->result + a.labels), axes->result);
    call.output() = arranged(context, product, axes->result);
  }

 private:
  std::optional<EinsumEquation::Axes> label_axes(const auto& operands) const {
    std::vector<int> ranks(operands.size());
    for (int i = 0; i < operands.size(); ++i) ranks[i] = operands[i].rank();
    return equation_.label_axes(ranks);
  }

  static std::string shapes_of(const Call& call) {
    std::string text = to_string(call[0].shape());
    for (int i = 1; i < call.size(); ++i) text += " and " + to_string(call[i].shape());
    return text;
  }

  void check_sizes(const Call& call, const EinsumEquation::Axes& axes) const {
    Labels labels;
    Shape sizes;
    for (int i = 0; i < call.size(); ++i) {
      labels = labels + axes.operands[i];
      sizes.append(call[i].shape());
    }
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      const auto first = std::find(labels.begin(), labels.end(), labels[axis]) - labels.begin();
      FL_CHECK(is_broadcast_label(labels[axis]) || sizes[axis] == sizes[first],
               "in '{}', axis '{}' has sizes {} and {}, with operands of shapes {}",
               equation_.text(), static_cast<char>(labels[axis]), sizes[first], sizes[axis],
               shapes_of(call));
    }
  }

  Labelled contracted(const Context& context, const Labelled& a, const Labelled& b,
                      const Labels& result) const {
    const Contraction parts(a.labels, b.labels, result);
    Tensor a_copy;
    Tensor b_copy;
    const Matrices left = a.operand(context, parts.batch, parts.rows, parts.depth, a_copy);
    const Matrices right = b.operand(context, parts.batch, parts.depth, parts.columns, b_copy);
    Shape shape = broadcast_batch(left, right);
    shape.append(a.sizes(parts.rows));
    shape.append(b.sizes(parts.columns));
    Labelled product{context.allocate(a.tensor.dtype(), shape),
                     parts.batch + parts.rows + parts.columns};
    // In the result's own order, if strides can say where that puts each matrix.
    const Labels order = distinct_labels(result);
    Labelled in_order{product.tensor.reshaped(product.sizes(order)), order};
    if (in_order.stack(parts.batch, parts.rows, parts.columns)) product = std::move(in_order);
    multiply_stacks(context, left, right, b_,
                    *product.stack(parts.batch, parts.rows, parts.columns), product.tensor);
    return product;
  }

  EinsumEquation equation_;
  ProductOperand b_;
};

const OpFamily kEinsumFamily{"linear algebra",
                             {define<Einsum>("Einsum"_op, {.operands = {variadic("inputs")}})}};

}  // namespace
}  // namespace fuseline::ops
