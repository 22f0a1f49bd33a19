#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/default_signature.h"
#include "fuseline/model.h"
#include "fuseline/session.h"
#include "records/rows/schema.h"
#include "serving/any_shapes.h"
#include "serving/status.h"

namespace fuseline::serving {

// A signature that can run.
struct Runnable {
  explicit Runnable(const Model& model)
      : model(model),
        features(records::Schema::of_features(model.features())),
        document(records::Schema::of_documents(model)),
        query(records::Schema::of_context(model)) {}

  Model model;
  records::Schema features;  // Of the tf.Examples that it reads.
  // If those are lists of documents: the features of one, and of its context.
  records::Schema document;
  records::Schema query;
  AnyShapes any_shapes;
};

// One loaded version of a model: all its signatures, over one copy of the weights.
class Servable {
 public:
  // Throws if the files are damaged, or if no signature can run.
  Servable(std::string name, std::int64_t version, const std::string& folder,
           const LoadOptions& options);

  const std::string& name() const { return name_; }
  std::int64_t version() const { return version_; }

  // All of the file's, whether they can run or not. Sparse and ragged inputs and outputs are listed
  // as their dense components, which is how requests name them.
  const std::vector<Signature>& signatures() const { return signatures_; }
  // For a request that names none: serving_default, __call__, or what a compiled file says.
  const std::string& default_signature() const { return default_signature_; }
  const std::map<std::string, Runnable, std::less<>>& runnable() const { return runnable_; }
  // Why each of the others cannot run.
  const std::map<std::string, Status, std::less<>>& unrunnable() const { return unrunnable_; }

  // A new one, in which any of the signatures can run.
  Session session() const { return Session(runnable_.begin()->second.model); }

 private:
  std::string name_;
  std::int64_t version_;
  std::vector<Signature> signatures_;
  std::string default_signature_{kServingSignature};
  std::map<std::string, Runnable, std::less<>> runnable_;
  std::map<std::string, Status, std::less<>> unrunnable_;
};

// One signature of one version, which stays loaded for as long as this is kept.
struct Endpoint {
  std::shared_ptr<const Servable> servable;
  const Runnable* runnable;
  const Model* model = &runnable->model;
  const records::Schema* features = &runnable->features;
};

}  // namespace fuseline::serving
