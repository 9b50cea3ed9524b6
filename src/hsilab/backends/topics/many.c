// With many topics, a step is three matrix products. A group computes a tile of 64 x 128 entries,
// and each of its threads holds 8 x 8 of them.
// model.h explains the constants.

#include "model.h"

#define TILE_X ((THREAD & 1) | (THREAD >> 1 & 6) | (THREAD >> 2 & 8))
#define TILE_Y ((THREAD >> 1 & 1) | (THREAD >> 3 & 2) | (THREAD >> 4 & 4))
#define ROW(i) (32 * ((i) / 4) + 4 * TILE_Y + (i) % 4)
#define COL(j) (64 * ((j) / 4) + 4 * TILE_X + (j) % 4)
#define DEPTH 16

// A matrix whose entries (k, i) are contiguous along i if `across` is set, and otherwise along k.
// Entries with i >= `size` count as zero.
typedef struct { GLOBAL const float *data; int across, stride, size; } Operand;

// Neighbouring threads fetch along whichever axis is contiguous.
#define ITEM_K(o, item, side) ((o).across ? (item) / (side) : (item) % DEPTH)
#define ITEM_I(o, item, side) ((o).across ? (item) % (side) : (item) / DEPTH)

FUNCTION void fetch(Operand o, int side, int base, int depth, float *values) {
  // One pointer moves along, because a separate address for each step would cost 48 registers.
  const int k = base + ITEM_K(o, THREAD, side), i = ITEM_I(o, THREAD, side);
  const int down = o.across ? 128 / side : 0, across = o.across ? 0 : 128 / DEPTH;
  GLOBAL const float *at = o.data + (o.across ? k * (i64)o.stride + i : i * (i64)o.stride + k);
  UNROLL for (int step = 0; step < side / 8; step++, at += (down + across) * (i64)o.stride)
    values[step] = k + step * down < depth && i + step * across < o.size ? *at : 0;
}

FUNCTION void store_tile(Operand o, int side, const float *values, LOCAL float4 *tile) {
  UNROLL for (int step = 0; step < side / 8; step++) {
    const int item = 128 * step + THREAD;
    ((LOCAL float *)tile)[ITEM_K(o, item, side) * (side + 4) + ITEM_I(o, item, side)] = values[step];
  }
}

FUNCTION void add_tiles(LOCAL const float4 *lefts, LOCAL const float4 *rights, float sum[8][8]) {
  UNROLL for (int k = 0; k < DEPTH; k++) {
    const float4 l0 = lefts[17 * k + TILE_Y], l1 = lefts[17 * k + 8 + TILE_Y];
    const float4 r0 = rights[33 * k + TILE_X], r1 = rights[33 * k + 16 + TILE_X];
    const float l[8] = {l0.x, l0.y, l0.z, l0.w, l1.x, l1.y, l1.z, l1.w};
    const float r[8] = {r0.x, r0.y, r0.z, r0.w, r1.x, r1.y, r1.z, r1.w};
    UNROLL for (int i = 0; i < 8; i++) {
      UNROLL for (int j = 0; j < 8; j++) sum[i][j] += l[i] * r[j];
    }
  }
}

// Adds Σₖ left(k, ROW(i))·right(k, COL(j)) to each sum[i][j].
FUNCTION void product(Operand left, Operand right, int depth, LOCAL float4 *tiles, float sum[8][8]) {
  LOCAL float4 *lefts = tiles, *rights = tiles + DEPTH * 17;
  float next_left[8], next_right[16];
  fetch(left, 64, 0, depth, next_left);
  fetch(right, 128, 0, depth, next_right);
  for (int base = 0; base < depth; base += DEPTH) {
    store_tile(left, 64, next_left, lefts);
    store_tile(right, 128, next_right, rights);
    BARRIER();
    fetch(left, 64, base + DEPTH, depth, next_left);
    fetch(right, 128, base + DEPTH, depth, next_right);
    add_tiles(lefts, rights, sum);
    BARRIER();
  }
}

#define WORD_TILES ((WORDS + 63) / 64)
#define TOPIC_TILES ((N + 63) / 64)
#define FOUR(array, row, j) (*(GLOBAL float4 *)((array) + (row) * (i64)pitch + first + COL(j)))

// Finds Q = X / (AT).
KERNEL(128) find_ratios(GLOBAL const COUNT *RESTRICT x, GLOBAL const float *RESTRICT a,
                        GLOBAL const float *RESTRICT t, int pitch, GLOBAL float *RESTRICT q) {
  SHARED float4 tiles[DEPTH * 50];
  const int top = GROUP % WORD_TILES * 64, first = GROUP / WORD_TILES * 128;
  const Operand left = {t + top, 1, WORDS, WORDS - top}, right = {a + first, 1, pitch, 128};
  float sum[8][8] = {{0}};
  product(left, right, N, tiles, sum);
  UNROLL for (int j = 0; j < 8; j += 4) {
    Counts seen[8];  // Reading these together waits for memory once instead of eight times.
    UNROLL for (int i = 0; i < 8; i++)
      seen[i] = *(GLOBAL const Counts *)(COUNTS_OF(first) + min(top + ROW(i), WORDS - 1) * 128 + COL(j));
    UNROLL for (int i = 0; i < 8; i++) {
#define RATIO(e) (float)seen[i].at[e] * FAST_RECIPROCAL(sum[i][j + e])
      if (top + ROW(i) < WORDS) FOUR(q, top + ROW(i), j) = FLOAT4(RATIO(0), RATIO(1), RATIO(2), RATIO(3));
    }
  }
}

// Each group sums one tile of AᵀQ over `part_size` pixels.
KERNEL(128) find_parts(GLOBAL const float *RESTRICT q, GLOBAL const float *RESTRICT a, int pitch,
                       int part_size, GLOBAL float *RESTRICT parts) {
  SHARED float4 tiles[DEPTH * 50];
  const int wide_tiles = (N + 127) / 128, part = GROUP / (WORD_TILES * wide_tiles);
  const int word = GROUP % WORD_TILES * 64, topic = GROUP / WORD_TILES % wide_tiles * 128;
  const Operand left = {q + word * (i64)pitch + part * part_size, 0, pitch, WORDS - word};
  const Operand right = {a + topic * (i64)pitch + part * part_size, 0, pitch, N - topic};
  float sum[8][8] = {{0}};
  product(left, right, min(part_size, pitch - part * part_size), tiles, sum);
  UNROLL for (int i = 0; i < 8; i++) {
    UNROLL for (int j = 0; j < 8; j++)
      if (word + ROW(i) < WORDS && topic + COL(j) < N)
        parts[((i64)part * N + topic + COL(j)) * WORDS + word + ROW(i)] = sum[i][j];
  }
}

KERNEL(128) update_shares(GLOBAL const float *RESTRICT q, GLOBAL float *RESTRICT a,
                        GLOBAL const float *RESTRICT t, GLOBAL const float *RESTRICT scales, int pitch) {
  SHARED float4 tiles[DEPTH * 50];
  const int top = GROUP % TOPIC_TILES * 64, first = GROUP / TOPIC_TILES * 128;
  const Operand left = {t + top * WORDS, 0, WORDS, N - top}, right = {q + first, 1, pitch, 128};
  float sum[8][8] = {{0}};
  product(left, right, WORDS, tiles, sum);
  UNROLL for (int j = 0; j < 8; j += 4) {
    const float4 scale = FOUR(scales, 0, j);
    float4 old[8];
    UNROLL for (int i = 0; i < 8; i++) old[i] = FOUR(a, min(top + ROW(i), N - 1), j);
    UNROLL for (int i = 0; i < 8; i++) {
#define SHARE(e, part) new_share(old[i].part, sum[i][j + e], scale.part)
      if (top + ROW(i) < N) FOUR(a, top + ROW(i), j) = FLOAT4(SHARE(0, x), SHARE(1, y), SHARE(2, z), SHARE(3, w));
    }
  }
}
