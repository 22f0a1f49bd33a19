#include "keras/old_names.h"

#include <utility>

namespace fuseline::keras {
namespace {

using Renaming = std::pair<std::string_view, std::string_view>;

constexpr Renaming kOldClasses[] = {{"AtrousConvolution1D", "Conv1D"},
                                    {"AtrousConvolution2D", "Conv2D"},
                                    {"BatchNormalizationV1", "BatchNormalization"},
                                    {"BatchNormalizationV2", "BatchNormalization"},
                                    {"Convolution1D", "Conv1D"},
                                    {"Convolution2D", "Conv2D"},
                                    {"Convolution3D", "Conv3D"},
                                    {"GroupQueryAttention", "GroupedQueryAttention"},
                                    {"Model", "Functional"},
                                    {"SeparableConvolution2D", "SeparableConv2D"},
                                    {"SyncBatchNormalization", "BatchNormalization"},
                                    {"TimeDistributedDense", "Dense"},
                                    {"UnifiedGRU", "GRU"},
                                    {"UnifiedLSTM", "LSTM"}};

constexpr Renaming kKeras1Settings[] = {{"atrous_rate", "dilation_rate"},
                                        {"bias", "use_bias"},
                                        {"border_mode", "padding"},
                                        {"dim_ordering", "data_format"},
                                        {"dropout_U", "recurrent_dropout"},
                                        {"dropout_W", "dropout"},
                                        {"filter_length", "kernel_size"},
                                        {"inner_activation", "recurrent_activation"},
                                        {"length", "size"},
                                        {"nb_filter", "filters"},
                                        {"p", "rate"},
                                        {"pool_length", "pool_size"},
                                        {"sigma", "stddev"},
                                        {"stride", "strides"},
                                        {"subsample", "strides"},
                                        {"subsample_length", "strides"}};

void use_names_after_keras1(Config& config, std::string_view class_name) {
  for (const auto& [old_key, key] : kKeras1Settings) config.rename(old_key, key);
  if (class_name != "Embedding") config.rename("output_dim", "units");
  if (config.has("data_format")) {
    const bool is_first = config.choice("data_format", {"tf", "th", "default"}) == "th";
    config.set("data_format", Datum::of_text(is_first ? "channels_first" : "channels_last"));
  }
  std::vector<Datum> kernel;
  for (const char* key : {"nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3"}) {
    if (config.has(key)) kernel.push_back(config.get(key));
  }
  if (!kernel.empty()) config.set("kernel_size", Datum::of_list(std::move(kernel)));
}

}  // namespace

std::string_view current_class_name(std::string_view saved) {
  for (const auto& [old_name, name] : kOldClasses) {
    if (saved == old_name) return name;
  }
  return saved;
}

void use_current_names(Config& config, std::string_view class_name, const Release& release) {
  if (release.major == 1) use_names_after_keras1(config, class_name);
  config.rename("batch_input_shape", "batch_shape");
  if (class_name == "LeakyReLU") config.rename("alpha", "negative_slope");
}

}  // namespace fuseline::keras
