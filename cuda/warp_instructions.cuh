// The instructions by which a warp uses its tensor cores. The tests have a file of this name that
// does the same on the host.
//
// A warp holds a matrix in blocks of 8 x 8. Of each block, lane 4 g + t has the cells 2 t and
// 2 t + 1 of row g.
#pragma once

#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#include <cstdint>

namespace algolearn::cuda {

// Two numbers of half precision.
using Halves = std::uint32_t;

__device__ inline Halves to_halves(float first, float second) {
  const __half2_raw pair = __floats2half2_rn(first, second);
  return pair.x | Halves{pair.y} << 16;
}

// As `volatile` it stays in its loop. Its results would take twice the registers of its operand.
__device__ inline float2 to_floats(Halves pair) {
  float2 floats;
  asm volatile("{.reg .f16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y;}"
               : "=f"(floats.x), "=f"(floats.y)
               : "r"(pair));
  return floats;
}

// Loads four blocks from shared memory. Lane 8 b + r gives the address of row r of block b.
template <bool Transposed>
__device__ inline void load_blocks(Halves (&blocks)[4], const Halves* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
                 : "r"(address));
  }
}

// Adds a * transpose(b) to `sums`. `a` and `sums` are two blocks, one above the other.
__device__ inline void multiply_add(float (&sums)[4], const Halves (&a)[2], Halves b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

// Adds two such products.
__device__ inline void multiply_add(float (&sums)[4], const Halves (&a)[2], Halves b,
                                    const Halves (&c)[2], Halves d) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(c[0]), "r"(c[1]), "r"(b), "r"(d));
#else
  multiply_add(sums, a, b);
  multiply_add(sums, c, d);
#endif
}

}  // namespace algolearn::cuda
