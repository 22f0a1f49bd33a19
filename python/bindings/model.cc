#include "bindings/model.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <tuple>
#include <vector>

#include "base/conversion.h"
#include "base/crc32c.h"
#include "base/file_listener.h"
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

// Records cross as plain tuples, which fuseline/model.py turns into its classes.
namespace fuseline::python {
namespace {

using Names = std::vector<std::string>;

// Names come from the model's file, where they need not be UTF-8.
nb::str text(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(
      bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace"));
}

nb::tuple fields(const TensorSpec& spec) {
  return nb::make_tuple(text(spec.key), text(spec.tensor_name), to_string(spec.dtype), spec.shape);
}

nb::tuple fields(const FusionPort& port) {
  return nb::make_tuple(port.role, text(port.tensor_name));
}

nb::tuple fields(const NearMiss& miss) {
  return nb::make_tuple(miss.pass_name, text(miss.scope), text(miss.reason));
}

nb::tuple fields(const StoredWeights& weights) {
  return nb::make_tuple(text(weights.name), text(weights.op), weights.is_table,
                        to_string(weights.format), weights.count, weights.bytes,
                        text(weights.reason));
}

nb::tuple fields(const FeatureSpec& feature) {
  constexpr const char* kKinds[] = {"dense", "sparse", "ragged"};
  return nb::make_tuple(
      text(feature.name), kKinds[static_cast<int>(feature.kind)], feature.in_sequence,
      to_string(feature.dtype), feature.shape,
      feature.default_value.defined() ? to_numpy(feature.default_value) : nb::none(),
      text(name_of(feature.record)));
}

nb::tuple fields(const CompositeSpec& spec) {
  nb::list parts;
  for (const std::string& part : spec.parts) parts.append(text(part));
  return nb::make_tuple(text(spec.key),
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
  return nb::make_tuple(text(signature.name), text(signature.method), all_fields(signature.inputs),
                        all_fields(signature.outputs), all_fields(signature.composite_inputs),
                        all_fields(signature.composite_outputs));
}

nb::tuple fields(const Fusion& fusion) {
  return nb::make_tuple(fusion.pass_name, fusion.op, text(fusion.scope), fusion.replaced,
                        all_fields(fusion.inputs), all_fields(fusion.outputs));
}

void make_load_options(LoadOptions* made, std::optional<std::string> signature,
                       std::optional<Names> tags, std::optional<Names> inputs,
                       std::optional<Names> outputs, std::optional<int> threads, bool fuse,
                       Names disable_passes, const std::vector<nb::bytes>& asset_dirs,
                       const Names& limits, bool mmap) {
  LoadOptions options{std::move(signature),     std::move(tags), std::move(inputs),
                      std::move(outputs),       threads,         fuse,
                      std::move(disable_passes)};
  for (const nb::bytes& folder : asset_dirs)
    options.asset_dirs.emplace_back(folder.c_str(), folder.size());
  for (const std::string& limit : limits) internal::set_limit(options.limits, limit);
  options.mmap = mmap;
  new (made) LoadOptions(std::move(options));
}

std::optional<Precision> precision_named(std::string_view option,
                                         const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  const std::optional<Precision> precision = parse_precision(*name);
  FL_CHECK(precision.has_value(), "{}: expected 'exact', 'float16' or 'int8', but found '{}'",
           option, *name);
  return precision;
}

void set_precisions(LoadOptions& options, const std::optional<std::string>& products,
                    const std::optional<std::string>& tables) {
  options.precision = precision_named("precision", products);
  options.table_precision = precision_named("table_precision", tables);
}

// The model, and the path, size and checksum of the files that tell it from others.
nb::tuple load(const nb::bytes& path, const LoadOptions& options) {
  const std::string file(path.c_str(), path.size());
  std::vector<std::tuple<std::string, std::size_t, std::uint32_t>> read;
  const FileListener listener({.has_read = [&](const std::string& name, std::string_view contents) {
    read.emplace_back(name, contents.size(), crc32c(contents));
  }});
  Model model = [&] {
    const ReleasedGil released;
    return Model::load(file, options);
  }();
  nb::list files;
  for (const auto& [name, size, checksum] : read)
    files.append(nb::make_tuple(nb::bytes(name.data(), name.size()), size, checksum));
  return nb::make_tuple(std::move(model), files);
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

nb::dict run(const Model& model, const nb::dict& inputs, std::optional<Names> outputs,
             std::optional<double> timeout, const std::optional<nb::dict>& context,
             Session* session) {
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
    if (!whole.is_none()) arrays[text(spec.key)] = to_python(std::move(whole));
  }
  const bool is_tracing = eager::is_tracing();
  for (auto& [key, tensor] : results) {
    arrays[text(key)] = is_tracing ? to_python(tensor.clone()) : to_numpy(std::move(tensor));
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
  for (auto& [name, tensor] : state_of(session)) arrays[text(name)] = to_numpy(std::move(tensor));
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
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def("set_precisions", set_precisions, arg("products").none(), arg("tables").none())
      .def("set_extensions",
           [](LoadOptions& options, std::vector<Extension> extensions) {
             options.extensions = std::move(extensions);
           })
      .def("__init__", make_load_options, arg("signature").none(), arg("tags").none(),
           arg("inputs").none(), arg("outputs").none(), arg("threads").none(), arg("fuse"),
           arg("disable_passes"), arg("asset_dirs"), arg("limits"), arg("mmap"));
  module.def("load", load, arg("path"), arg("options"));
  module.def("registered_ops", registered_ops);
  module.def("keras_layers", keras_layers);
}

}  // namespace fuseline::python
