#include "keras/files/isolated.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/check.h"
#include "core/interruption.h"
#include "core/memory_budget.h"

namespace fuseline::keras {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
constexpr std::chrono::milliseconds kFirstPatience{200};
constexpr std::chrono::seconds kLastPatience{30};

[[noreturn]] void refuse_process() {
  fail(ErrorCode::kResourceExhausted, "the process that reads it cannot be started: {}",
       std::generic_category().message(errno));
}

rlim_t address_space_for(const Confinement& confinement) {
  std::uint64_t pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages)) return RLIM_INFINITY;
  return pages * sysconf(_SC_PAGESIZE) + confinement.more_bytes;
}

void lower_limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

// Leaves only `pipe` open, as standard input's number: libraries write to the other two.
void confine(int pipe, std::int64_t cpu_seconds, rlim_t address_space) {
  // A fault ends a process that blocks its signal, and no handler of the parent's runs.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGABRT, SIG_DFL);
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(pipe, STDIN_FILENO);
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  close_range(1, ~0U, 0);
  lower_limit(RLIMIT_NOFILE, 0);
  lower_limit(RLIMIT_CPU, cpu_seconds);
  lower_limit(RLIMIT_AS, address_space);
}

void send_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = write(STDIN_FILENO, bytes.data(), bytes.size());
    if (sent <= 0) return;
    bytes.remove_prefix(sent);
  }
}

class Child {
 public:
  Child(const Confinement& confinement, const std::function<std::string()>& body) {
    const rlim_t address_space = address_space_for(confinement);
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse_process();
    // Not fork(), whose handlers would stop the thread pools of this process and of its libraries.
    id_ = _Fork();
    if (id_ == 0) {
      confine(ends[1], confinement.cpu_seconds, address_space);
      try {
        const std::string reply = body();
        const std::uint64_t size = reply.size();
        send_all({reinterpret_cast<const char*>(&size), sizeof(size)});
        send_all(reply);
      } catch (...) {
        _exit(1);
      }
      _exit(0);
    }
    close(ends[1]);
    pipe_ = ends[0];
    if (id_ > 0) return;
    close(pipe_);
    refuse_process();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(pipe_);
    if (waitpid(id_, nullptr, WNOHANG) != 0) return;
    kill(id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  enum class Outcome : std::uint8_t { kReceived, kEnded, kAsleep };

  // It is asleep once it has neither sent nor computed anything for `patience`.
  Outcome receive(char* room, std::size_t count, std::chrono::milliseconds patience) const {
    std::chrono::milliseconds idle{};
    std::int64_t computed = -1;
    while (count > 0) {
      Interruption::poll_current();
      pollfd readable{.fd = pipe_, .events = POLLIN};
      const int ready = poll(&readable, 1, kPollInterval.count());
      if (ready > 0) {
        const ssize_t got = read(pipe_, room, count);
        if (got <= 0) return Outcome::kEnded;
        room += got;
        count -= got;
      } else if (ready == 0) {
        const std::int64_t before = std::exchange(computed, cpu_nanoseconds());
        idle = computed == before ? idle + kPollInterval : std::chrono::milliseconds();
        if (idle >= patience) return Outcome::kAsleep;
      }
    }
    return Outcome::kReceived;
  }

 private:
  std::int64_t cpu_nanoseconds() const {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(id_, &clock) == 0) clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }

  pid_t id_ = -1;
  int pipe_ = -1;
};

}  // namespace

std::optional<std::string> run_isolated(const Confinement& confinement,
                                        const std::function<std::string()>& body) {
  // A copy that was made while another thread held a lock of the allocator waits for it for good.
  for (std::chrono::milliseconds patience = kFirstPatience; patience < kLastPatience;
       patience += patience / 2) {
    const Child child(confinement, body);
    std::uint64_t size = 0;
    Child::Outcome outcome = child.receive(reinterpret_cast<char*>(&size), sizeof(size), patience);
    if (outcome == Child::Outcome::kReceived) {
      MemoryBudget::expect_room(size);
      std::string reply(size, '\0');
      outcome = child.receive(reply.data(), size, patience);
      if (outcome == Child::Outcome::kReceived) return reply;
    }
    if (outcome == Child::Outcome::kEnded) break;
  }
  return std::nullopt;
}

}  // namespace fuseline::keras
