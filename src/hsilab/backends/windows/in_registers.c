// For RANK <= 240. Constants: REAL, DOUBLE, ROUNDING.
// Thread (ty, tx) of 16 x 16 holds entry (16i + ty, 16j + tx) of the lower
// triangle for every j <= i. The matrix is bordered by one more row of blocks: the pixel x, and
// 15 random probes p. Eliminating the matrix leaves -xᵀS⁻¹x and -pᵀS⁻¹x in the corner, and the
// latter estimate how much rounding can have changed the score.

#include "walk.h"

#if DOUBLE
#define PACK double2
#define PER 2
#define UNPACK(p, to) (to)[0] = p.x, (to)[1] = p.y
#define RSQRT rsqrt
#define SCATTER volatile REAL  // there are no registers left for it
#else
#define PACK float4
#define PER 4
#define UNPACK(p, to) (to)[0] = p.x, (to)[1] = p.y, (to)[2] = p.z, (to)[3] = p.w
#define RSQRT FAST_RSQRT
#define SCATTER REAL
#endif
#define CHUNK (8 * PER)
#define PACKS (BLOCKS / PER + 1)
#define VECTOR (16 * PACKS)  // packs in a vector, ordered so that a thread's values are adjacent

FUNCTION void read_vector(LOCAL const PACK *vector, int t, int from, int to, REAL *values) {
  UNROLL for (int q = 0; q < PACKS; q++) {
    if (PER * (q + 1) <= from || PER * q >= to) continue;
    const PACK pack = vector[16 * q + t];
    UNPACK(pack, values + PER * q);
  }
}

// a += sign · down · acrossᵀ on the blocks from `from` up to `to`.
FUNCTION void add_outer(REAL a[BLOCKS + 1][BLOCKS + 1], REAL sign, LOCAL const PACK *down,
                        LOCAL const PACK *across, int ty, int tx, int from, int to) {
  REAL rows[4 * PACKS], cols[PER * PACKS];
  read_vector(down, ty, from, to, rows);
  read_vector(across, tx, from, to, cols);
  UNROLL for (int i = 0; i <= BLOCKS; i++) {
    UNROLL for (int j = 0; j <= BLOCKS; j++)
      if (from <= j && j <= i && i < to) a[i][j] += sign * rows[i] * cols[j];
  }
}

// This thread's row of the factor in a panel of columns. All threads repeat the diagonal block,
// which is quicker than waiting for one of them.
FUNCTION void factor_panel(LOCAL const PACK *panel, int width, int corner, LOCAL REAL *out) {
  REAL d[9][8];
  UNROLL for (int i = 0; i <= 8; i++) {
    UNROLL for (int q = 0; q < 8 / PER; q++) {
      if (i > width || PER * q > i || PER * q >= width) continue;
      const PACK pack = panel[256 * q + (i < width ? corner + i : THREAD)];
      UNPACK(pack, d[i] + PER * q);
    }
  }
  UNROLL for (int k = 0; k < 8; k++) {
    if (k >= width) continue;
    const REAL inverse = RSQRT(d[k][k]);
    UNROLL for (int i = k + 1; i <= 8; i++) {
      if (i > width) continue;
      d[i][k] *= inverse;
      UNROLL for (int j = k + 1; j < 8; j++) if (j <= i && j < width) d[i][j] -= d[i][k] * d[j][k];
    }
    out[PER * VECTOR * k] = d[width][k];
  }
}

// Eliminates 16 columns. Finished rows and columns go on receiving updates; nothing reads them.
FUNCTION void eliminate(REAL a[BLOCKS + 1][BLOCKS + 1], const int block, LOCAL PACK *panel,
                        LOCAL PACK *vectors, LOCAL REAL *mine, int ty, int tx) {
  // Once finished blocks have freed their registers, take more columns between barriers.
  const int is_roomy = BLOCKS - block <= 11, width = is_roomy && !DOUBLE ? 8 : 4;
  NO_UNROLL for (int start = 0; start < 16; start += width) {
    const int k = tx - start;
    if (0 <= k && k < width) {
      UNROLL for (int i = 0; i <= BLOCKS; i++)
        if (i >= block) ((LOCAL REAL *)(panel + 256 * (k / PER) + 16 * i + ty))[k % PER] = a[i][block];
    }
    BARRIER();
    if (THREAD >= 16 * block && THREAD < 16 * (BLOCKS + 1)) factor_panel(panel, width, 16 * block + start, mine);
    BARRIER();
    if (is_roomy) {
      UNROLL for (int k = 0; k < 8; k++)
        if (k < width) add_outer(a, -1, vectors + k * VECTOR, vectors + k * VECTOR, ty, tx, block, BLOCKS + 1);
    } else {
      NO_UNROLL for (int k = 0; k < 4; k++)
        add_outer(a, -1, vectors + k * VECTOR, vectors + k * VECTOR, ty, tx, block, BLOCKS + 1);
    }
  }
}

KERNEL(256) score(GLOBAL const REAL *RESTRICT white, GLOBAL const int *RESTRICT slots,
                  GLOBAL const unsigned char *RESTRICT pending, GLOBAL const int *RESTRICT segments,
                  int rows, int cols, int size, int guard, int center, int prior, REAL ridge,
                  GLOBAL float *RESTRICT scores) {
  SHARED PACK vectors[CHUNK * VECTOR], panel[512];
  SHARED int chunk[CHUNK];
  // Neighbouring lanes share a row or a column, which halves the cost of their shared loads.
  const int t = THREAD, tx = (t & 1) | (t >> 1 & 6) | (t >> 2 & 8);
  const int ty = (t >> 1 & 1) | (t >> 3 & 2) | (t >> 4 & 12);
  // Thread t also looks after band t: this is its place in the first vector.
  LOCAL REAL *mine = (LOCAL REAL *)vectors + (t / (16 * PER) * 16 + t % 16) * PER + t / 16 % PER;
  const int has_place = t < PER * VECTOR, last = segments[3 * GROUP + 2];
  const Walk w = {rows, cols, size, guard, segments[3 * GROUP], segments[3 * GROUP + 1]};

  SCATTER scatter[BLOCKS * (BLOCKS + 1) / 2];
  REAL a[BLOCKS + 1][BLOCKS + 1];
  REAL sum = 0, diagonal = prior, peak = 0;
  GLOBAL const REAL *band = white + min(t, RANK - 1);
  int count = prior;
  UNROLL for (int i = 0; i < BLOCKS; i++) {
    UNROLL for (int j = 0; j <= i; j++)
      scatter[i * (i + 1) / 2 + j] = i != j || tx != ty ? 0 : 16 * i + ty < RANK ? prior + ridge : 1;
  }

  for (int col = w.first; col <= last; col++) {
    NO_UNROLL for (int leaving = 0; leaving < 2; leaving++) {
      const int total = moves(w, col, leaving);
      const REAL sign = leaving ? -1 : 1;
      for (int base = 0; base < total; base += CHUNK) {
        if (t < CHUNK) chunk[t] = RANK * moved_slot(w, slots, col, leaving, base + t);
        BARRIER();
        REAL values[CHUNK], change = 0, squares = 0;
        int present = 0;
        UNROLL for (int k = 0; k < CHUNK; k++) {
          values[k] = 0;
          if (chunk[k] >= 0) values[k] = band[chunk[k]], present++;
        }
        count += leaving ? -present : present;
        UNROLL for (int k = 0; k < CHUNK; k++) {
          if (t < RANK) mine[PER * VECTOR * k] = values[k];
          change += values[k];
          squares += values[k] * values[k];
        }
        for (int k = 0; k < CHUNK && t >= RANK && t < 16 * BLOCKS; k++) mine[PER * VECTOR * k] = 0;
        sum += t < RANK ? sign * change : 0;
        diagonal += sign * squares;
        peak = fmax(peak, diagonal);
        BARRIER();
        // The change is summed apart from the running total, which then rounds only once.
        UNROLL for (int i = 0; i < BLOCKS; i++) {
          UNROLL for (int j = 0; j <= i; j++) a[i][j] = 0;
        }
        const int used = min(CHUNK, total - base);
        NO_UNROLL for (int k = 0; k < used; k++)
          add_outer(a, 1, vectors + k * VECTOR, vectors + k * VECTOR, ty, tx, 0, BLOCKS);
        UNROLL for (int i = 0; i < BLOCKS; i++) {
          UNROLL for (int j = 0; j <= i; j++) scatter[i * (i + 1) / 2 + j] += sign * a[i][j];
        }
      }
    }
    const int pixel = w.row * cols + col;
    if (!pending[pixel]) continue;

    BARRIER();
    if (has_place) {
      const REAL mean = center ? sum / count : 0;
      mine[0] = mean;
      mine[PER * VECTOR] = sum;
      mine[2 * PER * VECTOR] = t < RANK ? white[(i64)slots[pixel] * RANK + t] - mean : 0;
      mine[3 * PER * VECTOR] = t >= RANK ? 0 : sqrt(peak * (REAL)ROUNDING + ridge / (REAL)TOLERANCE);
    }
    BARRIER();
    REAL border[PER * PACKS];
    read_vector(vectors + (ty ? 3 : 2) * VECTOR, tx, 0, BLOCKS, border);
    unsigned int signs = (t + 1) * 0x9E3779B1u;
    signs = (signs ^ signs >> 15) * 0x85EBCA6Bu;
    signs = ty ? (signs ^ signs >> 13) * 0xC2B2AE35u >> 16 : 0;
    UNROLL for (int i = 0; i < BLOCKS; i++) {
      UNROLL for (int j = 0; j <= i; j++) a[i][j] = scatter[i * (i + 1) / 2 + j];
      a[BLOCKS][i] = signs >> i & 1 ? -border[i] : border[i];
    }
    a[BLOCKS][BLOCKS] = 0;
    add_outer(a, -1, vectors, vectors + VECTOR, ty, tx, 0, BLOCKS);

    // Spelt out: asked to unroll so long a loop, compilers sometimes put `a` in memory instead.
#define ELIMINATE(block) if ((block) < BLOCKS) eliminate(a, block, panel, vectors, mine, ty, tx);
#define ELIMINATE_5(b) ELIMINATE(b) ELIMINATE(b + 1) ELIMINATE(b + 2) ELIMINATE(b + 3) ELIMINATE(b + 4)
    ELIMINATE_5(0) ELIMINATE_5(5) ELIMINATE_5(10)

    LOCAL REAL *corner = (LOCAL REAL *)panel;
    if (tx == 0) corner[ty] = a[BLOCKS][BLOCKS];
    BARRIER();
    if (t == 0) {
      REAL doubt = 0;
      for (int probe = 1; probe < 16; probe++) doubt += corner[probe] * corner[probe] / 15;
      const REAL norm = -corner[0];
      const int trusted = count >= RANK + center && norm < FLOAT_INFINITY &&
                          doubt <= norm + (REAL)TOLERANCE / count;
      scores[pixel] = trusted ? count * norm : NOT_A_NUMBER;
    }
  }
}
