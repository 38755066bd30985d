#include "workers.hpp"

#include <atomic>
#include <limits>
#include <mutex>
#include <optional>

#include "threads/tasks.hpp"

namespace algolearn {
namespace {

// Short chunks would have the threads fetch each other's rows ahead.
constexpr std::int64_t kMostRunsInChunk = 4096;

// Unwinds a run whose result no longer matters.
struct Abandoned {};

// A machine is dear to make, so each task keeps one, and takes chunks of runs until none are left.
class SharedRuns {
 public:
  SharedRuns(const Batch& batch, Counting counting, const std::function<Job(Machine&)>& make_job)
      : batch_(batch),
        counting_(counting),
        make_job_(make_job),
        threads_(std::max<std::int64_t>(1, std::min<std::int64_t>(batch.threads, batch.count))),
        chunk_(std::clamp<std::int64_t>(batch.count / (threads_ * 64), 1, kMostRunsInChunk)),
        end_(batch.count) {}

  void run() {
    // The calling thread allocates among what all threads read, such as the graph. Its machine's
    // writes would slow the others.
    const Threading threading{
        .threads = threads_,
        .check_interrupt = [&] { batch_.progress(done_.load(std::memory_order_relaxed)); },
        .caller_works = false};
    run_tasks(threading, threads_, std::numeric_limits<double>::infinity(),
              [&](std::int64_t, Checkpoint& checkpoint) { work(checkpoint); });
    if (fault_) throw *fault_;
  }

 private:
  // Keeps the fault of the earliest run. Runs before it go on, since they may fail too.
  void fail(const RunFault& fault) {
    const std::lock_guard lock(mutex_);
    if (fault.run - batch_.first >= end_) return;
    end_ = fault.run - batch_.first;
    fault_ = fault;
  }

  void work(Checkpoint& checkpoint) {
    const auto poll = [&](std::int64_t index) {
      checkpoint();
      if (index >= end_.load(std::memory_order_relaxed)) throw Abandoned{};
    };
    std::optional<Runner> runner;
    try {
      runner.emplace(batch_.executable, batch_.inputs, counting_, batch_.max_steps, batch_.back_end,
                     threads_, [&] { poll(runner->run() - batch_.first); });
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
      fail({fault, runner->run()});
    }
  }

  const Batch& batch_;
  const Counting counting_;
  const std::function<Job(Machine&)>& make_job_;
  const int threads_;
  const std::int64_t chunk_;
  std::atomic<std::int64_t> next_ = 0, done_ = 0;
  std::atomic<std::int64_t> end_;  // Runs from this index on are not wanted.

  std::mutex mutex_;
  std::optional<RunFault> fault_;
};

}  // namespace

void for_each_run(const Batch& batch, Counting counting,
                  const std::function<Job(Machine&)>& make_job) {
  check_inputs(batch.executable, batch.inputs);
  SharedRuns(batch, counting, make_job).run();
}

}  // namespace algolearn
