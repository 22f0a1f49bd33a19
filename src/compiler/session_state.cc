#include "compiler/session_state.h"

#include <algorithm>

#include "core/check.h"
#include "core/messages.h"
#include "core/tensor_values.h"
#include "ops/state/table_writes.h"

namespace fuseline {
namespace {

// A smaller tensor is copied even if nothing else holds it: it may be a view of a far larger one.
constexpr std::size_t kLeastUncopiedBytes = 64 << 10;

const ops::Table* table_in(const Tensor& value) {
  return value.dtype() == DType::kResource ? &Object::unwrap<ops::Table>(value) : nullptr;
}

std::string keys_name(const StateVariable& table) { return table.name + "/keys"; }
std::string values_name(const StateVariable& table) { return table.name + "/values"; }

void expect_names(std::span<const StateVariable> variables, const TensorMap& state) {
  std::vector<std::string> names;
  for (const StateVariable& variable : variables) {
    if (table_in(variable.initial) == nullptr) {
      names.push_back(variable.name);
    } else {
      names.insert(names.end(), {keys_name(variable), values_name(variable)});
    }
  }
  std::ranges::sort(names);
  for (const auto& [name, value] : state) {
    FL_CHECK(std::ranges::binary_search(names, name), "the model has no state '{}'; it has {}",
             name, listing(names));
  }
  std::erase_if(names, [&](const std::string& name) { return state.contains(name); });
  FL_CHECK(names.empty(), "expected the whole state, but it lacks {}", listing(names));
}

// Undefined if it is as in the file.
Tensor imported_table(const StateVariable& variable, const TensorMap& state) {
  const ops::Table& saved = *table_in(variable.initial);
  const Tensor& keys = state.at(keys_name(variable));
  const Tensor& values = state.at(values_name(variable));
  if (identical(keys, saved.keys()) && identical(values, saved.values())) return {};
  try {
    FL_CHECK(keys.rank() == saved.key_shape().rank() + 1, "expected a list of keys, found {}",
             keys.shape());
    Tensor table = ops::table_of_entries(saved, keys, values);
    FL_CHECK(table_in(table)->size() == keys.dim(0), "a key is repeated, or is reserved");
    return table;
  } catch (const Error& error) {
    rethrow_at(error, fmt::format("state '{}'", variable.name));
  }
}

void expect_fit(const StateVariable& variable, const Tensor& value) {
  FL_CHECK(
      value.dtype() == variable.initial.dtype() && is_compatible(variable.shape, value.shape()),
      "state '{}': expected {}{}, found {}{}", variable.name, variable.initial.dtype(),
      to_string(variable.shape), value.dtype(), value.shape());
}

}  // namespace

Tensor value_to_keep(const StateVariable& variable, Tensor value) {
  expect_fit(variable, value);
  if (value.is_exclusive() && value.byte_size() >= kLeastUncopiedBytes) return value;
  return value.clone();
}

std::int64_t memory_of(const Tensor& value) {
  if (const ops::Table* table = table_in(value)) return table->memory_bytes();
  auto bytes = static_cast<std::int64_t>(value.byte_size());
  if (value.dtype() != DType::kString) return bytes;
  for (const std::string_view text : value.data<std::string_view>()) bytes += std::ssize(text);
  return bytes;
}

const Tensor& current_value(const StateVariable& variable, const TensorMap& changed) {
  const auto found = changed.find(variable.name);
  return found != changed.end() ? found->second : variable.initial;
}

TensorMap exported_state(std::span<const StateVariable> variables, const TensorMap& changed) {
  TensorMap state;
  for (const StateVariable& variable : variables) {
    const Tensor& value = current_value(variable, changed);
    if (const ops::Table* table = table_in(value)) {
      state.emplace(keys_name(variable), table->keys().clone());
      state.emplace(values_name(variable), table->values().clone());
    } else {
      state.emplace(variable.name, value.clone());
    }
  }
  return state;
}

TensorMap imported_state(std::span<const StateVariable> variables, const TensorMap& state) {
  expect_names(variables, state);
  TensorMap changed;
  for (const StateVariable& variable : variables) {
    if (table_in(variable.initial) != nullptr) {
      Tensor table = imported_table(variable, state);
      if (table.defined()) changed.emplace(variable.name, std::move(table));
      continue;
    }
    const Tensor& value = state.at(variable.name);
    expect_fit(variable, value);
    if (!identical(value, variable.initial)) changed.emplace(variable.name, value.clone());
  }
  return changed;
}

}  // namespace fuseline
