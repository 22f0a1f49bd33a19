#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "fuseline/error.h"
#include "fuseline/model.h"

namespace fuseline {

// What Model::run() throws for a call that would write state. Its code is kFailedPrecondition.
class SessionRequired : public Error {
 public:
  explicit SessionRequired(const std::string& message)
      : Error(ErrorCode::kFailedPrecondition, message) {}
};

// One stream of calls, with the variables and tables that they write. It starts from the state in
// the model's file, holds only what it has changed, and keeps its model alive. Any thread may use
// it, and its calls run one at a time. See docs/state.md.
class Session {
 public:
  explicit Session(Model model);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  const Model& model() const;

  // As Model::run(). A call that throws leaves the state as it was.
  TensorMap run(const TensorMap& inputs, const RunOptions& options = {});
  // Another signature over the same state. `signature` and model() must come from one load, by way
  // of with_signature().
  TensorMap run(const Model& signature, const TensorMap& inputs, const RunOptions& options = {});

  // Another session, which starts from this one's state. No tensor is copied, and neither sees the
  // other's later writes.
  Session fork() const;

  // Back to the state in the file.
  void reset();

  // Each variable that a signature may write, by name, and each such table as "NAME/keys" and
  // "NAME/values". Later calls do not change these tensors.
  TensorMap state() const;
  // Takes a copy of what state() gave, here or in another load of the model. If a name is missing
  // or unknown, or a dtype or shape does not fit, it throws and changes nothing.
  void set_state(const TensorMap& state);

  // The memory of what this session has changed. It does not wait for a call in progress.
  std::int64_t state_bytes() const;

 private:
  struct Stream;

  std::unique_ptr<Stream> stream_;
};

}  // namespace fuseline
