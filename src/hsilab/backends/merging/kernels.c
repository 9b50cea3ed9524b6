// Region merging, as __init__.py describes it. Each group does all the merges of one tile. Tiles
// are small, so each step simply scans all of the tile's edges.
// Constants: PIXEL is the type of the input means, and BANDS their length. CRITERION is a value of
// the enum below, and DWARFS is as in __init__.py. A group's THREADS threads form teams of LANES
// threads. A team computes one edge's cost, and each of its threads takes some of the bands.

enum { BSMSE, EUCLIDEAN, SAM, SID };
#define TEAMS (THREADS / LANES)
#define NO_EDGE ((double)FLOAT_INFINITY)

typedef struct { double cost; int size, low, high; } Edge;
typedef struct { int region, size, changed, blocked, seen; } Node;

FUNCTION int precedes(Edge a, Edge b) {
  if (a.cost != b.cost) return a.cost < b.cost;
  if (a.size != b.size) return a.size < b.size;
  return a.low != b.low ? a.low < b.low : a.high < b.high;
}

// The upper half of a cost's bits. These integers are in the same order as the costs.
#define NO_RANK 0x7ff00000
FUNCTION int rank_of(double cost) {
  const union { double real; i64 bits; } both = {cost};
  return both.bits >> 32 & 0x7fffffff;
}

// A node's mean is in `before` until the node changes, and then in `after`.
#define MEAN(node, band) \
  ((node).changed ? after[(i64)(node).region * BANDS + (band)] : (double)before[(i64)(node).region * BANDS + (band)])

#define LANE_BANDS ((BANDS + LANES - 1) / LANES)
#if LANE_BANDS <= 20
#define EACH UNROLL
#else
#define EACH
#endif

// Loads this thread's bands of a mean. The branch is outside the loops, so the loads can overlap.
FUNCTION void fetch_bands(GLOBAL const PIXEL *before, GLOBAL const double *after, Node node, double *values) {
  const i64 first = (i64)node.region * BANDS;
  if (node.changed) {
    EACH for (int i = 0; i < LANE_BANDS; i++) values[i] = after[first + min(THREAD % LANES + i * LANES, BANDS - 1)];
  } else {
    EACH for (int i = 0; i < LANE_BANDS; i++) values[i] = before[first + min(THREAD % LANES + i * LANES, BANDS - 1)];
  }
}

// Returns whether an edge is not void.
FUNCTION int is_usable(Node a, Node b) {
  if (a.blocked) return !b.blocked && b.size < (i64)DWARFS * a.size;
  return !b.blocked || a.size < (i64)DWARFS * b.size;
}

// Each team computes the cost of its `edge`, unless that is negative.
FUNCTION void find_cost(GLOBAL const PIXEL *before, GLOBAL const double *after, GLOBAL const Node *nodes,
                        GLOBAL const int2 *edges, int edge, double least, GLOBAL double *costs,
                        LOCAL double *parts) {
  double sums[4] = {0};
  double weight = 1;
  if (edge >= 0) {
    const Node a = nodes[edges[edge].x], b = nodes[edges[edge].y];
    if (CRITERION == BSMSE) weight = (double)a.size * b.size / (a.size + b.size);
    double xs[LANE_BANDS], ys[LANE_BANDS];
    fetch_bands(before, after, a, xs);
    fetch_bands(before, after, b, ys);
    EACH for (int i = 0; i < LANE_BANDS; i++) {
      if (THREAD % LANES + i * LANES >= BANDS) continue;
      double x = xs[i], y = ys[i];
      if (CRITERION == SAM) {
        sums[0] += x * y, sums[1] += x * x, sums[2] += y * y;
      } else if (CRITERION == SID) {
        x = fmax(x, least), y = fmax(y, least);
        const double ratio = log(x / y);
        sums[0] += x * ratio, sums[1] += x, sums[2] += y * ratio, sums[3] += y;
      } else {
        sums[0] += (x - y) * (x - y);
      }
    }
  }
  const int terms = CRITERION == SID ? 4 : CRITERION == SAM ? 3 : 1;
  UNROLL for (int term = 0; term < terms; term++) parts[term * THREADS + THREAD] = sums[term];
  BARRIER();
  if (edge >= 0 && THREAD % LANES == 0) {
    UNROLL for (int term = 0; term < terms; term++) {
      UNROLL for (int lane = 1; lane < LANES; lane++) sums[term] += parts[term * THREADS + THREAD + lane];
    }
    if (CRITERION == SAM)
      costs[edge] = sums[0] == sums[1] && sums[1] == sums[2] && sums[0] > 0
                        ? 0 : acos(fmin(fmax(sums[0] / fmax(sqrt(sums[1] * sums[2]), 1e-300), -1.0), 1.0));
    else if (CRITERION == SID) costs[edge] = fmax(sums[0] / sums[1] - sums[2] / sums[3], 0.0);
    else costs[edge] = sqrt(weight * sums[0]);
  }
  BARRIER();
}

// `bounds` holds each tile's first node and first edge. `touched` lists the edges that need a new
// cost. A launch takes at most `steps` steps. The next one `resumes` from what it left in
// `progress`.
KERNEL(THREADS) grow(GLOBAL const PIXEL *before, GLOBAL double *after, GLOBAL Node *nodes,
                     GLOBAL const int *regions, GLOBAL const int *sizes,
                     GLOBAL int2 *edges, GLOBAL const int2 *bounds, GLOBAL const int *owns,
                     GLOBAL const int *keeps,
                     double least, GLOBAL double *costs, GLOBAL int *touched, GLOBAL int2 *pairs,
                     GLOBAL double *merge_costs, GLOBAL int *progress, int resumes, int steps) {
  SHARED double parts[4 * THREADS];
  SHARED Edge leaders[THREADS];
  SHARED int leader_count;
  SHARED int touched_count;
  SHARED int least_rank;
  const int2 start = bounds[GROUP], end = bounds[GROUP + 1];
  const int t = THREAD, count = end.y - start.y;
  nodes += start.x, pairs += start.x, merge_costs += start.x;
  edges += start.y, costs += start.y, touched += start.y, progress += 3 * GROUP;

  for (int node = t; node < end.x - start.x && !resumes; node += THREADS) {
    const Node fresh = {regions[start.x + node], sizes[start.x + node], 0, node >= owns[GROUP], 0};
    nodes[node] = fresh, pairs[node].x = pairs[node].y = -1;
  }
  int done = resumes ? progress[0] : 0, half_regions = resumes ? progress[1] : 2 * owns[GROUP];
  if (t == 0) touched_count = resumes ? progress[2] : 0, least_rank = NO_RANK;
  BARRIER();
  for (int edge = t; edge < count && !resumes; edge += THREADS) {
    if (is_usable(nodes[edges[edge].x], nodes[edges[edge].y])) touched[ATOMIC_ADD(&touched_count, 1)] = edge;
    else edges[edge].x = edges[edge].y = -1, costs[edge] = NO_EDGE;
  }
  BARRIER();

  const int keep = keeps[GROUP];
  // PoCL miscompiles barriers that might be skipped. So the loops that hold barriers always run
  // once, and a step with nothing to do goes through them without changing any region.
  do {
    const int stale = touched_count;
    int base = 0;
    do {
      const int item = base + t / LANES;
      find_cost(before, after, nodes, edges, item < stale ? touched[item] : -1, least, costs, parts);
    } while ((base += TEAMS) < stale);

    // Find the least cost to about six digits. Then only the threads that have an edge of that
    // cost compare theirs exactly.
    int own = NO_RANK, own_edge = 0, equals = 0;
    UNROLL_4 for (int edge = t; edge < count; edge += THREADS) {
      const int rank = rank_of(costs[edge]);
      equals = rank < own ? 1 : equals + (rank == own);
      if (rank < own) own = rank, own_edge = edge;
    }
    ATOMIC_MIN(&least_rank, own);
    if (t == 0) leader_count = 0;
    BARRIER();
    Edge best = {NO_EDGE, 0, 0, 0};
    if (own == least_rank && own < NO_RANK) {
      for (int edge = own_edge; equals > 0; edge += THREADS) {
        const int2 ends = edges[edge];
        if (rank_of(costs[edge]) != own) continue;
        const Edge candidate = {costs[edge], nodes[ends.x].size + nodes[ends.y].size, ends.x, ends.y};
        if (precedes(candidate, best)) best = candidate;
        equals--;
      }
      leaders[ATOMIC_ADD(&leader_count, 1)] = best;
    }
    BARRIER();
    for (int i = 0; i < leader_count; i++) if (precedes(leaders[i], best)) best = leaders[i];
    const int acts = best.cost != NO_EDGE && half_regions > 2 * keep;

    // Either the two ends merge, or both end up blocked.
    Node a = {0}, b = {0};
    if (acts) a = nodes[best.low], b = nodes[best.high];
    const int merges = acts && !a.blocked && !b.blocked;
    for (int band = t; band < BANDS && merges; band += THREADS) {
      const double mean = MEAN(a, band);
      after[(i64)a.region * BANDS + band] = mean + (MEAN(b, band) - mean) * ((double)b.size / best.size);
    }
    BARRIER();
    if (t == 0) {
      touched_count = 0, least_rank = NO_RANK;
      if (merges) {
        nodes[best.low].size = best.size, nodes[best.low].changed = 1, nodes[best.high].size = 0;
        pairs[done].x = best.low, pairs[done].y = best.high, merge_costs[done] = best.cost;
      } else if (acts) {
        nodes[best.low].blocked = nodes[best.high].blocked = 1;
      }
    }
    done += merges, half_regions = acts ? half_regions - 1 - merges : 0;
    BARRIER();

    UNROLL_4 for (int edge = acts ? t : count; edge < count; edge += THREADS) {
      const int2 ends = edges[edge];
      const int has_x = ends.x == best.low || ends.x == best.high;
      if (!has_x && ends.y != best.low && ends.y != best.high) continue;
      const int other = has_x ? ends.y : ends.x;
      int2 now = ends;
      if (merges) now.x = min(other, best.low), now.y = max(other, best.low);
      // A void edge stays void, because blocked regions never change and free ones only grow.
      const int lives = other != best.low && other != best.high && is_usable(nodes[now.x], nodes[now.y]) &&
                        (!merges || ATOMIC_EXCHANGE(&nodes[other].seen, done) != done);
      if (!lives) now.x = now.y = -1, costs[edge] = NO_EDGE;
      else if (merges) touched[ATOMIC_ADD(&touched_count, 1)] = edge;
      edges[edge] = now;
    }
    BARRIER();
  } while (--steps > 0 && half_regions > 2 * keep);
  BARRIER();
  if (t == 0) progress[0] = done, progress[1] = half_regions, progress[2] = touched_count;
}

// Each group copies the mean of one remaining node to `out`.
KERNEL(THREADS) collect_means(GLOBAL const PIXEL *before, GLOBAL const double *after, GLOBAL const Node *nodes,
                      GLOBAL const int *remaining, GLOBAL double *out) {
  const Node node = nodes[remaining[GROUP]];
  for (int band = THREAD; band < BANDS; band += THREADS) out[(i64)GROUP * BANDS + band] = MEAN(node, band);
}
