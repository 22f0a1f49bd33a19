#include "fuseline/control_flow.h"

#include <limits>

#include "core/check.h"
#include "eager/trace/regions.h"
#include "eager/trace/structure.h"
#include "fuseline/name_scope.h"

namespace fuseline {
namespace {

using eager::Structure;
using eager::Tensors;

Tensors tensors_of(const Structure& structure, const Value& value) {
  Tensors tensors;
  structure.split(value, tensors);
  return tensors;
}

// The engine checks dense tensors, in each call if it must.
void expect_composites_within(Structure invariants, const Value& value) {
  Structure found = Structure::of(value);
  static_cast<void>(invariants.joined(found));
  const std::vector<TypeSpec*> wanted = invariants.specs();
  const std::vector<TypeSpec*> specs = found.specs();
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i]->kind() == TypeSpec::Kind::kTensor || specs[i]->is_subtype_of(*wanted[i]))
      continue;
    fail(ErrorCode::kBadValue,
         "a loop variable must fit {}, but is {}: give a wider spec in `shape_invariants`",
         to_string(*wanted[i]), to_string(*specs[i]));
  }
}

Value record_loop(const std::function<Value(const Value::List&)>& cond,
                  const std::function<Value(const Value&)>& step, const Value& initial,
                  const WhileLoopOptions& options) {
  Structure structure = Structure::of(initial);
  if (options.shape_invariants) {
    const std::vector<TypeSpec*> specs = structure.specs();
    if (specs.size() != options.shape_invariants->size()) {
      fail(ErrorCode::kBadValue, "expected {} shape invariants, found {}", specs.size(),
           options.shape_invariants->size());
    }
    for (std::size_t i = 0; i < specs.size(); ++i) *specs[i] = (*options.shape_invariants)[i];
  }
  expect_composites_within(structure, initial);
  eager::Loop loop{.initial = tensors_of(structure, initial),
                   .maximum_iterations = options.maximum_iterations};
  structure.append_shapes(loop.invariants);
  loop.cond = [&](const Tensors& current) { return cond(structure.rebuilt_from(current).items()); };
  loop.body = [&](const Tensors& current) {
    const Value next = step(structure.rebuilt_from(current));
    expect_composites_within(structure, next);
    structure = structure.joined(Structure::of(next));
    return tensors_of(structure, next);
  };
  const Tensors results = eager::record_while(loop);
  return structure.rebuilt_from(results);
}

}  // namespace

Value cond(const Value& pred, const std::function<Value()>& true_fn,
           const std::function<Value()>& false_fn, std::string_view name) {
  const NameScope scope(name.empty() ? "cond" : name);
  const Tensor condition = eager::to_condition(pred);
  if (!condition.is_traced()) {
    return eager::with_tensors(condition.item<bool>() ? true_fn() : false_fn());
  }
  std::optional<Structure> either;
  const auto traced = [&either](const std::function<Value()>& branch) {
    const Value result = eager::with_tensors(branch());
    const Structure own = Structure::of(result);
    either = either ? either->joined(own) : own;
    return tensors_of(own, result);
  };
  const Tensors results = eager::record_cond(
      condition, [&] { return traced(true_fn); }, [&] { return traced(false_fn); });
  return either->rebuilt_from(results);
}

Value::List while_loop(const std::function<Value(const Value::List&)>& cond,
                       const std::function<Value::List(const Value::List&)>& body,
                       const Value::List& loop_vars, const WhileLoopOptions& options) {
  const NameScope scope(options.name.empty() ? "while" : options.name);
  const auto step = [&](const Value& current) {
    const Value::List next = body(current.items());
    if (next.size() != loop_vars.size()) {
      fail(ErrorCode::kBadValue, "the body must give {} loop variables, found {}", loop_vars.size(),
           next.size());
    }
    return eager::with_tensors(next, current);
  };
  Value current = eager::with_tensors(loop_vars);
  if (eager::is_tracing()) return record_loop(cond, step, current, options).items();

  const std::int64_t most = options.maximum_iterations.as<std::optional<std::int64_t>>().value_or(
      std::numeric_limits<std::int64_t>::max());
  for (std::int64_t i = 0; i < most && eager::to_condition(cond(current.items())).item<bool>();
       ++i) {
    current = step(current);
  }
  return current.items();
}

}  // namespace fuseline
