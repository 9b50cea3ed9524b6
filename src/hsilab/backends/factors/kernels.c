// The iterations of EDAA and of L½-NMF, for N materials in pixels of BANDS bands. A point is QUADS
// float4s, padded with zeros. __init__.py explains INNER_STEPS, LEAST_LOGIT, UNPENALISED and TINY.
// A sum over pixels is split into parts, which a later kernel adds up in a fixed order.

#define DIMENSIONS (4 * QUADS)
#define PRODUCTS (DIMENSIONS + N)  // A material's shares times the points, then times the shares.
#if N <= 32
#define EACH UNROLL  // Unrolled loops let the arrays stay in registers.
#else
#define EACH
#endif
#define DOT(a, b) (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)

// Find the product of a point with each of N spectra.
FUNCTION void project(GLOBAL const float4 *point, GLOBAL const float4 *spectra, float *out) {
  EACH for (int k = 0; k < N; k++) out[k] = 0;
  NO_UNROLL for (int q = 0; q < QUADS; q++) {
    const float4 y = point[q];
    EACH for (int k = 0; k < N; k++) {
      const float4 e = spectra[k * QUADS + q];
      out[k] += DOT(y, e);
    }
  }
}

// A group of 128 threads finds the N x PRODUCTS sums over `count` pixels.
FUNCTION void add_products(GLOBAL const float *points, GLOBAL float *shares, int count,
                           GLOBAL float *out) {
  for (int i = THREAD; i < N * PRODUCTS; i += 128) {
    const int k = i / PRODUCTS, j = i % PRODUCTS, stride = j < DIMENSIONS ? DIMENSIONS : N;
    GLOBAL const float *other = j < DIMENSIONS ? points + j : shares + (j - DIMENSIONS);
    float sum = 0;
    UNROLL_16 for (int p = 0; p < count; p++) sum += shares[p * N + k] * other[p * stride];
    out[i] = sum;
  }
}

#ifdef INNER_STEPS

// Each material of each start is a *row*. The logit of a row's weight for a pixel is its random
// start plus the product of the point with the row's *heading*, which is the sum of the steps so
// far. So a step changes only the headings, which are stored as (QUADS, rows) float4s.

KERNEL(256) transpose(GLOBAL const float *RESTRICT in, int rows, int count, GLOBAL float *RESTRICT out) {
  const i64 i = (i64)GROUP * 256 + THREAD;
  if (i < (i64)rows * count) out[i] = in[i % rows * count + i / rows];
}

// Shift the logits so that the largest is 0, and find their softmax.
FUNCTION void softmax(float *logits, float *out) {
  float top = logits[0], total = 0;
  EACH for (int k = 1; k < N; k++) top = fmax(top, logits[k]);
  EACH for (int k = 0; k < N; k++) {
    logits[k] -= top;
    total += out[k] = exp(fmax(logits[k], (float)LEAST_LOGIT));
  }
  total = 1 / total;
  EACH for (int k = 0; k < N; k++) out[k] *= total;
}

// A group takes a round's steps on the shares of `span` pixels of one start, and adds up their
// products. The logits are (starts, N, count), and the shares are (starts, count, N).
KERNEL(128) descend_shares(GLOBAL const float4 *RESTRICT points, int count, int span, int starts,
                           GLOBAL const float4 *RESTRICT spectra, GLOBAL const float *RESTRICT grams,
                           GLOBAL const float *RESTRICT steps, int resumes, GLOBAL float *all_logits,
                           GLOBAL float *shares, GLOBAL float *parts) {
  const int start = GROUP % starts, first = GROUP / starts * span, end = min(first + span, count);
  const float step = steps[start];
  GLOBAL const float *gram = grams + (i64)start * N * N;
  all_logits += (i64)start * N * count, shares += (i64)start * N * count;
  for (i64 p = first + THREAD; p < end; p += 128) {
    float logits[N], pull[N], a[N];
    EACH for (int k = 0; k < N; k++) logits[k] = resumes ? all_logits[(i64)k * count + p] : 0;
    project(points + p * QUADS, spectra + (i64)start * N * QUADS, pull);
    softmax(logits, a);
    NO_UNROLL for (int inner = 0; inner < INNER_STEPS; inner++) {
#if N > 8
      NO_HOISTING();  // Otherwise the compiler tries to keep the whole matrix in registers.
#endif
      EACH for (int k = 0; k < N; k++) {
        float slope = pull[k];
        EACH for (int j = 0; j < N; j++) slope -= gram[k * N + j] * a[j];
        logits[k] += step * slope;
      }
      softmax(logits, a);
    }
    EACH for (int k = 0; k < N; k++) all_logits[(i64)k * count + p] = logits[k], shares[p * N + k] = a[k];
  }
  BARRIER();
  add_products((GLOBAL const float *)(points + (i64)first * QUADS), shares + (i64)first * N,
               end - first, parts + (i64)GROUP * N * PRODUCTS);
}

// `weigh` adds up the points or, with ALL_BANDS, the pixels. A group takes CHUNK of their columns.
#if ALL_BANDS
#define WIDTH BANDS
#else
#define WIDTH DIMENSIONS
#endif
#define CHUNKS ((WIDTH + CHUNK - 1) / CHUNK)
#define IN_REGISTERS (!ALL_BANDS && CHUNKS == 1)

// A group takes 32 rows and `span` pixels. A thread takes one row and every eighth pixel, so a warp
// reads one point at a time. Weights are relative to the largest logit so far. For each row, a part
// holds the weighted sums, the sum of the weights, and that logit.
KERNEL(256) weigh(GLOBAL const float4 *RESTRICT points, GLOBAL const float *RESTRICT units, int count,
                  int span, int rows, GLOBAL const float *RESTRICT random_logits,
                  GLOBAL const float4 *RESTRICT headings, GLOBAL float *RESTRICT parts) {
  SHARED float tops[8][32], joined[CHUNK + 1][32];
  const int lane = THREAD % 32, warp = THREAD / 32, blocks = (rows + 31) / 32;
  const int row = min(GROUP % blocks * 32 + lane, rows - 1), part = GROUP / blocks / CHUNKS;
  const int column = GROUP / blocks % CHUNKS * CHUNK, end = min((part + 1) * span, count);
  float sums[CHUNK], total = 0, top = -1e30f;
  UNROLL for (int c = 0; c < CHUNK; c++) sums[c] = 0;
#if IN_REGISTERS
  float4 heading[QUADS];
  UNROLL for (int q = 0; q < QUADS; q++) heading[q] = headings[q * rows + row];
  UNROLL_4
#endif
  for (int p = part * span + warp; p < end; p += 8) {
    float values[CHUNK], logit = 0;
#if IN_REGISTERS
    UNROLL for (int q = 0; q < QUADS; q++) {
      const float4 y = points[(i64)p * QUADS + q];
      logit += DOT(y, heading[q]);
      values[4 * q] = y.x, values[4 * q + 1] = y.y, values[4 * q + 2] = y.z, values[4 * q + 3] = y.w;
    }
#else
    for (int q = 0; q < QUADS; q++) {
      const float4 y = points[(i64)p * QUADS + q], h = headings[q * rows + row];
      logit += DOT(y, h);
    }
    GLOBAL const float *source = (ALL_BANDS ? units : (GLOBAL const float *)points) + (i64)p * WIDTH;
    UNROLL for (int c = 0; c < CHUNK; c++) values[c] = source[min(column + c, WIDTH - 1)];
#endif
    logit += random_logits[(i64)p * rows + row];
    const float ratio = exp(-fabs(logit - top));
    const float kept = logit > top ? ratio : 1, weight = logit > top ? 1 : ratio;
    top = fmax(top, logit), total = total * kept + weight;
    UNROLL for (int c = 0; c < CHUNK; c++) sums[c] = sums[c] * kept + weight * values[c];
  }
  tops[warp][lane] = top;
  for (int c = warp; c <= CHUNK; c += 8) joined[c][lane] = 0;
  BARRIER();
  float highest = top;
  for (int other = 0; other < 8; other++) highest = fmax(highest, tops[other][lane]);
  const float factor = exp(top - highest);
  NO_UNROLL for (int turn = 0; turn < 8; turn++) {
    if (turn == warp) {
      UNROLL for (int c = 0; c < CHUNK; c++) joined[c][lane] += factor * sums[c];
      joined[CHUNK][lane] += factor * total;
    }
    BARRIER();
  }
  if (GROUP % blocks * 32 + lane < rows) {
    GLOBAL float *out = parts + ((i64)part * rows + row) * (WIDTH + 2);
    for (int c = warp; c < CHUNK && column + c < WIDTH; c += 8) out[column + c] = joined[c][lane];
    if (warp == 0 && column == 0) out[WIDTH] = joined[CHUNK][lane], out[WIDTH + 1] = highest;
  }
}

// Return entry i of the (rows, WIDTH) weighted means, from the parts that `weigh` left.
FUNCTION float weighted_mean(GLOBAL const float *parts, int part_count, int rows, i64 i) {
  GLOBAL const float *own = parts + i / WIDTH * (WIDTH + 2);
  const i64 stride = (i64)rows * (WIDTH + 2);
  float top = -1e30f, sum = 0, total = 0;
  UNROLL_16 for (int part = 0; part < part_count; part++) top = fmax(top, own[part * stride + WIDTH + 1]);
  UNROLL_16 for (int part = 0; part < part_count; part++) {
    const float factor = exp(own[part * stride + WIDTH + 1] - top);
    sum += factor * own[part * stride + i % WIDTH], total += factor * own[part * stride + WIDTH];
  }
  return sum / total;
}

KERNEL(256) find_means(GLOBAL const float *RESTRICT parts, int part_count, int rows, GLOBAL float *RESTRICT out) {
  const i64 i = (i64)GROUP * 256 + THREAD;
  if (i < (i64)rows * WIDTH) out[i] = weighted_mean(parts, part_count, rows, i);
}

// A group takes one start. It adds up the parts of `descend_shares` if `after_shares` is set, and
// otherwise those of `weigh`. Then it takes a step on the weights or, if `is_last` is set, finds
// the Gram matrix of the spectra.
KERNEL(256) steer(GLOBAL const float *RESTRICT parts, int part_count, int after_shares, int is_last,
                  GLOBAL const float *RESTRICT steps, float step_ratio, GLOBAL float *products,
                  GLOBAL float *spectra, GLOBAL float *headings, GLOBAL float *grams) {
  const i64 first_row = GROUP * N, rows = GROUPS * N;
  products += first_row * PRODUCTS, spectra += first_row * DIMENSIONS;
  for (int i = THREAD; i < (after_shares ? N * PRODUCTS : 0); i += 256) {
    double sum = 0;
    UNROLL_16 for (int part = 0; part < part_count; part++) sum += parts[(part * rows + first_row) * PRODUCTS + i];
    products[i] = sum;
  }
  for (int i = THREAD; i < (after_shares ? 0 : N * DIMENSIONS); i += 256)
    spectra[i] = weighted_mean(parts, part_count, rows, first_row * DIMENSIONS + i);
  BARRIER();
  for (int i = THREAD; i < (is_last ? 0 : N * DIMENSIONS); i += 256) {
    const int k = i / DIMENSIONS, d = i % DIMENSIONS;
    float slope = products[k * PRODUCTS + d];
    for (int j = 0; j < N; j++) slope -= products[k * PRODUCTS + DIMENSIONS + j] * spectra[j * DIMENSIONS + d];
    headings[(d / 4 * rows + first_row + k) * 4 + d % 4] += steps[GROUP] * step_ratio * slope;
  }
  for (int i = THREAD; i < (is_last ? N * N : 0); i += 256) {
    float sum = 0;
    for (int d = 0; d < DIMENSIONS; d++) sum += spectra[i / N * DIMENSIONS + d] * spectra[i % N * DIMENSIONS + d];
    grams[first_row * N + i] = sum;
  }
}

// A group adds up the absolute residuals of `span` pixels of one start. A thread takes whole bands.
KERNEL(128) absolute_errors(GLOBAL const float *RESTRICT units, int count, int span, int starts,
                            GLOBAL const float *RESTRICT shares, GLOBAL const float *RESTRICT spectra,
                            GLOBAL double *RESTRICT parts) {
  SHARED double totals[128];
  const i64 start = GROUP % starts;
  const int first = GROUP / starts * span, end = min(first + span, count);
  double total = 0;
  for (int band = THREAD; band < BANDS; band += 128) {
    float e[N], sum = 0;
    EACH for (int k = 0; k < N; k++) e[k] = spectra[(start * N + k) * BANDS + band];
    UNROLL_4 for (int p = first; p < end; p++) {
      float residual = units[(i64)p * BANDS + band];
      EACH for (int k = 0; k < N; k++) residual -= e[k] * shares[(start * count + p) * N + k];
      sum += fabs(residual);
    }
    total += sum;
  }
  totals[THREAD] = total;
  BARRIER();
  if (THREAD == 0) {
    for (int i = 1; i < 128; i++) total += totals[i];
    parts[GROUP] = total;
  }
}

#else

// A group updates the shares of `span` pixels, if `updates` is set, and adds up their products.
// The Gram matrix already holds δ², which is `delta_squared`.
KERNEL(128) multiply_shares(GLOBAL const float4 *RESTRICT points, int count, int span,
                            GLOBAL const float4 *RESTRICT spectra, GLOBAL const float *RESTRICT gram,
                            float sparsity, float delta_squared, int updates, GLOBAL float *shares,
                            GLOBAL float *parts) {
  const int first = GROUP * span, end = min(first + span, count);
  for (i64 p = first + THREAD; p < (updates ? end : 0); p += 128) {
    float gains[N], a[N];
    EACH for (int k = 0; k < N; k++) a[k] = shares[p * N + k];
    project(points + p * QUADS, spectra, gains);
    NO_HOISTING();  // Otherwise the compiler tries to keep the whole matrix in registers.
    EACH for (int k = 0; k < N; k++) {
      float loss = 0;
      EACH for (int j = 0; j < N; j++) loss += gram[k * N + j] * a[j];
      if (a[k] >= (float)UNPENALISED) loss += sparsity / 2 / sqrt(a[k]);
      shares[p * N + k] = fmax((gains[k] + delta_squared) / loss * a[k], (float)TINY);
    }
  }
  BARRIER();
  add_products((GLOBAL const float *)(points + (i64)first * QUADS), shares + (i64)first * N,
               end - first, parts + (i64)GROUP * N * PRODUCTS);
}

// A group adds up one material's products, and updates its spectrum. `axes` is (DIMENSIONS, BANDS).
KERNEL(256) multiply_spectra(GLOBAL const float *RESTRICT parts, int part_count,
                             GLOBAL const double *RESTRICT axes, GLOBAL const double *RESTRICT spectra,
                             GLOBAL double *products, GLOBAL double *RESTRICT updated) {
  SHARED double sums[8][32];
  const int lane = THREAD % 32, warp = THREAD / 32;
  products += GROUP * PRODUCTS;
  NO_UNROLL for (int column = 0; column < PRODUCTS; column += 32) {
    const int j = min(column + lane, PRODUCTS - 1);
    double sum = 0;
    UNROLL_16 for (int part = warp; part < part_count; part += 8) sum += parts[((i64)part * N + GROUP) * PRODUCTS + j];
    sums[warp][lane] = sum;
    BARRIER();
    if (warp == 0 && column + lane < PRODUCTS) {
      for (int other = 1; other < 8; other++) sum += sums[other][lane];
      products[j] = sum;
    }
    BARRIER();
  }
  for (int band = THREAD; band < BANDS; band += 256) {
    double gain = 0, loss = 0;
    UNROLL_16 for (int d = 0; d < DIMENSIONS; d++) gain += products[d] * axes[d * BANDS + band];
    UNROLL_16 for (int j = 0; j < N; j++) loss += products[DIMENSIONS + j] * spectra[j * BANDS + band];
    updated[GROUP * BANDS + band] = fmax(spectra[GROUP * BANDS + band] * gain / loss, TINY);
  }
}

// A group finds the product of one spectrum with one axis, or with one spectrum.
KERNEL(32) reduce_spectra(GLOBAL const double *RESTRICT axes, GLOBAL const double *RESTRICT spectra,
                          float delta_squared, GLOBAL float *RESTRICT reduced, GLOBAL float *RESTRICT gram) {
  SHARED double sums[32];
  const int k = GROUP / PRODUCTS, j = GROUP % PRODUCTS;
  GLOBAL const double *other = j < DIMENSIONS ? axes + j * BANDS : spectra + (j - DIMENSIONS) * BANDS;
  double sum = 0;
  UNROLL_4 for (int band = THREAD; band < BANDS; band += 32) sum += spectra[k * BANDS + band] * other[band];
  sums[THREAD] = sum;
  BARRIER();
  if (THREAD == 0) {
    for (int i = 1; i < 32; i++) sum += sums[i];
    if (j < DIMENSIONS) reduced[k * DIMENSIONS + j] = sum;
    else gram[k * N + j - DIMENSIONS] = sum + delta_squared;
  }
}

#endif
