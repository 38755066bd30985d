// More of what C programmers write: bit tricks, tables, the C library, and reals.
#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// int f(uint32_t x)
int bits_in_parallel(uint32_t x) {
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return ((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

// bool f(uint32_t x)
bool is_magic(uint32_t x) { return x == 0xCAFEBABE; }

// uint32_t f(uint32_t base, uint32_t exponent, uint32_t modulus)
uint32_t modular_power(uint32_t base, uint32_t exponent, uint32_t modulus) {
  if (!modulus) return 0;
  uint64_t result = 1 % modulus, square = base % modulus;
  for (; exponent; exponent >>= 1) {
    if (exponent & 1) result = result * square % modulus;
    square = square * square % modulus;
  }
  return result;
}

// uint32_t f(uint32_t x)
uint32_t integer_root(uint32_t x) {
  uint32_t root = 0;
  for (uint32_t bit = 1u << 30; bit; bit >>= 2) {
    if (x >= root + bit) {
      x -= root + bit;
      root = (root >> 1) + bit;
    } else {
      root >>= 1;
    }
  }
  return root;
}

// uint8_t f(uint8_t data[n], int n)
uint8_t crc8(const uint8_t *data, int n) {
  uint8_t crc = 0;
  for (int i = 0; i < n; i++) {
    crc ^= data[i];
    for (int k = 0; k < 8; k++) crc = crc & 0x80 ? crc << 1 ^ 0x07 : crc << 1;
  }
  return crc;
}

// int f(char *text)
int roman_value(const char *text) {
  int total = 0, last = 0;
  for (; *text; text++) {
    int value;
    switch (*text) {
      case 'I': value = 1; break;
      case 'V': value = 5; break;
      case 'X': value = 10; break;
      case 'L': value = 50; break;
      case 'C': value = 100; break;
      default: value = 0;
    }
    total += value > last ? value - 2 * last : value;
    last = value;
  }
  return total;
}

// char *f(char *text)
char *without_vowels(const char *text) {
  char *out = malloc(strlen(text) + 1);
  int k = 0;
  for (int i = 0; text[i]; i++) {
    char c = tolower(text[i]);
    if (c != 'a' && c != 'e' && c != 'i' && c != 'o' && c != 'u') out[k++] = text[i];
  }
  out[k] = 0;
  return out;
}

// char *f(char *first, char *second)
char *joined(const char *first, const char *second) {
  char *out = malloc(strlen(first) + strlen(second) + 2);
  strcpy(out, first);
  strcat(out, "/");
  strcat(out, second);
  return out;
}

// int f(unsigned n, char out[11])
int to_decimal(unsigned n, char *out) {
  int length = 0;
  do out[length++] = '0' + n % 10;
  while (n /= 10);
  out[length] = 0;
  for (int i = 0, j = length - 1; i < j; i++, j--) {
    char t = out[i];
    out[i] = out[j];
    out[j] = t;
  }
  return length;
}

// bool f(char *s, char *t)
bool are_anagrams(const char *s, const char *t) {
  int counts[128] = {0};
  while (*s) counts[(int)*s++]++;
  while (*t) counts[(int)*t++]--;
  for (int c = 0; c < 128; c++)
    if (counts[c]) return false;
  return true;
}

// int f(char *s, char *t)
int edit_distance(const char *s, const char *t) {
  int n = strlen(s), m = strlen(t), *row = malloc((m + 1) * sizeof(int));
  for (int j = 0; j <= m; j++) row[j] = j;
  for (int i = 1; i <= n; i++) {
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= m; j++) {
      int best = diagonal + (s[i - 1] != t[j - 1]);
      if (row[j] + 1 < best) best = row[j] + 1;
      if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
      diagonal = row[j];
      row[j] = best;
    }
  }
  int result = row[m];
  free(row);
  return result;
}

// int f(int n)
int count_primes(int n) {
  if (n < 2) return 0;
  char *composite = calloc(n + 1u, 1);
  int count = 0;
  for (int i = 2; i <= n; i++) {
    if (composite[i]) continue;
    count++;
    for (int j = 2 * i; j <= n; j += i) composite[j] = 1;
  }
  free(composite);
  return count;
}

// void f(int16_t a[n], int n, int gain)
void amplify(int16_t *a, int n, int gain) {
  for (int i = 0; i < n; i++) {
    int x = a[i] * (gain & 1023) >> 8;
    a[i] = x > 32767 ? 32767 : x < -32768 ? -32768 : x;
  }
}

// void f(int a[n], int n)
void reverse(int *a, int n) {
  for (int i = 0; i < n / 2; i++) {
    int t = a[i];
    a[i] = a[n - 1 - i];
    a[n - 1 - i] = t;
  }
}

// float f(float celsius)
float fahrenheit(float celsius) { return celsius * 1.8f + 32; }

// void f(float a[n], int n)
void smooth(float *a, int n) {
  for (int i = 1; i < n; i++) a[i] = 0.9f * a[i - 1] + 0.1f * a[i];
}

// double f(double x, double mean)
double bell(double x, double mean) { return exp(-(x - mean) * (x - mean) / 2) / 2.5066282746310002; }

// int f(double a[n], int n)
int rounded_total(const double *a, int n) {
  int total = 0;
  for (int i = 0; i < n; i++) total += (int)floor(a[i] + 0.5);
  return total;
}

// char *f(int day)
const char *day_name(int day) {
  static const char *const names[] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  return day < 0 || day > 6 ? "?" : names[day];
}

// int f(int y, int m, int d)
int weekday(int y, int m, int d) {
  static const int offsets[] = {0, 3, 2, 5, 0, 3, 5, 1, 4, 6, 2, 4};
  if (m < 1 || m > 12) return -1;
  y -= m < 3;
  return (y + y / 4 - y / 100 + y / 400 + offsets[m - 1] + d) % 7;
}
