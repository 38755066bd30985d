// The 13 sorts of the thesis. The comment above a function is the signature that recovery is given.
#include <stdlib.h>
#include <string.h>

static void swap(int *x, int *y) {
  int t = *x;
  *x = *y;
  *y = t;
}

// void f(int a[n], int n)
void insertion_sort(int *a, int n) {
  for (int i = 1; i < n; i++) {
    int key = a[i], j = i;
    while (j > 0 && a[j - 1] > key) {
      a[j] = a[j - 1];
      j--;
    }
    a[j] = key;
  }
}

// void f(int a[n], int n)
void binary_insertion_sort(int *a, int n) {
  for (int i = 1; i < n; i++) {
    int key = a[i], low = 0, high = i;
    while (low < high) {
      int middle = (low + high) / 2;
      if (a[middle] <= key) low = middle + 1;
      else high = middle;
    }
    for (int j = i; j > low; j--) a[j] = a[j - 1];
    a[low] = key;
  }
}

// void f(int a[n], int n)
void bubble_sort(int *a, int n) {
  for (int i = 0; i < n - 1; i++)
    for (int j = 0; j < n - 1 - i; j++)
      if (a[j] > a[j + 1]) swap(&a[j], &a[j + 1]);
}

// void f(int a[n], int n)
void selection_sort(int *a, int n) {
  for (int i = 0; i < n - 1; i++) {
    int least = i;
    for (int j = i + 1; j < n; j++)
      if (a[j] < a[least]) least = j;
    int t = a[i];
    a[i] = a[least];
    a[least] = t;
  }
}

// void f(int a[n], int n)
void shell_sort(int *a, int n) {
  for (int gap = n / 2; gap > 0; gap /= 2)
    for (int i = gap; i < n; i++) {
      int key = a[i], j = i;
      for (; j >= gap && a[j - gap] > key; j -= gap) a[j] = a[j - gap];
      a[j] = key;
    }
}

static void sift_down(int *a, int root, int end) {
  while (2 * root + 1 < end) {
    int child = 2 * root + 1;
    if (child + 1 < end && a[child] < a[child + 1]) child++;
    if (a[root] >= a[child]) return;
    swap(&a[root], &a[child]);
    root = child;
  }
}

// void f(int a[n], int n)
void heap_sort(int *a, int n) {
  for (int i = n / 2 - 1; i >= 0; i--) sift_down(a, i, n);
  for (int end = n - 1; end > 0; end--) {
    swap(&a[0], &a[end]);
    sift_down(a, 0, end);
  }
}

static void quick(int *a, int low, int high) {
  if (low >= high) return;
  int pivot = a[high], i = low;
  for (int j = low; j < high; j++)
    if (a[j] < pivot) swap(&a[i++], &a[j]);
  swap(&a[i], &a[high]);
  quick(a, low, i - 1);
  quick(a, i + 1, high);
}

// void f(int a[n], int n)
void quick_sort(int *a, int n) { quick(a, 0, n - 1); }

static void merge(int *a, int *spare, int low, int high) {
  if (high - low < 2) return;
  int middle = (low + high) / 2, i = low, j = middle;
  merge(a, spare, low, middle);
  merge(a, spare, middle, high);
  for (int k = low; k < high; k++)
    spare[k] = j >= high || (i < middle && a[i] <= a[j]) ? a[i++] : a[j++];
  for (int k = low; k < high; k++) a[k] = spare[k];
}

// void f(int a[n], int n)
void merge_sort(int *a, int n) {
  int *spare = malloc(n * sizeof(int));
  merge(a, spare, 0, n);
  free(spare);
}

// void f(int a[n], int n)
void bottom_up_merge_sort(int *a, int n) {
  int *b = malloc(n * sizeof(int));
  for (int width = 1; width < n; width *= 2) {
    for (int low = 0; low < n; low += 2 * width) {
      int middle = low + width < n ? low + width : n, high = middle + width < n ? middle + width : n;
      int i = low, j = middle;
      for (int k = low; k < high; k++) {
        if (i < middle && (j == high || a[i] <= a[j])) b[k] = a[i++];
        else b[k] = a[j++];
      }
    }
    memcpy(a, b, n * sizeof(int));
  }
  free(b);
}

// void f(int a[n], int n)
void natural_merge_sort(int *a, int n) {
  int *b = malloc(n * sizeof(int));
  for (int merges = n; merges > 1;) {
    int i = 0, j = n - 1, k = 0, other = n - 1, step = 1;
    for (merges = 0; i <= j; merges++) {
      int last = a[i] < a[j] ? a[i] : a[j];
      while (i <= j && (a[i] >= last || a[j] >= last)) {
        if (a[i] >= last && (a[j] < last || a[i] <= a[j])) last = a[i++];
        else last = a[j--];
        b[k] = last;
        k += step;
      }
      int t = k;
      k = other;
      other = t;
      step = -step;
    }
    for (i = 0; i < n; i++) a[i] = b[i];
  }
  free(b);
}

// void f(int a[n], int n)
void counting_sort(int *a, int n) {
  int *place = calloc(n, sizeof(int)), *b = malloc(n * sizeof(int));
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      if (a[i] < a[j]) place[j]++;
      else place[i]++;
    }
  for (int i = 0; i < n; i++) b[place[i]] = a[i];
  for (int i = 0; i < n; i++) a[i] = b[i];
  free(place);
  free(b);
}

static void promote(int *tree, int *full, int node) {
  for (int left = 2 * node; full[left] || full[left + 1]; left = 2 * node) {
    int child = full[left] && (!full[left + 1] || tree[left] <= tree[left + 1]) ? left : left + 1;
    tree[node] = tree[child];
    full[node] = 1;
    node = child;
  }
  full[node] = 0;
}

// void f(int a[n], int n)
void tree_selection_sort(int *a, int n) {
  int *tree = calloc(4 * n, sizeof(int)), *full = calloc(4 * n, sizeof(int));
  for (int i = 0; i < n; i++) {
    tree[n + i] = a[i];
    full[n + i] = 1;
  }
  for (int top = n - 1; top > 0; top--) promote(tree, full, top);
  for (int i = 0; i < n; i++) {
    a[i] = tree[1];
    promote(tree, full, 1);
  }
  free(tree);
  free(full);
}

static void play(const int *keys, int *winner, int match) {
  int left = winner[2 * match], right = winner[2 * match + 1];
  winner[match] = right < 0 || (left >= 0 && keys[left] <= keys[right]) ? left : right;
}

// void f(int a[n], int n)
void iverson_sort(int *a, int n) {
  int *keys = malloc(n * sizeof(int)), *winner = malloc(2 * n * sizeof(int));
  for (int i = 0; i < n; i++) {
    keys[i] = a[i];
    winner[n + i] = i;
  }
  for (int node = n - 1; node > 0; node--) play(keys, winner, node);
  for (int i = 0; i < n; i++) {
    int above = n + winner[1];
    a[i] = keys[winner[1]];
    winner[above] = -1;
    while (above > 1) {
      above /= 2;
      play(keys, winner, above);
    }
  }
  free(keys);
  free(winner);
}
