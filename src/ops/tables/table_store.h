#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/visit.h"
#include "ops/deadline_checker.h"
#include "ops/tables/flat_table.h"

namespace fuseline::ops {

using TableKeyTypes = TypeList<std::string_view, std::int64_t, std::int32_t>;

constexpr bool is_table_key(DType dtype) {
  return dtype == DType::kString || dtype == DType::kInt64 || dtype == DType::kInt32;
}

// Room behind a table's vectors for the defaults that it is read with. Most have one. Compiled
// files hold up to 4, so it cannot be less.
inline constexpr std::int64_t kSpareRows = 4;

// What a table is, whatever entries it has.
struct TableKind {
  std::string name;
  bool is_mutable = false;
  DType key_dtype = DType::kInvalid;
  DType value_dtype = DType::kInvalid;
  Shape key_shape{};
  Shape value_shape{};
  // A dense table saves its unused buckets too, under these keys.
  std::vector<Tensor> reserved_keys{};

  bool has_vectors() const {
    return is_floating(value_dtype) && key_shape.rank() == 0 && value_shape.rank() == 1;
  }
};

// Where a Table keeps its entries: in memory that grows, or in the arrays of a compiled file.
// Methods that Table has too are described there.
class TableStore {
 public:
  explicit TableStore(TableKind kind) : kind_(std::move(kind)) {}
  TableStore(const TableStore&) = delete;
  TableStore& operator=(const TableStore&) = delete;
  virtual ~TableStore() = default;

  const TableKind& kind() const { return kind_; }

  virtual std::int64_t size() const = 0;
  virtual std::int64_t memory_bytes() const = 0;
  virtual void find(const Tensor& keys, std::span<std::int64_t> entries,
                    DeadlineChecker& deadline) const = 0;
  virtual Tensor keys() const = 0;
  virtual Tensor values() const = 0;
  virtual std::string_view text_value(std::int64_t position) const = 0;
  virtual Tensor values_ending_with(const Tensor& row) = 0;
  // From then on only the keys may be read.
  virtual void free_values() = 0;
  // An immutable store that shares these keys, which are scalars, and has an int64 for each.
  virtual std::unique_ptr<TableStore> with_values(const Tensor& numbers) const = 0;

  // Sets the keys, the index and its seed.
  virtual void flatten_keys(FlatTable& table) const = 0;
  virtual FlatArray flat_values() const = 0;

 private:
  TableKind kind_;
};

}  // namespace fuseline::ops
