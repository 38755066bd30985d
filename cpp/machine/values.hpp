// Python's values, each in one word.
//
// The top 16 bits of a Value tell what it is. All ones mark an integer of 48 bits, which is held
// less 2**47, so that two of them compare as their words do. Zeros mark None,
// a truth value or a pointer to an Object. Every other pattern is a float, whose bits are offset by
// 2**48 to leave those two free. An integer too large for 48 bits is an Object, and one too large
// for 64 has a type of its own, which library/wide.hpp describes.
#pragma once

#include <bit>
#include <vector>

#include "storage.hpp"

// The order is that of the bits in the mask of `isinstance`, and the Python package reads it.
// clang-format off
#define ALGOLEARN_TYPES(X)                                                          \
  X(none, "none") X(boolean, "bool") X(integer, "int") X(real, "float")             \
  X(string, "str") X(list, "list") X(tuple, "tuple") X(deque, "deque") X(dict, "dict") \
  X(set, "set") X(wide, "wide int")
// clang-format on

namespace algolearn {

enum class Type : std::uint8_t {
#define X(name, ...) name,
  ALGOLEARN_TYPES(X)
#undef X
};

// What a dict gives for a key that it lacks.
enum class Missing : std::uint8_t { fault, counter, zero, real_zero, truth, list, set, dict };
// The type that a defaultdict is given for each.
inline constexpr const char* kFactoryNames[] = {"",     "",     "int", "float",
                                                "bool", "list", "set", "dict"};

struct Object {
  // The cells of a sequence, or the one cell of a large integer. They lie within `storage`, which
  // may have room on both sides.
  Word* cells = nullptr;
  std::int64_t length = 0;

  Type type = Type::list;
  bool raw = false;       // Whether the cells are plain integers, and so can hold nothing else.
  bool constant = false;  // A constant is shared by all runs and threads, and never changes.
  bool marked = false;
  Missing missing = Missing::fault;
  // Whether a set was built by adding one member after another, which fixes Python's order.
  bool only_added = true;
  // Counts the changes that Python refuses during a loop over a dict, a set or a deque.
  std::int64_t version = 0;
  Word* end_of_room = nullptr;  // Of a list or a deque: how far its cells can grow in place.

  // A dict or a set keeps its entries here in order of insertion, and finds them through `buckets`.
  Storage storage = {};
  std::vector<std::int32_t> buckets = {};
};

class Value {
 public:
  static constexpr Word kFalse = 2;

  constexpr Value() = default;  // None.
  constexpr explicit Value(Word bits) : bits_(bits) {}
  Value(const Object* object) : bits_(std::bit_cast<Word>(object)) {}

  static constexpr Value boolean(bool truth) { return Value(kFalse + truth); }
  // No value at all: a lookup has missed.
  static constexpr Value absent() { return Value(Word{1}); }
  static constexpr bool fits_small(Word number) { return number >= -kBias && number < kBias; }
  static constexpr Value small(Word number) { return Value(number - kBias); }
  static constexpr Value real(double number) {
    // Only a NaN with a payload has such high bits.
    const auto bits =
        std::min<std::uint64_t>(std::bit_cast<std::uint64_t>(number), 0xfff8'0000'0000'0000);
    return Value(static_cast<Word>(bits + kUnit));
  }

  constexpr Word bits() const { return bits_; }
  constexpr bool operator==(const Value&) const = default;

  constexpr bool is_small() const { return bits_ >> 48 == -1; }
  friend constexpr bool both_small(Value a, Value b) { return Value(a.bits_ & b.bits_).is_small(); }
  constexpr bool is_real() const { return bits_ >> 48 != 0 && !is_small(); }
  constexpr bool is_boolean() const { return bits_ >> 1 == 1; }
  constexpr bool is_object() const { return bits_ >> 48 == 0 && bits_ > kFalse + 1; }
  bool is(Type wanted) const { return type() == wanted; }
  // Whether it is an integer or a truth value, which Python's arithmetic takes alike.
  bool is_whole() const { return is_small() || is_boolean() || is(Type::integer); }
  bool is_number() const { return is_real() || is_whole(); }

  Type type() const {
    if (bits_ >> 48 != 0) return is_small() ? Type::integer : Type::real;
    if (is_object()) return object().type;
    return is_boolean() ? Type::boolean : Type::none;
  }

  // Each of these needs a value of its type.
  Object& object() const { return *std::bit_cast<Object*>(bits_); }
  constexpr Word small_whole() const { return bits_ + kBias; }
  Word whole() const {
    if (is_small()) return small_whole();
    return is_boolean() ? bits_ - kFalse : object().cells[0];
  }
  constexpr double real() const {
    return std::bit_cast<double>(static_cast<std::uint64_t>(bits_) - kUnit);
  }

 private:
  static constexpr Word kUnit = Word{1} << 48, kBias = kUnit / 2;
  Word bits_ = 0;
};

// Turns Python's index, which may count from the end, into a position. False if out of range.
constexpr bool resolve_index(Word& index, std::int64_t length) {
  if (index < -length || index >= length) return false;
  if (index < 0) index += length;
  return true;
}

}  // namespace algolearn
