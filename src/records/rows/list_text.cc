#include "records/rows/list_text.h"

#include <algorithm>
#include <string>

#include "core/check.h"
#include "records/rows/json_cells.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_string_quote(char c) { return c == '\'' || c == '"'; }

// Turns a list as Python or NumPy prints it into JSON. JSON itself stays what it is.
class ListTranslator {
 public:
  explicit ListTranslator(std::string_view list) : list_(list), rest_(list) {}

  std::string json() && {
    bool has_commas = false;
    bool has_gaps = false;
    for (bool ended_item = false; !rest_.empty();) {
      const std::size_t spaces = take_until(rest_.find_first_not_of(" \t\r\n")).size();
      const char c = next();
      if (std::string_view(",:]})").find(c) != kNowhere) {
        add_punctuation();
        has_commas |= c == ',';
        ended_item = c != ',' && c != ':';
        continue;
      }
      if (ended_item) {
        expect(spaces > 0);
        has_gaps = true;
        json_ += ',';
      }
      ended_item = c != '[' && c != '{' && c != '(';
      ended_item ? add_scalar() : add_punctuation();
    }
    expect(!(has_commas && has_gaps));  // [1,5 2,5]
    return std::move(json_);
  }

 private:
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
};

bool is_list_of_one_string(std::string_view cell) {
  return cell.size() >= 4 && cell[0] == '[' && is_string_quote(cell[1]) &&
         cell.find(cell[1], 2) + 2 == cell.size() && cell.ends_with(']');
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
         (cell.find(']') + 1 == cell.size() && cell.find(", ") != kNowhere);  // Spark's [a, b].
}

}  // namespace

bool spells_list(std::string_view cell, const Field& field) {
  if (field.dtype != DType::kString) return cell.starts_with('[');
  if (!field.takes_lists()) return !field.shape->empty() && is_list_of_one_string(cell);
  return is_list_of_strings(cell) || is_tuple_of_strings(cell);
}

void add_spelled_list(std::string_view cell, Column& column) {
  const bool is_json = cell.find_first_of("'(") == kNowhere && cell.find(',') != kNowhere;
  if (is_json) return JsonCells::add_list(cell, column);
  JsonCells::add_list(ListTranslator(cell).json(), column);
}

}  // namespace fuseline::records
