// Kernels that are written in C, and the shared libraries that hold them.
#include "c_api/extensions.h"

#include <dlfcn.h>

#include <filesystem>
#include <forward_list>
#include <memory>

#include "base/tensor_proto.h"
#include "c_api/errors.h"
#include "c_api/tensors.h"
#include "fuseline/array.h"

struct fuseline_call {
  struct Attribute {
    explicit Attribute(fuseline::Tensor value) : tensor(std::move(value)), view(tensor) {}

    fuseline::Tensor tensor;
    fuseline_tensor view;
  };

  const fuseline::Attributes& attributes;
  std::vector<fuseline_tensor> inputs{};
  std::forward_list<Attribute> attributes_read{};
  std::vector<fuseline::TensorType>* declared = nullptr;  // Only for a shape function.
  std::span<fuseline::Tensor> outputs{};
  std::vector<fuseline_tensor> output_views{};
};

using fuseline::c_api::guarded;
using fuseline::c_api::hand_over;
using fuseline::c_api::required;

namespace fuseline::c_api {
namespace {

Tensor attribute_tensor(const Value& attribute) {
  if (const auto* tensor = attribute.get_if<Tensor>()) return *tensor;
  const auto* list = attribute.get_if<Value::List>();
  Value::List items = list != nullptr ? *list : Value::List(1, attribute);
  for (Value& item : items) {
    if (const auto* dtype = item.get_if<DType>()) item = saved_dtype(*dtype).code;
  }
  std::optional<DType> dtype;
  if (items.empty() || items[0].is<std::int64_t>()) dtype = DType::kInt64;
  return convert_to_tensor(list != nullptr ? Value(items) : items[0], dtype);
}

Kernel kernel_of(fuseline_kernel_function shape, fuseline_kernel_function compute,
                 const std::shared_ptr<void>& user_data) {
  const auto infer = [=](std::span<const TensorType> inputs, const Attributes& attributes) {
    std::vector<TensorType> declared;
    fuseline_call call{.attributes = attributes, .declared = &declared};
    call.inputs.reserve(inputs.size());
    for (const TensorType& input : inputs) {
      call.inputs.emplace_back(input.dtype, input.shape, input.value);
    }
    throw_if(shape(&call, user_data.get()));
    return declared;
  };
  const auto run = [=](std::span<const Tensor> inputs, const Attributes& attributes,
                       std::span<Tensor> outputs) {
    fuseline_call call{
        .attributes = attributes,
        .inputs = std::vector<fuseline_tensor>(inputs.begin(), inputs.end()),
        .outputs = outputs,
        .output_views = std::vector<fuseline_tensor>(outputs.begin(), outputs.end())};
    throw_if(compute(&call, user_data.get()));
  };
  return {.infer = infer, .compute = run};
}

}  // namespace
}  // namespace fuseline::c_api

fuseline::Extension fuseline::Extension::open(const std::string& path) {
  // With no slash, dlopen() would search the system's folders.
  const std::filesystem::path file = std::filesystem::path(".") / path;
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(file, unreadable)) {
    fail(ErrorCode::kNotFound, "extension {}: there is no such file", path);
  }
  // It stays loaded, as its code may have left threads or handlers behind.
  void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  FL_CHECK(library != nullptr, "extension {}: {}", path, dlerror());
  const auto entry = reinterpret_cast<decltype(&fuseline_extension_main)>(
      dlsym(library, "fuseline_extension_main"));
  FL_CHECK(entry != nullptr, "extension {}: the library does not define fuseline_extension_main",
           path);

  fuseline_extension* made = nullptr;
  fuseline_error* failure = entry(&made);
  const std::unique_ptr<fuseline_extension> owned(made);
  try {
    c_api::throw_if(failure);
  } catch (const Error& error) {
    fail(error.code(), "extension {}: {}", path, error.what());
  }
  FL_CHECK(owned, "extension {}: fuseline_extension_main made no extension", path);
  return owned->extension;
}

size_t fuseline_call_input_count(const fuseline_call* call) {
  return call != nullptr ? call->inputs.size() : 0;
}

const fuseline_tensor* fuseline_call_input(const fuseline_call* call, size_t index) {
  return index < fuseline_call_input_count(call) ? &call->inputs[index] : nullptr;
}

const fuseline_tensor* fuseline_call_attribute(fuseline_call* call, const char* name) {
  if (call == nullptr || name == nullptr) return nullptr;
  const auto found = call->attributes.find(name);
  if (found == call->attributes.end()) return nullptr;
  try {
    return &call->attributes_read.emplace_front(fuseline::c_api::attribute_tensor(found->second))
                .view;
  } catch (const std::exception&) {
    return nullptr;  // An unknown shape, or shapes of several ranks.
  }
}

fuseline_error* fuseline_call_add_output(fuseline_call* call, int32_t dtype, const int64_t* shape,
                                         int32_t rank) {
  return guarded([&] {
    FL_CHECK(required(call, "call")->declared != nullptr, "only a shape function may add outputs");
    fuseline::TensorType output{.dtype = fuseline::c_api::dtype_numbered(dtype)};
    if (rank != -1) {
      const std::span<const std::int64_t> sizes = fuseline::c_api::sizes_at(shape, rank);
      output.shape.emplace(sizes.begin(), sizes.end());
    }
    call->declared->push_back(std::move(output));
  });
}

const fuseline_tensor* fuseline_call_output(const fuseline_call* call, size_t index) {
  return call != nullptr && index < call->outputs.size() ? &call->output_views[index] : nullptr;
}

void* fuseline_call_output_data(fuseline_call* call, size_t index) {
  if (call == nullptr || index >= call->outputs.size()) return nullptr;
  return fuseline::c_api::somewhere(call->outputs[index].mutable_bytes());
}

fuseline_error* fuseline_extension_new(const char* name, fuseline_extension** extension) {
  return hand_over(extension,
                   [&] { return fuseline_extension{fuseline::Extension(required(name, "name"))}; });
}

void fuseline_extension_free(fuseline_extension* extension) { delete extension; }

fuseline_error* fuseline_extension_add_kernel(fuseline_extension* extension, const char* name,
                                              fuseline_kernel_function shape,
                                              fuseline_kernel_function compute,
                                              const int32_t* row_inputs, size_t row_input_count,
                                              void* user_data, void (*release)(void* user_data)) {
  return guarded([&] {
    const std::shared_ptr<void> held(user_data, [release](void* data) {
      if (release != nullptr) release(data);
    });
    fuseline::Kernel kernel =
        fuseline::c_api::kernel_of(required(shape, "shape"), required(compute, "compute"), held);
    if (row_input_count > 0) {
      kernel.row_inputs.assign(required(row_inputs, "row_inputs"), row_inputs + row_input_count);
    }
    required(extension, "extension")
        ->extension.add_kernel(required(name, "name"), std::move(kernel));
  });
}
