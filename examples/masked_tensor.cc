// A tensor with missing elements, which the ordinary functions learn to handle.

#include <cstdio>
#include <tuple>
#include <utility>
#include <vector>

#include "fuseline/fuseline.h"

namespace {

namespace tf = fuseline;

// Only the values at which `present` holds mean anything.
struct Masked : tf::ExtensionType<Masked> {
  Masked(tf::Tensor all_values, tf::Tensor is_present)
      : values(std::move(all_values)), present(std::move(is_present)) {}

  auto fields() { return std::tie(values, present); }

  tf::Tensor filled(double value) const { return tf::where(present, values, value); }

  tf::Tensor values;
  tf::Tensor present;
};

Masked as_masked(const tf::Value& x) {
  if (const auto* masked = x.get_if<Masked>()) return *masked;
  return {x, tf::ones_like(x, tf::DType::kBool)};
}

void teach_functions_about_masks() {
  tf::dispatch_for_unary_elementwise_apis(
      tf::type_of<Masked>(),
      [](const tf::UnaryApi& api, const Masked& x) { return Masked(api(x.values), x.present); });

  const tf::TypePattern operand = tf::type_of<Masked, tf::Tensor, double>();
  tf::dispatch_for_binary_elementwise_apis(
      operand, operand, [](const tf::BinaryApi& api, const tf::Value& x, const tf::Value& y) {
        const Masked a = as_masked(x);
        const Masked b = as_masked(y);
        return Masked(api(a.values, b.values), a.present & b.present);
      });

  tf::dispatch_for_api("concat", {{{"values", tf::list_of(tf::type_of<Masked, tf::Tensor>())}}},
                       [](const tf::Value::List& parts, int axis) {
                         std::vector<tf::Tensor> values;
                         std::vector<tf::Tensor> present;
                         for (const tf::Value& part : parts) {
                           const Masked masked = as_masked(part);
                           values.push_back(masked.values);
                           present.push_back(masked.present);
                         }
                         return Masked(tf::concat(values, axis), tf::concat(present, axis));
                       });

  // With no signature given, the types of the parameters are the signature.
  tf::dispatch_for_api("reduce_mean", [](const Masked& input, const tf::Value& axis,
                                         bool keepdims) {
    const tf::Value counts = tf::cast(input.present, input.values.dtype());
    return tf::reduce_sum(input.filled(0), axis, keepdims) / tf::reduce_sum(counts, axis, keepdims);
  });
}

}  // namespace

int main() try {
  teach_functions_about_masks();

  // Two thermometers over three hours. Each failed once, and then wrote nonsense.
  const Masked early(tf::constant({{21.0, 999.0, 23.0}, {-999.0, 18.0, 24.0}}),
                     tf::constant({{true, false, true}, {false, true, true}}));
  // The targets above run once, while this is traced. Its calls run the fused ops that they made.
  const tf::Function warmth_of([](const Masked& readings, const tf::Tensor& latest) {
    return tf::nn::relu(tf::concat({readings, latest}, 1) - 20.0);
  });
  const Masked warmth = warmth_of(early, tf::constant({{22.0}, {22.0}}));
  std::printf("degrees above 20: %s\n", to_string(warmth.filled(-1)).c_str());
  std::printf("mean warmth: %s\n", to_string(tf::reduce_mean(warmth, 1).as<tf::Tensor>()).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
