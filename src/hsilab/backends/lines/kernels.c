// The operations that __init__.py describes. `values` has `width` columns.
// `filter` is compiled only if the lines' REACH is defined. SIDE is the side of a group's square,
// and OPENINGS chooses between openings and residuals.

FUNCTION int place_at(GLOBAL const int *places, int rows, int cols, int row, int col) {
  return row >= 0 && row < rows && col >= 0 && col < cols ? places[(i64)row * cols + col] : -1;
}

#ifndef REACH

// Each thread numbers the valid pixels of one image row.
KERNEL(32) number(GLOBAL const unsigned char *RESTRICT valid, GLOBAL const int *RESTRICT row_starts,
                  int rows, int cols, GLOBAL int *RESTRICT places) {
  const int row = GROUP * 32 + THREAD;
  if (row >= rows) return;
  int next = row_starts[row];
  UNROLL_16 for (int col = 0; col < cols; col++) {
    const int is_valid = valid[(i64)row * cols + col] != 0;
    places[(i64)row * cols + col] = is_valid ? next : -1;
    next += is_valid;
  }
}

// Write a weighted sum of each value and its contrast. 2^shift threads share a pixel's columns.
KERNEL(256) contrasts(GLOBAL const float *RESTRICT values, int width, int shift,
                      GLOBAL const int *RESTRICT places, int rows, int cols, float own_weight,
                      float contrast_weight, GLOBAL float *RESTRICT out) {
  const i64 pixel = ((i64)GROUP * 256 + THREAD) >> shift;
  const int row = pixel / cols, col = pixel % cols, place = place_at(places, rows, cols, row, col);
  if (place < 0) return;
  const int neighbours[4] = {
      place_at(places, rows, cols, row - 1, col), place_at(places, rows, cols, row, col - 1),
      place_at(places, rows, cols, row, col + 1), place_at(places, rows, cols, row + 1, col)};
  for (int column = THREAD & ((1 << shift) - 1); column < width; column += 1 << shift) {
    const float own = values[(i64)place * width + column];
    float total = 0;
    int count = 0;
    UNROLL for (int i = 0; i < 4; i++) {
      if (neighbours[i] >= 0) total += own - values[(i64)neighbours[i] * width + column], count++;
    }
    out[(i64)place * width + column] = own_weight * own + contrast_weight * total / max(count, 1);
  }
}

#else

#define CENTRES (SIDE + 2 * REACH)  // The side of the area whose lines can reach the square.
#define PIXELS (SIDE + 4 * REACH)   // The side of the area that those lines cover.
#define EACH (SIDE * SIDE / 256)    // The pixels of the square that each thread has.

// Each group filters one column of `values` in one square of the image. NaN stands for an invalid
// pixel and for a line that is not allowed, because fmin and fmax pass over it.
KERNEL(256) filter(GLOBAL const float *RESTRICT values, int width, GLOBAL const int *RESTRICT places,
                   int rows, int cols, float fill, GLOBAL float *RESTRICT out) {
  SHARED float image[PIXELS * PIXELS], under[CENTRES * CENTRES];
  SHARED float over[OPENINGS ? 1 : CENTRES * CENTRES];  // Long lines then fit in 32 KB.
  const int column = GROUP % width, across = (cols + SIDE - 1) / SIDE;
  const int top = GROUP / width / across * SIDE, left = GROUP / width % across * SIDE;
  for (int at = THREAD; at < PIXELS * PIXELS; at += 256) {
    const int row = top - 2 * REACH + at / PIXELS, col = left - 2 * REACH + at % PIXELS;
    const int place = place_at(places, rows, cols, row, col);
    image[at] = place >= 0 ? values[(i64)place * width + column] : NOT_A_NUMBER;
  }
  float opening[EACH], closing[EACH];
  UNROLL for (int i = 0; i < EACH; i++) opening[i] = closing[i] = NOT_A_NUMBER;
  NO_UNROLL for (int direction = 0; direction < 4; direction++) {
    const int down = direction > 0, right = direction > 0 ? direction - 2 : 1;
    BARRIER();
    // Find the heights at which each line fits under and over the image.
    for (int at = THREAD; at < CENTRES * CENTRES; at += 256) {
      const int centre = (at / CENTRES + REACH) * PIXELS + at % CENTRES + REACH;
      float least = image[centre], most = least;
      int valid_pixels = 0;
      UNROLL for (int offset = -REACH; offset <= REACH; offset++) {
        const float value = image[centre + offset * (down * PIXELS + right)];
        least = fmin(least, value), most = fmax(most, value), valid_pixels += value == value;
      }
      const int is_allowed = valid_pixels > REACH && image[centre] == image[centre];
      under[at] = is_allowed ? least : NOT_A_NUMBER;
      if (!OPENINGS) over[at] = is_allowed ? most : NOT_A_NUMBER;
    }
    BARRIER();
    // Keep the best of the lines that cover each pixel.
    UNROLL for (int i = 0; i < EACH; i++) {
      const int at = i * 256 + THREAD, centre = (at / SIDE + REACH) * CENTRES + at % SIDE + REACH;
      UNROLL for (int offset = -REACH; offset <= REACH; offset++) {
        const int line = centre + offset * (down * CENTRES + right);
        opening[i] = fmax(opening[i], under[line]);
        if (!OPENINGS) closing[i] = fmin(closing[i], over[line]);
      }
    }
  }
  UNROLL for (int i = 0; i < EACH; i++) {
    const int at = i * 256 + THREAD, row = at / SIDE, col = at % SIDE;
    const int place = place_at(places, rows, cols, top + row, left + col);
    const float own = image[(row + 2 * REACH) * PIXELS + col + 2 * REACH];
    const float result = OPENINGS ? opening[i] : (own - opening[i]) - (closing[i] - own);
    if (place >= 0) out[(i64)place * width + column] = opening[i] == opening[i] ? result : fill;
  }
}

#endif
