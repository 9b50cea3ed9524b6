// Reductions along the rows and the columns of a matrix. Constants: PIXEL, THREADS.

#define TEAM ((THREADS + 15) / 16)  // threads to a row

// Sixteen rows to a group.
KERNEL(THREADS) squared_lengths(GLOBAL const PIXEL *RESTRICT x, int count, int width,
                                GLOBAL double *RESTRICT out) {
#if THREADS == 1  // a CPU, whose compiler may then vectorise the sum
#pragma clang fp reassociate(on)
#endif
  SHARED double parts[16 * TEAM];
  for (int item = THREAD; item < 16 * TEAM; item += THREADS) {
    const i64 row = min(GROUP * 16 + item / TEAM, count - 1);
    double total = 0;
    for (int col = item % TEAM; col < width; col += TEAM)
      total += (double)x[row * width + col] * x[row * width + col];
    parts[item] = total;
  }
  BARRIER();
  for (int row = THREAD; row < min(16, count - GROUP * 16); row += THREADS) {
    double total = 0;
    for (int i = 0; i < TEAM; i++) total += parts[row * TEAM + i];
    out[GROUP * 16 + row] = total;
  }
}

// Each group searches a run of rows. `found` holds every group's largest values, then their rows.
KERNEL(THREADS) extremes(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT offsets,
                     int count, int width, int relative, GLOBAL double *RESTRICT found) {
  SHARED double values[THREADS];
  SHARED int rows[THREADS];
  const int share = (count + GROUPS - 1) / GROUPS, end = min(count, (GROUP + 1) * share);
  const int across = min(width, THREADS), down = THREADS / across;
  for (int start = 0; start < width; start += across) {
    const int col = start + THREAD % across;
    double best = -1;
    int where = 0;
    if (col < width && THREAD < across * down) {
      UNROLL_4 for (int row = GROUP * share + THREAD / across; row < end; row += down) {
        double value = fabs(x[(i64)row * width + col] + offsets[col]);
        if (relative) {
          const double last = x[(i64)row * width + width - 1] + offsets[width - 1];
          value = last > 0 ? value / last : 0;
        }
        if (value > best) best = value, where = row;
      }
    }
    values[THREAD] = best, rows[THREAD] = where;
    BARRIER();
    if (THREAD < across && col < width) {
      for (int other = THREAD + across; other < across * down; other += across)
        if (values[other] > best || (values[other] == best && rows[other] < where))
          best = values[other], where = rows[other];
      found[GROUP * width + col] = best;
      found[(GROUPS + GROUP) * width + col] = where;
    }
    BARRIER();
  }
}

KERNEL(THREADS) subtract(GLOBAL const double *RESTRICT x, int count, GLOBAL double *RESTRICT less) {
  const int row = GROUP * THREADS + THREAD;
  if (row < count) less[row] = x[row] - less[row];
}

// `found` holds the largest value that each thread meets, then its row, then the second largest.
KERNEL(THREADS) best_two(GLOBAL const double *RESTRICT x, int count, GLOBAL double *RESTRICT found) {
  const int own = GROUP * THREADS + THREAD, all = GROUPS * THREADS;
  double best = -FLOAT_INFINITY, second = -FLOAT_INFINITY;
  int where = 0;
  UNROLL_16 for (int row = own; row < count; row += all) {
    const double value = x[row];
    second = fmax(second, fmin(best, value));
    if (value > best) best = value, where = row;
  }
  found[own] = best, found[all + own] = where, found[2 * all + own] = second;
}
