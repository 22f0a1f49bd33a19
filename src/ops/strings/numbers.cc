#include "ops/strings/numbers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include <cmath>

#include "base/decimal.h"
#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// TensorFlow also reads hexadecimal floats, and takes an overflow for infinity.
template <typename T>
bool parse_number(absl::string_view text, T& number) {
  if constexpr (std::is_floating_point_v<T>) {
    text = absl::StripAsciiWhitespace(text);
    std::optional<Parsed<T>> parsed = parse_decimal<T>({text.data(), text.size()});
    if (!parsed) parsed = parse_hexadecimal<T>({text.data(), text.size()});
    if (parsed) number = parsed->value;
    return parsed.has_value();
  } else {
    return absl::SimpleAtoi(text, &number);
  }
}

class StringToNumber final : public Op {
 public:
  explicit StringToNumber(AttrReader& attrs)
      : dtype_(attrs.get<DType>("out_type", DType::kFloat32)) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(ParsedTypes{}, dtype_);
    return {Type(dtype_, in[0].shape)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
    map.convert(0);
  }

  void run(Call& call) const override {
    const auto texts = strings_of(call[0], "string_tensor");
    Tensor& out = call.allocate(0, dtype_, call[0].shape());
    DeadlineChecker deadline(call.context());
    for (std::size_t i = 0; i < texts.size(); ++i) {
      deadline.step(texts[i].size());
      parse_element(texts[i], out, i);
    }
  }

 private:
  DType dtype_;
};

// Formats as printf does, where `fill` is the flag, but whatever the process's locale.
class AsString final : public Op {
 public:
  explicit AsString(AttrReader& attrs)
      : precision_(attrs.get<std::int64_t>("precision", -1)),
        width_(attrs.get<std::int64_t>("width", -1)),
        fill_(attrs.get<std::string>("fill", "")) {
    const bool scientific = attrs.get<bool>("scientific", false);
    const bool shortest = attrs.get<bool>("shortest", false);
    FL_CHECK(!scientific || !shortest, "expected scientific or shortest notation, found both");
    if (scientific) notation_ = 'e';
    if (shortest) notation_ = 'g';
    float_format_ = fmt::format("%{}.{}{}", fill_ == "#" ? "#" : "",
                                precision_ < 0 ? kDefaultPrecision : precision_, notation_);
    FL_CHECK(fill_.size() <= 1 && fill_.find_first_not_of(" +-0#") == std::string::npos,
             "expected a fill of ' ', '+', '-', '0' or '#', found {}", ops::quoted(fill_));
    FL_CHECK(precision_ <= kLongestField && width_ <= kLongestField,
             "expected a width and precision of at most {}, found {} and {}", kLongestField, width_,
             precision_);
  }

  Types infer(const OperandTypes& in) const override {
    FL_CHECK(!is_integer(in[0].dtype) || (precision_ < 0 && notation_ == 'f'),
             "precision and notation apply to floats, found {}", in[0].dtype);
    expect_supported(ElementTypes{}, in[0].dtype);
    return {Type(DType::kString, in[0].shape)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_all(In(0), Out());
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const auto out =
        call.allocate(0, DType::kString, input.shape()).mutable_data<std::string_view>();
    DeadlineChecker deadline(call.context());
    const auto write = [&](const auto& values, const auto& format) {
      for (std::size_t i = 0; i < out.size(); ++i) {
        deadline.step(std::max<std::int64_t>(precision_, 0));
        out[i] = call.context().store_text(format(values[i]));
      }
    };
    if (input.dtype() == DType::kBool) {
      write(input.data<bool>(), [](bool value) { return value ? "true" : "false"; });
    } else if (input.dtype() == DType::kString) {
      write(input.data<std::string_view>(),
            [&](std::string_view text) { return padded(std::string(text), false); });
    } else if (is_floating(input.dtype())) {
      write(to_doubles(input), [&](double value) { return format_float(value); });
    } else {
      visit(IntegerTypes{}, input.dtype(), [&]<typename T>() {
        write(input.data<T>(), [&](T value) {
          std::string digits(Digits(value).text());
          return padded(std::is_signed_v<T> ? with_sign(std::move(digits)) : digits, true);
        });
      });
    }
  }

 private:
  static constexpr std::int64_t kLongestField = 1 << 16;
  static constexpr std::int64_t kDefaultPrecision = 6;

  std::string format_float(double value) const {
    std::string text;
    FL_CHECK(absl::FormatUntyped(&text, absl::UntypedFormatSpec(float_format_),
                                 {absl::FormatArg(value)}),
             "cannot format a number as {}", float_format_);
    return padded(with_sign(std::move(text)), std::isfinite(value));
  }

  std::string with_sign(std::string number) const {
    if (number[0] != '-' && (fill_ == "+" || fill_ == " ")) number.insert(0, fill_);
    return number;
  }

  std::string padded(std::string text, bool takes_zeros) const {
    if (width_ <= std::ssize(text)) return text;
    const std::int64_t missing = width_ - std::ssize(text);
    if (fill_ == "-") return text.append(missing, ' ');
    if (fill_ == "0" && takes_zeros) return text.insert(text[0] == '-' ? 1 : 0, missing, '0');
    return text.insert(0, missing, ' ');
  }

  std::int64_t precision_;
  std::int64_t width_;
  std::string fill_;
  char notation_ = 'f';
  std::string float_format_;
};

const OpFamily kNumbersFamily{
    "strings",
    {define<AsString>("AsString"_op, {.operands = {"input"}}),
     define<StringToNumber>("StringToNumber"_op, {.operands = {"string_tensor"}})}};

}  // namespace

void parse_element(std::string_view text, Tensor& out, std::int64_t position) {
  if (out.dtype() == DType::kString) {
    out.mutable_data<std::string_view>()[position] = text;
    return;
  }
  const bool parsed = visit(ParsedTypes{}, out.dtype(), [&]<typename T>() {
    return parse_number({text.data(), text.size()}, out.mutable_data<T>()[position]);
  });
  FL_CHECK(parsed, "expected the text of a number of type {}, found {}", out.dtype(), quoted(text));
}

}  // namespace fuseline::ops
