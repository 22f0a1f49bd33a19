// fuseline/_extension.py adapts a user's functions to the plain ones that these take.
#include "bindings/extension.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/gil.h"
#include "bindings/values.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "fuseline/extension.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

// Ctrl-C and the like, on their way through code that blames an extension for any std::exception.
struct Escaping {
  std::exception_ptr python_error;
};

class HeldGil {
 public:
  HeldGil() {
    enter_python([&] { state_ = PyGILState_Ensure(); });
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

// Python may end a daemon thread inside the function, so no destructor may lie in between.
struct Caller {
  template <typename... Arguments>
  nb::object operator()(const Arguments&... arguments) const {
    const nb::tuple tuple = nb::make_tuple(arguments...);
    return with(tuple);
  }

  [[gnu::noinline]] nb::object with(const nb::tuple& arguments) const {
    PyObject* result = nullptr;
    enter_python([&] { result = PyObject_CallObject(function, arguments.ptr()); });
    if (result == nullptr) throw nb::python_error();
    return nb::steal(result);
  }

  PyObject* function;
};

// A Python function that any thread may copy, call and destroy, with or without the GIL.
class Callback {
 public:
  explicit Callback(nb::callable function)
      : function_(function.release().ptr(), [](PyObject* object) {
          if (!nb::is_alive()) return;
          const HeldGil held;
          Py_DECREF(object);
        }) {}

  // `call` gets the function, and must give a result that holds no Python object.
  template <typename Call>
  auto operator()(const Call& call) const {
    const HeldGil held;
    try {
      return call(Caller{function_.get()});
    } catch (const nb::python_error& error) {
      // NOLINTNEXTLINE(bugprone-std-exception-baseclass): that is its purpose.
      if (!error.matches(PyExc_Exception)) throw Escaping{std::current_exception()};
      const nb::object note = nb::module_::import_("fuseline._extension").attr("note_failure");
      throw Error(ErrorCode::kInvalidArgument,
                  nb::cast<std::string>(Caller{note.ptr()}(error.value())));
    }
  }

 private:
  std::shared_ptr<PyObject> function_;
};

nb::object python_tensor(const Tensor& tensor) {
  return tensor.defined() ? to_python(tensor) : nb::none();
}

nb::object python_setting(const Value& value) {
  if (const auto* flag = value.get_if<bool>()) return nb::bool_(*flag);
  if (const auto* number = value.get_if<double>()) return nb::float_(*number);
  if (const auto* text = value.get_if<std::string>()) {
    return nb::steal(PyUnicode_DecodeUTF8(text->data(), std::ssize(*text), "surrogateescape"));
  }
  const auto* items = value.get_if<Value::List>();
  if (items == nullptr) return to_python(value);
  nb::list list;
  for (const Value& item : *items) list.append(python_setting(item));
  return list;
}

nb::list python_tensors(const std::vector<Tensor>& tensors) {
  nb::list list;
  for (const Tensor& tensor : tensors) list.append(python_tensor(tensor));
  return list;
}

nb::dict python_settings(const Attributes& attributes) {
  nb::dict dict;
  for (const auto& [name, value] : attributes) dict[python_setting(name)] = python_setting(value);
  return dict;
}

// None gives an undefined one.
std::vector<Tensor> held_tensors(nb::handle list) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : list) {
    const Value* held = held_value(item);
    tensors.push_back(held != nullptr ? held->as<Tensor>() : Tensor());
  }
  return tensors;
}

TensorFunction tensor_function(nb::callable function) {
  return [callback = Callback(std::move(function))](const std::vector<Tensor>& inputs) {
    return callback([&](Caller call) { return held_tensors(call(python_tensors(inputs))); });
  };
}

nb::tuple layer_call_fields(const LayerCall& call) {
  return nb::make_tuple(python_setting(call.config_json), python_tensors(call.weights),
                        python_setting(call.weight_names), python_setting(call.arguments),
                        python_settings(call.keywords), python_tensors(call.masks));
}

LayerFunction layer_function(nb::callable function) {
  return [callback = Callback(std::move(function))](const LayerCall& layer) {
    return callback([&](Caller call) {
      const nb::object result = call.with(layer_call_fields(layer));
      return LayerResult{held_tensors(result[0]), held_tensors(result[1])};
    });
  };
}

void add_op(Extension& extension, const std::string& name, nb::callable function,
            std::vector<std::string> outputs) {
  const auto op = [callback = Callback(std::move(function))](const auto& inputs,
                                                             const Attributes& attributes) {
    return callback([&](Caller call) {
      return held_tensors(call(python_setting(inputs), python_settings(attributes)));
    });
  };
  extension.add_op(name, op, std::move(outputs));
}

void add_cell(Extension& extension, const std::string& name, nb::callable state_sizes,
              nb::callable step) {
  const auto sizes = [callback = Callback(std::move(state_sizes))](const LayerCall& cell) {
    return callback([&](Caller call) {
      return nb::cast<std::vector<std::int64_t>>(call.with(layer_call_fields(cell)));
    });
  };
  extension.add_cell(name, sizes, layer_function(std::move(step)));
}

void add_fusion(Extension& extension, const std::string& name, std::vector<std::string> operands,
                nb::callable pattern, nb::callable replacement,
                std::optional<nb::callable> condition,
                const std::vector<std::pair<std::string, PartialShape>>& examples) {
  FusionRule rule{std::move(operands), tensor_function(std::move(pattern)),
                  tensor_function(std::move(replacement))};
  for (const auto& [dtype, shape] : examples) {
    rule.examples.push_back({parse_dtype(dtype).value_or(DType::kInvalid), shape});
  }
  if (condition) {
    rule.condition = [callback =
                          Callback(std::move(*condition))](const std::vector<TensorType>& types) {
      return callback([&](Caller call) {
        nb::list fields;
        for (const TensorType& type : types) {
          fields.append(
              nb::make_tuple(to_python(type.dtype), type.shape, python_tensor(type.value)));
        }
        return nb::cast<bool>(call(fields));
      });
    };
  }
  extension.add_fusion(name, std::move(rule));
}

nb::list call_kernel(const Extension& extension, const std::string& name, const nb::list& inputs,
                     const nb::dict& settings) {
  const std::vector<Tensor> tensors = held_tensors(inputs);
  Loans loans;
  Attributes attributes;
  for (const auto [key, value] : settings) {
    attributes[nb::cast<std::string>(key)] = to_value(value, loans);
  }
  std::vector<Tensor> outputs;
  {
    const ReleasedGil released;
    outputs = extension.call(name, tensors, attributes);
  }
  return python_tensors(outputs);
}

}  // namespace

void bind_extension(nb::module_& module) {
  using nb::arg;
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Escaping& escaping) {
      try {
        std::rethrow_exception(escaping.python_error);
      } catch (nb::python_error& error) {
        error.restore();
      }
    }
  });
  module.def("open_extension",
             [](const nb::bytes& path) { return Extension::open({path.c_str(), path.size()}); });
  module.def("close_fork_gate", internal::close_fork_gate, nb::call_guard<ReleasedGil>());
  module.def("open_fork_gate", internal::open_fork_gate);
  nb::class_<Extension>(module, "Extension")
      .def(nb::init<std::string>())
      .def("copy", [](const Extension& extension) { return extension; })
      .def("name", &Extension::name)
      .def("add_op", add_op)
      .def("add_layer",
           [](Extension& extension, const std::string& name, nb::callable function) {
             extension.add_layer(name, layer_function(std::move(function)));
           })
      .def("add_cell", add_cell)
      .def("add_activation",
           [](Extension& extension, const std::string& name, nb::callable function) {
             extension.add_activation(name, tensor_function(std::move(function)));
           })
      .def("add_fusion", add_fusion, arg(), arg(), arg(), arg(), arg().none(), arg())
      .def("kernel_names", &Extension::kernel_names)
      .def("call", call_kernel);
}

}  // namespace fuseline::python
