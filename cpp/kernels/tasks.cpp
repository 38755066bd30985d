#include "tasks.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <system_error>
#include <vector>

namespace algolearn::kernels {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kInterruptInterval = std::chrono::milliseconds(20);
constexpr double kOperationsPerThread = 4e6;

struct Stopped {};

class HelperCheckpoint final : public Checkpoint {
 public:
  explicit HelperCheckpoint(const std::atomic<bool>& stopped) : stopped_(stopped) {}

  void operator()() override {
    if (stopped_.load(std::memory_order_relaxed)) throw Stopped{};
  }

 private:
  const std::atomic<bool>& stopped_;
};

class CallerCheckpoint final : public Checkpoint {
 public:
  explicit CallerCheckpoint(const Execution& execution) : execution_(execution) {}

  void operator()() override {
    if (Clock::now() < next_) return;
    execution_.check_interrupt();
    next_ = Clock::now() + kInterruptInterval;
  }

 private:
  const Execution& execution_;
  Clock::time_point next_ = Clock::now() + kInterruptInterval;
};

}  // namespace

void run_tasks(const Execution& execution, std::int64_t count, double operations,
               const Task& task) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> stopped = false;
  const auto work = [&](Checkpoint& checkpoint) {
    for (std::int64_t index; (index = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
      checkpoint();
      task(index, checkpoint);
    }
  };
  const auto help = [&] {
    HelperCheckpoint checkpoint(stopped);
    work(checkpoint);
  };

  const double threads =
      std::min<double>({1.0 * execution.threads, 1.0 * count, operations / kOperationsPerThread});
  std::vector<std::future<void>> helpers;  // Their destructors wait for the threads.
  try {
    try {
      while (helpers.size() + 2 <= threads) helpers.push_back(std::async(std::launch::async, help));
    } catch (const std::system_error&) {
      // The system gives no more threads. Fewer reach the same result.
    }
    CallerCheckpoint checkpoint(execution);
    work(checkpoint);
    for (std::future<void>& helper : helpers) {
      while (helper.wait_for(kInterruptInterval) != std::future_status::ready) checkpoint();
      helper.get();
    }
  } catch (...) {
    stopped = true;
    throw;
  }
}

}  // namespace algolearn::kernels
