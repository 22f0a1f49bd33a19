#include "bindings/values.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <functional>
#include <new>

#include "bindings/convert.h"
#include "bindings/nested_lists.h"
#include "core/check.h"
#include "fuseline/ragged_tensor.h"
#include "fuseline/sparse_tensor.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

// The base of the three tensor classes. It is not a nanobind class, whose instances each cost an
// entry in a hash table: a third of a small add.
struct Holder {
  PyObject_HEAD Value value;
};

// These references are never dropped, so that tensors work for as long as Python code runs.
struct Classes {
  PyTypeObject* holder = nullptr;
  PyTypeObject* tensor = nullptr;
  PyTypeObject* sparse = nullptr;
  PyTypeObject* ragged = nullptr;
  PyTypeObject* composite = nullptr;
  std::array<PyObject*, static_cast<int>(DType::kString) + 1> dtypes{};
} classes;

class Opaque : public CompositeTensor {
 public:
  explicit Opaque(nb::handle object) : name_(Py_TYPE(object.ptr())->tp_name) {}

  std::string type_name() const override { return name_; }

 private:
  std::string name_;
};

Value& value_in(PyObject* holder) { return reinterpret_cast<Holder*>(holder)->value; }

PyObject* new_holder(PyTypeObject* type, PyObject* /*args*/, PyObject* /*kwargs*/) {
  PyObject* self = type->tp_alloc(type, 0);
  if (self != nullptr) new (&value_in(self)) Value();
  return self;
}

void free_holder(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  value_in(self).~Value();
  type->tp_free(self);
  Py_DECREF(type);
}

nb::object hold(PyTypeObject* type, Value value) {
  PyObject* self = type->tp_alloc(type, 0);
  if (self == nullptr) throw nb::python_error();
  new (&value_in(self)) Value(std::move(value));
  return nb::steal(self);
}

Value from_integer(PyObject* integer) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(integer, &overflow);
  if (overflow == 0) return number;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(integer);
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail(ErrorCode::kBadValue, "an integer does not fit in 64 bits");
  }
  return Value(detail::Literal{Tensor::scalar(large), DType::kUInt64});
}

Value from_array(nb::handle object, Loans& loans) {
  Tensor array = from_python(object, std::nullopt);
  loans.add(array);
  const DType natural = array.dtype();
  return Value(detail::Literal{std::move(array), natural, true});
}

Value convert(nb::handle object, Loans& loans, int depth);

Value from_sequence(nb::handle sequence, Loans& loans, int depth) {
  if (std::optional<detail::Literal> block = read_block(sequence.ptr()))
    return Value(std::move(*block));
  // Converting an item can run Python code that changes a list.
  const nb::tuple items(sequence);
  Value::List values;
  values.reserve(items.size());
  for (const nb::handle item : items) values.push_back(convert(item, loans, depth + 1));
  return values;
}

Value convert(nb::handle object, Loans& loans, int depth) {
  PyObject* raw = object.ptr();
  if (const Value* held = held_value(object)) return *held;
  if (raw == Py_None) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return from_integer(raw);
  if (PyFloat_CheckExact(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyUnicode_Check(raw) || PyBytes_Check(raw)) return text_of(raw);
  if (depth > kMostNesting)
    fail(ErrorCode::kBadValue, "lists are nested more than {} deep", kMostNesting);
  if (PyTuple_Check(raw) && !PyTuple_CheckExact(raw) && nb::hasattr(object, "dense_shape")) {
    // A SparseTensorValue.
    const auto part = [&](const char* name) {
      return convert(object.attr(name), loans, depth + 1);
    };
    return SparseTensor(part("indices"), part("values"), part("dense_shape"));
  }
  if (is_sequence(raw)) return from_sequence(object, loans, depth);
  const auto* dtype = std::find(classes.dtypes.begin(), classes.dtypes.end(), raw);
  if (dtype != classes.dtypes.end()) return static_cast<DType>(dtype - classes.dtypes.begin());
  if (is_composite(object)) return Opaque(object);
  if (PyObject_CheckBuffer(raw) != 0 && !PyByteArray_Check(raw)) return from_array(object, loans);
  const nb::object plain = nb::module_::import_("fuseline._coercion").attr("plain_form")(object);
  if (plain.is(object)) return from_array(object, loans);
  return plain.ptr() == Py_NotImplemented ? Value(Opaque(object))
                                          : convert(plain, loans, depth + 1);
}

PyTypeObject* kept_class(const nb::type_object& type) {
  return reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
}

void set_classes(const nb::type_object& tensor, const nb::type_object& sparse,
                 const nb::type_object& ragged, const nb::type_object& composite,
                 const nb::dict& dtypes) {
  classes.tensor = kept_class(tensor);
  classes.sparse = kept_class(sparse);
  classes.ragged = kept_class(ragged);
  classes.composite = kept_class(composite);
  for (const auto [name, dtype] : dtypes) {
    const DType code = parse_dtype(nb::cast<std::string_view>(name)).value();
    classes.dtypes.at(static_cast<int>(code)) = dtype.inc_ref().ptr();
  }
}

// How a constructor fills its object. Only once: another thread may be reading the value.
void adopt(nb::handle self, nb::handle source) {
  const Value* own = held_value(self);
  const Value* given = held_value(source);
  if (own == nullptr || given == nullptr || !own->is_none())
    fail(ErrorCode::kBadType, "a tensor cannot be changed");
  value_in(self.ptr()) = *given;
}

Tensor dense(nb::handle object) {
  const Value* held = held_value(object);
  Tensor tensor = held != nullptr ? held->as<Tensor>() : Value(Opaque(object)).as<Tensor>();
  static_cast<void>(tensor.bytes());  // Refuses one that is traced.
  return tensor;
}

}  // namespace

bool Loans::covers(const Tensor& tensor) const {
  if (tensor.is_traced()) return false;
  return std::any_of(spans_.begin(), spans_.end(), [&](std::span<const std::byte> lent) {
    return std::less_equal()(lent.data(), tensor.bytes()) &&
           std::less()(tensor.bytes(), lent.data() + lent.size());
  });
}

Value Loans::repay(Value result) const {
  if (spans_.empty()) return result;
  const auto own = [&](const Tensor& tensor) { return covers(tensor) ? tensor.clone() : tensor; };
  if (const auto* tensor = result.get_if<Tensor>()) return own(*tensor);
  if (const auto* sparse = result.get_if<SparseTensor>()) {
    if (!covers(sparse->indices()) && !covers(sparse->values()) && !covers(sparse->dense_shape())) {
      return result;
    }
    return SparseTensor(own(sparse->indices()), own(sparse->values()), own(sparse->dense_shape()));
  }
  // A RaggedTensor always owns its row splits.
  if (const auto* ragged = result.get_if<RaggedTensor>())
    return ragged->with_flat_values(own(ragged->flat_values()));
  if (!result.is<Value::List>()) return result;
  Value::List items = result.items();
  for (Value& item : items) item = repay(std::move(item));
  return items;
}

const Value* held_value(nb::handle object) {
  PyObject* raw = object.ptr();
  return Py_TYPE(raw) == classes.tensor || PyObject_TypeCheck(raw, classes.holder) ? &value_in(raw)
                                                                                   : nullptr;
}

bool is_composite(nb::handle object) { return PyObject_TypeCheck(object.ptr(), classes.composite); }

bool is_composite_class(nb::handle type) {
  return PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type.ptr()), classes.composite) != 0;
}

Value to_value(nb::handle object, Loans& loans) { return convert(object, loans, 0); }

bool is_opaque(const Value& value) { return value.is<Opaque>(); }

nb::object to_python(Value value) {
  if (value.is<Tensor>()) return hold(classes.tensor, std::move(value));
  if (value.is<SparseTensor>()) return hold(classes.sparse, std::move(value));
  if (value.is<RaggedTensor>()) return hold(classes.ragged, std::move(value));
  if (value.is_none()) return nb::none();
  if (const auto* number = value.get_if<std::int64_t>()) return nb::int_(*number);
  if (const auto* dtype = value.get_if<DType>())
    return nb::borrow(classes.dtypes.at(static_cast<int>(*dtype)));
  nb::list list;
  for (Value& item : value.items()) list.append(to_python(std::move(item)));
  return list;
}

void bind_values(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(new_holder)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(free_holder)},
                                {0, nullptr}};
  static PyType_Spec spec{"fuseline._core.Holder", sizeof(Holder), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  classes.holder = reinterpret_cast<PyTypeObject*>(type);
  module.attr("Holder") = nb::handle(type);

  module.def("set_classes", set_classes);
  module.def("adopt", adopt);
  module.def("to_numpy", [](nb::handle tensor) { return to_numpy(dense(tensor)); });
  module.def("to_numpy_view", [](nb::handle tensor) { return to_numpy_view(dense(tensor)); });
  module.def("to_dlpack_view", [](nb::handle tensor) { return to_dlpack_view(dense(tensor)); });
  module.def("refuse_masked", refuse_masked);
  module.def("from_dlpack", [](nb::handle source) { return to_python(from_dlpack(source)); });
}

}  // namespace fuseline::python
