// The products of products.c, for GPUs with tensor cores. Each warp of 32 threads computes a tile
// of 32 x 32 entries by itself. It reads its inputs straight from the caches, so no thread ever
// waits for another. A thread's QUAD is its place among four neighbours, and its OCTET says which
// of the warp's eight sets of neighbours it is in; ADD_TILE in tensor.h lays tiles out by these.
// Constants: TENSOR is the tensor cores' generation. Every row of X begins at a multiple of PACK
// values (1, 2 or 4), which take PACK_BYTES and are read at once. products.c explains the others.

#include "../runtime/tensor.h"

#define QUAD (THREAD % 4)
#define OCTET (THREAD / 4 % 8)
#define WARP (GROUP * 4 + THREAD / 32)

typedef struct __attribute__((aligned(PACK_BYTES))) { PIXEL at[PACK]; } Pack;
typedef struct { Pack packs[4 / PACK]; } Four;
#define VALUE(four, i) ((four).packs[(i) / PACK].at[(i) % PACK])

// Reads four bands of a pixel. Those past the end of the row repeat earlier ones.
FUNCTION Four fetch(GLOBAL const PIXEL *pixel, int band) {
  Four four;
  UNROLL for (int i = 0; i < 4; i += PACK)
    four.packs[i / PACK] = *(GLOBAL const Pack *)(pixel + min(band + i, BANDS - PACK));
  return four;
}

#ifndef COLUMNS

#define STRIPS ((BANDS + 31) / 32)
#define TILES (STRIPS * (STRIPS + 1) / 2)
#define PART (1024 * TILES + 128 * STRIPS)  // A part holds the tiles, then four sums for each band.
#define AHEAD (sizeof(PIXEL) <= 2 ? 4 : 2)  // The steps whose pixels are read in advance.

// Each warp sums one tile of the lower triangle of the product, over `part_size` pixels. Warps on
// the diagonal also sum their bands. If a warp `adds`, it keeps what `partial` holds. The type
// SHIFT is int where that is exact, because a float64 subtraction would hold up the tensor cores.
KERNEL(128) partial_products(GLOBAL const PIXEL *RESTRICT x, GLOBAL const SHIFT *RESTRICT origin,
                             int count, int part_size, int adds, GLOBAL double *RESTRICT partial) {
  const int part = WARP / TILES, first = part * part_size, end = min(first + part_size, count);
  int down = 0, across = WARP % TILES;
  while (across > down) across -= ++down;
  const int bands[2] = {32 * down + 4 * OCTET, 32 * across + 4 * OCTET};
  SHIFT shift[2][4];
  double sum[4][4][2] = {{{0}}}, totals[4] = {0};
  UNROLL for (int i = 0; i < 8; i++) shift[i / 4][i % 4] = origin[min(bands[i / 4] + i % 4, BANDS - 1)];
  Four next[AHEAD][2];
#define FETCH_STEP(step, pixel) \
  UNROLL for (int side = 0; side < 2; side++) \
    next[step][side] = fetch(x + (i64)min((pixel) + 4 * (step) + QUAD, count - 1) * BANDS, bands[side]);
  UNROLL for (int step = 0; step < AHEAD; step++) FETCH_STEP(step, first)
  NO_UNROLL for (int pixel = first; pixel < end; pixel += 4 * AHEAD) {
    UNROLL for (int step = 0; step < AHEAD; step++) {
      double left[4], right[4];
      UNROLL for (int i = 0; i < 4; i++) {
        left[i] = pixel + 4 * step + QUAD < end ? VALUE(next[step][0], i) - shift[0][i] : 0;
        right[i] = VALUE(next[step][1], i) - shift[1][i];
      }
      if (down == across) UNROLL for (int i = 0; i < 4; i++) totals[i] += left[i];
      FETCH_STEP(step, pixel + 4 * (int)AHEAD)
      UNROLL for (int i = 0; i < 4; i += 2) {
        UNROLL for (int j = 0; j < 4; j++) ADD_TILE(sum[i][j], sum[i + 1][j], left[i], left[i + 1], right[j]);
      }
    }
  }
  GLOBAL double *own = partial + (i64)part * PART + WARP % TILES * 1024 + THREAD % 32;
  UNROLL for (int e = 0; e < 32; e++) own[32 * e] = (adds ? own[32 * e] : 0) + sum[e / 8][e / 2 % 4][e % 2];
  if (down != across) return;
  own = partial + (i64)part * PART + 1024 * TILES + 128 * down + THREAD % 32;
  UNROLL for (int i = 0; i < 4; i++) own[32 * i] = (adds ? own[32 * i] : 0) + totals[i];
}

// Adds up the parts in a fixed order, so that results repeat exactly. A group takes 32 entries.
// `products` gets the whole symmetric matrix, and then a row of the bands' sums.
KERNEL(256) total_products(GLOBAL const double *RESTRICT partial, int parts,
                           GLOBAL double *RESTRICT products) {
  SHARED double shares[256];
  double total = 0;
  UNROLL_4 for (int part = THREAD / 32; part < parts; part += 8)
    total += partial[(i64)part * PART + GROUP * 32 + THREAD % 32];
  shares[THREAD] = total;
  BARRIER();
  if (THREAD >= 32) return;
  if (GROUP >= 32 * TILES) {
    const int band = (GROUP - 32 * TILES) / 4 * 32 + 4 * OCTET + GROUP % 4;
    total = 0;
    for (int i = 0; i < 32; i++) total += shares[i / 4 * 32 + 4 * OCTET + i % 4];
    if (QUAD == 0 && band < BANDS) products[BANDS * BANDS + band] = total;
    return;
  }
  UNROLL for (int i = 1; i < 8; i++) total += shares[32 * i + THREAD];
  int down = 0, across = GROUP / 32;
  while (across > down) across -= ++down;
  const int e = GROUP % 32, row = 32 * down + 4 * OCTET + e / 8;
  const int col = 32 * across + 4 * (2 * QUAD + e % 2) + e / 2 % 4;
  if (row < BANDS && col <= row) products[row * BANDS + col] = products[col * BANDS + row] = total;
}

#else

#include "table.h"

#define PAIRS (STRIP / 16)  // A thread reads this many pairs of adjacent weights in each row.

// Each warp multiplies 32 pixels by the weights, a strip of columns at a time.
KERNEL(128) project(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT table, int count,
                    GLOBAL OUT *RESTRICT out) {
  const int first = WARP * 32 + OCTET;
  GLOBAL const double *origin = ORIGIN + 4 * QUAD;
  GLOBAL const PIXEL *pixels[4];
  UNROLL for (int p = 0; p < 4; p++) pixels[p] = x + (i64)min(first + 8 * p, count - 1) * BANDS;
  double norms[4] = {0};
  NO_UNROLL for (int start = 0; start < WIDTH; start += STRIP) {
    const int depth = DEPTH_OF(start);
    double sum[4][2 * PAIRS][2] = {{{0}}};
    Four next[4];
    UNROLL for (int p = 0; p < 4; p++) next[p] = fetch(pixels[p], 4 * QUAD);
    NO_UNROLL for (int base = 0; base < depth; base += 16) {
      Four now[4];
      UNROLL for (int p = 0; p < 4; p++) now[p] = next[p], next[p] = fetch(pixels[p], base + 16 + 4 * QUAD);
      UNROLL for (int i = 0; i < 4; i++) {
        double left[4];
        UNROLL for (int p = 0; p < 4; p++) left[p] = VALUE(now[p], i) - origin[base + i];
        UNROLL for (int j = 0; j < 2 * PAIRS; j += 2) {
          const double2 right = ((GLOBAL const double2 *)(WEIGHTS(base + 4 * QUAD + i) + start + 8 * j))[OCTET];
          UNROLL for (int p = 0; p < 4; p += 2) {
            ADD_TILE(sum[p][j], sum[p + 1][j], left[p], left[p + 1], right.x);
            ADD_TILE(sum[p][j + 1], sum[p + 1][j + 1], left[p], left[p + 1], right.y);
          }
        }
      }
    }
    UNROLL for (int p = 0; p < 4; p++) {
      UNROLL for (int e = 0; e < 4 * PAIRS; e++) {
        const double value = sum[p][e / 4 * 2 + e % 2][e / 2 % 2];
        const int column = start + e / 4 * 16 + 4 * QUAD + e % 4;
        if (NORMS) norms[p] += value * value;
        else if (first + 8 * p < count && column < COLUMNS) out[(i64)(first + 8 * p) * COLUMNS + column] = value;
      }
    }
  }
#if NORMS
  SHARED double shares[128][4];
  UNROLL for (int p = 0; p < 4; p++) shares[THREAD / 32 * 32 + 8 * p + OCTET][QUAD] = norms[p];
  BARRIER();
  if (GROUP * 128 + THREAD < count)
    out[GROUP * 128 + THREAD] = shares[THREAD][0] + shares[THREAD][1] + shares[THREAD][2] + shares[THREAD][3];
#endif
}

#endif
