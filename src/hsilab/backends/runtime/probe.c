// Shows that a device can compile and run float64 code.
KERNEL(1) probe(GLOBAL double *value) { value[0] += 1e-12; }
