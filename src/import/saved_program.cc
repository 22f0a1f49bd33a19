#include "import/saved_program.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/naming_file.h"
#include "core/default_signature.h"
#include "core/messages.h"
#include "import/emitter.h"
#include "import/endpoints.h"
#include "import/objects/saved_functions.h"
#include "import/objects/variable_copies.h"
#include "import/resources.h"
#include "import/saved/source.h"
#include "import/shared_state.h"
#include "import/trace/tensor_names.h"

namespace fuseline::importer {
namespace {

std::vector<TensorSpec> ports_named(const std::vector<std::string>& names) {
  std::vector<TensorSpec> ports;
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) continue;
    const bool has_index = name.find(':') != std::string::npos;
    ports.push_back({.key = name, .tensor_name = has_index ? name : name + ":0"});
  }
  return ports;
}

class SavedProgram final : public Program {
 public:
  SavedProgram(const std::string& path, const OpenOptions& options)
      : path_(path),
        file_(path),
        source_(read_source(path, file_, options.tags, options.asset_dirs)),
        saved_graph_(source_.meta.graph, options.limits,
                     {options.extensions, source_.meta.op_definitions}),
        resources_(saved_graph_, source_, file_, weights()),
        state_(resources_, source_.meta) {
    if (!source_.meta.objects.empty()) merge_variable_copies(saved_graph_);
    failed_signatures_ = sign_saved_functions(source_, saved_graph_, options.signature);
    for (Signature& signature : source_.meta.signatures) {
      for (TensorSpec& port : signature.inputs) complete_from_node(saved_graph_, port);
      for (TensorSpec& port : signature.outputs) complete_from_node(saved_graph_, port);
    }
  }

  const std::vector<Signature>& signatures() const override { return source_.meta.signatures; }
  bool has_tensors_of(const Signature& signature) const override;
  SelectedGraph graph_for(const Selection& selection) override;
  std::vector<StateVariable> state_of_signatures() override;
  void close_files() override;

 private:
  const Signature* find_signature(const std::optional<std::string>& name) const;
  const Signature& expect_signature(const std::optional<std::string>& name) const;
  TensorNames names_for(const Selection& selection);
  Signature select(const Selection& selection, const TensorNames& names);
  SelectedGraph import_graph(const Selection& selection);
  std::optional<Error> read_for(const Signature& signature, bool reads_all_state);

  std::string path_;
  FileContents file_;
  Source source_;
  SavedGraph saved_graph_;
  Resources resources_;
  SharedState state_;
  std::set<std::string> imported_signatures_;
  std::map<std::string, Error> failed_signatures_;
  bool has_traced_all_ = false;
  std::mutex mutex_;
};

bool SavedProgram::has_tensors_of(const Signature& signature) const {
  const auto exists = [&](const TensorSpec& port) {
    const std::optional<TensorRef> tensor = saved_graph_.find_tensor(port.tensor_name);
    return tensor && may_have_output(saved_graph_.node(*tensor), tensor->output);
  };
  return std::ranges::all_of(signature.inputs, exists) &&
         std::ranges::all_of(signature.outputs, exists);
}

const Signature* SavedProgram::find_signature(const std::optional<std::string>& name) const {
  if (!name) return default_signature();
  const auto found = std::ranges::find(signatures(), *name, &Signature::name);
  return found != signatures().end() ? &*found : nullptr;
}

const Signature& SavedProgram::expect_signature(const std::optional<std::string>& name) const {
  if (const Signature* signature = find_signature(name)) return *signature;
  const std::string_view other_functions =
      source_.meta.objects.empty() ? "" : "; to run a saved function, name it at load";
  fail(ErrorCode::kNotFound, "expected a signature named {}, but found {}{}",
       name ? std::string_view(*name) : kServingSignature,
       listing(signatures(), kMostListed, std::mem_fn(&Signature::name)),
       name ? other_functions : "; name one as the signature");
}

TensorNames SavedProgram::names_for(const Selection& selection) {
  if (!selection.inputs && !selection.outputs) return TensorNames(saved_graph_);
  const Signature* signature = find_signature(selection.signature);
  return {saved_graph_, signature != nullptr ? signature->outputs : std::vector<TensorSpec>()};
}

Signature SavedProgram::select(const Selection& selection, const TensorNames& names) {
  const bool names_tensors = selection.inputs || selection.outputs;
  if (!names_tensors && (selection.signature || !signatures().empty())) {
    return expect_signature(selection.signature);
  }
  Signature chosen = selection.signature ? expect_signature(selection.signature) : Signature();
  chosen.name.clear();
  chosen.method.clear();
  if (selection.inputs) {
    chosen.inputs = ports_named(*selection.inputs);
    chosen.composite_inputs.clear();
  }
  if (selection.outputs) {
    chosen.outputs = ports_named(*selection.outputs);
    chosen.composite_outputs.clear();
  } else if (!selection.signature) {
    const auto fed = selection.inputs ? std::optional(names.find(chosen.inputs)) : std::nullopt;
    chosen.outputs = ports_named(infer_outputs(saved_graph_, source_.meta, fed));
  }
  if (chosen.outputs.empty() && source_.is_saved_model && !names_tensors) {
    fail(ErrorCode::kNotFound,
         "expected a signature named {}, but found none; save the model with signatures",
         kServingSignature);
  }
  FL_CHECK(!chosen.outputs.empty(), "{}",
           selection.outputs ? "expected at least one output, but found none"
                             : "no tensor looks like an output; name the outputs");
  if (!selection.inputs && !selection.signature) {
    const SignatureTrace trace = state_.trace({.outputs = names.find(chosen.outputs)});
    chosen.inputs = ports_named(infer_inputs(saved_graph_, trace.steps()));
  }
  return chosen;
}

SelectedGraph SavedProgram::import_graph(const Selection& selection) {
  const TensorNames names = names_for(selection);
  SelectedGraph imported{.graph = std::make_unique<ir::Graph>(),
                         .signature = select(selection, names)};
  Signature& signature = imported.signature;
  if (const auto failed = failed_signatures_.find(signature.name);
      failed != failed_signatures_.end()) {
    throw Error(failed->second);
  }
  ir::Region& root = imported.graph->root();
  const Endpoints endpoints = endpoints_of(signature, source_.meta, names);
  for (std::size_t i = 0; i < endpoints.inputs.size(); ++i) {
    TensorSpec& port = signature.inputs[i];
    complete_input(saved_graph_, resources_, endpoints.inputs[i], port);
    if (selection.any_shapes) port.shape.reset();
    root.add_argument(ir::Type::declared(port.dtype, port.shape), port.tensor_name);
  }

  const SignatureTrace trace = state_.trace(endpoints, selection.reads_all_state);
  expect_importable(trace.steps());
  imported.state = state_.emit(trace, selection.reads_all_state, *imported.graph);
  imported.graph->set_folding_seconds(saved_graph_.limits().setup_timeout.count());
  imported.saved_node_count = trace.tracer().saved_node_count();

  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    TensorSpec& port = signature.outputs[i];
    const ir::Type& type = root.results()[i]->type();
    if (size_of(type.dtype) == 0) {
      fail(ErrorCode::kUnimplemented, "output {}: expected numbers, bools or strings, but found {}",
           port.key, type.dtype);
    }
    port.dtype = type.dtype;
    if (!port.shape) port.shape = type.partial_shape();
  }
  imported_signatures_.insert(signature.name);
  return imported;
}

// Most signatures need nothing new, which costs far less to find than an import does.
std::optional<Error> SavedProgram::read_for(const Signature& signature, bool reads_all_state) {
  const auto needs_files = [&](const Step* step) { return resources_.needs_files(*step); };
  const auto may_have_default = [&](const TensorSpec& port) {
    return saved_graph_.node(saved_graph_.tensor(port.tensor_name)).role != Role::kPlaceholder;
  };
  try {
    const TensorNames names(saved_graph_);
    const SignatureTrace trace =
        state_.trace(endpoints_of(signature, source_.meta, names), reads_all_state);
    if (std::ranges::any_of(signature.inputs, may_have_default) ||
        std::ranges::any_of(trace.steps(), needs_files)) {
      import_graph({.signature = signature.name, .reads_all_state = reads_all_state});
    }
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

std::vector<StateVariable> SavedProgram::state_of_signatures() {
  const std::lock_guard lock(mutex_);
  if (has_traced_all_ && !state_.has_met_writes()) return {};
  saved_graph_.forget_work();
  return naming_file(path_, [&] { return state_.variables(); });
}

SelectedGraph SavedProgram::graph_for(const Selection& selection) {
  const std::lock_guard lock(mutex_);
  saved_graph_.forget_work();
  return naming_file(path_, [&] { return import_graph(selection); });
}

void SavedProgram::close_files() {
  const std::lock_guard lock(mutex_);
  saved_graph_.forget_work();
  for (const Signature& signature : signatures()) {
    if (imported_signatures_.contains(signature.name)) continue;
    if (auto error = read_for(signature, false)) failed_signatures_.emplace(signature.name, *error);
  }
  // A session may take a branch that a variable rules out in the file.
  for (const Signature& signature : signatures()) {
    if (state_.has_met_writes()) read_for(signature, true);
  }
  has_traced_all_ = true;
  resources_.close_files();
  if (signatures().empty()) resources_.forget_unused_constants();
}

}  // namespace

std::shared_ptr<Program> open_saved_program(const std::string& file, const OpenOptions& options) {
  return naming_file(file, [&] { return std::make_shared<SavedProgram>(file, options); });
}

}  // namespace fuseline::importer
