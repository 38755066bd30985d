// The containers, texts and other values of a log that are no numbers. Equal ones share a number.
#pragma once

#include <span>

#include "hashing.hpp"
#include "operators.hpp"

namespace algolearn::search {

struct Object {
  enum class Kind : std::uint8_t { other, none, text, tuple, list, deque, set, dict };

  Kind kind = Kind::other;
  // Whether its items, or a dict's values, are truth values, and whether floats are among them.
  bool holds_truths = false, holds_reals = false;
  // Of a letter, its code. Of an object of no known kind, what tells it from others.
  Word code = -1;
  // The integer that a text spells.
  Value spelled{};
  // A dict's keys stand here, and its values at the same places in `values`.
  std::vector<Value> items{}, values{};

  bool is_sequence() const { return kind >= Kind::text && kind <= Kind::deque; }
  bool is_container() const { return kind >= Kind::text; }
  // What programs test for being equal to a constant.
  bool is_category() const { return kind >= Kind::none && kind <= Kind::tuple; }
};

class Objects {
 public:
  Objects() : entries_(1) {}

  // A letter is given with no items, and becomes its own.
  Value add(Object object);

  // For a number, or for no value, an object of no known kind.
  const Object& operator[](Value value) const { return entry(value).object; }

  // The length of the longest container.
  Index longest() const { return longest_; }

  // A sequence's item counts from the end only if that is allowed, by `backward`.
  Value cell(Value container, Value key, bool backward) const;
  Value measure(Operator op, Value container) const;
  // `item in container`, and whether Python allows that.
  bool has(Value container, Value item) const;
  bool can_have(Value container, Value item) const {
    const Object& object = (*this)[container];
    if (object.kind == Object::Kind::text) return (*this)[item].kind == Object::Kind::text;
    return object.is_container() && item.exists();
  }

 private:
  struct Entry {
    Object object;
    // Made when first needed: the positions of the items in the order of their keys, and a bit for
    // each item from 0 to 63.
    mutable std::vector<std::int32_t> order{};
    mutable std::uint64_t small = 0;
  };

  const Entry& entry(Value value) const { return entries_[value.is_number() ? 0 : value.rest]; }
  const Entry& indexed(Value container) const;
  static Index position(const Entry& entry, Value item);

  std::vector<Entry> entries_;
  HashTable numbers_;
  Index longest_ = 0;
};

}  // namespace algolearn::search
