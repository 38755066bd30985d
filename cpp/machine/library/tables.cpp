// An entry is two words of the storage: a key and its value. A removed entry has no key, and stays
// until the buckets are next rebuilt. A bucket holds an entry's position, or -1.
#include "tables.hpp"

#include <cmath>

namespace algolearn {
namespace {

std::uint64_t mix(std::uint64_t hash, Word word) {
  hash = (hash ^ static_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

std::uint64_t hash_of_other(Heap& heap, Value key, int depth);

// Equal keys hash alike, as 1, 1.0 and True must.
inline std::uint64_t hash_of(Heap& heap, Value key, int depth = 0) {
  if (key.is_small()) return mix(0, key.small_whole());
  if (key.is(Type::string) && key.object().length == 1) return mix(1, key.object().cells[0]);
  return hash_of_other(heap, key, depth);
}

[[gnu::noinline]] std::uint64_t hash_of_other(Heap& heap, Value key, int depth) {
  if (key.is_whole() || key.is(Type::wide)) return mix(0, as_whole(key));
  if (key.is_real()) {
    const double number = key.real();
    require(!std::isnan(number), Cause::nan);
    const bool whole = number >= -0x1p63 && number < 0x1p63 && number == std::floor(number);
    return mix(0, whole ? static_cast<Word>(number) : key.bits());
  }
  if (key.is(Type::none)) return 1;
  const Object& sequence = readable(key, Type::string, Type::tuple);
  require(depth < kMaxNesting, Cause::nesting_limit);
  heap.spend(sequence.length);
  std::uint64_t hash = sequence.length;
  for (const Word cell : std::span(sequence.cells, sequence.length)) {
    hash =
        mix(hash, sequence.raw ? cell : static_cast<Word>(hash_of(heap, Value(cell), depth + 1)));
  }
  return hash;
}

// The bucket that holds the key, or else the free one where it belongs.
[[gnu::always_inline]] inline std::size_t bucket_of(Heap& heap, const Object& table, Value key) {
  const std::size_t mask = table.buckets.size() - 1;
  for (std::size_t bucket = hash_of(heap, key) & mask;; bucket = (bucket + 1) & mask) {
    if (table.buckets[bucket] < 0) return bucket;
    const Value held(table.storage[table.buckets[bucket]]);
    if (held == key || (held != Value::absent() && equal(heap, held, key))) return bucket;
    heap.spend(1);
  }
}

[[gnu::noinline]] void rebuild(Heap& heap, Object& table) {
  Storage& entries = table.storage;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    if (Value(entries[i]) == Value::absent()) continue;
    entries[kept++] = entries[i];
    entries[kept++] = entries[i + 1];
  }
  entries.resize(kept);
  const std::size_t buckets = std::bit_ceil(2 * kept + 8);
  heap.charge(static_cast<std::int64_t>(buckets / 4));
  table.buckets.assign(buckets, -1);
  for (std::size_t i = 0; i < kept; i += 2) {
    table.buckets[bucket_of(heap, table, Value(entries[i]))] = static_cast<std::int32_t>(i);
  }
}

std::vector<Value> column_of(Heap& heap, const Object& table, int column) {
  heap.spend(std::ssize(table.storage));
  std::vector<Value> values;
  values.reserve(table.length);
  for (std::size_t i = 0; i < table.storage.size(); i += 2) {
    if (Value(table.storage[i]) != Value::absent()) values.emplace_back(table.storage[i + column]);
  }
  return values;
}

// Puts an integer where CPython's set would: it tries ten neighbouring places, and then jumps.
void place_as_cpython(std::vector<Value>& places, Value member) {
  constexpr Word kModulus = (Word{1} << 61) - 1;
  const Word rest = member.whole() % kModulus;
  std::uint64_t perturbation = rest == -1 ? -2 : rest;
  const std::size_t mask = places.size() - 1;
  for (std::size_t first = perturbation & mask;;) {
    const std::size_t last = first + 9 <= mask ? first + 9 : first;
    for (std::size_t i = first; i <= last; ++i) {
      if (places[i] != Value::absent()) continue;
      places[i] = member;
      return;
    }
    perturbation >>= 5;
    first = (first * 5 + 1 + perturbation) & mask;
  }
}

}  // namespace

const Word* find_entry(Heap& heap, const Object& table, Value key) {
  if (table.buckets.empty()) {
    hash_of(heap, key);  // It may fail.
    return nullptr;
  }
  const std::int32_t entry = table.buckets[bucket_of(heap, table, key)];
  return entry < 0 ? nullptr : &table.storage[entry + 1];
}

void put_entry(Heap& heap, Object& table, Value key, Value value) {
  if (table.storage.size() >= table.buckets.size()) rebuild(heap, table);
  std::int32_t& entry = table.buckets[bucket_of(heap, table, key)];
  if (entry >= 0) {
    table.storage[entry + 1] = value.bits();
    return;
  }
  if (table.length == kMaxArrayLength) fail(Cause::length_limit, table.length + 1);
  heap.charge(2);
  table.storage.resize(table.storage.size() + 2);
  table.storage.end()[-2] = key.bits();
  table.storage.end()[-1] = value.bits();
  entry = static_cast<std::int32_t>(table.storage.size() - 2);
  ++table.length;
  ++table.version;
}

bool remove_entry(Heap& heap, Object& table, Value key) {
  const Word* const found = find_entry(heap, table, key);
  if (found == nullptr) return false;
  const std::size_t position = found - table.storage.data();
  table.storage[position - 1] = table.storage[position] = Value::absent().bits();
  table.only_added = false;
  ++table.version;
  if (8 * --table.length + 64 < std::ssize(table.storage)) rebuild(heap, table);
  return true;
}

void clear_table(Object& table) {
  table.storage.resize(0);
  table.buckets.clear();
  table.length = 0;
  table.only_added = true;
  ++table.version;
}

std::vector<Value> keys_of(Heap& heap, const Object& table) { return column_of(heap, table, 0); }
std::vector<Value> values_of(Heap& heap, const Object& table) { return column_of(heap, table, 1); }

// The order of integers follows from the order in which they were added, so this adds them again.
std::vector<Value> members_in_order(Heap& heap, const Object& set) {
  const std::vector<Value> members = keys_of(heap, set);
  if (members.size() < 2) return members;
  require(set.only_added && std::ranges::all_of(members, &Value::is_whole), Cause::set_order);
  std::vector<Value> places(8, Value::absent());
  std::size_t count = 0;
  for (const Value member : members) {
    place_as_cpython(places, member);
    if (++count * 5 < (places.size() - 1) * 3) continue;
    std::vector<Value> larger(std::bit_ceil(count * (count > 50'000 ? 2 : 4) + 1), Value::absent());
    std::erase(places, Value::absent());
    for (const Value placed : places) place_as_cpython(larger, placed);
    places = std::move(larger);
  }
  std::erase(places, Value::absent());
  return places;
}

Value copy_table(Heap& heap, const Object& table) {
  Object& copy = heap.make(table.type);
  update_table(heap, copy, &table);
  copy.missing = table.missing;
  return &copy;
}

void update_table(Heap& heap, Object& table, Value source) {
  if (table.type == Type::set) {
    for (const Value member : items_of(heap, source, Ordered::no)) put_entry(heap, table, member);
    // CPython makes room for all members of another table at once, which gives another order.
    if (is_table(source)) table.only_added = false;
    return;
  }
  require(table.missing != Missing::counter, Cause::unsupported);
  for (const Value item : items_of(heap, source)) {
    if (source.is(Type::dict)) {
      put_entry(heap, table, item, Value(*find_entry(heap, source.object(), item)));
    } else {
      const std::vector<Value> pair = items_of(heap, item);
      require(pair.size() == 2, Cause::value);
      put_entry(heap, table, pair[0], pair[1]);
    }
  }
}

Value combine_sets(Heap& heap, SetOperation operation, Value a, Value b) {
  using enum SetOperation;
  const Object &first = readable(a, Type::set), &second = readable(b, Type::set);
  Object& result = heap.make(Type::set);
  result.only_added = false;
  for (const Value member : keys_of(heap, first)) {
    const Word* const shared = find_entry(heap, second, member);
    if (operation == both && shared) {
      // Of 1 and 1.0, CPython keeps the one that it meets in the smaller set.
      const Value twin(shared[-1]);
      put_entry(heap, result, second.length <= first.length ? twin : member);
    } else if (operation == either || (operation != both && !shared)) {
      put_entry(heap, result, member);
    }
  }
  if (operation == either || operation == one_only) {
    for (const Value member : keys_of(heap, second)) {
      if (!find_entry(heap, first, member)) put_entry(heap, result, member);
    }
  }
  return &result;
}

}  // namespace algolearn
