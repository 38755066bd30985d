#include "tasks.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace algolearn {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kInterruptInterval = std::chrono::milliseconds(20);
constexpr double kOperationsPerThread = 4e6;

class CallerCheckpoint final : public Checkpoint {
 public:
  explicit CallerCheckpoint(const Threading& threading) : threading_(threading) {}

  void operator()() override {
    if (Clock::now() < next_) return;
    threading_.check_interrupt();
    next_ = Clock::now() + kInterruptInterval;
  }

 private:
  const Threading& threading_;
  Clock::time_point next_ = Clock::now() + kInterruptInterval;
};

// What the caller shares with its helpers. On a busy core, a new thread can wait for longer than
// the whole job takes. So the caller waits only for helpers that have begun, and a latecomer, which
// keeps this object alive, touches nothing else.
class ThreadPool final : public Checkpoint {
 public:
  ThreadPool(std::int64_t count, const Task& task) : count_(count), task_(task) {}

  void operator()() override {
    if (stopped_.load(std::memory_order_relaxed)) throw Stopped{};
  }

  void help() {
    std::unique_lock lock(mutex_);
    if (closed_) return;
    ++active_;
    lock.unlock();
    guarded([&] { work(*this); });
    lock.lock();
    --active_;
    idle_.notify_one();
  }

  void lead(Checkpoint& checkpoint, bool works) {
    if (works) guarded([&] { work(checkpoint); });
    std::unique_lock lock(mutex_);
    const auto done = [&] { return active_ == 0 && (stopped_ || next_ >= count_); };
    while (!idle_.wait_for(lock, kInterruptInterval, done)) {
      lock.unlock();
      guarded([&] { checkpoint(); });
      lock.lock();
    }
    closed_ = true;
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  struct Stopped {};

  void work(Checkpoint& checkpoint) {
    for (std::int64_t index; !stopped_ && (index = next_++) < count_;) {
      checkpoint();
      task_(index, checkpoint);
    }
  }

  // The first exception stops everyone, and is the one that the caller gets.
  template <class Action>
  void guarded(const Action& action) {
    try {
      action();
    } catch (...) {
      if (!stopped_.exchange(true)) error_ = std::current_exception();
    }
  }

  const std::int64_t count_;
  const Task& task_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr error_;

  std::mutex mutex_;
  std::condition_variable idle_;
  int active_ = 0;
  bool closed_ = false;
};

}  // namespace

void run_tasks(const Threading& threading, std::int64_t count, double operations,
               const Task& task) {
  const auto pool = std::make_shared<ThreadPool>(count, task);
  const double threads =
      std::min<double>({1.0 * threading.threads, 1.0 * count, operations / kOperationsPerThread});
  const double wanted = threading.caller_works || threads < 2 ? threads - 1 : threads;
  int helpers = 0;
  try {
    for (; helpers + 1 <= wanted; ++helpers) std::thread(&ThreadPool::help, pool).detach();
  } catch (const std::exception&) {
    // The system gives no more threads. Fewer reach the same result.
  }
  CallerCheckpoint checkpoint(threading);
  pool->lead(checkpoint, threading.caller_works || helpers == 0);
}

}  // namespace algolearn
