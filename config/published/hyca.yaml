# Bernabé, Martín, Nascimento, Bioucas-Dias, Plaza, Botella and Prieto-Matías, "A fast parallel
# hyperspectral coded aperture algorithm for compressive sensing using OpenCL".
devices: # Table I
  columns: [platform, compute units, memory (GB), clock (MHz), local memory (KB), largest group]
  rows:
    - [Xeon E5-2695 x2, 56, 64, 2300, 32, 8192]
    - [Tesla K20c, 13, 4.8, 705, 48, 1024]
    - [Xeon Phi 3120P, 228, 6, 1100, 32, 8192]

timing: # Table II; set-up is its first four rows
  columns: [scene, platform, stage.set-up, stage.z, stage.v1, stage.v2, stage.v3 v4, stage.d, stage.rebuild, seconds]
  rows:
    - [squares, Xeon E5-2695 x2, 0.0017, 1.3368, 0.2674, 0.2680, 0.2652, 0.5336, 0.0151, 2.6890]
    - [squares, Tesla K20c, 0.0008, 0.0206, 0.0033, 0.0044, 0.0031, 0.0088, 0.0268, 0.0678]
    - [squares, Xeon Phi 3120P, 0.0127, 1.0330, 0.1977, 0.1958, 0.1953, 0.3937, 0.0135, 2.0416]
