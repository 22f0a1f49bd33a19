#include <thread>
#include <vector>

#include "fuseline/session.h"
#include "support/checks.h"

namespace fuseline {
namespace {

Model load_listener() { return Model::load("examples/streaming/model", {.threads = 1}); }

TensorMap piece(std::string_view text) { return {{"text", Tensor::scalar(text)}}; }

std::int64_t position_of(Session& session, const Model& progress) {
  return session.run(progress, {}).at("position").item<std::int64_t>();
}

TEST(Session, IsRequiredForACallThatWrites) {
  const Model model = load_listener();
  EXPECT_TRUE(model.stateful());
  EXPECT_THROW(model.run(piece("stop")), SessionRequired);
  EXPECT_FALSE(model.with_signature("progress").stateful());
}

TEST(Session, TakesOnlySignaturesOfItsOwnLoad) {
  Session session = load_listener().session();
  EXPECT_TRUE(test::refuses([&] { session.run(load_listener(), piece("a")); }, "another load"));
}

TEST(Session, KeepsNothingOfTheTensorsThatItIsGivenOrGives) {
  const Model model = load_listener();
  Session session = model.session();
  TensorMap state = session.state();
  std::int64_t position = 7;
  state["position"] = Tensor::borrow(DType::kInt64, {}, &position);
  session.set_state(state);
  position = 0;
  session.state().at("position").mutable_data<std::int64_t>()[0] = 1;
  EXPECT_EQ(position_of(session, model.with_signature("progress")), 7);
  EXPECT_EQ(session.state_bytes(), 8);
}

TEST(Session, ForksIntoStreamsThatGoOnSeparately) {
  const Model progress = load_listener().with_signature("progress");
  const Model listen = progress.with_signature("serving_default");
  Session first = listen.session();
  first.run(piece("st"));
  Session second = first.fork();
  EXPECT_EQ(second.run(piece("op")).at("ends").item<std::int64_t>(), 4);
  EXPECT_EQ(position_of(first, progress), 2);
}

TEST(Session, RunsTheCallsOfManyThreadsOneAtATime) {
  constexpr int kThreads = 4;
  constexpr int kCalls = 50;
  const Model model = load_listener();
  const Model progress = model.with_signature("progress");
  Session shared = model.session();
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Session own = model.session();
      for (int i = 1; i <= kCalls; ++i) {
        shared.run(piece("ab"));
        own.run(piece("c"));
        EXPECT_EQ(position_of(own, progress), i);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(position_of(shared, progress), 2 * kThreads * kCalls);
}

}  // namespace
}  // namespace fuseline
