// Sessions are the compiler's, as one may need a signature compiled for the state of another.
#include "fuseline/session.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "compiler/compiler.h"
#include "compiler/fork_barrier.h"
#include "compiler/session_state.h"
#include "runtime/compiled_model.h"
#include "runtime/within_memory.h"

namespace fuseline {
namespace {

const Model::Compiled& reading_all_state(const Model::Compiled& own) {
  Model::Compiled::Variant& variant = own.reading_all_state();
  if (!variant.is_compiled) {
    const ForkBarrier barrier;
    const std::lock_guard lock(variant.mutex);
    if (!variant.model) {
      Compiler& compiler = *own.parts().compiler;
      Selection selection = own.parts().selection;
      selection.reads_all_state = true;
      variant.model =
          within_load_memory(compiler.limits(), [&] { return compiler.compile(selection); });
    }
    variant.is_compiled = true;
  }
  return variant.model->compiled();
}

// A signature takes what it does not write for constants, which lets it pack and fold them. That
// holds until another signature, or the user, changes one of them.
const Model::Compiled& compiled_for(const Model& model, const TensorMap& changed) {
  const Model::Compiled& own = model.compiled();
  const auto is_changed = [&](const std::string& name) { return changed.contains(name); };
  if (std::ranges::none_of(own.parts().state.assumed, is_changed)) return own;

  const Model::Compiled& reading_all = reading_all_state(own);
  const std::vector<std::string>& assumed = reading_all.parts().state.assumed;
  if (const auto unseen = std::ranges::find_if(assumed, is_changed); unseen != assumed.end()) {
    fail(ErrorCode::kUnimplemented,
         "the state '{}' was written by a graph that is none of the file's signatures, and so "
         "cannot reach one",
         *unseen);
  }
  return reading_all;
}

std::vector<StateVariable> state_of_signatures(const Model& model) {
  const ForkBarrier barrier;
  return model.compiled().parts().compiler->program().state_of_signatures();
}

bool is_same_tensor(const Tensor& a, const Tensor& b) {
  return a.bytes() == b.bytes() && a.shape() == b.shape();
}

}  // namespace

void prepare_for_sessions(const Model& model) {
  const Model::Compiled::Parts& parts = model.compiled().parts();
  if (!parts.compiler->traces_extensions() || parts.state.assumed.empty()) return;
  const auto is_assumed = [&](const StateVariable& variable) {
    return std::ranges::count(parts.state.assumed, variable.name) > 0;
  };
  try {
    if (std::ranges::any_of(state_of_signatures(model), is_assumed)) {
      reading_all_state(model.compiled());
    }
  } catch (const Error&) {
    return;  // The model serves all but those sessions, whose calls will meet this error.
  }
}

struct Session::Stream {
  explicit Stream(Model model) : model(std::move(model)) {}

  const Tensor& value_of(const StateVariable& variable) const {
    return current_value(variable, changed);
  }

  std::vector<StateVariable> variables() const {
    const ForkBarrier barrier;
    const Model::Compiled::Parts& parts = model.compiled().parts();
    return parts.compiler->all_state(parts.state);
  }

  void replace(TensorMap next) {
    changed = std::move(next);
    std::int64_t total = 0;
    for (const auto& [name, value] : changed) total += memory_of(value);
    bytes = total;
  }

  const Model model;
  std::mutex mutex;
  TensorMap changed;  // By the names of variables and tables. All else is as in the file.
  std::atomic<std::int64_t> bytes = 0;
};

Session Model::session() const { return Session(*this); }

Session::Session(Model model) : stream_(std::make_unique<Stream>(std::move(model))) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return stream_->model; }
std::int64_t Session::state_bytes() const { return stream_->bytes; }

TensorMap Session::run(const TensorMap& inputs, const RunOptions& options) {
  return run(model(), inputs, options);
}

TensorMap Session::run(const Model& signature, const TensorMap& inputs, const RunOptions& options) {
  FL_CHECK(signature.compiled().parts().compiler == model().compiled().parts().compiler,
           "expected a signature of the session's own model, found one from another load");
  Stream& stream = *stream_;
  const std::lock_guard lock(stream.mutex);
  const Model::Compiled& compiled = compiled_for(signature, stream.changed);
  const GraphState& used = compiled.parts().state;
  return runtime::within_memory(compiled.parts().call_memory, "call_memory", [&] {
    std::vector<Tensor> state;
    state.reserve(used.written.size() + used.read.size());
    for (const StateVariable& variable : used.written) state.push_back(stream.value_of(variable));
    for (const StateVariable& variable : used.read) state.push_back(stream.value_of(variable));
    TensorMap outputs = compiled.run_one(inputs, options, state);

    TensorMap next;
    for (std::size_t i = 0; i < used.written.size(); ++i) {
      const StateVariable& variable = used.written[i];
      if (is_same_tensor(state[i], stream.value_of(variable))) continue;
      next.emplace(variable.name, value_to_keep(variable, std::move(state[i])));
    }
    if (!next.empty()) {
      next.merge(stream.changed);
      stream.replace(std::move(next));
    }
    return outputs;
  });
}

Session Session::fork() const {
  Session forked(model());
  const std::lock_guard lock(stream_->mutex);
  forked.stream_->replace(stream_->changed);
  return forked;
}

void Session::reset() {
  const std::lock_guard lock(stream_->mutex);
  stream_->replace({});
}

TensorMap Session::state() const {
  const std::vector<StateVariable> variables = stream_->variables();
  const std::lock_guard lock(stream_->mutex);
  return exported_state(variables, stream_->changed);
}

void Session::set_state(const TensorMap& state) {
  TensorMap changed = imported_state(stream_->variables(), state);
  const std::lock_guard lock(stream_->mutex);
  stream_->replace(std::move(changed));
}

}  // namespace fuseline
