// Shares numbered tasks among threads.
#pragma once

#include <cstdint>
#include <functional>

namespace algolearn {

struct Threading {
  int threads;
  // Called every 20 ms or so, on the calling thread. What it throws stops the work.
  std::function<void()> check_interrupt;
  // If not, it takes tasks only where it is alone, and else just waits for the others.
  bool caller_works = true;
};

// A long task calls this now and then. It throws if the work has been stopped.
class Checkpoint {
 public:
  virtual void operator()() = 0;

 protected:
  ~Checkpoint() = default;
};

using Task = std::function<void(std::int64_t index, Checkpoint& checkpoint)>;

// Runs tasks 0 to count - 1, in any order. `operations` estimates the arithmetic in all of them:
// a thread is started only if its share outweighs the cost of starting it.
void run_tasks(const Threading& threading, std::int64_t count, double operations, const Task& task);

}  // namespace algolearn
