// For RANK <= 240. Constants: REAL, DOUBLE, TENSOR, ROUNDING.
// Thread t looks after band t, and all share the matrix as outer.h lays it out. It is bordered by
// 16 more rows: the pixel x, and 15 random probes p. Eliminating the matrix leaves -xᵀS⁻¹x and
// -pᵀS⁻¹x in the corner, and the latter estimate how much rounding can have changed the score.

#include "walk.h"

#define BORDER (16 * BLOCKS)
#define HEIGHT (BORDER + 16)
#define INNER ((BORDER + 31) / 32)  // squares on the side of the scatter matrix

#include "outer.h"

#if DOUBLE
#define PACK double2
#define PER 2
#define RSQRT rsqrt
#else
#define PACK float4
#define PER 4
#define RSQRT FAST_RSQRT
#endif

typedef union { PACK packs[4 / PER]; REAL at[4]; } Four;

// This thread's row of the factor in a panel of eight columns. All threads repeat the diagonal
// block, which is quicker than waiting for one of them.
FUNCTION void factor_panel(LOCAL const Four *panel, int corner, REAL *row) {
  REAL d[9][8];
  UNROLL for (int i = 0; i <= 8; i++) {
    UNROLL for (int q = 0; q < 2; q++) {
      if (4 * q > i) continue;
      const Four four = panel[PITCH * q + (i < 8 ? corner + i : THREAD)];
      EACH_ENTRY d[i][4 * q + e] = four.at[e];
    }
  }
  UNROLL for (int k = 0; k < 8; k++) {
    const REAL inverse = RSQRT(d[k][k]);
    UNROLL for (int i = k + 1; i <= 8; i++) {
      d[i][k] *= inverse;
      UNROLL for (int j = k + 1; j < 8; j++) if (j <= i) d[i][j] -= d[i][k] * d[j][k];
    }
    row[k] = d[8][k];
  }
}

// Eliminates a square's columns. Finished rows and columns go on receiving updates, unread.
FUNCTION void eliminate(Triangle a, const int square, LOCAL REAL *panel, LOCAL REAL *vectors) {
  NO_UNROLL for (int start = 0; start < min(32, RANK - 32 * square); start += 8) {
    if (WARP_COL == start) {
      EACH(i, square, SQUARES) EACH_ENTRY
        panel[4 * (LANE / 2 % 2 * PITCH + ROW(i, e)) + LANE % 2 * 2 + e % 2] = a[i][square][e];
    }
    BARRIER();
    if (THREAD >= 32 * square && THREAD < HEIGHT) {
      REAL row[8];
      factor_panel((LOCAL const Four *)panel, 32 * square + start, row);
      publish(vectors, row);
    }
    BARRIER();
    add_outer(a, -1, vectors, square, SQUARES);
  }
}

// The moves on arriving at a column, in eights: those that enter, then those that leave.
FUNCTION int eights(Walk w, int col, int leaving) { return (moves(w, col, leaving) + 7) / 8; }

FUNCTION int listed_slot(Walk w, GLOBAL const int *slots, int col, int index) {
  const int entering = 8 * eights(w, col, 0), leaving = index >= entering;
  return moved_slot(w, slots, col, leaving, index - leaving * entering);
}

// This thread's band of eight pixels; returns how many of them exist.
FUNCTION int fetch(GLOBAL const REAL *white, LOCAL const int *listed, REAL *values) {
  int present = 0;
  UNROLL for (int k = 0; k < 8; k++) {
    values[k] = listed[k] >= 0 && THREAD < RANK ? white[listed[k] * RANK + THREAD] : 0;
    present += listed[k] >= 0;
  }
  return present;
}

KERNEL(256) score(GLOBAL const REAL *RESTRICT white, GLOBAL const int *RESTRICT slots,
                  GLOBAL const unsigned char *RESTRICT pending, GLOBAL const int *RESTRICT segments,
                  int rows, int cols, int size, int guard, int center, int prior, REAL ridge,
                  GLOBAL float *RESTRICT scores) {
  SHARED Four buffers[2][2 * PITCH], lines[PITCH];
  SHARED int4 listed[64];
  SHARED REAL corner[16];
  LOCAL REAL *mean = (LOCAL REAL *)lines, *sums = mean + PITCH;
  LOCAL REAL *point = sums + PITCH, *probe = point + PITCH;
  const int t = THREAD, last = segments[3 * GROUP + 2];
  const Walk w = {rows, cols, size, guard, segments[3 * GROUP], segments[3 * GROUP + 1]};

  // Where registers cannot hold it too, an index that is 0 only at run time keeps it in memory.
  Four stored[INNER * (INNER + 1) / 2];
  int col = w.first;
#define SCATTER(i, j) stored[(i) * ((i) + 1) / 2 + (j) + (SQUARES * (1 + DOUBLE) > 5 && col < 0)]
  EACH(i, 0, INNER) EACH(j, 0, i + 1) EACH_ENTRY
    SCATTER(i, j).at[e] = ROW(i, e) != COL(j, e) || ROW(i, e) >= BORDER ? 0 : ROW(i, e) < RANK ? prior + ridge : 1;
  // Halves lose their low bits near zero, as if the diagonal had once held this much.
  REAL sum = 0, diagonal = prior, peak = TENSOR && !DOUBLE ? 0.25f : 0;
  int count = prior, upcoming = listed_slot(w, slots, w.first, t);

  for (; col <= last; col++) {
    // The change is summed apart from the running total, which then rounds only once.
    Triangle a;
    EACH(i, 0, SQUARES) EACH(j, 0, i + 1) EACH_ENTRY a[i][j][e] = 0;
    const int pixel = w.row * cols + col, is_pending = pending[pixel];
    const REAL own = is_pending && t < RANK ? white[slots[pixel] * RANK + t] : 0;
    const int entering = eights(w, col, 0), total = entering + eights(w, col, 1);
    NO_UNROLL for (int base = 0; base < total; base += 32) {
      ((LOCAL int *)listed)[t] = base ? listed_slot(w, slots, col, 8 * base + t) : upcoming;
      BARRIER();
      REAL values[8];
      int present = fetch(white, (LOCAL int *)listed, values);
      const int steps = min(32, total - base);
      NO_UNROLL for (int step = 0; step < steps; step++) {
        const int sign = base + step < entering ? 1 : -1;
        REAL change = 0, squares = 0;
        UNROLL for (int k = 0; k < 8; k++) change += values[k], squares += values[k] * values[k];
        count += sign * present, sum += sign * change, diagonal += sign * squares;
        peak = fmax(peak, diagonal);
        publish((LOCAL REAL *)buffers[step % 2], values);
        if (step + 1 < steps) present = fetch(white, (LOCAL int *)listed + 8 * (step + 1), values);
        BARRIER();
        add_outer(a, sign, (LOCAL REAL *)buffers[step % 2], 0, INNER);
      }
    }
    upcoming = col < last ? listed_slot(w, slots, col + 1, t) : -1;
    mean[t] = center && count ? sum / count : 0;
    sums[t] = sum;
    point[t] = own - mean[t];
    probe[t] = t < RANK ? sqrt(peak * (REAL)ROUNDING + ridge / (REAL)TOLERANCE) : 0;
    EACH(i, 0, INNER) EACH(j, 0, i + 1) {
      Four four = SCATTER(i, j);
      EACH_ENTRY a[i][j][e] = four.at[e] += a[i][j][e];
      SCATTER(i, j) = four;
    }
    BARRIER();
    if (is_pending) {
      if (center) add_one_outer(a, -1, mean, sums, 0, INNER);
      if (WARP_ROW == BORDER % 32) {
        unsigned int signs = (t + 1) * 0x9E3779B1u;
        signs = (signs ^ signs >> 15) * 0x85EBCA6Bu;
        signs = (signs ^ signs >> 13) * 0xC2B2AE35u;
        signs ^= signs >> 16;
        EACH(j, 0, INNER) EACH_ENTRY {
          const REAL entry = probe[COL(j, e)];
          a[BORDER / 32][j][e] = ROW(0, e) % 16 == 0 ? point[COL(j, e)]
                                 : signs >> (4 * j + e) & 1 ? -entry : entry;
        }
      }
      // Spelt out: asked to unroll so long a loop, compilers sometimes put `a` in memory instead.
#define ELIMINATE(s) if ((s) < INNER) eliminate(a, (s) % SQUARES, (LOCAL REAL *)buffers[1], (LOCAL REAL *)buffers[0]);
#define ELIMINATE_4(s) ELIMINATE(s) ELIMINATE(s + 1) ELIMINATE(s + 2) ELIMINATE(s + 3)
      ELIMINATE_4(0) ELIMINATE_4(4)
      EACH_ENTRY {
        if (WARP_ROW == BORDER % 32 && COL(BORDER / 32, e) == BORDER)
          corner[ROW(0, e) % 16] = a[BORDER / 32][BORDER / 32][e];
      }
    }
    BARRIER();
    if (is_pending && t == 0) {
      REAL doubt = 0;
      for (int i = 1; i < 16; i++) doubt += corner[i] * corner[i];
      scores[pixel] = TRUSTED(-corner[0], doubt / 15, count);
    }
  }
}
