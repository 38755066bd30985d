// Strings, and reading numbers from them. What would need Unicode's tables works on
// ASCII only.
#include <charconv>
#include <cmath>
#include <string>

#include "protocols.hpp"

namespace algolearn {
namespace {

using Codes = std::span<const Word>;

Codes codes_of(Value value) {
  const Object& string = readable(value, Type::string);
  return {string.cells, static_cast<std::size_t>(string.length)};
}

Codes ascii_of(Heap& heap, Value value) {
  const Codes codes = codes_of(value);
  heap.spend(std::ssize(codes));
  require(std::ranges::all_of(codes, [](Word code) { return code < 128; }), Cause::unsupported);
  return codes;
}

void append(std::vector<Word>& text, Codes more) {
  const Word length = std::ssize(text) + std::ssize(more);
  if (length > kMaxArrayLength) fail(Cause::length_limit, length);
  text.insert(text.end(), more.begin(), more.end());
}

bool is_digit(Word c) { return c >= '0' && c <= '9'; }
bool is_lower(Word c) { return c >= 'a' && c <= 'z'; }
bool is_upper(Word c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(Word c) { return is_lower(c) || is_upper(c); }
bool is_letter_or_digit(Word c) { return is_letter(c) || is_digit(c); }
bool is_space(Word c) { return (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= ' '); }

template <bool (*test)(Word)>
Value all_are(Heap& heap, Operands x) {
  const Codes codes = ascii_of(heap, x[0]);
  return Value::boolean(!codes.empty() && std::ranges::all_of(codes, test));
}

template <bool (*wanted)(Word), bool (*other)(Word)>
Value has_case(Heap& heap, Operands x) {
  const Codes codes = ascii_of(heap, x[0]);
  return Value::boolean(std::ranges::any_of(codes, wanted) && std::ranges::none_of(codes, other));
}

template <bool (*changes)(Word)>
Value change_case(Heap& heap, Operands x) {
  std::vector<Word> text;
  for (const Word code : ascii_of(heap, x[0])) text.push_back(changes(code) ? code ^ 32 : code);
  return make_string(heap, text);
}

template <bool left, bool right>
Value strip(Heap& heap, Operands x) {
  Codes codes = x.size() > 1 ? codes_of(x[0]) : ascii_of(heap, x[0]);
  const Codes listed = x.size() > 1 ? codes_of(x[1]) : Codes();
  const auto goes = [&](Word code) {
    heap.spend(std::ssize(listed));
    return x.size() > 1 ? std::ranges::count(listed, code) > 0 : is_space(code);
  };
  while (left && !codes.empty() && goes(codes.front())) codes = codes.subspan(1);
  while (right && !codes.empty() && goes(codes.back())) codes = codes.first(codes.size() - 1);
  return make_string(heap, codes);
}

Value split(Heap& heap, Operands x) {
  std::vector<Value> parts;
  if (x.size() == 1) {
    const Codes codes = ascii_of(heap, x[0]);
    for (auto last = codes.begin(); last != codes.end();) {
      const auto first = std::find_if_not(last, codes.end(), is_space);
      last = std::find_if(first, codes.end(), is_space);
      if (first != last) parts.push_back(make_string(heap, {first, last}));
    }
    return &heap.make(Type::list, parts);
  }
  const Codes codes = codes_of(x[0]), separator = codes_of(x[1]);
  require(!separator.empty(), Cause::value);
  Word first = 0;
  for (Word last; (last = find_text(heap, x[0].object(), x[1].object(), first)) >= 0;) {
    parts.push_back(make_string(heap, codes.subspan(first, last - first)));
    first = last + std::ssize(separator);
  }
  parts.push_back(make_string(heap, codes.subspan(first)));
  return &heap.make(Type::list, parts);
}

Value join(Heap& heap, Operands x) {
  const Codes separator = codes_of(x[0]);
  const std::vector<Value> parts = items_of(heap, x[1]);
  std::vector<Word> text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) append(text, separator);
    append(text, codes_of(parts[i]));
  }
  return make_string(heap, text);
}

Value replace(Heap& heap, Operands x) {
  require(!codes_of(x[1]).empty(), Cause::unsupported);
  const Value operands[] = {x[2], split(heap, x.first(2))};
  return join(heap, operands);
}

template <bool at_start>
Value has_end(Heap& heap, Operands x) {
  require(!x[1].is(Type::tuple), Cause::unsupported);
  const Codes codes = codes_of(x[0]), end = codes_of(x[1]);
  if (end.size() > codes.size()) return Value::boolean(false);
  heap.spend(std::ssize(end));
  return Value::boolean(
      std::ranges::equal(at_start ? codes.first(end.size()) : codes.last(end.size()), end));
}

Value find(Heap& heap, Operands x) {
  const Object& text = readable(x[0], Type::string);
  const Word first = x.size() > 2 ? as_whole(x[2]) : 0;
  return Value::small(find_text(heap, text, readable(x[1], Type::string),
                                first < 0 ? std::max<Word>(first + text.length, 0) : first));
}

Value zero_fill(Heap& heap, Operands x) {
  const Codes codes = codes_of(x[0]);
  const bool sign = !codes.empty() && (codes[0] == '-' || codes[0] == '+');
  Object& result = heap.make(Type::string, std::max<Word>(as_whole(x[1]), codes.size()), true);
  std::fill_n(result.cells, result.length, '0');
  std::copy_backward(codes.begin() + sign, codes.end(), result.cells + result.length);
  if (sign) result.cells[0] = codes[0];
  return &result;
}

template <bool right>
Value justify(Heap& heap, Operands x) {
  const Codes codes = codes_of(x[0]);
  require(x.size() == 2 || codes_of(x[2]).size() == 1, Cause::type);
  Object& result = heap.make(Type::string, std::max<Word>(as_whole(x[1]), codes.size()), true);
  std::fill_n(result.cells, result.length, x.size() == 2 ? ' ' : codes_of(x[2])[0]);
  std::ranges::copy(codes, result.cells + (right ? result.length - codes.size() : 0));
  return &result;
}

// Reads digits after a sign or the base's prefix. Any other form that Python may accept is a fault.
Value to_integer(Heap& heap, Operands x) {
  if (x.size() == 1 && x[0].is_real()) return whole_from(heap, x[0].real());
  if (x.size() == 1 && x[0].is_whole()) return heap.integer(x[0].whole());
  const Word base = x.size() > 1 ? as_whole(x[1]) : 10;
  require(base >= 2 && base <= 36, Cause::value);
  const Codes codes = ascii_of(heap, x[0]);
  std::string text(codes.begin(), codes.end());
  const char* const prefix = base == 2 ? "0b" : base == 8 ? "0o" : "0x";
  const bool prefixed = (base == 2 || base == 8 || base == 16) && text.starts_with(prefix);
  if (prefixed && text[2] != '-') text.erase(0, 2);
  const char* const end = text.data() + text.size();
  Word number = 0;
  const auto [rest, error] = std::from_chars(text.data(), end, number, static_cast<int>(base));
  require(error != std::errc::result_out_of_range, Cause::overflow);
  require(error == std::errc() && rest == end, Cause::value);
  return heap.integer(number);
}

Value to_real(Heap& heap, Operands x) {
  if (!x[0].is(Type::string)) return Value::real(as_real(x[0]));
  const Codes codes = ascii_of(heap, x[0]);
  const std::string text(codes.begin(), codes.end());
  require(!text.empty() && text.find_first_not_of("0123456789+-.eE") == std::string::npos,
          Cause::value);
  char* rest = nullptr;
  const double number = std::strtod(text.c_str(), &rest);
  require(*rest == 0, Cause::value);
  return Value::real(number);
}

Value code_of(Heap& heap, Operands x) {
  if (x[0].is(Type::string) && x[0].object().length == 1) return Value::small(codes_of(x[0])[0]);
  heap.missed = {Cause::type};
  return Value::absent();
}

}  // namespace

Value make_string(Heap& heap, Codes codes) {
  Object& string = heap.make(Type::string, std::ssize(codes), true);
  std::ranges::copy(codes, string.cells);
  return &string;
}

std::int64_t find_text(Heap& heap, const Object& text, const Object& part, Word first) {
  for (Word i = first; i <= text.length - part.length; ++i) {
    const Word same =
        std::mismatch(part.cells, part.cells + part.length, text.cells + i).first - part.cells;
    heap.spend(same + 1);
    if (same == part.length) return i;
  }
  return -1;
}

std::vector<Function> string_functions() {
  return {
      {"int", 1, 2, 'i', pure, to_integer},
      {"float", 1, 1, 'f', pure, to_real},
      {"ord", 1, 1, 'i', pure, code_of},
      {"chr", 1, 1, 'v', pure,
       [](Heap& heap, Operands x) {
         require(as_whole(x[0]) >= 0 && x[0].whole() < 0x110000, Cause::value);
         return heap.character(x[0].whole());
       }},

      {".isdigit", 1, 1, 'b', pure, all_are<is_digit>},
      {".isalpha", 1, 1, 'b', pure, all_are<is_letter>},
      {".isalnum", 1, 1, 'b', pure, all_are<is_letter_or_digit>},
      {".isspace", 1, 1, 'b', pure, all_are<is_space>},
      {".islower", 1, 1, 'b', pure, has_case<is_lower, is_upper>},
      {".isupper", 1, 1, 'b', pure, has_case<is_upper, is_lower>},
      {".lower", 1, 1, 'v', pure, change_case<is_upper>},
      {".upper", 1, 1, 'v', pure, change_case<is_lower>},
      {".strip", 1, 2, 's', pure, strip<true, true>},
      {".lstrip", 1, 2, 's', pure, strip<true, false>},
      {".rstrip", 1, 2, 's', pure, strip<false, true>},
      {".split", 1, 2, 'v', allocates, split},
      {".join", 2, 2, 's', allocates, join},
      {".replace", 3, 3, 's', allocates, replace},
      {".startswith", 2, 2, 'b', pure, has_end<true>},
      {".endswith", 2, 2, 'b', pure, has_end<false>},
      {".find", 2, 3, 'i', pure, find},
      {".zfill", 2, 2, 's', allocates, zero_fill},
      {".ljust", 2, 3, 's', allocates, justify<false>},
      {".rjust", 2, 3, 's', allocates, justify<true>},
  };
}

}  // namespace algolearn
