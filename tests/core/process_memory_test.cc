#include <thread>
#include <vector>

#include "core/block_cache.h"
#include "core/blocks.h"
#include "core/process_memory.h"
#include "fuseline/tensor.h"
#include "support/checks.h"

namespace fuseline {
namespace {

constexpr std::int64_t kMegabyte = 1 << 20;

Tensor megabytes(std::int64_t count) {
  return Tensor::uninitialized(DType::kUInt8, {count * kMegabyte - 1024});
}

// The process has 100 MiB free.
class LimitedMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (kExactBlocks) GTEST_SKIP() << "this build has no cache, and counts no block";
    BlockCache::clear();
    before_ = ProcessMemory::used();
    ProcessMemory::set_limit(before_ + 100 * kMegabyte);
  }
  void TearDown() override { ProcessMemory::set_limit(0); }

  std::int64_t grown() const { return ProcessMemory::used() - before_; }

 private:
  std::int64_t before_ = 0;
};

TEST_F(LimitedMemory, AllThreadsShareTheLimit) {
  Tensor held;
  std::thread([&] { held = megabytes(60); }).join();
  EXPECT_TRUE(test::refuses([] { megabytes(60); }, "memory limit", ErrorCode::kResourceExhausted));
  held = {};
  EXPECT_EQ(grown(), 0);
  EXPECT_TRUE(megabytes(60).defined());
}

TEST_F(LimitedMemory, AShareLeavesAsMuchAsItTakes) {
  const MemoryShare share({});
  EXPECT_TRUE(test::refuses([] { megabytes(51); }, "left for other requests",
                            ErrorCode::kResourceExhausted));
  const Tensor most = megabytes(48);
  EXPECT_TRUE(test::refuses([] { megabytes(4); }, "left for other requests",
                            ErrorCode::kResourceExhausted));
  std::thread([] {
    const MemoryShare other({});
    EXPECT_TRUE(megabytes(20).defined());
  }).join();
}

TEST_F(LimitedMemory, AShareCountsWhatItHadAndMayLeaveLess) {
  {
    const MemoryShare share({.held = 40 * kMegabyte});
    EXPECT_TRUE(ProcessMemory::has_room(30 * kMegabyte));
    EXPECT_FALSE(ProcessMemory::has_room(31 * kMegabyte));
  }
  const MemoryShare share({.most_left_free = 10 * kMegabyte});
  EXPECT_TRUE(ProcessMemory::has_room(90 * kMegabyte));
  EXPECT_FALSE(ProcessMemory::has_room(91 * kMegabyte));
}

TEST_F(LimitedMemory, ManyThreadsCacheNoMoreThanFew) {
  std::vector<std::jthread> threads(32);
  for (std::jthread& thread : threads) thread = std::jthread([] { megabytes(1); });
  threads.clear();
  EXPECT_EQ(grown(), BlockCache::cached_bytes());
  EXPECT_LE(grown(), std::max<std::int64_t>(ProcessMemory::limit() / 8,
                                            std::thread::hardware_concurrency() * kMegabyte));
}

TEST_F(LimitedMemory, CachedBlocksAreReusedAndMakeRoom) {
  const void* first = megabytes(1).bytes();
  EXPECT_EQ(BlockCache::cached_bytes(), kMegabyte);
  EXPECT_EQ(megabytes(1).bytes(), first);
  EXPECT_TRUE(megabytes(100).defined());
  EXPECT_EQ(BlockCache::cached_bytes(), 0);
}

TEST(BlockCache, IdleBlocksAreGivenBack) {
  megabytes(8);
  EXPECT_TRUE(kExactBlocks || BlockCache::cached_bytes() >= 8 * kMegabyte);
  for (int i = 0; i < 6000 && BlockCache::cached_bytes() > 0; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_EQ(BlockCache::cached_bytes(), 0);
}

}  // namespace
}  // namespace fuseline
