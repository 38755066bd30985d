#include "heap.hpp"

#include <array>
#include <cstring>
#include <iterator>

namespace algolearn {
namespace {

// The first few objects of a run start with room to grow.
constexpr std::size_t kRoomyObjects = 64;
constexpr std::int64_t kFirstRoom = 128;

[[gnu::noinline]] void release(Object& object) {
  object.storage = Storage();
  object.buckets = std::vector<std::int32_t>();
}

void move_cells(Word* to, const Word* from, std::int64_t count) {
  if (count > 0 && to != from) std::memmove(to, from, count * sizeof(Word));
}

[[gnu::noinline]] bool untag_cells(Object& object) {
  const std::span cells(object.cells, object.length);
  if (object.constant) return false;
  Word common_bits = -1;
  for (const Word cell : cells) common_bits &= cell;
  if (Value(common_bits).is_small()) {
    for (Word& cell : cells) cell = Value(cell).small_whole();
  } else {
    const auto is_integer = [](Word cell) { return Value(cell).is(Type::integer); };
    if (!std::ranges::all_of(cells, is_integer)) return false;
    for (Word& cell : cells) cell = Value(cell).whole();
  }
  return object.raw = true;
}

struct Characters {
  std::array<Word, 128> codes;
  std::array<Object, 128> strings;
  Characters() {
    for (Word code = 0; code < std::ssize(codes); ++code) {
      codes[code] = code;
      strings[code] = {&codes[code], 1, Type::string, true, true};
    }
  }
};
const Characters kAscii;

}  // namespace

void fail(Cause cause, Word value, Word length) { throw Fault{cause, value, length}; }

std::span<const Object> ascii_strings() { return kAscii.strings; }

[[gnu::noinline]] void Heap::release_large_objects() {
  for (std::size_t i = 0; i < used_; ++i) {
    if (objects_[i]->storage.capacity() > kKeptCells) release(*objects_[i]);
  }
}

[[gnu::noinline]] void Heap::add_object() { objects_.push_back(std::make_unique<Object>()); }

void Heap::review_work() {
  if (work >= kMaxWork || interruption) fail(Cause::step_limit, kMaxWork);
  if (poll) poll();
}

void Heap::charge(std::int64_t cells) {
  // Garbage counts until the next collection, which cannot come before this op ends.
  if ((held_ += cells) > 3 * kMaxCells) fail(Cause::memory_limit);
}

Object& Heap::make(Type type, std::int64_t length, bool raw) {
  if (length > kMaxArrayLength) fail(Cause::length_limit, length);
  charge(kOverhead + length);
  spend(length);
  if (used_ == objects_.size()) add_object();
  Object& object = *objects_[used_];
  const bool roomy = used_ < kRoomyObjects && (type == Type::list || type == Type::deque);
  const std::int64_t size = roomy ? length + kFirstRoom : length;
  const std::int64_t allowance = used_ < kRoomyObjects ? kKeptCells : 64;
  if (std::int64_t(object.storage.capacity()) > 4 * size + allowance) release(object);
  // The size of the storage must not depend on earlier runs, or neither would the limits.
  object.storage.resize(size);
  object.buckets.clear();
  ++used_;
  object.cells = object.storage.data();
  object.end_of_room = object.cells + std::min(size, kMaxArrayLength);
  object.length = length;
  object.type = type;
  object.raw = raw;
  object.missing = Missing::fault;
  object.only_added = true;
  object.version = 0;
  return object;
}

Object& Heap::make(Type type, std::span<const Value> cells) {
  Object& object = make(type, std::ssize(cells));
  std::ranges::transform(cells, object.cells, &Value::bits);
  return object;
}

[[gnu::noinline]] Value Heap::large_integer(Word number) {
  Object& box = make(Type::integer, 1, true);
  box.cells[0] = number;
  return &box;
}

Value Heap::character(Word code) {
  if (code < std::ssize(kAscii.strings)) return &kAscii.strings[code];
  Object& string = make(Type::string, 1, true);
  string.cells[0] = code;
  return &string;
}

Word* Heap::copy_cells(const Object& sequence, std::int64_t first, std::int64_t count, Word* to) {
  const Word* const from = sequence.cells + first;
  if (!sequence.raw || sequence.type == Type::string) return std::copy_n(from, count, to);
  return std::transform(from, from + count, to, [&](Word cell) { return integer(cell).bits(); });
}

void Heap::splice(Object& sequence, std::int64_t position, std::int64_t removed,
                  std::int64_t added) {
  const std::int64_t growth = added - removed, length = sequence.length + growth;
  if (length > kMaxArrayLength) fail(Cause::length_limit, length);
  const std::int64_t tail = sequence.length - position - removed;
  const std::int64_t room_before = sequence.cells - sequence.storage.data();
  const std::int64_t room_after = std::ssize(sequence.storage) - room_before - sequence.length;
  // The shorter side moves, so both ends of a queue cost the same.
  const bool at_front = position < tail;
  spend(added + std::min(position, tail));
  if (at_front && growth <= room_before) {
    move_cells(sequence.cells - growth, sequence.cells, position);
    sequence.cells -= growth;
  } else if (!at_front && growth <= room_after) {
    move_cells(sequence.cells + position + added, sequence.cells + position + removed, tail);
  } else {
    const std::int64_t spare = length / 2 + 16;
    const std::int64_t before = at_front ? spare : std::min(room_before, spare);
    const std::int64_t size = before + length + (at_front ? std::min(room_after, spare) : spare);
    charge(std::max<std::int64_t>(size - std::ssize(sequence.storage), 0));
    sequence.storage.resize(std::max<std::size_t>(size, sequence.storage.size()));
    Word* const cells = sequence.storage.data() + before;
    move_cells(cells, sequence.storage.data() + room_before, sequence.length);
    move_cells(cells + position + added, cells + position + removed, tail);
    sequence.cells = cells;
  }
  const std::int64_t room = sequence.storage.data() + sequence.storage.size() - sequence.cells;
  sequence.end_of_room = sequence.cells + std::min(room, kMaxArrayLength);
  sequence.length = length;
  ++sequence.version;
}

bool Heap::make_raw(Value list) {
  return list.is(Type::list) && (list.object().raw || untag_cells(list.object()));
}

void Heap::mark(Value root) {
  const auto visit = [&](Value value) {
    if (!value.is_object() || value.object().constant || value.object().marked) return;
    value.object().marked = true;
    if (!value.object().raw) unscanned_.push_back(&value.object());
  };
  for (visit(root); !unscanned_.empty();) {
    const Object& object = *unscanned_.back();
    unscanned_.pop_back();
    const bool table = object.type == Type::dict || object.type == Type::set;
    const auto cells = table ? std::span<const Word>(object.storage)
                             : std::span<const Word>(object.cells, object.length);
    for (const Word cell : cells) visit(Value(cell));
  }
}

bool Heap::sweep(std::int64_t roots) {
  std::size_t alive = 0;
  held_ = 0;
  for (std::size_t i = 0; i < used_; ++i) {
    Object& object = *objects_[i];
    if (object.marked) {
      object.marked = false;
      held_ += kOverhead + std::ssize(object.storage) + std::ssize(object.buckets) / 2;
      std::swap(objects_[alive++], objects_[i]);
    } else if (object.storage.capacity() > kKeptCells) {
      release(object);
    }
  }
  used_ = alive;
  // Collecting again only after as much has been allocated as was scanned keeps it linear.
  collect_at_ = std::min(2 * held_ + roots + kFirstCollection, held_ + kMaxCells / 2);
  return held_ <= kMaxCells;
}

void Heap::abandon_collection() {
  unscanned_.clear();
  for (std::size_t i = 0; i < used_; ++i) objects_[i]->marked = false;
}

void Heap::freeze() {
  for (std::size_t i = 0; i < used_; ++i) {
    objects_[i]->constant = true;
    objects_[i]->end_of_room = nullptr;
  }
}

}  // namespace algolearn
