#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "fuseline/dispatch.h"
#include "fuseline/model.h"
#include "fuseline/type_spec.h"
#include "fuseline/value.h"

namespace fuseline {

struct FunctionOptions {
  // A spec for each argument. There is then one trace, and a size of -1 may be any. A dense spec's
  // name is its key in the model; the others are "input_0", "input_1" and so on.
  std::optional<std::vector<TypeSpec>> input_signature{};
  // The keys of the first results, in the place of "output_0", "output_1" and so on.
  std::vector<std::string> output_keys{};
  // Those that name no file or tensor apply: threads, precision, passes, limits and extensions.
  LoadOptions load{};
};

// Traces a function of the eager API into a Model, which is fused like any other:
//
//   const Function score([&](const Tensor& x) { return nn::relu(matmul(x, weights)); },
//                        {.input_signature = {{TypeSpec::tensor({{-1, 8}})}}});
//   const Tensor scores = score(batch);
//
// The body runs once for each new signature: tensors count by dtype and shape, and numbers and
// strings by value. Whatever else it reads becomes a constant. Called inside another traced
// function, it becomes part of that trace. It is a cheap handle, and any thread may call it.
class Function {
 public:
  // `body` takes any types that a Value converts to, and returns what converts to a Value: a
  // tensor, a composite tensor, or a list of them.
  template <typename Body>
    requires(!std::is_same_v<Body, Function>)
  explicit Function(Body body, FunctionOptions options = {})
      : Function(std::move(body), std::move(options),
                 static_cast<decltype(std::function(std::declval<Body>()))*>(nullptr)) {}

  template <typename... Args>
  Value operator()(const Args&... arguments) const {
    return call(Value::List{Value(arguments)...});
  }
  Value call(const Value::List& arguments) const;

  // That of the input signature, or else of the only trace.
  Model model() const;
  // That of the trace for arguments of these specs.
  Model model_for(const std::vector<TypeSpec>& specs) const;
  std::size_t trace_count() const;

 private:
  class Traces;
  using Erased = std::function<Value(const Value::List&)>;

  Function(std::size_t arity, Erased body, FunctionOptions options);

  template <typename Body, typename Result, typename... Parameters>
  Function(Body body, FunctionOptions options, std::function<Result(Parameters...)>* /*signature*/)
      : Function(sizeof...(Parameters),
                 erased<std::remove_cvref_t<Parameters>...>(
                     std::move(body), std::index_sequence_for<Parameters...>()),
                 std::move(options)) {}

  template <typename... Parameters, typename Body, std::size_t... kPositions>
  static Erased erased(Body body, std::index_sequence<kPositions...> /*positions*/) {
    return [body = std::move(body)]([[maybe_unused]] const Value::List& arguments) -> Value {
      return body(detail::unpack<Parameters>(arguments[kPositions])...);
    };
  }

  std::shared_ptr<Traces> traces_;
};

}  // namespace fuseline
