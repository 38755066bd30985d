#include "inputs.hpp"

#include <iterator>

#include "random.hpp"

namespace algolearn {
namespace {

// std::ceil is a library call on the x86-64 baseline.
Value ceiling(double x) {
  const auto truncated = static_cast<Value>(x);
  return truncated + (static_cast<double>(truncated) < x);
}

void check(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

}  // namespace

NormalInputs::NormalInputs(std::uint64_t key, double mean, double std, double length_mean,
                           double length_std)
    : key_(key), std_(std), length_mean_(length_mean), length_std_(length_std) {
  // No draw of the ziggurat is as large as 16.
  const auto fits = [](double centre, double spread) {
    return std::abs(centre) + 16 * std::abs(spread) < 0x1p63;
  };
  check(fits(mean, std) && fits(length_mean, length_std), "the domain exceeds 64-bit integers");
  whole_ = static_cast<Value>(mean);
  fraction_ = mean - static_cast<double>(whole_);
}

void NormalInputs::start(Machine& machine, std::int64_t run) const {
  Random random(key_, static_cast<std::uint64_t>(run));
  machine.reset();
  const Value array =
      machine.new_array(ceiling(std::abs(length_mean_ + length_std_ * random.normal())));
  const Value whole = whole_;
  for (Value& cell : machine.cells(array))
    cell = whole + ceiling(fraction_ + std_ * random.normal());
  machine.pass(array);
}

ListedInputs::ListedInputs(std::string kinds, std::vector<Value> values, std::int64_t first,
                           std::int64_t count)
    : kinds_(std::move(kinds)), values_(std::move(values)), first_(first) {
  std::int64_t position = 0;
  for (std::int64_t run = 0; run < count; ++run) {
    starts_.push_back(position);
    for (std::int64_t k = 0; k < std::ssize(kinds_); ++k) {
      check(position < std::ssize(values_), "the inputs end early");
      const Value value = values_[position++];
      if (kinds_[k] != 'a') continue;
      if (value < 0) {
        check(-1 - value < k && kinds_[-1 - value] == 'a', "an input repeats no earlier array");
      } else {
        check(value <= std::ssize(values_) - position, "the inputs end early");
        position += value;
      }
    }
  }
}

void ListedInputs::start(Machine& machine, std::int64_t run) const {
  const Value* next = values_.data() + starts_.at(run - first_);
  machine.reset();
  for (char kind : kinds_) {
    const Value value = *next++;
    if (kind != 'a') {
      machine.pass(value);
    } else if (value < 0) {
      machine.pass(machine.arguments()[-1 - value]);
    } else {
      const Value array = machine.new_array(value);
      std::copy_n(next, value, machine.cells(array).begin());
      next += value;
      machine.pass(array);
    }
  }
}

void check_inputs(const Executable& executable, const Inputs& inputs) {
  check(inputs.kinds() == executable.graph.parameters, "the inputs do not suit the parameters");
}

}  // namespace algolearn
