#include "ops/tables/table.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "core/check.h"
#include "core/visit.h"
#include "ops/operand_checks.h"
#include "ops/tables/flat_store.h"
#include "ops/tables/growing_store.h"

namespace fuseline::ops {

struct Table::State {
  explicit State(std::unique_ptr<TableStore> entries) : store(std::move(entries)) {}

  std::unique_ptr<TableStore> store;
  bool is_filled = store->kind().is_mutable;
  bool is_sealed = false;
  AssetReader read_asset;
  // Set by seal().
  IntRange value_range;
  bool values_count_up = false;
  Tensor sealed_values;
  std::function<Tensor()> remake_values;  // In place of the values.
  // A signature may be compiled while another runs, which reads only the rows that it was given.
  std::mutex values_mutex;

  void expect_open() const {
    if (is_sealed) {
      fail(ErrorCode::kFailedPrecondition, "table '{}' cannot change once the model has loaded",
           store->kind().name);
    }
  }

  // Any other store is sealed from the start.
  GrowingStore& open_store() const {
    expect_open();
    return static_cast<GrowingStore&>(*store);
  }
};

Table::Table(std::unique_ptr<TableStore> store)
    : state_(std::make_unique<State>(std::move(store))) {}
Table::~Table() = default;

bool Table::is_made_by(std::string_view op_name) {
  if (op_name.ends_with("V2")) op_name.remove_suffix(2);
  return op_name == "HashTable" || op_name == "MutableHashTable" ||
         op_name == "MutableHashTableOfTensors" || op_name == "MutableDenseHashTable";
}

Tensor Table::make(std::string_view op_name, const Attrs& attrs,
                   const std::vector<Tensor>& operands, std::string_view name,
                   AssetReader read_asset) {
  TableKind kind{.name = std::string(name),
                 .is_mutable = op_name.starts_with("Mutable"),
                 .key_dtype = attrs.get<DType>("key_dtype"),
                 .value_dtype = attrs.get<DType>("value_dtype")};
  if (!is_table_key(kind.key_dtype) || size_of(kind.value_dtype) == 0) {
    fail(ErrorCode::kUnimplemented, "tables from {} to {} are not supported", kind.key_dtype,
         kind.value_dtype);
  }
  if (kind.is_mutable && attrs.find("value_shape") != nullptr) {
    if (const auto& shape = attrs.get<PartialShape>("value_shape"))
      kind.value_shape = Shape(*shape);
  }
  for (const Tensor& reserved : operands) {
    FL_CHECK(kind.is_mutable && reserved.rank() <= 1 && reserved.size() > 0 &&
                 reserved.shape() == operands[0].shape(),
             "expected a dense table's empty and deleted keys to be scalars or vectors of one "
             "shape, found {}",
             reserved.shape());
    kind.key_shape = reserved.shape();
    kind.reserved_keys.push_back(reserved.clone());
  }
  std::unique_ptr<Table> table(new Table(std::make_unique<GrowingStore>(kind)));
  table->state_->read_asset = std::move(read_asset);
  return wrap(DType::kResource, std::move(table));
}

Tensor Table::over(FlatTable flat) {
  const IntRange value_range = flat.value_range;
  const bool values_count_up = flat.values_count_up;
  std::unique_ptr<Table> table(new Table(flat_store(std::move(flat))));
  // As seal(), but it reads no value.
  State& state = *table->state_;
  state.is_filled = state.is_sealed = true;
  state.value_range = value_range;
  state.values_count_up = values_count_up;
  if (table->value_dtype() != DType::kString) state.sealed_values = state.store->values();
  return wrap(DType::kResource, std::move(table));
}

FlatTable Table::flat() const {
  FL_CHECK(is_sealed() && is_filled(), "table '{}' is still being filled", name());
  const std::lock_guard lock(state_->values_mutex);
  const TableStore& store = *state_->store;
  FlatTable flat{.name = name(),
                 .is_mutable = store.kind().is_mutable,
                 .values = state_->remake_values ? FlatArray::of(values()) : store.flat_values(),
                 .reserved_keys = store.kind().reserved_keys,
                 .value_range = value_range(),
                 .values_count_up = values_count_up()};
  store.flatten_keys(flat);
  return flat;
}

Tensor Table::blank() const {
  std::unique_ptr<Table> table(new Table(std::make_unique<GrowingStore>(state_->store->kind())));
  return wrap(DType::kResource, std::move(table));
}

const Table* Table::of(const Type& handle) {
  if (handle.dtype != DType::kResource || !handle.constant.defined()) return nullptr;
  return &unwrap<Table>(handle.constant);
}

const std::string& Table::name() const { return state_->store->kind().name; }
DType Table::key_dtype() const { return state_->store->kind().key_dtype; }
DType Table::value_dtype() const { return state_->store->kind().value_dtype; }
const Shape& Table::key_shape() const { return state_->store->kind().key_shape; }
const Shape& Table::value_shape() const { return state_->store->kind().value_shape; }
bool Table::is_filled() const { return state_->is_filled; }
bool Table::is_sealed() const { return state_->is_sealed; }
std::int64_t Table::size() const { return state_->store->size(); }
std::int64_t Table::memory_bytes() const { return state_->store->memory_bytes(); }
IntRange Table::value_range() const { return state_->value_range; }
bool Table::values_count_up() const { return state_->values_count_up; }

void Table::expect_filled() const {
  if (!is_filled())
    fail(ErrorCode::kFailedPrecondition, "table '{}' was never initialized", name());
}

Shape Table::entry_axes(const Tensor& keys) const {
  expect_dtype(keys, key_dtype(), "keys");
  const int rank = keys.rank() - key_shape().rank();
  FL_CHECK(rank >= 0 && keys.shape().slice(rank, keys.rank()) == key_shape(),
           "expected keys whose shape ends with {}, found {}", key_shape(), keys.shape());
  return keys.shape().slice(0, rank);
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
  FL_CHECK(!state_->store->kind().is_mutable, "table '{}' is mutable, so it has no initializer",
           name());
  if (!is_filled()) {
    state_->open_store().add(keys, values);
    state_->is_filled = true;
  } else if (keys.size() != size()) {
    fail(ErrorCode::kFailedPrecondition,
         "table '{}' was initialized with {} entries, and then again with {}", name(), size(),
         keys.size());
  }
}

void Table::insert(const Tensor& keys, const Tensor& values) {
  GrowingStore& store = state_->open_store();
  FL_CHECK(store.kind().is_mutable, "table '{}' is immutable, so nothing can be inserted", name());
  store.add(keys, values);
}

void Table::import(const Tensor& keys, const Tensor& values) {
  if (!state_->store->kind().is_mutable && is_filled()) return;
  GrowingStore& store = state_->open_store();
  store.clear();
  store.add(keys, values);
  state_->is_filled = true;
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
  state_->store->find(keys, entries, deadline);
}

Tensor Table::keys() const { return state_->store->keys(); }

Tensor Table::values() const {
  if (state_->remake_values) return state_->remake_values();
  return state_->sealed_values.defined() ? state_->sealed_values : state_->store->values();
}

std::string_view Table::text_value(std::int64_t position) const {
  return state_->store->text_value(position);
}

bool Table::holds_embeddings() const {
  return is_sealed() && state_->store->kind().has_vectors() && size() > 0 && value_shape()[0] > 0;
}

Tensor Table::values_ending_with(const Tensor& row) const {
  const std::lock_guard lock(state_->values_mutex);
  if (!state_->remake_values) return state_->store->values_ending_with(row);
  Tensor rows = Tensor::uninitialized(value_dtype(), {size() + 1, value_shape()[0]});
  const Tensor remade = values();
  std::copy_n(row.bytes(), row.byte_size(),
              std::copy_n(remade.bytes(), remade.byte_size(), rows.mutable_bytes()));
  return rows;
}

Tensor Table::numbered() const {
  Tensor numbers = Tensor::uninitialized(DType::kInt64, {size()});
  const std::span<std::int64_t> entries = numbers.mutable_data<std::int64_t>();
  std::iota(entries.begin(), entries.end(), 0);
  std::unique_ptr<Table> table(new Table(state_->store->with_values(numbers)));
  table->state_->is_filled = true;
  table->seal();
  return wrap(DType::kResource, std::move(table));
}

void Table::replace_values(std::function<Tensor()> remake) {
  const std::lock_guard lock(state_->values_mutex);
  if (state_->remake_values) return;
  state_->remake_values = std::move(remake);
  state_->sealed_values = {};
  state_->store->free_values();
}

}  // namespace fuseline::ops
