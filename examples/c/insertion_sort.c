// A program in another language to recover: log_memory.py logs it under gdb.
#include <stdlib.h>

// Sorts the array, and returns how many values it moved.
int insertion_sort(int* a, int n) {
  int moves = 0;
  for (int i = 1; i < n; i++) {
    int key = a[i];
    int j = i - 1;
    while (j >= 0 && a[j] > key) {
      a[j + 1] = a[j];
      j = j - 1;
      moves = moves + 1;
    }
    a[j + 1] = key;
  }
  return moves;
}

// Sorts as many random arrays as the argument says. Every other one has many equal values.
int main(int argc, char** argv) {
  int runs = argc > 1 ? atoi(argv[1]) : 100;
  for (int run = 0; run < runs; run++) {
    int a[8];
    int n = rand() % 9;
    for (int i = 0; i < n; i++) a[i] = run % 2 ? rand() % 4 : rand() % 2000 - 1000;
    insertion_sort(a, n);
  }
  return 0;
}
