#include "serving/grpc/replies.h"

#include <bit>
#include <protozero/pbf_writer.hpp>

#include "base/tensor_proto.h"
#include "base/utf8.h"
#include "core/visit.h"

namespace fuseline::serving {
namespace {

using protozero::pbf_writer;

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

void add_spec(pbf_writer& parent, std::uint32_t field, const Servable& servable,
              std::string_view signature) {
  pbf_writer spec(parent, field);
  add_bytes(spec, 1, servable.name());
  pbf_writer(spec, 2).add_int64(1, servable.version());
  if (!signature.empty()) add_bytes(spec, 3, signature);
}

void add_spec(pbf_writer& parent, std::uint32_t field, const Endpoint& endpoint) {
  add_spec(parent, field, *endpoint.servable, endpoint.model->signature().name);
}

std::string shape_message(std::span<const std::int64_t> dims) {
  return message_of([&](pbf_writer& shape) {
    for (const std::int64_t size : dims) pbf_writer(shape, 2).add_int64(1, size);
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

void add_tensor(pbf_writer& map, std::uint32_t field, std::string_view key, const Tensor& tensor,
                bool as_content) {
  enum TensorField : std::uint32_t { kDType = 1, kShape = 2, kContent = 4 };
  const SavedDType saved = saved_dtype(tensor.dtype());
  pbf_writer entry(map, field);
  add_bytes(entry, 1, key);
  pbf_writer message(entry, 2);
  message.add_int64(kDType, saved.code);
  add_bytes(message, kShape, shape_message(tensor.shape().dims()));
  if (tensor.size() == 0) return;
  if (!as_content) return add_listed_elements(message, saved.values_field, tensor);
  if (tensor.dtype() == DType::kString) return add_bytes(message, kContent, string_content(tensor));
  add_bytes(message, kContent, raw_bytes(tensor));
}

void add_ports(pbf_writer& signature, std::uint32_t field, const std::vector<TensorSpec>& ports) {
  constexpr std::uint32_t kUnknownRank = 3;
  for (const TensorSpec& port : ports) {
    pbf_writer entry(signature, field);
    add_bytes(entry, 1, port.key);
    pbf_writer info(entry, 2);
    add_bytes(info, 1, port.tensor_name);
    info.add_int64(2, saved_dtype(port.dtype).code);
    if (port.shape) {
      add_bytes(info, 3, shape_message(*port.shape));
    } else {
      pbf_writer(info, 3).add_bool(kUnknownRank, true);
    }
  }
}

void add_signature(pbf_writer& map, const Signature& signature) {
  enum SignatureField : std::uint32_t { kInputs = 1, kOutputs, kMethod, kDefaults };
  pbf_writer entry(map, 1);
  add_bytes(entry, 1, signature.name);
  pbf_writer message(entry, 2);
  add_ports(message, kInputs, signature.inputs);
  add_ports(message, kOutputs, signature.outputs);
  add_bytes(message, kMethod, signature.method);
  for (const TensorSpec& input : signature.inputs) {
    if (!input.default_value.defined()) continue;
    add_tensor(message, kDefaults, input.key, input.default_value, false);
  }
}

}  // namespace

std::string predict_reply(const Endpoint& endpoint, const TensorMap& outputs, bool as_content) {
  return message_of([&](pbf_writer& reply) {
    for (const auto& [key, tensor] : outputs) add_tensor(reply, 1, key, tensor, as_content);
    add_spec(reply, 2, endpoint);
  });
}

std::string classification_result(const Classification& classification) {
  const Tensor& classes = classification.classes;
  const Tensor& scores = classification.scores;
  const Shape& shape = (classes.defined() ? classes : scores).shape();
  return message_of([&](pbf_writer& result) {
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      add_bytes(result, 1, message_of([&](pbf_writer& example) {
                  for (std::int64_t i = row * shape[1]; i < (row + 1) * shape[1]; ++i) {
                    pbf_writer entry(example, 1);
                    if (classes.defined()) add_bytes(entry, 1, classes.data<std::string_view>()[i]);
                    if (scores.defined()) entry.add_float(2, scores.data<float>()[i]);
                  }
                }));
    }
  });
}

std::string regression_result(const Tensor& values) {
  return message_of([&](pbf_writer& result) {
    for (const float value : values.data<float>()) pbf_writer(result, 1).add_float(1, value);
  });
}

std::string example_reply(const Endpoint& endpoint, std::string_view result) {
  return message_of([&](pbf_writer& reply) {
    add_bytes(reply, 1, result);
    add_spec(reply, 2, endpoint);
  });
}

void add_inference_result(std::string& reply, const Endpoint& endpoint, Api api,
                          std::string_view result) {
  pbf_writer results(reply);
  pbf_writer inference(results, 1);
  add_spec(inference, 1, endpoint);
  add_bytes(inference, api == Api::kClassify ? 2 : 3, result);
}

std::string metadata_reply(const Servable& servable) {
  return message_of([&](pbf_writer& reply) {
    add_spec(reply, 1, servable, "");
    pbf_writer entry(reply, 2);
    add_bytes(entry, 1, "signature_def");
    pbf_writer any(entry, 2);
    add_bytes(any, 1, "type.googleapis.com/tensorflow.serving.SignatureDefMap");
    pbf_writer map(any, 2);
    for (const Signature& signature : servable.signatures()) add_signature(map, signature);
  });
}

std::string status_reply(const std::vector<VersionStatus>& versions) {
  return message_of([&](pbf_writer& reply) {
    for (const VersionStatus& version : versions) {
      pbf_writer entry(reply, 1);
      entry.add_int64(1, version.version);
      entry.add_enum(2, static_cast<int>(version.state));
      pbf_writer status(entry, 3);
      status.add_enum(1, static_cast<int>(version.status.code));
      add_bytes(status, 2, error_text(version.status.message));
    }
  });
}

std::string reloaded_reply() {
  return message_of([](pbf_writer& reply) { add_bytes(reply, 1, ""); });
}

std::string serving_reply() {
  return message_of([](pbf_writer& reply) { reply.add_enum(1, 1); });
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
