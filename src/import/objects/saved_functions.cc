#include "import/objects/saved_functions.h"

#include <algorithm>
#include <set>
#include <span>

#include "core/check.h"
#include "core/messages.h"
#include "import/objects/attribute_paths.h"
#include "import/objects/captures.h"
#include "import/objects/function_ports.h"

namespace fuseline::importer {
namespace {

constexpr std::string_view kPredictMethod = "tensorflow/serving/predict";

// Labels may be typed with spaces and quotes, as in Python, or without.
std::string without_decoration(std::string_view label) {
  std::string plain(label);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '\'' || c == '"'; });
  return plain;
}

// Such a signature names no tensor of its call, but its object names the function that is called.
void find_targets_of_signatures(MetaGraph& meta, SavedGraph& saved_graph) {
  std::optional<ObjectGraph> objects;
  const std::vector<SavedNode>& nodes = saved_graph.main().nodes;
  for (const Signature& signature : meta.signatures) {
    if (!signature.outputs.empty()) continue;
    if (!objects) objects.emplace(meta.objects);
    const auto function = function_at(*objects, "signatures." + signature.name, saved_graph);
    if (!function) continue;
    saved_graph.count_work(std::ssize(nodes));
    const std::vector<std::string_view> traces = objects->traces(*function);
    const auto call = std::ranges::find_if(nodes, [&](const SavedNode& node) {
      return node.role == Role::kCall && node.functions_attr("f") == traces;
    });
    if (call != nodes.end()) meta.targets.emplace(signature.name, call->name);
  }
}

class FunctionSigner {
 public:
  FunctionSigner(Source& source, SavedGraph& saved_graph)
      : signatures_(source.meta.signatures),
        saved_count_(signatures_.size()),
        targets_(source.meta.targets),
        saved_graph_(saved_graph),
        objects_(source.meta.objects),
        captures_(objects_, source, saved_graph, nodes_) {
    for (const Signature& signature : signatures_) names_.insert(signature.name);
  }

  void add_public_functions() {
    for (const auto& [path, function] : public_functions(objects_, saved_graph_)) {
      const std::vector<Trace> traces = distinct_traces(objects_, function, saved_graph_);
      add_by_label(path, path, "", traces);
      for (const Trace& trace : traces) {
        if (!trace.trains) add_by_label(path + trace.label, path, trace.label, traces);
      }
    }
  }

  void add_wanted(const std::string& name) {
    if (names_.contains(name)) return;
    const std::string path = name.substr(0, name.find('('));
    const std::optional<ObjectId> function =
        path.empty() ? std::nullopt : function_at(objects_, path, saved_graph_);
    if (!function) refuse_name(name);
    add_by_label(name, path, name.substr(path.size()),
                 distinct_traces(objects_, *function, saved_graph_));
  }

  std::map<std::string, Error> finish() && {
    saved_graph_.extend(nodes_.take());
    return std::move(refusals_);
  }

 private:
  [[noreturn]] void refuse_name(const std::string& name) const {
    const auto listed = [](std::span<const Signature> signatures) {
      return listing(signatures, kMostListed, std::mem_fn(&Signature::name));
    };
    const std::span<const Signature> all(signatures_);
    const std::size_t first = saved_count_ > 0 ? saved_count_ : all.size();
    fail(ErrorCode::kNotFound, "expected a signature named {}, but found {}{}", name,
         listed(all.first(first)),
         first < all.size() ? "; its saved functions are " + listed(all.subspan(first)) : "");
  }

  void add_by_label(const std::string& name, const std::string& path, std::string_view label,
                    const std::vector<Trace>& traces) {
    add(name, [&] {
      for (const Trace& trace : traces) {
        if (trace.label == label) return call(name, path, trace);
      }
      for (const Trace& trace : traces) {
        if (without_decoration(trace.label) == without_decoration(label))
          return call(name, path, trace);
      }
      fail(ErrorCode::kInvalidArgument,
           "{} does not say which trace to run; as the signature, name one of {}", name,
           listing(traces, kMostListed, [&](const Trace& trace) { return path + trace.label; }));
    });
  }

  // One that cannot be called is listed without ports, and keeps its error for whoever asks.
  template <typename Make>
  void add(const std::string& name, const Make& make) {
    if (!names_.insert(name).second) return;
    Signature signature;
    try {
      signature = make();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kInvalidArgument) {
        refusals_.emplace(name, error);
      } else if (error.code() == ErrorCode::kUnimplemented) {
        const std::string why =
            fmt::format("the function {} cannot be run: {}; save the model with signatures", name,
                        error.what());
        refusals_.emplace(name, Error(error.code(), why));
      } else {
        throw;
      }
    }
    signature.name = name;
    signature.method = kPredictMethod;
    signatures_.push_back(std::move(signature));
  }

  Signature call(const std::string& name, const std::string& path, const Trace& trace) {
    Signature signature = signature_of(trace);
    const Body& body = saved_graph_.function(trace.function);
    if (std::ssize(signature.inputs) + std::ssize(trace.captures) != body.argument_count ||
        signature.outputs.size() != body.results.size()) {
      fail(ErrorCode::kUnimplemented,
           "it takes or returns something other than dense, sparse and ragged tensors");
    }
    const std::vector<std::string> captured = captures_.tensors_for(trace.captures);

    // TensorFlow allows no @ in a name, so these are free.
    const std::string scope = fmt::format("{}@{}", path, trace.index);
    saved_graph_.count_work(std::ssize(scope) *
                            (std::ssize(signature.inputs) + std::ssize(signature.outputs)) / 16);
    std::vector<std::string> inputs;
    for (TensorSpec& port : signature.inputs) {
      port.tensor_name = nodes_.placeholder(scope + '/' + port.key, port.dtype) + ":0";
      inputs.push_back(port.tensor_name);
    }
    inputs.insert(inputs.end(), captured.begin(), captured.end());
    const std::string called = nodes_.call(scope, trace.function, inputs);
    std::vector<std::string> results;
    for (TensorSpec& port : signature.outputs) {
      port.tensor_name = fmt::format("{}:{}", scope, results.size());
      results.push_back(fmt::format("{}:{}", called, results.size()));
    }
    if (results.empty()) {
      targets_.emplace(name, called);
    } else {
      nodes_.identity(scope, results);
    }
    return signature;
  }

  std::vector<Signature>& signatures_;
  std::size_t saved_count_;  // The file's own signatures come first.
  std::map<std::string, std::string>& targets_;
  SavedGraph& saved_graph_;
  ObjectGraph objects_;
  CallNodes nodes_;
  Captures captures_;
  std::set<std::string> names_;
  std::map<std::string, Error> refusals_;
};

}  // namespace

std::map<std::string, Error> sign_saved_functions(Source& source, SavedGraph& saved_graph,
                                                  const std::optional<std::string>& wanted) {
  const std::vector<Signature>& signatures = source.meta.signatures;
  const bool is_missing = wanted && std::ranges::count(signatures, *wanted, &Signature::name) == 0;
  if (source.meta.objects.empty()) return {};
  find_targets_of_signatures(source.meta, saved_graph);
  if (!signatures.empty() && !is_missing) return {};
  FunctionSigner signer(source, saved_graph);
  // A session may run any of them over the same state.
  signer.add_public_functions();
  if (is_missing) signer.add_wanted(*wanted);
  return std::move(signer).finish();
}

}  // namespace fuseline::importer
