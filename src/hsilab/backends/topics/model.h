// What the kernels of a step of expectation-maximisation share. __init__.py describes the step.
// Groups divide the pixels, and each sums its own part of AᵀQ.
// Constants: COUNT is the type of X, WORDS its width, and N the number of topics. TINY is the least
// entry of A or T.
// `x`, `q` and `a` are stored transposed, so that neighbouring threads read neighbouring pixels.
// Their rows are padded to `pitch`, a multiple of 128, with pixels that have no data. `x` is stored
// in tiles of 128 pixels, so that the compiler knows the distance between a pixel's words.

#define FLOOR ((float)TINY)
#define COUNTS_OF(pixel) (x + (i64)((pixel) >> 7) * WORDS * 128 + ((pixel) & 127))

// X's values for four neighbouring pixels, which are read at once.
typedef struct __attribute__((aligned(4 * sizeof(COUNT)))) { COUNT at[4]; } Counts;

FUNCTION float new_share(float share, float gain, float scale) {
  return scale > 0 ? fmax(share * gain * scale, FLOOR) : 1.0f / N;
}
