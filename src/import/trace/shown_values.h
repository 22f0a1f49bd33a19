#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "import/trace/draft.h"

namespace fuseline::importer {

using ResourceKeys = std::set<std::string>;

// The variables and tables whose values at the start of a call show in some of its tensors. Seeding
// a random op does not count as showing.
class ShownValues {
 public:
  // For a step that runs for its effect alone.
  static constexpr std::int32_t kNoOutput = -1;

  void add(const Step& step, std::int32_t output);
  const ResourceKeys& keys() const { return keys_; }

 private:
  using Output = std::pair<const Step*, std::int32_t>;

  void push(const Step& step, std::int32_t output);
  void push(const Port& port) { push(*port.step, port.output); }
  void push_inputs(const Step& step);
  void push_contents(const Step& construct, std::int32_t output);

  absl::flat_hash_set<Output> seen_;
  std::vector<Output> pending_;
  ResourceKeys keys_;
};

}  // namespace fuseline::importer
