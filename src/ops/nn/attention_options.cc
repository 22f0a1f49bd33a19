#include "ops/nn/attention_options.h"

#include <algorithm>
#include <array>

#include "core/check.h"

namespace fuseline::ops {
namespace {

using StepKind = kernels::ScoreStep::Kind;

// In the order of the kinds.
constexpr std::array<std::string_view, 3> kStepNames{"add ", "select ", "multiply "};

void check_layout(std::string_view layout, std::string_view allowed) {
  for (int axis = 0; axis < std::ssize(layout); ++axis) {
    const char letter = as_broadcast(layout[axis]);
    FL_CHECK(letter == '_' || (allowed.find(letter) != std::string_view::npos &&
                               axis_of(layout, letter) == axis),
             "the layout '{}' may have each of '{}' once", layout, allowed);
  }
}

// The last of the allowed letters is that of the columns.
std::string read_layout(AttrReader& attrs, std::string_view name, const std::string& fallback,
                        std::string_view allowed) {
  std::string layout = attrs.get<std::string>(name, fallback);
  check_layout(layout, allowed);
  FL_CHECK(layout.ends_with(allowed.back()), "the layout '{}' must end in {}", layout,
           allowed.back());
  return layout;
}

std::vector<AttentionStep> read_steps(AttrReader& attrs, std::string_view name) {
  std::vector<AttentionStep> steps;
  for (const std::string& text : attrs.get<Strings>(name, {})) {
    const auto* kind = std::ranges::find_if(
        kStepNames, [&](std::string_view one) { return text.starts_with(one); });
    FL_CHECK(kind != kStepNames.end(), "there is no step '{}'", text);
    AttentionStep& step = steps.emplace_back();
    step.kind = static_cast<StepKind>(kind - kStepNames.begin());
    step.layout = text.substr(kind->size());
    step.kept_flag = !step.layout.starts_with('!');
    if (!step.kept_flag) step.layout.erase(0, 1);
    check_layout(step.layout, "bhqk");
  }
  return steps;
}

Strings texts_of(const std::vector<AttentionStep>& steps) {
  Strings texts;
  texts.reserve(steps.size());
  for (const AttentionStep& step : steps) {
    texts.push_back(fmt::format("{}{}{}", kStepNames.at(static_cast<std::size_t>(step.kind)),
                                step.kept_flag ? "" : "!", step.layout));
  }
  return texts;
}

}  // namespace

bool is_exact(char letter) { return letter >= 'A' && letter <= 'Z'; }

char as_exact(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

char as_broadcast(char letter) {
  return is_exact(letter) ? static_cast<char>(letter - 'A' + 'a') : letter;
}

int axis_of(std::string_view layout, char letter) {
  const auto* found = std::ranges::find(layout, as_broadcast(letter), as_broadcast);
  return found == layout.end() ? -1 : static_cast<int>(found - layout.begin());
}

AttentionStep& AttentionOptions::step(int operand) {
  const std::size_t index = operand - kFirstTerm;
  return index < before.size() ? before[index] : after.at(index - before.size());
}

const AttentionStep& AttentionOptions::step(int operand) const {
  const std::size_t index = operand - kFirstTerm;
  return index < before.size() ? before[index] : after.at(index - before.size());
}

const std::string& AttentionOptions::layout(int operand) const {
  return operand >= kFirstTerm ? step(operand).layout
                               : *std::array{&query, &key, &value}.at(operand);
}

AttentionOptions AttentionOptions::read(AttrReader& attrs) {
  AttentionOptions options;
  options.query = read_layout(attrs, "query", options.query, "bhqd");
  options.key = read_layout(attrs, "key", options.key, "bhkd");
  options.value = read_layout(attrs, "value", options.value, "bhke");
  options.result = read_layout(attrs, "result", options.result, "bhqe");
  options.heads = attrs.get<std::int64_t>("heads", 1);
  options.scale = attrs.get<float>("scale", 1);
  options.before = read_steps(attrs, "before");
  options.after = read_steps(attrs, "after");
  const auto fills = attrs.get<Floats>("fills", {});

  FL_CHECK(axis_of(options.value, 'k') >= 0, "the layout '{}' must have a k", options.value);
  FL_CHECK(options.heads > 0, "expected at least one head, found {}", options.heads);
  FL_CHECK(options.operand_count() <= kFirstTerm + kMostSteps, "expected at most {} steps",
           kMostSteps);
  FL_CHECK(fills.size() == options.before.size(), "expected {} fills, found {}",
           options.before.size(), fills.size());
  for (std::size_t i = 0; i < fills.size(); ++i) options.before[i].fill = fills[i];
  const auto multiplies = [](const AttentionStep& step) {
    return step.kind == StepKind::kMultiply;
  };
  FL_CHECK(std::ranges::is_partitioned(options.before, multiplies),
           "the steps that multiply the scores must come first");
  FL_CHECK(std::ranges::count(options.after, StepKind::kAdd, &AttentionStep::kind) == 0,
           "no step may add to the weights");
  return options;
}

AttentionOptions AttentionOptions::of(const Attrs& attrs) {
  AttrReader reader(attrs);
  return read(reader);
}

Attrs AttentionOptions::to_attrs() const {
  Floats fills;
  fills.reserve(before.size());
  for (const AttentionStep& step : before) fills.push_back(step.fill);
  return {{"query", query},
          {"key", key},
          {"value", value},
          {"result", result},
          {"heads", heads},
          {"scale", scale},
          {"before", texts_of(before)},
          {"after", texts_of(after)},
          {"fills", fills}};
}

}  // namespace fuseline::ops
