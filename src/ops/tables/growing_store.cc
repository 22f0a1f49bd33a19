#include "ops/tables/growing_store.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/tensor_values.h"
#include "ops/index_operands.h"
#include "ops/operand_checks.h"
#include "ops/strings/text.h"
#include "ops/tables/key_search.h"

namespace fuseline::ops {
namespace {

static_assert(Table::kAbsent == KeyIndex::kAbsent);

std::size_t text_bytes(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return 0;
  std::size_t bytes = 0;
  for (const std::string_view text : tensor.data<std::string_view>()) bytes += text.size();
  return bytes;
}

}  // namespace

template <typename T>
bool GrowingStore::is_reserved(const KeyList<T>& given, std::int64_t key) const {
  return std::ranges::any_of(kind().reserved_keys, [&](const Tensor& reserved) {
    return given.is(key, list(reserved.data<T>().data()), 0);
  });
}

template <typename T>
void GrowingStore::grow_index(std::int64_t needed) {
  if (needed <= index_.capacity()) return;
  index_ = KeyIndex(std::max(needed, 2 * size_));
  const KeyList<T> held = list(keys_.data<T>());
  for (std::int64_t entry = 0; entry < size_; ++entry) index_.insert(held.hash(entry), entry);
}

template <typename T>
void GrowingStore::add_entries(const Tensor& keys, const Tensor& values, std::int64_t count) {
  const KeyList<T> given = list(keys.data<T>().data());
  const std::int64_t width = kind().value_shape.element_count();
  std::int64_t most = size_;
  for (std::int64_t i = 0; i < count; ++i) most += is_reserved(given, i) ? 0 : 1;
  keys_.reserve(most * given.width, text_bytes(keys));
  values_.reserve(checked_product(most + (kind().has_vectors() ? kSpareRows : 0), width),
                  text_bytes(values));
  grow_index<T>(most);

  const KeyList<T> held = list(keys_.data<T>());
  std::array<std::uint64_t, kKeysAtOnce> hashes{};
  for (std::int64_t i = 0; i < count; ++i) {
    if (i % kKeysAtOnce == 0) {
      for (std::int64_t k = 0; k < std::min(kKeysAtOnce, count - i); ++k)
        index_.prefetch(hashes[k] = given.hash(i + k));
    }
    if (is_reserved(given, i)) continue;
    const std::uint64_t hash = hashes[i % kKeysAtOnce];
    std::int64_t entry =
        index_.find(hash, [&](std::int64_t known) { return held.is(known, given, i); });
    if (entry == KeyIndex::kAbsent) {
      index_.insert(hash, entry = size_++);
      keys_.put(entry * given.width, keys, i * given.width, given.width);
    } else if (!kind().is_mutable) {
      expect_same_value(entry, keys.view(i, {}), values.view(i, {}));
      continue;
    }
    values_.put(entry * width, values, i * width, width);
  }
}

void GrowingStore::expect_same_value(std::int64_t entry, const Tensor& key,
                                     const Tensor& value) const {
  const Tensor held = values_.as_tensor({size_}).view(entry, {});
  if (!identical(held, value)) {
    fail(ErrorCode::kFailedPrecondition, "table '{}' has two values for the key {}: {} and {}",
         kind().name, excerpt(key), excerpt(held), excerpt(value));
  }
}

void GrowingStore::add(const Tensor& keys, const Tensor& values) {
  const Shape& key_shape = kind().key_shape;
  const Shape& value_shape = kind().value_shape;
  expect_dtype(keys, kind().key_dtype, "keys");
  expect_dtype(values, kind().value_dtype, "values");
  const std::int64_t count = keys.size() / key_shape.element_count();
  FL_CHECK(count * key_shape.element_count() == keys.size(),
           "table '{}' expected keys of shape {}, found {}", kind().name, key_shape, keys.shape());
  FL_CHECK(values.size() == checked_product(count, value_shape.element_count()),
           "table '{}' expected a value of shape {} for each of {} keys, found values of shape {}",
           kind().name, value_shape, count, values.shape());

  // A large vocabulary may outlast any deadline, so it is memory that bounds the work.
  Context().expect_room(1, text_bytes(keys) + text_bytes(values));
  visit(TableKeyTypes{}, kind().key_dtype,
        [&]<typename T>() { add_entries<T>(keys, values, count); });
}

void GrowingStore::clear() {
  index_ = KeyIndex();
  keys_.clear();
  values_.clear();
  size_ = 0;
}

std::int64_t GrowingStore::memory_bytes() const {
  return keys_.memory_bytes() + values_.memory_bytes() + index_.memory_bytes();
}

void GrowingStore::find(const Tensor& keys, std::span<std::int64_t> entries,
                        DeadlineChecker& deadline) const {
  visit(TableKeyTypes{}, kind().key_dtype, [&]<typename T>() {
    const KeyList<T> given = list(keys.data<T>().data());
    const auto hash_of = [&](std::int64_t key) { return given.hash(key); };
    find_keys(given, list(keys_.data<T>()), size_, index_, hash_of, entries, deadline);
  });
}

Tensor GrowingStore::keys() const {
  Shape shape = kind().key_shape;
  shape.insert(0, size_);
  return keys_.as_tensor(std::move(shape));
}

Tensor GrowingStore::value_rows(std::int64_t rows) const {
  Shape shape = kind().value_shape;
  shape.insert(0, rows);
  return values_.as_tensor(std::move(shape));
}

Tensor GrowingStore::values_ending_with(const Tensor& row) {
  const std::int64_t width = kind().value_shape[0];
  for (std::int64_t last = size_; last < size_ + kSpareRows; ++last) {
    if (last == size_ + spare_rows_used_) {
      values_.put(last * width, row, 0, width);
      ++spare_rows_used_;
    }
    Tensor rows = value_rows(last + 1);
    if (identical(rows.view(last * width, {width}), row)) return rows;
  }
  return {};
}

std::unique_ptr<TableStore> GrowingStore::with_values(const Tensor& numbers) const {
  auto store = std::make_unique<GrowingStore>(
      TableKind{.name = kind().name, .key_dtype = kind().key_dtype, .value_dtype = DType::kInt64});
  store->size_ = size_;
  store->keys_ = keys_;
  store->index_ = index_;
  store->values_.reserve(size_, 0);
  store->values_.put(0, numbers, 0, size_);
  return store;
}

void GrowingStore::flatten_keys(FlatTable& table) const {
  table.keys = FlatArray::of(keys());
  // Only keys that were chosen to collide need a second seed.
  constexpr std::uint64_t kSeeds = 8;
  for (std::uint64_t attempt = 0; attempt < kSeeds; ++attempt) {
    table.seed = attempt * kMurmurMultiplier;
    const std::optional<KeyIndex> made =
        visit(TableKeyTypes{}, kind().key_dtype,
              [&]<typename T>() { return flat_index(list(keys_.data<T>()), size_, table.seed); });
    if (!made) continue;
    table.index = made->slots();
    return;
  }
  fail(ErrorCode::kUnimplemented, "table '{}' has too many keys with one fingerprint", kind().name);
}

FlatArray GrowingStore::flat_values() const {
  return FlatArray::of(value_rows(size_ + spare_rows_used_));
}

}  // namespace fuseline::ops
