// Values as text: str, repr and format.
#include <charconv>
#include <cmath>
#include <cstdio>
#include <string>

#include "tables.hpp"
#include "wide.hpp"

namespace algolearn {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The shortest digits that read back as the float, laid out as Python does.
std::string real_text(double number) {
  if (std::isnan(number)) return "nan";
  const double size = std::abs(number);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  char digits[40];
  const std::string text(digits, std::to_chars(digits, std::end(digits), number, format).ptr);
  return plain && text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string whole_text(Word number, int base) {
  char digits[70];
  return {digits, std::to_chars(digits, std::end(digits), number, base).ptr};
}

// A string that needs no escapes.
std::string printable(Value value) {
  const Object& string = readable(value, Type::string);
  const auto shown = [](Word code) { return code >= ' ' && code <= '~' && code != '\\'; };
  require(std::all_of(string.cells, string.cells + string.length, shown), Cause::unsupported);
  return {string.cells, string.cells + string.length};
}

std::string representation(Heap& heap, Value value, int depth);

std::string items_text(Heap& heap, Value container, int depth) {
  std::string text;
  for (const Value item : items_of(heap, container)) {
    if (!text.empty()) text += ", ";
    text += representation(heap, item, depth + 1);
    if (container.is(Type::dict)) {
      text += ": ";
      text += representation(heap, Value(*find_entry(heap, container.object(), item)), depth + 1);
    }
    if (std::ssize(text) > kMaxArrayLength) fail(Cause::length_limit, std::ssize(text));
  }
  heap.spend(std::ssize(text));
  return text;
}

std::string enclosed(std::string before, const std::string& text, std::string_view after) {
  return before.append(text).append(after);
}

std::string representation(Heap& heap, Value value, int depth = 0) {
  if (value.is(Type::none)) return "None";
  if (value.is_boolean()) return is_true(value) ? "True" : "False";
  if (value.is_real()) return real_text(value.real());
  if (value.is_whole()) return whole_text(value.whole(), 10);
  if (value.is(Type::wide)) return WideInteger::of(value).text(10);
  if (value.is(Type::string)) {
    const std::string text = printable(value);
    require(text.find('\'') == std::string::npos, Cause::unsupported);
    return enclosed("'", text, "'");
  }
  require(depth < kMaxNesting, Cause::nesting_limit);
  require(value.object().missing == Missing::fault, Cause::unsupported);
  const std::string items = items_text(heap, value, depth);
  if (value.is(Type::list)) return enclosed("[", items, "]");
  if (value.is(Type::deque)) return enclosed("deque([", items, "])");
  if (value.is(Type::tuple)) return enclosed("(", items, value.object().length == 1 ? ",)" : ")");
  return value.is(Type::set) && items.empty() ? "set()" : enclosed("{", items, "}");
}

Value from_text(Heap& heap, std::string_view text) {
  return make_string(heap, std::vector<Word>(text.begin(), text.end()));
}

Value to_string(Heap& heap, Operands x) {
  return x[0].is(Type::string) ? x[0] : from_text(heap, representation(heap, x[0]));
}

template <int base, char letter>
Value with_prefix(Heap& heap, Operands x) {
  const Word number = as_whole(x[0]);
  return from_text(heap, whole_text(number, base).insert(number < 0, {'0', letter}));
}

// [[fill]align][sign][0][width][,][.precision][type]. Python's other options are a fault.
struct Format {
  char fill = 0, align = 0, sign = 0, type = 0;
  bool zero = false, grouped = false;
  int width = 0, precision = -1;
};

Format parse_format(std::string_view text) {
  const auto take = [&](std::string_view choices) -> char {
    if (text.empty() || choices.find(text[0]) == std::string_view::npos) return 0;
    const char taken = text[0];
    text.remove_prefix(1);
    return taken;
  };
  const auto number = [&] {
    int value = 0;
    while (const char digit = take("0123456789")) {
      value = 10 * value + digit - '0';
      require(value <= 1000, Cause::unsupported);
    }
    return value;
  };
  Format format;
  if (text.size() > 1 && std::string_view("<>^=").find(text[1]) != std::string_view::npos) {
    format.fill = take(text.substr(0, 1));
  }
  format.align = take("<>^=");
  format.sign = take("+- ");
  format.zero = !format.fill && take("0");
  format.width = number();
  format.grouped = take(",");
  if (take(".")) {
    require(!text.empty() && is_digit(text[0]), Cause::value);
    format.precision = number();
  }
  format.type = take("sdboxXefg%");
  require(text.empty(), Cause::unsupported);
  return format;
}

std::string number_text(Value value, const Format& format) {
  const char type = format.type;
  const bool is_wide = value.is(Type::wide);
  if ((value.is_whole() || is_wide) &&
      (!type || std::string_view("dboxX").find(type) != std::string::npos)) {
    const int base = type == 'b' ? 2 : type == 'o' ? 8 : type == 'x' || type == 'X' ? 16 : 10;
    require(format.precision < 0 && (base == 10 || !format.grouped), Cause::value);
    std::string text =
        is_wide ? WideInteger::of(value).text(base) : whole_text(value.whole(), base);
    for (char& digit : text) digit ^= type == 'X' && digit >= 'a' ? 32 : 0;
    return text;
  }
  const double number = as_real(value) * (type == '%' ? 100 : 1);
  if (!type) {
    require(format.precision < 0, Cause::unsupported);
    return real_text(number);
  }
  require(std::string_view("efg%").find(type) != std::string::npos, Cause::value);
  char digits[1400];
  const int precision = format.precision < 0 ? 6 : format.precision;
  const char* const pattern = type == 'e' ? "%.*e" : type == 'g' ? "%.*g" : "%.*f";
  std::snprintf(digits, sizeof digits, pattern, precision, number);
  return std::string(std::isnan(number) ? "nan" : digits).append(type == '%', '%');
}

// The text filled up to the width. With `=`, the fill stands after the first `signs` characters.
std::string aligned(std::string text, const Format& format, char align, std::size_t signs) {
  const std::size_t room = std::max<Word>(format.width - std::ssize(text), 0);
  const char fill = format.fill ? format.fill : format.zero ? '0' : ' ';
  const std::size_t before = align == '<' ? 0 : align == '^' ? room / 2 : room;
  return text.insert(align == '=' ? signs : 0, before, fill).append(room - before, fill);
}

Value formatted(Heap& heap, Operands x) {
  if (x.size() == 1 || readable(x[1], Type::string).length == 0) return to_string(heap, x);
  const Format format = parse_format(printable(x[1]));
  if (x[0].is(Type::string)) {
    require(!format.sign && !format.grouped && format.align != '=', Cause::value);
    require(!format.type || format.type == 's', Cause::value);
    const std::string text = printable(x[0]).substr(0, format.precision);
    return from_text(heap, aligned(text, format, format.align ? format.align : '<', 0));
  }
  std::string text = number_text(x[0], format);
  if (text[0] != '-' && format.sign && format.sign != '-') text.insert(0, 1, format.sign);
  const std::size_t signs = text.find_first_not_of("+- ");
  const char align = format.align ? format.align : format.zero ? '=' : '>';
  if (format.grouped) {
    // Python would put commas into the fill too.
    require(align != '=', Cause::unsupported);
    std::size_t end = std::min(text.find_first_not_of("0123456789", signs), text.size());
    while (end > signs + 3) text.insert(end -= 3, 1, ',');
  }
  return from_text(heap, aligned(text, format, align, signs));
}

}  // namespace

std::vector<Function> formatting_functions() {
  return {
      {"str", 1, 1, 's', pure, to_string},
      {"repr", 1, 1, 's', pure,
       [](Heap& heap, Operands x) { return from_text(heap, representation(heap, x[0])); }},
      {"format", 1, 2, 's', pure, formatted},
      {"bin", 1, 1, 's', pure, with_prefix<2, 'b'>},
      {"oct", 1, 1, 's', pure, with_prefix<8, 'o'>},
      {"hex", 1, 1, 's', pure, with_prefix<16, 'x'>},
  };
}

}  // namespace algolearn
