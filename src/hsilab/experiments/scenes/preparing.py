"""Making a scene ready for jobs: fetched and checked, or replaced by a stand-in."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hsilab.experiments.config.layout import DOWNLOADS, digest, installed_versions
from hsilab.experiments.config.settings import Settings
from hsilab.experiments.scenes import generated, hysupp, loading, registry, truth
from hsilab.experiments.scenes.download import UnavailableError, checksum, fetch
from hsilab.io import atomic

READER_PACKAGES = ("h5py", "rasterio")


def prepare(name: str, scene: Settings, manifest: Path) -> None:
    """Write the manifest from which `loading.load` opens the scene."""
    reason = _fetch_all(scene)
    if "path" not in scene and "generator" not in scene:
        reason = f"it has no public source. If you hold it, set scenes.{name}.path in your config."
    facts = {"name": name, "kind": "generated" if "generator" in scene else "real", "reason": ""}
    if reason:
        with atomic.staged(cube := manifest.with_suffix(".npy")) as path:
            np.save(path, generated.standin(tuple(scene["shape"]), scene["dtype"]))
        facts = {"name": f"{name}-standin", "kind": "standin", "reason": reason}
        scene = {"path": str(cube)}
    sums = [source["checksum"] for source in scene.get("downloads", {}).values()]
    sums += map(checksum, registry.own_files(scene))
    description = facts | {"checksum": " ".join(sums) or f"recipe:{digest(scene)}", "scene": scene}
    loading.from_description(description, {})  # Fail here, once, rather than in every job.
    description["code"] = _loading_code(scene)
    atomic.write_text(manifest, json.dumps(description, indent=1))


def forget_needless_standins(manifests: dict[Path, Settings]) -> None:
    """Try the failed downloads again, and drop the stand-ins of those that now succeed."""

    def retry(manifest: Path) -> None:
        scene = manifests[manifest]
        stands_in = manifest.exists() and loading.describe(manifest)["kind"] == "standin"
        if stands_in and scene.get("downloads") and not _fetch_all(scene):
            manifest.unlink()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(retry, manifests))


def _loading_code(scene: Settings) -> str:
    """Hash the code that has just opened the scene, so that an edit to it reruns the jobs."""
    prefixes = [loading.__name__, hysupp.__name__, truth.__name__]
    if "generator" in scene or "snr" in scene:
        prefixes.append(generated.__name__)
    if reads_files := "path" in scene or "library" in scene:
        prefixes.append("hsilab.io.")  # A format's reader is imported only when a file needs it.
    loaded = [module for name, module in sys.modules.items() if name.startswith(tuple(prefixes))]
    sources = sorted(Path(str(module.__file__)).read_text("utf-8") for module in loaded)
    return digest([sources, reads_files and installed_versions(*READER_PACKAGES)])


def _fetch_all(scene: Settings) -> str:
    """Fetch the scene's files. Return why one cannot be had, or an empty string."""
    try:
        for file, source in scene.get("downloads", {}).items():
            fetch(file, source, DOWNLOADS)
    except UnavailableError as error:
        return str(error)
    return ""
