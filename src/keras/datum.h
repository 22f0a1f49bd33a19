#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fuseline/dtype.h"

namespace fuseline::ir {
class Value;
}

namespace fuseline::keras {

// A tensor that flows between layers, with its Keras mask.
struct Masked {
  Masked() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a plain value has no mask.
  Masked(ir::Value* value, ir::Value* mask = nullptr) : value(value), mask(mask) {}

  ir::Value* value = nullptr;
  ir::Value* mask = nullptr;  // Bool, or null.
};

// A Python value from a model's config: JSON, and in the arguments of a call also tensors.
//
// Keras's wrappers for tuples, shapes, bytes, NumPy arrays and constant tensors are gone, and leave
// plain lists and scalars. Slices and the ellipsis stay the dicts that the file has.
class Datum {
 public:
  enum class Kind : std::uint8_t { kNone, kBool, kInt, kFloat, kText, kList, kDict, kTensor };

  Datum() = default;
  static Datum of_bool(bool value);
  static Datum of_int(std::int64_t value);
  static Datum of_float(double value);
  static Datum of_text(std::string value);
  static Datum of_tensor(Masked value);
  static Datum of_list(std::vector<Datum> items);
  static Datum of_dict(std::vector<std::string> keys, std::vector<Datum> items);
  // Python's JSON, in which NaN and Infinity are numbers.
  static Datum parse(std::string_view json);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_bool() const { return kind_ == Kind::kBool; }
  bool is_int() const { return kind_ == Kind::kInt; }
  bool is_number() const { return kind_ == Kind::kInt || kind_ == Kind::kFloat; }
  bool is_text() const { return kind_ == Kind::kText; }
  bool is_list() const { return kind_ == Kind::kList; }
  bool is_dict() const { return kind_ == Kind::kDict; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }

  // These throw for a value of another kind.
  bool flag() const;             // As Python's bool() has it, so of any kind.
  std::int64_t integer() const;  // Also of a bool, or of a whole float.
  double number() const;
  const std::string& text() const;
  Masked tensor() const;
  // Of a list, or of a single integer.
  std::vector<std::int64_t> integers() const;
  // A list's items, or a dict's values in the file's order.
  const std::vector<Datum>& items() const;
  const std::vector<std::string>& keys() const;
  // Throws past the end of a list.
  const Datum& at(std::size_t index) const;

  // A dict's value. None if there is no such key, or this is no dict.
  const Datum& operator[](std::string_view key) const;
  bool has(std::string_view key) const;
  // Of a serialised object. Empty for anything else.
  std::string_view class_name() const;
  // A list or dict like this one, of as many other items.
  Datum with_items(std::vector<Datum> items) const;
  // The positions of its items, as tf.nest.flatten orders them: a dict's by sorted key.
  std::vector<std::size_t> flat_order() const;
  // All the tensors in it, in that order.
  std::vector<Masked> tensors() const;

  // What the NumPy array or constant tensor that this was said of its elements.
  std::optional<DType> declared_dtype() const { return declared_dtype_; }
  void set_declared_dtype(std::optional<DType> dtype) { declared_dtype_ = dtype; }

 private:
  [[noreturn]] void refuse(std::string_view expected) const;

  Kind kind_ = Kind::kNone;
  std::optional<DType> declared_dtype_;
  std::int64_t integer_ = 0;
  double number_ = 0;
  Masked tensor_;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Datum> items_;
};

// For messages, so it is cut short.
std::string to_string(const Datum& datum);

}  // namespace fuseline::keras
