// The operations that __init__.py describes. Each of `count` threads writes one value of `out`.
// The constant MOST_COLUMNS bounds the width of the matrix that `log_lengths` takes.

#define OWN ((i64)GROUP * 256 + THREAD)

KERNEL(256) copy_words(i64 count, GLOBAL const int *RESTRICT words, i64 start,
                       GLOBAL int *RESTRICT out) {
  if (OWN < count) out[start + OWN] = words[OWN];
}

KERNEL(256) copy_rows(i64 count, GLOBAL const float *RESTRICT values, int width,
                      GLOBAL const i64 *RESTRICT rows, GLOBAL float *RESTRICT out) {
  if (OWN < count) out[OWN] = values[rows[OWN / width] * width + OWN % width];
}

// Row k of `table` holds column k of the weights, and then how many of the lengths end there.
KERNEL(256) log_lengths(i64 count, GLOBAL const float *RESTRICT values, int width,
                        GLOBAL const float *RESTRICT table, float least, int has_added,
                        GLOBAL const double *RESTRICT added, GLOBAL float *RESTRICT out) {
  if (OWN >= count) return;
  float own[MOST_COLUMNS], squares = least + (has_added ? (float)added[OWN] : 0), total = 0;
  UNROLL for (int i = 0; i < MOST_COLUMNS; i++) own[i] = i < width ? values[OWN * width + i] : 0;
  for (int k = 0; k < width; k++) {
    GLOBAL const float *weights = table + k * (MOST_COLUMNS + 1);
    float product = 0;
    UNROLL for (int i = 0; i < MOST_COLUMNS; i++) product += own[i] * weights[i];
    squares += product * product;
    if (weights[MOST_COLUMNS] > 0) total += weights[MOST_COLUMNS] * log(squares);
  }
  out[OWN] = total;
}

// Each of the `terms` rows of `table` holds a term's six weights, and then its offset.
KERNEL(256) soft_maximum(i64 count, GLOBAL const float *RESTRICT a, GLOBAL const float *RESTRICT b,
                         GLOBAL const float *RESTRICT c, GLOBAL const float *RESTRICT d,
                         GLOBAL const float *RESTRICT e, GLOBAL const float *RESTRICT f,
                         GLOBAL const float *RESTRICT table, int terms,
                         GLOBAL float *RESTRICT out) {
  if (OWN >= count) return;
  const float own[6] = {a[OWN], b[OWN], c[OWN], d[OWN], e[OWN], f[OWN]};
  float largest = 0, total = 1;  // The total is divided by exp(largest), which keeps it finite.
  for (int k = 0; k < terms; k++) {
    float term = table[7 * k + 6];
    UNROLL for (int i = 0; i < 6; i++) term += table[7 * k + i] * own[i];
    const float ratio = exp(-fabs(term - largest));
    total = term > largest ? total * ratio + 1 : total + ratio;
    largest = fmax(largest, term);
  }
  out[OWN] = largest + log(total);
}
