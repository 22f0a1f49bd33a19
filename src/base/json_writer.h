#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace fuseline {

// Appends one JSON value to a string, and sees to the commas, quotes and escapes:
//
//   json.object([&] {
//     json.key("name").string(name);
//     json.key("sizes").array(sizes, [&](int size) { json.integer(size); });
//   });
class JsonWriter {
 public:
  enum class Spacing : std::uint8_t { kCompact, kSpaced };  // A space after each colon and comma.
  enum class Digits : std::uint8_t {
    kFewest,   // That give the number back.
    kSixOrAll  // As TensorFlow Serving: 6 if they give it back, and else 9, or 17 for a double.
  };

  // A key that is escaped once, to be written many times.
  class Key {
   public:
    explicit Key(std::string_view name) { JsonWriter{quoted_}.string(name); }
    std::string_view quoted() const { return quoted_; }

   private:
    std::string quoted_;
  };

  explicit JsonWriter(std::string& out, Spacing spacing = Spacing::kCompact)
      : out_(out), spacing_(spacing) {}

  // `fill` writes keys and values in turn.
  template <typename Fill>
  void object(const Fill& fill) {
    enclose('{', fill, '}');
  }
  template <typename Fill>
  void array(const Fill& fill) {
    enclose('[', fill, ']');
  }
  template <typename Items, typename Write>
  void array(const Items& items, const Write& write) {
    array([&] {
      for (const auto& item : items) write(item);
    });
  }

  JsonWriter& key(std::string_view name) {
    string(name);
    return end_key();
  }
  JsonWriter& key(const Key& name) {
    raw(name.quoted());
    return end_key();
  }

  // Each byte that is not UTF-8 becomes U+FFFD.
  void string(std::string_view text);
  // With a point or an exponent, so that it is read back as a float; or NaN, Infinity or -Infinity.
  void number(float value, Digits digits = Digits::kFewest);
  void number(double value, Digits digits = Digits::kFewest);
  void integer(std::integral auto value) {
    std::array<char, 24> text{};
    raw({text.data(), std::to_chars(text.begin(), text.end(), value).ptr});
  }
  void boolean(bool value) { raw(value ? "true" : "false"); }
  void null() { raw("null"); }
  // A value that is JSON already.
  void raw(std::string_view json) { start_value() += json; }

  // A writer for the next value, which then has no spaces inside it.
  JsonWriter compact() { return JsonWriter(start_value()); }

 private:
  void punctuate(char mark) {
    out_ += mark;
    if (spacing_ == Spacing::kSpaced) out_ += ' ';
  }

  std::string& start_value() {
    if (follows_value_) punctuate(',');
    follows_value_ = true;
    return out_;
  }

  JsonWriter& end_key() {
    punctuate(':');
    follows_value_ = false;
    return *this;
  }

  template <typename Fill>
  void enclose(char open, const Fill& fill, char close) {
    start_value() += open;
    follows_value_ = false;
    fill();
    out_ += close;
    follows_value_ = true;
  }

  std::string& out_;
  Spacing spacing_;
  bool follows_value_ = false;
};

}  // namespace fuseline
