#include "graph/extensions.h"

#include <set>

namespace fuseline {
namespace {

using Definition = Extension::Definition;

std::string_view without_package(std::string_view name) { return name.substr(name.rfind('>') + 1); }

class Claims {
 public:
  void add(std::string_view kind, std::string_view name, std::string_view extension) {
    const auto [claim, is_new] = owners_.try_emplace({kind, name}, extension);
    FL_CHECK(is_new || claim->second == extension,
             "the extensions '{}' and '{}' both give the {} '{}'", claim->second, extension, kind,
             name);
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, std::string_view> owners_;
};

}  // namespace

Extensions::Extensions(std::vector<Extension> extensions) : extensions_(std::move(extensions)) {
  std::set<std::string_view> names;
  Claims claims;
  for (const Extension& extension : extensions_) {
    const Definition& own = extension.definition();
    FL_CHECK(names.insert(own.name).second, "two extensions are named '{}'", own.name);
    const auto claim_all = [&](std::string_view kind, const auto& entries) {
      for (const auto& [name, entry] : entries) claims.add(kind, name, own.name);
    };
    claim_all("op", own.ops);
    claim_all("kernel", own.kernels);
    claim_all("layer", own.layers);
    claim_all("activation", own.activations);
    for (const FusionEntry& fusion : own.fusions) claims.add("pass", fusion.pass_name, own.name);
  }
}

template <typename Entry>
const Entry* Extensions::find(Definition::ByName<Entry> Definition::* entries,
                              std::string_view name) const {
  for (const Extension& extension : extensions_) {
    const Definition::ByName<Entry>& own = extension.definition().*entries;
    if (const auto found = own.find(name); found != own.end()) return &found->second;
  }
  return nullptr;
}

const OpEntry* Extensions::op(std::string_view name) const {
  const OpEntry* function = find(&Definition::ops, name);
  return function != nullptr ? function : find(&Definition::kernels, name);
}

const LayerEntry* Extensions::layer(std::string_view name) const {
  const LayerEntry* exact = find(&Definition::layers, name);
  return exact != nullptr ? exact : find(&Definition::layers, without_package(name));
}

const ActivationEntry* Extensions::activation(std::string_view name) const {
  const ActivationEntry* exact = find(&Definition::activations, name);
  return exact != nullptr ? exact : find(&Definition::activations, without_package(name));
}

std::vector<const FusionEntry*> Extensions::fusions() const {
  std::vector<const FusionEntry*> all;
  for (const Extension& extension : extensions_) {
    for (const FusionEntry& fusion : extension.definition().fusions) all.push_back(&fusion);
  }
  return all;
}

Tensor Extensions::kernel(std::string_view extension, std::string_view name) const {
  for (const Extension& given : extensions_) {
    const Definition& own = given.definition();
    if (own.name != extension) continue;
    if (const auto found = own.kernels.find(name); found != own.kernels.end()) {
      return found->second.kernel;
    }
    fail(ErrorCode::kNotFound, "the model needs the kernel '{}', which the extension '{}' lacks",
         name, extension);
  }
  fail(ErrorCode::kNotFound,
       "the model needs the kernel '{}' of the extension '{}': give its library in `extensions`, "
       "or with --extensions",
       name, extension);
}

}  // namespace fuseline
