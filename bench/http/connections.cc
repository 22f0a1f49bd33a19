// What a request costs with our connection code, and with Beast's streams and messages in its
// place. Both answer a fixed text. The CPU time is the whole process's, so it includes the same
// client.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <boost/asio/read_until.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <optional>
#include <thread>
#include <vector>

#include "serving/http/server.h"

namespace fuseline::serving {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;
using Strand = asio::strand<asio::io_context::executor_type>;

constexpr int kConnections = 16;
constexpr std::string_view kAnswer = R"({"predictions": [0.5]})";

// A stream's timeouts need a strand when several threads run its context.
class BeastConnection : public std::enable_shared_from_this<BeastConnection> {
 public:
  explicit BeastConnection(asio::basic_stream_socket<tcp, Strand> socket)
      : stream_(std::move(socket)) {
    stream_.socket().set_option(tcp::no_delay(true));
    buffer_.reserve(32 << 10);  // Or it reads 512 bytes at a time.
    response_.set(http::field::content_type, "application/json");
  }

  void read() {
    stream_.expires_after(HttpOptions().client_timeout);
    http::async_read(stream_, buffer_, parser_.emplace(),
                     beast::bind_front_handler(&BeastConnection::on_read, shared_from_this()));
  }

 private:
  void on_read(beast::error_code failure, std::size_t /*size*/) {
    if (failure) return;
    response_.body() = kAnswer;
    response_.prepare_payload();
    http::async_write(stream_, response_,
                      beast::bind_front_handler(&BeastConnection::on_write, shared_from_this()));
  }

  void on_write(beast::error_code failure, std::size_t /*size*/) {
    if (!failure) read();
  }

  beast::basic_stream<tcp, Strand> stream_;
  beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

tcp::acceptor listen_on_any_port(asio::io_context& io) {
  return {io, tcp::endpoint(asio::ip::address_v4::loopback(), 0)};
}

std::vector<tcp::socket> connect_clients(asio::io_context& io, const tcp::endpoint& server) {
  std::vector<tcp::socket> clients;
  for (int i = 0; i < kConnections; ++i) clients.emplace_back(io).connect(server);
  return clients;
}

void send_requests(benchmark::State& state, std::vector<tcp::socket> clients) {
  const std::string request = fmt::format(
      "POST /v1/models/m:predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
      "Content-Length: {0}\r\n\r\n{1:{0}}",
      state.range(0), "{}");
  std::string reply;
  while (state.KeepRunningBatch(kConnections)) {
    for (tcp::socket& client : clients) asio::write(client, asio::buffer(request));
    for (tcp::socket& client : clients) {
      reply.clear();
      asio::read_until(client, asio::dynamic_buffer(reply), kAnswer);
    }
  }
}

void own_connections(benchmark::State& state) {
  asio::io_context io;
  const tcp::endpoint endpoint = listen_on_any_port(io).local_endpoint();
  const HttpServer server(
      {.port = endpoint.port()},
      [](const HttpRequest&, HttpResponse& response) { response.body = kAnswer; });
  send_requests(state, connect_clients(io, endpoint));
}

void beast_connections(benchmark::State& state) {
  asio::io_context client_io;
  asio::io_context io;
  tcp::acceptor acceptor = listen_on_any_port(io);
  std::vector<tcp::socket> clients = connect_clients(client_io, acceptor.local_endpoint());
  for (int i = 0; i < kConnections; ++i) {
    std::make_shared<BeastConnection>(acceptor.accept(asio::make_strand(io)))->read();
  }
  // They end when the clients have hung up.
  std::vector<std::jthread> threads(HttpOptions().queue.threads + 1);
  for (std::jthread& thread : threads) thread = std::jthread([&] { io.run(); });
  send_requests(state, std::move(clients));
}

void body_sizes(benchmark::internal::Benchmark* runs) {
  runs->Arg(1'000)->Arg(100'000)->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(own_connections)->Apply(body_sizes);
BENCHMARK(beast_connections)->Apply(body_sizes);

}  // namespace
}  // namespace fuseline::serving
