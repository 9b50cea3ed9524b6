// Sliding-window Mahalanobis scores. A group walks along a segment of an image row, keeping the
// window's scatter matrix by adding and removing pixels, and factorises it at each pending one.
// Constants: RANK, TOLERANCE.

#include "../runtime/tensor.h"

typedef struct { int rows, cols, size, guard, row, first; } Walk;

FUNCTION int window_start(int position, int size, int extent) {
  return min(max(position - size / 2, 0), extent - size);
}

FUNCTION int slides(Walk w, int col) {
  return window_start(col, w.size, w.cols) != window_start(col - 1, w.size, w.cols);
}

// How many places may enter the background, or leave it, on arriving at `col`.
FUNCTION int moves(Walk w, int col, int leaving) {
  if (col == w.first) return leaving ? 0 : w.size * w.size;
  return w.guard + (slides(w, col) ? w.size : 0);
}

// The slot of the index-th of them, or -1 if it holds no pixel.
FUNCTION int moved_slot(Walk w, GLOBAL const int *slots, int col, int leaving, int index) {
  if (index >= moves(w, col, leaving)) return -1;
  const int reach = w.guard / 2, left = window_start(col, w.size, w.cols);
  int y = window_start(w.row, w.size, w.rows), x;
  if (col == w.first) {
    y += index / w.size;
    x = left + index % w.size;
    if (w.guard && abs(y - w.row) <= reach && abs(x - col) <= reach) return -1;
  } else if (index < w.guard) {
    y = w.row - reach + index;
    x = leaving ? col + reach : col - reach - 1;
    if (y < 0 || y >= w.rows || x < 0 || x >= w.cols) return -1;
  } else {
    y += index - w.guard;
    x = leaving ? left - 1 : left + w.size - 1;
  }
  return slots[y * w.cols + x];
}

#define BLOCKS ((RANK + 15) / 16)

// The score from xᵀS⁻¹x, or NaN if that is smaller than what rounding and the ridge leave in doubt.
#define TRUSTED(norm, doubt, count) \
  ((count) >= RANK + center && (norm) < FLOAT_INFINITY && (doubt) <= (norm) + (float)TOLERANCE / (count) \
       ? (count) * (norm) : NOT_A_NUMBER)
