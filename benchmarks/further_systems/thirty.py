"""Tariffs, payroll, controllers, services and games, written before any of them was run."""

import math

from systems import clamp, clock, sensor

from further_systems import real, remembers, table


def meter_readings(rng):
    now, pulses = rng.randrange(10**6, 2 * 10**6), rng.randrange(10**4)
    while True:
        now, pulses = now + rng.randint(1, 9), pulses + rng.randrange(200)
        yield {"now": now, "pulses": pulses}


@table(axles=range(2, 7), hour=range(24), tag=["yes", "no"])
def road_toll(axles, hour, tag):
    toll = 250 if axles == 2 else 180 * axles
    if 7 <= hour < 10 or 16 <= hour < 19:
        toll += 100
    return toll if tag == "yes" else toll + 75


@table(kg=real(5, 50, 1), cabin=["economy", "premium", "business"])
def excess_baggage(kg, cabin):
    allowed = {"economy": 23, "premium": 28, "business": 32}[cabin]
    if kg > 45:
        return {"accepted": "no", "fee": 0}
    return {"accepted": "yes", "fee": 15 * max(0, math.ceil(kg - allowed))}


@table(salary=range(3000, 80000), age=range(17, 66))
def pension(salary, age):
    qualifying = clamp(salary, 6240, 50270) - 6240
    if age < 22:
        return {"employee": 0.0, "employer": 0.0}
    return {"employee": qualifying * 0.05, "employer": qualifying * 0.03}


@table(years=range(35), weekly_pay=range(200, 1400))
def severance(years, weekly_pay):
    return 0 if years < 2 else min(years, 20) * min(weekly_pay, 700)


@table(children=range(5), income=range(10000, 130000))
def child_benefit(children, income):
    full = 0 if children == 0 else 1330 + 880 * (children - 1)
    return max(0, full - max(0, income - 60000) // 20)


@table(nights=range(1, 15), rate=range(60, 300), guests=range(1, 5))
def hotel_bill(nights, rate, guests):
    room = nights * rate + 20 * nights * max(0, guests - 2)
    return {"room": room, "city_tax": 3 * guests * min(nights, 7)}


@table(length=range(1, 700), encoding=["gsm", "ucs2"])
def sms_segments(length, encoding):
    single, part = (160, 153) if encoding == "gsm" else (70, 67)
    return 1 if length <= single else math.ceil(length / part)


@table(outside=real(-20, 25, 1), mode=["day", "night"], digits=1)
def heating_curve(outside, mode):
    if outside >= 17:
        return 0.0
    return min(65.0, 20 + 1.4 * (20 - outside) - (8 if mode == "night" else 0))


@table(millivolts=range(3100, 4300))
def battery_gauge(millivolts):
    percent = clamp((millivolts - 3300) * 100 // 900, 0, 100)
    return {
        "percent": percent,
        "led": "red" if percent < 15 else "amber" if percent < 40 else "green",
    }


@table(attack=range(5, 120), defence=range(150), critical=[0, 0, 0, 1])
def attack_damage(attack, defence, critical):
    return max(1, attack * (2 if critical else 1) - defence // 2)


@table(mine=range(1200, 2000), theirs=range(1200, 2000), score=[0, 0.5, 1])
def elo_change(mine, theirs, score):
    return 32 * (score - 1 / (1 + 10 ** ((theirs - mine) / 400)))


@table(role=["anonymous", "member", "admin"], method=["GET", "PUT", "POST", "DELETE"], owner=[0, 1])
def access_rule(role, method, owner):
    if role == "anonymous":
        return 200 if method == "GET" else 401
    if role == "admin" or method == "GET" or (owner and method != "DELETE"):
        return 204 if method == "DELETE" else 200
    return 403


@table(amount=real(20, 900, 2), rate=real(0.8, 1.4, 4))
def currency_exchange(amount, rate):
    fee = max(2.5, 0.015 * amount)
    return {"fee": fee, "paid": (amount - fee) * rate}


@table(total=range(400), size=[10, 20, 25, 50], page=range(1, 12))
def pagination(total, size, page):
    return {"pages": (total + size - 1) // size, "shown": clamp(total - size * (page - 1), 0, size)}


@table(length=range(10, 80), width=range(10, 60), height=range(5, 50), kg=real(0.2, 25, 1))
def volumetric_parcel(length, width, height, kg):
    return 4.0 + 1.25 * max(kg, length * width * height / 5000)


@remembers([0], gross=range(2000, 9000))
def social_security(so_far, gross):
    return min(gross, max(0, 160000 - so_far)) * 62 // 1000, so_far + gross


@remembers([0], asked=[0] * 14 + [4, 8, 8, 16, 40])
def leave_balance(hours, asked):
    hours = min(hours + 6, 120)
    granted = asked <= hours
    hours -= asked * granted
    return {"granted": "yes" if granted else "no", "balance": hours}, hours


@remembers([0], clock("now", 4000), line=["bus", "bus", "metro", "express"])
def transit_transfer(paid_at, now, line):
    if line == "express":
        return 450, now
    return (0, paid_at) if now - paid_at <= 5400 else (275, now)


@remembers([0], claim=range(20, 600))
def deductible(met, claim):
    own = min(claim, 5000 - met)
    return (claim - own) * 0.8, met + own


@remembers(["closed"], event=["button", "button", "limit", "beam"])
def garage_door(door, event):
    moves = {
        ("closed", "button"): "opening",
        ("opening", "button"): "halted_up",
        ("opening", "limit"): "open",
        ("halted_up", "button"): "closing",
        ("open", "button"): "closing",
        ("closing", "button"): "halted_down",
        ("closing", "beam"): "opening",
        ("closing", "limit"): "closed",
        ("halted_down", "button"): "opening",
    }
    door = moves.get((door, event), door)
    return {"opening": "up", "closing": "down"}.get(door, "off"), door


@remembers([0, 0], sensor("level", 10, 90, 20, 0))
def lead_lag_pumps(running, lead, level):
    if running and level < 30:
        running, lead = 0, 1 - lead
    elif level > 70:
        running = 1
    return {"a": int(running and lead == 0), "b": int(running and lead == 1)}, running, lead


@remembers([False], amps=real(0, 18, 2), reset=[0, 0, 0, 1])
def overcurrent_trip(tripped, amps, reset):
    tripped = amps > 16.0 or (tripped and not reset)
    return {
        "relay": "open" if tripped else "closed",
        "watts": 0.0 if tripped else 230 * amps,
    }, tripped


@remembers([20, False], key=["up", "up", "down", "down", "mute"])
def volume_knob(level, muted, key):
    if key == "mute":
        muted = not muted
    else:
        level, muted = clamp(level + (5 if key == "up" else -5), 0, 40), False
    return 0 if muted else level, level, muted


@remembers([0, 0], meter_readings)
def flow_rate(last_time, last_count, now, pulses):
    return (pulses - last_count) * 2.5 / (now - last_time) if last_time else 0.0, now, pulses


@remembers([True, 0], latency_ms=range(20, 1500))
def health_check(healthy, streak, latency_ms):
    good = latency_ms < 800
    streak = streak + 1 if good != healthy else 0
    if streak >= (3 if healthy else 2):
        healthy, streak = good, 0
    return "in_service" if healthy else "drained", healthy, streak


@remembers([0, 0], length=range(40, 1100))
def batch_writer(count, size, length):
    count, size = count + 1, size + length
    return (size, 0, 0) if count >= 8 or size >= 4096 else (0, count, size)


@remembers([100.0, 50.0], rtt=range(40, 300))
def retransmit_timer(smooth, deviation, rtt):
    deviation = 0.75 * deviation + 0.25 * abs(smooth - rtt)
    smooth = 0.875 * smooth + 0.125 * rtt
    return {"srtt": smooth, "rto": smooth + 4 * deviation}, smooth, deviation


@remembers([0, 0], point=["a", "b"])
def tennis_tiebreak(a, b, point):
    a, b = a + (point == "a"), b + (point == "b")
    if max(a, b) >= 7 and abs(a - b) >= 2:
        return {"a": a, "b": b, "winner": point}, 0, 0
    return {"a": a, "b": b, "winner": "none"}, a, b


@remembers([50, 100], event=["hit", "hit", "hit", "medkit", "recharge"], amount=range(1, 40))
def shield_and_health(shield, health, event, amount):
    if event == "hit":
        shield, health = max(0, shield - amount), max(0, health - max(0, amount - shield))
    elif event == "medkit":
        health = min(100, health + amount)
    else:
        shield = 50
    return {"shield": shield, "health": health}, shield, health


@remembers([301], thrown=range(61))
def darts(left, thrown):
    if thrown == left:
        return {"left": 0, "call": "game"}, 301
    if thrown > left:
        return {"left": left, "call": "bust"}, left
    return {"left": left - thrown, "call": "ok"}, left - thrown
