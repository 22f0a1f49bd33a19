// A choice of route, and a request's body. Where the route is empty, the rest is a path to GET.
#include <stdexcept>

#include "fuzz/support/fixture.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/target.h"
#include "serving/metrics.h"
#include "serving/models/manager.h"
#include "serving/rest/api.h"
#include "serving/service.h"

namespace fuseline::fuzz {
namespace {

// The server without its sockets.
struct RestServer {
  RestServer() {
    models.configure(serving::single_model("m", kFixtureVersions));
    const auto progress = models.progress(std::chrono::minutes(1));
    if (!progress || !progress->status.ok()) throw std::runtime_error("the model did not load");
  }

  serving::Metrics metrics{true};
  serving::ModelManager models{
      {.loader = {.model = frugal_options(), .warm_up = false}, .poll_interval = {}}, metrics};
  serving::Service service{models, nullptr, metrics, false};
  serving::HttpHandler handler = serving::rest_api(service, {});
};

void answer_request(std::string_view bytes) {
  static constexpr std::string_view kRoutes[] = {"/v1/models/m:predict", "/v1/models/m:classify",
                                                 "/v1/models/m/versions/1:regress", ""};
  static const RestServer kServer;
  const std::string_view route = take_choice(bytes, kRoutes);
  std::vector<char> padded(bytes.size() + serving::kBodyPadding);
  bytes.copy(padded.data(), bytes.size());

  serving::HttpRequest request{.method = "GET", .path = bytes, .received = serving::Clock::now()};
  request.options.deadline = request.received + kCallTimeout;
  if (!route.empty()) {
    request.method = "POST";
    request.path = route;
    request.body = {padded.data(), bytes.size()};
  }
  serving::HttpResponse response;
  kServer.handler(request, response);
  if (response.status == 500) throw Error(ErrorCode::kInternal, response.body);
}

const Target kRestTarget("rest", answer_request);

}  // namespace
}  // namespace fuseline::fuzz
