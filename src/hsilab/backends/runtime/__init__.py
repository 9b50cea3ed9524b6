"""CUDA and OpenCL behind one interface, so that device operations are written once."""
