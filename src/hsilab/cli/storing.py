"""What `hsilab compress` does with one file."""

import math
from typing import Any

from hsilab.cli import calling, opening
from hsilab.cli.request import Request
from hsilab.io import compressed, compressing, destinations, formats


def with_codec(psnr: float | None, max_error: float | None, request: Request) -> str:
    cube, output = request.read_cube(), request.output_file(compressed.SUFFIX)
    request.claim([output])
    reached = compressing.compress(cube, output, psnr, max_error, overwrite=True)
    request.facts |= {"bytes": reached.bytes, "ratio": round(reached.ratio, 2)}
    request.facts["psnr"] = round(reached.psnr, 2) if math.isfinite(reached.psnr) else None
    request.facts |= {"rmse": reached.rmse, "max_error": reached.max_error}
    request.count(cube)
    request.keep_picture(cube)
    return f"{output}: {reached}."


def with_hyca(params: dict[str, Any], given: dict[str, Any], request: Request) -> str:
    cube, output = request.read_cube(), request.output_file(".npz")
    request.claim([output])
    destinations.check_suffix(output, [".npz"], "Name HYCA's measurements NAME.npz.")
    measurements, _ = calling.call("hyca_encode", cube, params, request, **given)
    measurements.quantised(cube).save(output)
    opening.print_left_out(cube)
    before, after = formats.data_file(request.file).stat().st_size, output.stat().st_size
    request.facts["bytes"] = after
    request.count(cube)
    request.keep_picture(cube)
    if request.options.window or request.options.wavelengths:  # A ratio would flatter.
        return f"{output}: {after:,} bytes."
    request.facts["ratio"] = round(before / after, 2)
    return f"{output}: {after:,} bytes, from {before:,} ({before / after:.1f} to 1)."
