#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "graph/graph.h"

// The text form of the IR, for tests and for looking at a model:
//
//   (%x: float32[batch,7], %n: int32[]) {
//     %a, %b = Split(int32[]{1}, %x) {num_split=2}
//     %w = float32[7,4]{...}                       # "..." parses as seeded random values
//     %y = MatMul(%x, %w) {transpose_b=false}
//     %i = While(%n) (%j) {
//       %go = Less(%j, int32[]{3})
//       yield %go
//     } (%j) {
//       %next = AddV2(%j, int32[]{1})
//       yield %next
//     }
//     Assert(bool[]{true}) @"scope/check"          # a node's name; by default, its output's
//     yield %y, %i
//   }
//
// In a shape, a word is a symbol, "?" is a symbol of its own, 2*n is a product and [*] is an
// unknown rank. A constant with one element fills its shape, and a complex element is (1, -2).
// Attributes are written true, 1, 1.0, "text", float32, shape[?,3], a constant, or a [list] of
// these. A parsed value is named after its variable, so %x is "x:0" in reports; variables may hold
// slashes.
namespace fuseline::ir {

struct PrintOptions {
  bool types = false;  // A comment with each node's output types.
  bool names = false;  // Each node's name.
};

// Values and symbols are numbered in order, so graphs that are alike print alike.
std::string print(const Graph& graph, const PrintOptions& options = {});
std::string print(const Attr& attr);

std::unique_ptr<Graph> parse(std::string_view text);

}  // namespace fuseline::ir
