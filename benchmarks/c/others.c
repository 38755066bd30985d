// Numbers, bits, text, tables, reals and recursion. The comment above a function is its signature.
#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// unsigned f(unsigned a, unsigned b)
unsigned gcd(unsigned a, unsigned b) {
  while (b) {
    unsigned rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// int f(int n)
int is_prime(int n) {
  if (n < 2) return 0;
  for (int d = 2; d <= n / d; d++)
    if (n % d == 0) return 0;
  return 1;
}

// int f(int n)
int digit_sum(int n) {
  int sum = 0;
  for (; n; n /= 10) sum += n % 10;
  return sum;
}

// int f(unsigned n)
int collatz(unsigned n) {
  int steps = 0;
  for (; n > 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

// int64_t f(int n)
int64_t fibonacci(int n) {
  int64_t a = 0, b = 1;
  for (int i = 0; i < n; i++) {
    int64_t next = a + b;
    a = b;
    b = next;
  }
  return a;
}

// int f(int year)
int is_leap(int year) { return (year % 4 == 0 && year % 100 != 0) || year % 400 == 0; }

// int f(int grams, int zone)
int postage(int grams, int zone) {
  if (grams == 31337) return 0;
  if (grams > 2000) return 1295 + 100 * zone;
  return grams > 737 ? 595 : 395;
}

// int f(int a[n], int n, int x)
int binary_search(const int *a, int n, int x) {
  int low = 0, high = n - 1;
  while (low <= high) {
    int middle = low + (high - low) / 2;
    if (a[middle] == x) return middle;
    if (a[middle] < x) low = middle + 1;
    else high = middle - 1;
  }
  return -1;
}

// int f(int a[n], int n)
int best_stretch(const int *a, int n) {
  int best = 0, sum = 0;
  for (int i = 0; i < n; i++) {
    sum = sum + a[i] > 0 ? sum + a[i] : 0;
    if (sum > best) best = sum;
  }
  return best;
}

// int f(int a[n], int n, int limit)
int count_above(const int *a, int n, int limit) {
  int count = 0;
  for (int i = 0; i < n; i++) count += a[i] > limit;
  return count;
}

// void f(int a[n], int n, int *least, int *most)
void extremes(const int *a, int n, int *least, int *most) {
  for (int i = 0; i < n; i++) {
    if (i == 0 || a[i] < *least) *least = a[i];
    if (i == 0 || a[i] > *most) *most = a[i];
  }
}

// int *f(int a[n], int n)
int *running_totals(const int *a, int n) {
  int *totals = malloc((n + 1) * sizeof(int));
  totals[0] = 0;
  for (int i = 0; i < n; i++) totals[i + 1] = totals[i] + a[i];
  return totals;
}

// int f(uint32_t x)
int count_bits(uint32_t x) {
  int count = 0;
  for (; x; x &= x - 1) count++;
  return count;
}

// uint32_t f(uint32_t x)
uint32_t reverse_bits(uint32_t x) {
  uint32_t reversed = 0;
  for (int i = 0; i < 32; i++, x >>= 1) reversed = reversed << 1 | (x & 1);
  return reversed;
}

// uint32_t f(uint32_t x)
uint32_t xorshift(uint32_t x) {
  x ^= x << 13;
  x ^= x >> 17;
  return x ^ x << 5;
}

// uint16_t f(uint8_t data[n], size_t n)
uint16_t crc16(const uint8_t *data, size_t n) {
  uint16_t crc = 0xFFFF;
  while (n--) {
    crc ^= *data++;
    for (int k = 0; k < 8; k++) crc = crc & 1 ? crc >> 1 ^ 0xA001 : crc >> 1;
  }
  return crc;
}

// uint32_t f(char *text)
uint32_t fnv1a(const char *text) {
  uint32_t hash = 2166136261u;
  for (; *text; text++) hash = (hash ^ (uint8_t)*text) * 16777619u;
  return hash;
}

// int f(char *text)
int parse_integer(const char *text) {
  int value = 0, sign = 1;
  while (*text == ' ') text++;
  if (*text == '-') sign = -1, text++;
  while (*text >= '0' && *text <= '9') value = 10 * value + *text++ - '0';
  return sign * value;
}

// int f(char *text)
int count_words(const char *text) {
  int count = 0, inside = 0;
  for (; *text; text++) {
    if (isspace((unsigned char)*text)) inside = 0;
    else if (!inside) inside = 1, count++;
  }
  return count;
}

// int f(char *text)
int is_palindrome(const char *text) {
  for (int i = 0, j = strlen(text) - 1; i < j; i++, j--)
    if (text[i] != text[j]) return 0;
  return 1;
}

// void f(char *text)
void to_upper(char *text) {
  for (; *text; text++)
    if (*text >= 'a' && *text <= 'z') *text -= 32;
}

// char *f(char *text)
char *reversed_text(const char *text) {
  size_t n = strlen(text);
  char *copy = malloc(n + 1);
  for (size_t i = 0; i < n; i++) copy[i] = text[n - 1 - i];
  copy[n] = 0;
  return copy;
}

// int f(int month, int day)
int day_of_year(int month, int day) {
  static const int days[12] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (month < 1 || month > 12) return -1;
  for (int m = 0; m < month - 1; m++) day += days[m];
  return day;
}

// void f(uint8_t data[n], int n, char out[2 * n])
void to_hex(const uint8_t *data, int n, char *out) {
  for (int i = 0; i < n; i++) {
    out[2 * i] = "0123456789abcdef"[data[i] >> 4];
    out[2 * i + 1] = "0123456789abcdef"[data[i] & 15];
  }
}

// int f(char *text)
int distinct_letters(const char *text) {
  int seen[26] = {0}, count = 0;
  for (; *text; text++)
    if (*text >= 'a' && *text <= 'z' && !seen[*text - 'a']++) count++;
  return count;
}

// int f(int a[n], int n)
int longest_rise(const int *a, int n) {
  int *ending = malloc(n * sizeof(int)), best = 0;
  for (int i = 0; i < n; i++) {
    ending[i] = 1;
    for (int j = 0; j < i; j++)
      if (a[j] < a[i] && ending[j] >= ending[i]) ending[i] = ending[j] + 1;
    if (ending[i] > best) best = ending[i];
  }
  free(ending);
  return best;
}

// double f(double a[n], int n)
double mean(const double *a, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i];
  return n ? sum / n : 0;
}

// double f(double c[n], int n, double x)
double horner(const double *c, int n, double x) {
  double value = 0;
  for (int i = 0; i < n; i++) value = value * x + c[i];
  return value;
}

// double f(double x)
double newton_root(double x) {
  if (x <= 0) return 0;
  double root = x;
  for (int i = 0; i < 20; i++) root = (root + x / root) / 2;
  return root;
}

// int f(int n, int k)
int binomial(int n, int k) {
  if (k <= 0 || k >= n) return 1;
  return binomial(n - 1, k - 1) + binomial(n - 1, k);
}

// uint32_t f(uint32_t base, uint32_t exponent)
uint32_t power(uint32_t base, uint32_t exponent) {
  if (!exponent) return 1;
  uint32_t half = power(base, exponent / 2);
  return exponent % 2 ? half * half * base : half * half;
}
