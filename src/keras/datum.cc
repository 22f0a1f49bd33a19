#include "keras/datum.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/check.h"

namespace fuseline::keras {
namespace {

constexpr std::size_t kLongestDatumText = 80;

void append_datum(const Datum& datum, std::string& text) {
  switch (datum.kind()) {
    case Datum::Kind::kNone: text += "None"; return;
    case Datum::Kind::kBool: text += datum.flag() ? "True" : "False"; return;
    case Datum::Kind::kInt: text += std::to_string(datum.integer()); return;
    case Datum::Kind::kFloat: text += fmt::format("{}", datum.number()); return;
    case Datum::Kind::kText: text += "'" + datum.text().substr(0, kLongestDatumText) + "'"; return;
    case Datum::Kind::kTensor: text += "a tensor"; return;
    case Datum::Kind::kList:
    case Datum::Kind::kDict: break;
  }
  text += datum.is_list() ? "[" : "{";
  for (std::size_t i = 0; i < datum.items().size() && text.size() <= kLongestDatumText; ++i) {
    if (i > 0) text += ", ";
    if (datum.is_dict()) text += datum.keys()[i].substr(0, kLongestDatumText) + ": ";
    append_datum(datum.items()[i], text);
  }
  text += datum.is_list() ? "]" : "}";
}

}  // namespace

Datum Datum::of_bool(bool value) {
  Datum datum = of_int(value ? 1 : 0);
  datum.kind_ = Kind::kBool;
  return datum;
}

Datum Datum::of_int(std::int64_t value) {
  Datum datum = of_float(static_cast<double>(value));
  datum.kind_ = Kind::kInt;
  datum.integer_ = value;
  return datum;
}

Datum Datum::of_float(double value) {
  Datum datum;
  datum.kind_ = Kind::kFloat;
  datum.number_ = value;
  return datum;
}

Datum Datum::of_text(std::string value) {
  Datum datum;
  datum.kind_ = Kind::kText;
  datum.text_ = std::move(value);
  return datum;
}

Datum Datum::of_tensor(Masked value) {
  Datum datum;
  datum.kind_ = Kind::kTensor;
  datum.tensor_ = value;
  return datum;
}

Datum Datum::of_list(std::vector<Datum> items) {
  Datum datum;
  datum.kind_ = Kind::kList;
  datum.items_ = std::move(items);
  return datum;
}

Datum Datum::of_dict(std::vector<std::string> keys, std::vector<Datum> items) {
  Datum datum = of_list(std::move(items));
  datum.kind_ = Kind::kDict;
  datum.keys_ = std::move(keys);
  return datum;
}

Datum Datum::with_items(std::vector<Datum> items) const {
  Datum datum = of_dict(keys_, std::move(items));
  datum.kind_ = kind_;
  datum.declared_dtype_ = declared_dtype_;
  return datum;
}

bool Datum::flag() const {
  return is_tensor() || number_ != 0 || !text_.empty() || !items_.empty();
}

std::int64_t Datum::integer() const {
  if (is_int() || is_bool()) return integer_;
  if (kind_ != Kind::kFloat || std::trunc(number_) != number_ || std::abs(number_) >= 0x1p63) {
    refuse("an integer");
  }
  return static_cast<std::int64_t>(number_);
}

double Datum::number() const {
  if (!is_number() && !is_bool()) refuse("a number");
  return number_;
}

const std::string& Datum::text() const {
  if (!is_text()) refuse("text");
  return text_;
}

Masked Datum::tensor() const {
  if (!is_tensor()) refuse("a tensor");
  return tensor_;
}

std::vector<std::int64_t> Datum::integers() const {
  if (!is_list()) return {integer()};
  std::vector<std::int64_t> values(items_.size());
  std::ranges::transform(items_, values.begin(), &Datum::integer);
  return values;
}

const std::vector<Datum>& Datum::items() const {
  if (!is_list() && !is_dict()) refuse("a list");
  return items_;
}

const std::vector<std::string>& Datum::keys() const {
  if (!is_dict()) refuse("a dict");
  return keys_;
}

const Datum& Datum::at(std::size_t index) const {
  if (!is_list() || index >= items_.size()) {
    refuse(fmt::format("a list of at least {} items", index + 1));
  }
  return items_[index];
}

const Datum& Datum::operator[](std::string_view key) const {
  static const Datum none;
  const auto found = std::ranges::find(keys_, key);
  return found != keys_.end() ? items_[found - keys_.begin()] : none;
}

bool Datum::has(std::string_view key) const { return std::ranges::find(keys_, key) != keys_.end(); }

std::string_view Datum::class_name() const { return (*this)["class_name"].text_; }

std::vector<std::size_t> Datum::flat_order() const {
  std::vector<std::size_t> order(items_.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_dict()) {
    std::ranges::sort(order, [&](std::size_t a, std::size_t b) { return keys_[a] < keys_[b]; });
  }
  return order;
}

std::vector<Masked> Datum::tensors() const {
  if (is_tensor()) return {tensor_};
  std::vector<Masked> all;
  for (const std::size_t index : flat_order()) {
    const std::vector<Masked> inner = items_[index].tensors();
    all.insert(all.end(), inner.begin(), inner.end());
  }
  return all;
}

void Datum::refuse(std::string_view expected) const {
  fail(ErrorCode::kInvalidArgument, "expected {}, but found {}", expected, to_string(*this));
}

std::string to_string(const Datum& datum) {
  std::string text;
  append_datum(datum, text);
  if (text.size() <= kLongestDatumText) return text;
  std::size_t end = kLongestDatumText;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // Not inside a character.
  return text.substr(0, end) + "...";
}

}  // namespace fuseline::keras
