#pragma once

#include <cstdint>
#include <memory>

#include "ops/tables/elements.h"
#include "ops/tables/key_index.h"
#include "ops/tables/key_list.h"
#include "ops/tables/table_store.h"

namespace fuseline::ops {

// The store of a table that is filled by a model's initializers, its checkpoint or a call.
class GrowingStore final : public TableStore {
 public:
  explicit GrowingStore(const TableKind& kind)
      : TableStore(kind), keys_(kind.key_dtype), values_(kind.value_dtype) {}

  // A key that is there already gets the new value, or in an immutable table must have it.
  void add(const Tensor& keys, const Tensor& values);
  void clear();

  std::int64_t size() const override { return size_; }
  std::int64_t memory_bytes() const override;
  void find(const Tensor& keys, std::span<std::int64_t> entries,
            DeadlineChecker& deadline) const override;
  Tensor keys() const override;
  Tensor values() const override { return value_rows(size_); }
  std::string_view text_value(std::int64_t position) const override {
    return values_.data<std::string_view>()[position];
  }
  Tensor values_ending_with(const Tensor& row) override;
  void free_values() override { values_.clear(); }
  std::unique_ptr<TableStore> with_values(const Tensor& numbers) const override;
  void flatten_keys(FlatTable& table) const override;
  FlatArray flat_values() const override;

 private:
  template <typename T>
  KeyList<T> list(const T* elements) const {
    return {elements, kind().key_shape.element_count()};
  }
  template <typename T>
  bool is_reserved(const KeyList<T>& given, std::int64_t key) const;
  template <typename T>
  void grow_index(std::int64_t needed);
  template <typename T>
  void add_entries(const Tensor& keys, const Tensor& values, std::int64_t count);
  void expect_same_value(std::int64_t entry, const Tensor& key, const Tensor& value) const;
  Tensor value_rows(std::int64_t rows) const;

  std::int64_t size_ = 0;
  std::int64_t spare_rows_used_ = 0;
  Elements keys_;
  Elements values_;
  KeyIndex index_;
};

}  // namespace fuseline::ops
