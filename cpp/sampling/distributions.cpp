#include "distributions.hpp"

#include <numeric>
#include <string>
#include <unordered_map>

#include "lanes.hpp"
#include "machine/library/protocols.hpp"
#include "machine/packing.hpp"

namespace algolearn::distributions {
namespace {

// The integers from `low` to `low + last`. They are counted without sign, to span all 64 bits.
struct Range {
  Word at(std::uint64_t position) const { return static_cast<Word>(low + position); }
  std::uint64_t low, last;
};

Range draw_range(const Distribution& lows, const Distribution& highs, Draw& draw) {
  const Word low = as_whole(lows(draw)), high = as_whole(highs(draw));
  if (high < low) {
    throw ImpossibleDraw("there is no integer from " + std::to_string(low) + " to " +
                         std::to_string(high));
  }
  const auto first = static_cast<std::uint64_t>(low);
  return {first, static_cast<std::uint64_t>(high) - first};
}

Value make_list(const Distribution& items, Word length, Draw& draw, bool raw = false) {
  Object& list = draw.heap.make(Type::list, length, raw);
  const std::span cells(list.cells, length);
  if (items.fill) {
    items.fill(draw.random, cells, raw);
  } else {
    for (Word& cell : cells) cell = items(draw).bits();
  }
  return &list;
}

Distribution small_integers(Word low, Word high) {
  const auto last = static_cast<std::uint64_t>(high - low);
  return {.make = [=](Draw& draw) { return Value::small(low + draw.random.up_to(last)); },
          .fill =
              [=](Random& random, std::span<Word> cells, bool raw) {
                fill_uniform(random, cells, low, last);
                if (raw) return;
                for (Word& cell : cells) cell = Value::small(cell).bits();
              },
          .fills_integers = true};
}

Cause operate(char symbol, Word a, Word b, Word& result) {
  if (symbol == '+') return integers::add(a, b, result);
  if (symbol == '-') return integers::subtract(a, b, result);
  return symbol == '*' ? integers::multiply(a, b, result) : integers::divide(a, b, result);
}

}  // namespace

Word draw_length(const Distribution& lengths, Draw& draw) {
  const Word length = as_whole(lengths(draw));
  if (length < 0) throw ImpossibleDraw("a size came out as " + std::to_string(length));
  return length;
}

Distribution constant(std::vector<Word> words) {
  // Most constants are bounds and lengths, which are drawn for every cell.
  Heap heap;
  if (const Value value = Unpacker(heap, words.data()).read(); !value.is_object()) {
    return {[value](Draw&) { return value; }, value};
  }
  return {[=](Draw& draw) { return Unpacker(draw.heap, words.data()).read(); }};
}

Distribution shared(std::uint64_t stream, Distribution values) {
  return {[=](Draw& draw) {
    Draw own(draw.heap, draw.key, draw.run, stream);
    return values(own);
  }};
}

Distribution choices(std::vector<Distribution> options) {
  if (options.empty()) throw std::invalid_argument("there is no option");
  return {[=](Draw& draw) { return options[draw.random.up_to(options.size() - 1)](draw); }};
}

Distribution integers(Distribution low, Distribution high) {
  const Value lowest = low.constant.value_or(Value()), highest = high.constant.value_or(Value());
  if (lowest.is_small() && highest.is_small() && lowest.whole() <= highest.whole()) {
    return small_integers(lowest.whole(), highest.whole());
  }
  return {[=](Draw& draw) {
    const Range range = draw_range(low, high, draw);
    return draw.heap.integer(range.at(draw.random.up_to(range.last)));
  }};
}

Distribution arithmetic(char symbol, Distribution left, Distribution right) {
  return {[=](Draw& draw) {
    const Word a = as_whole(left(draw)), b = as_whole(right(draw));
    Word result = 0;
    check(operate(symbol, a, b, result));
    return draw.heap.integer(result);
  }};
}

Distribution floats(double low, double high) {
  const auto one = [=](Random& random) {
    return Value::real(std::lerp(low, high, random.uniform()));
  };
  return {.make = [=](Draw& draw) { return one(draw.random); },
          .fill =
              [=](Random& random, std::span<Word> cells, bool) {
                Random own = random;
                for (Word& cell : cells) cell = one(own).bits();
                random = own;
              }};
}

Distribution quotients(Distribution numerators, double denominator) {
  return {[=](Draw& draw) { return Value::real(as_real(numerators(draw)) / denominator); }};
}

Distribution lists(Distribution items, Distribution length) {
  const auto maker = [&](bool raw) {
    return [=](Draw& draw) { return make_list(items, draw_length(length, draw), draw, raw); };
  };
  Distribution lists{maker(false)};
  if (items.fills_integers) lists.make_raw = maker(true);
  return lists;
}

// The first steps of a Fisher-Yates shuffle of the range, of which only the moved part is stored.
Distribution distinct_integers(Distribution low, Distribution high, Distribution length) {
  return {[=](Draw& draw) -> Value {
    const Range range = draw_range(low, high, draw);
    const std::uint64_t count = draw_length(length, draw);
    if (count > 0 && count - 1 > range.last) {
      throw ImpossibleDraw("there are no " + std::to_string(count) + " distinct integers from " +
                           std::to_string(range.at(0)) + " to " +
                           std::to_string(range.at(range.last)));
    }
    Object& list = draw.heap.make(Type::list, static_cast<Word>(count));
    // A short range is cheaper to store whole.
    const bool is_short = range.last < 16 * count && range.last < kMaxArrayLength;
    std::vector<std::uint64_t> whole(is_short ? range.last + 1 : 0);
    std::iota(whole.begin(), whole.end(), 0);
    std::unordered_map<std::uint64_t, std::uint64_t> moved;
    const auto at = [&](std::uint64_t i) -> std::uint64_t& {
      return is_short ? whole[i] : moved.try_emplace(i, i).first->second;
    };
    for (std::uint64_t i = 0; i < count; ++i) {
      std::swap(at(i), at(i + draw.random.up_to(range.last - i)));
      list.cells[i] = draw.heap.integer(range.at(at(i))).bits();
    }
    return &list;
  }};
}

Distribution sorted(Distribution lists) {
  return {[=](Draw& draw) -> Value {
    Object& list = writable(lists(draw), Type::list);
    const std::span cells(list.cells, list.length);
    if (sort_small(draw.heap, cells)) return &list;
    std::ranges::stable_sort(cells, [&](Word a, Word b) {
      const Order found = order(draw.heap, Value(a), Value(b));
      require(found != Order::unordered, Cause::nan);
      return found == Order::less;
    });
    return &list;
  }};
}

Distribution matrices(Distribution cells, Distribution rows, Distribution columns) {
  return {[=](Draw& draw) -> Value {
    const Word height = draw_length(rows, draw), width = draw_length(columns, draw);
    Object& matrix = draw.heap.make(Type::list, height);
    for (Word& row : std::span(matrix.cells, height)) row = make_list(cells, width, draw).bits();
    return &matrix;
  }};
}

Distribution tuples(std::vector<Distribution> fields) {
  return {[=](Draw& draw) -> Value {
    Object& tuple = draw.heap.make(Type::tuple, std::ssize(fields));
    for (Word i = 0; i < tuple.length; ++i) tuple.cells[i] = fields[i](draw).bits();
    return &tuple;
  }};
}

Distribution strings(Distribution length, std::vector<Word> alphabet) {
  if (alphabet.empty()) throw std::invalid_argument("the alphabet is empty");
  return {[=](Draw& draw) -> Value {
    Object& text = draw.heap.make(Type::string, draw_length(length, draw), true);
    const std::span codes(text.cells, text.length);
    fill_uniform(draw.random, codes, 0, alphabet.size() - 1);
    for (Word& code : codes) code = alphabet[code];
    return &text;
  }};
}

Distribution slices(Distribution sequences, Distribution length) {
  return {[=](Draw& draw) -> Value {
    const Object& whole = readable(sequences(draw), Type::list, Type::string);
    const Word count = std::min(draw_length(length, draw), whole.length);
    Object& part = draw.heap.make(whole.type, count, whole.raw);
    std::copy_n(whole.cells + draw.random.up_to(whole.length - count), count, part.cells);
    return &part;
  }};
}

Distribution column(Distribution rows, Word index) {
  return {[=](Draw& draw) -> Value {
    Object& list = writable(rows(draw), Type::list);
    for (Word& cell : std::span(list.cells, list.length)) {
      const Object& row = readable(Value(cell), Type::list, Type::tuple);
      if (index < 0 || index >= row.length) {
        throw ImpossibleDraw("a row of length " + std::to_string(row.length) + " has no column " +
                             std::to_string(index));
      }
      cell = draw.heap.at(row, index).bits();
    }
    return &list;
  }};
}

}  // namespace algolearn::distributions
