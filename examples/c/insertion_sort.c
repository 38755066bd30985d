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
