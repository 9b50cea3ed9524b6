// The kernels of products.c for OpenCL on a CPU, where barriers are slow. Each group is one thread,
// which computes tiles of 8 rows by STRIP columns, in vectors of 8. The other constants are PIXEL and
// BANDS and, for `project`, OUT, COLUMNS and NORMS, all as in products.c.

#define VECTORS (STRIP / 8)
#define ROWS 8
#define EACH_CELL UNROLL for (int i = 0; i < ROWS; i++) UNROLL for (int j = 0; j < VECTORS; j++)

#ifndef COLUMNS
#define SIZE ((BANDS + STRIP) / STRIP * STRIP)  // This has room for a column of ones.
#define DEPTH (8192 / SIZE + 8)

// Each group sums the lower triangle of the product over `part_size` pixels.
KERNEL(1) partial_products(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT origin,
                           int count, int part_size, GLOBAL double *RESTRICT partial) {
  double shifted[DEPTH][SIZE];
  partial += (i64)GROUP * SIZE * SIZE;
  for (int entry = 0; entry < SIZE * SIZE; entry++) partial[entry] = 0;
  const i64 end = min((GROUP + 1) * (i64)part_size, (i64)count);
  for (i64 first = GROUP * (i64)part_size; first < end; first += DEPTH) {
    const int depth = min((i64)DEPTH, end - first);
    for (int k = 0; k < depth; k++) {
      for (int band = 0; band < BANDS; band++) shifted[k][band] = x[(first + k) * BANDS + band] - origin[band];
      for (int band = BANDS; band < SIZE; band++) shifted[k][band] = band == BANDS;
    }
    for (int col = 0; col < SIZE; col += STRIP) {
      for (int row = col; row <= BANDS; row += ROWS) {
        double8 sum[ROWS][VECTORS];
        EACH_CELL sum[i][j] = vload8(j, partial + (row + i) * SIZE + col);
        for (int k = 0; k < depth; k++) EACH_CELL sum[i][j] += shifted[k][row + i] * vload8(j, shifted[k] + col);
        EACH_CELL vstore8(sum[i][j], j, partial + (row + i) * SIZE + col);
      }
    }
  }
}

#else
#include "table.h"

// Each group takes 64 pixels.
KERNEL(1) project(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT table, int count,
                  GLOBAL OUT *RESTRICT out) {
  double shifted[ROWS][BANDS], product[ROWS][WIDTH];
  for (i64 first = GROUP * 64; first < min(GROUP * 64 + 64, count); first += ROWS) {
    for (int i = 0; i < ROWS; i++) {
      GLOBAL const PIXEL *pixel = x + min(first + i, count - 1L) * BANDS;
      for (int band = 0; band < BANDS; band++) shifted[i][band] = pixel[band] - ORIGIN[band];
    }
    for (int col = 0; col < WIDTH; col += STRIP) {
      double8 sum[ROWS][VECTORS];
      EACH_CELL sum[i][j] = 0;
      for (int k = 0, depth = DEPTH_OF(col); k < depth; k++)
        EACH_CELL sum[i][j] += shifted[i][k] * vload8(j, WEIGHTS(k) + col);
      EACH_CELL vstore8(sum[i][j], j, product[i] + col);
    }
    for (int i = 0; i < ROWS && first + i < count; i++) {
#if NORMS
      double8 squares = 0;
      for (int j = 0; j < WIDTH / 8; j++) squares += vload8(j, product[i]) * vload8(j, product[i]);
      out[first + i] = dot(squares.lo + squares.hi, (double4)1);
#else
      for (int col = 0; col < COLUMNS; col++) out[(first + i) * COLUMNS + col] = product[i][col];
#endif
    }
  }
}

#endif
