"""Full logs whose terms have constants to solve for, or whose reals were rounded."""

import math
import random

import pytest

import algolearn as al


def overtime(hours, rate):
    pay = hours * rate + max(0, hours - 437) * rate // 2
    return pay


def gross_price(net):
    gross = round(net * 1.19, 2)
    return gross


def smoothing_rows(seed, rate=0.1, drift=0.0, runs=60):
    """Neither the samples nor the level are logged with all their digits."""
    rng, rows = random.Random(seed), []
    for run in range(runs):
        samples, level = [rng.uniform(0, 100) for _ in range(rng.randint(0, 30))], 0.0
        shown = {"run": run, "samples": [round(x, 2) for x in samples]}
        for i, sample in enumerate(samples):
            rows.append({**shown, "state": "loop", "i": i, "level": round(level, 2)})
            level = (1 - rate) * level + rate * sample + drift
        rows.append({**shown, "state": "loop", "i": len(samples), "level": round(level, 2)})
        rows.append({**rows[-1], "state": "end", "return": round(level, 2)})
    return rows


def thermostat_rows(noise):
    rng, rows = random.Random(1), []
    heater, mean, temp = "off", 20.0, 20.0
    for _ in range(800):
        temp = min(21.5, max(18.5, temp + rng.gauss(0, 0.8)) + rng.gauss(0, 0.01))
        rows.append({"state": heater, "mean": round(mean, 2), "temp": round(temp, 1)})
        mean = 0.75 * mean + 0.25 * temp + rng.gauss(0, noise)
        heater = "on" if temp < 19.5 else "off" if temp > 20.5 else heater
    return rows


def test_a_term_with_several_constants_is_solved_for():
    rng = random.Random(0)
    log = al.record(overtime, [(rng.randint(0, 800), rng.randint(900, 4000)) for _ in range(200)])
    found = al.recover(log)
    assert found.verified
    assert all(found.function(x, 1001) == overtime(x, 1001) for x in range(0, 2000, 7))


def test_a_program_that_rounds_is_reproduced_to_the_last_digit():
    rng = random.Random(0)
    found = al.recover(
        al.record(gross_price, [(rng.randint(1, 90_000) / 100,) for _ in range(200)])
    )
    assert found.verified
    answered = 0
    for net in (x / 100 for x in range(1, 90_000, 37)):
        try:
            assert found.function(net) == gross_price(net)
            answered += 1
        except NotImplementedError:
            assert round(net * 100) * 119 % 100 in range(47, 54)
    assert answered > 2300


def test_rounding_does_not_add_up_along_a_run():
    found = al.recover(al.read_log(smoothing_rows(0)))
    assert found.verified
    assert "Replayed within their rounding" in str(found)
    samples = [math.pi * k for k in range(200)]
    wanted = sum(0.1 * 0.9**age * x for age, x in enumerate(reversed(samples)))
    assert found.function(samples) == pytest.approx(wanted, rel=1e-12)
    assert found.replay(al.read_log(smoothing_rows(1))) == (60, 60)
    # A drift that is within the rounding of any one step still shows.
    assert found.replay(al.read_log(smoothing_rows(1, drift=0.004)))[0] < 30


def test_a_rounded_input_may_go_either_way_at_a_threshold():
    found = al.recover(al.read_log(thermostat_rows(0)), inputs=["temp"])
    assert found.verified
    assert found.step("off", 20.0, 19.3) == ("on", pytest.approx(19.825))
    assert found.step("on", 20.0, 20.3) == ("on", pytest.approx(20.075))


def test_noise_is_named_with_the_formula_beneath_it():
    found = al.recover(al.read_log(thermostat_rows(0.1)), inputs=["temp"])
    assert not found.verified
    assert "noise" in found.gaps[0]
    assert "* mean + 0.2" in found.gaps[0]
