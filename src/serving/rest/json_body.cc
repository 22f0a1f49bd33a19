#include "serving/rest/json_body.h"

#include <algorithm>
#include <array>

#include "core/check.h"
#include "records/json_tensor.h"
#include "serving/http/message.h"

namespace fuseline::serving {
namespace {

namespace json = simdjson::ondemand;
using records::refuse_token;
using records::token_of;

static_assert(kBodyPadding >= simdjson::SIMDJSON_PADDING);

constexpr std::array<std::string_view, 4> kMemberKeys = {"instances", "inputs", "examples",
                                                         "context"};
// A parser holds several times its largest text, so larger ones get a parser of their own.
constexpr std::size_t kMostForKeptParser = 32 << 10;

// The position of the quote that ends the string that starts at `position`.
std::size_t end_of_string(std::string_view text, std::size_t position) {
  while (true) {
    position = text.find('"', position + 1);
    FL_CHECK(position != std::string_view::npos, "malformed JSON: a string has no end");
    if (text[position - 1] != '\\') return position;
    const std::size_t backslashes = position - 1 - text.find_last_not_of('\\', position - 1);
    if (backslashes % 2 == 0) return position;
  }
}

// The object at the front of `text`. Its depth is checked here, before anything recurses on it.
std::string_view outer_object(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (!text.starts_with('{')) {
    refuse_token("a JSON object as the body", text.empty() ? "nothing" : text);
  }
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c != '"' && c < '[') continue;  // Numbers and their separators.
    // simdjson lets it escape a quote even here, and would then see other strings than this does.
    FL_CHECK(c != '\\', "malformed JSON: a backslash stands outside a string");
    if (c == '"') {
      i = end_of_string(text, i);
    } else if (c == '[' || c == '{') {
      ++depth;
      FL_CHECK(depth <= JsonBody::kMaxDepth, "the JSON nests deeper than the limit of {}",
               JsonBody::kMaxDepth);
    } else if ((c == ']' || c == '}') && --depth == 0) {
      FL_CHECK(c == '}', "malformed JSON: a bracket is missing or extra");
      return text.substr(0, i + 1);
    }
  }
  fail(ErrorCode::kInvalidArgument, "malformed JSON: it ends inside a list or an object");
}

bool is_literal(std::string_view token) {
  return token == "true" || token == "false" || token == "null";
}

}  // namespace

JsonBody::JsonBody(std::string_view text) {
  thread_local json::parser kept_parser;
  text = outer_object(text);
  // Malformed text can put simdjson out of step with its brackets. It then takes the byte after the
  // text for a token, and if that one lets it go on, it reads past its list of tokens.
  if (std::string_view(",]}").find(*text.end()) != std::string_view::npos) {
    own_text_.assign(text).append(kBodyPadding, ' ');
    text = std::string_view(own_text_).substr(0, text.size());
  }
  json::parser& parser = text.size() <= kMostForKeptParser ? kept_parser : own_parser_.emplace();
  document_ = parser.iterate(text.data(), text.size(), text.size() + kBodyPadding);

  for (json::field field : document_.get_object()) {
    const std::string_view key = field.unescaped_key();
    const auto* member = std::find(kMemberKeys.begin(), kMemberKeys.end(), key);
    if (member != kMemberKeys.end()) {
      const unsigned bit = 1U << (member - kMemberKeys.begin());
      FL_CHECK((members_ & bit) == 0, "\"{}\" is given twice", key);
      members_ |= bit;
    } else if (key == "signature_name") {
      const std::string_view token = token_of(field.value());
      if (!token.starts_with('"')) refuse_token("a string as \"signature_name\"", token);
      signature_name_ = field.value().get_string().value();
    } else {
      check_and_drop(field.value());
    }
  }
}

bool JsonBody::has(Member member) const { return (members_ >> static_cast<int>(member) & 1) != 0; }

json::value JsonBody::value_of(Member member) {
  document_.rewind();
  for (json::field field : document_.get_object()) {
    if (field.unescaped_key().value() == kMemberKeys[static_cast<int>(member)])
      return field.value();
  }
  fail(ErrorCode::kInternal, "a member of the request is gone");
}

void check_and_drop(json::value value) {
  const std::string_view token = token_of(value);
  if (token == "[") {
    for (json::value item : value.get_array()) check_and_drop(item);
  } else if (token == "{") {
    for (json::field field : value.get_object()) check_and_drop(field.value());
  } else if (token.starts_with('"')) {
    value.get_raw_json_string().value();  // Left unread before a colon, it would pass for a key.
  } else if (!is_literal(token) && !records::is_json_number(token)) {
    refuse_token("a JSON value", token);
  }
}

}  // namespace fuseline::serving
