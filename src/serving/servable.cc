#include "serving/servable.h"

#include <optional>

#include "base/file.h"
#include "compiler/internal.h"
#include "core/interruption.h"

namespace fuseline::serving {
namespace {

// Whether the error is due to the version's files or to the machine, and not to what the signature
// computes.
bool fails_the_version(Code code, const Program& program, const Signature& signature) {
  if (code == Code::kNotFound) return internal::has_tensors_of(program, signature);
  return code == Code::kDataLoss || code == Code::kResourceExhausted ||
         code == Code::kDeadlineExceeded || code == Code::kCancelled;
}

}  // namespace

Servable::Servable(std::string name, std::int64_t version, const std::string& folder,
                   const LoadOptions& options)
    : name_(std::move(name)), version_(version) {
  const auto has = [&](const char* file) { return is_file(join_path(folder, file)); };
  if (!has("saved_model.pb") && !has("saved_model.pbtxt") && !internal::holds_model_file(folder)) {
    refuse(Code::kNotFound,
           "{}: expected saved_model.pb or saved_model.pbtxt, a Keras file or a compiled file, but "
           "found none",
           folder);
  }

  const std::shared_ptr<Program> program = internal::open_program(folder, options);
  signatures_ = internal::signatures_of(*program);
  if (signatures_.empty())
    refuse(Code::kNotFound, "{}: the model has no signatures or saved functions", folder);

  const Signature* usual = internal::default_signature_of(*program);
  if (usual != nullptr && (usual->name == kCallSignature ||
                           internal::is_compiled_file(internal::graph_file_of(folder)))) {
    default_signature_ = usual->name;
  }

  std::optional<Model> first;
  for (const Signature& signature : signatures_) {
    Interruption::poll_current();
    const Status status = status_of([&] {
      if (!first) {
        LoadOptions chosen = options;
        chosen.signature = signature.name;
        runnable_.emplace(signature.name, first.emplace(internal::compile(program, chosen)));
      } else {
        runnable_.emplace(signature.name, first->with_signature(signature.name));
      }
    });
    if (fails_the_version(status.code, *program, signature)) {
      throw Refusal(status.code, status.message);
    }
    if (!status.ok()) unrunnable_.emplace(signature.name, status);
  }
  if (first) return;
  const Status& status = unrunnable_.at(signatures_[0].name);
  throw Refusal(status.code, status.message);
}

}  // namespace fuseline::serving
