// For RANK <= 240. Constants: REAL, DOUBLE, TENSOR, ROUNDING, EXTRA_BYTES.
// Thread t looks after band t, and all share the matrix as outer.h lays it out. It is bordered by
// 16 more rows: the pixels x, and random probes p. Eliminating the matrix leaves -xᵀS⁻¹x and
// -pᵀS⁻¹x in the corner, and the latter estimate how much rounding can have changed the score.

#include "walk.h"

#define POINTS (SPAN * SPAN)
#define PROBES (16 - POINTS)
#define BORDER (16 * BLOCKS)
#define INNER ((BORDER + 31) / 32)  // squares on the side of the scatter matrix
#define MAIN (BORDER / 32 + 1)  // and with its border
#define SQUARES (MAIN + (SPAN == 2 ? 4 : 0))
#define HAS_ROWS(i) (32 * (i) != BORDER || WARP_ROW == 0)
#define STEPS 30  // eights of pixels listed at a time; two more are fetched ahead, and dropped

FUNCTION unsigned int random_signs() {
  unsigned int signs = (THREAD + 1) * 0x9E3779B1u;
  signs = (signs ^ signs >> 15) * 0x85EBCA6Bu;
  signs = (signs ^ signs >> 13) * 0xC2B2AE35u;
  return signs ^ signs >> 16;
}

#include "outer.h"
#include "elimination.h"
#if SPAN == 2
#include "quartet.h"
#endif

typedef struct {
  Buffers buffers;
  REAL mean[256], sums[256], probe[256], points[POINTS][256];
  int4 offsets[64];
  float4 exists[64];
} Space;

// What a thread keeps of its band over the window.
typedef struct { REAL count, sum, squares, peak, next[8]; } Band;

// The moves on arriving at a column, in eights: those that enter, then those that leave.
FUNCTION int eights(Walk w, int col, int leaving) { return (moves(w, col, leaving) + 7) / 8; }

FUNCTION int listed_slot(Walk w, GLOBAL const int *slots, int col, int index) {
  const int entering = 8 * eights(w, col, 0), leaving = index >= entering;
  return moved_slot(w, slots, col, leaving, index - leaving * entering);
}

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
  publish(vectors, THREAD, values);
}

// Sets `a` to the change in the scatter matrix on arriving at `col`. It is summed apart from the
// running total, which then rounds only once. `slot` is this thread's of the first moves.
FUNCTION void find_change(Triangle a, Band *band, Walk w, GLOBAL const REAL *white,
                          GLOBAL const int *slots, int col, int slot, LOCAL Space *space) {
  EACH(i, 0, MAIN) EACH(j, 0, i + 1) EACH_ENTRY a[i][j][e] = 0;
  const int entering = eights(w, col, 0), total = entering + eights(w, col, 1);
#define SIGN(step) (base + (step) < entering ? 1 : -1)
#define VECTORS(step) ((LOCAL REAL *)&space->buffers + (step) % 2 * 8 * PITCH)
  // PoCL takes minutes to compile barriers that might be skipped, so there these loops always run.
  // NVIDIA's compiler, told as much, runs out of registers.
  NO_UNROLL for (int base = 0; base < total || (!TENSOR && !base); base += STEPS) {
    if (base) slot = listed_slot(w, slots, col, 8 * base + THREAD);
    ((LOCAL int *)space->offsets)[THREAD] = max(slot, 0) * RANK;
    ((LOCAL float *)space->exists)[THREAD] = slot >= 0 && THREAD < 8 * STEPS;
    BARRIER();
    fetch(band, white, space->offsets);
    take(band, space->exists, SIGN(0), VECTORS(0));
    fetch(band, white, space->offsets + 2);
    BARRIER();
    NO_UNROLL for (int step = 0; step < min(STEPS, total - base) || (!TENSOR && !step); step++) {
      add_outer(a, SIGN(step), VECTORS(step), 0, INNER, 0, INNER);
      take(band, space->exists + 2 * (step + 1), SIGN(step + 1), VECTORS(step + 1));
      fetch(band, white, space->offsets + 2 * (step + 2));
      BARRIER();
    }
  }
}

FUNCTION void set_border(Triangle a, LOCAL const Space *space) {
  if (WARP_ROW != BORDER % 32) return;
  const unsigned int signs = random_signs();
  EACH(j, 0, INNER) EACH_ENTRY {
    const int row = ROW(0, e) % 16;
    const REAL probe = space->probe[COL(j, e)];
    a[BORDER / 32][j][e] = row < POINTS ? space->points[row % POINTS][COL(j, e)]
                           : signs >> (4 * j + e) & 1 ? -probe : probe;
  }
}

KERNEL(256) score(GLOBAL const REAL *RESTRICT white, GLOBAL const int *RESTRICT slots,
                  GLOBAL const unsigned char *RESTRICT pending, GLOBAL const int *RESTRICT segments,
                  int rows, int cols, int size, int guard, int center, int prior, REAL ridge,
                  GLOBAL float *RESTRICT scores) {
#if SPAN == 2
  SHARED union { Space space; Products products; } shared;
  SHARED Rings rings;
#else
  SHARED struct { Space space; } shared;
#endif
  SHARED REAL corner[16 * POINTS];
  LOCAL Space *space = &shared.space;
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
  // Halves lose their low bits near zero, as if the diagonal had once held a quarter.
  Band band = {(REAL)prior, 0, (REAL)prior, TENSOR && !DOUBLE ? 0.25f : 0};
  int upcoming = listed_slot(w, slots, col, t);

  do {
    REAL own[POINTS];
    int is_pending = 0;
    UNROLL for (int q = 0; q < POINTS; q++) {
      const int slot = slot_at(w, slots, w.row + q / 2, col + q % 2);
      own[q] = slot >= 0 && t < RANK ? white[slot * RANK + t] : 0;
      is_pending |= (slot >= 0 && pending[(w.row + q / 2) * cols + col + q % 2]) << q;
    }
    Triangle a;
    find_change(a, &band, w, white, slots, col, upcoming, space);
    upcoming = col < last ? listed_slot(w, slots, col + SPAN, t) : -1;
    const REAL shift = center && band.count > 0 ? 1 / band.count : 0, sum = t < RANK ? band.sum : 0;
    space->sums[t] = sum;
    space->mean[t] = sum * shift;
    UNROLL for (int q = 0; q < POINTS; q++) space->points[q][t] = own[q] - sum * shift;
    space->probe[t] = t < RANK ? sqrt(band.peak * (REAL)ROUNDING + ridge / (REAL)TOLERANCE) : 0;
#if SPAN == 2
    if (t < RING) find_ring_pixel(w, slots, col, &rings);
#endif
    EACH(i, 0, INNER) EACH(j, 0, i + 1) {
      Four four = SCATTER(i, j);
      EACH_ENTRY a[i][j][e] = four.at[e] += a[i][j][e];
      SCATTER(i, j) = four;
    }
    BARRIER();
    if (SPAN == 1 && !is_pending) continue;  // PoCL miscompiles a jump past the quartet

    if (center) add_one_outer(a, -1, space->mean, space->sums, 0, INNER, 0, INNER);
    set_border(a, space);
    Four kept[SPAN == 2 ? 4 * BLOCKS : 1];
#define ELIMINATE(square) eliminate(a, square, &space->buffers, kept)
    EVERY_SQUARE(ELIMINATE)
    EACH_ENTRY {
      const int point = COL(BORDER / 32, e) - BORDER;
      if (WARP_ROW == BORDER % 32 && is_within(point, 0, POINTS))
        corner[16 * point + ROW(0, e) % 16] = -a[BORDER / 32][BORDER / 32][e];
    }
    REAL sides[1 + PROBES], doubt = 0, count = band.count;
#if SPAN == 2
    Four next[2] = {kept[0], kept[1]};
    load_rings(a, white, space->mean, &rings);
    const int members = list_members(&rings) >> t / 64 * 8 & 255;
    BARRIER();
#define REPEAT(square) repeat(a, square, &space->buffers, &rings, kept, next)
    EVERY_SQUARE(REPEAT)
    BARRIER();
    share_products(a, &shared.products);
    BARRIER();
    doubt = add_rings(&shared.products, &rings, corner, members, 2 * (size + guard) - !guard, shift, sides);
    count = count < RANK + center ? 0 : count + members;
    sides[0] -= center / count;
#else
    BARRIER();
    UNROLL for (int p = 0; p <= PROBES; p++) sides[p] = corner[p];
#endif
    if (t % 64 == 63 && is_pending >> t / 64 & 1) {
      UNROLL for (int p = 1; p <= PROBES; p++) doubt += sides[p] * sides[p] / PROBES;
      scores[(w.row + t / 128) * cols + col + t / 64 % 2] = TRUSTED(sides[0], doubt, count);
    }
    BARRIER();
  } while ((col += SPAN) <= last);
}
