// Scores for 2 x 2 pixels from one factorisation. S is the scatter matrix of the background that
// all four have. The rest of their backgrounds lies in two *rings*: one around the part that is in
// all their windows, and one along the edge of the square that holds their guards. Let the rows of Y
// be the ring pixels in the background of x, and let g = Y·S⁻¹x. By Woodbury's identity,
//   xᵀ(S + YᵀY)⁻¹x = xᵀS⁻¹x - gᵀ(I + Y·S⁻¹Yᵀ)⁻¹g.
// The rings become 128 more rows below the border, and the elimination is repeated on them. Then 64
// threads finish each pixel. The constants are those of in_registers.c.

#define RING 128
#define MOST 63  // The most ring pixels in the background of one pixel.
#define SIDES (1 + PROBES)  // The right-hand sides are the pixel and the probes.

typedef struct {
  int slots[RING];
  int4 users[RING / 4];  // A byte for each of the four pixels, which is 1 if it uses this ring pixel.
  unsigned char members[4][64];
  Four diagonal[8][2];
} Rings;

typedef union {
  struct { float among[RING * (RING + 1) / 2], against[RING][17]; } found;
  Four pivots[2][4][20];
} Products;

// Moves (y, x) from the corner of a square, `side` + 1 wide, to the index-th position on its edge.
FUNCTION void on_edge(int index, int side, int *y, int *x) {
  const int along = index % side, edge = index / side;
  *y += edge == 0 ? 0 : edge == 1 ? along : edge == 2 ? side : side - along;
  *x += edge == 0 ? along : edge == 1 ? side : edge == 2 ? side - along : 0;
}

FUNCTION void find_ring_pixel(Walk w, GLOBAL const int *slots, int col, LOCAL Rings *rings) {
  const int t = THREAD, is_outer = t < 4 * w.size, reach = w.guard / 2;
  int y = is_outer ? window_start(w.row, w.size, w.rows) : w.row - reach;
  int x = is_outer ? window_start(col, w.size, w.cols) : col - reach;
  int slot = -1, users = 0;
  if (t < 4 * (w.size + w.guard)) {
    on_edge(is_outer ? t : t - 4 * w.size, is_outer ? w.size : w.guard, &y, &x);
    const int is_shared = is_within(y, shared_top(w), shared_height(w)) &&
                          shared_left(w, col) <= x && x < shared_right(w, col);
    if (is_outer != is_shared) slot = slot_at(w, slots, y, x);
  }
  for (int q = 0; q < 4 && slot >= 0; q++) {
    const int row = w.row + q / 2, column = col + q % 2;
    const int inside = is_within(y, window_start(row, w.size, w.rows), w.size) &&
                       is_within(x, window_start(column, w.size, w.cols), w.size);
    const int guarded = is_within(y, row - reach, w.guard) && is_within(x, column - reach, w.guard);
    users |= (inside && !guarded) << 8 * q;
  }
  rings->slots[t] = slot;
  ((LOCAL int *)rings->users)[t] = users;
}

// Lists the ring pixels that each of the four pixels uses. Returns the four counts, one in each
// byte.
FUNCTION int list_members(LOCAL Rings *rings) {
  int before = 0, all = 0;
  UNROLL_4 for (int i = 0; i < RING / 4; i++) {
    const int4 users = rings->users[i];
    const int rest = THREAD - 4 * i;
    if (rest >= 0) before = all + (rest > 0) * users.x + (rest > 1) * users.y + (rest > 2) * users.z;
    all += users.x + users.y + users.z + users.w;
  }
  for (int q = 0; q < 4 && THREAD < RING; q++)
    if (((LOCAL int *)rings->users)[THREAD] >> 8 * q & 1) rings->members[q][before >> 8 * q & 255] = THREAD;
  return all;
}

FUNCTION void load_rings(Triangle a, GLOBAL const float *white, LOCAL const float *mean, LOCAL const Rings *rings) {
  EACH(i, MAIN, SQUARES) EACH_ENTRY {
    const int slot = max(rings->slots[ROW(i - MAIN, e)], 0);  // A missing pixel's row is never read.
    EACH(j, 0, i + 1)
      a[i][j][e] = 32 * j < RANK && COL(j, e) < RANK ? white[slot * RANK + COL(j, e)] - mean[COL(j, e)] : 0;
  }
}

FUNCTION void solve_panel(LOCAL const Four *panel, LOCAL const Rings *rings, float *row) {
  read_row(panel, THREAD, 8, row);
  UNROLL for (int k = 0; k < 8; k++) {
    const Four factor[2] = {rings->diagonal[k][0], rings->diagonal[k][k / 4]};
    UNROLL for (int j = 0; j < k; j++) row[k] -= row[j] * factor[j / 4].at[j % 4];
    row[k] *= FAST_RECIPROCAL(factor[1].at[k % 4]);
  }
}

// Eliminates a square's columns from the rings, with the factor that `eliminate` saved in `kept`.
FUNCTION void eliminate_in_rings(Triangle a, const int square, LOCAL Buffers *buffers, LOCAL Rings *rings,
                     const Four *kept, Four *next) {
  NO_UNROLL for (int start = 0; start < min(32, RANK - 32 * square); start += 8) {
    const int corner = 32 * square + start;
    LOCAL float *vectors = (LOCAL float *)buffers->vectors[start / 8 % 2];
    store_panel(a, square, start, MAIN, SQUARES, MAIN, buffers->panel);
    if (THREAD >= corner && THREAD < 32 * MAIN) {
      if (THREAD < corner + 8) rings->diagonal[THREAD - corner][0] = next[0], rings->diagonal[THREAD - corner][1] = next[1];
      float row[8];
      EACH_ENTRY row[e] = next[0].at[e], row[4 + e] = next[1].at[e];
      store_vectors(vectors, THREAD, row);
      if (corner + 8 < RANK) next[0] = kept[corner / 4 + 2], next[1] = kept[corner / 4 + 3];
    }
    BARRIER();
    if (THREAD < RING) {
      float row[8];
      solve_panel(buffers->panel, rings, row);
      store_vectors(vectors, 32 * MAIN + THREAD, row);
    }
    BARRIER();
    add_outer(a, -1, vectors, MAIN, SQUARES, square, SQUARES);
  }
}

FUNCTION void store_products(Triangle a, LOCAL Products *products) {
  EACH(i, MAIN, SQUARES) EACH_ENTRY {
    const int row = ROW(i - MAIN, e), side = COL(BORDER / 32, e) - BORDER;
    if (is_within(side, 0, 16)) products->found.against[row][side] = -a[i][BORDER / 32][e];
    EACH(j, MAIN, i + 1)
      if (j < i || COL(j - MAIN, e) <= row) products->found.among[row * (row + 1) / 2 + COL(j - MAIN, e)] = -a[i][j][e];
  }
}

// One step in eliminating I + Y·S⁻¹Yᵀ. It shifts each row left, so the pivot's column is always
// first.
FUNCTION void pivot_on(int k, const int length, float *row, float *sides, LOCAL Products *products) {
  LOCAL Four *pivots = products->pivots[k % 2][THREAD / 64];
  const int i = THREAD % 64;
  ((LOCAL float *)pivots)[(i - k) & 63] = row[0];
  if (i == k) UNROLL for (int p = 0; p < SIDES; p++) pivots[16 + p / 4].at[p % 4] = sides[p];
  BARRIER();
  if (TENSOR && (i | 31) <= k) return;  // All of this warp's rows are finished.
  const float factor = row[0] * FAST_RECIPROCAL(pivots[0].at[0]);
  UNROLL for (int q = 0; q < 16; q++) {
    if (4 * q >= length) continue;
    const Four four = pivots[q];
    EACH_ENTRY if (q + e > 0) row[4 * q + e - 1] = row[4 * q + e] - factor * four.at[e];
  }
  UNROLL for (int q = 0; 4 * q < SIDES; q++) {
    const Four four = pivots[16 + q];
    EACH_ENTRY if (4 * q + e < SIDES) sides[4 * q + e] -= factor * four.at[e];
  }
}

// Applies Woodbury's identity. Each pixel has 64 threads: one for each row of I + Y·S⁻¹Yᵀ, and the
// last for g. That one's `sides` end as xᵀS⁻¹x and pᵀS⁻¹x for the pixel's whole background. If S is
// centred, `mean_factor` is one over its count, and is added to every product. Returns what the
// rounding in this subtraction adds to the least trusted score.
FUNCTION float add_rings(LOCAL Products *products, LOCAL const Rings *rings, LOCAL const float *corner,
                         int count, int steps, float mean_factor, float *sides) {
  const int q = THREAD / 64, i = THREAD % 64, own = i < count ? rings->members[q][i] : 0;
  float row[64];
  UNROLL for (int j = 0; j < MOST; j++) {
    const int other = j < count ? rings->members[q][j] : 0, high = max(own, other);
    const float product = *(i == MOST ? &products->found.against[other][q]
                                      : &products->found.among[high * (high + 1) / 2 + min(own, other)]);
    row[j] = (j < count && (i < count || i == MOST) ? product + mean_factor : 0) + (i == j);
  }
  row[MOST] = 0;
  // The probes also allow for the rounding of these products.
  const float reach = sqrt((1 + products->found.among[own * (own + 3) / 2]) * (float)ROUNDING);
  const unsigned int signs = random_signs() >> 8;
  UNROLL for (int p = 0; p < SIDES; p++) {
    const int side = p ? 3 + p : q;
    sides[p] = i == MOST ? corner[16 * q + side] : products->found.against[own][side];
    sides[p] += !p ? mean_factor : i == MOST ? 0 : signs >> p & 1 ? reach : -reach;
    if (i >= count && i != MOST) sides[p] = 0;
  }
  const float least_trusted = sides[0] * (float)ROUNDING;
  BARRIER();
  int k = 0;
  NO_UNROLL do pivot_on(k, 64, row, sides, products); while (++k < steps - 32);
  NO_UNROLL do pivot_on(k, 32, row, sides, products); while (++k < steps);
  return least_trusted;
}
