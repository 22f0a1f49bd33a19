#include "ops/registry.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

namespace fuseline::ops {

// Filled before main() and never changed afterwards, so it needs no lock.
class Registry {
 public:
  // Never destroyed: other threads and static objects may hold ops while the process exits.
  static Registry& get() {
    static auto* const instance = new Registry;
    return *instance;
  }

  void add(std::string_view family, const OpSpec& given) {
    const OpSpec& spec = specs_.emplace_back(given);
    spec.id.entry_->spec = &spec;
    ops_.push_back({family, &spec});
    add_name(spec.id.name(), spec);
    for (const std::string_view alias : spec.traits.aliases) {
      if (!alias.empty()) add_name(alias, spec);
    }
  }

  void enrol(Enrolment::Kind kind, std::string_view name) {
    (kind == Enrolment::Kind::kOp ? op_literals_ : operand_literals_).push_back(name);
  }

  const std::vector<RegisteredOp>& ops() const { return ops_; }

  const OpSpec* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : nullptr;
  }

  // Files are initialised in no set order, so the first use is the earliest time for the check.
  static const OpSpec& spec_of(OpId op) {
    static const bool is_spelt_right = get().misspellings().empty();
    if (!is_spelt_right) {
      throw Error(ErrorCode::kInternal, fmt::format("{}", fmt::join(get().misspellings(), "; ")));
    }
    return *op.entry_->spec;
  }

 private:
  void add_name(std::string_view name, const OpSpec& spec) {
    if (by_name_.emplace(name, &spec).second) return;
    fmt::print(stderr, "fuseline: the op {} is defined twice\n", name);
    std::abort();
  }

  std::vector<std::string> misspellings() const {
    std::vector<std::string> faults;
    for (const std::string_view name : op_literals_) {
      const OpSpec* spec = find(name);
      if (spec == nullptr) {
        faults.push_back(fmt::format(R"("{}"_op names no op)", name));
      } else if (spec->id.name() != name) {
        faults.push_back(
            fmt::format(R"("{}"_op is an alias: write "{}"_op)", name, spec->id.name()));
      }
    }
    std::unordered_set<std::string_view> declared;
    for (const OpSpec& spec : specs_) {
      for (const OperandSpec& operand : spec.traits.operands.all()) declared.insert(operand.name);
    }
    for (const std::string_view name : operand_literals_) {
      if (!declared.contains(name))
        faults.push_back(fmt::format(R"("{}"_in names no operand)", name));
    }
    return faults;
  }

  std::deque<OpSpec> specs_;
  std::vector<RegisteredOp> ops_;
  std::unordered_map<std::string_view, const OpSpec*> by_name_;
  std::vector<std::string_view> op_literals_;
  std::vector<std::string_view> operand_literals_;
};

Enrolment::Enrolment(Kind kind, std::string_view name) noexcept {
  Registry::get().enrol(kind, name);
}

OpFamily::OpFamily(std::string_view family, std::initializer_list<OpSpec> specs) noexcept {
  for (const OpSpec& spec : specs) Registry::get().add(family, spec);
}

const OpSpec* find_op(std::string_view name) { return Registry::get().find(name); }

OpId op_named(std::string_view name) {
  const OpSpec* spec = find_op(name);
  if (spec == nullptr) fail(ErrorCode::kUnimplemented, "the op {} is not supported", name);
  return spec->id;
}

std::vector<RegisteredOp> registered_ops() {
  std::vector<RegisteredOp> ops = Registry::get().ops();
  std::ranges::sort(
      ops, {}, [](const RegisteredOp& op) { return std::tuple(op.family, op.spec->id.name()); });
  return ops;
}

OpInstance instantiate(OpId op, const Attrs& attrs) {
  const OpSpec& spec = Registry::spec_of(op);
  AttrReader reader(attrs);
  std::unique_ptr<Op> made = spec.make(reader);
  return {&spec, std::move(reader).take_read(), std::move(made)};
}

}  // namespace fuseline::ops
