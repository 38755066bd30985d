// Functions for the gdb script to log, or to refuse. The argument chooses those that misbehave.
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

int fibonacci(int n) {
  if (n < 2) return n;
  return fibonacci(n - 1) + fibonacci(n - 2);
}

void count_down(int n) {
  if (n == 0) return;
  count_down(n - 1);
  n = -n;
}

int sum(int n, int* a) {
  int i, s;
  s = 0;
  for (i = 0; i < n; i++) {
    int state;
    state = a[i];
    s += state;
  }
  return s;
}

// The bytes are those of the script's marker, so one of them is stored over itself.
int last_byte(const unsigned char* data, int len) {
  unsigned char last;
  while (len--) {
    unsigned char byte = *data++;
    last = byte;
  }
  return last;
}

double halves(double x) {
  double parts[2];
  parts[0] = x / 2;
  parts[1] = x / 4;
  return parts[0] + parts[1];
}

int find(int* a, int key, int last) {
  while (last >= 0 && a[last] != key) last--;
  return last;
}

void square(int* out, int n) { *out = n * n; }

int spell(int n) {
  char word[4];
  word[0] = n;
  return word[0];
}

int through(int n) {
  int* p = &n;
  return *p;
}

jmp_buf back;

int misbehave(int n) {
  if (n == 1) longjmp(back, 1);
  if (n == 2) abort();
  if (n == 3) exit(0);
  return n;
}

int main(int argc, char** argv) {
  int a[] = {4, 4, 6}, out;
  unsigned char data[] = {0xd3, 0x9c, 0x5a, 0xb7, 0xe1, 0x86, 0x4f, 0x92};
  fibonacci(4);
  count_down(2);
  sum(3, a);
  sum(2, a + 1);
  last_byte(data, 8);
  for (int i = 0; i < 8; i++) last_byte(data + i, 1);
  halves(3);
  find(a, 4, 2);
  square(&out, 5);
  spell(1);
  through(1);
  if (!setjmp(back)) misbehave(argc > 1 ? atoi(argv[1]) : 0);
  return misbehave(0);
}
