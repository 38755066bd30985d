// Making, indexing, slicing and looping over containers.
#include <cmath>
#include <map>

#include "tables.hpp"

namespace algolearn {
namespace {

Value miss(Heap& heap, Fault fault) {
  heap.missed = fault;
  return Value::absent();
}

Value length(Heap& heap, Operands x) {
  return is_container(x[0]) ? Value::small(x[0].object().length) : miss(heap, {Cause::type});
}

Value load_cell(Heap& heap, Operands x) { return look_up(heap, x[0], x[1]); }

// Indexing in a program that has a defaultdict, where a lookup may add the key.
Value load_or_add(Heap& heap, Operands x) {
  const Value found = load_cell(heap, x);
  if (found != Value::absent() || !x[0].is(Type::dict)) return found;
  Value fresh;
  switch (x[0].object().missing) {
    case Missing::fault:
    case Missing::counter:
      return found;
    case Missing::zero:
      fresh = Value::small(0);
      break;
    case Missing::real_zero:
      fresh = Value::real(0);
      break;
    case Missing::truth:
      fresh = Value::boolean(false);
      break;
    case Missing::list:
      fresh = &heap.make(Type::list);
      break;
    case Missing::set:
      fresh = &heap.make(Type::set);
      break;
    case Missing::dict:
      fresh = &heap.make(Type::dict);
      break;
  }
  put_entry(heap, writable(x[0], Type::dict), x[1], fresh);
  return fresh;
}

// The operands are the value, the container and the index, in Python's order of evaluation.
Value store_cell(Heap& heap, Operands x) {
  Object& container = writable(x[1], Type::list, Type::deque, Type::dict);
  if (container.type == Type::dict) {
    put_entry(heap, container, x[2], x[0]);
  } else {
    container.cells[position_in(container, x[2])] = Heap::cell_for(container, x[0]);
  }
  return {};
}

Value delete_cell(Heap& heap, Operands x) {
  Object& container = writable(x[0], Type::list, Type::deque, Type::dict);
  if (container.type == Type::dict) {
    require(remove_entry(heap, container, x[1]) || container.missing == Missing::counter,
            Cause::key);
  } else {
    heap.splice(container, position_in(container, x[1]), 1, 0);
  }
  return {};
}

// `count` positions, from `first` on, `step` apart.
struct Progression {
  Word first, step, count;
  Word operator[](Word i) const {
    return static_cast<Word>(first + static_cast<std::uint64_t>(i) * step);
  }
};

Progression progression(Word start, Word stop, Word step) {
  require(step != 0, Cause::zero_step);
  __extension__ const __int128 span = static_cast<__int128>(stop) - start;
  if (span == 0 || (span < 0) != (step < 0)) return {start, step, 0};
  // Dividing so wide a number is slow.
  const auto count = step == 1 ? span : (span + (step < 0 ? 1 : -1)) / step + 1;
  require(count == static_cast<Word>(count), Cause::overflow);
  return {start, step, static_cast<Word>(count)};
}

// The bounds are a start, a stop and a step, each of which may be None.
Progression slice_of(const Object& sequence, Operands bounds) {
  const Word step = bounds[2].is(Type::none) ? 1 : as_whole(bounds[2]);
  const Word lowest = step < 0 ? -1 : 0, highest = lowest + sequence.length;
  const auto bound = [&](Value given, Word otherwise) {
    if (given.is(Type::none)) return otherwise;
    const Word index = as_whole(given);
    return std::clamp(index < 0 ? index + sequence.length : index, lowest, highest);
  };
  return progression(bound(bounds[0], step < 0 ? highest : lowest),
                     bound(bounds[1], step < 0 ? lowest : highest), step);
}

Value load_slice(Heap& heap, Operands x) {
  const Object& source = readable(x[0], Type::list, Type::tuple, Type::string);
  const Progression slice = slice_of(source, x.subspan(1));
  Object& result = heap.make(source.type, slice.count, source.type == Type::string);
  if (slice.step == 1) {
    heap.copy_cells(source, slice.first, slice.count, result.cells);
  } else {
    for (Word i = 0; i < slice.count; ++i) heap.copy_cells(source, slice[i], 1, result.cells + i);
  }
  return &result;
}

Value store_slice(Heap& heap, Operands x) {
  Object& list = writable(x[1], Type::list);
  const Progression slice = slice_of(list, x.subspan(2));
  const std::vector<Value> values = items_of(heap, x[0]);
  if (slice.step == 1) {
    replace_cells(heap, list, slice.first, slice.count, values);
    return {};
  }
  require(slice.count == std::ssize(values), Cause::value);
  for (Word i = 0; i < slice.count; ++i) list.cells[slice[i]] = Heap::cell_for(list, values[i]);
  return {};
}

Value delete_slice(Heap& heap, Operands x) {
  Object& list = writable(x[0], Type::list);
  const Progression slice = slice_of(list, x.subspan(1));
  if (slice.step == 1) {
    heap.splice(list, slice.first, slice.count, 0);
    return {};
  }
  std::vector<Value> kept = items_of(heap, x[0]);
  for (Word i = 0; i < slice.count; ++i) kept[slice[i]] = Value::absent();
  std::erase(kept, Value::absent());
  replace_cells(heap, list, 0, list.length, kept);
  return {};
}

Value is_member(Heap& heap, Operands x) {
  require(is_container(x[1]), Cause::type);
  const Object& container = x[1].object();
  if (is_table(x[1])) return Value::boolean(find_entry(heap, container, x[0]) != nullptr);
  if (container.type == Type::string) {
    return Value::boolean(find_text(heap, container, readable(x[0], Type::string), 0) >= 0);
  }
  return Value::boolean(find_cell(heap, container, x[0], 0, container.length) >= 0);
}

Value allocate(Heap& heap, Operands x) {
  Object& list = heap.make(Type::list, std::max<Word>(as_whole(x[1]), 0));
  std::fill_n(list.cells, list.length, x[0].bits());
  return &list;
}

Value list_range(Heap& heap, Operands x) {
  const Progression range = progression(as_whole(x[0]), as_whole(x[1]), as_whole(x[2]));
  Object& list = heap.make(Type::list, range.count);
  for (Word i = 0; i < range.count; ++i) list.cells[i] = heap.integer(range[i]).bits();
  return &list;
}

template <Type type>
Value from_operands(Heap& heap, Operands x) {
  return &heap.make(type, x);
}

template <Type type>
Value from_items(Heap& heap, Operands x) {
  if (type >= Type::dict) {
    Object& table = heap.make(type);
    if (!x.empty()) update_table(heap, table, x[0]);
    return &table;
  }
  return x.empty() ? &heap.make(type) : &heap.make(type, items_of(heap, x[0]));
}

// CPython builds some displays through a frozenset, whose order it then keeps.
Value set_display(Heap& heap, Operands x) {
  const Value set = from_items<Type::set>(heap, x);
  set.object().only_added = set.object().length < 2;
  return set;
}

Value default_dict(Heap& heap, Operands x) {
  const Word missing = as_whole(x[0]);
  require(missing >= Word(Missing::zero) && missing <= Word(Missing::dict), Cause::value);
  Object& table = heap.make(Type::dict);
  table.missing = static_cast<Missing>(missing);
  return &table;
}

Value counter(Heap& heap, Operands x) {
  Object& table = heap.make(Type::dict);
  if (!x.empty() && x[0].is(Type::dict)) {
    update_table(heap, table, x[0]);
  } else if (!x.empty()) {
    for (const Value key : items_of(heap, x[0])) {
      const Word* const count = find_entry(heap, table, key);
      put_entry(heap, table, key, Value::small(count ? Value(*count).whole() + 1 : 1));
    }
  }
  table.missing = Missing::counter;
  return &table;
}

// What a loop indexes: a sequence itself, so that the loop sees changes, or a table's keys.
Value iterable(Heap& heap, Operands x) {
  return is_sequence(x[0]) ? x[0] : from_items<Type::list>(heap, x);
}

Value reversible(Heap& heap, Operands x) {
  require(!x[0].is(Type::set), Cause::type);
  return iterable(heap, x);
}

Value version(Heap& heap, Operands x) {
  const bool watched = is_any(x[0], Type::deque, Type::dict, Type::set);
  return heap.integer(watched ? x[0].object().version : 0);
}

Value check_version(Heap& heap, Operands x) {
  require(version(heap, x).whole() == as_whole(x[1]), Cause::changed);
  return {};
}

// The sequence to unpack, if it has from x[1] to x[2] items.
Value unpack(Heap& heap, Operands x) {
  const Value sequence = iterable(heap, x);
  const Word length = sequence.object().length;
  require(as_whole(x[1]) <= length && length <= as_whole(x[2]), Cause::value);
  return sequence;
}

// For zip(*rows): the length of the shortest row, and the cells of all at one position.
Value shortest(Heap& heap, Operands x) {
  const std::vector<Value> rows = items_of(heap, x[0]);
  Word least = rows.empty() ? 0 : kMaxArrayLength;
  for (const Value row : rows) {
    require(!is_any(row, Type::deque, Type::dict, Type::set), Cause::unsupported);
    least = std::min(least, readable(row, Type::list, Type::tuple, Type::string).length);
  }
  return Value::small(least);
}

Value column(Heap& heap, Operands x) {
  std::vector<Value> cells = items_of(heap, x[0]);
  for (Value& cell : cells) {
    const Object& row = readable(cell, Type::list, Type::tuple, Type::string);
    cell = heap.at(row, position_in(row, x[1]));
  }
  return &heap.make(Type::tuple, cells);
}

using Copies = std::map<Word, Value>;

Value deep_copy(Heap& heap, Value value, Copies& copies, int depth) {
  if (!is_container(value) || value.is(Type::string)) return value;
  if (const auto found = copies.find(value.bits()); found != copies.end()) return found->second;
  require(depth < kMaxNesting, Cause::nesting_limit);
  const bool table = is_table(value);
  const Value copy = copies[value.bits()] =
      table ? shallow_copy(heap, value) : &heap.make(value.type(), items_of(heap, value));
  Object& object = copy.object();
  // A table's values stand at the odd places of its storage.
  const auto cells = table ? std::span(object.storage) : std::span(object.cells, object.length);
  for (std::size_t i = table; i < cells.size(); i += 1 + table) {
    cells[i] = deep_copy(heap, Value(cells[i]), copies, depth + 1).bits();
  }
  return copy;
}

// The last operand is Python's minor version, since 3.12 began to carry the rounding errors of
// floats along, and 3.14 those of the integers among them too.
Value sum(Heap& heap, Operands x) {
  require(!x[1].is(Type::string), Cause::type);
  const Word version = as_whole(x[2]);
  std::vector<Value> items = items_of(heap, x[0], Ordered::no);
  if (x[0].is(Type::set) && !(x[1].is_whole() && std::ranges::all_of(items, &Value::is_whole))) {
    items = items_of(heap, x[0]);
  }
  // A truth value as the start keeps CPython from taking that way.
  const bool carries = version >= 12 && !x[1].is_boolean();
  Value total = x[1];
  double lost = 0;
  for (const Value item : items) {
    const Value next = add(heap, total, item);
    if (carries && total.is_real() && (item.is_real() || version >= 14)) {
      const double a = total.real(), b = as_real(item);
      lost += std::abs(a) >= std::abs(b) ? (a - next.real()) + b : (b - next.real()) + a;
    }
    total = next;
  }
  return lost != 0 && std::isfinite(lost) ? Value::real(total.real() + lost) : total;
}

Value product(Heap& heap, Operands x) {
  Value total = Value::small(1);
  for (const Value item : items_of(heap, x[0])) total = multiply(heap, total, item);
  return total;
}

}  // namespace

Value look_up(Heap& heap, Value container, Value key) {
  if (container.is(Type::dict)) {
    const Object& dict = container.object();
    if (const Word* found = find_entry(heap, dict, key)) return Value(*found);
    return dict.missing == Missing::counter ? Value::small(0) : miss(heap, {Cause::key});
  }
  if (!is_sequence(container) || !key.is_whole()) return miss(heap, {Cause::type});
  const Object& sequence = container.object();
  Word index = key.whole();
  if (!resolve_index(index, sequence.length)) {
    return miss(heap, {Cause::index, index, sequence.length});
  }
  return heap.at(sequence, index);
}

std::int64_t position_in(const Object& sequence, Value index) {
  Word position = as_whole(index);
  if (!resolve_index(position, sequence.length)) fail(Cause::index, position, sequence.length);
  return position;
}

std::vector<Function> sequence_functions() {
  return {
      {"length", 1, 1, 'i', pure, length},
      {"load_cell", 2, 2, 'v', pure, load_cell},
      {"load_or_add", 2, 2, 'v', mutates, load_or_add},
      {"store_cell", 3, 3, 'x', mutates, store_cell},
      {"delete_cell", 2, 2, 'x', mutates, delete_cell},
      {"load_slice", 4, 4, 'v', allocates, load_slice},
      {"store_slice", 5, 5, 'x', mutates, store_slice},
      {"delete_slice", 4, 4, 'x', mutates, delete_slice},
      {"is_member", 2, 2, 'b', pure, is_member},

      {"allocate", 2, 2, 'v', allocates, allocate},
      {"list_range", 3, 3, 'v', allocates, list_range},
      {"make_list", 0, kAnyNumber, 'v', allocates, from_operands<Type::list>},
      {"make_tuple", 0, kAnyNumber, 'v', pure, from_operands<Type::tuple>},
      {"set_display", 1, 1, 'v', allocates, set_display},
      {"default_dict", 1, 1, 'v', allocates, default_dict},
      {"list", 0, 1, 'v', allocates, from_items<Type::list>},
      {"tuple", 0, 1, 'v', allocates, from_items<Type::tuple>},
      {"set", 0, 1, 'v', allocates, from_items<Type::set>},
      {"dict", 0, 1, 'v', allocates, from_items<Type::dict>},
      {"collections.deque", 0, 1, 'v', allocates, from_items<Type::deque>},
      {"collections.Counter", 0, 1, 'v', allocates, counter},
      {"copy.copy", 1, 1, 'v', allocates,
       [](Heap& heap, Operands x) { return shallow_copy(heap, x[0]); }},
      {"copy.deepcopy", 1, 1, 'v', allocates,
       [](Heap& heap, Operands x) {
         Copies copies;
         return deep_copy(heap, x[0], copies, 0);
       }},

      {"iterable", 1, 1, 'v', allocates, iterable},
      {"reversible", 1, 1, 'v', allocates, reversible},
      {"version", 1, 1, 'i', pure, version},
      {"check_version", 2, 2, 'x', pure, check_version},
      {"unpack", 3, 3, 'v', allocates, unpack},
      {"shortest", 1, 1, 'i', pure, shortest},
      {"column", 2, 2, 'v', pure, column},

      {"total", 3, 3, 'v', allocates, sum},
      {"math.prod", 1, 1, 'v', allocates, product},
      {"any", 1, 1, 'b', allocates,
       [](Heap& heap, Operands x) {
         return Value::boolean(std::ranges::any_of(items_of(heap, x[0], Ordered::no), is_true));
       }},
      {"all", 1, 1, 'b', allocates,
       [](Heap& heap, Operands x) {
         return Value::boolean(std::ranges::all_of(items_of(heap, x[0], Ordered::no), is_true));
       }},
  };
}

}  // namespace algolearn
