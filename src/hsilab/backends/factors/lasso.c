// Lawson and Hanson's method for a library of N spectra, of which at most MOST are in use at once.
// `_active_set` in solvers/cpu.py explains the method and its names. The kernel in solvers/ gives a
// pixel to each thread, which is too slow for long rows. Here THREADS threads share a pixel's
// columns, and the first of them chooses each sweep.

#define SWEPT(row, col) swept[(row) * N + (col)]

// The sweep that comes next. It adds unknown `k` if `place` is -1, and otherwise removes it from
// that place. `count` is the number of the other members. If `k` is -1, the pixel is solved.
typedef struct {
  int k, place, count;
} Sweep;

// Solves the pixels from `first` up to `end`. Each group has MOST + 2 rows of `workspace`, and one
// of `all_places`, which holds each unknown's place among the members, or -1.
KERNEL(THREADS) lasso(GLOBAL const double *RESTRICT targets, double penalty,
                      GLOBAL const double *RESTRICT gram, int first, int end, GLOBAL double *workspace,
                      GLOBAL int *all_places, GLOBAL float *RESTRICT out) {
  SHARED double pivots[MOST], overlaps[MOST], current[MOST], gains[THREADS];
  SHARED int members[MOST], bests[THREADS];
  SHARED Sweep next;
  GLOBAL double *value = workspace + (i64)GROUP * (MOST + 2) * N, *schur = value + N, *swept = schur + N;
  GLOBAL int *places = all_places + GROUP * N;
  for (i64 pixel = first + GROUP; pixel < end; pixel += GROUPS) {
    for (int col = THREAD; col < N; col += THREADS)
      value[col] = targets[pixel * N + col] - penalty, schur[col] = gram[col * N + col], places[col] = -1;
    int in_use = 0, rounds = 0;  // Only the first thread keeps these and `enough` up to date.
    double enough = 0;
    for (;;) {
      int best = 0;
      double gain = 0;
      for (int col = THREAD; col < N; col += THREADS) {
        const double slope = value[col], left = schur[col];
        if (slope > 0 && slope * slope > gain * left && places[col] < 0 && left > DEPENDENT * gram[col * N + col])
          best = col, gain = slope * slope / left;
      }
      gains[THREAD] = gain, bests[THREAD] = best;
      BARRIER();

      if (THREAD == 0) {
        double step = 1;
        int blocking = -1;
        UNROLL_4 for (int p = 0; p < in_use; p++) pivots[p] = value[members[p]];
        for (int p = 0; p < in_use; p++) {
          const double now = current[p], goal = pivots[p];
          if (goal < 0 && now <= step * (now - goal)) step = now / (now - goal), blocking = p;
        }
        for (int p = 0; p < in_use; p++) current[p] += step * (pivots[p] - current[p]);
        next.place = blocking;
        if (blocking >= 0) {
          next.k = members[blocking], next.count = --in_use;
          members[blocking] = members[in_use], current[blocking] = current[in_use];
          places[members[blocking]] = blocking;
          places[next.k] = -1;
        } else {
          UNROLL_16 for (int t = 1; t < THREADS; t++)  // Of equal spectra, take the first.
            if (gains[t] > gain || (gains[t] == gain && bests[t] < best)) gain = gains[t], best = bests[t];
          enough = fmax(enough, CONVERGED * gain);
          next.k = gain <= enough || in_use == MOST || rounds++ == 10 * N ? -1 : best;
          next.count = in_use;
          if (next.k >= 0) members[in_use] = best, current[in_use] = 0, places[best] = in_use++;
        }
      }
      BARRIER();

      const int k = next.k, place = next.place, count = next.count;
      if (k < 0) break;
      for (int p = THREAD; p < count; p += THREADS)
        pivots[p] = SWEPT(p == place ? count : p, k), overlaps[p] = gram[k * N + members[p]];
      const double own_value = value[k], sign = place < 0 ? 1 : -1;
      double pivot = place < 0 ? gram[k * N + k] : SWEPT(place, k);
      BARRIER();

      for (int p = 0; p < (place < 0 ? count : 0); p++) pivot -= overlaps[p] * pivots[p];
      const double inverse = 1 / pivot;
      for (int col = THREAD; col < N; col += THREADS) {
        double entry;
        if (place < 0) {
          entry = gram[k * N + col];
          UNROLL_4 for (int p = 0; p < count; p++) entry -= overlaps[p] * SWEPT(p, col);
          if (places[col] >= 0 && col != k) entry = pivots[places[col]];
        } else {
          entry = SWEPT(place, col);
          SWEPT(place, col) = SWEPT(count, col);
        }
        // Column k starts again from zero, and then takes the same update as the others.
        const double kept = col != k, scaled = col == k ? -sign * inverse : entry * inverse;
        UNROLL_4 for (int p = 0; p < count; p++) SWEPT(p, col) = kept * SWEPT(p, col) - pivots[p] * scaled;
        value[col] = kept * value[col] - own_value * scaled;
        schur[col] = col == k ? -inverse : schur[col] - entry * scaled;
        SWEPT(count, col) = sign * scaled;
      }
    }
    for (int col = THREAD; col < N; col += THREADS)
      out[pixel * N + col] = places[col] < 0 ? 0 : fmax(current[places[col]], 0.0);
    BARRIER();
  }
}
