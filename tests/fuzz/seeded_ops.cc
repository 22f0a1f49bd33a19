// What the ops' fuzzer can check in every build. It is a part of fuzz_replay.
#include <gtest/gtest.h>

#include <random>

#include "fuzz/ops/interpreter.h"
#include "fuzz/support/target.h"
#include "ops/registry.h"

namespace fuseline::fuzz {
namespace {

TEST(OpCalls, AllHaveAnAnswerAndReachEveryOp) {
  for (const Block& program : valid_programs()) {
    EXPECT_EQ(interpret(program, 0), std::vector<std::string>());
  }
  for (const auto& [family, spec] : ops::registered_ops()) {
    if (spec->id.name() == "Kernel") continue;  // Only an extension can make one.
    EXPECT_TRUE(ops_that_answered().contains(spec->id.name()))
        << "calls.txt lacks " << spec->id.name();
  }
}

TEST(OpCalls, ChangedOnesAreRefusedOrGiveWhatWasInferred) {
  constexpr int kTrials = 10'000;
  const Target& target = **std::find_if(Target::all().begin(), Target::all().end(),
                                        [](const Target* each) { return each->name() == "ops"; });
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must replay.
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes(8 + random() % 24, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    EXPECT_NO_THROW(target.run(bytes)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace fuseline::fuzz
