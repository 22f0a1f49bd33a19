#pragma once

#include "keras/call.h"

namespace fuseline::keras {

// Applies what a setting such as `activation` holds: None, a name, or a serialised function or
// layer. It means what it did in the call's release.
Value* activate(const Call& call, const Datum& activation, Value* x);

// By its name in keras.activations. `settings` has its parameters, such as `negative_slope`.
Value* activate(const Call& call, std::string_view name, const Config& settings, Value* x);

}  // namespace fuseline::keras
