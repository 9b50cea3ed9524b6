// On tensor cores in float64: a warp adds an 8 x 4 by 4 x 8 product to two entries in each thread.
#define ADD_TILE(pair, left, right) \
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+d"((pair)[0]), "+d"((pair)[1]) : "d"(left), "d"(right))
