#pragma once

#include <string_view>

#include "graph/extensions.h"
#include "keras/layer.h"

// The layers and activations that extensions supply.
namespace fuseline::keras {

// Gives `layer` to the extension that names it or, if the table lacks it, its class or its Lambda's
// function. Returns whether one does.
bool find_supplier(const Extensions& extensions, const Datum& saved, Layer& layer);

// Null if no extension gives it.
Value* apply_supplied_activation(const Call& call, std::string_view name, Value* x);

// One step of a supplied cell: its output, and then its new states.
std::vector<Value*> step_supplied_cell(const Call& call, Value* x, std::vector<Value*> states);

}  // namespace fuseline::keras
