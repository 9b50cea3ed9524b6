// The sums behind SISAL's hinge, for N materials. A point is a pixel's N - 1 scores and then a 1.
// Each facet has SUMS of them: N x N products of the points near it, then the N sums of the points
// times their pushes, and then the penalty. __init__.py explains these.

#define SUMS (N * N + N + 1)
#define POINT(p, j) ((j) < N - 1 ? scores[(i64)(p) * (N - 1) + (j)] : 1)

// A group takes one facet and `span` pixels, 128 at a time. Each thread first finds one pixel's
// depth, and then adds the pixels that have a depth to its own sums.
KERNEL(128) facet_sums(GLOBAL const double *RESTRICT scores, int count, int span,
                       GLOBAL const double *RESTRICT unmixer, double width, GLOBAL double *RESTRICT parts) {
  SHARED double depths[128], pushes[128];
  const int begin = GROUP / N * span, end = min(begin + span, count);
  unmixer += GROUP % N * N, parts += (i64)GROUP * SUMS;
  NO_UNROLL for (int first = begin; first < end; first += 128) {
    double depth = width / 2;
    for (int j = 0; j < N; j++) depth -= unmixer[j] * POINT(min(first + THREAD, end - 1), j);
    depths[THREAD] = depth;
    pushes[THREAD] = first + THREAD < end ? fmin(depth / width, 1.0) : 0;
    BARRIER();
    for (int s = THREAD; s < SUMS; s += 128) {
      const int i = s / N, j = s % N;
      double sum = first == begin ? 0 : parts[s];
      UNROLL_4 for (int p = 0; p < 128; p++) {
        const double push = pushes[p];
        if (push > 0) {
          const double product = POINT(first + p, i) * POINT(first + p, j);
          const double penalty = push * (depths[p] - push * width / 2);
          sum += i > N ? penalty : i == N ? push * product : push < 1 ? product : 0;
        }
      }
      parts[s] = sum;
    }
    BARRIER();
  }
}

// A group adds up the parts of 8 of the sums, with 32 threads for each.
KERNEL(256) add_parts(GLOBAL const double *RESTRICT parts, int part_count, GLOBAL double *RESTRICT out) {
  SHARED double sums[256];
  const int s = GROUP * 8 + THREAD % 8;
  double sum = 0;
  UNROLL_4 for (int part = THREAD / 8; part < part_count; part += 32) sum += parts[(i64)part * N * SUMS + min(s, N * SUMS - 1)];
  sums[THREAD] = sum;
  BARRIER();
  if (THREAD < 8 && s < N * SUMS) {
    for (int other = 1; other < 32; other++) sum += sums[THREAD + 8 * other];
    out[s] = sum;
  }
}
