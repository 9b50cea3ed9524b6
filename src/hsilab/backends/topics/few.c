// With few topics, a step takes one pass over X and stores no Q. A *team* of LANES threads takes
// four pixels at a time. Each of its threads keeps SHARE of the words, with their entries of T and
// of AᵀQ, in its registers. So only the gains pass between threads.
// Constants: a group has TEAMS teams. model.h explains the others.

#include "model.h"

#define LANES ((WORDS + SHARE - 1) / SHARE)
#define THREADS (LANES * TEAMS)
#define BATCH (4 * TEAMS)
#define EACH_WORD UNROLL for (int i = 0; i < SHARE; i++)
#define EACH_TOPIC UNROLL for (int k = 0; k < N; k++)
#define EACH_PIXEL UNROLL for (int p = 0; p < 4; p++)
#define ROUNDS ((N * BATCH + THREADS - 1) / THREADS)

typedef union { float4 pack; float at[4]; } Four;

// Each group takes a run of batches of pixels. Going `backwards` on every other step, it begins
// with those that are still in the cache.
KERNEL(THREADS) fused_step(GLOBAL const COUNT *RESTRICT x, GLOBAL float *a, GLOBAL const float *RESTRICT t,
                           GLOBAL const float *RESTRICT scales, int pitch, int backwards,
                           GLOBAL float *RESTRICT parts) {
  SHARED union { Four gains[N][THREADS + TEAMS]; float sums[N * SHARE][THREADS]; } shared;
  const int team = THREAD % TEAMS, lane = THREAD / TEAMS;
  const int begin = (i64)(pitch / BATCH) * GROUP / GROUPS, end = (i64)(pitch / BATCH) * (GROUP + 1) / GROUPS;
  const int step = backwards ? -BATCH : BATCH;
  int first = BATCH * (backwards ? end - 1 : begin), left = end - begin;
  float topics[N][SHARE], sums[N][SHARE];
  EACH_TOPIC EACH_WORD {
    topics[k][i] = lane + LANES * i < WORDS ? t[k * WORDS + lane + LANES * i] : 1;
    sums[k][i] = 0;
  }
  Counts next[SHARE];
  Four next_shares[N];
#define FETCH(pixel) \
  EACH_WORD if (LANES * (i + 1) <= WORDS || lane + LANES * i < WORDS) \
    next[i] = *(GLOBAL const Counts *)(COUNTS_OF(pixel) + 4 * team + 128 * lane + 128 * LANES * i); \
  EACH_TOPIC next_shares[k].pack = *(GLOBAL const float4 *)(a + k * (i64)pitch + (pixel) + 4 * team);
  EACH_WORD EACH_PIXEL next[i].at[p] = 0;
  FETCH(first)
  do {
    Four own[N];
    EACH_TOPIC own[k] = next_shares[k];
    float ratios[SHARE][4];
    EACH_WORD EACH_PIXEL {
      float model = 0;
      EACH_TOPIC model += own[k].at[p] * topics[k][i];
      ratios[i][p] = (float)next[i].at[p] * FAST_RECIPROCAL(model);
    }
    if (left > 1) { FETCH(first + step) }
    float old[ROUNDS], scale[ROUNDS];
    UNROLL for (int round = 0; round < ROUNDS; round++) {
      const int entry = min(THREAD + round * THREADS, N * BATCH - 1), pixel = first + entry % BATCH;
      old[round] = a[entry / BATCH * (i64)pitch + pixel], scale[round] = scales[pixel];
    }
    EACH_TOPIC {
      Four gain;
      EACH_PIXEL gain.at[p] = 0;
      EACH_WORD EACH_PIXEL gain.at[p] += ratios[i][p] * topics[k][i], sums[k][i] += ratios[i][p] * own[k].at[p];
      shared.gains[k][THREAD] = gain;
    }
    BARRIER();
    UNROLL for (int round = 0; round < ROUNDS; round++) {
      const int entry = THREAD + round * THREADS, k = entry / BATCH, pixel = entry % BATCH;
      if (k >= N) continue;
      float gain = 0;
      UNROLL_16 for (int i = 0; i < LANES; i++) gain += ((LOCAL const float *)shared.gains[k])[i * BATCH + pixel];
      a[k * (i64)pitch + first + pixel] = new_share(old[round], gain, scale[round]);
    }
    BARRIER();
    first += step;
  } while (--left > 0);
  EACH_TOPIC EACH_WORD shared.sums[k * SHARE + i][THREAD] = sums[k][i];
  BARRIER();
  for (int entry = THREAD; entry < N * WORDS; entry += THREADS) {
    const int k = entry / WORDS, word = entry % WORDS;
    float sum = 0;
    UNROLL for (int i = 0; i < TEAMS; i++) sum += shared.sums[k * SHARE + word / LANES][word % LANES * TEAMS + i];
    parts[(i64)GROUP * N * WORDS + entry] = sum;
  }
}
