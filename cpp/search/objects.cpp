#include "objects.hpp"

#include <numeric>

namespace algolearn::search {
namespace {

using Kind = Object::Kind;

std::pair<Hash, Word> key_of(Value value) { return {bits_of(value.near), value.rest}; }
Hash hash_of(Value value) { return mixed(bits_of(value.near) + mixed(value.rest)); }
bool is_small(Value value) { return value.near >= 0 && value.near < 64 && is_whole(value.near); }

Hash hash_of(const Object& object) {
  Hash hash = mixed(object.code) + static_cast<Hash>(object.kind) + 16 * object.holds_truths +
              32 * object.holds_reals;
  for (std::size_t k = 0; k < object.items.size(); ++k) {
    const Hash item = hash_of(object.items[k]);
    if (object.is_sequence()) {
      hash = mixed(hash + item);
    } else {
      hash += object.values.empty() ? item : mixed(3 * item + hash_of(object.values[k]));
    }
  }
  return mixed(hash);
}

}  // namespace

Value Objects::add(Object object) {
  std::int32_t& number = numbers_[hash_of(object)];
  if (number == HashTable::kAbsent) {
    number = static_cast<std::int32_t>(entries_.size());
    if (object.kind == Kind::text && object.code >= 0) object.items = {{kNaN, number}};
    longest_ = std::max<Index>(longest_, std::ssize(object.items));
    entries_.push_back({std::move(object)});
  }
  return {kNaN, number};
}

const Objects::Entry& Objects::indexed(Value container) const {
  const Entry& own = entry(container);
  const std::vector<Value>& items = own.object.items;
  if (own.order.size() < items.size()) {
    own.order.resize(items.size());
    std::iota(own.order.begin(), own.order.end(), 0);
    std::ranges::sort(own.order, {}, [&](Index k) { return key_of(items[k]); });
    for (const Value item : items) {
      if (is_small(item)) own.small |= std::uint64_t{1} << static_cast<int>(item.near);
    }
  }
  return own;
}

Index Objects::position(const Entry& entry, Value item) {
  const std::vector<Value>& items = entry.object.items;
  const auto found = std::ranges::lower_bound(entry.order, key_of(item), {},
                                              [&](Index k) { return key_of(items[k]); });
  return found != entry.order.end() && items[*found] == item ? *found : -1;
}

bool Objects::has(Value container, Value item) const {
  if (const Object& text = (*this)[container]; text.kind == Kind::text) {
    const std::vector<Value>& part = (*this)[item].items;
    const auto end = text.items.end();
    return part.empty() || std::search(text.items.begin(), end, part.begin(), part.end()) != end;
  }
  const Entry& own = indexed(container);
  return is_small(item) ? own.small >> static_cast<int>(item.near) & 1 : position(own, item) >= 0;
}

Value Objects::cell(Value container, Value key, bool backward) const {
  const Object& object = (*this)[container];
  if (object.kind == Kind::dict) {
    const Index k = position(indexed(container), key);
    return k < 0 ? Value{} : object.values[k];
  }
  const double length = object.is_sequence() ? static_cast<double>(object.items.size()) : 0;
  const double index = backward && key.near < 0 ? key.near + length : key.near;
  if (!(index >= 0 && index < length)) return {};
  const auto k = static_cast<Index>(index);
  return static_cast<double>(k) == index ? object.items[k] : Value{};
}

Value Objects::measure(Operator op, Value container) const {
  const Object& object = (*this)[container];
  if (!object.is_container()) return {};
  if (op == Operator::length) return Value::integer(std::ssize(object.items));
  if (op == Operator::ord) return object.code < 0 ? Value{} : Value::integer(object.code);
  if (op == Operator::parse) return object.spelled;
  if (op == Operator::sum) {
    Value total{0, 0};
    for (const Value item : object.items) {
      const double near = total.near + item.near;
      const bool exact = object.holds_reals || !(is_wide(near) || is_wide(item.near) || total.rest);
      total = exact ? Value{near, 0} : apply(Operator::add, total, item);
    }
    return total;
  }
  Value best = object.items.empty() ? Value{} : object.items[0];
  for (const Value item : object.items) {
    if (!item.is_number()) return {};
    if (op == Operator::largest ? item > best : item < best) best = item;
  }
  return best;
}

}  // namespace algolearn::search
