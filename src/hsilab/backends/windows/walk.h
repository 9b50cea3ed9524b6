// Sliding-window Mahalanobis scores. A group walks along a segment of an image row, keeping the
// window's scatter matrix by adding and removing pixels, and factorises it at each pending one.
// It may take SPAN x SPAN pixels at a step, and then keeps the background that they all share.
// Constants: RANK, TOLERANCE, SPAN.

#include "../runtime/tensor.h"

#define BLOCKS ((RANK + 15) / 16)

typedef struct { int rows, cols, size, guard, row, first; } Walk;

FUNCTION int window_start(int position, int size, int extent) {
  return min(max(position - size / 2, 0), extent - size);
}

// The rows, then the columns, of the part that the windows share.
FUNCTION int shared_top(Walk w) { return window_start(w.row + SPAN - 1, w.size, w.rows); }
FUNCTION int shared_height(Walk w) { return window_start(w.row, w.size, w.rows) + w.size - shared_top(w); }
FUNCTION int shared_left(Walk w, int col) { return window_start(col + SPAN - 1, w.size, w.cols); }
FUNCTION int shared_right(Walk w, int col) { return window_start(col, w.size, w.cols) + w.size; }

// Of the square that holds all the guards.
FUNCTION int guard_side(Walk w) { return w.guard ? w.guard + SPAN - 1 : 0; }

// How many places may enter the background, or leave it, on arriving at `col`.
FUNCTION int moves(Walk w, int col, int leaving) {
  if (col == w.first) return leaving ? 0 : shared_height(w) * (shared_right(w, col) - shared_left(w, col));
  const int shift = leaving ? shared_left(w, col) - shared_left(w, col - SPAN) : shared_right(w, col) - shared_right(w, col - SPAN);
  return SPAN * guard_side(w) + shift * shared_height(w);
}

FUNCTION int slot_at(Walk w, GLOBAL const int *slots, int y, int x) {
  return y < 0 || y >= w.rows || x < 0 || x >= w.cols ? -1 : slots[y * w.cols + x];
}

FUNCTION int is_within(int position, int start, int length) {
  return start <= position && position < start + length;
}

// The slot of the index-th of them, or -1 if it holds no pixel.
FUNCTION int moved_slot(Walk w, GLOBAL const int *slots, int col, int leaving, int index) {
  if (index >= moves(w, col, leaving)) return -1;
  const int side = guard_side(w), guard_top = w.row - w.guard / 2, guard_left = col - w.guard / 2;
  if (col > w.first && index < SPAN * side)
    return slot_at(w, slots, guard_top + index / SPAN, guard_left - SPAN + leaving * side + index % SPAN);
  int x = shared_left(w, col);
  if (col > w.first) index -= SPAN * side, x = leaving ? shared_left(w, col - SPAN) : shared_right(w, col - SPAN);
  const int y = shared_top(w) + index % shared_height(w);
  x += index / shared_height(w);
  const int is_guarded = is_within(y, guard_top, side) && is_within(x, guard_left, side);
  return col == w.first && is_guarded ? -1 : slots[y * w.cols + x];
}

// The score from xᵀS⁻¹x, or NaN if that is smaller than what rounding and the ridge leave in doubt.
#define TRUSTED(norm, doubt, count) \
  ((count) >= RANK + center && (norm) < FLOAT_INFINITY && (doubt) <= (norm) + (float)TOLERANCE / (count) \
       ? (count) * (norm) : NOT_A_NUMBER)
