// Bringing `size` values of type PIXEL into the range in which a factorisation works.

// Each thread leaves the largest of the values that it has read.
KERNEL(256) largest(GLOBAL const PIXEL *RESTRICT block, i64 size, GLOBAL double *RESTRICT out) {
  PIXEL top = block[0];
  UNROLL_4 for (i64 i = GROUP * 256 + THREAD; i < size; i += GROUPS * 256) top = block[i] > top ? block[i] : top;
  out[GROUP * 256 + THREAD] = top;
}

// Each divisor serves `run` values in a row.
KERNEL(256) divide(GLOBAL const PIXEL *RESTRICT block, i64 size, GLOBAL const double *RESTRICT divisors,
                   i64 run, float least, GLOBAL float *RESTRICT out) {
  const i64 i = (i64)GROUP * 256 + THREAD;
  if (i < size) out[i] = fmax((float)(block[i] / divisors[i / run]), least);
}
