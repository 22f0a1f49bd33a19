#pragma once

#include <string_view>

#include "graph/graph.h"

// The passes over ordinary float32 arithmetic, in the order that they must run.
namespace fuseline::passes {

// The steps of a product that Keras has quantised to int8 become one QuantizedDense. From then on
// it takes its bias and activation as a Dense does.
inline constexpr std::string_view kQuantizedDensePass = "QuantizedDensePass";
bool fuse_quantized_layers(ir::Graph& graph);

// Each spelling of layer normalisation becomes one LayerNorm.
bool fuse_layer_norms(ir::Graph& graph);

// A matrix product, its scale, bias, activation and residual become one Dense. Batch normalisation,
// like any constant scale and shift of channels, folds into the product or convolution next to it.
inline constexpr std::string_view kDenseFusionPass = "DenseFusionPass";
bool fuse_dense_layers(ir::Graph& graph);

// A Dense over a concatenation with a repeated part, such as a query beside each item of a history,
// becomes a RepeatedDense. That multiplies the query once, and builds neither its copies, nor its
// sums, differences and products with the items, nor the concatenation.
inline constexpr std::string_view kRepeatedInputPass = "RepeatedInputPass";
bool share_repeated_inputs(ir::Graph& graph);

// A dense layer or a Dice whose result only passes through a Select, row by row, is given that
// Select's mask, and so does no work on padding: attention scores over a history, or a custom
// cell's gates.
bool skip_masked_rows(ir::Graph& graph);

// A dense layer that may read a user's columns beside a candidate's is told to look, in each call,
// for columns that all rows share. The same name switches on the plan of batching/row_plan.h.
inline constexpr std::string_view kSharedRowsPass = "SharedRowsPass";
bool share_columns_of_products(ir::Graph& graph);

// Elementwise ops that feed only each other become one ElementwiseChain. No other pass can match
// what is in a chain, so this one runs last.
bool fuse_elementwise_chains(ir::Graph& graph);

// The last two are for 8-bit products alone, and run after all other passes. They keep small
// embeddings from being rounded on the scale of large numbers.

// (embeddings + positions) w becomes embeddings w, plus a constant that is multiplied at load.
bool take_out_position_terms(ir::Graph& graph);

// A Dense over a concatenation is told where the parts begin.
bool mark_input_parts(ir::Graph& graph);

}  // namespace fuseline::passes
