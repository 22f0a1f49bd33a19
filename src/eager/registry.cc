#include "eager/registry.h"

#include <algorithm>
#include <utility>

#include "core/check.h"

namespace fuseline::eager {
namespace {

constinit const Definition* latest_definition = nullptr;

bool precedes(const std::unique_ptr<Api>& api, std::string_view name) {
  return api->info().name < name;
}

}  // namespace

Definition::Definition(std::string_view function_name, std::string_view parameter_names,
                       detail::Target (*make_implementation)(), Api::Traits function_traits)
    : name(function_name),
      parameters(parameter_names),
      implementation(make_implementation),
      traits(function_traits),
      earlier(std::exchange(latest_definition, this)) {}

Registry::Registry() {
  for (const Definition* each = latest_definition; each != nullptr; each = each->earlier) {
    apis_.insert(
        std::lower_bound(apis_.begin(), apis_.end(), each->name, precedes),
        std::make_unique<Api>(each->name, each->parameters, each->implementation(), each->traits));
  }
  support_sparse(*this);
  support_ragged_elementwise(*this);
  support_ragged_reductions(*this);
  support_ragged_arrays(*this);
  support_ragged_matmul(*this);
}

Registry& Registry::get() {
  static auto* const registry = new Registry;
  return *registry;
}

Api& Registry::find(std::string_view name) const {
  const auto found = std::lower_bound(apis_.begin(), apis_.end(), name, precedes);
  if (found != apis_.end() && (*found)->info().name == name) return **found;
  // As in Python, "add" is "math.add".
  for (const std::string_view module : {"math.", "linalg."}) {
    for (const std::unique_ptr<Api>& api : apis_) {
      const std::string_view full = api->info().name;
      if (full.starts_with(module) && full.substr(module.size()) == name) return *api;
    }
  }
  fail(ErrorCode::kBadValue, "'{}' is not a function that supports dispatch", name);
}

TypePattern any_dense() {
  return {.kind = TypePattern::Kind::kClass,
          .type = [](const Value& value) { return !value.is<CompositeTensor>(); }};
}

}  // namespace fuseline::eager
