#include "bindings/model.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "base/conversion.h"
#include "base/list_formats.h"
#include "bindings/convert.h"
#include "bindings/gil.h"
#include "bindings/values.h"
#include "compiler/internal.h"
#include "core/check.h"
#include "eager/model_parts.h"
#include "eager/trace/tracing.h"
#include "fuseline/model.h"
#include "fuseline/session.h"

namespace nb = nanobind;

// Records cross as plain tuples, which fuseline/model.py turns into classes.
namespace fuseline::python {
namespace {

nb::tuple fields(const TensorSpec& spec) {
  return nb::make_tuple(to_str(spec.key), to_str(spec.tensor_name), to_string(spec.dtype),
                        spec.shape);
}

nb::tuple fields(const FusionPort& port) {
  return nb::make_tuple(port.role, to_str(port.tensor_name));
}

nb::tuple fields(const NearMiss& miss) {
  return nb::make_tuple(miss.pass_name, to_str(miss.scope), to_str(miss.reason));
}

nb::tuple fields(const StoredWeights& weights) {
  return nb::make_tuple(to_str(weights.name), to_str(weights.op), weights.is_table,
                        to_string(weights.format), weights.count, weights.bytes,
                        to_str(weights.reason));
}

nb::tuple fields(const FeatureSpec& feature) {
  constexpr const char* kKinds[] = {"dense", "sparse", "ragged"};
  return nb::make_tuple(
      to_str(feature.name), kKinds[static_cast<int>(feature.kind)], feature.in_sequence,
      to_string(feature.dtype), feature.shape,
      feature.default_value.defined() ? to_numpy(feature.default_value) : nb::none(),
      to_str(name_of(feature.record)));
}

nb::tuple fields(const CompositeSpec& spec) {
  nb::list parts;
  for (const std::string& part : spec.parts) parts.append(to_str(part));
  return nb::make_tuple(to_str(spec.key),
                        spec.kind == CompositeSpec::Kind::kSparse ? "sparse" : "ragged", parts);
}

nb::tuple fields(const Signature& signature);
nb::tuple fields(const Fusion& fusion);

template <typename Record>
nb::list all_fields(const std::vector<Record>& records) {
  nb::list list;
  for (const Record& record : records) list.append(fields(record));
  return list;
}

nb::tuple fields(const Signature& signature) {
  return nb::make_tuple(to_str(signature.name), to_str(signature.method),
                        all_fields(signature.inputs), all_fields(signature.outputs),
                        all_fields(signature.composite_inputs),
                        all_fields(signature.composite_outputs));
}

nb::tuple fields(const Fusion& fusion) {
  return nb::make_tuple(fusion.pass_name, fusion.op, to_str(fusion.scope), fusion.replaced,
                        all_fields(fusion.inputs), all_fields(fusion.outputs));
}

void save(const Model& model, const nb::bytes& path) {
  const std::string file(path.c_str(), path.size());
  const ReleasedGil released;
  model.save(file);
}

// Whatever is wrong with an input or with state, it is an InvalidArgumentError.
Tensor tensor_as(DType dtype, std::string_view role, std::string_view key, nb::handle value) {
  try {
    const Value* held = held_value(value);
    if (held == nullptr) return from_python(value, dtype);
    const auto* tensor = held->get_if<Tensor>();
    FL_CHECK(tensor != nullptr, "expected a dense tensor, found {}", held->describe());
    return eager::fit_input(*tensor, dtype);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kResourceExhausted) throw;
    fail(ErrorCode::kInvalidArgument, "{} '{}': {}", role, key, error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError) &&
        !error.matches(PyExc_BufferError)) {
      throw;
    }
    fail(ErrorCode::kInvalidArgument, "{} '{}': {}", role, key, nb::str(error.value()).c_str());
  }
}

Tensor input_tensor(const Model& model, std::string_view key, nb::handle value) {
  const TensorSpec* spec = internal::find_input(model, key);
  if (spec == nullptr) return {};  // Model::run() refuses the key.
  return tensor_as(spec->dtype, "input", key, value);
}

Value composite_input(const CompositeSpec& spec, nb::handle value) {
  if (const Value* held = held_value(value)) return *held;
  nb::object own;
  try {
    own = nb::module_::import_("fuseline.model").attr("_own_composite")(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    fail(ErrorCode::kInvalidArgument, "input '{}': {}", spec.key, nb::str(error.value()).c_str());
  }
  const Value* held = held_value(own);
  FL_CHECK(held != nullptr, "input '{}': expected a {}, found {}", spec.key,
           spec.kind == CompositeSpec::Kind::kSparse ? "SparseTensor" : "RaggedTensor",
           Py_TYPE(value.ptr())->tp_name);
  return *held;
}

TensorMap tensors_of(const Model& model, const nb::dict& inputs) {
  const Signature& signature = model.signature();
  TensorMap given;
  std::vector<std::pair<const CompositeSpec*, Value>> composites;
  for (const auto [key, value] : inputs) {
    std::string_view name;
    FL_CHECK(nb::try_cast(key, name), "expected inputs keyed by str, found {}",
             nb::repr(key).c_str());
    if (const CompositeSpec* spec = eager::find_composite(signature.composite_inputs, name)) {
      composites.emplace_back(spec, composite_input(*spec, value));
    } else {
      given.emplace(name, input_tensor(model, name, value));
    }
  }
  for (const auto& [spec, value] : composites) eager::add_input_parts(model, *spec, value, given);
  return given;
}

nb::dict run(const Model& model, const nb::dict& inputs,
             std::optional<std::vector<std::string>> outputs, std::optional<double> timeout,
             const std::optional<nb::dict>& context, Session* session) {
  const Signature& signature = model.signature();
  const TensorMap given = tensors_of(model, inputs);
  RunOptions options;
  if (context) options.context = tensors_of(model, *context);
  if (outputs) options.outputs = eager::flat_output_keys(signature, *outputs);
  if (timeout) options.timeout.emplace(*timeout);

  TensorMap results;
  {
    const ReleasedGil released;
    results = session != nullptr ? session->run(model, given, options) : model.run(given, options);
  }
  nb::dict arrays;
  for (const CompositeSpec& spec : signature.composite_outputs) {
    Value whole = eager::composite_output(spec, results);
    if (!whole.is_none()) arrays[to_str(spec.key)] = to_python(std::move(whole));
  }
  const bool is_tracing = eager::is_tracing();
  for (auto& [key, tensor] : results) {
    arrays[to_str(key)] = is_tracing ? to_python(tensor.clone()) : to_numpy(std::move(tensor));
  }
  return arrays;
}

// The GIL is released, as a call that holds the session may need it to look for signals.
TensorMap state_of(const Session& session) {
  const ReleasedGil released;
  return session.state();
}

nb::dict state_as_arrays(const Session& session) {
  nb::dict arrays;
  for (auto& [name, tensor] : state_of(session)) arrays[to_str(name)] = to_numpy(std::move(tensor));
  return arrays;
}

void set_state(Session& session, const nb::dict& arrays) {
  const TensorMap current = state_of(session);
  TensorMap given;
  for (const auto [key, value] : arrays) {
    std::string_view name;
    FL_CHECK(nb::try_cast(key, name), "expected state keyed by str, found {}",
             nb::repr(key).c_str());
    const auto known = current.find(name);  // If it is not, set_state() refuses the name.
    given.emplace(name, known != current.end()
                            ? tensor_as(known->second.dtype(), "state", name, value)
                            : Tensor());
  }
  const ReleasedGil released;
  session.set_state(given);
}

nb::list registered_ops() {
  nb::list list;
  for (const internal::OpListing& op : internal::registered_ops()) {
    list.append(nb::make_tuple(op.family, op.name, op.aliases, op.operands, op.is_internal));
  }
  return list;
}

nb::list keras_layers() {
  nb::list list;
  for (const internal::OpListing& layer : internal::keras_layers()) {
    list.append(nb::make_tuple(layer.family, layer.name));
  }
  return list;
}

}  // namespace

void bind_model(nb::module_& module) {
  using nb::arg;
  nb::class_<Session>(module, "Session")
      .def("reset", &Session::reset, nb::call_guard<ReleasedGil>())
      .def("state", state_as_arrays)
      .def("set_state", set_state)
      .def("state_bytes", &Session::state_bytes);
  nb::class_<Model>(module, "Model")
      .def("run", run, arg("inputs"), arg("outputs").none(), arg("timeout").none(),
           arg("context").none() = nb::none(), arg("session").none() = nb::none())
      .def("save", save, arg("path"))
      .def("stateful", &Model::stateful)
      .def("session", &Model::session)
      .def("with_signature", &Model::with_signature, nb::call_guard<ReleasedGil>())
      .def("signature", [](const Model& model) { return fields(model.signature()); })
      .def("signatures", [](const Model& model) { return all_fields(model.signatures()); })
      .def("features", [](const Model& model) { return all_fields(model.features()); })
      .def("fusions", [](const Model& model) { return all_fields(model.fusions()); })
      .def("declined", [](const Model& model) { return all_fields(model.declined()); })
      .def("weights", [](const Model& model) { return all_fields(model.weights()); })
      .def("fusion_counts", &Model::fusion_counts)
      .def("op_counts", &Model::op_counts)
      .def("saved_node_count", &Model::saved_node_count);
  module.def("registered_ops", registered_ops);
  module.def("keras_layers", keras_layers);
}

}  // namespace fuseline::python
