#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/tables/table.h"

// Arrays and tables without pointers, which can be used where they lie in a file.
namespace fuseline::ops {

// Strings side by side. Whatever the splits hold, each string lies within the text.
struct JoinedStrings {
  std::string_view text;
  const std::uint64_t* splits;

  std::string_view operator[](std::int64_t index) const {
    const std::uint64_t end = std::min<std::uint64_t>(splits[index + 1], text.size());
    const std::uint64_t start = std::min(splits[index], end);
    return {text.data() + start, end - start};
  }
};

struct FlatArray {
  DType dtype = DType::kInvalid;
  Shape shape;
  Tensor elements;  // Of strings, all their text as uint8.
  Tensor splits{};  // Of strings, a uint64 for where each starts and one for where the last ends.

  // Copies only strings.
  static FlatArray of(const Tensor& tensor);
  // Checks dtypes and sizes, and reads nothing.
  static FlatArray of_strings(Shape shape, Tensor text, Tensor splits);

  JoinedStrings strings() const;
  // Strings take 16 bytes each, and their text is not copied.
  Tensor tensor() const;
  Tensor first_rows(std::int64_t rows) const;
};

struct FlatTable {
  std::string name;
  bool is_mutable = false;
  FlatArray keys;  // A row for each entry.
  // The same, and then any rows that Table::values_ending_with() has added.
  FlatArray values;
  std::vector<Tensor> reserved_keys{};
  Tensor index;  // The slots of a KeyIndex, under flat_hash().
  std::uint64_t seed = 0;
  IntRange value_range;
  bool values_count_up = false;
};

}  // namespace fuseline::ops
