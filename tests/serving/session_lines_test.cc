#include <gtest/gtest.h>

#include "serving/sessions/lines.h"

namespace fuseline::serving {
namespace {

class SessionOrder : public ::testing::Test {
 protected:
  // As a front end does, but all on one thread.
  struct Call final : QueuedRequest, std::enable_shared_from_this<Call> {
    Call(SessionLines& lines, RequestQueue& queue) : lines(lines), queue(queue) {}

    bool has_left() override { return is_abandoned; }
    void resume() override { is_running = queue.enter(shared_from_this()); }
    void drop(const Status& why) override {
      dropped = why.code;
      lines.leave(*this);
    }
    void finish() {
      is_running = false;
      queue.pass_on(*this, /*was_in_time=*/true);
      lines.leave(*this);
    }

    SessionLines& lines;
    RequestQueue& queue;
    bool is_abandoned = false;
    bool is_running = false;
    std::optional<Code> dropped;
  };

  // Its header has come, and its body has yet to.
  std::shared_ptr<Call> announce(RequestQueue& queue, std::string_view id) {
    auto call = std::make_shared<Call>(lines, queue);
    call->session.take(SessionFields::kId, id);
    call->received = Clock::now();
    lines.join(*call);
    return call;
  }

  std::shared_ptr<Call> send(RequestQueue& queue, std::string_view id) {
    auto call = announce(queue, id);
    call->resume();
    return call;
  }

  SessionLines lines;
  RequestQueue rest{{.threads = 2, .max_queued_requests = 0, .lines = &lines}};
  RequestQueue grpc{{.threads = 2, .max_queued_requests = 0, .lines = &lines}};
};

TEST_F(SessionOrder, CallsRunOneByOneOverBothProtocolsAndLeaveThreadsToOthers) {
  std::vector<std::shared_ptr<Call>> calls(8);
  for (int i = 0; i < 8; ++i) calls[i] = send(i % 3 == 0 ? rest : grpc, "a");
  EXPECT_TRUE(send(rest, "b")->is_running);
  EXPECT_TRUE(send(grpc, "c")->is_running);
  for (const auto& first : calls) {
    for (const auto& call : calls) EXPECT_EQ(call->is_running, call == first);
    first->finish();
  }
  EXPECT_FALSE(lines.has_requests("a"));
}

TEST_F(SessionOrder, AShortCallDoesNotOvertakeOneThatIsStillArriving) {
  const auto slow = announce(grpc, "a");
  const auto quick = send(grpc, "a");
  EXPECT_FALSE(quick->is_running);
  slow->resume();
  ASSERT_TRUE(slow->is_running);
  slow->finish();
  EXPECT_TRUE(quick->is_running);
}

TEST_F(SessionOrder, ExpiredAndAbandonedCallsGiveUpTheirPlaces) {
  const auto running = send(rest, "a");
  const auto expired = send(rest, "a");
  const auto abandoned = send(rest, "a");
  const auto last = send(rest, "a");
  expired->deadline = expired->received;
  abandoned->is_abandoned = true;
  EXPECT_EQ(rest.sweep(), nullptr);
  EXPECT_EQ(expired->dropped, Code::kDeadlineExceeded);
  EXPECT_EQ(abandoned->dropped, Code::kCancelled);
  EXPECT_FALSE(last->is_running);
  running->finish();
  EXPECT_TRUE(last->is_running);
}

TEST_F(SessionOrder, OnlySoManyWaitInAllLinesTogether) {
  std::vector<std::shared_ptr<Call>> arriving;
  for (int i = 0; i < SessionLines::kMostWaitingInAll; ++i) {
    const std::string id = std::to_string(i);
    arriving.push_back(announce(grpc, id));
    ASSERT_FALSE(send(grpc, id)->dropped);
  }
  EXPECT_EQ(send(rest, "0")->dropped, Code::kUnavailable);
  EXPECT_TRUE(send(rest, "another")->is_running);
}

}  // namespace
}  // namespace fuseline::serving
