// Finds c' = f * c + i * g and h' = o * act(c'), and tells the gates apart by those roles alone.

#include <algorithm>
#include <array>
#include <cmath>

#include "passes/loops/columns.h"
#include "passes/match/matmul.h"
#include "passes/match/readers.h"
#include "passes/rnn/cell.h"
#include "passes/rnn/gates.h"
#include "passes/rnn/layer_rules.h"
#include "passes/rnn/rnn_passes.h"

namespace fuseline::passes {
namespace {

// The other operand of a Mul or AddV2.
ir::Operand partner(const ir::Use& use) { return use.node->operand(1 - use.index); }

// forget * c + first * second
struct CellUpdate {
  const ir::Value* sum;
  ir::Operand forget;
  ir::Operand first;
  ir::Operand second;
};

bool are_complements(ir::Operand a, ir::Operand b) {
  return complement_of(a) == b || complement_of(b) == a;
}

bool is_update_of(const CellUpdate& update, const ir::Value* c) {
  // With complementary gates it is a GRU's update.
  const std::array gates{update.forget, update.first, update.second};
  return update.forget->constant() == nullptr && !are_complements(update.forget, update.first) &&
         !are_complements(update.forget, update.second) &&
         std::all_of(gates.begin(), gates.end(), [c](const ir::Operand& gate) {
           return matrix_width(gate.value) == matrix_width(c);
         });
}

std::optional<CellUpdate> find_update(const ir::Value* c) {
  for (const ir::Use& kept : c->uses()) {
    if (!kept.node->is("Mul"_op)) continue;
    for (const ir::Use& added : kept.node->output()->uses()) {
      const ir::Node* written =
          added.node->is("AddV2"_op) ? partner(added)->made_by("Mul"_op) : nullptr;
      if (written == nullptr) continue;
      const CellUpdate update{added.node->output(), partner(kept), written->operand(0),
                              written->operand(1)};
      if (is_update_of(update, c)) return update;
    }
  }
  return std::nullopt;
}

// Peels a clip to [-limit, limit] off `value`.
float peel_clip(ir::Operand& value) {
  const std::optional<Clipped> clip = as_clipped(value);
  if (!clip || clip->high <= 0 || clip->low != -clip->high) return ops::LstmOptions::kNoClip;
  value = clip->input;
  return clip->high;
}

bool is_just(const Affine& sum, const ir::Value* value) {
  // A hard sigmoid's slope and offset cancel only up to rounding.
  constexpr double kRounding = 1e-7;
  const auto all_near = [](const std::vector<double>& numbers, double wanted) {
    return std::all_of(numbers.begin(), numbers.end(),
                       [=](double number) { return std::abs(number - wanted) < kRounding; });
  };
  return sum.products.empty() && sum.ones.empty() && sum.terms.size() == 1 &&
         sum.terms[0].value.value == value && all_near(sum.terms[0].factors, 1) &&
         all_near(sum.bias, 0);
}

// Matches clip(projection(o * act(c'))), and returns o.
std::optional<Gate> match_output(ir::Operand h, const ir::Value* next_c, Layer& layer) {
  auto& options = std::get<ops::LstmOptions>(layer.options);
  options.projection_clip = peel_clip(h);
  layer.projection = {};
  if (const ir::Node* product = h->made_by("MatMul"_op)) {
    if (product->operand("b"_in)->constant() == nullptr || !is_plain_matmul(product)) {
      return std::nullopt;
    }
    layer.projection = product->operand("b"_in);
    h = product->operand("a"_in);
  } else if (options.projection_clip != ops::LstmOptions::kNoClip) {
    return std::nullopt;
  }
  const ir::Node* gated = h->made_by("Mul"_op);
  for (int side = 0; gated != nullptr && side < 2; ++side) {
    if (matrix_width(gated->operand(0).value) != matrix_width(next_c) ||
        matrix_width(gated->operand(1).value) != matrix_width(next_c)) {
      break;
    }
    const Gate squashed = read_gate(gated->operand(side), next_c);
    if (!is_just(squashed.sum, next_c)) continue;
    options.output_activation = squashed.activation;
    return read_gate(gated->operand(1 - side), next_c);
  }
  return std::nullopt;
}

std::string why_no_output(const ir::Value* next_c) {
  for (const ir::Use& use : next_c->uses()) {
    if (use.node->operand_count() == 1 && use.node->traits().elementwise &&
        read_gate(use.node->output(), next_c).activation == kernels::Activation::kLinear) {
      return fmt::format("the fused op has no activation that uses {}", use.node->op_name());
    }
  }
  return "no state is carried as o * activation(c) itself, as with dropout or zoneout on h";
}

auto find_term(Affine& sum, const ir::Value* value) {
  return std::find_if(sum.terms.begin(), sum.terms.end(),
                      [value](const Affine::Term& term) { return term.value.value == value; });
}

// Takes the cell state's terms out of the input, forget and output gates.
bool take_peepholes(Cell& cell) {
  struct Peephole {
    std::string_view role;
    Affine& gate;
    const ir::Value* source;
  };
  const ir::Value* c = cell.c->state.current;
  std::vector<double> weights;
  for (const Peephole& peephole :
       {Peephole{"peephole_i", cell.gates[0], c}, Peephole{"peephole_f", cell.gates[2], c},
        Peephole{"peephole_o", cell.gates[3], cell.c->updated.value}}) {
    const auto term = find_term(peephole.gate, peephole.source);
    if (term == peephole.gate.terms.end()) continue;
    weights.insert(weights.end(), term->factors.begin(), term->factors.end());
    cell.layer.report_input(peephole.role, term->factor_source.name);
    peephole.gate.terms.erase(term);
  }
  if (weights.empty()) return true;
  const std::int64_t units = matrix_width(c);
  if (std::ssize(weights) != 3 * units) return cell.decline("only some gates have peepholes");
  cell.layer.peepholes = derived_constant(c->region()->graph(), weights, {3, units}, {});
  return true;
}

bool read_cell(const CellUpdate& update, const std::vector<CarriedState>& carried, Cell& cell) {
  ir::Operand next_c = cell.c->updated;
  if (next_c->type().dtype != DType::kFloat32) {
    return cell.decline(fmt::format("the cell is {}, not float32", next_c->type().dtype));
  }
  std::get<ops::LstmOptions>(cell.layer.options).cell_clip = peel_clip(next_c);
  if (next_c->node() != nullptr && next_c->node()->is_any({"Select"_op, "SelectV2"_op})) {
    return cell.decline(
        "c is not updated or kept by a mask that can be computed ahead of the loop");
  }
  if (next_c.value != update.sum) {
    return cell.decline(
        fmt::format("the cell state is carried as the result of {}, not f * c + i * g",
                    next_c->node() != nullptr ? next_c->node()->op_name() : "another state"));
  }

  std::optional<Gate> output;
  for (const CarriedState& h : carried) {
    // Keras with a mask carries the output twice, but the gates read only one of the two.
    const auto reads_h = [&h](const Affine::Product& p) {
      return p.input.value == h.state.current;
    };
    Layer layer = cell.layer;
    std::optional<Gate> gate = match_output(h.updated, cell.c->updated.value, layer);
    if (!gate ||
        (output && std::none_of(gate->sum.products.begin(), gate->sum.products.end(), reads_h))) {
      continue;
    }
    output = std::move(gate);
    cell.h = h;
    cell.layer = std::move(layer);
  }
  if (!output) return cell.decline(why_no_output(cell.c->updated.value));

  const ir::Value* c = cell.c->state.current;
  Gate forget = read_gate(update.forget, c);
  Gate input = read_gate(update.first, c);
  Gate candidate = read_gate(update.second, c);
  if (input.activation != forget.activation ||
      (candidate.activation == forget.activation &&
       find_term(candidate.sum, c) != candidate.sum.terms.end())) {
    std::swap(input, candidate);
  }
  if (input.activation != forget.activation || output->activation != forget.activation) {
    return cell.decline("the input, forget and output gates have different activations");
  }
  cell.layer.sequence().gate_activation = forget.activation;
  cell.layer.sequence().candidate_activation = candidate.activation;
  cell.gates = {input.sum, candidate.sum, forget.sum, output->sum};
  return take_peepholes(cell);
}

// LSTMBlockCell(x, c, h, w, wci, wcf, wco, b) gives i, c', f, o, g, act(c'), h'.
bool read_block_cell(const ir::Node& block, const std::vector<CarriedState>& carried, Cell& cell) {
  const auto h = std::find_if(carried.begin(), carried.end(), [&](const CarriedState& state) {
    return state.state.current == block.operand("h_prev"_in).value &&
           state.updated.value == block.output(6);
  });
  if (h == carried.end() || block.operand("cs_prev"_in).value != cell.c->state.current ||
      cell.c->updated->index() != 1) {
    return cell.decline("the block cell's c and h are not carried as they are");
  }
  cell.h = *h;
  const std::int64_t units = matrix_width(h->state.current);
  if (!read_block_options(block, units, cell)) return false;

  const Affine::Factors ones(units, 1);
  const std::span<const float> bias = block.operand("b"_in)->constant()->data<float>();
  cell.gates.resize(4);
  for (std::int64_t g = 0; g < 4; ++g) {
    cell.gates[g].bias.assign(bias.begin() + g * units, bias.begin() + (g + 1) * units);
    cell.gates[g].bias_sources = {block.operand("b"_in)};
    if (!cell.gates[g].add_product({block.operand("x"_in), block.operand("h_prev"_in)},
                                   block.operand("w"_in), false, g * units, ones)) {
      return cell.decline("the block cell's weights do not fit its input and state");
    }
  }
  return true;
}

// The only reader of `value`, if it is one of these ops.
const ir::Node* lone_reader(const ir::Value* value, std::initializer_list<ops::OpId> ops) {
  const ir::Node* reader = sole_reader(*value);
  return reader != nullptr && reader->is_any(ops) ? reader : nullptr;
}

// The value, or the clip that is all that reads it.
ir::Value* after_clip(ir::Value* value) {
  const ir::Node* clip = lone_reader(value, {"ClipByValue"_op, "Minimum"_op, "Maximum"_op});
  if (clip != nullptr && !clip->is("ClipByValue"_op)) {
    clip = lone_reader(clip->output(), {"Minimum"_op, "Maximum"_op});
  }
  return clip != nullptr && as_clipped(clip->output()) ? clip->output() : value;
}

// What may be h': each product with an activation of c', and then its projection.
ir::Operands outputs_after(const ir::Value* next_c) {
  ir::Operands outputs;
  for (const ir::Use& squashed : next_c->uses()) {
    if (squashed.node->operand_count() != 1 || !squashed.node->traits().elementwise) continue;
    for (const ir::Use& gated : squashed.node->output()->uses()) {
      if (!gated.node->is("Mul"_op) || gated.node->parent() != next_c->region()) continue;
      outputs.emplace_back(gated.node->output());
      const ir::Node* projection = lone_reader(gated.node->output(), {"MatMul"_op});
      if (projection != nullptr) outputs.emplace_back(after_clip(projection->output()));
    }
  }
  return outputs;
}

}  // namespace

std::vector<Cell> lstm_steps_at(const ir::Node& sum) {
  const std::array terms{sum.operand(0)->made_by("Mul"_op), sum.operand(1)->made_by("Mul"_op)};
  if (terms[0] == nullptr || terms[1] == nullptr || matrix_width(sum.output()) <= 0) return {};
  ir::Value* next_c = after_clip(sum.output());
  std::vector<Cell> cells;
  for (const ir::Operand& next_h : outputs_after(next_c)) {
    for (int factor = 0; factor < 4; ++factor) {
      const ir::Node& kept = *terms.at(factor / 2);
      const ir::Node& written = *terms.at(1 - factor / 2);
      const ir::Operand c = kept.operand(factor % 2);
      const CellUpdate update{sum.output(), kept.operand(1 - factor % 2), written.operand(0),
                              written.operand(1)};
      if (matrix_width(c.value) != matrix_width(next_c) || !is_update_of(update, c.value) ||
          read_gate(update.forget).activation == kernels::Activation::kLinear) {
        continue;
      }
      Cell& cell = cells.emplace_back();
      cell.c = state_of_one_step(c, next_c);
      cell.layer.options = ops::LstmOptions();
      read_cell(update, {state_of_one_step({}, next_h)}, cell);
    }
  }
  // The likeliest come first: a state is seldom made as a gate is.
  std::ranges::stable_partition(cells, [](const Cell& cell) {
    return read_gate(cell.c->state.initial).activation == kernels::Activation::kLinear;
  });
  return cells;
}

std::vector<Cell> find_lstm_cells(const ScanLoop& loop) {
  const std::vector<CarriedState> carried = carried_matrices(loop);
  std::vector<Cell> cells;
  for (const CarriedState& c : carried) {
    const ir::Node* block = c.updated->made_by("LSTMBlockCell"_op);
    const std::optional<CellUpdate> update = find_update(c.state.current);
    if (block != nullptr ? c.updated->index() != 1 : !update) continue;
    Cell& cell = cells.emplace_back();
    cell.c = c;
    cell.layer.options = ops::LstmOptions();
    if (block != nullptr) {
      read_block_cell(*block, carried, cell);
    } else {
      read_cell(*update, carried, cell);
    }
  }
  return cells;
}

bool decline_uncounted_loop(ir::Node& loop, Rewriter& /*rewriter*/) {
  for (const ir::Value* state : loop.region(1).arguments()) {
    if (matrix_width(state) <= 0 || !find_update(state)) continue;
    return Rewriter::decline(loop, {std::string(kLstmPassName), layer_scope(loop.name()),
                                    "the number of steps is not known when the loop starts"});
  }
  return false;
}

}  // namespace fuseline::passes
