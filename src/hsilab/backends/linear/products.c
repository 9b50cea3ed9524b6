// Float64 products of a block of pixels X. A group of 16 x 16 threads computes a 64 x 64 tile of
// the result, 4 x 4 entries in each thread, from inputs that it copies to local memory.
// Constants: PIXEL is X's type, and BANDS its width.
// `project` is compiled only if COLUMNS, the width of the weights, is defined. OUT is its result's
// type, and NORMS makes it return each row's squared length instead of the row. STRIP is 64.

#define DEPTH 16  // The rows of each input that are in local memory at a time.

#define PITCH 34  // The pairs in one such row, padded so that rows begin in different memory banks.
// Neighbouring threads have the same row or column, which halves the cost of their local loads.
#define TILE_X ((THREAD & 1) | (THREAD >> 1 & 6) | (THREAD >> 2 & 8))
#define TILE_Y ((THREAD >> 1 & 1) | (THREAD >> 3 & 2) | (THREAD >> 4 & 12))
// The row or column in the tile of thread t's i-th value. A thread's values come in adjacent pairs.
#define PLACE(t, i) (32 * ((i) / 2) + 2 * (t) + (i) % 2)

// Adds leftᵀ·right to `sum`. If `tall` or `pairs` is 1, it does only half of the rows or columns.
FUNCTION void multiply_tiles(LOCAL const double2 *left, LOCAL const double2 *right,
                             int tall, int pairs, double sum[4][4]) {
  UNROLL for (int k = 0; k < DEPTH; k++) {
    UNROLL for (int i = 0; i < tall; i++) {
      double2 a = left[k * PITCH + 16 * i + TILE_Y];
      UNROLL for (int j = 0; j < pairs; j++) {
        double2 b = right[k * PITCH + 16 * j + TILE_X];
        sum[2 * i][2 * j] += a.x * b.x;
        sum[2 * i][2 * j + 1] += a.x * b.y;
        sum[2 * i + 1][2 * j] += a.y * b.x;
        sum[2 * i + 1][2 * j + 1] += a.y * b.y;
      }
    }
  }
}

#ifndef COLUMNS

#define SIZE (BANDS + 1)  // With a column of ones added, the product also contains the column sums.
#define TILES ((SIZE + 63) / 64)
#define PAIRS (TILES * (TILES + 1) / 2)

// Each group sums one tile of the lower triangle of the product, over `part_size` pixels. If it
// `adds`, it keeps what `partial` holds.
KERNEL(256) partial_products(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT origin,
                             int count, int part_size, int adds, GLOBAL double *RESTRICT partial) {
  SHARED double2 sides[2][DEPTH * PITCH];
  int tile[2] = {0, GROUP % PAIRS};
  while (tile[1] > tile[0]) tile[1] -= ++tile[0];
  const int first = GROUP / PAIRS * part_size, end = min(first + part_size, count);
  double sum[4][4] = {{0}}, shift[2];
  int band[2];
  UNROLL for (int side = 0; side < 2; side++) {
    band[side] = tile[side] * 64 + THREAD % 64;
    shift[side] = band[side] < BANDS ? origin[band[side]] : band[side] == BANDS ? -1 : 0;
  }
  PIXEL next[2][4];
#define FETCH_SIDES(pixel) \
  UNROLL for (int side = 0; side < 2; side++) { \
    UNROLL for (int k = 0; k < 4; k++) { \
      const int row = (pixel) + 4 * k + THREAD / 64; \
      next[side][k] = row < end && band[side] < BANDS ? x[(i64)row * BANDS + band[side]] : 0; \
    } \
  }
  FETCH_SIDES(first)
  for (int pixel = first; pixel < end; pixel += DEPTH) {
    UNROLL for (int side = 0; side < 2; side++) {
      UNROLL for (int k = 0; k < 4; k++)
        ((LOCAL double *)sides[side])[(4 * k + THREAD / 64) * 2 * PITCH + THREAD % 64] =
            pixel + 4 * k + THREAD / 64 < end ? next[side][k] - shift[side] : 0;
    }
    FETCH_SIDES(pixel + DEPTH)
    BARRIER();
    // The last row of tiles is often at most half full, and then needs only half of the work.
    if (SIZE - 1 - 64 * tile[0] < 32) multiply_tiles(sides[0], sides[1], 1, 2, sum);
    else multiply_tiles(sides[0], sides[1], 2, 2, sum);
    BARRIER();
  }
  UNROLL for (int i = 0; i < 4; i++) {
    UNROLL for (int j = 0; j < 4; j++) {
      GLOBAL double *total = partial + (i64)GROUP * 4096 + PLACE(TILE_Y, i) * 64 + PLACE(TILE_X, j);
      *total = adds ? *total + sum[i][j] : sum[i][j];
    }
  }
}

// Adds up the parts, one thread for each entry. The order is fixed, so results repeat exactly.
// `products` gets the whole symmetric matrix, and then a row of the bands' sums.
KERNEL(64) total_products(GLOBAL const double *RESTRICT partial, int parts,
                          GLOBAL double *RESTRICT products) {
  const int entry = GROUP * 64 + THREAD, row = entry / SIZE, col = entry % SIZE;
  if (row >= SIZE || col > row || col == BANDS) return;
  const int at = (row / 64 * (row / 64 + 1) / 2 + col / 64) * 4096 + row % 64 * 64 + col % 64;
  double total = 0;
  for (int part = 0; part < parts; part++) total += partial[(i64)part * PAIRS * 4096 + at];
  products[row * BANDS + col] = total;
  if (row < BANDS) products[col * BANDS + row] = total;
}

#else

#include "table.h"

#define WIDE (COLUMNS > 32 ? 2 : 1)

// Each group multiplies 64 pixels by the weights, 64 columns at a time.
KERNEL(256) project(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT table, int count,
                    GLOBAL OUT *RESTRICT out) {
  SHARED double2 left[DEPTH * PITCH], right[DEPTH * PITCH];
  const int first = GROUP * 64;
  double norms[4] = {0};
  for (int start = 0; start < COLUMNS; start += 64) {
    double sum[4][4] = {{0}};
    const int depth = DEPTH_OF(start), column = start + THREAD % 64;
    for (int base = 0; base < depth; base += DEPTH) {
      UNROLL for (int step = 0; step < 4; step++) {
        const int pixel = 16 * step + THREAD / 16, band = base + THREAD % 16;
        const int row = base + 4 * step + THREAD / 64;
        ((LOCAL double *)left)[THREAD % 16 * 2 * PITCH + pixel] =
            first + pixel < count && band < BANDS
                ? x[(i64)(first + pixel) * BANDS + band] - ORIGIN[band] : 0;
        ((LOCAL double *)right)[(4 * step + THREAD / 64) * 2 * PITCH + THREAD % 64] = WEIGHTS(row)[column];
      }
      BARRIER();
      multiply_tiles(left, right, 2, WIDE, sum);
      BARRIER();
    }
    UNROLL for (int i = 0; i < 4; i++) {
      UNROLL for (int j = 0; j < 2 * WIDE; j++) {
        const int pixel = first + PLACE(TILE_Y, i), at = start + PLACE(TILE_X, j);
        if (NORMS) norms[i] += sum[i][j] * sum[i][j];
        else if (pixel < count && at < COLUMNS) out[(i64)pixel * COLUMNS + at] = sum[i][j];
      }
    }
  }
#if NORMS
  UNROLL for (int i = 0; i < 4; i++)
    ((LOCAL double *)left)[TILE_X * 66 + PLACE(TILE_Y, i)] = norms[i];
  BARRIER();
  if (THREAD < 64 && first + THREAD < count) {
    double total = 0;
    for (int t = 0; t < 16; t++) total += ((LOCAL double *)left)[t * 66 + THREAD];
    out[first + THREAD] = total;
  }
#endif
}

#endif
