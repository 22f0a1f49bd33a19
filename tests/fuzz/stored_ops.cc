// Compiled files hold TensorFlow's ops with just the attributes that Fuseline read when they were
// written, and must open for good. It is a part of fuzz_replay, which has a call of every op.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "fuzz/ops/program.h"
#include "ops/registry.h"

namespace fuseline::fuzz {
namespace {

using AttributesByOp = std::map<std::string, std::set<std::string>>;

AttributesByOp released_ops() {
  AttributesByOp released;
  std::ifstream file(FUSELINE_SOURCE_DIR "/tests/data/compiled/ops.txt");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string op;
    if (words >> op && op != "#") released[op] = {std::istream_iterator<std::string>(words), {}};
  }
  return released;
}

TEST(StoredOps, KeepTheirAttributesAndNeedNoOthers) {
  AttributesByOp released = released_ops();
  AttributesByOp read;
  for (Block program : valid_programs()) {
    for (const Step* step : steps_in(program)) {
      const ops::OpSpec& spec = *ops::find_op(step->op);
      if (spec.traits.internal || spec.id == "Const"_op) continue;
      std::set<std::string>& names = read[step->op];
      ops::Attrs stored;
      for (const ops::Attrs::Entry& attribute : step->attrs.entries()) {
        names.insert(attribute.name);
        if (!released.contains(step->op) || released[step->op].contains(attribute.name))
          stored.set(attribute.name, attribute.value);
      }
      EXPECT_NO_THROW(ops::instantiate(spec.id, stored)) << step->op << " needs a default";
    }
  }
  for (const auto& [op, names] : read) {
    EXPECT_TRUE(released.contains(op))
        << fmt::format("ops.txt lacks: {} {}", op, fmt::join(names, " "));
  }
  for (const auto& [op, names] : released) {
    EXPECT_NE(ops::find_op(op), nullptr) << op;
    for (const std::string& name : names)
      EXPECT_TRUE(read[op].contains(name)) << op << " no longer reads " << name;
  }
}

}  // namespace
}  // namespace fuseline::fuzz
