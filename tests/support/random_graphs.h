#pragma once

#include <random>
#include <string>

namespace fuseline::test {

// The text of a graph over float32[?,?] and float32[?,4], made of ops that move the batch about.
// Many such graphs refuse their inputs.
std::string random_graph(std::mt19937& random);

}  // namespace fuseline::test
