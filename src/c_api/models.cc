// Models and their sessions.
#include "c_api/errors.h"
#include "c_api/options.h"
#include "c_api/tensors.h"
#include "fuseline/session.h"

struct fuseline_model {
  explicit fuseline_model(fuseline::Model loaded)
      : model(std::move(loaded)), inputs(model.inputs()), outputs(model.outputs()) {
    for (const fuseline::TensorSpec& input : model.inputs()) {
      if (input.default_value.defined()) defaults.set(input.key.c_str(), input.default_value);
    }
  }

  fuseline::Model model;
  fuseline_tensors inputs;
  fuseline_tensors outputs;
  fuseline_tensors defaults{fuseline::TensorMap()};
};

struct fuseline_session {
  fuseline::Session session;
};

using fuseline::c_api::guarded;
using fuseline::c_api::hand_over;
using fuseline::c_api::options_in;
using fuseline::c_api::required;

fuseline_error* fuseline_model_load(const char* path, const fuseline_load_options* options,
                                    fuseline_model** model) {
  return hand_over(
      model, [&] { return fuseline::Model::load(required(path, "path"), options_in(options)); });
}

fuseline_error* fuseline_model_with_signature(const fuseline_model* model, const char* name,
                                              fuseline_model** other) {
  return hand_over(other, [&] {
    return required(model, "model")->model.with_signature(required(name, "name"));
  });
}

void fuseline_model_free(fuseline_model* model) { delete model; }

fuseline_error* fuseline_model_save(const fuseline_model* model, const char* path) {
  return guarded([&] { required(model, "model")->model.save(required(path, "path")); });
}

const char* fuseline_model_signature(const fuseline_model* model) {
  return model != nullptr ? model->model.signature().name.c_str() : nullptr;
}

size_t fuseline_model_signature_count(const fuseline_model* model) {
  return model != nullptr ? model->model.signatures().size() : 0;
}

const char* fuseline_model_signature_name(const fuseline_model* model, size_t index) {
  if (index >= fuseline_model_signature_count(model)) return nullptr;
  return model->model.signatures()[index].name.c_str();
}

const fuseline_tensors* fuseline_model_inputs(const fuseline_model* model) {
  return model != nullptr ? &model->inputs : nullptr;
}

const fuseline_tensors* fuseline_model_outputs(const fuseline_model* model) {
  return model != nullptr ? &model->outputs : nullptr;
}

const fuseline_tensors* fuseline_model_defaults(const fuseline_model* model) {
  return model != nullptr ? &model->defaults : nullptr;
}

int32_t fuseline_model_is_stateful(const fuseline_model* model) {
  return model != nullptr && model->model.stateful() ? 1 : 0;
}

fuseline_error* fuseline_model_run(const fuseline_model* model, const fuseline_tensors* inputs,
                                   const fuseline_run_options* options,
                                   fuseline_tensors** outputs) {
  return hand_over(outputs, [&] {
    return required(model, "model")
        ->model.run(required(inputs, "inputs")->map, options_in(options));
  });
}

fuseline_error* fuseline_session_new(const fuseline_model* model, fuseline_session** session) {
  return hand_over(session,
                   [&] { return fuseline_session{required(model, "model")->model.session()}; });
}

void fuseline_session_free(fuseline_session* session) { delete session; }

fuseline_error* fuseline_session_run(fuseline_session* session, const fuseline_model* signature,
                                     const fuseline_tensors* inputs,
                                     const fuseline_run_options* options,
                                     fuseline_tensors** outputs) {
  return hand_over(outputs, [&] {
    fuseline::Session& stream = required(session, "session")->session;
    return stream.run(signature != nullptr ? signature->model : stream.model(),
                      required(inputs, "inputs")->map, options_in(options));
  });
}

fuseline_error* fuseline_session_reset(fuseline_session* session) {
  return guarded([&] { required(session, "session")->session.reset(); });
}

fuseline_error* fuseline_session_state(const fuseline_session* session, fuseline_tensors** state) {
  return hand_over(state, [&] { return required(session, "session")->session.state(); });
}

fuseline_error* fuseline_session_set_state(fuseline_session* session,
                                           const fuseline_tensors* state) {
  return guarded(
      [&] { required(session, "session")->session.set_state(required(state, "state")->map); });
}
