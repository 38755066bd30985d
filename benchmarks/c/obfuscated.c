// Ten of the other functions, flattened, with mixed Boolean arithmetic and opaque predicates.
#include <stdint.h>

#define ADD(x, y) ((int)(((unsigned)(x) ^ (unsigned)(y)) + 2 * ((unsigned)(x) & (unsigned)(y))))
#define SUB(x, y) ((int)(((unsigned)(x) ^ (unsigned)(y)) - 2 * (~(unsigned)(x) & (unsigned)(y))))
#define XOR(x, y) (((x) | (y)) - ((x) & (y)))
#define AND(x, y) (((x) + (y)) - ((x) | (y)))
#define ALWAYS(x) (((unsigned)(x) * ((unsigned)(x) + 1)) % 2 == 0)
#define NEVER(x, y) (7 * (unsigned)(y) * (unsigned)(y) - 1 == (unsigned)(x) * (unsigned)(x))
// The state is volatile, or the compiler would undo the flattening.
#define FLATTENED             \
  volatile unsigned next = A; \
  for (;;) switch (next)
#define GO(state) \
  next = state;   \
  break

enum { A = 0x3A91, B = 0x71C4, C = 0x1F0B, D = 0x5E22, E = 0x0D7F, F = 0x68B3, G = 0x2C58, H = 0x4406 };

// void f(int a[n], int n)
void hidden_insertion_sort(int *a, int n) {
  int i = 0, j = 0, key = 0;
  FLATTENED {
    case A: i = 1; GO(B);
    case B: GO(i < n ? C : H);
    case C: key = a[i], j = i; GO(ALWAYS(key) ? D : G);
    case D: GO(j > 0 && a[SUB(j, 1)] > key ? E : F);
    case E: a[j] = a[SUB(j, 1)], j = SUB(j, 1); GO(D);
    case F: a[j] = key, i = ADD(i, 1); GO(NEVER(key, i) ? G : B);
    case G: a[0] = XOR(key, j); GO(E);
    case H: return;
  }
}

// void f(int a[n], int n)
void hidden_selection_sort(int *a, int n) {
  int i = 0, j = 0, least = 0, t;
  FLATTENED {
    case A: GO(i < SUB(n, 1) ? B : H);
    case B: least = i, j = ADD(i, 1); GO(C);
    case C: GO(j < n ? (a[j] < a[least] ? D : E) : F);
    case D: least = j; GO(ALWAYS(a[j]) ? E : G);
    case E: j = ADD(j, 1); GO(C);
    case F: t = a[i], a[i] = a[least], a[least] = t, i = ADD(i, 1); GO(A);
    case G: least = XOR(i, j); GO(F);
    case H: return;
  }
}

// unsigned f(unsigned a, unsigned b)
unsigned hidden_gcd(unsigned a, unsigned b) {
  unsigned rest = 0;
  FLATTENED {
    case A: GO(b ? B : H);
    case B: rest = SUB(a, a / b * b); GO(ALWAYS(rest) ? C : G);
    case C: a = b, b = rest; GO(NEVER(a, b) ? G : A);
    case G: a = XOR(a, rest); GO(B);
    case H: return a;
  }
}

// int f(int a[n], int n, int x)
int hidden_binary_search(const int *a, int n, int x) {
  int low = 0, high = 0, middle = 0;
  FLATTENED {
    case A: high = SUB(n, 1); GO(B);
    case B: GO(low <= high ? C : H);
    case C: middle = ADD(low, high) / 2; GO(XOR(a[middle], x) ? D : G);
    case D: GO(a[middle] < x ? E : F);
    case E: low = ADD(middle, 1); GO(ALWAYS(x) ? B : F);
    case F: high = SUB(middle, 1); GO(B);
    case G: return middle;
    case H: return -1;
  }
}

// int f(int a[n], int n)
int hidden_best_stretch(const int *a, int n) {
  int best = 0, sum = 0, i = 0;
  FLATTENED {
    case A: GO(i < n ? B : H);
    case B: sum = ADD(sum, a[i]); GO(sum < 0 ? C : D);
    case C: sum = 0; GO(NEVER(a[i], best) ? E : D);
    case D: GO(sum > best ? E : F);
    case E: best = sum; GO(F);
    case F: i = ADD(i, 1); GO(ALWAYS(sum) ? A : C);
    case H: return best;
  }
}

// int f(int a[n], int n, int limit)
int hidden_count_above(const int *a, int n, int limit) {
  int count = 0, i = 0;
  FLATTENED {
    case A: GO(i < n ? B : H);
    case B: GO(a[i] > limit ? C : D);
    case C: count = ADD(count, 1); GO(ALWAYS(limit) ? D : G);
    case D: i = ADD(i, 1); GO(A);
    case G: count = XOR(count, limit); GO(B);
    case H: return count;
  }
}

// int f(uint32_t x)
int hidden_count_bits(uint32_t x) {
  int count = 0;
  FLATTENED {
    case A: GO(x ? B : H);
    case B: x = AND(x, (uint32_t)SUB(x, 1)); GO(NEVER(x, count) ? G : C);
    case C: count = ADD(count, 1); GO(A);
    case G: x = XOR(x, 0x55u); GO(C);
    case H: return count;
  }
}

// int f(unsigned n)
int hidden_collatz(unsigned n) {
  int steps = 0;
  FLATTENED {
    case A: GO(n > 1 ? B : H);
    case B: GO(AND(n, 1) ? C : D);
    case C: n = ADD(3 * n, 1); GO(E);
    case D: n /= 2; GO(ALWAYS(n) ? E : C);
    case E: steps = ADD(steps, 1); GO(A);
    case H: return steps;
  }
}

// uint32_t f(char *text)
uint32_t hidden_fnv1a(const char *text) {
  uint32_t hash = 0;
  int i = 0;
  FLATTENED {
    case A: hash = 2166136261u; GO(B);
    case B: GO(text[i] ? C : H);
    case C: hash = XOR(hash, (uint8_t)text[i]); GO(NEVER(hash, i) ? E : D);
    case D: hash *= 16777619u; GO(E);
    case E: i = ADD(i, 1); GO(B);
    case H: return hash;
  }
}

// void f(char *text)
void hidden_to_upper(char *text) {
  int i = 0;
  FLATTENED {
    case A: GO(text[i] ? B : H);
    case B: GO(text[i] >= 'a' ? C : E);
    case C: GO(text[i] <= 'z' ? D : E);
    case D: text[i] = SUB(text[i], 32); GO(ALWAYS(i) ? E : B);
    case E: i = ADD(i, 1); GO(A);
    case H: return;
  }
}
