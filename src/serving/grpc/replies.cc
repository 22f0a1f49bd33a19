#include "serving/grpc/replies.h"

#include <bit>
#include <protozero/pbf_writer.hpp>

#include "base/tensor_proto.h"
#include "base/utf8.h"
#include "base/wire.h"
#include "core/visit.h"
#include "serving/grpc/messages.h"

namespace fuseline::serving {
namespace {

using protozero::pbf_writer;
using tensorflow::TensorProto;

constexpr std::size_t kLongestError = 1024;

void add_bytes(pbf_writer& message, std::uint32_t field, std::string_view bytes) {
  message.add_bytes(field, bytes.data(), bytes.size());
}

// A message that `fill` writes. Unlike a nested writer's, it is kept when it is empty.
template <typename Fill>
std::string message_of(const Fill& fill) {
  std::string bytes;
  pbf_writer writer(bytes);
  fill(writer);
  return bytes;
}

void add_spec(pbf_writer& parent, std::uint32_t field, const Endpoint& endpoint) {
  using Spec = tfs::ModelSpec;
  const std::string& signature = endpoint.model->signature().name;
  pbf_writer spec(parent, field);
  add_bytes(spec, Spec::kNameFieldNumber, endpoint.servable->name());
  pbf_writer(spec, Spec::kVersionFieldNumber)
      .add_int64(google::protobuf::Int64Value::kValueFieldNumber, endpoint.servable->version());
  if (!signature.empty()) add_bytes(spec, Spec::kSignatureNameFieldNumber, signature);
}

std::string shape_message(std::span<const std::int64_t> dims) {
  using Proto = tensorflow::TensorShapeProto;
  return message_of([&](pbf_writer& shape) {
    for (const std::int64_t size : dims) {
      pbf_writer(shape, Proto::kDimFieldNumber).add_int64(Proto::Dim::kSizeFieldNumber, size);
    }
  });
}

std::string_view raw_bytes(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size()};
}

std::string string_content(const Tensor& tensor) {
  std::string content;
  for (const std::string_view text : tensor.data<std::string_view>()) {
    protozero::add_varint_to_buffer(&content, text.size());
  }
  for (const std::string_view text : tensor.data<std::string_view>()) content += text;
  return content;
}

void add_listed_elements(pbf_writer& message, std::uint32_t field, const Tensor& tensor) {
  visit(ElementTypes{}, tensor.dtype(), [&]<typename T>() {
    if constexpr (std::is_same_v<T, std::string_view>) {
      for (const std::string_view text : tensor.data<T>()) add_bytes(message, field, text);
    } else if constexpr (std::is_floating_point_v<T>) {
      add_bytes(message, field, raw_bytes(tensor));
    } else {
      protozero::packed_field_int64 packed(message, field);
      for (const T element : tensor.data<T>()) {
        if constexpr (std::is_integral_v<T>) {
          packed.add_element(static_cast<std::int64_t>(element));
        } else {
          packed.add_element(std::bit_cast<std::uint16_t>(element));
        }
      }
    }
  });
}

void fill_tensor(pbf_writer& message, const Tensor& tensor, bool as_content) {
  constexpr std::uint32_t kContent = TensorProto::kTensorContentFieldNumber;
  const SavedDType saved = saved_dtype(tensor.dtype());
  message.add_int64(TensorProto::kDtypeFieldNumber, saved.code);
  add_bytes(message, TensorProto::kTensorShapeFieldNumber, shape_message(tensor.shape().dims()));
  if (tensor.size() == 0) return;
  if (!as_content) return add_listed_elements(message, saved.values_field, tensor);
  if (tensor.dtype() == DType::kString) return add_bytes(message, kContent, string_content(tensor));
  add_bytes(message, kContent, raw_bytes(tensor));
}

}  // namespace

std::string tensor_message(const Tensor& tensor) {
  return message_of([&](pbf_writer& message) { fill_tensor(message, tensor, false); });
}

std::string predict_reply(const Endpoint& endpoint, const TensorMap& outputs, bool as_content) {
  return message_of([&](pbf_writer& reply) {
    for (const auto& [key, tensor] : outputs) {
      pbf_writer entry(reply, tfs::PredictResponse::kOutputsFieldNumber);
      add_bytes(entry, MapEntry::kKey, key);
      pbf_writer message(entry, MapEntry::kValue);
      fill_tensor(message, tensor, as_content);
    }
    add_spec(reply, tfs::PredictResponse::kModelSpecFieldNumber, endpoint);
  });
}

std::string classification_result(const Classification& classification) {
  const Tensor& classes = classification.classes;
  const Tensor& scores = classification.scores;
  const Shape& shape = (classes.defined() ? classes : scores).shape();
  return message_of([&](pbf_writer& result) {
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      const std::string of_row = message_of([&](pbf_writer& example) {
        for (std::int64_t i = row * shape[1]; i < (row + 1) * shape[1]; ++i) {
          pbf_writer entry(example, tfs::Classifications::kClassesFieldNumber);
          if (classes.defined()) {
            add_bytes(entry, tfs::Class::kLabelFieldNumber, classes.data<std::string_view>()[i]);
          }
          if (scores.defined())
            entry.add_float(tfs::Class::kScoreFieldNumber, scores.data<float>()[i]);
        }
      });
      add_bytes(result, tfs::ClassificationResult::kClassificationsFieldNumber, of_row);
    }
  });
}

std::string regression_result(const Tensor& values) {
  return message_of([&](pbf_writer& result) {
    for (const float value : values.data<float>()) {
      pbf_writer(result, tfs::RegressionResult::kRegressionsFieldNumber)
          .add_float(tfs::Regression::kValueFieldNumber, value);
    }
  });
}

// A RegressionResponse has the same field numbers.
std::string example_reply(const Endpoint& endpoint, std::string_view result) {
  return message_of([&](pbf_writer& reply) {
    add_bytes(reply, tfs::ClassificationResponse::kResultFieldNumber, result);
    add_spec(reply, tfs::ClassificationResponse::kModelSpecFieldNumber, endpoint);
  });
}

void add_inference_result(std::string& reply, const Endpoint& endpoint, Api api,
                          std::string_view result) {
  using Result = tfs::InferenceResult;
  pbf_writer results(reply);
  pbf_writer inference(results, tfs::MultiInferenceResponse::kResultsFieldNumber);
  add_spec(inference, Result::kModelSpecFieldNumber, endpoint);
  add_bytes(inference,
            api == Api::kClassify ? Result::kClassificationResult : Result::kRegressionResult,
            result);
}

std::string error_text(std::string_view message) {
  std::string text;
  while (!message.empty() && text.size() < kLongestError) {
    const std::size_t size = character_size(message);
    text += size > 0 ? message.substr(0, size) : "?";
    message.remove_prefix(size > 0 ? size : 1);
  }
  return message.empty() ? text : text + "...TRUNCATED";
}

}  // namespace fuseline::serving
