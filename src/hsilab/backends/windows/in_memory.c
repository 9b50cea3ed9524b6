// Float64, for any RANK. Constants: THREADS.
// The upper triangle lives in global memory and is factorised from the left,
// 16 rows at a time and a thread to a column. The pixel x is one more column.

#include "walk.h"

#define CHUNK 64
#define HEIGHT (16 * BLOCKS)
#define STRIDE (HEIGHT + 16)

// sum += factor · row[0..16)
FUNCTION void add_row(double sum[16], GLOBAL const double *row, double factor) {
  UNROLL for (int i = 0; i < 8; i++) {
    const double2 pair = ((GLOBAL const double2 *)row)[i];
    sum[2 * i] += factor * pair.x;
    sum[2 * i + 1] += factor * pair.y;
  }
}

KERNEL(THREADS) score(GLOBAL const double *RESTRICT white, GLOBAL const int *RESTRICT slots,
                      GLOBAL const unsigned char *RESTRICT pending,
                      GLOBAL const int *RESTRICT segments, int rows, int cols, int size, int guard,
                      int center, int prior, double ridge, GLOBAL float *RESTRICT scores,
                      int segment_count, GLOBAL double *workspace) {
  // Volatile, or the compiler hoists all 136 entries into registers that it does not have.
  volatile SHARED double block[16][17], inverse[16], solved[16];
  SHARED int chunk[CHUNK];
  GLOBAL double *scatter = workspace + (i64)GROUP * (2 * HEIGHT + CHUNK + 1) * STRIDE;
  GLOBAL double *factor = scatter + HEIGHT * STRIDE, *moved = factor + HEIGHT * STRIDE;
  GLOBAL double *sums = moved + CHUNK * STRIDE;
  const int t = THREAD;

  for (int segment = GROUP; segment < segment_count; segment += GROUPS) {
    const Walk w = {rows, cols, size, guard, segments[3 * segment], segments[3 * segment + 1]};
    const int last = segments[3 * segment + 2];
    int count = prior;
    for (int j = t; j < HEIGHT; j += THREADS) {
      sums[j] = 0;
      for (int i = 0; i <= (j | 15); i++)
        scatter[i * STRIDE + j] = i != j ? 0 : i < RANK ? prior + ridge : 1;
    }

    for (int col = w.first; col <= last; col++) {
      const int entering = moves(w, col, 0), total = entering + moves(w, col, 1);
      for (int base = 0; base < total; base += CHUNK) {
        const int used = min(CHUNK, total - base), added = entering - base;
        for (int k = t; k < used; k += THREADS)
          chunk[k] = moved_slot(w, slots, col, k >= added, k >= added ? k - added : base + k);
        BARRIER();
        for (int k = 0; k < used; k++) count += chunk[k] < 0 ? 0 : k < added ? 1 : -1;
        for (int j = t; j < HEIGHT; j += THREADS) {
          double change = 0;
          UNROLL_4 for (int k = 0; k < used; k++) {
            const double value = chunk[k] >= 0 && j < RANK ? white[(i64)chunk[k] * RANK + j] : 0;
            moved[k * STRIDE + j] = value;
            change += k < added ? value : -value;
          }
          sums[j] += change;
        }
        BARRIER();
        // The triangle's strips of 16 x 16 entries, shared out evenly.
        for (int item = t, top = 0, before = 0; item < 8 * BLOCKS * (BLOCKS + 1); item += THREADS) {
          for (; item - before >= HEIGHT - top; top += 16) before += HEIGHT - top;
          const int j = top + item - before;
          double change[16] = {0};
          UNROLL_4 for (int k = 0; k < used; k++) {
            const double value = moved[k * STRIDE + j];
            add_row(change, moved + k * STRIDE + top, k < added ? value : -value);
          }
          UNROLL for (int i = 0; i < 16; i++) change[i] += scatter[(top + i) * STRIDE + j];
          UNROLL for (int i = 0; i < 16; i++) scatter[(top + i) * STRIDE + j] = change[i];
        }
        BARRIER();
      }
      const int pixel = w.row * cols + col;
      if (!pending[pixel]) continue;

      const double share = center ? 1.0 / count : 0;
      GLOBAL const double *point = white + (i64)slots[pixel] * RANK;
      double norm = 0, doubt = 0;
      for (int top = 0; top < HEIGHT; top += 16) {
        for (int j = top + t; j <= HEIGHT; j += THREADS) {
          double entry[16];
          UNROLL for (int i = 0; i < 16; i++)
            entry[i] = j < HEIGHT ? scatter[(top + i) * STRIDE + j]
                                  : top + i < RANK ? point[top + i] : 0;
          add_row(entry, sums + top, j < HEIGHT ? -share * sums[j] : -share);
          UNROLL_4 for (int k = 0; k < top; k++)
            add_row(entry, factor + k * STRIDE + top, -factor[k * STRIDE + j]);
          UNROLL for (int i = 0; i < 16; i++) {
            factor[(top + i) * STRIDE + j] = entry[i];
            if (j < top + 16) block[i][j - top] = entry[i];
          }
        }
        BARRIER();
        // The diagonal block, leaving each row unscaled by its pivot's root.
        NO_UNROLL for (int k = 0; k < 16; k++) {
          const double root = rsqrt(block[k][k]);
          if (t == 0) inverse[k] = root;
          for (int item = 16 * (k + 1) + t; item < 256; item += THREADS)
            if (item % 16 >= item / 16)
              block[item / 16][item % 16] -= block[k][item / 16] * root * (block[k][item % 16] * root);
          BARRIER();
        }
        for (int j = top + t; j <= HEIGHT; j += THREADS) {
          double entry[16];
          UNROLL for (int i = 0; i < 16; i++) entry[i] = factor[(top + i) * STRIDE + j];
          UNROLL for (int k = 0; k < 16; k++) {
            entry[k] *= inverse[k];
            factor[(top + k) * STRIDE + j] = j == top + k ? inverse[k] : entry[k];
            const double scaled = entry[k] * inverse[k];
            UNROLL for (int i = k + 1; i < 16; i++) entry[i] -= block[k][i] * scaled;
          }
        }
        BARRIER();
      }

      // Back-substitute for v = S⁻¹x. The factor's diagonal holds reciprocals.
      GLOBAL double *rest = moved;
      for (int i = t; i < HEIGHT; i += THREADS) moved[STRIDE + i] = rest[i] = factor[i * STRIDE + HEIGHT];
      for (int top = HEIGHT - 16; top >= 0; top -= 16) {
        for (int item = t; item < 256; item += THREADS)
          block[item / 16][item % 16] = factor[(top + item / 16) * STRIDE + top + item % 16];
        BARRIER();
        if (t == 0) {
          double v[16];
          UNROLL for (int i = 0; i < 16; i++) {
            v[i] = rest[top + i];
            norm += moved[STRIDE + top + i] * moved[STRIDE + top + i];
          }
          UNROLL for (int k = 15; k >= 0; k--) {
            solved[k] = v[k] *= block[k][k];
            doubt += ridge / TOLERANCE * v[k] * v[k];
            UNROLL for (int i = 0; i < k; i++) v[i] -= block[i][k] * v[k];
          }
        }
        BARRIER();
        for (int i = t; i < top; i += THREADS) {
          double known = 0;
          UNROLL for (int k = 0; k < 16; k++) known += factor[i * STRIDE + top + k] * solved[k];
          rest[i] -= known;
        }
      }
      if (t == 0) scores[pixel] = TRUSTED(norm, doubt, count);
      BARRIER();
    }
  }
}
