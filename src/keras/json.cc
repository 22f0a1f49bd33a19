// Datum::parse: the JSON that Python writes, with Keras's wrappers taken off.
#include <simdjson.h>

#include <array>
#include <limits>

#include "core/check.h"
#include "core/memory_budget.h"
#include "keras/datum.h"

namespace fuseline::keras {
namespace {

constexpr std::size_t kDeepestJson = 512;

struct NonFinite {
  std::string_view word;
  double value;
};
constexpr std::array<NonFinite, 3> kNonFinite{
    {{"NaN", std::numeric_limits<double>::quiet_NaN()},
     {"Infinity", std::numeric_limits<double>::infinity()},
     {"-Infinity", -std::numeric_limits<double>::infinity()}}};

// JSON has no such numbers, so each becomes a dict whose only key is empty.
std::string with_finite_numbers(std::string_view json) {
  std::string result;
  result.reserve(json.size() + simdjson::SIMDJSON_PADDING);
  for (bool in_text = false; !json.empty();) {
    std::size_t taken = in_text && json[0] == '\\' ? 2 : 1;
    if (json[0] == '"') in_text = !in_text;
    const auto word = std::ranges::find_if(kNonFinite, [&](const NonFinite& number) {
      return !in_text && json.starts_with(number.word);
    });
    if (word != kNonFinite.end()) {
      taken = word->word.size();
      result += fmt::format(R"({{"":"{}"}})", word->word);
    } else {
      result += json.substr(0, taken);
    }
    json.remove_prefix(std::min(taken, json.size()));
  }
  return result;
}

Datum unwrapped(Datum dict) {
  if (dict.keys().size() == 1 && dict[""].is_text()) {
    for (const auto& [word, value] : kNonFinite) {
      if (dict[""].text() == word) return Datum::of_float(value);
    }
  }
  if (dict["type"].is_text() && dict["type"].text() == "ndarray") return dict["value"];
  const std::string_view wrapper = dict.class_name();
  const Datum& config = dict.has("config") ? dict["config"] : dict;
  const Datum& value = config.is_dict() ? config[config.has("items") ? "items" : "value"] : config;
  if (wrapper == "__tuple__" && value.is_list()) return value;
  if (wrapper == "TensorShape" || wrapper == "__bytes__") return value;
  if (wrapper != "__numpy__" && wrapper != "__tensor__") return dict;
  Datum array = value;
  if (config["dtype"].is_text()) array.set_declared_dtype(parse_dtype(config["dtype"].text()));
  return array;
}

class JsonReader {
 public:
  Datum read(simdjson::dom::element element) {
    using simdjson::dom::element_type;
    MemoryBudget::expect_room(bytes_ += sizeof(Datum));
    std::vector<std::string> keys;
    std::vector<Datum> items;
    switch (element.type()) {
      case element_type::BOOL: return Datum::of_bool(element.get_bool().value_unsafe());
      case element_type::INT64: return Datum::of_int(element.get_int64().value_unsafe());
      case element_type::UINT64:
      case element_type::DOUBLE: return Datum::of_float(element.get_double().value_unsafe());
      case element_type::STRING:
        return Datum::of_text(std::string(element.get_string().value_unsafe()));
      case element_type::ARRAY:
        for (const auto item : simdjson::dom::array(element)) items.push_back(read(item));
        return Datum::of_list(std::move(items));
      case element_type::OBJECT:
        for (const auto [key, item] : simdjson::dom::object(element)) {
          keys.emplace_back(key);
          items.push_back(read(item));
        }
        return unwrapped(Datum::of_dict(std::move(keys), std::move(items)));
      default: return {};
    }
  }

 private:
  std::uint64_t bytes_ = 0;
};

}  // namespace

Datum Datum::parse(std::string_view json) {
  constexpr std::uint64_t kParserBytesForEachByte = 16;
  MemoryBudget::expect_room(json.size() * kParserBytesForEachByte);
  const std::string text = with_finite_numbers(json);
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  simdjson::error_code error = parser.allocate(text.size(), kDeepestJson);
  if (error == simdjson::SUCCESS) error = parser.parse(text).get(root);
  if (error != simdjson::SUCCESS) {
    fail(ErrorCode::kDataLoss, "expected JSON, but found damaged text: {}",
         simdjson::error_message(error));
  }
  return JsonReader().read(root);
}

}  // namespace fuseline::keras
