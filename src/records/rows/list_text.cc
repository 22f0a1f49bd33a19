#include "records/rows/list_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/check.h"
#include "records/rows/json_cells.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

constexpr std::string_view kArrayStart = "array([";

bool is_string_quote(char c) { return c == '\'' || c == '"'; }

// Turns a list as Python or NumPy prints it into JSON. JSON itself stays what it is.
class ListTranslator {
 public:
  explicit ListTranslator(std::string_view list) : list_(list), rest_(list) {}

  std::string json() && {
    for (bool ended_item = false; !rest_.empty();) {
      const std::size_t spaces = take_until(rest_.find_first_not_of(" \t\r\n")).size();
      const char c = next();
      if (std::string_view(",:]})").find(c) != kNowhere) {
        add_punctuation();
        ended_item = c != ',' && c != ':';
        continue;
      }
      if (ended_item) {
        expect(spaces > 0);
        open_.back().has_gaps = true;
        json_ += ',';
      }
      if (rest_.starts_with(kArrayStart)) {
        take_until(kArrayStart.size() - 1);
        add_punctuation();
        open_.back().is_array = true;
        ended_item = false;
        continue;
      }
      ended_item = c != '[' && c != '{' && c != '(';
      ended_item ? add_scalar() : add_punctuation();
    }
    return std::move(json_);
  }

 private:
  struct OpenList {
    bool has_commas = false;
    bool has_gaps = false;
    bool is_array = false;  // As NumPy's repr has it: array([1, 2], dtype=int32).
  };

  void expect(bool is_well_formed) const {
    FL_CHECK(is_well_formed, "expected a JSON list, or one as Python or NumPy prints it, found {}",
             excerpt(list_));
  }

  std::string_view take_until(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  char next() const {
    expect(!rest_.empty());
    return rest_[0];
  }
  char take() {
    const char c = next();
    rest_.remove_prefix(1);
    return c;
  }

  // A tuple is a list, and one of one item ends in a comma.
  void add_punctuation() {
    const char c = take();
    if (c == ')' && json_.ends_with(',')) json_.pop_back();
    json_ += c == '(' ? '[' : c == ')' ? ']' : c;
    if (c == ',') open_.back().has_commas = true;
    if (c == '[' || c == '(' || c == '{') open_.emplace_back();
    if (c != ']' && c != ')' && c != '}') return;
    const OpenList closed = open_.back();
    expect(open_.size() > 1 && !(closed.has_commas && closed.has_gaps));  // [1,5 2,5]
    open_.pop_back();
    for (int depth = closed.is_array ? 1 : 0; depth > 0;) {
      const char skipped = take();
      expect(skipped != '[' && skipped != ']');
      depth += skipped == '(' ? 1 : skipped == ')' ? -1 : 0;
    }
  }

  // NumPy's own scalars print as np.int64(1).
  void add_scalar() {
    const bool is_wrapped = rest_.starts_with("np.");
    if (is_wrapped) expect(!take_until(rest_.find('(') + 1).empty());
    const std::string_view word = take_until(rest_.find_first_of(" \t\r\n,:[]{}()'\""));
    FL_CHECK(word != "...",
             "expected a whole list, found one that was printed with '...' in place of its middle; "
             "save it as a JSON list");
    if (is_string_quote(next()) && (word.empty() || word == "b")) {
      add_string(word == "b");
    } else {
      json_ += word;
    }
    if (is_wrapped) expect(take() == ')');
  }

  void add_string(bool is_bytes) {
    json_ += '"';
    for (const char quote = take(); next() != quote;) {
      const char c = take();
      if (c == '\\') {
        add_escape(is_bytes);
      } else {
        json_ += c == '"' ? "\\\"" : std::string(1, c);
      }
    }
    json_ += '"';
    take();
  }

  // \xe9 is a character in a str, and a part of one in bytes.
  void add_escape(bool is_bytes) {
    const char c = take();
    if (c != 'x') return void(json_ += c == '\'' ? std::string(1, c) : std::string{'\\', c});
    const std::string digits(take_until(2));
    expect(digits.size() == 2 && digits.find_first_not_of("0123456789abcdefABCDEF") == kNowhere);
    const int code = std::stoi(digits, nullptr, 16);
    json_ += is_bytes && code >= 0x80 ? std::string(1, static_cast<char>(code)) : "\\u00" + digits;
  }

  std::string_view list_;
  std::string_view rest_;
  std::string json_;
  std::vector<OpenList> open_{1};  // The first stands for the text around them.
};

bool matches(std::string_view cell, const RE2& pattern) {
  return RE2::FullMatch({cell.data(), cell.size()}, pattern);
}

constexpr std::string_view kQuoted = R"(b?('(\\.|[^'\\])*'|"(\\.|[^"\\])*"))";

bool is_list_of_one_string(std::string_view cell) {
  static const RE2 kList(
      fmt::format(R"(\[{0}\]|\{{{0}\}}|\({0},\)|array\(\[{0}\](, dtype=.*)?\))", kQuoted));
  return matches(cell, kList);
}

// As Python prints a set, or PostgreSQL an array. A dict, a JSON object and "{name}" are text.
bool is_set(std::string_view cell) {
  static const RE2 kSet(fmt::format(R"((?s)\{{({}(,.*)?|[^:'",]+,[^:]*)?\}})", kQuoted));
  return cell.starts_with('{') && matches(cell, kSet);
}

bool is_tuple_of_strings(std::string_view cell) {
  return cell.size() >= 4 && cell[0] == '(' && is_string_quote(cell[1]) &&
         (cell.ends_with(",)") || cell.ends_with("')") || cell.ends_with("\")")) &&
         cell.find(',') != kNowhere;
}

// Text may start with a bracket too, as in "[urgent] call me" or "[UNK]".
bool is_list_of_strings(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of("[ ");
  if (!cell.starts_with('[') || first == kNowhere) return false;
  if (std::string_view("\"'{]").find(cell[first]) != kNowhere) return true;
  if (!cell.ends_with(']')) return false;
  return is_string_quote(cell[cell.find_last_not_of("]) ")]) ||
         cell.find_first_not_of("[],- 0123456789") == kNowhere ||
         cell.substr(first - 1).starts_with("[array([") ||
         ((first > 1 || cell.find(']') + 1 == cell.size()) && cell.find(',') != kNowhere);  // [a,b]
}

}  // namespace

bool spells_list(std::string_view cell, const Field& field) {
  const bool is_array = cell.starts_with(kArrayStart) && cell.ends_with(')');
  const bool is_empty_set = cell == "set()";
  if (!is_array && !is_empty_set && cell.substr(0, 1).find_first_of("[{(") != 0) return false;
  if (field.dtype != DType::kString) return cell[0] != '(';  // Accountants write -1,250 as (1,250).
  if (!field.takes_lists()) return !field.shape->empty() && is_list_of_one_string(cell);
  return is_array || is_empty_set || is_set(cell) || is_list_of_strings(cell) ||
         is_tuple_of_strings(cell);
}

void add_spelled_list(std::string_view cell, Column& column) {
  if (cell == "set()") return add_spelled_list("[]", column);
  if (cell.starts_with('{') && cell.ends_with('}'))
    return add_spelled_list(fmt::format("[{}]", cell.substr(1, cell.size() - 2)), column);
  const bool is_json = cell.find_first_of("'(") == kNowhere && cell.find(',') != kNowhere;
  if (is_json) return JsonCells::add_list(cell, column);
  JsonCells::add_list(ListTranslator(cell).json(), column);
}

void add_text_or_list(std::string_view text, Column& column) {
  const std::string_view bare = trimmed(text);
  if (column.is_within_list() || !spells_list(bare, column.field())) return column.add_text(text);
  add_spelled_list(bare, column);
}

}  // namespace fuseline::records
