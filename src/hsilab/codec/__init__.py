"""The codec behind `compress`: it turns one tile of a cube into bytes, and back.

`docs/compression.md` describes the method, and `docs/compressed-format.md` every byte.

| Module | Job |
|---|---|
| `tiles` | sets aside what must come back exactly, and checks the errors |
| `counts` | codes the other values as whole numbers, to meet a target |
| `palettes` | turns floats into whole numbers without loss |
| `transform`, `rotation` | approximate each pixel by a few spectra |
| `coefficients`, `wavelets` | code each pixel's shares of those spectra |
| `layers`, `kernels` | predict from neighbours, quantise and entropy-code |
| `repeats` | finds the pixels that are copies, and each pixel's neighbours |
| `noise` | estimates each band's noise |
| `fields` | writes and reads the lists of numbers that a tile is made of |

An encoder may use any arithmetic. A decoder uses only whole numbers and single, correctly rounded
operations, so that every machine returns the same bits.
"""
