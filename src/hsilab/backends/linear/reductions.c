// Reductions along the rows and the columns of a matrix of PIXEL.

// Sixteen threads to a row.
KERNEL(256) squared_lengths(GLOBAL const PIXEL *RESTRICT x, int count, int width,
                            GLOBAL double *RESTRICT out) {
  SHARED double parts[256];
  const int row = GROUP * 16 + THREAD / 16;
  double total = 0;
  for (int col = THREAD % 16; col < width && row < count; col += 16) {
    const double value = x[(i64)row * width + col];
    total += value * value;
  }
  parts[THREAD] = total;
  BARRIER();
  if (THREAD % 16 == 0 && row < count) {
    for (int i = 1; i < 16; i++) total += parts[THREAD + i];
    out[row] = total;
  }
}

// Each group searches a run of rows. `found` holds every group's largest values, then their rows.
KERNEL(256) extremes(GLOBAL const PIXEL *RESTRICT x, GLOBAL const double *RESTRICT offsets,
                     int count, int width, int relative, GLOBAL double *RESTRICT found) {
  SHARED double values[256];
  SHARED int rows[256];
  const int share = (count + GROUPS - 1) / GROUPS, end = min(count, (GROUP + 1) * share);
  const int across = min(width, 256), down = 256 / across;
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
