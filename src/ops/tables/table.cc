#include "ops/tables/table.h"

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <numeric>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/index_operands.h"
#include "ops/operand_checks.h"
#include "ops/strings/text.h"
#include "ops/tables/elements.h"
#include "ops/tables/key_index.h"

namespace fuseline::ops {
namespace {

static_assert(Table::kAbsent == KeyIndex::kAbsent);

using TableKeyTypes = TypeList<std::string_view, std::int64_t, std::int32_t>;

// Keys are searched for in blocks, a step at a time, so that their cache misses overlap.
constexpr std::int64_t kKeysAtOnce = 64;
// The keys of a smaller table are likely in cache, and fetching them ahead would be wasted.
constexpr std::int64_t kMostCachedKeys = 1 << 13;
// Room behind a table's vectors for the defaults that it is read with. Most have one.
constexpr std::int64_t kSpareRows = 4;

std::size_t text_bytes(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return 0;
  std::size_t bytes = 0;
  for (const std::string_view text : tensor.data<std::string_view>()) bytes += text.size();
  return bytes;
}

// Abseil's own hash of text is faster than the standard one, which it would otherwise call.
absl::string_view hashable(std::string_view text) { return {text.data(), text.size()}; }
std::int64_t hashable(std::int64_t number) { return number; }

// Keys of `width` elements each, side by side.
template <typename T>
struct KeyList {
  const T* elements;
  std::int64_t width;

  const T* operator[](std::int64_t key) const { return elements + key * width; }

  std::uint64_t hash(std::int64_t key) const {
    std::uint64_t hash = absl::HashOf(hashable((*this)[key][0]));
    for (std::int64_t i = 1; i < width; ++i) hash = absl::HashOf(hash, hashable((*this)[key][i]));
    return hash;
  }

  bool is(std::int64_t key, const T* other) const {
    for (std::int64_t i = 0; i < width; ++i) {
      if ((*this)[key][i] != other[i]) return false;
    }
    return true;
  }
};

}  // namespace

struct Table::State {
  std::string name;
  Shape key_shape;
  Shape value_shape;
  bool is_mutable = false;
  bool is_filled = false;
  bool is_sealed = false;
  AssetReader read_asset;
  // A dense table saves its unused buckets too, under these keys.
  std::vector<Tensor> reserved_keys;

  std::int64_t size = 0;
  Elements keys;
  Elements values;
  KeyIndex index;
  // Set by seal().
  IntRange value_range;
  bool values_count_up = false;
  Tensor sealed_values;
  std::function<Tensor()> remake_values;  // In place of the values.
  // A signature may be compiled while another runs, which reads only the rows that it was given.
  std::mutex spare_rows_mutex;
  std::int64_t spare_rows_used = 0;

  bool has_vectors() const {
    return is_floating(values.dtype) && key_shape.rank() == 0 && value_shape.rank() == 1;
  }

  void expect_open() const {
    if (is_sealed) {
      fail(ErrorCode::kFailedPrecondition, "table '{}' cannot change once the model has loaded",
           name);
    }
  }

  template <typename T>
  KeyList<T> list(const T* elements) const {
    return {elements, key_shape.element_count()};
  }

  template <typename T>
  bool is_reserved(const KeyList<T>& given, std::int64_t key) const {
    return std::ranges::any_of(reserved_keys, [&](const Tensor& reserved) {
      return given.is(key, reserved.data<T>().data());
    });
  }

  template <typename T>
  void find(const KeyList<T>& given, std::span<std::int64_t> entries,
            DeadlineChecker& deadline) const {
    constexpr bool kIsText = std::is_same_v<T, std::string_view>;
    const KeyList<T> held{keys.data<T>(), given.width};
    std::array<std::uint64_t, kKeysAtOnce> hashes;
    for (std::int64_t first = 0; first < std::ssize(entries); first += kKeysAtOnce) {
      const std::int64_t count = std::min(kKeysAtOnce, std::ssize(entries) - first);
      const std::span<std::int64_t> found = entries.subspan(first, count);
      for (std::int64_t i = 0; i < count; ++i) {
        for (const T& element : std::span(given[first + i], given.width)) {
          if constexpr (kIsText) {
            deadline.step(element.size());
          } else {
            deadline.step();
          }
        }
        index.prefetch(hashes[i] = given.hash(first + i));
      }
      if (size > kMostCachedKeys) {
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int64_t likely = index.find(hashes[i], [](std::int64_t) { return true; });
          __builtin_prefetch(held[found[i] = std::max<std::int64_t>(likely, 0)]);
        }
        if constexpr (kIsText) {
          for (const std::int64_t likely : found) {
            // Texts are compared 32 bytes at a time, which often reaches into the next cache line.
            const std::string_view text = *held[likely];
            const auto start = reinterpret_cast<std::uintptr_t>(text.data());
            for (const std::uintptr_t byte :
                 {start, start + std::max<std::size_t>(text.size(), 31)})
              __builtin_prefetch(std::bit_cast<const char*>(byte));
          }
        }
      }
      for (std::int64_t i = 0; i < count; ++i) {
        found[i] = index.find(hashes[i],
                              [&](std::int64_t entry) { return held.is(entry, given[first + i]); });
      }
    }
  }

  template <typename T>
  void grow_index(std::int64_t needed) {
    if (needed <= index.capacity()) return;
    index = KeyIndex(std::max(needed, 2 * size));
    const KeyList<T> held = list(keys.data<T>());
    for (std::int64_t entry = 0; entry < size; ++entry) index.insert(held.hash(entry), entry);
  }

  template <typename T>
  void add_entries(const Tensor& new_keys, const Tensor& new_values, std::int64_t count) {
    const KeyList<T> given = list(new_keys.data<T>().data());
    const std::int64_t width = value_shape.element_count();
    std::int64_t most = size;
    for (std::int64_t i = 0; i < count; ++i) most += is_reserved(given, i) ? 0 : 1;
    keys.reserve(most * given.width, text_bytes(new_keys));
    values.reserve(checked_product(most + (has_vectors() ? kSpareRows : 0), width),
                   text_bytes(new_values));
    grow_index<T>(most);

    const KeyList<T> held = list(keys.data<T>());
    std::array<std::uint64_t, kKeysAtOnce> hashes{};
    for (std::int64_t i = 0; i < count; ++i) {
      if (i % kKeysAtOnce == 0) {
        for (std::int64_t k = 0; k < std::min(kKeysAtOnce, count - i); ++k)
          index.prefetch(hashes[k] = given.hash(i + k));
      }
      if (is_reserved(given, i)) continue;
      const std::uint64_t hash = hashes[i % kKeysAtOnce];
      std::int64_t entry =
          index.find(hash, [&](std::int64_t known) { return held.is(known, given[i]); });
      if (entry == kAbsent) {
        index.insert(hash, entry = size++);
        keys.put(entry * given.width, new_keys, i * given.width, given.width);
      } else if (!is_mutable) {
        expect_same_value(entry, new_keys.view(i, {}), new_values.view(i, {}));
        continue;
      }
      values.put(entry * width, new_values, i * width, width);
    }
  }

  void expect_same_value(std::int64_t entry, const Tensor& key, const Tensor& value) const {
    const Tensor held = values.as_tensor({size}).view(entry, {});
    if (!identical(held, value)) {
      fail(ErrorCode::kFailedPrecondition, "table '{}' has two values for the key {}: {} and {}",
           name, excerpt(key), excerpt(held), excerpt(value));
    }
  }

  void add(const Tensor& new_keys, const Tensor& new_values) {
    expect_dtype(new_keys, keys.dtype, "keys");
    expect_dtype(new_values, values.dtype, "values");
    const std::int64_t width = value_shape.element_count();
    const std::int64_t count = new_keys.size() / key_shape.element_count();
    FL_CHECK(count * key_shape.element_count() == new_keys.size(),
             "table '{}' expected keys of shape {}, found {}", name, key_shape, new_keys.shape());
    FL_CHECK(
        new_values.size() == checked_product(count, width),
        "table '{}' expected a value of shape {} for each of {} keys, found values of shape {}",
        name, value_shape, count, new_values.shape());

    // A large vocabulary may outlast any deadline, so it is memory that bounds the work.
    Context().expect_room(1, text_bytes(new_keys) + text_bytes(new_values));
    visit(TableKeyTypes{}, keys.dtype,
          [&]<typename T>() { add_entries<T>(new_keys, new_values, count); });
    is_filled = true;
  }
};

Table::Table(std::unique_ptr<State> state) : state_(std::move(state)) {}
Table::~Table() = default;

bool Table::is_made_by(std::string_view op_name) {
  if (op_name.ends_with("V2")) op_name.remove_suffix(2);
  return op_name == "HashTable" || op_name == "MutableHashTable" ||
         op_name == "MutableHashTableOfTensors" || op_name == "MutableDenseHashTable";
}

Tensor Table::make(std::string_view op_name, const Attrs& attrs,
                   const std::vector<Tensor>& operands, std::string_view name,
                   AssetReader read_asset) {
  auto state = std::make_unique<State>();
  state->name = name;
  state->read_asset = std::move(read_asset);
  state->is_mutable = state->is_filled = op_name.starts_with("Mutable");
  const DType key = state->keys.dtype = attrs.get<DType>("key_dtype");
  const DType value = state->values.dtype = attrs.get<DType>("value_dtype");
  if ((key != DType::kString && key != DType::kInt64 && key != DType::kInt32) ||
      size_of(value) == 0) {
    fail(ErrorCode::kUnimplemented, "tables from {} to {} are not supported", key, value);
  }
  if (state->is_mutable && attrs.find("value_shape") != nullptr) {
    if (const auto& shape = attrs.get<PartialShape>("value_shape"))
      state->value_shape = Shape(*shape);
  }
  for (const Tensor& reserved : operands) {
    FL_CHECK(state->is_mutable && reserved.rank() <= 1 && reserved.size() > 0 &&
                 reserved.shape() == operands[0].shape(),
             "expected a dense table's empty and deleted keys to be scalars or vectors of one "
             "shape, found {}",
             reserved.shape());
    state->key_shape = reserved.shape();
    state->reserved_keys.push_back(reserved.clone());
  }
  return wrap(DType::kResource, std::unique_ptr<Object>(new Table(std::move(state))));
}

Tensor Table::blank() const {
  auto state = std::make_unique<State>();
  state->name = name();
  state->key_shape = key_shape();
  state->value_shape = value_shape();
  state->is_mutable = state->is_filled = state_->is_mutable;
  state->reserved_keys = state_->reserved_keys;
  state->keys.dtype = key_dtype();
  state->values.dtype = value_dtype();
  return wrap(DType::kResource, std::unique_ptr<Object>(new Table(std::move(state))));
}

const Table* Table::of(const Type& handle) {
  if (handle.dtype != DType::kResource || !handle.constant.defined()) return nullptr;
  return &unwrap<Table>(handle.constant);
}

const std::string& Table::name() const { return state_->name; }
DType Table::key_dtype() const { return state_->keys.dtype; }
DType Table::value_dtype() const { return state_->values.dtype; }
const Shape& Table::key_shape() const { return state_->key_shape; }
const Shape& Table::value_shape() const { return state_->value_shape; }
bool Table::is_filled() const { return state_->is_filled; }
bool Table::is_sealed() const { return state_->is_sealed; }
std::int64_t Table::size() const { return state_->size; }
IntRange Table::value_range() const { return state_->value_range; }
bool Table::values_count_up() const { return state_->values_count_up; }

std::int64_t Table::memory_bytes() const {
  return state_->keys.memory_bytes() + state_->values.memory_bytes() + state_->index.memory_bytes();
}

void Table::seal() {
  if (is_sealed()) return;
  state_->sealed_values = values();
  state_->is_sealed = true;
  state_->read_asset = nullptr;
  if (values().size() == 0 || (value_dtype() != DType::kInt64 && value_dtype() != DType::kInt32))
    return;
  visit(IndexTypes{}, value_dtype(), [&]<typename T>() {
    const std::span<const T> held = state_->sealed_values.data<T>();
    const auto [least, greatest] = std::ranges::minmax(held);
    state_->value_range = {least, greatest};
    const auto is_gap = [](T value, T next) { return next <= value || next - 1 != value; };
    state_->values_count_up = std::ranges::adjacent_find(held, is_gap) == held.end();
  });
}

void Table::initialize(const Tensor& keys, const Tensor& values) {
  FL_CHECK(!state_->is_mutable, "table '{}' is mutable, so it has no initializer", name());
  if (!is_filled()) {
    state_->expect_open();
    state_->add(keys, values);
  } else if (keys.size() != size()) {
    fail(ErrorCode::kFailedPrecondition,
         "table '{}' was initialized with {} entries, and then again with {}", name(), size(),
         keys.size());
  }
}

void Table::insert(const Tensor& keys, const Tensor& values) {
  state_->expect_open();
  FL_CHECK(state_->is_mutable, "table '{}' is immutable, so nothing can be inserted", name());
  state_->add(keys, values);
}

void Table::import(const Tensor& keys, const Tensor& values) {
  if (!state_->is_mutable && is_filled()) return;
  state_->expect_open();
  state_->index = KeyIndex();
  state_->keys.clear();
  state_->values.clear();
  state_->size = 0;
  state_->add(keys, values);
}

std::string Table::read_asset(std::string_view saved_path) const {
  state_->expect_open();
  if (!state_->read_asset) {
    fail(ErrorCode::kFailedPrecondition, "table '{}' may read no files", name());
  }
  return state_->read_asset(saved_path);
}

void Table::find(const Tensor& keys, std::span<std::int64_t> entries,
                 DeadlineChecker& deadline) const {
  visit(TableKeyTypes{}, key_dtype(), [&]<typename T>() {
    state_->find(state_->list(keys.data<T>().data()), entries, deadline);
  });
}

Tensor Table::keys() const {
  Shape shape = key_shape();
  shape.insert(0, size());
  return state_->keys.as_tensor(std::move(shape));
}

bool Table::holds_embeddings() const {
  return is_sealed() && state_->has_vectors() && size() > 0 && value_shape()[0] > 0;
}

Tensor Table::values_ending_with(const Tensor& row) const {
  const std::lock_guard lock(state_->spare_rows_mutex);
  const std::int64_t width = value_shape()[0];
  if (state_->remake_values) {
    Tensor rows = Tensor::uninitialized(value_dtype(), {size() + 1, width});
    const Tensor remade = values();
    std::copy_n(row.bytes(), row.byte_size(),
                std::copy_n(remade.bytes(), remade.byte_size(), rows.mutable_bytes()));
    return rows;
  }
  for (std::int64_t last = size(); last < size() + kSpareRows; ++last) {
    if (last == size() + state_->spare_rows_used) {
      state_->values.put(last * width, row, 0, width);
      ++state_->spare_rows_used;
    }
    Tensor rows = state_->values.as_tensor({last + 1, width});
    if (identical(rows.view(last * width, {width}), row)) return rows;
  }
  return {};
}

Tensor Table::numbered() const {
  auto state = std::make_unique<State>();
  state->name = name();
  state->is_filled = true;
  state->size = size();
  state->keys = state_->keys;
  state->index = state_->index;
  Tensor numbers = Tensor::uninitialized(DType::kInt64, {size()});
  const std::span<std::int64_t> entries = numbers.mutable_data<std::int64_t>();
  std::iota(entries.begin(), entries.end(), 0);
  state->values.dtype = DType::kInt64;
  state->values.reserve(size(), 0);
  state->values.put(0, numbers, 0, size());
  std::unique_ptr<Table> table(new Table(std::move(state)));
  table->seal();
  return wrap(DType::kResource, std::move(table));
}

void Table::replace_values(std::function<Tensor()> remake) {
  const std::lock_guard lock(state_->spare_rows_mutex);
  if (state_->remake_values) return;
  state_->remake_values = std::move(remake);
  state_->sealed_values = {};
  state_->values.clear();
}

Tensor Table::values() const {
  if (state_->remake_values) return state_->remake_values();
  if (is_sealed()) return state_->sealed_values;
  Shape shape = value_shape();
  shape.insert(0, size());
  return state_->values.as_tensor(std::move(shape));
}

}  // namespace fuseline::ops
