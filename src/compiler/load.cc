// From a path to a Program, and from that to a Model, within the limits of a load.
#include "compiler/compiler.h"
#include "compiler/fork_barrier.h"
#include "compiler/internal.h"
#include "import/saved/source.h"
#include "import/saved_program.h"
#include "keras/program.h"
#include "runtime/compiled_model.h"

namespace fuseline {
namespace {

// A compiled file counts only where there is no other model, which may be newer.
std::optional<std::string> model_file_in(const std::string& folder) {
  if (std::optional<std::string> file = keras::model_file_in(folder)) return file;
  return stored::model_file_in(folder);
}

Model compile_beside(const Model& model, const Selection& selection) {
  Compiler& compiler = *model.compiled().parts().compiler;
  const ForkBarrier barrier;
  return within_load_memory(compiler.limits(), [&] { return compiler.compile(selection); });
}

}  // namespace

Model Model::load(const std::string& path, const LoadOptions& options) {
  Model model = internal::compile(internal::open_program(path, options), options);
  prepare_for_sessions(model);
  return model;
}

Model Model::with_signature(const std::string& name) const {
  Model model = compile_beside(*this, {.signature = name});
  prepare_for_sessions(model);
  return model;
}

namespace internal {

std::shared_ptr<Program> open_program(const std::string& path, const LoadOptions& options) {
  return within_load_memory(CheckedLimits(options.limits), [&]() -> std::shared_ptr<Program> {
    const Extensions extensions(options.extensions);
    const std::string file = graph_file_of(path);
    if (is_compiled_file(file)) {
      return stored::StoredProgram::open(file, {.mmap = options.mmap,
                                                .limits = options.limits,
                                                .extensions = extensions,
                                                .fuse = options.fuse,
                                                .disabled_passes = options.disable_passes,
                                                .precision = options.precision,
                                                .table_precision = options.table_precision});
    }
    if (keras::is_model_file(file)) {
      return keras::open_program(file, options.asset_dirs, options.limits, extensions);
    }
    return importer::open_saved_program(file, {.signature = options.signature,
                                               .tags = options.tags,
                                               .asset_dirs = options.asset_dirs,
                                               .limits = options.limits,
                                               .extensions = extensions});
  });
}

Model compile(const std::shared_ptr<Program>& program, const LoadOptions& options, Files files) {
  const auto compiler = std::make_shared<Compiler>(program, options);
  return within_load_memory(compiler->limits(), [&] {
    Model model = compiler->compile(selection_in(options));
    if (files == Files::kClose) program->close_files();
    return model;
  });
}

const std::vector<Signature>& signatures_of(const Program& program) { return program.signatures(); }

const Signature* default_signature_of(const Program& program) {
  return program.default_signature();
}

bool has_tensors_of(const Program& program, const Signature& signature) {
  return program.has_tensors_of(signature);
}

Precision table_precision_of(const Program& program, const LoadOptions& options) {
  return precisions_in(options, program).tables;
}

Model with_any_shapes(const Model& model) {
  return compile_beside(model, {.signature = model.signature().name, .any_shapes = true});
}

bool holds_model_file(const std::string& folder) { return model_file_in(folder).has_value(); }

std::string graph_file_of(const std::string& path) {
  return importer::find_graph_file(path, model_file_in);
}

bool is_compiled_file(const std::string& file) { return stored::is_model_file(file); }

SavedFiles saved_files_of(const std::string& path,
                          const std::optional<std::vector<std::string>>& tags) {
  const std::string file = graph_file_of(path);
  if (is_compiled_file(file)) return {.graph_file = file, .is_compiled = true};
  if (keras::is_model_file(file)) return {.graph_file = file, .is_keras = true};
  FileContents contents(file);
  const importer::Source source = importer::read_source(file, contents, tags, {});
  return {file, source.checkpoint, source.is_saved_model, std::string(contents.bytes())};
}

}  // namespace internal
}  // namespace fuseline
