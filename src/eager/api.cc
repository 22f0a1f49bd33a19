#include "eager/api.h"

#include <utility>

#include "base/words.h"
#include "eager/dispatch_table.h"
#include "fuseline/name_scope.h"
#include "fuseline/ragged_tensor.h"
#include "fuseline/sparse_tensor.h"

namespace fuseline::eager {
namespace {

// Below this many elements a call takes a few microseconds, less than handing a lock over can.
constexpr std::int64_t kLongWorkElements = 4096;

struct NativeLanguage {
  using Argument = const Value*;
  using Class = detail::NativeClass;
  using Target = Api::Target;

  static bool is_instance(Argument argument, Class type) { return type(*argument); }
  static bool is_composite(Argument argument) { return argument->is<CompositeTensor>(); }
  template <typename Test>
  static bool is_list_of(Argument argument, const Test& test) {
    const auto* list = argument->get_if<Value::List>();
    return list != nullptr &&
           std::all_of(list->begin(), list->end(), [&](const Value& item) { return test(&item); });
  }
};
using Table = DispatchTable<NativeLanguage>;

// Remembers the bare cause, so that a function built on others reports under its own name alone.
class LocatedError : public Error {
 public:
  LocatedError(const Error& cause, const ApiInfo& api, const std::string& scope)
      : Error(cause.code(), scope.empty()
                                ? fmt::format("{}: {}", api.name, cause.what())
                                : fmt::format("{} ({}): {}", scope, api.name, cause.what())),
        cause_(cause) {}

  const Error& cause() const { return cause_; }

 private:
  Error cause_;
};

std::vector<Table::Signature> resolve(const ApiInfo& api,
                                      const std::vector<TypeSignature>& signatures) {
  std::vector<Table::Signature> resolved;
  for (const TypeSignature& signature : signatures) {
    Table::Signature& constraints = resolved.emplace_back();
    for (const ParameterType& each : signature) {
      constraints.push_back({position_of(api, each.parameter), each.pattern});
    }
  }
  return resolved;
}

Api::Target own_target(detail::Target target) {
  return {std::move(target.run), target.parameters ? Api::Naming::kElided : Api::Naming::kScoped};
}

bool may_hold_composite(const Value* value) {
  return value->is<CompositeTensor>() || value->is<Value::List>();
}

const Tensor* elements_of(const Value& value) {
  if (const auto* tensor = value.get_if<Tensor>()) return tensor;
  if (const auto* literal = value.get_if<detail::Literal>()) return &literal->elements;
  if (const auto* sparse = value.get_if<SparseTensor>()) return &sparse->indices();
  if (const auto* ragged = value.get_if<RaggedTensor>()) return &ragged->flat_values();
  return nullptr;
}

std::int64_t size_of_value(const Value& value) {
  if (const Tensor* tensor = elements_of(value)) return tensor->is_traced() ? 0 : tensor->size();
  std::int64_t total = 0;
  if (const auto* list = value.get_if<Value::List>()) {
    for (const Value& item : *list) total += size_of_value(item);
  }
  return total;
}

std::int64_t row_size(const Value& table) {
  const auto* shards = table.get_if<Value::List>();
  const Tensor* tensor = elements_of(shards != nullptr && !shards->empty() ? (*shards)[0] : table);
  if (tensor == nullptr || tensor->is_traced() || tensor->rank() == 0 || tensor->size() == 0) {
    return 1;
  }
  return tensor->size() / tensor->dim(0);
}

}  // namespace

int position_of(const ApiInfo& api, const std::variant<int, std::string>& parameter) {
  const std::vector<std::string>& names = api.parameters;
  if (const int* position = std::get_if<int>(&parameter)) {
    if (*position >= 0 && std::cmp_less(*position, names.size())) return *position;
    fail(ErrorCode::kBadValue, "{} has {} parameters, so none at index {}", api.name, names.size(),
         *position);
  }
  const auto& name = std::get<std::string>(parameter);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) fail(ErrorCode::kBadValue, "{} has no parameter '{}'", api.name, name);
  return static_cast<int>(found - names.begin());
}

struct Api::Tables {
  Table overrides;
  Table support;
};

Api::Api(std::string_view name, std::string_view parameters, detail::Target implementation,
         Traits traits)
    : info_{.name = std::string(name), .kind = traits.kind},
      cost_(traits.cost),
      implementation_(own_target(std::move(implementation))),
      tables_(std::make_unique<Tables>()) {
  for (const std::string_view parameter : words_of(parameters)) {
    if (parameter == "name") name_position_ = static_cast<int>(info_.parameters.size());
    info_.parameters.emplace_back(parameter);
  }
}

Api::~Api() = default;

Value Api::call(std::span<const Value* const> arguments) const {
  if (std::any_of(arguments.begin(), arguments.end(), may_hold_composite)) {
    if (!tables_->overrides.empty()) {
      const auto entry = tables_->overrides.find(info_, arguments);
      if (entry) return run(entry->target, arguments);
    }
    if (!tables_->support.empty()) {
      const auto entry = tables_->support.find(info_, arguments);
      if (entry) return run_own(entry->target, arguments);
    }
  }
  return run_own(implementation_, arguments);
}

Value Api::call_with(const Arguments& arguments,
                     std::initializer_list<const Value*> leading) const {
  const Value none;
  std::array<const Value*, kMostParameters> values{};
  for (int i = 0; i < arguments.size(); ++i)
    values[i] = i == name_position_ ? &none : &arguments[i];
  std::copy(leading.begin(), leading.end(), values.begin());
  return call(std::span(values).first(arguments.size()));
}

Value Api::run(const Target& target, std::span<const Value* const> arguments) const {
  if (name_position_ < 0 || target.naming == Naming::kPassed) {
    return target.run(Arguments(info_, arguments));
  }
  const Value& name = *arguments[name_position_];
  std::optional<NameScope> scope;
  if (!name.is_none()) scope.emplace(name.as<std::string>());
  if (target.naming == Naming::kScoped) return target.run(Arguments(info_, arguments));

  std::array<const Value*, kMostParameters> others{};
  std::size_t count = 0;
  for (int i = 0; std::cmp_less(i, arguments.size()); ++i) {
    if (i != name_position_) others[count++] = arguments[i];
  }
  return target.run(Arguments(info_, std::span(others).first(count)));
}

Value Api::run_own(const Target& target, std::span<const Value* const> arguments) const {
  try {
    return run(target, arguments);
  } catch (const Error& error) {
    const auto* name =
        name_position_ < 0 ? nullptr : arguments[name_position_]->get_if<std::string>();
    const NameScope scope(name != nullptr ? *name : std::string());
    const auto* located = dynamic_cast<const LocatedError*>(&error);
    throw LocatedError(located != nullptr ? located->cause() : error, info_, NameScope::current());
  }
}

bool Api::may_take_long(std::span<const Value* const> arguments) const {
  if (cost_ == Cost::kNone || cost_ == Cost::kResult) return cost_ == Cost::kResult;
  const bool picks = cost_ == Cost::kPickedRows;
  std::int64_t elements = 0;
  for (const Value* argument : arguments.subspan(picks ? 1 : 0)) {
    elements += size_of_value(*argument);
  }
  return elements > kLongWorkElements / (picks ? row_size(*arguments[0]) : 1);
}

void Api::add_support(const std::vector<TypeSignature>& signatures, detail::Target target) {
  tables_->support.add(info_, {.label = "Fuseline's own",
                               .signatures = resolve(info_, signatures),
                               .target = own_target(std::move(target))});
}

void Api::add_override(DispatchId id, const std::vector<TypeSignature>& signatures, Target target) {
  tables_->overrides.add(info_, {.id = id,
                                 .label = fmt::format("target {}", static_cast<std::uint64_t>(id)),
                                 .signatures = resolve(info_, signatures),
                                 .target = std::move(target)});
}

bool Api::remove_override(DispatchId id) { return tables_->overrides.remove(id); }

}  // namespace fuseline::eager
