#pragma once

#include <gtest/gtest.h>

#include <random>

#include "graph/graph.h"

namespace fuseline::test {

// Makes some calls with random inputs, and runs them apart and as one batch. Fails if they differ.
// Absent if the batch is refused, by the graph or by its guard, or has not one row for each.
std::optional<::testing::AssertionResult> batch_equals_calls(const ir::Graph& graph, bool has_guard,
                                                             std::mt19937& random);

}  // namespace fuseline::test
