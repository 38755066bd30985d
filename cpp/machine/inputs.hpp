// Where runs get their arguments. A run's number fixes them.
#pragma once

#include "machine.hpp"

namespace algolearn {

class Inputs {
 public:
  virtual ~Inputs() = default;
  // The kinds of the arguments, as in Graph::parameters.
  virtual std::string kinds() const = 0;
  // Resets the machine and gives it the arguments of a run.
  virtual void start(Machine& machine, std::int64_t run) const = 0;
};

// One array, by Definition 5.2.1: ceil(|N(length_mean, length_std)|) values ceil(N(mean, std)).
class NormalInputs final : public Inputs {
 public:
  NormalInputs(std::uint64_t key, double mean, double std, double length_mean, double length_std);
  std::string kinds() const override { return "a"; }
  void start(Machine& machine, std::int64_t run) const override;

 private:
  std::uint64_t key_;
  Value whole_;  // The mean is split so that a large one does not round the noise away.
  double fraction_, std_, length_mean_, length_std_;
};

// Arguments given outright for the runs from `first` on, one run after another. An integer is its
// value, an array is its length and then its cells, and an array that is also the run's k-th
// argument is -1 - k.
class ListedInputs final : public Inputs {
 public:
  ListedInputs(std::string kinds, std::vector<Value> values, std::int64_t first,
               std::int64_t count);
  std::string kinds() const override { return kinds_; }
  void start(Machine& machine, std::int64_t run) const override;

 private:
  std::string kinds_;
  std::vector<Value> values_;
  std::int64_t first_;
  std::vector<std::size_t> starts_;
};

// Throws std::invalid_argument unless the inputs suit the graph's parameters.
void check_inputs(const Executable& executable, const Inputs& inputs);

}  // namespace algolearn
