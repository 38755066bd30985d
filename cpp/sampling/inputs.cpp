#include "inputs.hpp"

#include "machine/packing.hpp"
#include "random.hpp"

namespace algolearn {
namespace {

void check(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

}  // namespace

NormalInputs::NormalInputs(std::uint64_t key, double mean, double std, double length_mean,
                           double length_std, std::vector<Distribution> others)
    : key_(key), length_mean_(length_mean), length_std_(length_std), others_(std::move(others)) {
  // No draw of the ziggurat is as large as 16.
  const auto fits = [](double centre, double spread) {
    return std::abs(centre) + 16 * std::abs(spread) < 0x1p63;
  };
  check(fits(mean, std) && fits(length_mean, length_std), "the domain exceeds 64-bit integers");
  const auto whole = static_cast<Word>(mean);
  values_ = {whole, mean - static_cast<double>(whole), std};
}

[[gnu::flatten]] void NormalInputs::start(Machine& machine, std::int64_t run) const {
  machine.start([&] {
    Random random(key_, static_cast<std::uint64_t>(run));
    const Word length = ceiling(std::abs(length_mean_ + length_std_ * random.normal()));
    const bool raw = machine.takes_raw_list();
    Object& list = machine.heap().make(Type::list, length, raw);
    const std::span cells(list.cells, length);
    values_.fill(random, cells);
    if (!raw) {
      for (Word& cell : cells) cell = machine.heap().integer(cell).bits();
    }
    machine.pass(&list);
    if (others_.empty()) return;
    Draw draw(machine.heap(), key_, static_cast<std::uint64_t>(run));
    for (const Distribution& other : others_) machine.pass(other(draw));
  });
}

[[gnu::flatten]] void DeclaredInputs::start(Machine& machine, std::int64_t run) const {
  machine.start([&] {
    Draw draw(machine.heap(), key_, static_cast<std::uint64_t>(run));
    for (const Distribution& argument : arguments_) {
      const bool raw = argument.make_raw && machine.takes_raw_list();
      machine.pass(raw ? argument.make_raw(draw) : argument(draw));
    }
  });
}

void ListedInputs::start(Machine& machine, std::int64_t run) const {
  machine.start([&] {
    Unpacker unpacker(machine.heap(), words_.data() + starts_.at(run - first_));
    for (std::size_t i = 0; i < arity_; ++i) machine.pass(unpacker.read(machine.takes_raw_list()));
  });
}

void check_inputs(const Executable& executable, const Inputs& inputs) {
  check(inputs.arity() == executable.graph.parameters.size(),
        "the inputs do not suit the parameters");
}

}  // namespace algolearn
