"""The logs of ../shared through the command, against the programs that its README describes."""

import random
import runpy

import pytest


@pytest.fixture
def recovered(shared, command):
    def run_of(log, options):
        command("recover", f"{shared}/logs/{log}.gz", *options.split(), "--out=found.py")
        return runpy.run_path("found.py")["run"]

    return run_of


def drawn(*events):
    return random.Random(0).choices(events, k=500)


def test_thermostat(recovered):
    run = recovered("thermostat.csv", "--input temp --input setpoint --output heater")
    rows = [{"temp": x, "setpoint": 60} for x in (59.4, 59.6, 60.4, 60.6, 60.4, 59.6, 20)]
    assert [x["heater"] for x in run(rows)] == [1, 1, 1, 0, 0, 0, 1]


def test_loan(recovered):
    run = recovered(
        "loan.csv", "--input rate_bp --input payment --output interest --output balance"
    )
    cents, rows = 1_234_567, run([{"rate_bp": 725, "payment": 800.0, "balance": 12345.67}] * 20)
    assert next(rows) == {"interest": 0, "balance": 12345.67}
    for row in rows:
        interest = (cents * 725 + 60000) // 120000
        cents = max(0, cents + interest - 80_000)
        assert row == pytest.approx({"interest": interest / 100, "balance": cents / 100}, abs=1e-6)
    assert not cents


def test_retry(recovered):
    run = recovered("retry.jsonl", "--column run=session --input status --output delay_ms")
    statuses, attempt = drawn(200, 429, 500, 503, 503), 0
    for status, row in zip(statuses, run({"status": x} for x in statuses), strict=True):
        assert row["delay_ms"] == (0 if status == 200 else min(100 * 2**attempt, 5000))
        attempt = 0 if status == 200 else attempt + 1


def test_breaker(recovered):
    run = recovered("breaker.jsonl", "--column run=session --input event --output state")
    events, state, failures = (
        ["success", *drawn("success", "failure", "failure", "timer")],
        "CLOSED",
        0,
    )
    for event, row in zip(events, run({"event": x} for x in events), strict=True):
        if state == "OPEN":
            state = "HALF_OPEN" if event == "timer" else state
        elif event == "success":
            state, failures = "CLOSED", 0
        elif event == "failure":
            failures += 1
            state = "OPEN" if failures >= 3 else state
        assert row["state"] == state


@pytest.mark.parametrize(
    ("log", "session", "output"),
    [("reno.log", "session", "cwnd"), ("reno_nested.jsonl", "ctx.session", "data.cwnd")],
)
def test_reno(recovered, log, session, output):
    run = recovered(log, f"--column run={session} --input event --output {output}")
    events, window, threshold = drawn(*18 * ["ack"], "dupack3", "timeout"), 1, 32
    for event, row in zip(events, run({"event": x} for x in events), strict=True):
        if event == "ack":
            window = window * 2 if window < threshold else window + 1
        else:
            threshold = max(window // 2, 2)
            window = 1 if event == "timeout" else threshold
        assert row[output] == window
