// Functions to recover, or to refuse. They need no headers, so clang builds them for any processor.
typedef __SIZE_TYPE__ size_t;
void *malloc(size_t);
size_t strlen(const char *);
int puts(const char *);

void insertion(int *a, int n) {
  for (int i = 1; i < n; i++) {
    int key = a[i], j = i;
    for (; j > 0 && a[j - 1] > key; j--) a[j] = a[j - 1];
    a[j] = key;
  }
}

int total(const int *a, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += a[i];
  return sum;
}

int magic(int x, int y) {
  if (3 * x + 1 == 1000003) return y;
  return x > 7301 ? 1 : 2;
}

int needle(unsigned x) {
  unsigned mixed = x * x * 40503;
  if (mixed == 1234567 * 7u * 1234567 * 7u * 40503) return -1;
  return x % 3;
}

unsigned paths(unsigned n, unsigned k) {
  return n == 0 || k == 0 ? 1 : paths(n - 1, k) + paths(n, k - 1);
}

char *backwards(const char *text) {
  size_t n = strlen(text);
  char *copy = malloc(n + 1);
  for (size_t i = 0; i < n; i++) copy[i] = text[n - 1 - i];
  copy[n] = 0;
  return copy;
}

void shout(char *text) {
  for (; *text; text++)
    if (*text >= 'a' && *text <= 'z') *text -= 32;
}

double mixture(int a, double x, long long b, float y, int c, int d, int e, int f, short g) {
  return a + x + (int)(b >> 32) + y + c + d + e + f + g;
}

void transpose(int n, int m[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      int t = m[i][j];
      m[i][j] = m[j][i];
      m[j][i] = t;
    }
}

unsigned flattened(unsigned a, unsigned b) {
  volatile int next = 71;
  unsigned rest = 0;
  for (;;) switch (next) {
      case 71: next = b ? 18 : 55; break;
      case 18: rest = a % b, next = rest * (rest + 1) % 2 ? 93 : 34; break;
      case 34: a = (a ^ b) + 2 * (a & b) - a, b = rest, next = 71; break;
      case 93: a ^= rest, next = 18; break;
      case 55: return a;
    }
}

// Most texts give 0, whether or not the character after '9' counts as a digit.
int checks_out(const char *text) {
  int sum = 0;
  for (; *text; text++) {
    if (*text < '0' || *text > '9') return 0;
    sum += *text - '0';
  }
  return sum % 97 == 1;
}

#ifdef __thumb__
int stores_if_positive(int *cell, int x) {
  __asm__ volatile("cmp %0, #0; it gt; strgt %0, [%1]; cmp %0, #5; b 1f; 1: mov.w %0, #7"
                   : "+r"(x)
                   : "r"(cell)
                   : "cc", "memory");
  return x;
}
#endif

float blend(float x, float y) { return 0.25f * x + y; }

int ticket(int step) {
  static int last;
  return last += step;
}

int linked(int n) {
  struct node { struct node *next; int value; } *list = 0;
  for (int i = 0; i < n; i++) {
    struct node *node = malloc(sizeof *node);
    node->next = list, node->value = i * n;
    list = node;
  }
  int sum = 0;
  for (; list; list = list->next) sum += list->value;
  return sum;
}

int endless(volatile int x) {
  for (;;) x++;
}

int wild(int x) { return *(volatile int *)(size_t)(8 + 0 * x); }
int talkative(int x) { return puts("hello") + x; }
int greedy(int x) { return *(volatile char *)malloc(1u << 30) + x; }
int bottomless(volatile int x) { return bottomless(x + 1) + x; }

// The call has a number that no kernel knows.
int calls_the_system(int x) {
#if __x86_64__
  __asm__ volatile("mov $99999, %%eax; syscall" ::: "rax", "rcx", "r11");
#elif __aarch64__
  __asm__ volatile("mov x8, 9999; svc 0" ::: "x0", "x8");
#else
  __asm__ volatile("svc 0xEE" ::: "r0");
#endif
  return x;
}
