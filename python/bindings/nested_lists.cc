#include "bindings/nested_lists.h"

#include <span>
#include <utility>

#include "bindings/convert.h"
#include "core/context.h"

namespace fuseline::python {
namespace {

std::span<PyObject* const> items_of(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence))};
}

// Gives each scalar to `read`. False as soon as that, or the shape, does not fit.
template <typename Read>
bool walk(PyObject* sequence, std::span<const std::int64_t> dims, Read& read) {
  if (!is_sequence(sequence) || PySequence_Fast_GET_SIZE(sequence) != dims[0]) return false;
  for (PyObject* item : items_of(sequence)) {
    if (!(dims.size() == 1 ? read(item) : walk(item, dims.subspan(1), read))) return false;
  }
  return true;
}

// Undefined unless `parse` accepts every scalar.
template <typename T, typename Parse>
Tensor read_as(PyObject* sequence, const Shape& shape, const Parse& parse) {
  Tensor block = Context().allocate(kDTypeOf<T>, shape);
  T* next = block.mutable_data<T>().data();
  auto read = [&](PyObject* item) { return parse(item, *next++); };
  return walk(sequence, shape.dims(), read) ? Context::detach(std::move(block)) : Tensor();
}

bool parse_integer(PyObject* item, std::int64_t& number) {
  if (!PyLong_CheckExact(item)) return false;
  int overflow = 0;
  number = PyLong_AsLongLongAndOverflow(item, &overflow);
  return overflow == 0;
}

bool parse_float(PyObject* item, double& number) {
  if (PyFloat_CheckExact(item)) {
    number = PyFloat_AS_DOUBLE(item);
    return true;
  }
  std::int64_t whole = 0;
  const bool parsed = parse_integer(item, whole);
  number = static_cast<double>(whole);
  return parsed;
}

bool parse_bool(PyObject* item, bool& flag) {
  flag = item == Py_True;
  return PyBool_Check(item);
}

bool parse_text(PyObject* item, std::string_view& text) {
  if (!PyUnicode_Check(item) && !PyBytes_Check(item)) return false;
  text = text_of(item);
  return true;
}

std::optional<detail::Literal> literal(Tensor block, DType natural) {
  if (!block.defined()) return std::nullopt;
  return detail::Literal{std::move(block), natural};
}

}  // namespace

std::optional<detail::Literal> read_block(PyObject* sequence) {
  Shape shape;
  PyObject* first = sequence;
  for (; is_sequence(first); first = items_of(first)[0]) {
    if (items_of(first).empty() || shape.rank() == kMostNesting) return std::nullopt;
    shape.push_back(PySequence_Fast_GET_SIZE(first));
  }
  // Ragged lists with a long first row must not be given room for a rectangle.
  for (PyObject* row : items_of(sequence)) {
    if (shape.rank() > 1 && (!is_sequence(row) || PySequence_Fast_GET_SIZE(row) != shape[1]))
      return std::nullopt;
  }

  if (PyBool_Check(first)) return literal(read_as<bool>(sequence, shape, parse_bool), DType::kBool);
  if (PyUnicode_Check(first) || PyBytes_Check(first)) {
    return literal(read_as<std::string_view>(sequence, shape, parse_text), DType::kString);
  }
  if (PyLong_CheckExact(first)) {
    bool narrow = true;
    Tensor block =
        read_as<std::int64_t>(sequence, shape, [&](PyObject* item, std::int64_t& number) {
          const bool parsed = parse_integer(item, number);
          narrow = narrow && parsed && std::in_range<std::int32_t>(number);
          return parsed;
        });
    if (block.defined()) return literal(std::move(block), narrow ? DType::kInt32 : DType::kInt64);
  } else if (!PyFloat_CheckExact(first)) {
    return std::nullopt;
  }
  return literal(read_as<double>(sequence, shape, parse_float), DType::kFloat32);
}

}  // namespace fuseline::python
