// What comes before and after the products of a step, which the other C files here compute.
// Constants: PIXEL is the block's type, and THREADS the size of `update_topics`' groups. model.h
// explains the others.

#include "model.h"

// Each group scales 32 pixels of the block, clips them at zero, and transposes them into `x`.
KERNEL(256) fill(GLOBAL const PIXEL *RESTRICT block, int count, double factor,
                 GLOBAL COUNT *RESTRICT x) {
  SHARED float tile[32][33];
  const int lane = THREAD % 32, first = GROUP * 32;
  for (int base = 0; base < WORDS; base += 32) {
    for (int i = THREAD / 32; i < 32; i += 8)
      tile[i][lane] = first + i < count && base + lane < WORDS
                          ? fmax(block[(i64)(first + i) * WORDS + base + lane] * factor, 0.0) : 0;
    BARRIER();
    for (int i = THREAD / 32; i < 32 && base + i < WORDS; i += 8)
      COUNTS_OF(first + lane)[(base + i) * 128] = tile[lane][i];
    BARRIER();
  }
}

KERNEL(128) transpose_shares(GLOBAL const float *RESTRICT from, int count, int pitch, int to_rows,
                             GLOBAL float *RESTRICT to) {
  const i64 pixel = GROUP * 128 + THREAD;
  for (int k = 0; k < N; k++) {
    if (!to_rows) to[k * (i64)pitch + pixel] = pixel < count ? from[pixel * N + k] : 1;
    else if (pixel < count) to[pixel * N + k] = from[k * (i64)pitch + pixel];
  }
}

// `totals` gets two arrays: each pixel's sum of X·log(AT), and its sum of X.
KERNEL(128) likelihood(GLOBAL const COUNT *RESTRICT x, GLOBAL const float *RESTRICT a,
                       GLOBAL const float *RESTRICT t, int pitch, GLOBAL double *RESTRICT totals) {
  const i64 pixel = GROUP * 128 + THREAD;
  double weighted = 0, total = 0;
  for (int word = 0; word < WORDS; word++) {
    float model = 0;
    for (int k = 0; k < N; k++) model += a[k * (i64)pitch + pixel] * t[k * WORDS + word];
    weighted += COUNTS_OF(pixel)[word * 128] * log((double)model);
    total += COUNTS_OF(pixel)[word * 128];
  }
  totals[pixel] = weighted, totals[pitch + pixel] = total;
}

FUNCTION float group_sum(float value, LOCAL float *shared) {
  BARRIER();
  shared[THREAD] = value;
  BARRIER();
  if (THREAD < 16) {
    UNROLL for (int i = 16; i < THREADS; i += 16) value += shared[i + THREAD];
    shared[THREAD] = value;
  }
  BARRIER();
  float sum = 0;
  UNROLL for (int i = 0; i < 16; i++) sum += shared[i];
  return sum;
}

#define ACROSS (WORDS < THREADS ? WORDS : THREADS)
#define DOWN (THREADS / ACROSS)
#define ROUNDS ((WORDS + ACROSS - 1) / ACROSS)

// Each group adds up one topic's parts of AᵀQ, in a fixed order, and then updates the topic.
KERNEL(THREADS) update_topics(GLOBAL const float *RESTRICT parts, int count, float threshold,
                              GLOBAL float *RESTRICT t) {
  SHARED float shared[THREADS];
  const int row = GROUP * WORDS;
  float values[ROUNDS], total = 0;
  UNROLL for (int i = 0; i < ROUNDS; i++) {
    const int word = min(ACROSS * i + THREAD % ACROSS, WORDS - 1);
    values[i] = 0;
    UNROLL_16 for (int part = THREAD / ACROSS; part < count; part += DOWN)
      values[i] += parts[(i64)part * N * WORDS + row + word];
  }
  shared[THREAD] = values[0];
  BARRIER();
  for (int i = 1; i < DOWN && THREAD < ACROSS; i++) values[0] += shared[i * ACROSS + THREAD];
#define IS_OWN(i) (THREAD < ACROSS && ACROSS * (i) + THREAD < WORDS)
  UNROLL for (int i = 0; i < ROUNDS; i++)
    total += values[i] = IS_OWN(i) ? fmax(t[row + ACROSS * i + THREAD] * values[i], FLOOR * FLOOR) : 0;
  const float scale = 1 / group_sum(total, shared);
  total = 0;
  UNROLL for (int i = 0; i < ROUNDS; i++) total += values[i] = IS_OWN(i) ? fmax(values[i] * scale - threshold, FLOOR) : 0;
  total = group_sum(total, shared);
  UNROLL for (int i = 0; i < ROUNDS; i++)
    if (IS_OWN(i)) t[row + ACROSS * i + THREAD] = fmax(values[i] / total, FLOOR);
}

// A pixel's row of A∘(QTᵀ) has the same sum as its row of X. So the factors that normalise the new
// shares can be found once, before the first step.
KERNEL(128) find_scales(GLOBAL const COUNT *RESTRICT x, GLOBAL float *RESTRICT scales) {
  double total = 0;
  for (int word = 0; word < WORDS; word++) total += COUNTS_OF(GROUP * 128 + THREAD)[word * 128];
  scales[GROUP * 128 + THREAD] = total > 1e-30 ? 1 / total : 0;
}

KERNEL(128) lower_shares(GLOBAL float *RESTRICT a, int pitch, float threshold) {
  GLOBAL float *own = a + GROUP * 128 + THREAD;
  float total = 0;
  UNROLL_16 for (int k = 0; k < N; k++) total += fmax(own[k * (i64)pitch] - threshold, FLOOR);
  UNROLL_16 for (int k = 0; k < N; k++)
    own[k * (i64)pitch] = fmax(fmax(own[k * (i64)pitch] - threshold, FLOOR) / total, FLOOR);
}
