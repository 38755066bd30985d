// Functions in the manner of interview questions and of embedded code, each under its signature.
#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// bool f(float a[n], int n, float threshold)
bool has_close_pair(const float *a, int n, float threshold) {
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++)
      if (fabs(a[i] - a[j]) < threshold) return true;
  return false;
}

// float f(float a[n], int n)
float mean_deviation(const float *a, int n) {
  float sum = 0, spread = 0;
  for (int i = 0; i < n; i++) sum += a[i];
  float mean = sum / n;
  for (int i = 0; i < n; i++) spread += fabsf(a[i] - mean);
  return spread / n;
}

// float f(float x)
float fraction_of(float x) { return x - (int)x; }

// float f(float from, float to, float share)
float blend(float from, float to, float share) {
  if (share < 0) share = 0;
  if (share > 1) share = 1;
  return from + (to - from) * share;
}

// double f(double x[n], double y[n], int n)
double distance(const double *x, const double *y, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += (x[i] - y[i]) * (x[i] - y[i]);
  return sqrt(sum);
}

// bool f(char *text)
bool is_balanced(const char *text) {
  int depth = 0;
  for (int i = 0; i < strlen(text); i++) {
    if (text[i] == '(') depth++;
    if (text[i] == ')') depth--;
    if (depth < 0) return false;
  }
  return depth == 0;
}

// int f(char *text)
int count_vowels(const char *text) {
  int count = 0;
  for (; *text; text++)
    if (strchr("aeiouAEIOU", *text)) count++;
  return count;
}

// char *f(char *text, int shift)
char *caesar(const char *text, int shift) {
  int n = strlen(text);
  char *out = malloc(n + 1);
  for (int i = 0; i < n; i++)
    out[i] = islower(text[i]) ? (text[i] - 'a' + (shift & 15)) % 26 + 'a' : text[i];
  out[n] = 0;
  return out;
}

// int f(char *text, char *part)
int occurrences(const char *text, const char *part) {
  int count = 0, n = strlen(text), m = strlen(part);
  if (!m) return 0;
  for (int i = 0; i + m <= n; i++)
    if (strncmp(text + i, part, m) == 0) count++;
  return count;
}

// int *f(int a[n], int n, int *count)
int *positives(const int *a, int n, int *count) {
  int *out = malloc(n * sizeof(int));
  *count = 0;
  for (int i = 0; i < n; i++)
    if (a[i] > 0) out[(*count)++] = a[i];
  return out;
}

// int f(int n)
int largest_factor(int n) {
  for (int d = 2; d * d <= n; d++)
    while (n % d == 0 && n > d) n /= d;
  return n;
}

// int f(int op, int x, int y)
int calculate(int op, int x, int y) {
  switch (op) {
    case 0: return x + y;
    case 1: return x - y;
    case 2: return x * y;
    case 3: return y ? x / y : 0;
    case 4: return x > y ? x : y;
    case 5: return x & y;
    default: return -1;
  }
}

// int f(char *text)
int from_hex(const char *text) {
  int value = 0;
  for (; *text; text++) {
    char c = *text;
    if (c >= '0' && c <= '9') value = value * 16 + c - '0';
    else if (c >= 'a' && c <= 'f') value = value * 16 + c - 'a' + 10;
    else return -1;
  }
  return value;
}

// uint32_t f(uint32_t x)
uint32_t next_power_of_two(uint32_t x) {
  x--;
  x |= x >> 1;
  x |= x >> 2;
  x |= x >> 4;
  x |= x >> 8;
  x |= x >> 16;
  return x + 1;
}

// uint16_t f(uint8_t data[n], size_t n)
uint16_t fletcher16(const uint8_t *data, size_t n) {
  uint16_t low = 0, high = 0;
  for (size_t i = 0; i < n; i++) {
    low = (low + data[i]) % 255;
    high = (high + low) % 255;
  }
  return high << 8 | low;
}

// int f(int a[n], int n)
int odd_squares(const int *a, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++)
    if (a[i] % 2 == 1) sum += a[i] * a[i];
  return sum;
}

// int f(int n)
int digital_root(int n) {
  if (n < 10) return n;
  return digital_root(n % 10 + digital_root(n / 10));
}

// char *f(int score)
const char *grade(int score) {
  if (score >= 90) return "excellent";
  if (score >= 70) return "good";
  return score >= 50 ? "pass" : "fail";
}
