// A function to compile, strip and recover: see docs/binaries.md.
void insertion_sort(int* a, int n) {
  for (int i = 1; i < n; i++) {
    int key = a[i];
    int j = i;
    while (j > 0 && a[j - 1] > key) {
      a[j] = a[j - 1];
      j--;
    }
    a[j] = key;
  }
}
