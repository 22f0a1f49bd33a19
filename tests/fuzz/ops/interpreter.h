#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/ops/program.h"

namespace fuseline::fuzz {

// Takes each step through its op's constructor, infer(), lower() and run(), with little memory
// and time, and returns the refusals. `style` decides what is known at load, which operands may be
// overwritten and which outputs are wanted. Throws kInternal if an op breaks what it inferred.
//
// With FUSELINE_PRINT_CALLS set, each call is printed before it is made.
std::vector<std::string> interpret(const Block& program, std::uint32_t style);

// The ops that have given an answer in this process.
const std::set<std::string_view>& ops_that_answered();

}  // namespace fuseline::fuzz
