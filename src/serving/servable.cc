#include "serving/servable.h"

#include <algorithm>
#include <optional>

#include "import/files/file.h"
#include "import/model_file.h"

namespace fuseline::serving {
namespace {

// A signature must not be written off for one of these.
bool may_pass(Code code) {
  return code == Code::kResourceExhausted || code == Code::kDeadlineExceeded ||
         code == Code::kCancelled;
}

// These come of the version's files or of the machine, and not of what one signature computes.
bool fails_the_version(const Status& status) {
  // Tools that strip a graph leave its signatures as they were.
  const bool is_stale = status.message.find("the graph has no tensor") != std::string::npos;
  return status.code == Code::kDataLoss || may_pass(status.code) ||
         (status.code == Code::kNotFound && !is_stale);
}

// For a model whose default signature is missing or cannot run.
Model load_any_signature(const std::string& folder, LoadOptions options) {
  const std::vector<Signature> signatures =
      importer::ModelFile(folder, {.tags = options.tags, .limits = options.limits}).signatures();
  Status first{Code::kNotFound, folder + ": the model has no signatures"};
  for (const Signature& signature : signatures) {
    options.signature = signature.name;
    try {
      return Model::load(folder, options);
    } catch (const Error&) {
      if (fails_the_version(caught_status())) throw;
      if (&signature == signatures.data()) first = caught_status();
    }
  }
  throw Refusal(first.code, first.message);
}

}  // namespace

Servable::Servable(std::string name, std::int64_t version, const std::string& folder,
                   const LoadOptions& options)
    : name_(std::move(name)), version_(version) {
  const auto has = [&](const char* file) {
    return importer::is_file(importer::join_path(folder, file));
  };
  if (!has("saved_model.pb") && !has("saved_model.pbtxt")) {
    refuse(Code::kNotFound, "{}: expected saved_model.pb or saved_model.pbtxt, but found neither",
           folder);
  }

  std::optional<Model> first;
  try {
    first = Model::load(folder, options);
  } catch (const Error&) {
    if (const Code code = caught_status().code; code == Code::kDataLoss || may_pass(code)) throw;
    first = load_any_signature(folder, options);
  }
  signatures_ = first->signatures();
  if (signatures_.empty()) refuse(Code::kNotFound, "{}: the model has no signatures", folder);

  for (const Signature& signature : signatures_) {
    const std::string& key = signature.name;
    const Status status = status_of([&] {
      runnable_.emplace(key, key == first->signature().name ? *first : first->with_signature(key));
    });
    if (fails_the_version(status)) throw Refusal(status.code, status.message);
    if (!status.ok()) unrunnable_.emplace(key, status);
  }
}

}  // namespace fuseline::serving
