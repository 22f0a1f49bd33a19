#include "passes/rnn/affine.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "passes/loops/columns.h"
#include "passes/loops/fills.h"

namespace fuseline::passes {
namespace {

using Factors = Affine::Factors;

// A gate has a dozen parts. A graph that shares subexpressions could have exponentially many.
constexpr int kMostVisits = 128;

// Some columns of a constant that is the same in every row of a matrix of this width.
std::optional<Factors> row_constant(const ir::Value* value, std::int64_t width, std::int64_t first,
                                    std::size_t count) {
  const Tensor* constant = value->constant();
  if (constant == nullptr || constant->dtype() != DType::kFloat32 || constant->rank() > 2) {
    return std::nullopt;
  }
  const std::span<const float> row = constant->data<float>();
  if (constant->size() == 1) return Factors(count, row[0]);
  if (constant->size() != width || constant->shape().back() != width) return std::nullopt;
  return Factors(row.begin() + first, row.begin() + first + static_cast<std::int64_t>(count));
}

Factors negated(Factors factors) {
  for (double& factor : factors) factor = -factor;
  return factors;
}

class Expander {
 public:
  Expander(Affine& sum, const ir::Value* atom) : sum_(sum), atom_(atom) {}

  // `part` names some columns of a matrix, and what they are multiplied by.
  void expand(Affine::Term part) {
    if (part.value.value != atom_) part.value = sum_.without_ones(part.value);
    const ir::Node* node = part.value->node();
    if (node == nullptr || part.value.value == atom_ || ++visits_ > kMostVisits ||
        !(expand_sum(*node, part) || expand_scaling(*node, part) || expand_columns(part) ||
          expand_product(*node, part))) {
      sum_.terms.push_back(std::move(part));
    }
  }

 private:
  static std::optional<Factors> constant_for(ir::Operand operand, const Affine::Term& part) {
    return row_constant(operand.value, matrix_width(part.value.value), part.first_column,
                        part.factors.size());
  }

  bool expand_sum(const ir::Node& node, const Affine::Term& part) {
    if (!node.is_any({"AddV2"_op, "BiasAdd"_op, "AddN"_op, "Sub"_op})) {
      return false;
    }
    for (const ir::Operand& operand : node.operands()) {
      if (matrix_width(operand.value) != matrix_width(part.value.value) &&
          !constant_for(operand, part)) {
        return false;
      }
    }
    for (int i = 0; i < node.operand_count(); ++i) {
      const ir::Operand operand = node.operand(i);
      const Factors factors = node.is("Sub"_op) && i == 1 ? negated(part.factors) : part.factors;
      if (const std::optional<Factors> constant = constant_for(operand, part)) {
        for (std::size_t c = 0; c < factors.size(); ++c)
          sum_.bias[c] += factors[c] * (*constant)[c];
        if (operand->type().rank() > 0) sum_.bias_sources.push_back(operand);
      } else {
        expand({operand, part.first_column, factors, part.factor_source});
      }
    }
    return true;
  }

  bool expand_scaling(const ir::Node& node, const Affine::Term& part) {
    if (node.is("Neg"_op)) {
      expand({node.input(), part.first_column, negated(part.factors), part.factor_source});
      return true;
    }
    if (!node.is_any({"Mul"_op, "RealDiv"_op})) return false;
    const int side = node.is("Mul"_op) && node.operand(0)->constant() != nullptr ? 1 : 0;
    const ir::Operand source = node.operand(1 - side);
    std::optional<Factors> factors = constant_for(source, part);
    if (!factors || matrix_width(node.operand(side).value) != matrix_width(part.value.value)) {
      return false;
    }
    for (std::size_t c = 0; c < factors->size(); ++c) {
      double& factor = (*factors)[c];
      factor = node.is("Mul"_op) ? part.factors[c] * factor : part.factors[c] / factor;
      if (!std::isfinite(factor)) return false;
    }
    expand({node.operand(side), part.first_column, *factors, source});
    return true;
  }

  bool expand_columns(Affine::Term part) {
    if (const std::optional<ColumnSlice> slice = as_column_slice(part.value.value)) {
      part.value = slice->whole;
      part.first_column += slice->first;
      expand(std::move(part));
      return true;
    }
    const ir::Operands pieces = column_parts(part.value);
    for (const ir::Operand& piece : pieces) {
      const std::int64_t width = matrix_width(piece.value);
      if (pieces.size() == 1 || width < 0 || part.first_column < 0) break;
      if (part.first_column + std::ssize(part.factors) <= width) {
        part.value = piece;
        expand(std::move(part));
        return true;
      }
      part.first_column -= width;
    }
    return false;
  }

  bool expand_product(const ir::Node& node, const Affine::Term& part) {
    return node.is("MatMul"_op) && !node.attrs().get<bool>("transpose_a") &&
           sum_.add_product(column_parts(sum_.without_ones(node.operand("a"_in))),
                            node.operand("b"_in), node.attrs().get<bool>("transpose_b"),
                            part.first_column, part.factors);
  }

  Affine& sum_;
  const ir::Value* atom_;
  int visits_ = 0;
};

}  // namespace

void Affine::add(ir::Operand matrix, std::int64_t first_column, const Factors& factors,
                 const ir::Value* atom) {
  bias.resize(factors.size());
  Expander(*this, atom).expand({matrix, first_column, factors, {}});
}

bool Affine::add_product(const ir::Operands& inputs, ir::Operand weights, bool is_transposed,
                         std::int64_t first_column, const Factors& factors) {
  const Tensor* matrix = weights->constant();
  if (matrix == nullptr || matrix->dtype() != DType::kFloat32 || matrix->rank() != 2 ||
      first_column + std::ssize(factors) > matrix->dim(is_transposed ? 0 : 1)) {
    return false;
  }
  // One input may be of open width, and then has the rows that the others leave.
  std::int64_t rows_left = matrix->dim(is_transposed ? 1 : 0);
  int open_widths = 0;
  for (const ir::Operand& input : inputs) {
    const std::int64_t width = matrix_width(input.value);
    rows_left -= std::max<std::int64_t>(width, 0);
    open_widths += width < 0 ? 1 : 0;
  }
  if (open_widths > 1 || (open_widths == 0 ? rows_left != 0 : rows_left <= 0)) return false;

  std::int64_t first_row = 0;
  for (const ir::Operand& input : inputs) {
    const std::int64_t width = matrix_width(input.value);
    const std::int64_t rows = width < 0 ? rows_left : width;
    products.push_back(
        {without_ones(input), weights, is_transposed, first_row, rows, first_column, factors});
    first_row += rows;
  }
  return true;
}

void Affine::negate() {
  for (Product& product : products) product.factors = negated(product.factors);
  for (Term& term : terms) term.factors = negated(term.factors);
  bias = negated(bias);
}

ir::Operand Affine::without_ones(ir::Operand matrix) {
  while (const ir::Node* product = matrix->made_by("Mul"_op)) {
    const auto is_mask = [product](int side) {
      const std::int64_t width = matrix_width(product->operand(1 - side).value);
      return width >= 0 && is_matrix_fill(product->operand(side).value, 1, width);
    };
    const int side = is_mask(1) ? 1 : 0;
    if (!is_mask(side)) break;
    ones.push_back(product->operand(side).value);
    matrix = product->operand(1 - side);
  }
  return matrix;
}

}  // namespace fuseline::passes
