#include "fuseline/function.h"

#include <algorithm>
#include <mutex>

#include "compiler/internal.h"
#include "core/check.h"
#include "eager/trace/program.h"
#include "eager/trace/sizes.h"
#include "eager/trace/structure.h"

namespace fuseline {
namespace {

using eager::Structure;
using eager::Tensors;

// Each has the key at its place in `keys`, or its spec's name, or else a number.
std::vector<eager::Port> ports_of(Structure structure, std::string_view side,
                                  const std::vector<std::string>& keys) {
  std::vector<eager::Port> ports;
  for (const TypeSpec* spec : structure.specs()) {
    const std::size_t place = ports.size();
    eager::Port& port = ports.emplace_back();
    port.key = place < keys.size() ? keys[place] : spec->name();
    if (port.key.empty()) port.key = fmt::format("{}_{}", side, place);
    port.parts = spec->component_specs();
    if (spec->kind() == TypeSpec::Kind::kSparse) port.kind = CompositeSpec::Kind::kSparse;
    if (spec->kind() == TypeSpec::Kind::kRagged) port.kind = CompositeSpec::Kind::kRagged;
  }
  return ports;
}

struct CompiledTrace {
  Structure arguments;
  Structure results;
  Model model;
};

}  // namespace

class Function::Traces {
 public:
  Traces(std::size_t arity, Erased body, FunctionOptions options)
      : arity_(arity), body_(std::move(body)), options_(std::move(options)) {
    if (!options_.input_signature) return;
    expect_arity(options_.input_signature->size());
    declared_ = Structure::of(*options_.input_signature);
  }

  Value call(const Value::List& arguments) {
    expect_arity(arguments.size());
    const Value given = arguments;
    if (eager::is_tracing()) return eager::with_tensors(body_(declared_form_of(given).items()));
    const CompiledTrace& trace =
        declared_ ? find(*declared_, true) : find(Structure::of(given), false);
    Tensors tensors;
    trace.arguments.split(given, tensors);
    return trace.results.rebuilt_from(eager::call_in_order(trace.model, std::move(tensors)));
  }

  Model model() {
    if (declared_) return find(*declared_, true).model;
    const std::lock_guard lock(mutex_);
    if (all_.size() != 1) {
      fail(ErrorCode::kBadValue,
           "this function has {} traces: give it an `input_signature`, or choose one with "
           "model_for()",
           all_.size());
    }
    return all_[0]->model;
  }

  Model model_for(const std::vector<TypeSpec>& specs) {
    expect_arity(specs.size());
    const Structure wanted = Structure::of(specs);
    if (declared_ && !wanted.is_covered_by(*declared_)) {
      fail(ErrorCode::kBadType, "these specs do not fit the function's input signature");
    }
    return find(declared_ ? *declared_ : wanted, true).model;
  }

  std::size_t count() {
    const std::lock_guard lock(mutex_);
    return all_.size();
  }

 private:
  void expect_arity(std::size_t count) const {
    if (count != arity_) {
      fail(ErrorCode::kBadType, "the function takes {} arguments, but {} were given", arity_,
           count);
    }
  }

  // What the body would get in a trace of its own.
  Value declared_form_of(const Value& given) const {
    if (!declared_) return given;
    Tensors tensors;
    declared_->split(given, tensors);
    auto next = tensors.begin();
    for (const TypeSpec& spec : *options_.input_signature) {
      for (const TensorSpec& part : spec.component_specs()) {
        Tensor& tensor = *next++;
        if (tensor.dtype() != part.dtype || !eager::may_have_shape(tensor, part.shape)) {
          fail(ErrorCode::kBadType, "expected {}, found {}", to_string(spec),
               Value(tensor).describe());
        }
        tensor = eager::with_checked_shape(tensor, part.shape);
      }
    }
    return declared_->rebuilt_from(tensors);
  }

  const CompiledTrace* known(const Structure& arguments, bool exactly) {
    const std::lock_guard lock(mutex_);
    const CompiledTrace* narrowest = nullptr;
    for (const auto& trace : all_) {
      if (declared_) return trace.get();
      if (!arguments.is_covered_by(trace->arguments)) continue;
      if (exactly && !trace->arguments.is_covered_by(arguments)) continue;
      if (narrowest == nullptr || trace->arguments.is_covered_by(narrowest->arguments)) {
        narrowest = trace.get();
      }
    }
    return narrowest;
  }

  // Calls that have their trace do not wait for one that is being made.
  const CompiledTrace& find(const Structure& arguments, bool exactly) {
    if (const CompiledTrace* trace = known(arguments, exactly)) return *trace;
    const std::lock_guard tracing(tracing_mutex_);
    if (const CompiledTrace* trace = known(arguments, exactly)) return *trace;
    auto made = std::make_unique<const CompiledTrace>(compile(arguments));
    const std::lock_guard lock(mutex_);
    return *all_.emplace_back(std::move(made));
  }

  CompiledTrace compile(const Structure& arguments) const {
    Structure results;
    const auto program =
        eager::trace_program(ports_of(arguments, "input", {}), [&](const Tensors& tensors) {
          const Value result = eager::with_tensors(body_(arguments.rebuilt_from(tensors).items()));
          results = Structure::of(result);
          eager::PortValues values{ports_of(results, "output", options_.output_keys), {}};
          results.split(result, values.tensors);
          return values;
        });
    Model model = internal::compile(program, options_.load);
    return {arguments, std::move(results), std::move(model)};
  }

  const std::size_t arity_;
  const Erased body_;
  const FunctionOptions options_;
  std::optional<Structure> declared_;
  std::mutex mutex_;
  std::recursive_mutex tracing_mutex_;
  std::vector<std::unique_ptr<const CompiledTrace>> all_;
};

Function::Function(std::size_t arity, Erased body, FunctionOptions options)
    : traces_(std::make_shared<Traces>(arity, std::move(body), std::move(options))) {}

Value Function::call(const Value::List& arguments) const { return traces_->call(arguments); }
Model Function::model() const { return traces_->model(); }
Model Function::model_for(const std::vector<TypeSpec>& specs) const {
  return traces_->model_for(specs);
}
std::size_t Function::trace_count() const { return traces_->count(); }

}  // namespace fuseline
