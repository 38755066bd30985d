#include "packing.hpp"

#include "library/tables.hpp"
#include "library/wide.hpp"

namespace algolearn {

Value Unpacker::read(bool raw) {
  const auto tag = static_cast<Tag>(*next_++);
  if (tag == Tag::container) return read_container();
  const Word word = *next_++;
  if (tag == Tag::immediate) return Value(word);
  if (tag == Tag::integer) return heap_.integer(word);
  if (tag == Tag::wide) {
    const auto high = static_cast<WideInteger::Bits>(*next_++);
    return WideInteger{high << 64 | static_cast<std::uint64_t>(word)}.value(heap_);
  }
  if (tag == Tag::again) return containers_[word];
  const std::span cells(next_, word);
  next_ += word;
  if (tag == Tag::string) return make_string(heap_, cells);
  Object& list = heap_.make(Type::list, word, raw);
  std::ranges::transform(cells, list.cells,
                         [&](Word cell) { return raw ? cell : heap_.integer(cell).bits(); });
  return containers_.emplace_back(&list);
}

Value Unpacker::read_container() {
  const auto type = static_cast<Type>(*next_++);
  const Word length = *next_++;
  const bool table = type == Type::dict || type == Type::set;
  Object& object = heap_.make(type, table ? 0 : length);
  containers_.emplace_back(&object);
  for (Word i = 0; i < length; ++i) {
    const Value item = read();
    if (table) {
      put_entry(heap_, object, item, type == Type::dict ? read() : Value());
    } else {
      object.cells[i] = item.bits();
    }
  }
  object.only_added = length == 0;
  return &object;
}

}  // namespace algolearn
