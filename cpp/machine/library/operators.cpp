// Python's operators, and the built-in functions of numbers.
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "tables.hpp"

namespace algolearn {
namespace {

__extension__ using Wide = __int128;
using WholeOperation = Cause (*)(Word, Word, Word&);

Word checked(WholeOperation operation, Word a, Word b) {
  Word result = 0;
  check(operation(a, b, result));
  return result;
}

template <WholeOperation operation>
Value on_wholes(Heap& heap, Value a, Value b) {
  return heap.integer(checked(operation, as_whole(a), as_whole(b)));
}

bool any_real(Value a, Value b) { return a.is_real() || b.is_real(); }

Value concatenate(Heap& heap, Value a, Value b) {
  require(a.type() == b.type(), Cause::type);
  const Object &x = a.object(), &y = b.object();
  Object& result = heap.make(x.type, x.length + y.length, x.type == Type::string);
  heap.copy_cells(y, 0, y.length, heap.copy_cells(x, 0, x.length, result.cells));
  return &result;
}

Value repeat(Heap& heap, Value sequence, Word times) {
  const Object& source = sequence.object();
  const bool text = sequence.is(Type::string);
  const Word length = checked(integers::multiply, source.length, std::max<Word>(times, 0));
  Object& result = heap.make(source.type, length, text);
  for (std::int64_t i = 0; i < length; ++i) {
    if (i >= source.length) {
      result.cells[i] = result.cells[i - source.length];
    } else {
      result.cells[i] = text ? source.cells[i] : heap.at(source, i).bits();
    }
  }
  return &result;
}

Value subtract(Heap& heap, Value a, Value b) {
  if (any_real(a, b)) return Value::real(as_real(a) - as_real(b));
  if (a.is(Type::set)) return combine_sets(heap, SetOperation::first_only, a, b);
  return on_wholes<integers::subtract>(heap, a, b);
}

Value true_divide(Heap&, Value a, Value b) {
  const double x = as_real(a), y = as_real(b);
  require(y != 0, Cause::zero_division);
  if (any_real(a, b) || x == 0 || std::max(std::abs(x), std::abs(y)) < 0x1p53) {
    return Value::real(x / y);
  }
  // Rounding the operands first would round twice. The quotient below has more than 60 bits, and
  // its last says whether anything was left over.
  const Wide top = x < 0 ? -Wide{a.whole()} : a.whole();
  const Wide bottom = y < 0 ? -Wide{b.whole()} : b.whole();
  const int shift = 62 + std::countl_zero(static_cast<std::uint64_t>(top));
  const Wide quotient = (top << shift) / bottom | ((top << shift) % bottom != 0);
  return Value::real(std::copysign(std::ldexp(static_cast<double>(quotient), -shift), x * y));
}

struct Division {
  double quotient, remainder;
};

// The remainder has the sign of the divisor, and the quotient is the whole number that goes with
// it.
Division floor_division(double x, double y) {
  require(y != 0, Cause::zero_division);
  double remainder = std::fmod(x, y), quotient = (x - remainder) / y;
  if (remainder == 0) {
    remainder = std::copysign(0.0, y);
  } else if ((y < 0) != (remainder < 0)) {
    remainder += y;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(0.0, x / y), remainder};
  const double floor = std::floor(quotient);
  return {quotient - floor > 0.5 ? floor + 1 : floor, remainder};
}

Value divide(Heap& heap, Value a, Value b) {
  if (any_real(a, b)) return Value::real(floor_division(as_real(a), as_real(b)).quotient);
  return on_wholes<integers::divide>(heap, a, b);
}

Value modulo(Heap& heap, Value a, Value b) {
  require(!a.is(Type::string), Cause::unsupported);
  if (any_real(a, b)) return Value::real(floor_division(as_real(a), as_real(b)).remainder);
  return on_wholes<integers::modulo>(heap, a, b);
}

Value divmod(Heap& heap, Value a, Value b) {
  const Value pair[] = {divide(heap, a, b), modulo(heap, a, b)};
  return &heap.make(Type::tuple, pair);
}

Value power(Heap& heap, Value a, Value b) {
  if (any_real(a, b) || as_whole(b) < 0) {
    const double x = as_real(a), y = as_real(b), result = std::pow(x, y);
    if (std::isfinite(x) && std::isfinite(y)) {
      require(x != 0 || y >= 0, Cause::zero_division);
      require(!std::isnan(result), Cause::unsupported);  // Python gives a complex number.
      require(std::isfinite(result), Cause::overflow);
    }
    return Value::real(result);
  }
  Word base = as_whole(a), result = 1;
  for (Word exponent = b.whole(); exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = checked(integers::multiply, result, base);
    if (exponent > 1) base = checked(integers::multiply, base, base);
  }
  return heap.integer(result);
}

Wide inverse(Wide number, Wide modulus) {
  Wide rest = modulus, factor = 1, other = 0;
  while (rest != 0) {
    const Wide quotient = number / rest;
    std::swap(number -= quotient * rest, rest);
    std::swap(factor -= quotient * other, other);
  }
  require(number == 1, Cause::value);
  return (factor % modulus + modulus) % modulus;
}

Value pow(Heap& heap, Operands x) {
  if (x.size() == 2 || x[2].is(Type::none)) return power(heap, x[0], x[1]);
  const Wide sign = as_whole(x[2]) < 0 ? -1 : 1, modulus = sign * x[2].whole();
  require(modulus != 0, Cause::value);
  Wide base = (as_whole(x[0]) % modulus + modulus) % modulus, exponent = as_whole(x[1]);
  if (exponent < 0) {
    base = inverse(base, modulus);
    exponent = -exponent;
  }
  Wide result = 1 % modulus;
  for (; exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = result * base % modulus;
    base = base * base % modulus;
  }
  return heap.integer(static_cast<Word>(sign < 0 && result != 0 ? result - modulus : result));
}

template <WholeOperation operation, SetOperation on_sets>
Value bitwise(Heap& heap, Value a, Value b) {
  if (a.is(Type::set)) return combine_sets(heap, on_sets, a, b);
  require(!a.is(Type::dict), Cause::unsupported);
  const Value result = on_wholes<operation>(heap, a, b);
  return a.is_boolean() && b.is_boolean() ? Value::boolean(is_true(result)) : result;
}

template <Cause (*operation)(Word, Word&)>
Value on_whole(Heap& heap, Value a) {
  Word result = 0;
  check(operation(as_whole(a), result));
  return heap.integer(result);
}

Value round(Heap& heap, Operands x) {
  const bool to_whole = x.size() == 1 || x[1].is(Type::none);
  const Word digits = to_whole ? 0 : as_whole(x[1]);
  if (!x[0].is_real()) {
    if (digits >= 0) return heap.integer(as_whole(x[0]));
    require(digits >= -18, Cause::overflow);
    const Word unit = power(heap, Value::small(10), Value::small(-digits)).whole();
    const Word below = checked(integers::divide, as_whole(x[0]), unit);
    const Word twice = 2 * checked(integers::modulo, x[0].whole(), unit);
    const bool up = twice > unit || (twice == unit && below % 2 != 0);
    return heap.integer(checked(integers::multiply, below + up, unit));
  }
  const double number = x[0].real();
  if (to_whole) return whole_from(heap, std::nearbyint(number));
  require(digits >= 0, Cause::unsupported);
  if (!std::isfinite(number) || digits > 323) return x[0];
  // Like Python, this rounds the exact decimal expansion.
  char text[700];
  std::snprintf(text, sizeof text, "%.*f", static_cast<int>(digits), number);
  return Value::real(std::strtod(text, nullptr));
}

// `a op= b` changes a container in place. The second operand is what `a op b` gives.
Value in_place(Heap& heap, Value target, Value result) {
  if (target.is(Type::set)) {
    Object& set = writable(target, Type::set);
    clear_table(set);
    update_table(heap, set, result);
  } else if (is_any(target, Type::list, Type::deque)) {
    Object& list = writable(target, Type::list, Type::deque);
    replace_cells(heap, list, 0, list.length, items_of(heap, result));
  } else {
    return result;
  }
  return target;
}

Value add_in_place(Heap& heap, Value target, Value more) {
  if (!is_any(target, Type::list, Type::deque)) return add(heap, target, more);
  Object& list = writable(target, Type::list, Type::deque);
  replace_cells(heap, list, list.length, 0, items_of(heap, more));
  return target;
}

Value identical(Heap&, Value a, Value b) {
  // Whether two equal numbers, strings or tuples are one object is up to the interpreter.
  const bool has_identity =
      !is_any(a, Type::integer, Type::wide, Type::real, Type::string, Type::tuple);
  require(has_identity || a.type() != b.type(), Cause::unsupported);
  return Value::boolean(a == b);
}

template <Order first, Order second = first>
Value ordered(Heap& heap, Value a, Value b) {
  const Order found = order(heap, a, b);
  return Value::boolean(found == first || found == second);
}

template <Value (*function)(Heap&, Value, Value)>
Value binary(Heap& heap, Operands x) {
  return function(heap, x[0], x[1]);
}

}  // namespace

Value whole_from(Heap& heap, double number) {
  require(!std::isnan(number), Cause::value);
  require(number >= -0x1p63 && number < 0x1p63, Cause::overflow);
  return heap.integer(static_cast<Word>(number));
}

Value add(Heap& heap, Value a, Value b) {
  if (a.is_small() && b.is_small()) return heap.integer(a.whole() + b.whole());
  if (any_real(a, b)) return Value::real(as_real(a) + as_real(b));
  return is_sequence(a) ? concatenate(heap, a, b) : on_wholes<integers::add>(heap, a, b);
}

Value multiply(Heap& heap, Value a, Value b) {
  if (any_real(a, b)) return Value::real(as_real(a) * as_real(b));
  if (is_sequence(a)) return repeat(heap, a, as_whole(b));
  if (is_sequence(b)) return repeat(heap, b, as_whole(a));
  return on_wholes<integers::multiply>(heap, a, b);
}

std::vector<Function> operator_functions() {
  using enum Order;
  using enum SetOperation;
  return {
      {"add", 2, 2, 'v', pure, binary<add>},
      {"subtract", 2, 2, 'v', pure, binary<subtract>},
      {"multiply", 2, 2, 'v', pure, binary<multiply>},
      {"true_divide", 2, 2, 'f', pure, binary<true_divide>},
      {"divide", 2, 2, 'v', pure, binary<divide>},
      {"modulo", 2, 2, 'v', pure, binary<modulo>},
      {"power", 2, 2, 'v', pure, binary<power>},
      {"bit_and", 2, 2, 'v', pure, binary<bitwise<integers::bit_and, both>>},
      {"bit_or", 2, 2, 'v', pure, binary<bitwise<integers::bit_or, either>>},
      {"bit_xor", 2, 2, 'v', pure, binary<bitwise<integers::bit_xor, one_only>>},
      {"shift_left", 2, 2, 'i', pure, binary<on_wholes<integers::shift_left>>},
      {"shift_right", 2, 2, 'i', pure, binary<on_wholes<integers::shift_right>>},
      {"add_in_place", 2, 2, 'v', mutates, binary<add_in_place>},
      {"in_place", 2, 2, 'v', mutates, binary<in_place>},
      {"negate", 1, 1, 'v', pure,
       [](Heap& heap, Operands x) {
         return x[0].is_real() ? Value::real(-x[0].real()) : on_whole<integers::negate>(heap, x[0]);
       }},
      {"positive", 1, 1, 'v', pure,
       [](Heap& heap, Operands x) { return x[0].is_real() ? x[0] : heap.integer(as_whole(x[0])); }},
      {"absolute", 1, 1, 'v', pure,
       [](Heap& heap, Operands x) {
         if (x[0].is_real()) return Value::real(std::abs(x[0].real()));
         return on_whole<integers::absolute>(heap, x[0]);
       }},
      {"invert", 1, 1, 'i', pure,
       [](Heap& heap, Operands x) { return on_whole<integers::invert>(heap, x[0]); }},
      {"divmod", 2, 2, 'v', pure, binary<divmod>},
      {"pow", 2, 3, 'v', pure, pow},
      {"round", 1, 2, 'v', pure, round},
      {"operator.index", 1, 1, 'i', pure,
       [](Heap& heap, Operands x) { return heap.integer(as_whole(x[0])); }},

      {"<", 2, 2, 'b', pure, binary<ordered<less>>},
      {"<=", 2, 2, 'b', pure, binary<ordered<less, equal>>},
      {">", 2, 2, 'b', pure, binary<ordered<greater>>},
      {">=", 2, 2, 'b', pure, binary<ordered<greater, equal>>},
      {"==", 2, 2, 'b', pure,
       [](Heap& heap, Operands x) { return Value::boolean(algolearn::equal(heap, x[0], x[1])); }},
      {"!=", 2, 2, 'b', pure,
       [](Heap& heap, Operands x) { return Value::boolean(!algolearn::equal(heap, x[0], x[1])); }},
      {"identical", 2, 2, 'b', pure, binary<identical>},
      {"bool", 1, 1, 'b', pure, [](Heap&, Operands x) { return Value::boolean(is_true(x[0])); }},
      // The second operand has a bit for each type that counts.
      {"has_type", 2, 2, 'b', pure,
       [](Heap&, Operands x) {
         const Type type = x[0].is(Type::wide) ? Type::integer : x[0].type();
         return Value::boolean(as_whole(x[1]) >> static_cast<int>(type) & 1);
       }},

      // How traces show a value. Anything but a number is 0.
      {"as_integer", 1, 1, 'i', pure,
       [](Heap& heap, Operands x) { return heap.integer(x[0].is_whole() ? x[0].whole() : 0); }},
      {"as_real", 1, 1, 'f', pure,
       [](Heap&, Operands x) { return Value::real(x[0].is_number() ? as_real(x[0]) : 0); }},
  };
}

}  // namespace algolearn
