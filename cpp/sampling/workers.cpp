#include "workers.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

namespace algolearn {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kReportInterval = std::chrono::milliseconds(20);

// Short chunks would have the threads fetch each other's rows ahead.
constexpr std::int64_t kMostRunsInChunk = 4096;

// Unwinds a run whose result no longer matters.
struct Abandoned {};

class ThreadPool {
 public:
  ThreadPool(const Batch& batch, Counting counting, const std::function<Job(Machine&)>& make_job)
      : batch_(batch),
        counting_(counting),
        make_job_(make_job),
        threads_(std::max<std::int64_t>(1, std::min<std::int64_t>(batch.threads, batch.count))),
        end_(batch.count) {}

  void run() {
    chunk_ = std::clamp<std::int64_t>(batch_.count / (threads_ * 64), 1, kMostRunsInChunk);
    std::vector<std::thread> helpers;
    helpers.reserve(threads_);
    try {
      // The calling thread allocates among what all threads read, such as the graph. Its machine's
      // writes would slow the others, so it works only if it is alone.
      while (threads_ > 1 && std::ssize(helpers) < threads_) {
        helpers.emplace_back([this] { help(); });
      }
    } catch (const std::system_error&) {
      // The system gives no more threads. Fewer produce the same rows.
    }
    if (helpers.empty()) work(true);
    wait_for(helpers.size());
    for (std::thread& helper : helpers) helper.join();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  // Keeps the error of the earliest run. Runs before it go on, since they may fail too.
  void fail(std::int64_t index, std::exception_ptr error) {
    const std::lock_guard lock(mutex_);
    if (index >= end_) return;
    end_ = index;
    error_ = std::move(error);
  }

  void report() {
    if (end_ < 0 || Clock::now() < next_report_) return;
    try {
      batch_.progress(done_.load(std::memory_order_relaxed));
    } catch (...) {
      fail(-1, std::current_exception());
    }
    next_report_ = Clock::now() + kReportInterval;
  }

  void work(bool reports) {
    const auto poll = [&](std::int64_t index) {
      if (reports) report();
      if (index >= end_.load(std::memory_order_relaxed)) throw Abandoned{};
    };
    std::optional<Runner> runner;
    try {
      runner.emplace(batch_.executable, batch_.inputs, counting_, batch_.max_steps, batch_.back_end,
                     static_cast<int>(threads_), [&] { poll(runner->run() - batch_.first); });
      const Job job = make_job_(runner->machine());
      for (;;) {
        const std::int64_t begin = next_.fetch_add(chunk_, std::memory_order_relaxed);
        if (begin >= batch_.count) return;
        const std::int64_t end = std::min(begin + chunk_, batch_.count);
        poll(begin);
        runner->perform(job, batch_.first + begin, batch_.first + end,
                        batch_.count - begin + batch_.later);
        done_.fetch_add(end - begin, std::memory_order_relaxed);
      }
    } catch (const Abandoned&) {
    } catch (const Fault& fault) {
      fail(runner->run() - batch_.first, std::make_exception_ptr(RunFault{fault, runner->run()}));
    } catch (...) {
      fail(-1, std::current_exception());
    }
  }

  void help() {
    work(false);
    const std::lock_guard lock(mutex_);
    ++finished_;
    changed_.notify_one();
  }

  void wait_for(std::size_t helpers) {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kReportInterval, [&] { return finished_ == helpers; })) {
      lock.unlock();
      report();
      lock.lock();
    }
  }

  const Batch& batch_;
  const Counting counting_;
  const std::function<Job(Machine&)>& make_job_;
  const std::int64_t threads_;
  std::int64_t chunk_ = 1;
  Clock::time_point next_report_ = Clock::now() + kReportInterval;
  std::atomic<std::int64_t> next_ = 0, done_ = 0;
  std::atomic<std::int64_t> end_;  // Runs from this index on are not wanted.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t finished_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void for_each_run(const Batch& batch, Counting counting,
                  const std::function<Job(Machine&)>& make_job) {
  check_inputs(batch.executable, batch.inputs);
  ThreadPool(batch, counting, make_job).run();
}

}  // namespace algolearn
