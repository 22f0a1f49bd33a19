// From a Model to a compiled file.
#include <algorithm>

#include "base/output_file.h"
#include "compiler/compiler.h"
#include "compiler/fork_barrier.h"
#include "compiler/mapped_file_collector.h"
#include "runtime/compiled_model.h"
#include "stored/directory.h"
#include "stored/writer.h"

namespace fuseline {
namespace {

// One signature of the file.
struct SavedSignature {
  Signature listed;
  Selection selection;
  bool has_tensors = true;
  bool is_default = false;
  std::optional<stored::FusedGraph> fused{};
};

// Tensors that were chosen by name become a signature, so that the server can take the file too.
Signature signature_of_tensors(Signature signature, const std::vector<Signature>& others) {
  const auto is_taken = [&] {
    return std::ranges::count(others, signature.name, &Signature::name) > 0;
  };
  signature.name = kServingSignature;
  if (is_taken()) signature.name = "named_tensors";
  while (is_taken()) signature.name += '_';
  signature.method = "tensorflow/serving/predict";
  return signature;
}

std::vector<SavedSignature> signatures_to_save(const Model::Compiled::Parts& own) {
  const Program& program = own.compiler->program();
  std::vector<SavedSignature> all;
  for (const Signature& signature : program.signatures()) {
    all.push_back({.listed = signature,
                   .selection = {.signature = signature.name},
                   .has_tensors = program.has_tensors_of(signature),
                   .is_default = signature.name == own.signature.name});
  }
  if (std::ranges::none_of(all, &SavedSignature::is_default)) {
    all.push_back({.listed = signature_of_tensors(own.signature, program.signatures()),
                   .selection = own.selection,
                   .is_default = true});
  }
  return all;
}

// What `step` throws, if that is the graph's own fault, which a load would meet as well.
template <typename Step>
std::optional<Error> fault_in(const Step& step) {
  try {
    step();
    return std::nullopt;
  } catch (const Error& error) {
    if (stored::is_transient(error)) throw;
    return error;
  }
}

bool has_kernels(const ir::Graph& graph) {
  return std::ranges::any_of(graph.root().all_nodes(),
                             [](const ir::Node* node) { return node->is("Kernel"_op); });
}

// A slip such as save("model.h5") would destroy a model that no compiled file can give back.
void expect_replaceable(const std::string& path) {
  if (!is_file(path) || stored::is_model_file(path) || File(path).size() == 0) return;
  fail(ErrorCode::kFailedPrecondition,
       "{}: it is not a compiled file, so it is not replaced; choose a name that ends in {}", path,
       stored::kFileEnding);
}

class Saver {
 public:
  explicit Saver(const Model::Compiled::Parts& own)
      : compiler_(*own.compiler),
        signatures_(signatures_to_save(own)),
        variables_(compiler_.all_state(own.state)),
        writer_(compiler_.precisions(), variables_) {}

  stored::FileWriter collect() && {
    // The passes come first, as one may add a row to a table of the portable part.
    for (SavedSignature& signature : signatures_) {
      fault_in([&] { signature.fused = compiler_.graph_to_cache(signature.selection); });
    }
    for (SavedSignature& signature : signatures_) add_portable(signature);
    writer_.start_cache(compiler_.cache_key());
    for (std::size_t entry = 0; entry < signatures_.size(); ++entry) {
      const std::optional<stored::FusedGraph>& fused = signatures_[entry].fused;
      if (!fused || compiler_.cache_key().empty()) continue;
      fault_in([&] {
        writer_.add_cached(
            static_cast<std::int64_t>(entry), *fused,
            runtime::make_ready_weights(*fused->selected.graph, compiler_.precisions()));
      });
    }
    return std::move(writer_);
  }

 private:
  void add_portable(SavedSignature& signature) {
    writer_.add_signature(signature.listed, signature.has_tensors, signature.is_default);
    Selection selection = signature.selection;
    for (const bool any_shapes : {false, true}) {
      selection.any_shapes = any_shapes;
      selection.reads_all_state = false;
      if (!add_graph(signature, selection)) continue;
      selection.reads_all_state = true;
      add_graph(signature, selection);
    }
  }

  // Returns whether the graph takes for a constant what a session may change.
  bool add_graph(SavedSignature& signature, const Selection& selection) {
    SelectedGraph selected;
    if (const auto fault = fault_in([&] { selected = compiler_.graph_for(selection); })) {
      const bool is_loaded =
          signature.is_default && !selection.any_shapes && !selection.reads_all_state;
      if (is_loaded || fault->code() == ErrorCode::kInternal) throw Error(*fault);
      writer_.add_error(selection, *fault);
      return false;
    }
    // The next load may bring another kernel of that name, with other types and answers.
    if (has_kernels(*selected.graph)) signature.fused.reset();
    selected.signature.name = signature.listed.name;
    selected.signature.method = signature.listed.method;
    std::erase_if(selected.state.assumed, [&](const std::string& name) {
      return std::ranges::count(variables_, name, &StateVariable::name) == 0;
    });
    writer_.add_graph(selection, selected);
    return !selected.state.assumed.empty();
  }

  Compiler& compiler_;
  std::vector<SavedSignature> signatures_;
  std::vector<StateVariable> variables_;
  stored::FileWriter writer_;
};

}  // namespace

void Model::save(const std::string& path) const {
  const Compiled::Parts& own = compiled().parts();
  expect_replaceable(path);
  OutputFile file(path);
  const MappedFiles checked = own.compiler->mapped_files();
  for (const auto& mapped : checked) mapped->check_all();
  const MappedFileCollector called_by_extensions;
  stored::FileWriter writer = within_load_memory(own.compiler->limits(), [&] {
    const ForkBarrier barrier;
    return Saver(own).collect();
  });
  for (const auto& mapped : called_by_extensions.files()) {
    if (!checked.contains(mapped)) mapped->check_all();
  }
  std::move(writer).write(file);
  file.commit();
}

}  // namespace fuseline
