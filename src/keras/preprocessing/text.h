#pragma once

#include "keras/call.h"

namespace fuseline::keras {

Outputs text_vectorization(const Call& call);

}  // namespace fuseline::keras
