#include "ops/tables/table.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/tensor_values.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/operand_checks.h"
#include "ops/strings/text.h"

namespace fuseline::ops {
namespace {

absl::string_view as_key(std::string_view text) { return {text.data(), text.size()}; }

std::size_t text_bytes(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return 0;
  std::size_t bytes = 0;
  for (const std::string_view text : tensor.data<std::string_view>()) bytes += text.size();
  return bytes;
}

template <typename Map, typename Key>
std::int64_t entry_in(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? Table::kAbsent : found->second;
}

// The elements of a key that is a vector, as text that no other such key spells.
std::string spelling_of(const Tensor& key) {
  if (key.dtype() != DType::kString) {
    return {reinterpret_cast<const char*>(key.bytes()), key.byte_size()};
  }
  Context().expect_room(1, text_bytes(key));
  std::string spelling;
  for (const std::string_view part : key.data<std::string_view>()) {
    spelling += fmt::format("{}:{}", part.size(), part);
  }
  return spelling;
}

// A growing array of elements of one dtype, which owns the text of its strings. Tensors of it stay
// as they were when it changes: it leaves them their elements, and never frees text.
class Elements {
 public:
  DType dtype = DType::kInvalid;

  // Copies `count` elements of `source`, from `first` on, to `position`, which may be the end.
  void put(std::int64_t position, const Tensor& source, std::int64_t first, std::int64_t count) {
    const std::size_t width = size_of(dtype);
    if (bytes_.use_count() > 1) bytes_ = std::make_shared<Bytes>(*bytes_);
    bytes_->resize(std::max(bytes_->size(), (position + count) * width));
    std::byte* target = bytes_->data() + position * width;
    if (dtype != DType::kString) {
      std::copy_n(source.bytes() + first * width, count * width, target);
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const std::string_view kept = text_.emplace_back(source.data<std::string_view>()[first + i]);
      std::memcpy(target + i * width, &kept, width);
    }
  }

  std::string_view last_text() const { return text_.back(); }
  Tensor as_tensor(Shape shape) const {
    if (bytes_->empty()) return Tensor::zeros(dtype, std::move(shape));
    return Tensor::borrow(dtype, std::move(shape), bytes_->data(), bytes_);
  }
  void clear() { bytes_ = std::make_shared<Bytes>(); }

 private:
  using Bytes = BudgetedVector<std::byte>;

  std::shared_ptr<Bytes> bytes_ = std::make_shared<Bytes>();
  std::deque<BudgetedString, BudgetedAllocator<BudgetedString>> text_;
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
  absl::flat_hash_map<std::int64_t, std::int64_t> by_number;
  absl::flat_hash_map<absl::string_view, std::int64_t> by_text;
  absl::flat_hash_map<std::string, std::int64_t> by_spelling;
  // Set by seal().
  IntRange value_range;
  Tensor sealed_values;

  void expect_open() const {
    if (is_sealed) {
      fail(ErrorCode::kFailedPrecondition, "table '{}' cannot change once the model has loaded",
           name);
    }
  }

  Tensor key_at(const Tensor& some_keys, std::int64_t position) const {
    return some_keys.view(position * key_shape.element_count(), key_shape);
  }

  bool is_reserved(const Tensor& key) const {
    return std::any_of(reserved_keys.begin(), reserved_keys.end(),
                       [&](const Tensor& reserved) { return identical(reserved, key); });
  }

  // The entry of the key at `position`, which is a new one at the end if there was none.
  std::int64_t place(const Tensor& new_keys, std::int64_t position) {
    if (key_shape.rank() > 0) {
      const Tensor key = key_at(new_keys, position);
      const auto [slot, is_new] = by_spelling.emplace(spelling_of(key), size);
      if (!is_new) return slot->second;
      keys.put(size * key.size(), key, 0, key.size());
    } else if (keys.dtype == DType::kString) {
      const std::string_view key = new_keys.data<std::string_view>()[position];
      if (const std::int64_t known = entry_in(by_text, as_key(key)); known != kAbsent) return known;
      keys.put(size, new_keys, position, 1);
      by_text.emplace(as_key(keys.last_text()), size);
    } else {
      const std::int64_t key = keys.dtype == DType::kInt64
                                   ? new_keys.data<std::int64_t>()[position]
                                   : new_keys.data<std::int32_t>()[position];
      const auto [slot, is_new] = by_number.emplace(key, size);
      if (!is_new) return slot->second;
      keys.put(size, new_keys, position, 1);
    }
    return size++;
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
    for (std::int64_t i = 0; i < count; ++i) {
      if (!reserved_keys.empty() && is_reserved(key_at(new_keys, i))) continue;
      const std::int64_t size_before = size;
      const std::int64_t entry = place(new_keys, i);
      if (is_mutable || entry == size_before) {
        values.put(entry * width, new_values, i * width, width);
        continue;
      }
      const Tensor held = values.as_tensor({size}).view(entry, {});
      if (!identical(held, new_values.view(i, {}))) {
        fail(ErrorCode::kFailedPrecondition, "table '{}' has two values for the key {}: {} and {}",
             name, excerpt(new_keys.view(i, {})), excerpt(held), excerpt(new_values.view(i, {})));
      }
    }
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

void Table::seal() {
  if (is_sealed()) return;
  state_->sealed_values = values();
  state_->is_sealed = true;
  state_->read_asset = nullptr;
  if (value_dtype() != DType::kInt64 && value_dtype() != DType::kInt32) return;
  const std::vector<std::int64_t> held = to_ints(values());
  if (held.empty()) return;
  const auto [least, greatest] = std::minmax_element(held.begin(), held.end());
  state_->value_range = {*least, *greatest};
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
  state_->by_number.clear();
  state_->by_text.clear();
  state_->by_spelling.clear();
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

std::int64_t Table::find(std::int64_t key) const { return entry_in(state_->by_number, key); }
std::int64_t Table::find(std::string_view key) const {
  return entry_in(state_->by_text, as_key(key));
}

std::int64_t Table::find_vector(const Tensor& keys, std::int64_t row) const {
  return entry_in(state_->by_spelling, spelling_of(state_->key_at(keys, row)));
}

Tensor Table::keys() const {
  Shape shape = key_shape();
  shape.insert(0, size());
  return state_->keys.as_tensor(std::move(shape));
}

Tensor Table::values() const {
  if (is_sealed()) return state_->sealed_values;
  Shape shape = value_shape();
  shape.insert(0, size());
  return state_->values.as_tensor(std::move(shape));
}

}  // namespace fuseline::ops
