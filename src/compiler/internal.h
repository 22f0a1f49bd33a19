#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/descriptions.h"
#include "fuseline/model.h"

namespace fuseline {
class Program;
}

// All that the server, the command, the diagnostics and the bindings know of the engine, beyond the
// public API. tools/check_layers.py holds them to that.
namespace fuseline::internal {

// Model::load() calls these two in turn. To compile or describe a program again, keep its files
// open.
enum class Files : std::uint8_t { kClose, kKeepOpen };
std::shared_ptr<Program> open_program(const std::string& path, const LoadOptions& options);
Model compile(const std::shared_ptr<Program>& program, const LoadOptions& options,
              Files files = Files::kClose);

const std::vector<Signature>& signatures_of(const Program& program);
// The one that is loaded when none is named. Null if there is none.
const Signature* default_signature_of(const Program& program);
// False if the graph has been stripped of a tensor that the signature names.
bool has_tensors_of(const Program& program, const Signature& signature);
// The precision of tables that compile() would choose, which may be a compiled file's own.
Precision table_precision_of(const Program& program, const LoadOptions& options);
GraphHints hints_of(Program& program, const LoadOptions& options);
Outlines outlines_of(Program& program, const LoadOptions& options);
// The floating dtype with the fewest digits that the graph computes in. At most float32.
DType narrowest_float(Program& program, const LoadOptions& options);

// As Model::run() matches the key. Null if it would refuse it.
const TensorSpec* find_input(const Model& model, std::string_view key);
// The same signature and weights, compiled for inputs of any shape.
Model with_any_shapes(const Model& model);
// The op that may mix rows. Absent if calls can be batched on their first axis.
const std::optional<std::string>& batching_obstacle(const Model& model);
// Runs such a batch. It also refuses one that the proof does not cover, whose calls must run alone.
TensorMap run_batch(const Model& model, const TensorMap& inputs, const RunOptions& options);
// The inputs that Model::run() makes of these and of a context, whose strings they point to.
TensorMap with_context(const Model& model, const TensorMap& inputs, const TensorMap& context);
// The time of each step of the models that `calls` runs on this thread, in the order of first use.
std::vector<StepTime> profile(const std::function<void()>& calls);

// Whether a Keras file or a compiled file lies directly in this folder.
bool holds_model_file(const std::string& folder);
// The file that Model::load() would read the graph from.
std::string graph_file_of(const std::string& path);
// By its ending or its first bytes.
bool is_compiled_file(const std::string& file);
SavedFiles saved_files_of(const std::string& path,
                          const std::optional<std::vector<std::string>>& tags);

// What fork() does around itself: it waits for whatever is being compiled. A caller that holds a
// lock which an extension's functions need, such as Python's GIL, must do so first, without it.
void close_fork_gate();
void open_fork_gate();

// Sets one from text such as "call_memory=2e9".
void set_limit(Limits& limits, std::string_view assignment);
std::string_view simd_target();
std::vector<OpListing> registered_ops();
std::vector<OpListing> keras_layers();

}  // namespace fuseline::internal
