#include "bindings/function.h"

#include <nanobind/stl/string.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "bindings/convert.h"
#include "bindings/errors.h"
#include "bindings/gil.h"
#include "bindings/methods.h"
#include "bindings/values.h"
#include "eager/dispatch_table.h"
#include "eager/registry.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

using eager::Api;

struct PythonLanguage {
  using Argument = PyObject*;
  using Class = nb::object;
  using Target = nb::object;

  static bool is_instance(Argument argument, const Class& type) {
    const int found = PyObject_IsInstance(argument, type.ptr());
    if (found < 0) throw nb::python_error();
    return found != 0;
  }
  static bool is_composite(Argument argument) { return python::is_composite(argument); }
  template <typename Test>
  static bool is_list_of(Argument argument, const Test& test) {
    if (!is_sequence(argument)) return false;
    // A metaclass's instance check could change the list.
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(argument); ++i) {
      if (!test(nb::borrow(PySequence_Fast_GET_ITEM(argument, i)).ptr())) return false;
    }
    return true;
  }
};
using Table = eager::DispatchTable<PythonLanguage>;

bool is_same_tensor(const Value& a, const Value& b) {
  const auto* x = a.get_if<Tensor>();
  const auto* y = b.get_if<Tensor>();
  return x != nullptr && y != nullptr && !x->is_traced() && !y->is_traced() &&
         x->bytes() == y->bytes() && x->dtype() == y->dtype() && x->shape() == y->shape();
}

class Function {
 public:
  explicit Function(const Api& api) : api_(api) {
    nb::list names;
    for (const std::string& name : info().parameters) {
      names.append(nb::steal(PyUnicode_InternFromString(name.c_str())));
    }
    parameters_ = nb::tuple(names);
  }

  // What Python's declaration adds. `defaults` are those of the last parameters. `wrap`, unless
  // None, is applied to each result. With `takes_iterable`, any iterable stands for a list as the
  // first argument.
  void declare(const nb::tuple& parameters, nb::tuple defaults, nb::object wrap,
               bool takes_iterable) {
    if (!parameters.equal(parameters_) || defaults.size() > size()) {
      fail(ErrorCode::kInternal, "{} is declared with other parameters than it has", info().name);
    }
    defaults_ = std::move(defaults);
    wrap_ = std::move(wrap);
    takes_iterable_ = takes_iterable;
  }

  const ApiInfo& info() const { return api_.info(); }
  Table& targets() { return targets_; }

  PyObject* call(PyObject* const* args, std::size_t flagged_count, PyObject* keywords) const {
    Bound bound{};
    bind({args, static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count))}, keywords, bound);
    if (takes_iterable_ && !has_items_at_hand(bound[0]))
      return call_with_list_of(bound[0], args, flagged_count, keywords);
    const std::span<PyObject* const> arguments(bound.data(), size());
    if (!targets_.empty() && std::any_of(arguments.begin(), arguments.end(), may_hold_composite)) {
      if (const auto entry = targets_.find(info(), arguments)) {
        PyObject* result = nullptr;
        enter_python([&] {
          result = PyObject_Vectorcall(entry->target.ptr(), args, flagged_count, keywords);
        });
        if (result != Py_NotImplemented) return result;
        Py_DECREF(result);
      }
    }
    nb::object result = run(arguments);
    return (wrap_.is_none() ? std::move(result) : wrap_(result)).release().ptr();
  }

 private:
  using Bound = std::array<PyObject*, Api::kMostParameters>;

  static bool may_hold_composite(PyObject* object) {
    return is_sequence(object) || is_composite(object);
  }

  static bool has_items_at_hand(PyObject* object) {
    return may_hold_composite(object) || held_value(object) != nullptr ||
           PyObject_CheckBuffer(object) != 0;
  }

  // Dispatch looks at the items before the function does, and an iterator gives them only once.
  PyObject* call_with_list_of(PyObject* iterable, PyObject* const* args, std::size_t flagged_count,
                              PyObject* keywords) const {
    const nb::list items{nb::handle(iterable)};
    const std::size_t positional = PyVectorcall_NARGS(flagged_count);
    std::vector<PyObject*> given(
        args, args + positional + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0));
    std::ranges::replace(given, iterable, items.ptr());
    return call(given.data(), positional, keywords);
  }

  std::size_t size() const { return info().parameters.size(); }

  std::size_t position_of(PyObject* keyword) const {
    // Names in source code are interned, so the first pass nearly always finds it.
    for (std::size_t i = 0; i < size(); ++i) {
      if (PyTuple_GET_ITEM(parameters_.ptr(), i) == keyword) return i;
    }
    for (std::size_t i = 0; i < size(); ++i) {
      if (PyUnicode_Compare(PyTuple_GET_ITEM(parameters_.ptr(), i), keyword) == 0) return i;
    }
    fail(ErrorCode::kBadType, "{}() got an unexpected keyword argument {}", info().name,
         nb::repr(keyword).c_str());
  }

  void bind(std::span<PyObject* const> positional, PyObject* keywords, Bound& bound) const {
    if (positional.size() > size()) {
      fail(ErrorCode::kBadType, "{}() takes at most {} arguments, but {} were given", info().name,
           size(), positional.size());
    }
    std::copy(positional.begin(), positional.end(), bound.begin());
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      const std::size_t position = position_of(PyTuple_GET_ITEM(keywords, i));
      if (bound[position] != nullptr) {
        fail(ErrorCode::kBadType, "{}() got multiple values for argument '{}'", info().name,
             info().parameters[position]);
      }
      bound[position] = positional.data()[positional.size() + i];
    }
    const std::size_t required = size() - defaults_.size();
    for (std::size_t i = positional.size(); i < size(); ++i) {
      if (bound[i] != nullptr) continue;
      if (i < required) {
        fail(ErrorCode::kBadType, "{}() is missing the argument '{}'", info().name,
             info().parameters[i]);
      }
      bound[i] = PyTuple_GET_ITEM(defaults_.ptr(), i - required);
    }
  }

  nb::object run(std::span<PyObject* const> objects) const {
    const Value none;
    std::array<std::optional<Value>, Api::kMostParameters> converted;
    std::array<const Value*, Api::kMostParameters> values;
    Loans loans;
    for (std::size_t i = 0; i < objects.size(); ++i) {
      values[i] = objects[i] == Py_None ? &none : held_value(objects[i]);
      if (values[i] == nullptr) values[i] = &converted[i].emplace(to_value(objects[i], loans));
    }
    const std::span<const Value* const> arguments(values.data(), objects.size());
    Value result = [&] {
      std::optional<ReleasedGil> released;
      if (api_.may_take_long(arguments)) released.emplace();
      return loans.repay(api_.call(arguments));
    }();
    // What passes through a function unchanged stays the same object.
    if (is_same_tensor(result, *values[0]) || is_opaque(result)) return nb::borrow(objects[0]);
    return to_python(std::move(result));
  }

  const Api& api_;
  nb::tuple parameters_;
  nb::tuple defaults_;
  nb::object wrap_ = nb::none();
  bool takes_iterable_ = false;
  Table targets_;
};

// A type of our own, since a target must get its arguments exactly as they were given.
struct FunctionObject {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject* dict;
  Function* function;
};

PyTypeObject* function_type = nullptr;

FunctionObject& object_of(PyObject* self) { return *reinterpret_cast<FunctionObject*>(self); }

Function& function_of(nb::handle self) {
  if (Py_TYPE(self.ptr()) != function_type) fail(ErrorCode::kBadType, "expected an eager function");
  return *object_of(self.ptr()).function;
}

// Not noexcept: at exit, Python ends a daemon thread by unwinding it from where it wants the GIL.
PyObject* vectorcall(PyObject* self, PyObject* const* args, std::size_t count, PyObject* keywords) {
  try {
    return object_of(self).function->call(args, count, keywords);
  } catch (const std::exception&) {
    raise_current_exception();
    return nullptr;
  }
}

void free_function(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_XDECREF(object_of(self).dict);
  delete object_of(self).function;
  type->tp_free(self);
  Py_DECREF(type);
}

// In a class it is a method, like a Python function.
PyObject* bind_to(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                    : PyMethod_New(self, instance);
}

PyObject* describe(PyObject* self) {
  return PyUnicode_FromFormat("<function fuseline.%s>",
                              object_of(self).function->info().name.c_str());
}

// Pickled by name.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyTypeObject* make_function_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY},
      {"__dictoffset__", T_PYSSIZET, offsetof(FunctionObject, dict), READONLY},
      {}};
  static PyGetSetDef properties[] = {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
                                     {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS}, {}};
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(free_function)},
                                {Py_tp_descr_get, reinterpret_cast<void*>(bind_to)},
                                {Py_tp_repr, reinterpret_cast<void*>(describe)},
                                {Py_tp_members, members},
                                {Py_tp_getset, properties},
                                {Py_tp_methods, methods},
                                {0, nullptr}};
  static PyType_Spec spec{
      "fuseline._core.Function", sizeof(FunctionObject), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return reinterpret_cast<PyTypeObject*>(type);
}

nb::object make_function(const std::string& name) {
  const Api* method = find_method(name);
  auto function =
      std::make_unique<Function>(method != nullptr ? *method : eager::Registry::get().find(name));
  PyObject* self = function_type->tp_alloc(function_type, 0);
  if (self == nullptr) throw nb::python_error();
  object_of(self).vectorcall = vectorcall;
  object_of(self).function = function.release();
  return nb::steal(self);
}

// A class, or a tuple of "list" or "union" and the patterns of its parts.
Table::Pattern read_pattern(nb::handle pattern) {
  using Kind = Table::Pattern::Kind;
  if (pattern.is_type()) {
    return {is_composite_class(pattern) ? Kind::kCompositeClass : Kind::kClass,
            nb::borrow(pattern)};
  }
  Table::Pattern read{nb::cast<std::string>(pattern[0]) == "list" ? Kind::kList : Kind::kUnion};
  for (std::size_t i = 1; i < nb::len(pattern); ++i) read.parts.push_back(read_pattern(pattern[i]));
  return read;
}

void add_target(nb::handle api, std::uint64_t id, std::string label, const nb::list& signatures,
                nb::object target) {
  Function& function = function_of(api);
  Table::Entry entry{DispatchId{id}, std::move(label), {}, std::move(target)};
  for (const nb::handle signature : signatures) {
    Table::Signature& constraints = entry.signatures.emplace_back();
    for (const auto [parameter, pattern] : nb::cast<nb::dict>(signature)) {
      int index = 0;
      const int position = nb::try_cast(parameter, index, false)
                               ? eager::position_of(function.info(), index)
                               : eager::position_of(function.info(), nb::str(parameter).c_str());
      constraints.push_back({position, read_pattern(pattern)});
    }
  }
  function.targets().add(function.info(), std::move(entry));
}

nb::dict describe_apis() {
  constexpr const char* kKinds[] = {"other", "unary", "binary"};
  nb::dict kinds;
  for (const ApiInfo& api : dispatchable_apis())
    kinds[api.name.c_str()] = kKinds[static_cast<int>(api.kind)];
  return kinds;
}

}  // namespace

void bind_functions(nb::module_& module) {
  using nb::arg;
  function_type = make_function_type();
  module.def("make_function", make_function);
  module.def(
      "declare_function",
      [](nb::handle function, const nb::tuple& parameters, nb::tuple defaults, nb::object wrap,
         bool takes_iterable) {
        function_of(function).declare(parameters, std::move(defaults), std::move(wrap),
                                      takes_iterable);
      },
      arg(), arg(), arg(), arg().none(), arg());
  module.def("add_target", add_target);
  module.def("remove_target", [](nb::handle api, std::uint64_t id) {
    function_of(api).targets().remove(DispatchId{id});
  });
  module.def("dispatchable_apis", describe_apis);
}

}  // namespace fuseline::python
