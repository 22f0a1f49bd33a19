#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "ops/weights/ready_weights.h"
#include "stored/cache.h"
#include "stored/message.h"
#include "stored/tensors.h"

namespace fuseline::stored {

// Collects a compiled file: first all of the portable part, and then the cache. It holds on to
// weights, and copies none.
class FileWriter {
 public:
  FileWriter(ops::Precisions precisions, std::span<const StateVariable> variables);

  // Starts an entry. They are numbered from 0.
  void add_signature(const Signature& signature, bool has_tensors, bool is_default);
  // For the last entry. Of the selection, only `any_shapes` and `reads_all_state` count.
  void add_graph(const Selection& selection, const SelectedGraph& selected);
  void add_error(const Selection& selection, const Error& error);

  void start_cache(const std::string& key);
  void add_cached(std::int64_t entry, const FusedGraph& fused,
                  std::span<const ops::ReadyWeights> packed);

  // Comes after start_cache().
  void write(OutputFile& file) &&;

 private:
  TensorWriter tensors_;
  Message directory_;
  std::vector<Message> entries_;
  std::int64_t default_entry_ = 0;
  bool narrows_tables_;
  bool has_narrow_tables_ = false;
  Message cache_;
};

}  // namespace fuseline::stored
