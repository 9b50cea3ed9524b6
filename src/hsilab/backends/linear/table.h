// The `table` that a projection reads. It is one array, because each upload costs as much as a
// small kernel. It holds the weights, padded with zeros to whole strips of STRIP columns and to a
// multiple of 16 rows. Then come the origin, and the row from which each strip holds only zeros.

#define WIDTH ((COLUMNS + STRIP - 1) / STRIP * STRIP)
#define HEIGHT ((BANDS + 15) / 16 * 16)
#define WEIGHTS(row) (table + (row) * WIDTH)
#define ORIGIN (table + HEIGHT * WIDTH)
#define DEPTH_OF(column) ((int)ORIGIN[HEIGHT + (column) / STRIP])
