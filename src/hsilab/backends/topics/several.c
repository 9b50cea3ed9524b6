// With too many topics for few.c, one pass over X can still be enough. A group takes 128 pixels, RUN
// words at a time. First each thread finds one pixel's ratios and gains. Then each sums AᵀQ for one
// word and 32 pixels. model.h explains the constants.

#include "model.h"

#define QUADS ((N + 3) / 4)
#define RUNS ((WORDS + 31) / 32)
#define RUN ((WORDS + RUNS - 1) / RUNS)

KERNEL(128) fused_step(GLOBAL const COUNT *RESTRICT x, GLOBAL float *RESTRICT a,
                       GLOBAL const float *RESTRICT t, GLOBAL const float *RESTRICT scales, int pitch,
                       GLOBAL float *RESTRICT parts) {
  SHARED float4 topics[32 * QUADS], shares[4 * QUADS][32], ratios[32][33];
  SHARED float quarters[4][N][32];
  const int lane = THREAD % 32, quarter = THREAD / 32;
  for (int first = GROUP * 128; first < pitch; first += GROUPS * 128) {
    const i64 pixel = first + THREAD;
    float own[4 * QUADS], gains[4 * QUADS];
    UNROLL for (int k = 0; k < 4 * QUADS; k++) {
      ((LOCAL float *)shares[k])[THREAD] = own[k] = k < N ? a[k * (i64)pitch + pixel] : 0;
      gains[k] = 0;
    }
    COUNT observed[RUN];
    float column[QUADS];
#define FETCH_RUN(base) \
    UNROLL for (int i = 0; i < RUN; i++) \
      observed[i] = (base) + i < WORDS ? COUNTS_OF(pixel)[((base) + i) * 128] : 0; \
    UNROLL for (int q = 0; q < QUADS; q++) \
      column[q] = 4 * q + quarter < N && (base) + lane < WORDS ? t[(4 * q + quarter) * WORDS + (base) + lane] : 1;
    FETCH_RUN(0)
    NO_UNROLL for (int base = 0; base < WORDS; base += RUN) {
      UNROLL for (int q = 0; q < QUADS; q++) ((LOCAL float *)topics)[(lane * QUADS + q) * 4 + quarter] = column[q];
      BARRIER();
      UNROLL for (int i = 0; i < RUN; i++) {
        float4 topic[QUADS];
        float model = 0;
        UNROLL for (int q = 0; q < QUADS; q++) {
          topic[q] = topics[i * QUADS + q];
          model += own[4 * q] * topic[q].x, model += own[4 * q + 1] * topic[q].y;
          model += own[4 * q + 2] * topic[q].z, model += own[4 * q + 3] * topic[q].w;
        }
        const float ratio = observed[i] * FAST_RECIPROCAL(model);
        ((LOCAL float *)ratios[i])[THREAD] = ratio;
        UNROLL for (int q = 0; q < QUADS; q++) {
          gains[4 * q] += ratio * topic[q].x, gains[4 * q + 1] += ratio * topic[q].y;
          gains[4 * q + 2] += ratio * topic[q].z, gains[4 * q + 3] += ratio * topic[q].w;
        }
      }
      FETCH_RUN(base + RUN)
      BARRIER();
      float sums[N] = {0};
      UNROLL for (int i = 0; i < 8; i++) {
        const float4 ratio = ratios[lane][8 * quarter + i];
        UNROLL for (int k = 0; k < N; k++) {
          const float4 share = shares[k][8 * quarter + i];
          sums[k] += share.x * ratio.x, sums[k] += share.y * ratio.y;
          sums[k] += share.z * ratio.z, sums[k] += share.w * ratio.w;
        }
      }
      UNROLL for (int k = 0; k < N; k++) quarters[quarter][k][lane] = sums[k];
      BARRIER();
      for (int k = quarter; k < N && lane < RUN && base + lane < WORDS; k += 4) {
        GLOBAL float *part = parts + ((i64)GROUP * N + k) * WORDS + base + lane;
        const float sum = quarters[0][k][lane] + quarters[1][k][lane] + quarters[2][k][lane] + quarters[3][k][lane];
        *part = first == GROUP * 128 ? sum : *part + sum;
      }
    }
    const float scale = scales[pixel];
    UNROLL for (int k = 0; k < N; k++) a[k * (i64)pitch + pixel] = new_share(own[k], gains[k], scale);
  }
}
