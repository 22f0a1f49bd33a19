#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/extension.h"
#include "fuseline/fusion.h"
#include "fuseline/limits.h"
#include "fuseline/precision.h"
#include "fuseline/signature.h"
#include "fuseline/tensor.h"

namespace fuseline {

class Session;

using TensorMap = std::map<std::string, Tensor, std::less<>>;

struct LoadOptions {
  // Which signature of a SavedModel. The default is "serving_default", or the only one.
  std::optional<std::string> signature{};
  // Which graph of a SavedModel. The default is the only one, or the one tagged "serve".
  std::optional<std::vector<std::string>> tags{};
  // Tensor names such as "x:0". Left out, they are the signature's if one is named, or else
  // inferred.
  std::optional<std::vector<std::string>> inputs{};
  std::optional<std::vector<std::string>> outputs{};
  // The default is what the affinity mask and the container's CPU quota allow.
  std::optional<int> threads{};
  // False runs the imported graph with no pass at all.
  bool fuse = true;
  std::vector<std::string> disable_passes{};
  // Where to look for asset files, after the model's own folder.
  std::vector<std::string> asset_dirs{};
  Limits limits{};
  // For the weights of products and tables. The default is exact, or what a compiled file holds.
  std::optional<Precision> precision{};
  // The same for tables alone. The default is `precision`.
  std::optional<Precision> table_precision{};
  // Uses a compiled file's weights where they lie, in the page cache.
  bool mmap = false;
  // Ops, Keras layers, fusions and kernels of your own, for this model alone.
  std::vector<Extension> extensions{};
};

struct RunOptions {
  // The outputs to compute. The default is all of them.
  std::optional<std::vector<std::string>> outputs{};
  // When it expires, run() throws kDeadlineExceeded.
  std::optional<std::chrono::duration<double>> timeout{};
  // Inputs that every row shares, given once: each is one row, with or without a first axis of 1.
  TensorMap context{};
};

// A loaded model. It is immutable and cheap to copy, and any number of threads may call it.
class Model {
 public:
  // `path` is a SavedModel folder, a GraphDef (.pb or .pbtxt), a checkpoint's .meta file, a Keras
  // file or a compiled file. Once this returns, no file is read again, unless it is mapped.
  static Model load(const std::string& path, const LoadOptions& options = {});
  // Writes a compiled file with all signatures, of which this one is the default. The file appears
  // whole or not at all.
  void save(const std::string& path) const;

  // Throws SessionRequired if the call would write state.
  TensorMap run(const TensorMap& inputs, const RunOptions& options = {}) const;

  // Whether a call of this signature can write something that a later call reads.
  bool stateful() const;
  // A stream of calls with state of its own. Any model has sessions: see fuseline/session.h.
  Session session() const;

  // The signature that run() follows.
  const Signature& signature() const;
  const std::vector<TensorSpec>& inputs() const { return signature().inputs; }
  const std::vector<TensorSpec>& outputs() const { return signature().outputs; }
  // All of the file's signatures.
  const std::vector<Signature>& signatures() const;
  // Another signature, over the same weights, tables and threads.
  Model with_signature(const std::string& name) const;
  // The tf.Example features that the signature reads.
  const std::vector<FeatureSpec>& features() const;

  const std::vector<Fusion>& fusions() const;
  // How many fused ops there are of each kind, also of those that fusions() has no records for.
  const std::map<std::string, std::int64_t>& fusion_counts() const;
  const std::vector<NearMiss>& declined() const;
  // The format of each layer's weights and of each table, and why any stayed wide.
  const std::vector<StoredWeights>& weights() const;
  // How many of each op really run, those in loops and branches included. Any loop is "While".
  const std::map<std::string, std::int64_t>& op_counts() const;
  // How many nodes of the saved graph the signature needs.
  std::int64_t saved_node_count() const;

  // Fuseline's own, and opaque to its users.
  class Compiled;
  explicit Model(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}
  const Compiled& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace fuseline
