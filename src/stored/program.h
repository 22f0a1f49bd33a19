#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/limits.h"
#include "fuseline/precision.h"
#include "ops/weights/ready_weights.h"
#include "stored/cache.h"
#include "stored/header.h"
#include "stored/tensors.h"

namespace fuseline::stored {

// As in LoadOptions.
struct OpenOptions {
  bool mmap = false;
  Limits limits{};
  Extensions extensions{};
  // These tell whether the cache is worth keeping.
  bool fuse = true;
  std::vector<std::string> disabled_passes{};
  std::optional<Precision> precision{};
  std::optional<Precision> table_precision{};
};

// The front end for compiled files. Errors start with the path.
class StoredProgram final : public Program {
 public:
  static std::shared_ptr<StoredProgram> open(const std::string& path, const OpenOptions& options);

  const std::vector<Signature>& signatures() const override { return signatures_; }
  const Signature* default_signature() const override { return default_; }
  bool has_tensors_of(const Signature& signature) const override;
  SelectedGraph graph_for(const Selection& selection) override;
  std::vector<StateVariable> state_of_signatures() override;
  void close_files() override {}

  // The file's own, unless a load asks for others. Throws kFailedPrecondition if that would take
  // tables in another format than the narrow one that the file holds.
  ops::Precisions precisions(std::optional<Precision> products,
                             std::optional<Precision> tables) const;
  // Nothing, unless the cache has this selection under this key. Safe to call from several threads.
  std::optional<FusedGraph> cached_graph(const Selection& selection, std::string_view key);
  // Those of the selection's signature, if the cache has them under this key. Likewise safe.
  std::vector<ops::ReadyWeights> cached_weights(const Selection& selection, std::string_view key);
  bool is_mapped() const { return blobs_.is_mapped(); }
  // Checks what a mapped load has left unchecked. It takes no lock.
  void check_all() const;

 private:
  StoredProgram(std::string path, const File& file, const OpenOptions& options);

  void read_signatures();
  std::int64_t entry_for(const std::optional<std::string>& name) const;
  std::string_view graph_record(std::int64_t entry, const Selection& selection) const;
  // Calls decode(entry, record), unless the cache lacks that signature or cannot be decoded.
  template <typename Decode>
  void read_cache(const Selection& selection, std::string_view key, const Decode& decode);
  SelectedGraph decode_graph(std::string_view record, std::int64_t body, bool is_cached);

  std::string path_;
  Limits limits_;
  Directory directory_;  // The views below point into it.
  Blobs blobs_;
  TensorReader tensors_;
  std::vector<std::string_view> entries_;
  std::vector<Signature> signatures_;  // One for each entry.
  const Signature* default_ = nullptr;
  ops::Precisions saved_precisions_;
  std::string_view cache_;  // Empty unless it matches the load that opened the file.
  std::mutex mutex_;
};

}  // namespace fuseline::stored
