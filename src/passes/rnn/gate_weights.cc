#include "passes/rnn/gate_weights.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/linalg/dense.h"
#include "passes/loops/columns.h"
#include "passes/size_checks.h"

namespace fuseline::passes {
namespace {

const Affine::Product* find_product(const Affine& gate, const ir::Value* input) {
  for (const Affine::Product& product : gate.products) {
    if (product.input.value == input) return &product;
  }
  return nullptr;
}

// The first gate's products, one for each input other than h.
std::vector<const Affine::Product*> input_products(const Cell& cell) {
  std::vector<const Affine::Product*> inputs;
  for (const Affine::Product& product : cell.gates[0].products) {
    if (product.input.value != cell.h.state.current &&
        find_product(cell.gates[0], product.input.value) == &product) {
      inputs.push_back(&product);
    }
  }
  return inputs;
}

// Adds what the gates multiply `input` by to the rows at `rows`.
void add_weights(const std::vector<Affine>& gates, const ir::Value* input, float* rows) {
  const std::int64_t units = std::ssize(gates[0].bias);
  const std::int64_t width = units * std::ssize(gates);
  for (std::int64_t g = 0; g < std::ssize(gates); ++g) {
    for (const Affine::Product& product : gates[g].products) {
      if (product.input.value != input) continue;
      const Tensor& saved = *product.weights->constant();
      const std::int64_t row_stride = product.is_transposed ? 1 : saved.dim(1);
      const std::int64_t column_stride = product.is_transposed ? saved.dim(1) : 1;
      for (std::int64_t row = 0; row < product.rows; ++row) {
        const float* from = saved.data<float>().data() + (product.first_row + row) * row_stride +
                            product.first_column * column_stride;
        float* to = rows + row * width + g * units;
        for (std::int64_t unit = 0; unit < units; ++unit) {
          to[unit] += static_cast<float>(product.factors[unit] * from[unit * column_stride]);
        }
      }
    }
  }
}

// The weights of some inputs, one below the other: the saved constant itself, if it is just that.
ir::Operand stacked_weights(const std::vector<Affine>& gates,
                            const std::vector<const Affine::Product*>& inputs) {
  const std::int64_t width = std::ssize(gates[0].bias) * std::ssize(gates);
  std::int64_t rows = 0;
  for (const Affine::Product* input : inputs) rows += input->rows;
  Tensor weights = Tensor::zeros(DType::kFloat32, {rows, width});
  float* next = weights.mutable_data<float>().data();
  for (const Affine::Product* input : inputs) {
    add_weights(gates, input->input.value, next);
    next += input->rows * width;
  }
  const ir::Operand saved = inputs[0]->weights;
  if (identical(weights, *saved->constant())) return saved;
  // Steps that fuse one by one share their weights.
  ir::Graph& graph = saved->node()->graph();
  for (const ir::Node* node = &graph.root().front(); node->is("Const"_op); node = node->next()) {
    if (identical(weights, *node->output()->constant())) return {node->output(), saved.name};
  }
  return {graph.constant(weights), saved.name};
}

ir::Operand joined_bias(ir::Graph& graph, const std::vector<Affine>& gates) {
  std::vector<double> bias;
  for (const Affine& gate : gates) bias.insert(bias.end(), gate.bias.begin(), gate.bias.end());
  const ir::Operands& sources = gates[0].bias_sources;
  return derived_constant(graph, bias, {std::ssize(bias)}, sources.empty() ? "" : sources[0].name);
}

// For gates that read more than one matrix besides h: their share is computed by ops of its own.
ir::Operand project_inputs(const ir::Builder& builder, WholeSequences& sequences,
                           const Cell& cell) {
  const auto add = [&builder](ir::Operand sum, ir::Operand part) -> ir::Operand {
    return sum ? builder.op("AddV2"_op, {sum, part}) : part;
  };
  ir::Operand share;
  const Affine::Product* previous = nullptr;
  for (const Affine::Product* input : input_products(cell)) {
    // The sum broadcasts, but the concatenation that these two came from did not.
    if (previous != nullptr && previous->weights == input->weights) {
      expect_same_batch(builder, sequences.lift(input->input), sequences.lift(previous->input),
                        Broadcast::kRefused);
    }
    previous = input;
    share =
        add(share, builder.op("Dense"_op,
                              {sequences.lift(input->input), stacked_weights(cell.gates, {input})},
                              ops::DenseOptions().to_attrs()));
  }
  for (std::size_t t = 0; t < cell.gates[0].terms.size(); ++t) {
    ir::Operands parts;
    std::vector<double> factors;
    for (const Affine& gate : cell.gates) {
      const Affine::Term& term = gate.terms[t];
      parts.emplace_back(take_columns(builder, sequences.lift(term.value), term.first_column,
                                      std::ssize(term.factors)));
      factors.insert(factors.end(), term.factors.begin(), term.factors.end());
    }
    ir::Operand joined = join_columns(builder, parts);
    if (std::any_of(factors.begin(), factors.end(),
                    [](double factor) { return static_cast<float>(factor) != 1; })) {
      joined = builder.op("Mul"_op, {joined, derived_constant(builder.graph(), factors,
                                                              {std::ssize(factors)}, {})});
    }
    share = add(share, joined);
  }
  return share;
}

std::string why_not_ahead(const ScanLoop& loop, const ir::Value* value) {
  if (loop.state_of(value) != nullptr) return "a gate reads a state that is not the cell's own";
  if (value->node() == nullptr) return "the input's length is not proved to bound the steps";
  if (value->made_by("MatMul"_op) != nullptr &&
      value->node()->operand("b"_in)->constant() == nullptr) {
    return "the weights are not constant";
  }
  const std::vector<const ir::Value*> needed = loop.needed_values({value}, {});
  if (std::any_of(needed.begin(), needed.end(),
                  [&loop](const ir::Value* other) { return loop.state_of(other) != nullptr; })) {
    return fmt::format("a gate reads a state through {}, not through constant weights alone",
                       value->node()->op_name());
  }
  return fmt::format("a gate reads the result of {}, which cannot be computed ahead of the loop",
                     value->node()->op_name());
}

}  // namespace

// A block of zeros in place of a missing product would turn an infinite input into NaN.
bool read_same_inputs(const std::vector<Affine>& gates) {
  for (const Affine& gate : gates) {
    for (const Affine::Product& product : gate.products) {
      for (const Affine& other : gates) {
        const Affine::Product* twin = find_product(other, product.input.value);
        if (twin == nullptr || twin->rows != product.rows) return false;
      }
    }
  }
  return true;
}

bool check_gates(const ScanLoop& loop, const WholeSequences& sequences, Cell& cell) {
  const ir::Value* h = cell.h.state.current;
  bool reads_sequence = false;
  const auto check_input = [&](const ir::Value* input) {
    reads_sequence |= sequences.can_lift(input);
    return sequences.can_lift(input) || (loop.is_invariant(input) && input->type().rank() == 2) ||
           cell.decline(why_not_ahead(loop, input));
  };
  for (const Affine& gate : cell.gates) {
    for (const Affine::Term& term : gate.terms) {
      if (!check_input(term.value.value)) return false;
    }
    for (const Affine::Product& product : gate.products) {
      if (product.input.value != h && !check_input(product.input.value)) return false;
    }
  }

  const Affine& first = cell.gates[0];
  bool is_alike = read_same_inputs(cell.gates) && find_product(first, h) != nullptr;
  for (const Affine& gate : cell.gates) {
    is_alike &= gate.terms.size() == first.terms.size();
    for (std::size_t t = 0; is_alike && t < gate.terms.size(); ++t) {
      is_alike = sequences.can_lift(gate.terms[t].value.value) ==
                 sequences.can_lift(first.terms[t].value.value);
    }
  }
  if (!is_alike) return cell.decline("the gates do not all read the same input and state");
  const std::vector<const Affine::Product*> inputs = input_products(cell);
  cell.joins_input_and_state =
      !inputs.empty() && inputs[0]->weights == find_product(first, h)->weights;
  return reads_sequence || cell.decline("the gates read no sequence");
}

void gather_gate_operands(const ScanLoop& loop, WholeSequences& sequences, Cell& cell) {
  Layer& layer = cell.layer;
  const std::vector<const Affine::Product*> inputs = input_products(cell);
  if (inputs.size() == 1 && cell.gates[0].terms.empty()) {
    layer.x = sequences.lift(inputs[0]->input);
    if (layer.x.name.empty()) layer.x.name = inputs[0]->input.name;
    return gather_gate_weights(cell);
  }
  layer.sequence().input_projected = true;
  layer.x = project_inputs(ir::Builder(loop.node()), sequences, cell);
  layer.x.name =
      sequences.lift(inputs.empty() ? cell.gates[0].terms[0].value : inputs[0]->input).name;
  layer.w = stacked_weights(cell.gates, {find_product(cell.gates[0], cell.h.state.current)});
  layer.b = joined_bias(loop.node().graph(), cell.gates);
}

void gather_gate_weights(Cell& cell) {
  std::vector<const Affine::Product*> inputs = input_products(cell);
  const Affine::Product* state = find_product(cell.gates[0], cell.h.state.current);
  if (state->weights != inputs[0]->weights)
    cell.layer.report_input("recurrent_w", state->weights.name);
  inputs.push_back(state);
  cell.layer.w = stacked_weights(cell.gates, inputs);
  cell.layer.b = joined_bias(state->weights->node()->graph(), cell.gates);
}

}  // namespace fuseline::passes
