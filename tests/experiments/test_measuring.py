import itertools
import time
from types import SimpleNamespace

import pytest

from hsilab.backends.base import PciAddress
from hsilab.experiments.measuring import energy, stopwatch
from hsilab.pixels.stages import stage


def test_rapl_counts_packages_across_a_wrap(tmp_path):
    for zone, name in (("0", "package-0"), ("0:0", "core"), ("1", "package-1")):
        (folder := tmp_path / f"intel-rapl:{zone}").mkdir()
        for file, text in (
            ("name", name),
            ("max_energy_range_uj", "9999999"),
            ("energy_uj", "9000000"),
        ):
            (folder / file).write_text(text)
    meter = energy.rapl_meter(tmp_path)
    for zone, reading in (("0", 2000000), ("0:0", 9900000), ("1", 9500000)):
        (tmp_path / f"intel-rapl:{zone}/energy_uj").write_text(str(reading))
    assert meter.joules() == 3.5


def test_no_counter_is_a_reason_and_never_zero(tmp_path):
    with pytest.raises(energy.NoMeterError, match="no RAPL"):
        energy.rapl_meter(tmp_path)
    with pytest.raises(energy.NoMeterError, match="did not advance"):
        energy.idle_watts(energy.Meter("stuck", lambda: 7.0), 0.05)


def test_dangling_rapl_links_are_a_reason(tmp_path):
    (tmp_path / "intel-rapl:0").symlink_to(tmp_path / "hidden")
    with pytest.raises(energy.NoMeterError, match="container"):
        energy.rapl_meter(tmp_path)


def meter_among(monkeypatch, address, boards):
    """Mock NVML's boards as (domain, bus, device, state). Each reads its index in joules."""
    nvml = pytest.importorskip("pynvml")

    def handle(index):
        if boards[index][3] == "locked":
            raise nvml.NVMLError(nvml.NVML_ERROR_NO_PERMISSION)
        return index

    def mig_mode(index):
        if boards[index][3] == "old":
            raise nvml.NVMLError(nvml.NVML_ERROR_NOT_SUPPORTED)
        return [int(boards[index][3] == "mig")] * 2

    for name, mock in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: len(boards),
        "nvmlDeviceGetHandleByIndex": handle,
        "nvmlDeviceGetPciInfo": lambda index: PciAddress(*boards[index][:3]),
        "nvmlDeviceGetMigMode": mig_mode,
        "nvmlDeviceGetTotalEnergyConsumption": lambda index: 1000 * index,
    }.items():
        monkeypatch.setattr(nvml, name, mock)
    return energy.meter_for(SimpleNamespace(is_gpu=True, pci_address=PciAddress(*address)))


BOARDS = [(0, 9, 0, "locked"), (1, 0, 0, ""), (2, 0, 0, "old"), (2, 0, 5, ""), (0, 7, 0, "mig")]


@pytest.mark.parametrize(
    ("address", "index"), [((1, 0, 0), 1), ((2, 0, 0), 2), ((2, 0, 5), 3), ((None, 0, 5), 3)]
)
def test_a_gpu_is_metered_by_its_own_board(monkeypatch, address, index):
    assert meter_among(monkeypatch, address, BOARDS).joules() == index


@pytest.mark.parametrize(
    ("address", "boards", "reason"),
    [
        ((0, 7, 0), BOARDS, "MIG"),
        ((0, 7, 0), BOARDS[-1:], "MIG"),
        ((None, 0, 0), BOARDS, "2 boards"),
        ((3, 0, 0), BOARDS, "0 boards"),
    ],
)
def test_a_shared_or_uncertain_board_is_a_reason(monkeypatch, address, boards, reason):
    with pytest.raises(energy.NoMeterError, match=reason):
        meter_among(monkeypatch, address, boards)


def test_energy_is_power_times_time(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(energy.time, "perf_counter", lambda: clock[0])

    def call():
        time.sleep(0.025)
        clock[0] += 0.125

    found = energy.measure(call, energy.Meter("board", lambda: 300 * clock[0]), idle=100, seconds=2)
    assert [found[key] for key in ("joules", "net_joules", "mean_watts")] == pytest.approx(
        [37.5, 25, 300], rel=0.1
    )


def test_nested_stages_are_not_counted_twice(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", itertools.count().__next__)

    def call():
        with stage("outer"), stage("inner"):
            pass

    found = stopwatch.measure(call, lambda: None, budget=0)
    assert (found["stage.outer"], found["stage.inner"]) == (2, 1)


@pytest.mark.parametrize(("watts", "is_noise"), [(90, True), (103, True), (120, False)])
def test_a_net_energy_comes_with_the_meters_noise(monkeypatch, watts, is_noise):
    monkeypatch.setattr(energy, "_SETTLE_SECONDS", 0)
    monkeypatch.setattr(energy, "_watts", lambda steps, start: (watts, watts, watts))
    found = energy.measure(lambda: None, energy.Meter("board", lambda: 0), 100, 0.01, idle_range=5)
    assert (abs(found["net_joules"]) <= found["net_joules_noise"]) == is_noise


@pytest.mark.parametrize(("busy_steps", "waited"), [(0, 1), (7, 8), (10**6, 50)])
def test_repeats_start_once_other_threads_rest(monkeypatch, busy_steps, waited):
    naps, seen = [], []
    monkeypatch.setattr(stopwatch, "sleep", naps.append)
    monkeypatch.setattr(stopwatch, "process_time", lambda: sum(naps[:busy_steps]))
    stopwatch.repeat(lambda: seen.append(len(naps)), budget=0)
    assert seen == [waited]
