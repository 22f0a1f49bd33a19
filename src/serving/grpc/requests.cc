#include "serving/grpc/requests.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/tensor_proto.h"
#include "core/check.h"
#include "records/inputs.h"
#include "serving/grpc/messages.h"
#include "serving/signatures.h"

namespace fuseline::serving {
namespace {

// These have the same numbers in every request that has them.
constexpr std::uint32_t kModelSpec = tfs::PredictRequest::kModelSpecFieldNumber;
constexpr std::uint32_t kExampleInput = tfs::ClassificationRequest::kInputFieldNumber;

constexpr std::size_t kMostInputs = 1 << 16;  // Each takes far more memory than its few bytes.

// The wire reader's own messages are about damaged files.
template <typename Read>
auto reading(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDataLoss) throw;
    refuse(Code::kInvalidArgument, "malformed request: {}", error.what());
  }
}

// Its parts are read in turn and not joined, so that its views point into the request.
void merge_spec(std::string_view part, ModelSpec& spec) {
  using Spec = tfs::ModelSpec;
  for (const WireField& field : WireFields(part)) {
    if (field.is_varint) continue;  // To protobuf, a field of the wrong type is an unknown one.
    if (field.number == Spec::kNameFieldNumber) spec.name = field.bytes;
    if (field.number == Spec::kSignatureNameFieldNumber) spec.signature = field.bytes;
    if (field.number == Spec::kVersionFieldNumber) {
      const WireField value =
          find_field(field.bytes, google::protobuf::Int64Value::kValueFieldNumber);
      spec.version = value.is_varint ? value.integer() : spec.version.value_or(0);
      spec.label.reset();
    }
    if (field.number == Spec::kVersionLabelFieldNumber) {
      spec.label = field.bytes;
      spec.version.reset();
    }
  }
}

// It may be missing: a warm-up record needs none, and the manager refuses an empty name.
ModelSpec read_spec(std::string_view request) {
  ModelSpec spec;
  for (const WireField& field : WireFields(request)) {
    if (field.number == kModelSpec) merge_spec(field.bytes, spec);
  }
  return spec;
}

// Counts what a request will take once its tensors are expanded to their shapes, before they are.
class Budget {
 public:
  explicit Budget(std::int64_t most_bytes) : most_(most_bytes), left_(most_bytes) {}

  void spend(std::int64_t count, std::size_t bytes_each) {
    if (count > 0 && bytes_each > left_ / count) {
      refuse(Code::kResourceExhausted, "a request's tensors exceed {} bytes at their full shapes",
             most_);
    }
    left_ -= count * static_cast<std::int64_t>(bytes_each);
  }

 private:
  std::int64_t most_;
  std::int64_t left_;
};

Tensor read_input(std::string_view message, Budget& budget) {
  std::int64_t code = 0;
  std::int64_t strings = 0;
  std::string_view last_string;
  for (const WireField& field : WireFields(message)) {
    if (field.number == tensorflow::TensorProto::kDtypeFieldNumber) code = field.integer();
    if (field.number == tensorflow::TensorProto::kStringValFieldNumber) {
      ++strings;
      last_string = field.bytes;
    }
  }
  FL_CHECK(code != 0, "expected a dtype, but found none");
  const DType dtype = find_dtype(code);
  FL_CHECK(size_of(dtype) != 0 && !is_complex(dtype),
           "expected real numbers, bools or strings, but found the dtype {}", code);
  const std::int64_t count = stored_shape(message).element_count();
  budget.spend(count, size_of(dtype));
  budget.spend(std::max<std::int64_t>(count - strings, 0), last_string.size());
  return read_tensor(message);
}

ExampleTask read_task(std::string_view task) {
  const std::string_view method = field_bytes(task, tfs::InferenceTask::kMethodNameFieldNumber);
  for (const Api api : {Api::kClassify, Api::kRegress}) {
    if (method == method_name(api)) return {read_spec(task), api};
  }
  refuse(Code::kUnimplemented, "expected the method name {} or {}, but found '{}'",
         method_name(Api::kClassify), method_name(Api::kRegress), method);
}

std::vector<ExampleTask> read_tasks(std::string_view message) {
  std::vector<ExampleTask> tasks;
  std::set<std::string_view> signatures;
  for (const std::string_view bytes :
       repeated_bytes(message, tfs::MultiInferenceRequest::kTasksFieldNumber)) {
    const ModelSpec& spec = tasks.emplace_back(read_task(bytes)).spec;
    FL_CHECK(spec.name == tasks[0].spec.name, "expected tasks for one model, but found {} and {}",
             tasks[0].spec.name, spec.name);
    const std::string_view signature = signature_or_default(spec.signature);
    FL_CHECK(signatures.insert(signature).second, "signature '{}' has two tasks", signature);
  }
  FL_CHECK(!tasks.empty(), "expected at least one task, but found none");
  return tasks;
}

}  // namespace

PredictRequest read_predict_request(std::string_view message) {
  constexpr std::uint32_t kInputs = tfs::PredictRequest::kInputsFieldNumber;
  constexpr std::uint32_t kOutputFilter = tfs::PredictRequest::kOutputFilterFieldNumber;
  return reading([&] {
    PredictRequest request{.spec = read_spec(message)};
    for (const WireField& field : WireFields(message)) {
      if (field.is_varint) continue;
      if (field.number == kInputs) request.inputs.push_back(field.bytes);
      if (field.number == kOutputFilter) request.output_filter.emplace_back(field.bytes);
    }
    return request;
  });
}

TensorMap read_inputs(const PredictRequest& request, std::int64_t most_bytes) {
  Budget budget(most_bytes);
  TensorMap inputs;
  // Of two entries with one key, only the later counts.
  for (const std::string_view entry : std::views::reverse(request.inputs)) {
    std::string_view key;
    try {
      key = field_bytes(entry, MapEntry::kKey);
      if (inputs.contains(key)) continue;
      FL_CHECK(inputs.size() < kMostInputs, "a request may have {} inputs", kMostInputs);
      inputs.emplace(key, read_input(Submessage(entry, {MapEntry::kValue}).bytes(), budget));
    } catch (const Error& error) {
      const bool lacks_room = error.code() == ErrorCode::kResourceExhausted;
      refuse(lacks_room ? Code::kResourceExhausted : Code::kInvalidArgument, "input '{}': {}", key,
             error.what());
    }
  }
  return inputs;
}

TensorMap take_context(const Model& model, TensorMap& inputs) {
  constexpr std::string_view kPrefix = "context/";
  TensorMap context;
  auto entry = inputs.lower_bound(kPrefix);
  while (entry != inputs.end() && entry->first.starts_with(kPrefix)) {
    if (records::find_input(model.inputs(), entry->first) != nullptr) {
      ++entry;
      continue;
    }
    context.emplace(entry->first.substr(kPrefix.size()), std::move(entry->second));
    entry = inputs.erase(entry);
  }
  return context;
}

ExampleRequest read_example_request(std::string_view message, Api api) {
  return reading([&] {
    return ExampleRequest{.tasks = api == Api::kMultiInference
                                       ? read_tasks(message)
                                       : std::vector<ExampleTask>{{read_spec(message), api}},
                          .input = Submessage(message, {kExampleInput})};
  });
}

Tensor read_examples(const ExampleRequest& request, std::int64_t most_bytes) {
  using List = tfs::ExampleListWithContext;
  constexpr std::uint32_t kList = tfs::Input::kExampleListFieldNumber;
  constexpr std::uint32_t kListWithContext = tfs::Input::kExampleListWithContextFieldNumber;
  return reading([&] {
    const Submessage list(request.input.bytes(), {kList, kListWithContext});
    const Submessage shared = list.number() == kListWithContext
                                  ? Submessage(list.bytes(), {List::kContextFieldNumber})
                                  : Submessage();
    const std::string_view context = shared.bytes();
    std::vector<std::string_view> examples =
        repeated_bytes(list.bytes(), List::kExamplesFieldNumber);
    Budget(most_bytes).spend(std::ssize(examples), sizeof(std::string_view) + context.size());

    std::string joined;
    if (!context.empty()) {
      joined.reserve(examples.size() * context.size() + list.bytes().size());
      for (std::string_view& example : examples) {
        const std::size_t start = joined.size();
        example = std::string_view(joined.append(context).append(example)).substr(start);
      }
    }
    return Tensor::vector<std::string_view>(examples);
  });
}

ModelSpec read_metadata_request(std::string_view message) {
  return reading([&] {
    const std::vector<std::string_view> wanted =
        repeated_bytes(message, tfs::GetModelMetadataRequest::kMetadataFieldFieldNumber);
    FL_CHECK(!wanted.empty(), "expected the metadata_field signature_def, but found none");
    for (const std::string_view field : wanted) {
      FL_CHECK(field == "signature_def", "expected the metadata_field signature_def, but found {}",
               field);
    }
    return read_spec(message);
  });
}

ModelSpec read_status_request(std::string_view message) {
  return reading([&] { return read_spec(message); });
}

}  // namespace fuseline::serving
