#include "keras/config.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/check.h"

namespace fuseline::keras {
namespace {

// These matter only to training, or say what the weights and the graph say too.
bool has_no_bearing(std::string_view key) {
  static constexpr std::array<std::string_view, 13> kKeys{
      "name",        "trainable",   "dtype",     "seed",        "batch_input_shape",
      "batch_shape", "input_shape", "input_dim", "input_dtype", "input_length",
      "init",        "autocast",    "dynamic"};
  static constexpr std::array<std::string_view, 4> kEndings{"_initializer", "_regularizer",
                                                            "_constraint", "_init"};
  return std::ranges::count(kKeys, key) > 0 ||
         std::ranges::any_of(kEndings, [&](std::string_view end) { return key.ends_with(end); });
}

template <typename Read>
auto reading_setting(std::string_view key, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    rethrow_at(error, key);
  }
}

std::int64_t checked_size(std::int64_t size) {
  FL_CHECK(size > 0 && size <= std::numeric_limits<std::int32_t>::max(),
           "expected a positive size below 2^31, but found {}", size);
  return size;
}

}  // namespace

Config::Config(const Datum& settings) {
  for (std::size_t i = 0; i < settings.keys().size(); ++i) {
    settings_.push_back({settings.keys()[i], settings.items()[i]});
  }
}

const Config::Setting* Config::find(std::string_view key) const {
  const auto found = std::ranges::find(settings_, key, &Setting::key);
  return found != settings_.end() ? &*found : nullptr;
}

bool Config::has(std::string_view key) const {
  const Setting* setting = find(key);
  return setting != nullptr && !setting->value.is_none();
}

const Datum& Config::get(std::string_view key) const {
  static const Datum none;
  const Setting* setting = find(key);
  if (setting == nullptr) return none;
  setting->is_read = true;
  return setting->value;
}

bool Config::flag(std::string_view key, bool fallback) const {
  return has(key) ? get(key).flag() : fallback;
}

std::int64_t Config::integer(std::string_view key, std::optional<std::int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  return reading_setting(key, [&] { return get(key).integer(); });
}

double Config::number(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  return reading_setting(key, [&] { return get(key).number(); });
}

std::string Config::text(std::string_view key, std::optional<std::string_view> fallback) const {
  if (fallback && !has(key)) return std::string(*fallback);
  return reading_setting(key, [&] { return get(key).text(); });
}

std::int64_t Config::size(std::string_view key, std::optional<std::int64_t> fallback) const {
  const std::int64_t value = integer(key, fallback);
  return reading_setting(key, [&] { return checked_size(value); });
}

std::vector<std::int64_t> Config::sizes(std::string_view key, int count,
                                        std::optional<std::int64_t> fallback) const {
  std::vector<std::int64_t> values =
      get(key).is_list() ? integers(key) : std::vector<std::int64_t>();
  if (!get(key).is_list()) values.assign(count, integer(key, fallback));
  FL_CHECK(std::ssize(values) == count, "{}: expected {} sizes, but found {}", key, count,
           to_string(get(key)));
  reading_setting(key, [&] { std::ranges::for_each(values, checked_size); });
  return values;
}

std::vector<std::int64_t> Config::integers(std::string_view key) const {
  if (!has(key)) return {};
  return reading_setting(key, [&] { return get(key).integers(); });
}

std::string_view Config::choice(std::string_view key,
                                std::initializer_list<std::string_view> choices) const {
  const auto* found = std::ranges::find(choices, text(key, *choices.begin()));
  if (found == choices.end()) refuse(key);
  return *found;
}

void Config::ignore(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) get(key);
}

void Config::refuse(std::string_view key) const {
  fail(ErrorCode::kUnimplemented, "{}={} is not supported", key, to_string(get(key)));
}

std::vector<std::string> Config::keys() const {
  std::vector<std::string> keys(settings_.size());
  std::ranges::transform(settings_, keys.begin(), &Setting::key);
  return keys;
}

void Config::set(std::string_view key, Datum value) {
  std::erase_if(settings_, [&](const Setting& setting) { return setting.key == key; });
  settings_.push_back({std::string(key), std::move(value)});
}

void Config::rename(std::string_view old_key, std::string_view key) {
  if (find(key) != nullptr) return;
  const auto found = std::ranges::find(settings_, old_key, &Setting::key);
  if (found != settings_.end()) found->key = key;
}

std::vector<std::string> Config::unread() const {
  std::vector<std::string> unread;
  for (const auto& [key, value, is_read] : settings_) {
    const bool is_off = value.is_none() || (value.is_bool() && !value.flag());
    if (!is_read && !is_off && !has_no_bearing(key)) unread.push_back(key + "=" + to_string(value));
  }
  return unread;
}

}  // namespace fuseline::keras
