#include "ops/tables/flat_store.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "core/tensor_values.h"
#include "ops/tables/key_search.h"

namespace fuseline::ops {
namespace {

void check_sizes(const FlatTable& flat) {
  const Shape& keys = flat.keys.shape;
  const Shape& values = flat.values.shape;
  const auto is_key = [&](const Tensor& reserved) {
    return reserved.shape() == keys.slice(1, keys.rank());
  };
  FL_CHECK(is_table_key(flat.keys.dtype) &&
               (keys.rank() == 1 || (keys.rank() == 2 && keys[1] > 0)) && values.rank() > 0 &&
               values[0] >= keys[0] && values[0] - keys[0] <= kSpareRows &&
               std::ranges::all_of(flat.reserved_keys, is_key),
           "table '{}' cannot have the keys {}{} and values of shape {}", flat.name,
           flat.keys.dtype, keys, values);
  FL_CHECK(flat.index.dtype() == DType::kUInt64 && flat.index.size() > 0 &&
               flat.value_range.min <= flat.value_range.max,
           "table '{}' has no index, or no range of values", flat.name);
}

TableKind kind_of(const FlatTable& flat) {
  return {.name = flat.name,
          .is_mutable = flat.is_mutable,
          .key_dtype = flat.keys.dtype,
          .value_dtype = flat.values.dtype,
          .key_shape = flat.keys.shape.slice(1, flat.keys.shape.rank()),
          .value_shape = flat.values.shape.slice(1, flat.values.shape.rank()),
          .reserved_keys = flat.reserved_keys};
}

class FlatStore final : public TableStore {
 public:
  explicit FlatStore(FlatTable flat)
      : TableStore(kind_of(flat)),
        flat_(std::move(flat)),
        index_(flat_.index, flat_.keys.shape[0]) {}

  std::int64_t size() const override { return flat_.keys.shape[0]; }
  // The arrays are the file's.
  std::int64_t memory_bytes() const override { return 0; }

  void find(const Tensor& keys, std::span<std::int64_t> entries,
            DeadlineChecker& deadline) const override {
    visit(TableKeyTypes{}, kind().key_dtype, [&]<typename T>() {
      const KeyList<T> given{keys.data<T>().data(), kind().key_shape.element_count()};
      const auto hash_of = [&](std::int64_t key) { return given.flat_hash(key, flat_.seed); };
      find_keys(given, held_keys<T>(given.width), size(), index_, hash_of, entries, deadline);
    });
  }

  Tensor keys() const override { return flat_.keys.tensor(); }
  Tensor values() const override { return flat_.values.first_rows(size()); }

  std::string_view text_value(std::int64_t position) const override {
    return flat_.values.strings()[position];
  }

  // A file has the rows that its signatures asked for, and no room for others.
  Tensor values_ending_with(const Tensor& row) override {
    const std::int64_t width = kind().value_shape[0];
    for (std::int64_t last = size(); last < flat_.values.shape[0]; ++last) {
      Tensor rows = flat_.values.first_rows(last + 1);
      if (identical(rows.view(last * width, {width}), row)) return rows;
    }
    return {};
  }

  void free_values() override { flat_.values = {}; }

  std::unique_ptr<TableStore> with_values(const Tensor& numbers) const override {
    FlatTable numbered{.name = flat_.name, .values = FlatArray::of(numbers)};
    flatten_keys(numbered);
    return std::make_unique<FlatStore>(std::move(numbered));
  }

  void flatten_keys(FlatTable& table) const override {
    table.keys = flat_.keys;
    table.index = flat_.index;
    table.seed = flat_.seed;
  }

  FlatArray flat_values() const override { return flat_.values; }

 private:
  template <typename T>
  using HeldKeys =
      KeyList<T, std::conditional_t<std::is_same_v<T, std::string_view>, JoinedStrings, const T*>>;

  template <typename T>
  HeldKeys<T> held_keys(std::int64_t width) const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return {flat_.keys.strings(), width};
    } else {
      return {flat_.keys.elements.data<T>().data(), width};
    }
  }

  FlatTable flat_;
  KeyIndex index_;
};

}  // namespace

std::unique_ptr<TableStore> flat_store(FlatTable flat) {
  check_sizes(flat);
  return std::make_unique<FlatStore>(std::move(flat));
}

}  // namespace fuseline::ops
