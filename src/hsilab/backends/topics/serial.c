// The `fused_step` of few.c for OpenCL on a CPU. Each group is one thread, which takes 128
// pixels at a time as 8 vectors of 16. model.h explains the constants.

#include "model.h"

#define EACH_TOPIC for (int k = 0; k < N; k++)
#define EACH_VECTOR UNROLL for (int v = 0; v < 8; v++)

KERNEL(1) fused_step(GLOBAL const float *RESTRICT x, GLOBAL float *RESTRICT a,
                     GLOBAL const float *RESTRICT t, int pitch, float threshold,
                     GLOBAL float *RESTRICT parts) {
  parts += (i64)GROUP * N * WORDS;
  for (int entry = 0; entry < N * WORDS; entry++) parts[entry] = 0;
  const i64 tiles = pitch / 128;
  for (i64 first = tiles * GROUP / GROUPS * 128; first < tiles * (GROUP + 1) / GROUPS * 128; first += 128) {
    float16 own[N][8], gains[N][8];
    EACH_TOPIC EACH_VECTOR own[k][v] = vload16(v, a + k * (i64)pitch + first), gains[k][v] = 0;
    for (int word = 0; word < WORDS; word++) {
      float16 ratios[8];
      EACH_VECTOR ratios[v] = 0;
      EACH_TOPIC EACH_VECTOR ratios[v] += own[k][v] * t[k * WORDS + word];
      EACH_VECTOR ratios[v] = vload16(v, COUNTS_OF(first) + word * 128) / ratios[v];
      EACH_TOPIC {
        float16 sum = 0;
        EACH_VECTOR gains[k][v] += ratios[v] * t[k * WORDS + word], sum += ratios[v] * own[k][v];
        const float8 folded = sum.lo + sum.hi;
        parts[k * WORDS + word] += dot(folded.lo + folded.hi, (float4)1);
      }
    }
    for (int v = 0; v < 8; v++) {
      float16 total = 0, lowered = 0;
      EACH_TOPIC total += own[k][v] = fmax(own[k][v] * gains[k][v], FLOOR * FLOOR);
      EACH_TOPIC lowered += own[k][v] = fmax(own[k][v] / total - threshold, FLOOR);
      EACH_TOPIC vstore16(fmax(own[k][v] / lowered, FLOOR), v, a + k * (i64)pitch + first);
    }
  }
}
