// On tensor cores in float64: a warp adds a 16 x 4 by 4 x 8 product. Each thread gives an entry of
// the left's upper and lower half and one of the right, and holds two adjacent entries of each half.
#if TENSOR >= 9
#define ADD_TILE(upper, lower, left_upper, left_lower, right) \
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
      : "+d"((upper)[0]), "+d"((upper)[1]), "+d"((lower)[0]), "+d"((lower)[1]) \
      : "d"(left_upper), "d"(left_lower), "d"(right))
#else
#define ADD_HALF(pair, left, right) \
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+d"((pair)[0]), "+d"((pair)[1]) : "d"(left), "d"(right))
#define ADD_TILE(upper, lower, left_upper, left_lower, right) \
  { ADD_HALF(upper, left_upper, right); ADD_HALF(lower, left_lower, right); }
#endif
