#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "import/files/checkpoint.h"
#include "import/files/table_files.h"
#include "import/saved/saved_graph.h"
#include "import/saved/source.h"
#include "import/trace/tracer.h"
#include "ops/weights/weight_store.h"

namespace fuseline::importer {

PartialShape declared_variable_shape(const SavedNode& variable);

// A file's constants, variables and tables, each made when a graph first needs it and then shared.
//
// TensorFlow's loader runs the saver's restore op and then the init op. Here both are traced, and
// only the writes to what is needed are carried out. So a variable's place in the checkpoint
// follows from the wiring, and the rest of the checkpoint is never read.
class Resources {
 public:
  Resources(SavedGraph& saved_graph, const Source& source, FileContents& file,
            ops::WeightStore& weights);
  Resources(const Resources&) = delete;
  Resources& operator=(const Resources&) = delete;
  ~Resources();

  SavedGraph& saved_graph() const { return saved_graph_; }
  ops::Attrs attrs(const SavedNode& node) const;
  Tensor constant(const SavedNode& node);
  // As it is once the model has loaded, or when an init op reads it in this step.
  Tensor variable(const SavedNode& node);
  Tensor variable(const Step& read);
  FlagReader flag_reader();
  // The contents of the asset at a path, as a scalar. `source` is the step that gives the path.
  Tensor asset(const Step& source, const Tensor& saved_path);
  // Filled and sealed. `keys` are the node's inputs.
  Tensor table(const Step& read, const std::vector<Tensor>& keys);
  // Either of those, as the model has it once it has loaded.
  Tensor initial_value(const Step& resource);
  // An output of a RestoreV2.
  Tensor restored(const Step& step, std::int32_t output);

  // Whether building this step could read a file.
  bool needs_files(const Step& step) const;
  // From now on, only what has been read is there.
  void close_files();
  // For when only the same graphs will be imported again. Frees the large constants that they
  // lack, such as the keys of a table, and the file's own copy of the others.
  void forget_unused_constants();

 private:
  using Stored = std::shared_ptr<ops::StoredConstant>;
  struct Setup;
  struct SetupWrite {
    Tracer* tracer;
    Write write;
  };

  using SetupWrites = std::span<const SetupWrite>;

  SetupWrites writes_to(const std::string& key);
  std::optional<SetupWrites> writes_seen_early(const Step& read);
  std::unique_ptr<Setup> trace_setup();
  SetupWrites other_fills(const std::string& key);
  void perform(SetupWrites writes);
  void perform_with_files(SetupWrites writes, const SavedNode& node, ops::Table& table);
  std::optional<TableFiles> files_beside_restore_op(const SavedNode& table);
  std::optional<TableFiles> files_loaded_by(const SetupWrite& write);
  Tensor fill_table(const SavedNode& node, const std::vector<Tensor>& keys, SetupWrites writes);
  void expect_open_files() const;
  Checkpoint& checkpoint();
  Stored saved_value(const SavedNode& variable, const std::string& key);
  Stored value_after(SetupWrites writes);
  Tensor evaluate(const Port& port);
  std::vector<Tensor> run(const Step* step, const std::vector<Port>& results);

  SavedGraph& saved_graph_;
  const Source& source_;
  FileContents& file_;
  ops::WeightStore& weights_;
  std::chrono::duration<double> setup_time_left_;
  std::unique_ptr<Setup> setup_;
  std::optional<Checkpoint> checkpoint_;
  std::unordered_map<const SavedNode*, Stored> large_constants_;
  std::unordered_set<const SavedNode*> constants_in_graphs_;  // And not only in their set-up.
  std::unordered_map<std::string, Stored> variables_;
  std::unordered_map<std::string, Tensor> tables_;
  // What signatures read from files by themselves, and not through a variable or table.
  std::unordered_map<std::string, Tensor> read_directly_;
  int depth_ = 0;
  bool files_closed_ = false;
  bool has_forgotten_constants_ = false;
};

}  // namespace fuseline::importer
