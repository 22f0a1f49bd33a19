#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/extensions.h"
#include "ops/tables/flat_table.h"
#include "stored/blobs.h"

// Constants and lookup tables. Small arrays lie in their records, and the others in blobs.
namespace fuseline::stored {

class TensorWriter {
 public:
  // Throws kUnimplemented for a tensor list, which only constant folding makes a constant of.
  std::string encode(const Tensor& tensor);
  // The records of the tables that have been met since the last call. Numbers go on counting.
  std::vector<std::string> take_tables();
  BlobWriter& blobs() { return blobs_; }

 private:
  std::string encode_array(const ops::FlatArray& array);
  std::string encode_numbers(const Tensor& tensor);
  std::string encode_table(const ops::FlatTable& table);

  BlobWriter blobs_;
  std::vector<Tensor> handles_;  // So that no other table gets the address of one.
  std::map<const ops::Table*, std::int64_t> table_numbers_;
  std::vector<std::string> new_tables_;
};

// For one thread at a time. Messages must last as long as it does.
class TensorReader {
 public:
  TensorReader(Blobs& blobs, Extensions extensions)
      : blobs_(blobs), extensions_(std::move(extensions)) {}

  void add_tables(std::span<const std::string_view> records);
  // Equal records give tensors at one address, unless they are small.
  Tensor decode(std::string_view message);
  // The same, but it may also be a kernel, which one of the extensions must have.
  Tensor decode_attribute(std::string_view message);
  // The same, for what a caller may see: numbers, bools or strings.
  Tensor decode_dense(std::string_view message);

 private:
  struct LazyTable {
    std::string_view record;
    Tensor handle{};
  };

  ops::FlatArray decode_array(std::string_view message);
  Tensor decode_numbers(std::string_view message);
  Tensor decode_table(std::string_view record);

  Blobs& blobs_;
  Extensions extensions_;
  std::vector<LazyTable> tables_;
  std::map<std::string_view, Tensor> strings_;  // By their records.
};

}  // namespace fuseline::stored
