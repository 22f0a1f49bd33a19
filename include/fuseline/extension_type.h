#pragma once

#include <cstddef>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "fuseline/composite_tensor.h"
#include "fuseline/error.h"
#include "fuseline/value.h"

namespace fuseline {

namespace detail {

class HasFields : public CompositeTensor {
 public:
  virtual Value::List field_values() const = 0;
  virtual Value with_field_values(const Value::List& values) const = 0;
};

}  // namespace detail

// The base of a composite type that can be an argument or a result of a traced function, a branch
// or a loop. The type lists all its data members in a public `fields()`:
//
//   struct Masked : ExtensionType<Masked> {
//     auto fields() { return std::tie(values, mask); }
//     ...
//   };
//
// A field is a Tensor, a composite tensor, a number, a bool, a std::string, a DType, or a
// std::vector or std::optional of those. The fields that are not tensors are part of the TypeSpec,
// so each value of theirs gets a trace of its own. A value is rebuilt by assigning to the fields of
// a copy, with no call of its constructor.
template <typename Derived>
class ExtensionType : public detail::HasFields {
 private:
  friend Derived;

  ExtensionType() = default;

  Derived copy_of_whole() const {
    if (typeid(*this) != typeid(Derived)) {
      throw Error(ErrorCode::kBadType, type_name() + " must itself derive from ExtensionType");
    }
    return static_cast<const Derived&>(*this);
  }

  Value::List field_values() const final {
    Derived copy = copy_of_whole();
    Value::List values;
    std::apply([&](auto&... fields) { (values.emplace_back(fields), ...); }, copy.fields());
    return values;
  }

  Value with_field_values(const Value::List& values) const final {
    Derived copy = copy_of_whole();
    std::size_t next = 0;
    const auto assign = [&]<typename Field>(Field& field) {
      field = values.at(next++).as<Field>();
    };
    std::apply([&](auto&... fields) { (assign(fields), ...); }, copy.fields());
    return Value(std::move(copy));
  }
};

}  // namespace fuseline
