// The objects of one run.
//
// An object never moves, so a pointer to it is a handle that every alias shares, however its cells
// grow. Dead objects are found by marking and sweeping, between two ops only, and are kept for
// reuse: after its first few runs, a sampler no longer calls the allocator.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "limits.hpp"
#include "values.hpp"

namespace algolearn {

[[noreturn, gnu::cold]] void fail(Cause cause, Word value = 0, Word length = 0);

// The strings of one ASCII character, by its code. They are constants.
std::span<const Object> ascii_strings();

// Called every few thousand steps. It stops the run by throwing.
using Poll = std::function<void()>;

// A member that cannot go on throws a Fault. `invoke` turns that into a status.
class Heap {
 public:
  // Forgets all objects.
  void clear() {
    if (held_ > std::int64_t{kKeptCells}) release_large_objects();
    used_ = 0;
    held_ = work = 0;
    collect_at_ = kFirstCollection;
  }

  // An object with this many cells, which the caller must fill.
  Object& make(Type type, std::int64_t length = 0, bool raw = false);
  Object& make(Type type, std::span<const Value> cells);
  Value integer(Word number) {
    return Value::fits_small(number) ? Value::small(number) : large_integer(number);
  }
  Value character(Word code);

  // The value of a sequence's cell.
  Value at(const Object& sequence, std::int64_t position) {
    const Word cell = sequence.cells[position];
    if (!sequence.raw) return Value(cell);
    return sequence.type == Type::string ? character(cell) : integer(cell);
  }
  // Writes the values of so many of a sequence's cells, from `first` on, and gives their end. Those
  // of a string stay plain.
  Word* copy_cells(const Object& sequence, std::int64_t first, std::int64_t count, Word* to);
  // What a cell of this list must hold to have the value.
  static Word cell_for(const Object& list, Value value) {
    if (!list.raw) return value.bits();
    if (!value.is(Type::integer)) fail(Cause::type);
    return value.whole();
  }
  // Puts `added` cells, which the caller must fill, in the place of `removed` from `position` on.
  void splice(Object& sequence, std::int64_t position, std::int64_t removed, std::int64_t added);
  void append(Object& list, Word cell) {
    if (list.cells + list.length < list.end_of_room) {
      spend(1);
      ++list.length;
      ++list.version;
    } else {
      splice(list, list.length, 0, 1);
    }
    list.cells[list.length - 1] = cell;
  }
  // Makes a list's cells plain integers for good. False if it is no list of integers.
  bool make_raw(Value list);

  // Counts cells that an object has gained.
  void charge(std::int64_t cells);
  // Counts cells that were touched, which is how the library's work becomes steps.
  void spend(std::int64_t cells) {
    const std::int64_t before = std::exchange(work, work + cells);
    if ((before ^ work) >= kWorkBetweenPolls) review_work();
  }

  bool needs_collection() const { return held_ > collect_at_; }
  // A collection marks each root, and then sweeps. False if the live objects are past the limit.
  void mark(Value root);
  bool sweep(std::int64_t roots);
  void abandon_collection();

  // Turns every object into a constant.
  void freeze();

  std::int64_t work = 0;
  Fault missed;  // Why a function gave Value::absent().
  Poll poll;     // One call of the library can take seconds, so its work polls too.
  // No exception can pass through a back end. It waits here until that has left.
  std::exception_ptr interruption;

 private:
  // What an object costs beside its cells, in cells.
  static constexpr std::int64_t kOverhead = 16;
  static constexpr std::int64_t kFirstCollection = 1 << 18;
  // A dead object keeps storage up to this size for its next life.
  static constexpr std::size_t kKeptCells = 1024;
  static constexpr std::int64_t kWorkBetweenPolls = 1 << 20;
  static_assert(kMaxWork % kWorkBetweenPolls == 0);

  [[gnu::cold]] void review_work();
  Value large_integer(Word number);
  void release_large_objects();
  void add_object();

  std::vector<std::unique_ptr<Object>> objects_;  // The first `used_` may be alive.
  std::size_t used_ = 0;
  std::int64_t held_ = 0, collect_at_ = kFirstCollection;
  std::vector<Object*> unscanned_;
};

}  // namespace algolearn
