#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>

#include "base/decimal.h"
#include "core/complex.h"
#include "core/tensor_values.h"
#include "graph/text.h"

namespace fuseline::ir {
namespace {

// Splits the text into words, strings and punctuation.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  char peek() {
    while (at_ < text_.size()) {
      if (text_[at_] == '#') {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (std::isspace(static_cast<unsigned char>(text_[at_])) != 0) {
        ++at_;
      } else {
        return text_[at_];
      }
    }
    return '\0';
  }

  bool accept(char c) {
    if (peek() != c) return false;
    ++at_;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) refuse(fmt::format("expected '{}'", c));
  }

  // A name or a number; empty if there is none.
  std::string_view peek_word() {
    peek();
    std::size_t end = at_;
    while (end < text_.size() &&
           (std::isalnum(static_cast<unsigned char>(text_[end])) != 0 ||
            std::string_view("_/.+-").find(text_[end]) != std::string_view::npos)) {
      ++end;
    }
    return text_.substr(at_, end - at_);
  }

  std::string_view word() {
    const std::string_view word = peek_word();
    if (word.empty()) refuse("expected a word");
    at_ += word.size();
    return word;
  }

  std::string quoted() {
    expect('"');
    std::string result;
    while (at_ < text_.size() && text_[at_] != '"') {
      if (text_.substr(at_).starts_with("\\x")) {
        result += static_cast<char>(
            std::strtol(std::string(text_.substr(at_ + 2, 2)).c_str(), nullptr, 16));
        at_ += 4;
        continue;
      }
      if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
      result += text_[at_++];
    }
    expect('"');
    return result;
  }

  // Calls item() for each of the comma-separated items up to `close`.
  template <typename Item>
  void list(char close, const Item& item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(','));
    expect(close);
  }

  [[noreturn]] void refuse(std::string_view what) const {
    const std::size_t at = std::min(at_, text_.size());
    const std::string_view rest = text_.substr(at, 30);
    fail(ErrorCode::kInvalidArgument, "line {}: {}, found '{}'",
         1 + std::count(text_.begin(), text_.begin() + at, '\n'), what,
         rest.substr(0, rest.find('\n')));
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
};

bool is_whole_number(std::string_view word) {
  return !word.empty() && word.find_first_not_of("+-0123456789") == std::string_view::npos;
}

// Floats in (-1, 1), and whole numbers in [0, 2) for bool or [0, 8) otherwise.
Tensor random_tensor(DType dtype, const Shape& shape, std::uint64_t state) {
  if (is_complex(dtype)) {
    Shape pairs = shape;
    pairs.push_back(2);
    return from_pairs(random_tensor(part_dtype(dtype), pairs, state));
  }
  std::vector<double> values(shape.element_count());
  for (double& value : values) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const std::uint64_t bits = (state ^ (state >> 29U)) * 0xBF58476D1CE4E5B9U;
    value = is_floating(dtype) ? static_cast<double>(bits >> 40U) / (1U << 23U) - 1
                               : static_cast<double>(bits >> (dtype == DType::kBool ? 63U : 61U));
  }
  return from_doubles(dtype, shape, values);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  std::unique_ptr<Graph> parse() && {
    region(graph_->root());
    if (in_.peek() != '\0') in_.refuse("expected the end");
    return std::move(graph_);
  }

 private:
  void region(Region& region) {
    in_.expect('(');
    in_.list(')', [&] {
      const std::string_view name = variable();
      // Left out, it is the dtype of the owner's operand in the same place, as for a While.
      const Type declared = in_.accept(':') ? type() : implied_argument(region);
      bind(name, region.add_argument(declared));
    });
    in_.expect('{');
    while (in_.peek_word() != "yield") statement(region);
    in_.word();
    Operands results;
    in_.list('}', [&] { results.push_back(operand()); });
    region.set_results(results);
  }

  Type implied_argument(const Region& region) const {
    const std::size_t index = region.arguments().size();
    if (index >= owner_operands_.size()) in_.refuse("expected the argument's type");
    return Type(owner_operands_[index]->type().dtype);
  }

  void statement(Region& parent) {
    std::vector<std::string_view> names;
    if (in_.peek() == '%') in_.list('=', [&] { names.push_back(variable()); });
    if (names.size() == 1 && parse_dtype(in_.peek_word())) {
      return bind(names[0], graph_->constant(tensor(std::hash<std::string_view>{}(names[0]))));
    }

    const std::string_view op_name = in_.word();
    Operands operands;
    in_.expect('(');
    in_.list(')', [&] { operands.push_back(operand()); });
    Attrs attrs;
    if (in_.accept('{')) {
      in_.list('}', [&] {
        const std::string_view name = in_.word();
        in_.expect('=');
        attrs.set(name, attr());
      });
    }
    const std::string name =
        in_.accept('@') ? in_.quoted() : std::string(names.empty() ? "" : names[0]);
    Regions regions;
    while (in_.peek() == '(') {
      owner_operands_ = operands;
      region(*regions.emplace_back(std::make_unique<Region>(*graph_)));
    }

    const Node& node = graph_->insert(parent.yield(), ops::op_named(op_name), operands, attrs, name,
                                      std::move(regions));
    if (names.size() > node.outputs().size()) {
      in_.refuse(fmt::format("{} has only {} outputs", op_name, node.output_count()));
    }
    for (int i = 0; i < names.size(); ++i) bind(names[i], node.output(i));
  }

  std::string_view variable() {
    in_.expect('%');
    return in_.word();
  }

  void bind(std::string_view name, Value* value) {
    const std::string tensor_name = fmt::format("{}:0", name);
    if (value->name().empty()) value->set_name(tensor_name);
    variables_[name] = {value, graph_->intern(tensor_name)};
  }

  Operand operand() {
    if (in_.peek() != '%') return graph_->constant(tensor(++unnamed_constants_));
    const std::string_view name = variable();
    const auto found = variables_.find(name);
    if (found == variables_.end()) in_.refuse(fmt::format("%{} is not defined", name));
    return found->second;
  }

  DType dtype() {
    const std::optional<DType> dtype = parse_dtype(in_.peek_word());
    if (!dtype) in_.refuse("expected a dtype");
    in_.word();
    return *dtype;
  }

  Dim factor() {
    if (in_.accept('?')) return {};
    if (is_whole_number(in_.peek_word())) return whole_number();
    // Negative, to stay clear of the symbols that the graph hands out.
    const auto id = -1 - static_cast<std::int64_t>(symbols_.size());
    return Dim::symbol(symbols_.emplace(in_.word(), id).first->second);
  }

  std::optional<Dims> dims() {
    in_.expect('[');
    if (in_.accept('*')) {
      in_.expect(']');
      return std::nullopt;
    }
    Dims dims;
    in_.list(']', [&] {
      Dim size = factor();
      while (in_.accept('*')) size = size * factor();
      dims.push_back(size);
    });
    return dims;
  }

  Type type() {
    const DType element = dtype();
    return Type(element, dims());
  }

  std::int64_t whole_number() {
    if (in_.peek_word() == "true" || in_.peek_word() == "false")
      return in_.word() == "true" ? 1 : 0;
    if (!is_whole_number(in_.peek_word())) in_.refuse("expected a whole number");
    return std::strtoll(std::string(in_.word()).c_str(), nullptr, 10);
  }

  double real_number(DType dtype) {
    const std::optional<Parsed<double>> number = parse_decimal(in_.peek_word(), dtype);
    if (!number || number->overflowed) in_.refuse(fmt::format("expected a number of {}", dtype));
    in_.word();
    return number->value;
  }

  std::complex<double> complex_number(DType dtype) {
    in_.expect('(');
    const double real = real_number(part_dtype(dtype));
    in_.expect(',');
    const double imaginary = real_number(part_dtype(dtype));
    in_.expect(')');
    return {real, imaginary};
  }

  template <typename Read>
  auto elements(const Shape& shape, const Read& read) {
    std::vector<decltype(read())> values;
    in_.list('}', [&] { values.push_back(read()); });
    if (values.size() == 1) values.resize(shape.element_count(), decltype(read())(values[0]));
    return values;
  }

  Tensor tensor(std::uint64_t seed) { return tensor_of(dtype(), seed); }

  Tensor tensor_of(DType dtype, std::uint64_t seed) {
    const std::optional<Shape> shape = Type(dtype, dims()).static_shape();
    if (!shape) in_.refuse("expected a constant's shape to be known");
    in_.expect('{');
    if (in_.peek_word().starts_with("...")) {
      const std::string_view salt = in_.word().substr(3);  // "...7" gives other values.
      in_.expect('}');
      return random_tensor(dtype, *shape, seed + std::hash<std::string_view>{}(salt));
    }
    if (dtype == DType::kString) {
      const std::vector<std::string> texts = elements(*shape, [&] { return in_.quoted(); });
      const std::vector<std::string_view> views(texts.begin(), texts.end());
      return Tensor::from<std::string_view>(views, *shape);
    }
    if (is_complex(dtype)) {
      return visit(ComplexTypes{}, dtype, [&]<typename T>() {
        return Tensor::from<T>(elements(*shape, [&] { return T(complex_number(dtype)); }), *shape);
      });
    }
    if (is_floating(dtype)) {
      return from_doubles(dtype, *shape, elements(*shape, [&] { return real_number(dtype); }));
    }
    return from_ints(dtype, *shape, elements(*shape, [&] { return whole_number(); }));
  }

  template <typename T>
  std::vector<T> unwrapped(const std::vector<Attr>& items) const {
    std::vector<T> values;
    for (const Attr& item : items) {
      if (item.get_if<T>() == nullptr) in_.refuse("expected a list of one type");
      values.push_back(*item.get_if<T>());
    }
    return values;
  }

  Attr attr_list() {
    std::vector<Attr> items;
    in_.list(']', [&] { items.push_back(attr()); });
    if (items.empty() || items[0].get_if<std::int64_t>() != nullptr)
      return unwrapped<std::int64_t>(items);
    if (items[0].get_if<float>() != nullptr) return unwrapped<float>(items);
    if (items[0].get_if<DType>() != nullptr) return unwrapped<DType>(items);
    if (items[0].get_if<PartialShape>() != nullptr) return unwrapped<PartialShape>(items);
    return unwrapped<std::string>(items);
  }

  Attr attr() {
    if (in_.accept('[')) return attr_list();
    if (in_.peek() == '"') return in_.quoted();
    const std::string_view word = in_.peek_word();
    if (word == "true" || word == "false") return whole_number() != 0;
    if (is_whole_number(word)) return whole_number();
    if (word == "shape") {
      in_.word();
      return Type(DType::kInvalid, dims()).partial_shape();
    }
    if (!parse_dtype(word)) return static_cast<float>(real_number(DType::kFloat32));
    const DType element = dtype();
    return in_.peek() == '[' ? Attr(tensor_of(element, ++unnamed_constants_)) : Attr(element);
  }

  Scanner in_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::map<std::string_view, Operand> variables_;
  std::map<std::string_view, std::int64_t> symbols_;
  Operands owner_operands_;
  std::uint64_t unnamed_constants_ = 0;
};

}  // namespace

std::unique_ptr<Graph> parse(std::string_view text) { return Parser(text).parse(); }

}  // namespace fuseline::ir
