#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "fuseline/dispatch.h"

namespace fuseline::eager {

// One eager function: its parameters, its implementation for dense tensors, and its targets.
class Api {
 public:
  static constexpr int kMostParameters = 12;

  // What a call's running time depends on.
  enum class Cost : std::uint8_t {
    kNone,        // Nothing: it reads no elements.
    kArguments,   // The size of the arguments.
    kPickedRows,  // The first argument is a table, of which the others pick rows.
    kResult,      // The size of the result, which small arguments can make large.
  };

  struct Traits {
    ApiInfo::Kind kind = ApiInfo::Kind::kOther;
    Cost cost = Cost::kArguments;
  };

  // How a target learns of the call's `name`.
  enum class Naming : std::uint8_t {
    kPassed,  // As an argument.
    kScoped,  // As an argument, and through a NameScope.
    kElided,  // Through a NameScope alone.
  };

  struct Target {
    std::function<Value(const Arguments&)> run;
    Naming naming = Naming::kPassed;
  };

  // `parameters` are separated by spaces.
  Api(std::string_view name, std::string_view parameters, detail::Target implementation,
      Traits traits);
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  const ApiInfo& info() const { return info_; }
  // The position of `name`, or -1.
  int name_position() const { return name_position_; }

  // `arguments` has an entry for every parameter. A user's target comes first, then Fuseline's own
  // support for the types, then the dense implementation.
  Value call(std::span<const Value* const> arguments) const;
  // The same call with other leading arguments, and no name.
  Value call_with(const Arguments& arguments, std::initializer_list<const Value*> leading) const;

  // Whether this call is long enough to release Python's GIL for.
  bool may_take_long(std::span<const Value* const> arguments) const;

  void add_support(const std::vector<TypeSignature>& signatures, detail::Target target);
  void add_override(DispatchId id, const std::vector<TypeSignature>& signatures, Target target);
  bool remove_override(DispatchId id);

 private:
  struct Tables;

  Value run(const Target& target, std::span<const Value* const> arguments) const;
  Value run_own(const Target& target, std::span<const Value* const> arguments) const;

  ApiInfo info_;
  Cost cost_;
  int name_position_ = -1;
  Target implementation_;
  std::unique_ptr<Tables> tables_;
};

// Binds a Value in place, and anything else through a temporary.
inline const Value* address_of(const Value& value) { return &value; }

}  // namespace fuseline::eager
