#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "fuseline/session.h"
#include "serving/servable.h"
#include "serving/sessions/fields.h"

namespace fuseline::serving {

// A session between two requests.
struct ServedSession {
  std::shared_ptr<const Servable> servable;  // It stays loaded, whatever has replaced it.
  std::optional<std::string> label;          // That its first request named.
  Session state;
  std::int64_t numbered_calls = 0;  // That have taken effect.
};

// One request's part in a session. It works on a fork, which takes the session's place only when
// the reply is ready. So a request that fails changes nothing, even after its model has run.
struct SessionCall {
  const SessionFields& fields;
  std::shared_ptr<ServedSession> fork{};
  std::string reply_id{};  // Set once the fork has taken effect.
};

}  // namespace fuseline::serving
