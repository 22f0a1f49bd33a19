#include "passes/rnn/unrolled_step.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "passes/loops/columns.h"
#include "passes/rnn/gate_weights.h"

namespace fuseline::passes {
namespace {

std::int64_t position_in(const ir::Operands& inputs, const ir::Value* value) {
  return std::ranges::find(inputs, value, &ir::Operand::value) - inputs.begin();
}

void choose_h(UnrolledStep& step, ir::Operand h) {
  step.cell.h = state_of_one_step(h, step.cell.h.updated);
}

// Whether the parts of x can be concatenated whenever the graph accepts them.
bool has_one_input(const UnrolledStep& step) {
  const ir::Operands parts = step.x_parts();
  return std::ranges::all_of(parts, [&](const ir::Operand& part) {
    if (parts.size() == 1) return part->type().rank() == 2;
    return matrix_width(part.value) >= 0 &&
           (provably_equal(part->type().dim(0), parts[0]->type().dim(0)) ||
            step.joins(part.value, parts[0].value));
  });
}

bool check_step(UnrolledStep& step) {
  Cell& cell = step.cell;
  if (!cell.miss.empty()) return false;
  if (cell.update_scale) return cell.decline("outside a loop, the update gate cannot be scaled");
  for (const Affine& gate : cell.gates) {
    if (!gate.ones.empty()) return cell.decline("a mask of ones is not proved to fit the batch");
    if (!gate.terms.empty()) {
      return cell.decline("a gate has a term that is not a product with constant weights");
    }
  }
  for (const Affine::Product& product : cell.gates[0].products) {
    if (std::ranges::count(step.inputs, product.input) == 0) step.inputs.push_back(product.input);
    if (cell.c && matrix_width(product.input.value) == matrix_width(cell.h.updated.value)) {
      choose_h(step, product.input);
    }
  }
  if (!read_same_inputs(cell.gates) || step.inputs.size() < 2 ||
      position_in(step.inputs, cell.h.state.current) == std::ssize(step.inputs)) {
    return cell.decline("the gates do not all read the same input and state");
  }
  step.is_h_settled = !cell.c;
  return has_one_input(step) ||
         cell.decline("the inputs are not proved to be matrices with one batch");
}

bool are_same_constants(ir::Operand a, ir::Operand b) {
  return a == b || (a && b && identical(*a->constant(), *b->constant()));
}

bool have_same_weights(const UnrolledStep& a, const UnrolledStep& b) {
  const auto same_product = [&](const Affine::Product& p, const Affine::Product& q) {
    return position_in(a.inputs, p.input.value) == position_in(b.inputs, q.input.value) &&
           p.is_transposed == q.is_transposed && p.first_row == q.first_row && p.rows == q.rows &&
           p.first_column == q.first_column && p.factors == q.factors &&
           are_same_constants(p.weights, q.weights);
  };
  const auto same_gate = [&](const Affine& p, const Affine& q) {
    return p.bias == q.bias && std::ranges::equal(p.products, q.products, same_product);
  };
  const Layer& first = a.cell.layer;
  const Layer& second = b.cell.layer;
  return std::ranges::equal(a.cell.gates, b.cell.gates, same_gate) &&
         first.attrs() == second.attrs() && are_same_constants(first.peepholes, second.peepholes) &&
         are_same_constants(first.projection, second.projection) &&
         are_same_constants(first.recurrent_bias, second.recurrent_bias);
}

// Whether `next` takes the states of `step`, with its weights. If so, it settles the h of both.
bool link(UnrolledStep& step, UnrolledStep& next) {
  if (!next.cell.miss.empty() || !have_same_weights(step, next) ||
      (step.cell.c && next.cell.c->state.current != step.cell.c->updated.value)) {
    return false;
  }
  const std::int64_t h = position_in(next.inputs, step.cell.h.updated.value);
  const auto rules_out_h = [h](const UnrolledStep& one) {
    return one.is_h_settled && one.inputs[h].value != one.cell.h.state.current;
  };
  if (h == std::ssize(next.inputs) || matrix_width(step.inputs[h].value) < 0 || rules_out_h(step) ||
      rules_out_h(next)) {
    return false;
  }
  UnrolledStep settled = step;
  choose_h(settled, step.inputs[h]);
  choose_h(next, next.inputs[h]);
  if (!has_one_input(settled) || !has_one_input(next)) return false;
  step.cell.h = settled.cell.h;
  next.is_h_settled = true;
  return true;
}

// The sums that a state is blended or added into: state -> [Sub] -> Mul -> AddV2.
std::vector<const ir::Node*> sums_after(const ir::Value* state) {
  std::vector<const ir::Node*> sums;
  std::vector<const ir::Value*> values{state};
  for (const ops::OpId op : {"Sub"_op, "Mul"_op, "AddV2"_op}) {
    for (const ir::Value* value : std::vector(values)) {
      for (const ir::Use& use : value->uses()) {
        if (!use.node->is(op) || use.node->parent() != state->region()) continue;
        values.push_back(use.node->output());
        if (op == "AddV2"_op) sums.push_back(use.node);
      }
    }
  }
  return sums;
}

}  // namespace

std::vector<UnrolledStep> UnrolledStep::readings_of(const ir::Node& sum) {
  std::vector<UnrolledStep> steps;
  for (const auto cells_at : {gru_steps_at, lstm_steps_at}) {
    for (Cell& cell : cells_at(sum)) {
      steps.push_back({&sum, std::move(cell), {}});
      check_step(steps.back());
    }
  }
  std::ranges::stable_partition(steps,
                                [](const UnrolledStep& step) { return step.cell.miss.empty(); });
  return steps;
}

std::optional<UnrolledStep> UnrolledStep::next() {
  const ir::Value* state = (cell.c ? *cell.c : cell.h).updated.value;
  // The fused op gives only the last c. Its activation, the next step and peepholes read each.
  if (cell.c && state->uses().size() != (cell.layer.peepholes ? 5 : 2)) return std::nullopt;
  for (const ir::Node* later : sums_after(state)) {
    for (UnrolledStep& step : readings_of(*later)) {
      if (link(*this, step)) return std::move(step);
    }
  }
  return std::nullopt;
}

ir::Operands UnrolledStep::x_parts() const {
  ir::Operands parts = inputs;
  std::erase(parts, ir::Operand(cell.h.state.current));
  return parts;
}

bool UnrolledStep::joins(const ir::Value* a, const ir::Value* b) const {
  for (const Affine& gate : cell.gates) {
    for (const Affine::Product& p : gate.products) {
      for (const Affine::Product& q : gate.products) {
        if (p.input.value == a && q.input.value == b && p.weights == q.weights &&
            p.first_row != q.first_row) {
          return true;
        }
      }
    }
  }
  return false;
}

}  // namespace fuseline::passes
