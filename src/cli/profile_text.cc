#include "cli/profile_text.h"

#include <algorithm>
#include <map>

#include "base/scope_names.h"
#include "diagnostics/text.h"

namespace fuseline::cli {
namespace {

using diagnostics::counted;
using diagnostics::duration;
using diagnostics::figure;
using diagnostics::Row;
using diagnostics::table;
using internal::StepTime;

// Lines with a smaller share of the time are summed into one.
constexpr double kLeastScopeShare = 0.01;
constexpr double kLeastOpShare = 0.001;

struct Cost {
  void add(const Cost& other) {
    seconds += other.seconds;
    runs += other.runs;
  }

  double seconds = 0;
  std::int64_t runs = 0;
};

// A scope, a node or a kind of op.
struct Entry {
  Cost cost;
  Cost own;             // Of the nodes that have this very name.
  std::string_view op;  // Theirs.
  std::vector<std::string_view> parts;
};
using Entries = std::map<std::string_view, Entry>;

// Both have the whole under the name "".
Entries by_op(std::span<const StepTime> steps) {
  Entries entries{{"", {}}};
  for (const StepTime& step : steps) {
    if (!entries.contains(step.op)) entries[""].parts.push_back(step.op);
    entries[step.op].cost.add({step.seconds, step.runs});
    entries[""].cost.add({step.seconds, step.runs});
  }
  return entries;
}

Entries by_scope(std::span<const StepTime> steps) {
  Entries entries{{"", {}}};
  for (const StepTime& step : steps) {
    const Cost cost{step.seconds, step.runs};
    const std::string_view node = step.name.empty() ? step.op : step.name;
    for (std::string_view name = node; !name.empty(); name = parent_scope(name)) {
      Entry& entry = entries[name];
      if (entry.cost.runs == 0) entries[parent_scope(name)].parts.push_back(name);
      entry.cost.add(cost);
    }
    entries[""].cost.add(cost);
    Entry& entry = entries[node];
    entry.op =
        entry.own.runs == 0 || entry.op == step.op ? step.op : std::string_view("several ops");
    entry.own.add(cost);
  }
  return entries;
}

class Listing {
 public:
  Listing(Entries entries, std::int64_t calls, double least_share)
      : entries_(std::move(entries)), calls_(calls), least_share_(least_share) {}

  std::string text(const std::string& heading) && {
    rows_.push_back({"time", "share", "runs", heading});
    add_parts("", "");
    return table(std::move(rows_), {.right_aligned = 3});
  }

 private:
  double share_of(const Cost& cost) const {
    const double whole = entries_.at("").cost.seconds;
    return whole > 0 ? cost.seconds / whole : 0;
  }

  void add_row(const Cost& cost, const std::string& label) {
    const auto calls = static_cast<double>(calls_);
    rows_.push_back({duration(cost.seconds / calls), fmt::format("{:.1f}%", 100 * share_of(cost)),
                     cost.runs % calls_ == 0 ? std::to_string(cost.runs / calls_)
                                             : figure(static_cast<double>(cost.runs) / calls),
                     label});
  }

  void add_parts(std::string_view scope, const std::string& indent) {
    std::vector<std::string_view> parts = entries_.at(scope).parts;
    std::sort(parts.begin(), parts.end(), [&](std::string_view a, std::string_view b) {
      return entries_.at(a).cost.seconds > entries_.at(b).cost.seconds;
    });
    Cost rest;
    std::size_t shown = 0;
    for (std::string_view name : parts) {
      if (share_of(entries_.at(name).cost) < least_share_) {
        rest.add(entries_.at(name).cost);
        continue;
      }
      ++shown;
      // A scope with one thing in it shares that thing's line.
      while (entries_.at(name).parts.size() == 1 && entries_.at(name).own.runs == 0) {
        name = entries_.at(name).parts.front();
      }
      add_entry(name, name.substr(scope.empty() ? 0 : scope.size() + 1), indent);
    }
    if (rest.runs > 0 && (shown > 0 || scope.empty())) {
      add_row(rest, fmt::format("{}{} more", indent, parts.size() - shown));
    }
  }

  void add_entry(std::string_view name, std::string_view label, const std::string& indent) {
    const Entry& entry = entries_.at(name);
    if (entry.parts.empty()) {
      add_row(entry.cost, entry.op.empty() || entry.op == label
                              ? fmt::format("{}{}", indent, label)
                              : fmt::format("{}{} ({})", indent, label, entry.op));
      return;
    }
    add_row(entry.cost, fmt::format("{}{}/", indent, label));
    if (entry.own.runs > 0) add_row(entry.own, fmt::format("{}  ({})", indent, entry.op));
    add_parts(name, indent + "  ");
  }

  Entries entries_;
  std::int64_t calls_;
  double least_share_;
  std::vector<Row> rows_;
};

}  // namespace

std::string profile_as_text(std::span<const StepTime> steps, std::int64_t calls) {
  Entries ops = by_op(steps);
  const double seconds = ops.at("").cost.seconds / static_cast<double>(calls);
  return fmt::format("Profile of a mean call, of {}: {} in ops\n\n{}\n{}", counted(calls, "call"),
                     duration(seconds),
                     Listing(by_scope(steps), calls, kLeastScopeShare).text("scope"),
                     Listing(std::move(ops), calls, kLeastOpShare).text("op"));
}

}  // namespace fuseline::cli
