#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "fuseline/signature.h"

namespace fuseline {

inline constexpr std::string_view kServingSignature = "serving_default";
// Of a SavedModel that has no signatures: what calling the loaded object runs.
inline constexpr std::string_view kCallSignature = "__call__";

// The one that is loaded when none is named. Null if there is none.
inline const Signature* default_signature(std::span<const Signature> signatures) {
  for (const std::string_view name : {kServingSignature, kCallSignature}) {
    const auto found = std::ranges::find(signatures, name, &Signature::name);
    if (found != signatures.end()) return &*found;
  }
  if (signatures.size() == 1) return signatures.data();
  // One that only resets state is not what the model is for.
  const auto answers = [](const Signature& signature) { return !signature.outputs.empty(); };
  if (std::ranges::count_if(signatures, answers) != 1) return nullptr;
  return &*std::ranges::find_if(signatures, answers);
}

}  // namespace fuseline
