#include "ops/embedding/group_options.h"

#include <algorithm>
#include <array>

#include "core/check.h"
#include "ops/choices.h"

// Hundreds of columns have a few kinds of options between them, so each kind is written once, as
// "kind0_combiner" and so on, and `parts` holds each part's kind.
namespace fuseline::ops {
namespace {

constexpr std::int64_t kOrdinaryTensor = -1;
constexpr std::array kJoins{"concat", "add_n", "add"};

std::string prefix_of(std::size_t kind) { return fmt::format("kind{}_", kind); }

}  // namespace

GroupOptions GroupOptions::read(AttrReader& attrs) {
  const auto join = read_choice<Join>(attrs, "join", kJoins);
  const auto part_kinds = attrs.get<Ints>("parts");
  const auto names = attrs.get<Strings>("names");
  FL_CHECK(!names.empty() && names.size() == part_kinds.size(), "expected parts, each with a name");

  GroupOptions options{.join = join};
  std::vector<BagOptions> kinds;
  for (std::size_t i = 0; i < part_kinds.size(); ++i) {
    GroupPart& part = options.parts.emplace_back(GroupPart{.name = names[i]});
    if (part_kinds[i] == kOrdinaryTensor) continue;
    if (part_kinds[i] == std::ssize(kinds))
      kinds.push_back(BagOptions::read(attrs, prefix_of(kinds.size())));
    FL_CHECK(part_kinds[i] >= 0 && part_kinds[i] < std::ssize(kinds),
             "expected kinds numbered in order");
    part.bag = kinds[part_kinds[i]];
  }
  return options;
}

Attrs GroupOptions::to_attrs() const {
  Attrs attrs{{"join", kJoins.at(static_cast<int>(join))}};
  std::vector<BagOptions> kinds;
  Ints part_kinds;
  Strings names;
  for (const GroupPart& part : parts) {
    names.push_back(part.name);
    if (!part.bag) {
      part_kinds.push_back(kOrdinaryTensor);
      continue;
    }
    part_kinds.push_back(std::find(kinds.begin(), kinds.end(), *part.bag) - kinds.begin());
    if (part_kinds.back() < std::ssize(kinds)) continue;
    part.bag->write(attrs, prefix_of(kinds.size()));
    kinds.push_back(*part.bag);
  }
  attrs.set("parts", std::move(part_kinds)).set("names", std::move(names));
  return attrs;
}

}  // namespace fuseline::ops
