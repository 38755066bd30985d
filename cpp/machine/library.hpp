// The library: Python's operators, built-in functions and methods, on values of any type.
//
// Each function gives what Python gives, or a fault. It is also a fault wherever Python's answer
// would rest on something that the machine does not keep, such as the identity of a NaN. The files
// in library/ each list their functions once, and the Python package reads the list from here.
#pragma once

#include <new>

#include "heap.hpp"

namespace algolearn {

using Operands = std::span<const Value>;

enum class Effect : std::uint8_t {
  pure,       // It changes nothing, so a property may use it.
  allocates,  // It makes a new container, or takes long, so it must run exactly once.
  mutates,
};

struct Function {
  // A method's name starts with a dot, and its first operand is the receiver.
  std::string_view name;
  int least, most;  // How many operands it takes.
  // What it gives: an integer (i), a truth value (b), a float (f), a string (s), None (n),
  // something that depends on its operands (v), or nothing at all (x).
  char result;
  Effect effect;
  // Throws a Fault. A lookup, which features miss all the time, gives Value::absent() instead.
  Value (*run)(Heap&, Operands);
};

const std::vector<Function>& library();
// The position in the library of the function with this name.
std::size_t function_number(std::string_view name);

// Calls the function, and returns its status. Any other than Cause::none is also in `fault`.
[[gnu::always_inline]] inline Cause invoke(const Function& function, Heap& heap, Operands operands,
                                           Value& result, Fault& fault) noexcept {
  try {
    result = function.run(heap, operands);
    if (result != Value::absent()) return Cause::none;
    fault = heap.missed;
  } catch (const Fault& thrown) {
    fault = thrown;
  } catch (const std::bad_alloc&) {
    fault = {Cause::memory_limit};
  } catch (...) {
    // The poll has thrown. Any cause will do, since the machine looks for this first.
    heap.interruption = std::current_exception();
    fault = {Cause::step_limit};
  }
  return fault.cause;
}

}  // namespace algolearn
