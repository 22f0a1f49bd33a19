#include <gtest/gtest.h>

#include <random>
#include <string>

#include "base/crc32c.h"
#include "base/wire.h"
#include "import/files/slices.h"
#include "import/files/sorted_table.h"
#include "support/tensors.h"

namespace fuseline::importer {
namespace {

using namespace std::literals;

std::uint32_t bitwise_crc32c(std::string_view bytes) {
  std::uint32_t state = ~0U;
  for (const unsigned char byte : bytes) {
    state ^= byte;
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1U) ^ ((state & 1U) * 0x82F63B78U);
  }
  return ~state;
}

TEST(Crc32c, GivesTheStandardCheckValue) { EXPECT_EQ(crc32c("123456789"), 0xE3069283U); }

TEST(Crc32c, AgreesWithAPlainLoopAtAnyLengthAndCut) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::string bytes(40000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (const std::size_t size : {0, 1, 7, 8, 9, 12287, 12288, 12289, 24576, 39999}) {
    const std::string_view whole = std::string_view(bytes).substr(1, size);
    const std::uint32_t expected = bitwise_crc32c(whole);
    EXPECT_EQ(crc32c(whole), expected) << size;
    EXPECT_EQ(portable_crc32c(whole), expected) << size;
    EXPECT_EQ(crc32c(whole.substr(size / 3), crc32c(whole.substr(0, size / 3))), expected) << size;
  }
}

TEST(Wire, ReadsPackedAndUnpackedNumbersAlike) {
  std::vector<std::int64_t> numbers;
  for (const WireField& field : WireFields("\x18\x05\x1A\x03\x06\xAC\x02"sv))
    append_integers(field, numbers);
  EXPECT_EQ(numbers, (std::vector<std::int64_t>{5, 6, 300}));
}

TEST(Wire, RefusesAFieldThatRunsPastTheEnd) {
  EXPECT_TRUE(test::refuses([] { find_field("\x0A\x7F-", 1); }, "cut short", ErrorCode::kDataLoss));
  EXPECT_TRUE(test::refuses([] { find_field("\x08\xFF", 1); }, "cut short", ErrorCode::kDataLoss));
}

// A block, then how it is compressed, then the checksum of both.
std::string stored_block(std::string_view bytes, char compression) {
  std::string block = std::string(bytes) + compression;
  const std::uint32_t checksum = masked_crc(crc32c(block));
  return block.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

std::string varint(std::size_t number) {
  std::string bytes;
  for (; number >= 128; number /= 128) bytes += static_cast<char>(number % 128 + 128);
  return bytes + static_cast<char>(number);
}

// One block, which the table's own index lists so many times.
std::string table_of(std::string_view block, char compression, int listings = 1) {
  const std::string entries = stored_block(block, compression);
  const std::string handle = varint(0) + varint(block.size());
  std::string index;
  for (int i = 0; i < listings; ++i) {
    index += "\0\1"s + varint(handle.size()) + static_cast<char>(i) + handle;
  }
  index.append(4, '\0');
  std::string footer = "\0\0"s + varint(entries.size()) + varint(index.size());
  footer.resize(40);
  return entries + stored_block(index, 0) + footer + "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
}

// Early versions of TensorFlow compressed a checkpoint's index.
TEST(SortedTable, ReadsASnappyBlockWithSharedPrefixes) {
  // 25 bytes: a literal of 13, a copy of 4 from 1 back, and a literal of 8.
  const std::string_view compressed = "\x19\x30\0\2\1ab1\1\1\7cxyz\x01\x01\x1C\0\0\0\0\1\0\0\0"sv;
  EXPECT_EQ(read_sorted_table(table_of(compressed, 1)),
            (SortedTable{{"ab", "1"}, {"ac", "xyzzzzz"}}));
}

TEST(SortedTable, RefusesToGrowOutOfProportionToItsFile) {
  constexpr std::size_t kLength = 2000;
  std::string block = varint(0) + varint(kLength) + varint(0) + std::string(kLength, 'k');
  const std::string repeated = table_of(block + "\0\0\0\0"s, 0, 2);
  EXPECT_TRUE(test::refuses([&] { read_sorted_table(repeated); }, "overlap", ErrorCode::kDataLoss));

  for (std::size_t i = 0; i < 500; ++i) block += varint(kLength + i) + "\1\0k"s;
  const std::string grown = table_of(block + "\0\0\0\0"s, 0);
  EXPECT_TRUE(test::refuses([&] { read_sorted_table(grown); }, "too long", ErrorCode::kDataLoss));
}

TEST(Slices, ParsesWhatARestoreOpSpells) {
  EXPECT_EQ(parse_slice("13 4 2,3:-", {13, 4}), (VariableSlice{{2, 0}, {3, 4}}));
  EXPECT_EQ(parse_slice("", {13, 4}), whole_slice({13, 4}));
  EXPECT_TRUE(test::refuses([] { parse_slice("12 4 2,3:-", {13, 4}); }, "[13,4]"));
  EXPECT_TRUE(test::refuses([] { parse_slice("13 4 2,3", {13, 4}); }, "13 4 2,3"));
  EXPECT_TRUE(test::refuses([] { parse_slice("13 4 12,3:-", {13, 4}); }, "does not fit",
                            ErrorCode::kDataLoss));
}

TEST(Slices, CopiesWhatTwoBoxesShare) {
  const VariableSlice from{{1, 1}, {2, 3}};
  const VariableSlice to{{0, 2}, {3, 3}};
  Tensor target = Tensor::zeros(DType::kInt32, to.size);
  copy_slice(*intersect(from, to), test::tensor("int32[2,3]{1, 2, 3, 4, 5, 6}"), from, target, to);
  EXPECT_TRUE(test::close(target, test::tensor("int32[3,3]{0, 0, 0, 2, 3, 0, 5, 6, 0}")));
  EXPECT_FALSE(intersect(from, {{3, 0}, {1, 4}}));
}

}  // namespace
}  // namespace fuseline::importer
