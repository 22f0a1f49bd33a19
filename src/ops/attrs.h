#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "fuseline/tensor.h"

namespace fuseline::ops {

using Ints = std::vector<std::int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
using DTypes = std::vector<DType>;
using PartialShapes = std::vector<PartialShape>;

// One immutable attribute value, of any type that a constructor takes.
class Attr {
 public:
  // NOLINTBEGIN(google-explicit-constructor): attributes are written as {"axis", 1}.
  Attr(bool value);
  Attr(std::int64_t value);
  Attr(int value) : Attr(std::int64_t{value}) {}
  Attr(float value);
  Attr(std::string value);
  Attr(std::string_view value);
  Attr(const char* value);
  Attr(DType value);
  Attr(PartialShape value);
  Attr(Tensor value);
  Attr(Ints value);
  Attr(Floats value);
  Attr(Strings value);
  Attr(DTypes value);
  Attr(PartialShapes value);
  // NOLINTEND(google-explicit-constructor)

  // Null unless the value is a T. An empty list is a list of every type.
  template <typename T>
  const T* get_if() const;

  std::size_t hash() const;
  friend bool operator==(const Attr& a, const Attr& b);

 private:
  struct Payload;
  std::shared_ptr<const Payload> payload_;
};

// A node's attributes, sorted by name.
class Attrs {
 public:
  struct Entry {
    std::string name;
    Attr value;
    bool is_default = false;  // The op would assume this value, so the text form leaves it out.
  };

  Attrs();
  Attrs(std::initializer_list<Entry> entries);
  Attrs(const Attrs& other);
  Attrs(Attrs&& other) noexcept;
  Attrs& operator=(const Attrs& other);
  Attrs& operator=(Attrs&& other) noexcept;
  ~Attrs();

  Attrs& set(std::string_view name, Attr value, bool is_default = false);
  // A copy with one attribute changed.
  Attrs with(std::string_view name, Attr value) const;

  const Attr* find(std::string_view name) const;
  // Throws if the attribute is missing or is not a T.
  template <typename T>
  const T& get(std::string_view name) const;

  std::span<const Entry> entries() const { return entries_; }
  std::size_t hash() const;
  friend bool operator==(const Attrs& a, const Attrs& b);

 private:
  std::vector<Entry> entries_;
};

// What an op's constructor reads its attributes through. What it reads, defaults included, becomes
// the node's attributes; the rest ("T", "_class", ...) is dropped. So passes see the same ones
// whether or not a file stripped its defaults, and an op must read all that affect its answer.
class AttrReader {
 public:
  explicit AttrReader(const Attrs& given) : given_(given) {}

  template <typename T>
  T get(std::string_view name);
  template <typename T>
  T get(std::string_view name, std::type_identity_t<T> fallback);
  // Whether it was given, for attributes that have no default. This does not count as reading it.
  bool has(std::string_view name) const { return given_.find(name) != nullptr; }

  // For an op that hands them on, whatever they are.
  const Attrs& all() { return read_ = given_; }

  Attrs take_read() && { return std::move(read_); }

 private:
  const Attrs& given_;
  Attrs read_;
};

}  // namespace fuseline::ops
