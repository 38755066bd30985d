// Where runs get their arguments. A run's number fixes them.
#pragma once

#include "distributions.hpp"
#include "lanes.hpp"
#include "machine/machine.hpp"

namespace algolearn {

class Inputs {
 public:
  virtual ~Inputs() = default;
  // How many arguments each run gets.
  virtual std::size_t arity() const = 0;
  // The first number past those of its runs.
  virtual std::int64_t end() const { return std::numeric_limits<std::int64_t>::max(); }
  // Starts a run on the machine, with its arguments.
  virtual void start(Machine& machine, std::int64_t run) const = 0;
};

// One list, by Definition 5.2.1: ceil(|N(length_mean, length_std)|) values ceil(N(mean, std)).
// The `others` follow it as further arguments.
class NormalInputs final : public Inputs {
 public:
  NormalInputs(std::uint64_t key, double mean, double std, double length_mean, double length_std,
               std::vector<Distribution> others);
  std::size_t arity() const override { return 1 + others_.size(); }
  void start(Machine& machine, std::int64_t run) const override;

 private:
  std::uint64_t key_;
  RoundedNormal values_{};
  double length_mean_, length_std_;
  std::vector<Distribution> others_;
};

// Each argument from a distribution of its own.
class DeclaredInputs final : public Inputs {
 public:
  DeclaredInputs(std::uint64_t key, std::vector<Distribution> arguments)
      : key_(key), arguments_(std::move(arguments)) {}
  std::size_t arity() const override { return arguments_.size(); }
  void start(Machine& machine, std::int64_t run) const override;

 private:
  std::uint64_t key_;
  std::vector<Distribution> arguments_;
};

// Arguments given outright for the runs from `first` on. Those of run first + i are packed from
// words[starts[i]] on.
class ListedInputs final : public Inputs {
 public:
  ListedInputs(std::size_t arity, std::vector<Word> words, std::vector<std::size_t> starts,
               std::int64_t first)
      : arity_(arity), words_(std::move(words)), starts_(std::move(starts)), first_(first) {}
  std::size_t arity() const override { return arity_; }
  std::int64_t end() const override { return first_ + std::ssize(starts_); }
  void start(Machine& machine, std::int64_t run) const override;

 private:
  std::size_t arity_;
  std::vector<Word> words_;
  std::vector<std::size_t> starts_;
  std::int64_t first_;
};

// Throws std::invalid_argument unless the inputs have an argument for each parameter.
void check_inputs(const Executable& executable, const Inputs& inputs);

}  // namespace algolearn
