"""What `hsilab unmix` runs for each choice of algorithm and library, and what it writes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hsilab import metrics
from hsilab.algorithms import registry
from hsilab.algorithms.abundances import shares_and_scale
from hsilab.algorithms.known_spectra import MAX_SPECTRA
from hsilab.algorithms.results import Unmixing
from hsilab.cli import known
from hsilab.cli.analysis import Analysis
from hsilab.errors import InputError
from hsilab.experiments.jobs import catalog
from hsilab.io import drawing, pictures, spectra_csv, writing
from hsilab.library import Library, numbered
from hsilab.pixels import memory
from hsilab.typing import Array

_MOST_SHOWN = 12
_MOST_MAPPED = 64
"""A library is large if it has more spectra than this and than bands. Only this many get a map."""
_WIDEST_MATCH = 20
"""In degrees. A material that is further than this from every spectrum takes no name."""
_OTHER_WORK: dict[registry.Role, str] = {"count": "counts materials", "reduce": "reduces the bands"}
_OTHER_COMMANDS: dict[registry.Role, str] = {"denoise": "reduce", "find": "find"}


def check_algorithm(algorithm: str | None) -> registry.Role:
    """Return the algorithm's role, or refuse one that neither finds nor maps materials."""
    name = algorithm or "unmix"
    for stage, work in _OTHER_WORK.items():
        if name in registry.names(stage):
            own = (
                f"run `hsilab reduce -a {name}`"
                if stage == "reduce"
                else f"call hsilab.{name} in Python"
            )
            raise InputError(
                f"{name} only {work}, and does not unmix. To use it as a stage of a chain, give "
                f"-a chain -p {stage}={name}. For its own result, {own}."
            )
    for role, command in _OTHER_COMMANDS.items():
        if name in registry.names(role):
            raise InputError(f"{name} does not unmix. Run `hsilab {command} -a {name}`.")
    return registry.role_of("--algorithm", name, "unmix", "extract", "estimate")


def find(
    analysis: Analysis, algorithm: str | None, params: dict[str, Any], library: Library | None
) -> tuple[Unmixing, list[str]]:
    """Return the unmixing, and its materials' names."""
    role = check_algorithm(algorithm)
    if library and "n" not in params and (not algorithm or role == "estimate"):
        return _map_library(analysis, algorithm, params, library)
    candidates = known.usable(analysis, library, keep_shade=False) if library else None
    name = algorithm or "unmix"
    if role != "unmix":
        name, params = "chain", {role: name} | params
    number = catalog.arguments(name).get("n")
    if number and number.default is number.empty and "n" not in params:
        raise InputError(f"{name} needs the number of materials: give -n.")
    result: Unmixing = analysis.run(name, params)
    if name == "chain":
        _print_chain(analysis.record["parameters"])
    if "n" not in params:
        print(f"Chose {len(result.spectra)} materials; -n sets another number.")
    if candidates:
        return result, _names_from(candidates, result, analysis)
    return result, numbered("material", len(result.spectra))


def _print_chain(parameters: dict[str, Any]) -> None:
    stages = ["count", "reduce", "extract", "estimate"]
    if parameters["extract"] != "nfindr":  # No other extractor works on reduced bands.
        stages.remove("reduce")
    print(f"Ran the chain {', '.join(f'{stage}={parameters[stage]}' for stage in stages)}.")


def _map_library(
    analysis: Analysis, algorithm: str | None, params: dict[str, Any], library: Library
) -> tuple[Unmixing, list[str]]:
    library = known.usable(analysis, library, keep_shade=algorithm == "fcls")
    if algorithm:
        shares = analysis.run(algorithm, params, spectra=library)
        scale = np.where(analysis.cube.valid, np.float32(1), np.nan)
    elif len(library.names) == 1:
        raise InputError(
            f"Only {library.names[0]!r} can be mapped, and its share would be 1 in every pixel. "
            "To see where it is, run `hsilab find --library`. To unmix, add the scene's other "
            "materials to the library, or give -n to find them."
        )
    else:
        is_large = len(library.names) > max(_MOST_MAPPED, analysis.record["library"]["bands_used"])
        is_large |= len(library.names) > MAX_SPECTRA
        # The scale takes up any difference of units, so a plain array is passed, unchecked.
        amounts = analysis.run("sunsal" if is_large else "nnls", params, spectra=library.spectra)
        shares, scale = shares_and_scale(amounts)
        if is_large:
            return _leading_materials(analysis, library, shares, scale)
    return Unmixing(library.spectra, shares, scale), list(library.names)


def _leading_materials(
    analysis: Analysis, library: Library, shares: Array, scale: Array
) -> tuple[Unmixing, list[str]]:
    """Keep the maps of the spectra that matter most, and add up the others in one more map."""
    sums, squares = np.zeros((2, len(library.names)))
    for row, is_valid in zip(shares, analysis.cube.valid, strict=True):
        sums += row[is_valid].sum(axis=0)
        squares += np.square(row[is_valid]).sum(axis=0)
    # Squares rank a material that fills a few pixels above one that leaves a trace in many.
    ranked = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)]
    means = sums / sums.sum()
    analysis.record["library"]["mean_shares"] = [
        {"name": library.names[index], "share": means[index]} for index in ranked
    ]
    kept, others = ranked[:_MOST_MAPPED], ranked[_MOST_MAPPED:]
    names, spectra = [library.names[index] for index in kept], library.spectra[kept]
    if len(others):
        names.append(f"{len(others)} other spectra")
        spectra = np.vstack([spectra, np.average(library.spectra[others], 0, means[others])])
    maps = memory.allocate((*scale.shape, len(names)), np.float32)
    for row, out in zip(shares, maps, strict=True):
        out[:, : len(kept)] = row[:, kept]
        out[:, len(kept) :] = row[:, others].sum(axis=1, keepdims=True)
    print(
        f"The library is large, so sunsal was used. Its fit holds {len(ranked)} of the spectra. "
        "Others may fit as well, so check these before naming a material:"
    )
    for index in ranked[:_MOST_SHOWN]:
        print(f"{means[index]:7.1%} {library.names[index]}")
    if len(others):
        print(
            f"The leading {len(kept)} have a map each. The other {len(others)} share the last map, "
            f"and hold {means[others].sum():.1%} of the scene. `-a sunsal` maps every spectrum."
        )
    return Unmixing(spectra, maps, scale), names


def _names_from(library: Library, result: Unmixing, analysis: Analysis) -> list[str]:
    """Name each material after the nearest spectrum, if that is near enough."""
    angles = metrics.spectral_angles(result.spectra, library)
    nearest = angles.min(axis=1)
    analysis.record["angles_to_library"] = nearest.tolist()
    limit = np.radians(_WIDEST_MATCH)
    if len(library.names) == 1:  # A lone spectrum is the nearest to everything.
        limit = min(limit, nearest.min())
    names = numbered("material", len(angles))
    for index, best in enumerate(angles.argmin(axis=1)):
        name, away = library.names[best], f"{np.degrees(nearest[index]):.1f} degrees away"
        if nearest[index] <= limit:
            names[index] = f"{index + 1} {name}"
            print(f"{names[index]} ({away})")
        else:
            print(f"{names[index]} has no match (the nearest is {name}, {away})")
    return names


def write(analysis: Analysis, result: Unmixing, names: list[str]) -> None:
    found = Library(tuple(names), result.spectra, analysis.cube.wavelengths)
    analysis.record["materials"] = names
    analysis.write_map(result.abundances, names)
    analysis.write_map(result.scale, ["scale"], "scale")
    spectra_csv.write(analysis.file("spectra.csv"), found)
    writing.write_library(analysis.file("spectra.sli"), found)
    analysis.request.facts["materials"] = len(names)
    analysis.draw(lambda _: _preview(result, found), lambda: pictures.of_largest(result.abundances))


def _preview(result: Unmixing, found: Library) -> Figure:
    """Draw the maps of the most abundant materials, above their spectra."""
    sample = result.abundances.reshape(-1, len(found.names))[:: 1 + result.scale.size // 2**16]
    shown = np.sort(np.argsort(-np.nansum(np.abs(sample), axis=0))[:_MOST_SHOWN])
    highest = np.clip(np.nanmax(sample[:, shown], initial=0), 0.1, 1)
    across = min(4, len(shown))
    down = -(-len(shown) // across)
    figure = Figure((drawing.PAGE, 1.9 * down + 2.6))
    top, bottom = figure.subfigures(2, 1, False, height_ratios=[1.9 * down, 2.6]).ravel()
    for place, index in enumerate(shown, start=1):
        panel = top.add_subplot(down, across, place)
        image = drawing.show_map(
            panel, result.abundances[:, :, index], found.names[index], vmin=0, vmax=highest
        )
    top.colorbar(image, ax=top.axes, label="abundance", shrink=0.8)
    names = [found.names[index] for index in shown]
    drawing.show_spectra(bottom.add_subplot(), found.spectra[shown], names, found.wavelengths)
    return figure
