#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "keras/files/isolated.h"

namespace fuseline::keras {
namespace {

constexpr Confinement kRoomy{.cpu_seconds = 60, .more_bytes = std::uint64_t{1} << 30U};

TEST(Isolated, GivesAReplyOfAnySizeAndNothingElse) {
  std::string text(1 << 20, 'a');
  EXPECT_TRUE(run_isolated(kRoomy, [&] { return text += 'b'; }) == text + 'b');
  EXPECT_EQ(text.back(), 'a');
}

TEST(Isolated, SurvivesACrashAnExceptionAndAnEndlessLoop) {
  EXPECT_FALSE(run_isolated(kRoomy, []() -> std::string { std::abort(); }));
  EXPECT_FALSE(run_isolated(kRoomy, []() -> std::string { throw std::runtime_error("bad"); }));
  EXPECT_FALSE(run_isolated({.cpu_seconds = 1, .more_bytes = kRoomy.more_bytes}, [] {
    while (getpid() > 0) {
    }
    return std::string();
  }));
}

TEST(Isolated, OpensNoFile) {
  const auto try_to_open = [] { return std::to_string(open("CMakeLists.txt", O_RDONLY) >= 0); };
  EXPECT_EQ(try_to_open(), "1");
  EXPECT_EQ(run_isolated(kRoomy, try_to_open), "0");
}

TEST(Isolated, StartsAgainIfItWaitsForGood) {
  void* page =
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int& starts = *static_cast<int*>(page);
  const auto wait_at_first = [&] {
    if (++starts == 1) pause();
    return std::string("done");
  };
  EXPECT_EQ(run_isolated(kRoomy, wait_at_first), "done");
  EXPECT_GE(starts, 2);
  munmap(page, sizeof(int));
}

}  // namespace
}  // namespace fuseline::keras
