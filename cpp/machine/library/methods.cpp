// The methods of lists, deques, dicts and sets. Each looks at its receiver's type when it runs.
#include "tables.hpp"

namespace algolearn {
namespace {

Object& growable(Value value) { return writable(value, Type::list, Type::deque); }

// An index as `insert` and `index` read it: one that is out of range means the nearest end.
Word clamped(const Object& sequence, Value index) {
  const Word given = as_whole(index);
  return std::clamp<Word>(given < 0 ? given + sequence.length : given, 0, sequence.length);
}

Value take(Heap& heap, Object& list, Value index) {
  require(list.length > 0, Cause::empty_array);
  const std::int64_t position = position_in(list, index);
  const Value taken = heap.at(list, position);
  heap.splice(list, position, 1, 0);
  return taken;
}

Value append(Heap& heap, Operands x) {
  Object& list = growable(x[0]);
  heap.append(list, Heap::cell_for(list, x[1]));
  return {};
}

Value extend(Heap& heap, Operands x) {
  Object& list = growable(x[0]);
  replace_cells(heap, list, list.length, 0, items_of(heap, x[1]));
  return {};
}

Value insert(Heap& heap, Operands x) {
  Object& list = growable(x[0]);
  replace_cells(heap, list, clamped(list, x[1]), 0, x.subspan(2));
  return {};
}

Value pop(Heap& heap, Operands x) {
  if (x[0].is(Type::dict)) {
    require(x.size() > 1, Cause::type);
    Object& dict = writable(x[0], Type::dict);
    const Word* const found = find_entry(heap, dict, x[1]);
    require(found || x.size() == 3, Cause::key);
    const Value value = found ? Value(*found) : x[2];
    remove_entry(heap, dict, x[1]);
    return value;
  }
  require(x.size() <= (x[0].is(Type::list) ? 2 : 1), Cause::type);
  if (x[0].is(Type::set)) {
    const std::vector<Value> members = items_of(heap, x[0]);
    require(!members.empty(), Cause::empty_array);
    // CPython goes on from where the last pop stopped, even after `clear`.
    require(members.size() == 1, Cause::set_order);
    remove_entry(heap, writable(x[0], Type::set), members[0]);
    return members[0];
  }
  return take(heap, growable(x[0]), x.size() == 2 ? x[1] : Value::small(-1));
}

Value remove(Heap& heap, Operands x) {
  if (x[0].is(Type::set)) {
    require(remove_entry(heap, writable(x[0], Type::set), x[1]), Cause::key);
    return {};
  }
  Object& list = growable(x[0]);
  const std::int64_t position = find_cell(heap, list, x[1], 0, list.length);
  require(position >= 0, Cause::value);
  heap.splice(list, position, 1, 0);
  return {};
}

Value index(Heap& heap, Operands x) {
  require(is_sequence(x[0]), Cause::type);
  const Object& sequence = x[0].object();
  const Word first = x.size() > 2 ? clamped(sequence, x[2]) : 0;
  Word position;
  if (x[0].is(Type::string)) {
    require(x.size() == 2 || (x.size() == 3 && x[2].whole() <= sequence.length),
            Cause::unsupported);
    position = find_text(heap, sequence, readable(x[1], Type::string), first);
  } else {
    const Word last = x.size() > 3 ? clamped(sequence, x[3]) : sequence.length;
    position = find_cell(heap, sequence, x[1], first, last);
  }
  require(position >= 0, Cause::value);
  return Value::small(position);
}

Value count(Heap& heap, Operands x) {
  require(is_sequence(x[0]), Cause::type);
  const Object& sequence = x[0].object();
  const bool text = x[0].is(Type::string);
  const Word stride = text ? std::max<Word>(readable(x[1], Type::string).length, 1) : 1;
  Word found = 0;
  for (Word first = 0;; first += stride, ++found) {
    first = text ? find_text(heap, sequence, x[1].object(), first)
                 : find_cell(heap, sequence, x[1], first, sequence.length);
    if (first < 0) return Value::small(found);
  }
}

Value reverse(Heap& heap, Operands x) {
  Object& list = growable(x[0]);
  heap.spend(list.length);
  std::reverse(list.cells, list.cells + list.length);
  ++list.version;
  return {};
}

Value clear(Heap& heap, Operands x) {
  Object& container = writable(x[0], Type::list, Type::deque, Type::dict, Type::set);
  if (is_table(x[0])) {
    clear_table(container);
  } else {
    heap.splice(container, 0, container.length, 0);
  }
  return {};
}

Value copy(Heap& heap, Operands x) {
  return shallow_copy(heap, &readable(x[0], Type::list, Type::deque, Type::dict, Type::set));
}

Value rotate(Heap& heap, Operands x) {
  Object& deque = writable(x[0], Type::deque);
  const Word steps = x.size() > 1 ? as_whole(x[1]) : 1;
  if (deque.length == 0) return {};
  heap.spend(deque.length);
  Word* const end = deque.cells + deque.length;
  std::rotate(deque.cells, end - (steps % deque.length + deque.length) % deque.length, end);
  ++deque.version;
  return {};
}

Value get(Heap& heap, Operands x) {
  const Word* const found = find_entry(heap, readable(x[0], Type::dict), x[1]);
  if (found) return Value(*found);
  return x.size() == 3 ? x[2] : Value();
}

Value set_default(Heap& heap, Operands x) {
  const Value value = get(heap, x);
  put_entry(heap, writable(x[0], Type::dict), x[1], value);
  return value;
}

Value other_set(Heap& heap, Value items) {
  if (items.is(Type::set)) return items;
  Object& set = heap.make(Type::set);
  update_table(heap, set, items);
  return &set;
}

template <SetOperation operation>
Value combined(Heap& heap, Operands x) {
  const Value other = other_set(heap, x[1]);
  if (operation == SetOperation::both && other != x[1]) {
    // Here CPython keeps the other's member, whichever set is the smaller.
    Object& result = heap.make(Type::set);
    result.only_added = false;
    const Object& own = readable(x[0], Type::set);
    for (const Value member : keys_of(heap, other.object())) {
      if (find_entry(heap, own, member)) put_entry(heap, result, member);
    }
    return &result;
  }
  return combine_sets(heap, operation, x[0], other);
}

template <Order wanted>
Value nested(Heap& heap, Operands x) {
  const Order found = order(heap, &readable(x[0], Type::set), other_set(heap, x[1]));
  return Value::boolean(found == wanted || found == Order::equal);
}

Value is_disjoint(Heap& heap, Operands x) {
  return Value::boolean(!is_true(combined<SetOperation::both>(heap, x)));
}

// A Counter's pairs of a key and its count, in the order of insertion.
Value counted(Heap& heap, Operands x) {
  const Object& counter = readable(x[0], Type::dict);
  require(counter.missing == Missing::counter, Cause::type);
  std::vector<Value> pairs = keys_of(heap, counter);
  for (Value& key : pairs) {
    const Value pair[] = {key, Value(*find_entry(heap, counter, key))};
    key = &heap.make(Type::tuple, pair);
  }
  return &heap.make(Type::list, pairs);
}

}  // namespace

std::vector<Function> method_functions() {
  using enum SetOperation;
  return {
      {".append", 2, 2, 'n', mutates, append},
      {".extend", 2, 2, 'n', mutates, extend},
      {".insert", 3, 3, 'n', mutates, insert},
      {".pop", 1, 3, 'v', mutates, pop},
      {".remove", 2, 2, 'n', mutates, remove},
      {".index", 2, 4, 'i', pure, index},
      {".count", 2, 2, 'i', pure, count},
      {".reverse", 1, 1, 'n', mutates, reverse},
      {".clear", 1, 1, 'n', mutates, clear},
      {".copy", 1, 1, 'v', allocates, copy},

      {".appendleft", 2, 2, 'n', mutates,
       [](Heap& heap, Operands x) {
         replace_cells(heap, writable(x[0], Type::deque), 0, 0, x.subspan(1));
         return Value();
       }},
      {".popleft", 1, 1, 'v', mutates,
       [](Heap& heap, Operands x) {
         return take(heap, writable(x[0], Type::deque), Value::small(0));
       }},
      {".rotate", 1, 2, 'n', mutates, rotate},

      {".get", 2, 3, 'v', pure, get},
      {".setdefault", 2, 3, 'v', mutates, set_default},
      {".update", 2, 2, 'n', mutates,
       [](Heap& heap, Operands x) {
         update_table(heap, writable(x[0], Type::dict, Type::set), x[1]);
         return Value();
       }},
      // The dict itself, for a loop over its keys, values or items.
      {"as_dict", 1, 1, 'v', pure,
       [](Heap&, Operands x) { return Value(&readable(x[0], Type::dict)); }},

      {"counted", 1, 1, 'v', allocates, counted},

      {".add", 2, 2, 'n', mutates,
       [](Heap& heap, Operands x) {
         put_entry(heap, writable(x[0], Type::set), x[1]);
         return Value();
       }},
      {".discard", 2, 2, 'n', mutates,
       [](Heap& heap, Operands x) {
         remove_entry(heap, writable(x[0], Type::set), x[1]);
         return Value();
       }},
      {".union", 2, 2, 'v', allocates, combined<either>},
      {".intersection", 2, 2, 'v', allocates, combined<both>},
      {".difference", 2, 2, 'v', allocates, combined<first_only>},
      {".symmetric_difference", 2, 2, 'v', allocates, combined<one_only>},
      {".issubset", 2, 2, 'b', allocates, nested<Order::less>},
      {".issuperset", 2, 2, 'b', allocates, nested<Order::greater>},
      {".isdisjoint", 2, 2, 'b', allocates, is_disjoint},
  };
}

}  // namespace algolearn
