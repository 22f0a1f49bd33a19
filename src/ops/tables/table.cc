#include "ops/tables/table.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <numeric>
#include <optional>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/index_operands.h"
#include "ops/operand_checks.h"
#include "ops/strings/text.h"
#include "ops/tables/elements.h"
#include "ops/tables/key_index.h"
#include "ops/tables/key_list.h"
#include "ops/tables/key_search.h"

namespace fuseline::ops {
namespace {

static_assert(Table::kAbsent == KeyIndex::kAbsent);

using TableKeyTypes = TypeList<std::string_view, std::int64_t, std::int32_t>;

// Room behind a table's vectors for the defaults that it is read with. Most have one. Compiled
// files hold up to 4, so it cannot be less.
constexpr std::int64_t kSpareRows = 4;

std::size_t text_bytes(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return 0;
  std::size_t bytes = 0;
  for (const std::string_view text : tensor.data<std::string_view>()) bytes += text.size();
  return bytes;
}

void check_sizes(const FlatTable& flat) {
  const Shape& keys = flat.keys.shape;
  const Shape& values = flat.values.shape;
  const DType key = flat.keys.dtype;
  const auto is_key = [&](const Tensor& reserved) {
    return reserved.shape() == keys.slice(1, keys.rank());
  };
  FL_CHECK((key == DType::kString || key == DType::kInt64 || key == DType::kInt32) &&
               (keys.rank() == 1 || (keys.rank() == 2 && keys[1] > 0)) && values.rank() > 0 &&
               values[0] >= keys[0] && values[0] - keys[0] <= kSpareRows &&
               std::ranges::all_of(flat.reserved_keys, is_key),
           "table '{}' cannot have the keys {}{} and values of shape {}", flat.name, key, keys,
           values);
  FL_CHECK(flat.index.dtype() == DType::kUInt64 && flat.index.size() > 0 &&
               flat.value_range.min <= flat.value_range.max,
           "table '{}' has no index, or no range of values", flat.name);
}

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
  // Of a table from a compiled file. `keys` and `values` then have only their dtypes.
  std::optional<FlatTable> flat;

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
      return given.is(key, list(reserved.data<T>().data()), 0);
    });
  }

  template <typename T>
  void find(const KeyList<T>& given, std::span<std::int64_t> entries,
            DeadlineChecker& deadline) const {
    const auto search = [&](const auto& held, const auto& hash_of) {
      find_keys(given, held, size, index, hash_of, entries, deadline);
    };
    if (!flat)
      return search(list(keys.data<T>()), [&](std::int64_t key) { return given.hash(key); });
    const auto flat_hash = [&](std::int64_t key) { return given.flat_hash(key, flat->seed); };
    if constexpr (std::is_same_v<T, std::string_view>) {
      search(KeyList<T, JoinedStrings>{flat->keys.strings(), given.width}, flat_hash);
    } else {
      search(list(flat->keys.elements.data<T>().data()), flat_hash);
    }
  }

  void add_flat_index(FlatTable& table) const {
    // Only keys that were chosen to collide need a second seed.
    constexpr std::uint64_t kSeeds = 8;
    for (std::uint64_t attempt = 0; attempt < kSeeds; ++attempt) {
      table.seed = attempt * kMurmurMultiplier;
      const std::optional<KeyIndex> made = visit(TableKeyTypes{}, keys.dtype, [&]<typename T>() {
        return flat_index(list(keys.data<T>()), size, table.seed);
      });
      if (!made) continue;
      table.index = made->slots();
      return;
    }
    fail(ErrorCode::kUnimplemented, "table '{}' has too many keys with one fingerprint", name);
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
          index.find(hash, [&](std::int64_t known) { return held.is(known, given, i); });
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

Tensor Table::over(FlatTable flat) {
  check_sizes(flat);
  auto state = std::make_unique<State>();
  state->name = flat.name;
  state->key_shape = flat.keys.shape.slice(1, flat.keys.shape.rank());
  state->value_shape = flat.values.shape.slice(1, flat.values.shape.rank());
  state->is_mutable = flat.is_mutable;
  state->is_filled = state->is_sealed = true;
  state->reserved_keys = flat.reserved_keys;
  state->size = flat.keys.shape[0];
  state->keys.dtype = flat.keys.dtype;
  state->values.dtype = flat.values.dtype;
  state->index = KeyIndex(flat.index, state->size);
  state->value_range = flat.value_range;
  state->values_count_up = flat.values_count_up;
  if (flat.values.dtype != DType::kString)
    state->sealed_values = flat.values.first_rows(state->size);
  state->flat = std::move(flat);
  return wrap(DType::kResource, std::unique_ptr<Object>(new Table(std::move(state))));
}

FlatTable Table::flat() const {
  FL_CHECK(is_sealed() && is_filled(), "table '{}' is still being filled", name());
  const std::lock_guard lock(state_->spare_rows_mutex);
  FlatTable flat;
  if (state_->flat) {
    flat = *state_->flat;
  } else {
    flat = {.name = name(),
            .is_mutable = state_->is_mutable,
            .keys = FlatArray::of(keys()),
            .reserved_keys = state_->reserved_keys,
            .value_range = value_range(),
            .values_count_up = values_count_up()};
    state_->add_flat_index(flat);
  }
  if (state_->remake_values) {
    flat.values = FlatArray::of(values());
  } else if (!state_->flat) {
    Shape rows = value_shape();
    rows.insert(0, size() + state_->spare_rows_used);
    flat.values = FlatArray::of(state_->values.as_tensor(std::move(rows)));
  }
  return flat;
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
  if (state_->flat) return state_->flat->keys.tensor();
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
  // A file has the rows that its signatures asked for, and no room for others.
  const std::optional<FlatTable>& flat = state_->flat;
  const std::int64_t end = flat ? flat->values.shape[0] : size() + kSpareRows;
  for (std::int64_t last = size(); last < end; ++last) {
    if (!flat && last == size() + state_->spare_rows_used) {
      state_->values.put(last * width, row, 0, width);
      ++state_->spare_rows_used;
    }
    Tensor rows =
        flat ? flat->values.first_rows(last + 1) : state_->values.as_tensor({last + 1, width});
    if (identical(rows.view(last * width, {width}), row)) return rows;
  }
  return {};
}

Tensor Table::numbered() const {
  Tensor numbers = Tensor::uninitialized(DType::kInt64, {size()});
  const std::span<std::int64_t> entries = numbers.mutable_data<std::int64_t>();
  std::iota(entries.begin(), entries.end(), 0);
  if (const std::optional<FlatTable>& flat = state_->flat) {
    return over({.name = name(),
                 .keys = flat->keys,
                 .values = FlatArray::of(numbers),
                 .index = flat->index,
                 .seed = flat->seed,
                 .value_range = {0, std::max<std::int64_t>(size() - 1, 0)},
                 .values_count_up = true});
  }
  auto state = std::make_unique<State>();
  state->name = name();
  state->is_filled = true;
  state->size = size();
  state->keys = state_->keys;
  state->index = state_->index;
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
  if (state_->flat) state_->flat->values = {};
}

std::string_view Table::text_value(std::int64_t position) const {
  if (state_->flat) return state_->flat->values.strings()[position];
  return state_->values.data<std::string_view>()[position];
}

Tensor Table::values() const {
  if (state_->remake_values) return state_->remake_values();
  if (state_->sealed_values.defined()) return state_->sealed_values;
  if (state_->flat) return state_->flat->values.first_rows(size());
  Shape shape = value_shape();
  shape.insert(0, size());
  return state_->values.as_tensor(std::move(shape));
}

}  // namespace fuseline::ops
