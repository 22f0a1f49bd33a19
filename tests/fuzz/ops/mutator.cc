#include "fuzz/ops/mutator.h"

#include <algorithm>
#include <map>
#include <optional>

#include "ops/registry.h"

namespace fuseline::fuzz {
namespace {

// Every attribute that the valid programs give, by op and by name.
struct KnownAttributes {
  std::map<std::string, std::vector<ops::Attrs::Entry>> by_op;
  std::map<std::string, std::vector<ops::Attr>> by_name;

  static const KnownAttributes& all() {
    static const KnownAttributes known = [] {
      KnownAttributes found;
      for (Block program : valid_programs()) {
        for (const Step* step : steps_in(program)) {
          for (const ops::Attrs::Entry& entry : step->attrs.entries()) {
            found.by_op[step->op].push_back(entry);
            std::vector<ops::Attr>& values = found.by_name[entry.name];
            if (std::find(values.begin(), values.end(), entry.value) == values.end())
              values.push_back(entry.value);
          }
        }
      }
      return found;
    }();
    return known;
  }
};

}  // namespace

void ProgramMutator::mutate() {
  switch (choices_.below(16)) {
    case 0:
    case 1: return change_constant([&](const Tensor& x) { return with_new_shape(x, choices_); });
    case 2:
      return change_constant([&](const Tensor& x) { return converted(x, chosen_dtype(choices_)); });
    case 3:
    case 4:
    case 5: return replace_size();
    case 6: return replace_dtype();
    case 7:
    case 8: return change_attribute();
    case 9: return borrow_attribute();
    case 10: return choices_.one_in(2) ? change_op() : rewire();
    default:
      return change_constant(
          [&](const Tensor& x) { return with_new_elements(x, choices_, store_); });
  }
}

Step& ProgramMutator::chosen_step(bool is_constant) {
  std::vector<Step*> steps = steps_in(program_);
  std::erase_if(steps, [&](const Step* step) { return (step->op == "Const") != is_constant; });
  FL_CHECK(!steps.empty(), "there is no such step");
  return *choices_.one_of(steps);
}

void ProgramMutator::change_constant(const std::function<Tensor(const Tensor&)>& change) {
  ops::Attrs& attrs = chosen_step(true).attrs;
  attrs.set("value", change(attrs.get<Tensor>("value")));
}

void ProgramMutator::change_all_constants(const std::function<Tensor(const Tensor&)>& change) {
  for (Step* step : steps_in(program_)) {
    if (step->op == "Const") step->attrs.set("value", change(step->attrs.get<Tensor>("value")));
  }
}

// Everywhere at once, so that the operands still agree.
void ProgramMutator::replace_size() {
  const Shape shape = chosen_step(true).attrs.get<Tensor>("value").shape();
  const std::span<const std::int64_t> sizes = shape.dims();
  const std::int64_t from = sizes.empty() ? choices_.below(8) : choices_.one_of(sizes);
  const std::int64_t to = choices_.one_in(3) ? 0 : chosen_int(choices_);
  const bool in_elements = choices_.one_in(2);
  change_all_constants(
      [&](const Tensor& x) { return with_size_replaced(x, from, to, in_elements); });
}

void ProgramMutator::replace_dtype() {
  const DType from = chosen_step(true).attrs.get<Tensor>("value").dtype();
  const DType to = chosen_dtype(choices_);
  change_all_constants([&](const Tensor& x) { return x.dtype() == from ? converted(x, to) : x; });
  for (Step* step : steps_in(program_)) {
    const ops::Attrs before = step->attrs;
    for (const ops::Attrs::Entry& entry : before.entries()) {
      if (entry.value == ops::Attr(from)) step->attrs.set(entry.name, to);
    }
  }
}

void ProgramMutator::change_attribute() {
  ops::Attrs& attrs = chosen_step(false).attrs;
  const std::span<const ops::Attrs::Entry> entries = attrs.entries();
  FL_CHECK(!entries.empty(), "there is no attribute to change");
  const ops::Attrs::Entry entry = choices_.one_of(entries);
  attrs.set(entry.name, changed(entry.value));
}

// This is how an attribute gets another of the words that it may be.
void ProgramMutator::borrow_attribute() {
  Step& step = chosen_step(false);
  const KnownAttributes& known = KnownAttributes::all();
  FL_CHECK(known.by_op.contains(step.op), "the op has no attributes");
  const std::string& name = choices_.one_of(known.by_op.at(step.op)).name;
  step.attrs.set(name, choices_.one_of(known.by_name.at(name)));
}

void ProgramMutator::change_op() {
  static const std::vector<ops::RegisteredOp> all = ops::registered_ops();
  Step& step = chosen_step(false);
  FL_CHECK(step.op != "Yield", "a region ends with a Yield");
  const ops::OpSpec& spec = *choices_.one_of(all).spec;
  FL_CHECK(spec.id != "Const"_op && spec.id != "Yield"_op, "these are not free to choose");
  step.op = spec.id.name();
  if (const auto& by_op = KnownAttributes::all().by_op; by_op.contains(step.op)) {
    for (const ops::Attrs::Entry& entry : by_op.at(step.op)) {
      if (step.attrs.find(entry.name) == nullptr) step.attrs.set(entry.name, entry.value);
    }
  }
  if (const auto count = spec.traits.operands.count(); count && !step.operands.empty()) {
    step.operands.resize(*count, Source(step.operands.back()));
  }
}

// Lists, tables and views reach other ops this way.
void ProgramMutator::rewire() {
  if (choices_.one_in(2)) {
    const std::vector<Step>& more = choices_.one_of(valid_programs()).steps;
    program_.steps.insert(program_.steps.begin(), more.begin(), more.end());
  }
  Step& step = chosen_step(false);
  FL_CHECK(step.op != "Yield", "a graph's regions are verified");
  const Source source{chosen_step(choices_.one_in(2)).id, choices_.one_in(4) ? 1 : 0};
  const auto place = step.operands.begin() + choices_.below(step.operands.size() + 1);
  if (place == step.operands.end() || choices_.one_in(8)) {
    step.operands.insert(place, source);
  } else if (choices_.one_in(8)) {
    step.operands.erase(place);
  } else {
    *place = source;
  }
}

template <typename T>
T ProgramMutator::changed(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return !value;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return chosen_int(choices_);
  } else if constexpr (std::is_same_v<T, float>) {
    return static_cast<float>(chosen_real(choices_));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return changed_text(value, choices_);
  } else if constexpr (std::is_same_v<T, DType>) {
    return chosen_dtype(choices_);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return with_new_elements(value, choices_, store_);
  } else if constexpr (std::is_same_v<T, PartialShape>) {
    return choices_.one_in(6) ? PartialShape() : changed(value.value_or(ops::Ints()));
  } else {
    T list = value;
    if (list.empty() || choices_.one_in(6))
      list.push_back(list.empty() ? typename T::value_type() : list.back());
    const auto item = list.begin() + choices_.below(list.size());
    *item = changed<typename T::value_type>(*item);
    if (choices_.one_in(6)) list.erase(item);
    return list;
  }
}

ops::Attr ProgramMutator::changed(const ops::Attr& attr) {
  std::optional<ops::Attr> result;
  const auto change_if = [&]<typename... Ts>() {
    ((attr.get_if<Ts>() != nullptr && (result = changed<Ts>(*attr.get_if<Ts>()))) || ...);
  };
  change_if.operator()<bool, std::int64_t, float, std::string, DType, PartialShape, Tensor,
                       ops::Ints, ops::Floats, ops::Strings, ops::DTypes, ops::PartialShapes>();
  return *result;
}

}  // namespace fuseline::fuzz
