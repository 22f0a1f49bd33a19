#include "records/rows/json_cells.h"

#include <simdjson.h>

#include <algorithm>
#include <map>

#include "base/conversion.h"
#include "base/decimal.h"
#include "base/json_writer.h"
#include "core/check.h"
#include "records/json_tensor.h"
#include "records/rows/names.h"
#include "records/rows/numbers.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

namespace json = simdjson::ondemand;

// simdjson reads a little past the end of its text. A parser is costly to make, so each thread has
// its own, which it lets go of after a long text. A list in a row's string needs a second one.
class Document {
 public:
  enum class Use : std::uint8_t { kRow, kList };

  explicit Document(std::string_view text, Use use = Use::kRow) : state_(of_this_thread(use)) {
    state_.padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    document_ = state_.parser.iterate(state_.padded.data(), text.size(), state_.padded.size());
  }
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document() {
    constexpr std::size_t kMostKeptBytes = 1 << 20;
    if (state_.padded.size() <= kMostKeptBytes) return;
    std::string().swap(state_.padded);
    state_.parser = json::parser();
  }

  json::document* operator->() { return &document_; }

  void expect_end() {
    FL_CHECK(document_.current_location().error() != simdjson::SUCCESS,
             "expected one JSON value, found more text after it");
  }

 private:
  struct State {
    json::parser parser;
    std::string padded;
  };
  static State& of_this_thread(Use use) {
    thread_local State states[2];
    return states[static_cast<int>(use)];
  }

  State& state_;
  json::document document_;
};

[[noreturn]] void refuse_malformed(const simdjson::simdjson_error& error) {
  fail(ErrorCode::kInvalidArgument, "malformed JSON: {}", cause_of(error));
}

void add_one_value(std::string_view text, Column& column) {
  const DType dtype = column.field().dtype;
  if (dtype == DType::kString || !stands_for_no_number(trimmed(text), dtype)) column.add_text(text);
}

void add_bytes(json::value& value, Column& column) {
  FL_CHECK(column.field().dtype == DType::kString && is_base64(value),
           "expected a value or a list, found an object");
  const TensorSpec bytes{.dtype = DType::kString};
  column.add_text(JsonTensorReader(bytes).read(value).item<std::string_view>());
}

bool is_plain_integer(std::string_view token) {
  return token.find_first_not_of("-0123456789") == std::string_view::npos && parse_integer(token);
}

void add_value(json::value value, Column& column, bool is_in_list) {
  const DType dtype = column.field().dtype;
  const std::string_view token = token_of(value);
  if (token == "[") {
    column.begin_list();
    for (json::value item : value.get_array()) add_value(item, column, true);
    column.end_list();
  } else if (token == "{") {
    add_bytes(value, column);
  } else if (token.starts_with('"')) {
    column.add_text(value.get_string().value());
  } else if (token == "null" || (token == "NaN" && !is_floating(dtype))) {
    // Python writes NaN for a missing cell of a data frame, whatever its type.
    FL_CHECK(!is_in_list, "expected a value, found {} in a list", token);
  } else {
    FL_CHECK(dtype != DType::kString || is_plain_integer(token),
             "expected text in quotes, found {}", excerpt(token));
    column.add_text(token);
  }
}

// simdjson checks only what is read, so this reads all of the value. It drops white space.
void write_compact(JsonWriter& out, json::value value, int depth) {
  constexpr int kDeepest = 64;
  FL_CHECK(depth < kDeepest, "a value to keep may nest {} deep, but this one goes deeper",
           kDeepest);
  const std::string_view token = token_of(value);
  if (token == "[") {
    out.array([&] {
      for (json::value item : value.get_array()) write_compact(out, item, depth + 1);
    });
  } else if (token == "{") {
    out.object([&] {
      for (json::field member : value.get_object()) {
        out.key(member.unescaped_key().value());
        write_compact(out, member.value(), depth + 1);
      }
    });
  } else if (token.starts_with('"')) {
    out.string(value.get_string().value());
  } else {
    FL_CHECK(token == "null" || token == "true" || token == "false" || parse_double(token),
             "expected a JSON value, found {}", excerpt(token));
    out.raw(token);
  }
}

KeptCell cell_to_keep(json::value value) {
  if (token_of(value).starts_with('"')) return {std::string(value.get_string().value()), false};
  std::string text;
  JsonWriter writer(text);
  write_compact(writer, value, 0);
  return {std::move(text), true};
}

}  // namespace

class JsonCells::Reader {
 public:
  Reader(const Schema& schema, std::span<const std::string> deliberate, AddText add_text)
      : schema_(schema), deliberate_(deliberate), add_text_(std::move(add_text)) {}

  void add_row(std::string_view text, Rows& rows) {
    constexpr std::size_t kMostKnownKeys = 1 << 12;
    if (inexact_keys_.size() > kMostKnownKeys) inexact_keys_.clear();
    spare_.clear();
    FL_CHECK(trimmed(text).starts_with('{'), "expected a JSON object, found {}",
             excerpt(trimmed(text)));
    Document document(text);
    std::size_t keys = 0;
    for (json::field member : document->get_object()) {
      const std::string_view name = member.unescaped_key();
      const int field = field_at(keys++, name);
      if (field == Schema::kNone) continue;
      try {
        Column& column = rows.column(field);
        FL_CHECK(column.size() == rows.size(), "it is given twice");
        add_cell(member.value(), column);
      } catch (const Error& error) {
        rethrow_at(error, "column " + excerpt(name));
      }
    }
    document.expect_end();
    expect_no_misspelling(rows);
    FL_CHECK(keys == 0 || spare_.size() < keys, "expected keys that the model reads ({}), found {}",
             schema_.listed(), excerpt(spare_[0]->first));
    rows.resize(rows.size() + 1);
  }

 private:
  // A key that is not exactly a field's name.
  struct Key {
    int field = Schema::kNone;
    bool is_deliberate = false;
    std::vector<int> resembles{};
  };
  using Keys = std::map<std::string, Key, std::less<>>;

  void add_cell(json::value value, Column& column) const {
    if (!token_of(value).starts_with('"')) {
      add_value(value, column, false);
    } else {
      add_text_(value.get_string().value(), column);
    }
    column.end_cell();
  }

  // Also notes the keys that stand for none.
  int field_at(std::size_t position, std::string_view name) {
    // Rows mostly have their keys in the order of the one before.
    if (position == order_.size()) order_.push_back(Schema::kNone);
    int& guess = order_[position];
    if (guess != Schema::kNone && schema_.fields()[guess].name == name) return guess;
    auto known = inexact_keys_.find(name);
    if (known == inexact_keys_.end()) {
      Key key{.field = schema_.find(name)};
      if (key.field != Schema::kNone && schema_.fields()[key.field].name == name)
        return guess = key.field;
      key.is_deliberate = find_name(deliberate_, name).has_value();
      if (key.field == Schema::kNone) key.resembles = schema_.resembling(name);
      known = inexact_keys_.emplace(name, std::move(key)).first;
    }
    if (known->second.field == Schema::kNone && !known->second.is_deliberate)
      spare_.push_back(known);
    return known->second.field;
  }

  void expect_no_misspelling(const Rows& rows) const {
    for (const auto& key : spare_) {
      for (const int field : key->second.resembles) {
        FL_CHECK(rows.columns()[field].size() > rows.size(),
                 "the key {} looks like a misspelling of '{}'", excerpt(key->first),
                 schema_.fields()[field].name);
      }
    }
  }

  const Schema& schema_;
  std::span<const std::string> deliberate_;
  AddText add_text_;
  std::vector<int> order_;
  Keys inexact_keys_;
  std::vector<Keys::const_iterator> spare_;  // Of this row.
};

JsonCells::JsonCells(const Schema& schema, std::span<const std::string> deliberate,
                     AddText add_text)
    : reader_(std::make_unique<Reader>(schema, deliberate,
                                       add_text ? std::move(add_text) : add_one_value)) {}

JsonCells::~JsonCells() = default;

void JsonCells::add_row(std::string_view object, Rows& rows) {
  try {
    reader_->add_row(object, rows);
  } catch (const simdjson::simdjson_error& error) {
    refuse_malformed(error);
  }
}

void JsonCells::copy_cells(std::string_view object, NameIndex& names, std::span<KeptCell> kept) {
  try {
    Document document(object);
    for (json::field member : document->get_object()) {
      if (const auto position = names.find(member.unescaped_key()))
        kept[*position] = cell_to_keep(member.value());
    }
  } catch (const simdjson::simdjson_error& error) {
    refuse_malformed(error);
  }
}

void JsonCells::add_list(std::string_view list, Column& column) {
  try {
    Document document(list, Document::Use::kList);
    column.begin_list();
    for (json::value item : document->get_array()) add_value(item, column, true);
    column.end_list();
    document.expect_end();
  } catch (const simdjson::simdjson_error& error) {
    refuse_malformed(error);
  }
}

std::vector<std::string> JsonCells::keys_of(std::string_view object) {
  try {
    std::vector<std::string> keys;
    Document document(object);
    for (json::field field : document->get_object())
      keys.emplace_back(std::string_view(field.unescaped_key()));
    return keys;
  } catch (const simdjson::simdjson_error&) {
    return {};
  }
}

}  // namespace fuseline::records
