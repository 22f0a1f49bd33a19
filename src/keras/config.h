#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keras/datum.h"

namespace fuseline::keras {

// A layer's settings, or the keyword arguments of a call. It notes which are read, and a layer is
// refused if it leaves one unread that is neither None nor False. That does not apply to `name`,
// `trainable`, `dtype`, `seed`, input shapes, initializers, regularizers and constraints.
//
// Settings go by Keras 3's names, whichever release wrote them: see old_names.cc. Errors name the
// setting.
class Config {
 public:
  Config() = default;
  // `settings` is a dict.
  explicit Config(const Datum& settings);

  // Whether it is there and is not None. This does not count as reading it.
  bool has(std::string_view key) const;
  // None if it is absent.
  const Datum& get(std::string_view key) const;

  // The fallback stands for a setting that is absent or None. Without one, that is an error.
  bool flag(std::string_view key, bool fallback = false) const;
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  std::string text(std::string_view key, std::optional<std::string_view> fallback = {}) const;
  // A size: in [1, 2^31).
  std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
  // `count` sizes, from as many or from one for all: a kernel's size, or strides.
  std::vector<std::int64_t> sizes(std::string_view key, int count,
                                  std::optional<std::int64_t> fallback = {}) const;
  // From a list or a single integer. Empty for None.
  std::vector<std::int64_t> integers(std::string_view key) const;
  // One of `choices`, of which the first is the fallback.
  std::string_view choice(std::string_view key,
                          std::initializer_list<std::string_view> choices) const;

  // For settings that cannot change an answer.
  void ignore(std::initializer_list<std::string_view> keys) const;
  // Throws kUnimplemented, with the setting and its value.
  [[noreturn]] void refuse(std::string_view key) const;

  // In the file's order.
  std::vector<std::string> keys() const;
  void set(std::string_view key, Datum value);
  void rename(std::string_view old_key, std::string_view key);
  // Each as "key=value".
  std::vector<std::string> unread() const;

 private:
  struct Setting {
    std::string key;
    Datum value;
    mutable bool is_read = false;
  };

  const Setting* find(std::string_view key) const;

  std::vector<Setting> settings_;
};

}  // namespace fuseline::keras
