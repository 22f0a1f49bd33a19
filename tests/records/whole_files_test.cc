// Files that are read whole can be far larger in memory than on disk.

#include <gtest/gtest.h>

#include <algorithm>

#include "core/memory_budget.h"
#include "records/files/json_splitter.h"
#include "records/npz.h"
#include "support/tensors.h"

namespace fuseline::records {
namespace {

// One array of `count` one-byte elements.
std::string npz_of(std::string_view type, int count) {
  const std::string header =
      fmt::format("{{'descr': '|{}', 'fortran_order': False, 'shape': ({},)}}\n", type, count);
  const std::string npy = "\x93NUMPY\x01" +
                          std::string{'\0', static_cast<char>(header.size()), '\0'} + header +
                          std::string(count, 'a');
  std::string_view rest = npy;
  const NpzMember member{"x.npy", npy.size(), [&](char* room, std::size_t size) {
                           size = rest.copy(room, size);
                           rest.remove_prefix(size);
                           return size;
                         }};
  std::string file;
  write_npz({&member, 1}, [&](std::string_view bytes) { file += bytes; });
  return file;
}

TEST(Npz, CountsItsArraysAgainstTheBudget) {
  const std::string numbers = npz_of("u1", 1'000'000);
  const std::string strings = npz_of("S1", 1'000'000);
  EXPECT_EQ(read_npz(strings)[0].second.size(), 1'000'000);

  const MemoryBudget roomy(30'000'000, "memory");
  EXPECT_EQ(read_npz(numbers)[0].second.size(), 1'000'000);
  EXPECT_TRUE(test::refuses([&] { read_npz(strings); }, "memory", ErrorCode::kResourceExhausted));
  const MemoryBudget tight(500'000, "memory");
  EXPECT_TRUE(test::refuses([&] { read_npz(numbers); }, "500000", ErrorCode::kResourceExhausted));
}

TEST(JsonSplitter, RefusesASoleObjectThatIsTooLargeForTheBudget) {
  const MemoryBudget budget(1 << 30, "memory");
  Input endless = Input::filtered(Input::open("/dev/null"),
                                  [first = '{'](Input&, char* room, std::size_t size) mutable {
                                    std::fill_n(room, size, '0');
                                    room[0] = std::exchange(first, ',');
                                    return size;
                                  });
  InputFile file{"endless", Format::kJson, std::move(endless)};
  JsonSplitter splitter(file, false);
  EXPECT_TRUE(test::refuses([&] { splitter.sole_object(); }, "read whole may have 64 MiB"));
}

}  // namespace
}  // namespace fuseline::records
