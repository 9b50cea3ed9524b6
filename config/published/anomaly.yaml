# Molero, Garzón, García, Quintana-Ortí and Plaza, IEEE JSTARS 7(6), 2014. Power is at the wall.

power: # Table I, watts
  columns: [platform, idle, one core, all cores]
  rows:
    - [Xeon E5504 x2, 65, 101, 179]
    - [Core i7 4960, 78, 135, 235]
    - [Tesla K20, 94, null, 220]

rx: # Table II
  columns: [scene, platform, threads, seconds, joules]
  rows:
    - [hydice-panels, Xeon E5504 x2, 1, 0.08, 8.08]
    - [hydice-panels, Xeon E5504 x2, 8, 0.05, 8.95]
    - [hydice-panels, Core i7 4960, 1, 0.03, 4.05]
    - [hydice-panels, Core i7 4960, 6, 0.02, 4.70]
    - [hydice-panels, Tesla K20, null, 0.02, 4.40]
    - [wtc-160, Xeon E5504 x2, 1, 0.62, 62.62]
    - [wtc-160, Xeon E5504 x2, 8, 0.16, 28.64]
    - [wtc-160, Core i7 4960, 1, 0.19, 25.65]
    - [wtc-160, Core i7 4960, 6, 0.08, 18.80]
    - [wtc-160, Tesla K20, null, 0.13, 28.60]
    - [wtc, Xeon E5504 x2, 1, 7.08, 715.08]
    - [wtc, Xeon E5504 x2, 8, 1.33, 238.07]
    - [wtc, Core i7 4960, 1, 2.05, 276.75]
    - [wtc, Core i7 4960, 6, 0.69, 162.15]
    - [wtc, Tesla K20, null, 1.31, 288.20]

local_rx: # Table III, with its kilojoules in joules
  columns: [scene, platform, threads, stage.correlation, stage.solve, seconds, joules]
  rows:
    - [hydice-panels, Xeon E5504 x2, 1, 16.82, 1.73, 18.56, 1870]
    - [hydice-panels, Xeon E5504 x2, 8, 1.78, 0.92, 2.71, 480]
    - [hydice-panels, Core i7 4960, 1, 6.64, 0.65, 7.30, 980]
    - [hydice-panels, Core i7 4960, 6, 0.91, 0.47, 1.39, 320]
    - [hydice-panels, Tesla K20, null, 1.23, 0.72, 1.95, 430]
    - [wtc-160, Xeon E5504 x2, 1, 212.82, 22.50, 235.35, 23770]
    - [wtc-160, Xeon E5504 x2, 8, 29.57, 4.32, 33.92, 6070]
    - [wtc-160, Core i7 4960, 1, 102.37, 7.55, 109.95, 14840]
    - [wtc-160, Core i7 4960, 6, 16.65, 6.27, 22.94, 5390]
    - [wtc-160, Tesla K20, null, 13.37, 8.52, 21.93, 4820]
    - [wtc, Xeon E5504 x2, 1, 2402.96, 253.70, 2656.96, 268250]
    - [wtc, Xeon E5504 x2, 8, 320.39, 44.61, 363.05, 64980]
    - [wtc, Core i7 4960, 1, 1345.19, 87.47, 1433.10, 193460]
    - [wtc, Core i7 4960, 6, 199.51, 72.89, 272.54, 64040]
    - [wtc, Tesla K20, null, 159.43, 90.32, 249.98, 54990]
