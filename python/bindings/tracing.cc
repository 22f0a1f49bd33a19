#include "bindings/tracing.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/convert.h"
#include "bindings/gil.h"
#include "bindings/values.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "eager/convert.h"
#include "eager/trace/program.h"
#include "eager/trace/regions.h"
#include "fuseline/tensor_array.h"

namespace nb = nanobind;

// Only flat lists of tensors cross. Python takes its own structures apart.
namespace fuseline::python {
namespace {

using eager::Tensors;

// A Value that points into no array.
Value own_value(nb::handle object) {
  Loans loans;
  Value value = to_value(object, loans);
  const auto* literal = value.get_if<detail::Literal>();
  if (literal == nullptr) return value;
  return Value(detail::Literal{literal->elements.clone(), literal->natural, literal->is_array});
}

Tensors tensors_in(nb::handle list) {
  Tensors tensors;
  for (const nb::handle item : list) tensors.push_back(eager::to_tensor(own_value(item)));
  return tensors;
}

nb::list list_of(Tensors tensors) {
  nb::list list;
  for (Tensor& tensor : tensors) list.append(to_python(std::move(tensor)));
  return list;
}

DType dtype_in(nb::handle object) { return own_value(object).as<DType>(); }

// Each is (key, kind, parts), and each part (key, dtype, shape).
std::vector<eager::Port> ports_in(nb::handle list) {
  std::vector<eager::Port> ports;
  for (const nb::handle fields : list) {
    eager::Port& port = ports.emplace_back();
    port.key = nb::cast<std::string>(fields[0]);
    const auto kind = nb::cast<std::string>(fields[1]);
    if (kind == "sparse") port.kind = CompositeSpec::Kind::kSparse;
    if (kind == "ragged") port.kind = CompositeSpec::Kind::kRagged;
    for (const nb::handle part : fields[2]) {
      port.parts.push_back({.key = nb::cast<std::string>(part[0]),
                            .dtype = dtype_in(part[1]),
                            .shape = nb::cast<PartialShape>(part[2])});
    }
  }
  return ports;
}

Model trace_model(const nb::list& inputs, const nb::callable& body, const LoadOptions& options) {
  const auto program = eager::trace_program(ports_in(inputs), [&](const Tensors& arguments) {
    const nb::object results = body(list_of(arguments));
    return eager::PortValues{ports_in(results[0]), tensors_in(results[1])};
  });
  const ReleasedGil released;
  return internal::compile(program, options);
}

// A Tensor is never cast. Anything else converts as for Model.run().
Tensor function_argument(const TensorSpec& input, nb::handle object) {
  try {
    const Value* held = held_value(object);
    return held != nullptr ? held->as<Tensor>() : from_python(object, input.dtype);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kResourceExhausted) throw;
    fail(ErrorCode::kBadType, "argument '{}': {}", input.key, error.what());
  }
}

nb::list call_model(const Model& model, nb::handle objects) {
  const std::vector<TensorSpec>& inputs = model.inputs();
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (const nb::handle object : objects) {
    tensors.push_back(function_argument(inputs.at(tensors.size()), object));
  }
  {
    const ReleasedGil released;
    tensors = eager::call_in_order(model, std::move(tensors));
  }
  return list_of(std::move(tensors));
}

// What decides a dense tensor's trace, as something quick to hash.
nb::bytes layout_of(nb::handle object) {
  const Value* held = held_value(object);
  const Tensor tensor = held != nullptr ? held->as<Tensor>() : from_python(object, std::nullopt);
  Shape numbers = tensor.shape();
  numbers.push_back(static_cast<std::int64_t>(tensor.dtype()));
  return nb::bytes(numbers.begin(), numbers.dims().size_bytes());
}

bool is_traced_tensor(nb::handle object) {
  const Value* held = held_value(object);
  return held != nullptr && held->is<Tensor>() && held->get_if<Tensor>()->is_traced();
}

nb::list record_cond(nb::handle condition, const nb::callable& when_true,
                     const nb::callable& when_false) {
  return list_of(eager::record_cond(
      own_value(condition), [&] { return tensors_in(when_true()); },
      [&] { return tensors_in(when_false()); }));
}

nb::list record_while(const nb::callable& cond, const nb::callable& body, const nb::list& initial,
                      std::vector<PartialShape> invariants, nb::handle maximum_iterations) {
  return list_of(eager::record_while(
      {.cond = [&](const Tensors& current) { return own_value(cond(list_of(current))); },
       .body = [&](const Tensors& current) { return tensors_in(body(list_of(current))); },
       .initial = tensors_in(initial),
       .invariants = std::move(invariants),
       .maximum_iterations = own_value(maximum_iterations)}));
}

void bind_tensor_array(nb::module_& module) {
  using nb::arg;
  using Self = const TensorArray&;
  nb::class_<TensorArray>(module, "TensorArray")
      .def(
          "__init__",
          [](TensorArray* made, nb::handle dtype, nb::handle size, bool grows, PartialShape shape) {
            new (made) TensorArray(dtype_in(dtype), own_value(size), {grows, std::move(shape)});
          },
          arg(), arg(), arg(), arg().none())
      .def("write", [](Self self, nb::handle index,
                       nb::handle value) { return self.write(own_value(index), own_value(value)); })
      .def("unstack", [](Self self, nb::handle value) { return self.unstack(own_value(value)); })
      .def("read", [](Self self, nb::handle at) { return to_python(self.read(own_value(at))); })
      .def("stack", [](Self self) { return to_python(self.stack()); })
      .def("size", [](Self self) { return to_python(self.size()); })
      .def("dtype", [](Self self) { return to_python(self.dtype()); })
      .def("element_shape", &TensorArray::element_shape)
      .def("flow", [](Self self) { return to_python(self.flow()); })
      .def("with_flow", [](Self self, nb::handle flow) { return self.with_flow(own_value(flow)); })
      .def("joined", &TensorArray::joined);
}

}  // namespace

void bind_tracing(nb::module_& module) {
  using nb::arg;
  module.def("is_tracing", eager::is_tracing);
  module.def("is_traced", is_traced_tensor, arg().none());
  module.def("layout_of", layout_of);
  module.def("trace_model", trace_model);
  module.def("call_model", call_model);
  module.def(
      "to_condition",
      [](nb::handle pred) { return to_python(eager::to_condition(own_value(pred))); },
      arg().none());
  module.def("record_cond", record_cond);
  module.def("record_while", record_while, arg(), arg(), arg(), arg(), arg().none());
  bind_tensor_array(module);
}

}  // namespace fuseline::python
