// For the build on the host: a block starts as zeros, as it does under the emulator.
#include <stdlib.h>
#define malloc(size) calloc(size, 1)
