#include "eager/trace/regions.h"

#include <limits>

#include "eager/convert.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/trace.h"

namespace fuseline::eager {
namespace {

const ir::Region& add_region(ir::Regions& regions, const ir::Types& arguments,
                             const TensorFunction& body) {
  Trace& trace = Trace::current();
  ir::Region& region =
      *regions.emplace_back(std::make_unique<ir::Region>(trace.position().graph()));
  trace.fill(region, arguments, body);
  return region;
}

// `when` says where the tensors come from.
Tensors within_invariants(Tensors tensors, const Loop& loop, std::string_view when) {
  for (std::size_t i = 0; i < loop.initial.size(); ++i) {
    Tensor& tensor = tensors.at(i);
    if (tensor.dtype() != loop.initial[i].dtype()) {
      fail(ErrorCode::kBadType, "loop variable {} starts as {}, but is {} {}", i,
           loop.initial[i].dtype(), tensor.dtype(), when);
    }
    if (!may_have_shape(tensor, loop.invariants[i])) {
      fail(ErrorCode::kBadValue,
           "loop variable {} must keep the shape {}, but has {} {}: give `shape_invariants` with "
           "None for each size that changes",
           i, to_string(loop.invariants[i]), tensor.shape(), when);
    }
    tensor = with_checked_shape(tensor, loop.invariants[i]);
  }
  return tensors;
}

// The same loop with a counter as its last variable, in the form that the loop passes know.
Loop counted(const Loop& loop) {
  constexpr std::int64_t kMostSteps = std::numeric_limits<std::int32_t>::max();
  Tensor most = to_tensor(loop.maximum_iterations);
  if (!is_integer(most.dtype()) || most.rank() != 0) {
    fail(ErrorCode::kBadValue, "`maximum_iterations` must be an integer, found {}",
         loop.maximum_iterations.describe());
  }
  if (most.dtype() != DType::kInt32) {
    most = apply(instantiate("Minimum"_op), Size(most).tensor(), int_scalar(kMostSteps));
    most = cast_tensor(apply(instantiate("Maximum"_op), most, int_scalar(0)), DType::kInt32);
  }
  const auto own = [](const Tensors& all) { return Tensors(all.begin(), all.end() - 1); };
  Loop longer{.initial = loop.initial, .invariants = loop.invariants};
  longer.initial.push_back(Tensor::scalar<std::int32_t>(0));
  longer.invariants.emplace_back(std::in_place);
  longer.cond = [&loop, own, most](const Tensors& all) -> Value {
    return apply(instantiate("LogicalAnd"_op), apply(instantiate("Less"_op), all.back(), most),
                 to_condition(loop.cond(own(all))));
  };
  longer.body = [&loop, own](const Tensors& all) {
    Tensors next = loop.body(own(all));
    next.push_back(apply(instantiate("AddV2"_op), all.back(), Tensor::scalar<std::int32_t>(1)));
    return next;
  };
  return longer;
}

}  // namespace

Tensor to_condition(const Value& pred) {
  const Tensor tensor = to_tensor(pred);
  if (!may_have_shape(tensor, ops::Ints(tensor.rank(), 1)) || tensor.dtype() == DType::kString) {
    fail(ErrorCode::kBadValue,
         "a condition must be one bool, found {}: fuseline.where picks element by element",
         pred.describe());
  }
  return cast_tensor(tensor.rank() == 0 ? tensor : reshaped(tensor, {}), DType::kBool);
}

Tensors record_cond(const Tensor& condition, const std::function<Tensors()>& when_true,
                    const std::function<Tensors()>& when_false) {
  ir::Regions regions;
  const ir::Operands& first =
      add_region(regions, {}, [&](const Tensors&) { return when_true(); }).results();
  const ir::Operands& second =
      add_region(regions, {}, [&](const Tensors&) { return when_false(); }).results();
  for (std::size_t i = 0; i < first.size(); ++i) {
    const ir::Type& a = first[i]->type();
    const ir::Type& b = second.at(i)->type();
    if (a.dtype != b.dtype || a.rank() != b.rank()) {
      fail(a.dtype != b.dtype ? ErrorCode::kBadType : ErrorCode::kBadValue,
           "the branches must give the same dtypes and ranks, but result {} is {} in one and {} in "
           "the other",
           i, a, b);
    }
  }
  return Trace::current().record("If"_op, {}, {&condition, 1}, std::move(regions));
}

Tensors record_while(const Loop& loop) {
  if (!loop.maximum_iterations.is_none()) {
    Tensors results = record_while(counted(loop));
    results.pop_back();
    return results;
  }
  const Tensors initial = within_invariants(loop.initial, loop, "at the start");
  ir::Types types;
  for (std::size_t i = 0; i < initial.size(); ++i) {
    const PartialShape& shape = loop.invariants.at(i);
    types.push_back(shape ? ir::Type::declared(initial[i].dtype(), shape)
                          : ir::Type::of_rank(initial[i].dtype(), initial[i].rank()));
  }
  ir::Regions regions;
  add_region(regions, types,
             [&](const Tensors& current) { return Tensors{to_condition(loop.cond(current))}; });
  add_region(regions, types, [&](const Tensors& current) {
    return within_invariants(loop.body(current), loop, "after the body");
  });
  return Trace::current().record("While"_op, {}, initial, std::move(regions));
}

}  // namespace fuseline::eager
