// The work of pixels/screening.py and pixels/gathering.py, for a cube in any interleave.
// The constant PIXEL is the type of its values.

#define LAYOUT int cols, i64 row_step, i64 col_step, i64 band_step
#define START(place) ((place) / cols * row_step + (place) % cols * col_step)

enum { USUAL, BLANK, DOUBTFUL };

// Each thread finds one pixel's state. `bounds` holds the bands' lows, their highs, which of them
// are good, and the marker.
KERNEL(128) screen(GLOBAL const PIXEL *RESTRICT cube, LAYOUT, int count,
                   GLOBAL const PIXEL *RESTRICT bounds, int bands, int first_good, int has_marker,
                   GLOBAL unsigned char *RESTRICT states) {
  const int place = GROUP * 128 + THREAD;
  if (place >= count) return;
  GLOBAL const PIXEL *pixel = cube + START(place);
  const PIXEL first = pixel[first_good * band_step], marker = bounds[3 * bands];
  int fits = 1, is_lit = 0, is_flat = 1, is_empty = 1, good_bands = 0;
  UNROLL_16 for (int band = 0; band < bands; band++) {
    const PIXEL value = pixel[band * band_step];
    const int is_good = bounds[2 * bands + band] != 0;
    const int is_missing = (value != value) | (has_marker & (value == marker));
    fits &= is_missing ? !is_good : (value >= bounds[band]) & (value <= bounds[bands + band]);
    is_lit |= is_good & (value > 0);
    is_flat &= (!is_good) | (value == first);
    is_empty &= (!is_good) | is_missing;
    good_bands += is_good;
  }
  const int is_blank = is_empty || (is_flat && !is_lit && good_bands > 1);
  states[place] = is_blank ? BLANK : fits && is_lit ? USUAL : DOUBTFUL;
}

// Sets `alarm` if a value of a matrix lies outside [low, high], or a row has no positive value.
// A group takes 32 rows. It reads them in the order of memory, and then each row's first values.
KERNEL(256) check(GLOBAL const PIXEL *RESTRICT matrix, int count, int bands, PIXEL low, PIXEL high,
                  GLOBAL int *alarm) {
  const int rows = min(32, count - GROUP * 32);
  GLOBAL const PIXEL *own = matrix + (i64)GROUP * 32 * bands;
  int is_usual = 1;
  UNROLL_4 for (int i = THREAD; i < rows * bands; i += 256) is_usual &= (own[i] >= low) & (own[i] <= high);
  if (THREAD < rows) {
    int band = 0;
    while (band < bands && !(own[THREAD * bands + band] > 0)) band++;
    is_usual &= band < bands;
  }
  if (!is_usual) ATOMIC_EXCHANGE(alarm, 1);
}

// Each group copies all the bands of the pixel at one of the `places`.
KERNEL(128) pick(GLOBAL const PIXEL *RESTRICT cube, LAYOUT, GLOBAL const i64 *RESTRICT places,
                 int bands, GLOBAL PIXEL *RESTRICT out) {
  GLOBAL const PIXEL *pixel = cube + START(places[GROUP]);
  for (int band = THREAD; band < bands; band += 128) out[(i64)GROUP * bands + band] = pixel[band * band_step];
}

// Copies the pixels at `places`, in the good `bands`, to a matrix.
// A group takes 32 pixels, so that its reads share cache lines in every interleave.
KERNEL(256) gather(GLOBAL const PIXEL *RESTRICT cube, LAYOUT, GLOBAL const i64 *RESTRICT places,
                   int is_whole, int count, GLOBAL const int *RESTRICT bands, int width,
                   GLOBAL PIXEL *RESTRICT out) {
  const int row = GROUP * 32 + THREAD / 8;
  if (row >= count) return;
  const int place = is_whole ? row : places[row];
  GLOBAL const PIXEL *pixel = cube + START(place);
  UNROLL_4 for (int i = THREAD % 8; i < width; i += 8)
    out[(i64)row * width + i] = pixel[bands[i] * band_step];
}
