#include "keras/program.h"

#include <algorithm>
#include <mutex>

#include "base/naming_file.h"
#include "core/messages.h"
#include "keras/inputs.h"
#include "keras/tracer.h"
#include "keras/weights.h"

namespace fuseline::keras {
namespace {

constexpr std::string_view kOnlySignature = "serving_default";

// "dense/MatMul", so that reports find each node's scope as they do in a saved graph.
std::int64_t name_nodes(const ir::Graph& graph) {
  const std::vector<ir::Node*> nodes = graph.root().all_nodes();
  for (ir::Node* node : nodes) {
    if (node->is("Const"_op)) continue;
    node->set_name(fmt::format("{}/{}", node->name(), node->op_name()));
    for (Value* output : node->outputs()) {
      if (output->name().empty())
        output->set_name(fmt::format("{}:{}", node->name(), output->index()));
    }
  }
  return std::ssize(nodes);
}

class KerasProgram final : public Program {
 public:
  KerasProgram(const Container& container, std::string file, const Limits& limits,
               Extensions extensions)
      : file_(std::move(file)),
        release_(container.release),
        limits_(limits),
        extensions_(std::move(extensions)),
        model_(read_model(Datum::parse(container.config), release_, limits, extensions_)) {
    const bool is_h5 = container.layout == Container::Layout::kH5;
    (is_h5 ? bind_h5_weights : bind_keras_weights)(model_, container, weights());
    first_graph_ = build({});
    signatures_ = {first_graph_.signature};
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }
  bool has_tensors_of(const Signature& /*signature*/) const override { return true; }
  void close_files() override {}

  SelectedGraph graph_for(const Selection& selection) override {
    const std::lock_guard lock(mutex_);
    return naming_file(file_, [&] {
      SelectedGraph ready = std::move(first_graph_);
      expect_selectable(selection);
      const bool is_first = ready.graph && !selection.outputs && !selection.any_shapes;
      return is_first ? std::move(ready) : build(selection);
    });
  }

 private:
  void expect_selectable(const Selection& selection) const {
    if (selection.signature && *selection.signature != kOnlySignature) {
      fail(ErrorCode::kNotFound, "expected a signature named {}, but found {}",
           *selection.signature, kOnlySignature);
    }
    if (selection.inputs) {
      fail(ErrorCode::kUnimplemented, "a Keras model takes only its own inputs, which are {}",
           listed_keys(signatures_[0].inputs));
    }
  }

  std::string output_key(std::size_t index) const {
    const std::vector<Topology::Port>& ports = model_.topology.outputs();
    const bool has_key = index < ports.size() && !ports[index].key.empty();
    return has_key ? ports[index].key : fmt::format("output_{}", index);
  }

  // The model's own go by their keys, and any layer's by its name.
  using NamedValues = std::vector<std::pair<std::string, Value*>>;
  static NamedValues chosen_outputs(const NamedValues& own, const Tracer& tracer,
                                    const std::vector<std::string>& names) {
    FL_CHECK(!names.empty(), "expected at least one output, but found none");
    NamedValues chosen;
    for (const std::string& name : names) {
      if (std::ranges::count(chosen, name, &NamedValues::value_type::first) > 0) continue;
      const auto found = std::ranges::find(own, name, &NamedValues::value_type::first);
      Value* value = found != own.end() ? found->second : tracer.find_output(name);
      if (value == nullptr) value = tracer.find_output(name + ":0");
      if (value == nullptr) {
        fail(ErrorCode::kNotFound, "expected an output or a layer named {}, but found none", name);
      }
      chosen.emplace_back(name, value);
    }
    return chosen;
  }

  SelectedGraph build(const Selection& selection) {
    const std::optional<std::vector<std::string>>& wanted = selection.outputs;
    SelectedGraph built{.graph = std::make_unique<ir::Graph>(),
                        .signature = {.name = std::string(wanted ? "" : kOnlySignature),
                                      .method = wanted ? "" : "tensorflow/serving/predict",
                                      .inputs = inputs_of(model_, release_)}};
    ir::Region& root = built.graph->root();
    Outputs inputs;
    for (TensorSpec& input : built.signature.inputs) {
      const Ints declared = *input.shape;
      if (selection.any_shapes) input.shape.reset();
      Value* given =
          root.add_argument(ir::Type::declared(input.dtype, input.shape), input.tensor_name);
      Emitter emitter(root);
      emitter.set_name(input.key);
      inputs.emplace_back(selection.any_shapes ? fitted_input(emitter, given, declared) : given);
    }
    Tracer tracer(*built.graph, release_, limits_, extensions_);
    NamedValues outputs;
    std::set<std::string> keys;
    for (const Masked& output : tracer.trace(model_, as_argument(inputs))) {
      const std::string key = output_key(outputs.size());
      FL_CHECK(keys.insert(key).second, "two outputs are named '{}'", key);
      outputs.emplace_back(key, output.value);
    }
    if (wanted) outputs = chosen_outputs(outputs, tracer, *wanted);

    ir::Operands results;
    for (const auto& [key, value] : outputs) {
      const ir::Type& type = results.emplace_back(tracer.as_result(value))->type();
      FL_CHECK(size_of(type.dtype) != 0, "output {}: expected numbers, bools or strings", key);
      built.signature.outputs.push_back(
          {key, std::string(value->name()), type.dtype, type.partial_shape()});
    }
    built.state = tracer.finish_state(results);
    root.set_results(results);
    built.saved_node_count = name_nodes(*built.graph);
    built.graph->set_folding_seconds(limits_.setup_timeout.count());
    return built;
  }

  std::string file_;
  Release release_;
  Limits limits_;
  Extensions extensions_;
  Layer model_;
  // Only a graph tells the outputs' types, so one is built at once, and kept until it is asked for.
  SelectedGraph first_graph_;
  std::vector<Signature> signatures_;
  std::mutex mutex_;
};

}  // namespace

std::shared_ptr<Program> program_of(const Container& container, const std::string& file,
                                    const Limits& limits, const Extensions& extensions) {
  return naming_file(
      file, [&] { return std::make_shared<KerasProgram>(container, file, limits, extensions); });
}

std::shared_ptr<Program> open_program(const std::string& file,
                                      const std::vector<std::string>& asset_dirs,
                                      const Limits& limits, const Extensions& extensions) {
  return program_of(naming_file(file, [&] { return read_container(file, asset_dirs); }), file,
                    limits, extensions);
}

}  // namespace fuseline::keras
