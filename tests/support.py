"""Small inputs that tests share. One band count keeps the kernels to compile few."""

import numpy as np

BANDS = 12


def mixture(rows=20, cols=24, n=4, noise=0.005, seed=0, bands=BANDS):
    """A cube, its spectra and its abundances; the first n pixels are pure."""
    rng = np.random.default_rng(seed)
    spectra = rng.uniform(0.1, 0.9, (n, bands))
    shares = 0.9 * rng.dirichlet(np.ones(n) / 2, (rows, cols)) + 0.1 / n
    shares.reshape(-1, n)[:n] = np.eye(n)
    return shares @ spectra + noise * rng.standard_normal((rows, cols, bands)), spectra, shares


def write_envi(path, cube, interleave="bip", order=0, offset=0, extra="", header=None):
    codes = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
    axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
    stored = cube.transpose(axes).astype(cube.dtype.newbyteorder("<>"[order]))
    path.write_bytes(bytes(offset) + stored.tobytes())
    rows, cols, bands = cube.shape
    header = header or path.with_suffix(".hdr")
    header.write_text(
        f"ENVI\nsamples = {cols}\nlines = {rows}\nbands = {bands}\nheader offset = {offset}\n"
        f"data type = {codes[cube.dtype.str[1:]]}\ninterleave = {interleave}\n"
        f"byte order = {order}\n{extra}\n"
    )
    return header
