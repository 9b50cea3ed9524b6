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

#define STEPS 30  // eights of pixels listed at a time; two more are fetched ahead, and dropped
#define BUFFERS (DOUBLE ? 2 : 3)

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
// In float32 a panel at first updates only the next; the rest overlaps the next one's factoring.
FUNCTION void eliminate(Triangle a, const int square, LOCAL REAL *buffers) {
  LOCAL REAL *panel = buffers + (BUFFERS - 1) * 8 * PITCH;
  const int width = min(32, RANK - 32 * square);
  NO_UNROLL for (int start = 0; start < width; start += 8) {
    const int turn = DOUBLE ? 0 : start / 8 % 2;
    LOCAL REAL *vectors = buffers + turn * 8 * PITCH, *before = buffers + (1 - turn) * 8 * PITCH;
    if (WARP_COL == start) {
      EACH(i, square, SQUARES) EACH_ENTRY
        panel[4 * (LANE / 2 % 2 * PITCH + ROW(i, e)) + LANE % 2 * 2 + e % 2] = a[i][square][e];
    }
    BARRIER();
    const int is_behind = !DOUBLE && square + start > 0;
    REAL row[8];
    if (THREAD < 32 * square) {
      if (is_behind) add_outer(a, -1, before, square + 1, SQUARES, SQUARES);
    } else if (is_behind) {  // in one branch, so that the compiler can interleave the two
      factor_panel((LOCAL const Four *)panel, 32 * square + start, row);
      add_outer(a, -1, before, square + 1, SQUARES, SQUARES);
      publish(vectors, row);
    } else {
      factor_panel((LOCAL const Four *)panel, 32 * square + start, row);
      publish(vectors, row);
    }
    BARRIER();
    if (DOUBLE) {
      add_outer(a, -1, vectors, square, SQUARES, SQUARES);
    } else if (start + 8 < width || BORDER - 32 * square == 16) {
      if (WARP_COL > start) add_outer(a, -1, vectors, square, square + 1, SQUARES);
    } else {
      add_outer(a, -1, vectors, square + 1, square + 2, SQUARES);
    }
  }
}

// The moves on arriving at a column, in eights: those that enter, then those that leave.
FUNCTION int eights(Walk w, int col, int leaving) { return (moves(w, col, leaving) + 7) / 8; }

FUNCTION int listed_slot(Walk w, GLOBAL const int *slots, int col, int index) {
  const int entering = 8 * eights(w, col, 0), leaving = index >= entering;
  return moved_slot(w, slots, col, leaving, index - leaving * entering);
}

// What a thread keeps of its band over the window.
typedef struct { REAL count, sum, squares, peak, next[8]; } Band;

FUNCTION void fetch(Band *band, GLOBAL const REAL *white, LOCAL const int4 *offsets) {
  GLOBAL const REAL *values = white + min(THREAD, RANK - 1);
  UNROLL for (int q = 0; q < 2; q++) {
    const int4 at = offsets[q];
    band->next[4 * q] = values[at.x], band->next[4 * q + 1] = values[at.y];
    band->next[4 * q + 2] = values[at.z], band->next[4 * q + 3] = values[at.w];
  }
}

// Counts the eight pixels last fetched, of those that exist, and publishes them.
FUNCTION void take(Band *band, LOCAL const float4 *exists, REAL sign, LOCAL REAL *vectors) {
  const float4 low = exists[0], high = exists[1];
  const float ones[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  REAL values[8], present = 0, change = 0, squares = 0;
  UNROLL for (int k = 0; k < 8; k++) {
    values[k] = RANK % 32 == 0 || THREAD < RANK ? band->next[k] * ones[k] : 0;
    present += ones[k], change += values[k], squares += values[k] * values[k];
  }
  band->count += sign * present, band->sum += sign * change, band->squares += sign * squares;
  band->peak = fmax(band->peak, band->squares);
  publish(vectors, values);
}

KERNEL(256) score(GLOBAL const REAL *RESTRICT white, GLOBAL const int *RESTRICT slots,
                  GLOBAL const unsigned char *RESTRICT pending, GLOBAL const int *RESTRICT segments,
                  int rows, int cols, int size, int guard, int center, int prior, REAL ridge,
                  GLOBAL float *RESTRICT scores) {
  SHARED Four buffers[BUFFERS][2 * PITCH], lines[PITCH];
  SHARED int4 offsets[64];
  SHARED float4 exists[64];
  SHARED REAL corner[16];
  LOCAL REAL *mean = (LOCAL REAL *)lines, *sums = mean + PITCH;
  LOCAL REAL *point = sums + PITCH, *probe = point + PITCH;
  const int t = THREAD, last = segments[3 * GROUP + 2];
  const Walk w = {rows, cols, size, guard, segments[3 * GROUP], segments[3 * GROUP + 1]};

  int col = w.first;
#if EXTRA_BYTES
  extern __shared__ Four stored[];
#define SCATTER(i, j) stored[((i) * ((i) + 1) / 2 + (j)) * 256 + t]
#else
  // Where registers cannot hold it too, an index that is 0 only at run time keeps it in memory.
  Four stored[INNER * (INNER + 1) / 2];
#define SCATTER(i, j) stored[(i) * ((i) + 1) / 2 + (j) + (SQUARES * (1 + DOUBLE) > 5 && col < 0)]
#endif
  EACH(i, 0, INNER) EACH(j, 0, i + 1) EACH_ENTRY
    SCATTER(i, j).at[e] = ROW(i, e) != COL(j, e) || ROW(i, e) >= BORDER ? 0 : ROW(i, e) < RANK ? prior + ridge : 1;
  // Halves lose their low bits near zero, as if the diagonal had once held this much.
  Band band = {(REAL)prior, 0, (REAL)prior, TENSOR && !DOUBLE ? 0.25f : 0};
  int upcoming = listed_slot(w, slots, w.first, t);

  for (; col <= last; col++) {
    // The change is summed apart from the running total, which then rounds only once.
    Triangle a;
    EACH(i, 0, SQUARES) EACH(j, 0, i + 1) EACH_ENTRY a[i][j][e] = 0;
    const int pixel = w.row * cols + col, is_pending = pending[pixel];
    const REAL own = is_pending && t < RANK ? white[slots[pixel] * RANK + t] : 0;
    const int entering = eights(w, col, 0), total = entering + eights(w, col, 1);
    NO_UNROLL for (int base = 0; base < total; base += STEPS) {
      const int slot = base ? listed_slot(w, slots, col, 8 * base + t) : upcoming;
      ((LOCAL int *)offsets)[t] = max(slot, 0) * RANK;
      ((LOCAL float *)exists)[t] = slot >= 0 && t < 8 * STEPS;
      BARRIER();
      const int steps = min(STEPS, total - base);
#define SIGN(step) (base + (step) < entering ? 1 : -1)
      fetch(&band, white, offsets);
      take(&band, exists, SIGN(0), (LOCAL REAL *)buffers[0]);
      fetch(&band, white, offsets + 2);
      BARRIER();
      NO_UNROLL for (int step = 0; step < steps; step++) {
        add_outer(a, SIGN(step), (LOCAL REAL *)buffers[step % 2], 0, INNER, INNER);
        take(&band, exists + 2 * (step + 1), SIGN(step + 1), (LOCAL REAL *)buffers[1 - step % 2]);
        fetch(&band, white, offsets + 2 * (step + 2));
        BARRIER();
      }
    }
    upcoming = col < last ? listed_slot(w, slots, col + 1, t) : -1;
    sums[t] = t < RANK ? band.sum : 0;
    mean[t] = center && band.count > 0 ? sums[t] / band.count : 0;
    point[t] = own - mean[t];
    probe[t] = t < RANK ? sqrt(band.peak * (REAL)ROUNDING + ridge / (REAL)TOLERANCE) : 0;
    EACH(i, 0, INNER) EACH(j, 0, i + 1) {
      Four four = SCATTER(i, j);
      EACH_ENTRY a[i][j][e] = four.at[e] += a[i][j][e];
      SCATTER(i, j) = four;
    }
    BARRIER();
    if (is_pending) {
      if (center) add_one_outer(a, -1, mean, sums, 0, INNER, INNER);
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
#define ELIMINATE(s) if ((s) < INNER) eliminate(a, (s) % SQUARES, (LOCAL REAL *)buffers);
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
      scores[pixel] = TRUSTED(-corner[0], doubt / 15, band.count);
    }
  }
}
