#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "eager/api.h"

namespace fuseline::eager {

// What the registry makes a function from. Each adds itself to a list when the program starts; see
// function.h.
struct Definition {
  Definition(std::string_view function_name, std::string_view parameter_names,
             detail::Target (*make_implementation)(), Api::Traits function_traits);

  std::string_view name;
  std::string_view parameters;
  detail::Target (*implementation)();
  Api::Traits traits;
  const Definition* earlier;
};

// Every eager function. The set is fixed; only their targets change.
class Registry {
 public:
  // Never destroyed, so that threads may call during exit.
  static Registry& get();

  // Throws kBadValue for an unknown name.
  Api& find(std::string_view name) const;
  // Sorted by name.
  std::span<const std::unique_ptr<Api>> all() const { return apis_; }

  // Fuseline's own target for ragged or sparse arguments.
  template <typename Function>
  void support(std::string_view name, const std::vector<TypeSignature>& signatures,
               Function target) {
    find(name).add_support(signatures, detail::make_target(std::move(target)));
  }

 private:
  Registry();

  std::vector<std::unique_ptr<Api>> apis_;
};

// Fuseline's own targets. These may not call eager functions.
void support_sparse(Registry& registry);
void support_ragged_elementwise(Registry& registry);
void support_ragged_reductions(Registry& registry);
void support_ragged_arrays(Registry& registry);
void support_ragged_matmul(Registry& registry);

// Matches whatever is not a composite tensor.
TypePattern any_dense();

}  // namespace fuseline::eager
