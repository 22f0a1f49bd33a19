// Finds h' = u * h + (1 - u) * c, with the reset gate before or after the candidate's product.

#include <algorithm>

#include "graph/pattern.h"
#include "passes/loops/columns.h"
#include "passes/rnn/cell.h"
#include "passes/rnn/gates.h"

namespace fuseline::passes {
namespace {

using namespace ir::patterns;

// h' as a mix of h and a candidate.
struct Blend {
  ir::Operand gate;
  ir::Operand candidate;
  bool gate_keeps_state = true;  // Otherwise it lets the candidate in.
};

// a * x + b * y, where a and b add up to 1.
std::optional<Blend> as_weighted_blend(const ir::Node& sum, const ir::Value* h, Affine& masks) {
  for (int side = 0; side < 8; ++side) {
    const ir::Node* kept = sum.operand(side & 1)->made_by("Mul"_op);
    const ir::Node* added = sum.operand(1 - (side & 1))->made_by("Mul"_op);
    if (kept == nullptr || added == nullptr) break;
    const int state_side = (side >> 1) & 1;
    const int candidate_side = side >> 2;
    const ir::Operand keep = kept->operand(1 - state_side);
    const ir::Operand admit = added->operand(1 - candidate_side);
    if ((complement_of(admit) != keep && complement_of(keep) != admit) ||
        masks.without_ones(kept->operand(state_side)).value != h) {
      continue;
    }
    const bool keeps = complement_of(admit) == keep;
    return Blend{keeps ? keep : admit, added->operand(candidate_side), keeps};
  }
  return std::nullopt;
}

std::optional<Blend> as_blend(ir::Operand next_h, const ir::Value* h, Affine& masks) {
  const ir::Node* sum = next_h->made_by("AddV2"_op);
  if (sum == nullptr) return std::nullopt;
  static const ir::Pattern interpolation = any("from") + any("gate") * (any("to") - any("from"));
  if (const ir::Match found = match(next_h, interpolation)) {
    if (found["to"].value == h) return Blend{found["gate"], found["from"], true};
    if (found["from"].value == h) return Blend{found["gate"], found["to"], false};
  }
  return as_weighted_blend(*sum, h, masks);
}

bool has_product_of(const Affine& sum, const ir::Value* input) {
  return std::any_of(
      sum.products.begin(), sum.products.end(),
      [input](const Affine::Product& product) { return product.input.value == input; });
}

// For candidate(x W + (r * h) R): makes it a product with h, and returns r.
ir::Operand take_reset_before(Affine& candidate, const ir::Value* h) {
  for (Affine::Product& product : candidate.products) {
    const ir::Node* reset = product.input->made_by("Mul"_op);
    for (int side = 0; reset != nullptr && side < 2; ++side) {
      const ir::Operand state = candidate.without_ones(reset->operand(side));
      if (state.value != h) continue;
      product.input = state;
      return reset->operand(1 - side);
    }
  }
  return {};
}

// For candidate(x W + r * (h R + b)): moves h R into the sum and b into the layer, and returns r.
ir::Operand take_reset_after(Affine& candidate, const ir::Value* h, Layer& layer) {
  const std::int64_t units = matrix_width(h);
  for (auto term = candidate.terms.begin(); term != candidate.terms.end(); ++term) {
    const ir::Node* reset = term->value->made_by("Mul"_op);
    for (int side = 0; reset != nullptr && side < 2; ++side) {
      if (matrix_width(reset->operand(side).value) != units ||
          matrix_width(term->value.value) != units) {
        continue;
      }
      Affine inner;
      inner.add(reset->operand(side), 0, term->factors);
      if (!inner.terms.empty() || inner.products.size() != 1 || !has_product_of(inner, h)) continue;

      if (std::any_of(inner.bias.begin(), inner.bias.end(), [](double b) { return b != 0; })) {
        inner.bias.insert(inner.bias.begin(), 2 * units, 0);
        layer.recurrent_bias =
            derived_constant(reset->graph(), inner.bias, {3 * units},
                             inner.bias_sources.empty() ? "" : inner.bias_sources[0].name);
      }
      candidate.products.push_back(inner.products[0]);
      candidate.ones.insert(candidate.ones.end(), inner.ones.begin(), inner.ones.end());
      candidate.terms.erase(term);
      return reset->operand(1 - side);
    }
  }
  return {};
}

// For column * gate, as attention scales a gate: gives the cell the column, and returns the gate.
ir::Operand take_update_scale(ir::Operand gate, Cell& cell) {
  const ir::Node* product = gate->made_by("Mul"_op);
  for (int side = 0; product != nullptr && side < 2; ++side) {
    if (matrix_width(product->operand(side).value) != 1 ||
        matrix_width(product->operand(1 - side).value) <= 1) {
      continue;
    }
    cell.update_scale = product->operand(side);
    return product->operand(1 - side);
  }
  return gate;
}

bool read_cell(const Blend& blend, const Affine& masks, Cell& cell) {
  const ir::Value* h = cell.h.state.current;
  const std::int64_t units = matrix_width(h);
  if (h->type().dtype != DType::kFloat32) {
    return cell.decline(fmt::format("the cell is {}, not float32", h->type().dtype));
  }
  if (matrix_width(blend.gate.value) != units || matrix_width(blend.candidate.value) != units) {
    return cell.decline("the update gate or the candidate is not as wide as the state");
  }
  auto& options = std::get<ops::GruOptions>(cell.layer.options);
  const ir::Operand update_value = take_update_scale(blend.gate, cell);
  Gate update = read_gate(update_value);
  Gate candidate = read_gate(blend.candidate);
  candidate.sum.ones.insert(candidate.sum.ones.end(), masks.ones.begin(), masks.ones.end());
  if (has_product_of(candidate.sum, h)) return cell.decline("the candidate has no reset gate");

  ir::Operand reset_value = take_reset_before(candidate.sum, h);
  options.reset_after = !reset_value;
  if (!reset_value) reset_value = take_reset_after(candidate.sum, h, cell.layer);
  if (!reset_value || matrix_width(reset_value.value) != units) {
    const ir::Node* maker = blend.candidate->node();
    if (maker != nullptr && maker->traits().elementwise && candidate.sum.products.empty() &&
        candidate.activation == kernels::Activation::kLinear) {
      return cell.decline(
          fmt::format("the fused op has no activation that uses {}", maker->op_name()));
    }
    return cell.decline("the candidate does not read the state through a reset gate");
  }
  const Gate reset = read_gate(reset_value);
  if (reset.activation != update.activation) {
    const ir::Node* maker = update_value->node();
    return cell.decline(fmt::format("the update gate is made by {}, but the reset gate is {}",
                                    maker != nullptr ? maker->op_name() : "the loop",
                                    kernels::to_string(reset.activation)));
  }
  if (cell.update_scale) {
    options.update_admits = !blend.gate_keeps_state;
  } else if (!blend.gate_keeps_state) {
    if (!is_symmetric(update.activation)) {
      return cell.decline("the update gate admits the candidate, and is not a sigmoid");
    }
    update.sum.negate();
  }
  options.gate_activation = update.activation;
  options.candidate_activation = candidate.activation;
  cell.gates = {reset.sum, update.sum, candidate.sum};
  return true;
}

// GRUBlockCell(x, h, w_ru, w_c, b_ru, b_c) gives r, u, c, h'.
bool read_block_cell(const ir::Node& block, Cell& cell) {
  const std::int64_t units = matrix_width(cell.h.state.current);
  const Affine::Factors ones(units, 1);
  cell.gates.resize(3);
  for (int g = 0; g < 3; ++g) {
    const ir::Operand weights = block.operand(g < 2 ? "w_ru"_in : "w_c"_in);
    const ir::Operand bias = block.operand(g < 2 ? "b_ru"_in : "b_c"_in);
    const std::int64_t width = g < 2 ? 2 * units : units;
    const std::int64_t first = g == 1 ? units : 0;
    if (bias->constant() == nullptr || bias->constant()->shape() != Shape{width} ||
        matrix_width(weights.value) != width ||
        !cell.gates[g].add_product({block.operand("x"_in), block.operand("h_prev"_in)}, weights,
                                   false, first, ones)) {
      return cell.decline("the block cell's weights are not float32 constants that fit its state");
    }
    const std::span<const float> elements = bias->constant()->data<float>().subspan(first, units);
    cell.gates[g].bias.assign(elements.begin(), elements.end());
    cell.gates[g].bias_sources = {bias};
  }
  return true;
}

}  // namespace

std::vector<Cell> gru_steps_at(const ir::Node& sum) {
  const std::int64_t units = matrix_width(sum.output());
  if (units <= 0) return {};
  // In every spelling of the blend, h is a term, a term's factor, or one side of that factor.
  ir::Operands states = sum.operands();
  for (const ops::OpId op : {"Mul"_op, "Sub"_op}) {
    for (const ir::Operand& value : ir::Operands(states)) {
      const ir::Node* maker = value->made_by(op);
      if (maker != nullptr) states.insert(states.end(), {maker->operand(0), maker->operand(1)});
    }
  }
  std::vector<Cell> cells;
  for (const ir::Operand& h : states) {
    Affine masks;
    const std::optional<Blend> blend = as_blend(sum.output(), h.value, masks);
    if (!blend || matrix_width(h.value) != units) continue;
    Cell cell;
    cell.h = state_of_one_step(h, sum.output());
    cell.layer.options = ops::GruOptions();
    // A blend alone is no near miss: highway layers and other gates have one too.
    if (read_cell(*blend, masks, cell)) cells.push_back(std::move(cell));
  }
  return cells;
}

std::vector<Cell> find_gru_cells(const ScanLoop& loop) {
  std::vector<Cell> cells;
  for (const CarriedState& h : carried_matrices(loop)) {
    const ir::Node* block = h.updated->made_by("GRUBlockCell"_op);
    const bool is_block = block != nullptr && h.updated->index() == 3 &&
                          block->operand("h_prev"_in).value == h.state.current;
    Affine masks;
    const std::optional<Blend> blend = as_blend(h.updated, h.state.current, masks);
    if (!is_block && !blend) continue;
    Cell& cell = cells.emplace_back();
    cell.h = h;
    cell.layer.options = ops::GruOptions();
    if (is_block) {
      read_block_cell(*block, cell);
    } else {
      read_cell(*blend, masks, cell);
    }
  }
  return cells;
}

}  // namespace fuseline::passes
