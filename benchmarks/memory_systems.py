"""Systems with memory, of the kinds that devices and services have, for the judge in ../shared.

Each batch was written before any of it was run.
"""

from systems import System, clamp, clock, machine, rows, sensor, together


def sticky(name, values, change):
    """A label that keeps its value, but for a chance of a new one on each row."""

    def draw(rng):
        value = values[0]
        while True:
            value = rng.choice(values) if rng.random() < change else value
            yield {name: value}

    return draw


def several(step, start, draw, **options):
    """As `machine`, with a dict of outputs."""

    def respond(given):
        memory = start
        for row in given:
            result, *memory = step(*memory, **row)
            yield result

    return System(respond, draw, **options)


def debouncer(stable, count, pin):
    count = count + 1 if pin != stable else 0
    if count >= 4:
        stable, count = pin, 0
    return stable, stable, count


def fixed_window_limiter(window, used, now):
    if now // 30 != window:
        window, used = now // 30, 0
    return (200, window, used + 1) if used < 5 else (429, window, used)


def sliding_window_limiter(times, now):
    times = [x for x in times if now - x < 20]
    return ("allow", [*times, now]) if len(times) < 4 else ("deny", times)


def loyalty_points(spent, amount):
    points = amount // 100 * (3 if spent >= 150_000 else 2 if spent >= 50_000 else 1)
    return points, spent + amount


def inventory(stock, order):
    shipped = min(order, stock)
    stock -= shipped
    reorder = 50 if stock < 15 else 0
    return {"shipped": shipped, "reorder": reorder}, stock + reorder


def delayed_alarm(hot, temp):
    hot = hot + 1 if temp > 75 else 0
    return "ALARM" if hot >= 5 else "warn" if hot else "ok", hot


def odometer(total, trip, metres, button):
    total += metres
    trip = 0 if button == "reset" else trip + metres
    return {"km": total // 1000, "trip_m": trip}, total, trip


def session_timeout(active, last, now, action):
    active = active and now - last <= 15
    if action == "login":
        return "welcome", True, now
    if not active:
        return "please_log_in", False, now
    return ("bye", False, now) if action == "logout" else ("page", True, now)


def pid(integral, before, sp, pv):
    error = sp - pv
    integral += error
    return (
        clamp(1.2 * error + 0.05 * integral + 0.4 * (error - before), -50.0, 50.0),
        integral,
        error,
    )


def moving_average(window, x):
    window = [*window, x][-8:]
    return sum(window) / len(window), window


def peak_detector(peak, x):
    peak = max(abs(x), 0.95 * peak)
    return peak, peak


def tenth_free(stamps, item):
    if item != "coffee":
        return 250, stamps
    return (0, 0) if stamps == 9 else (320, stamps + 1)


def overdraft(balance, kind, amount):
    if kind == "deposit":
        return "ok", balance + amount
    return ("ok", balance - amount) if balance - amount >= -200 else ("declined", balance)


def stair_light(left, motion):
    left = 7 if motion else max(0, left - 1)
    return "on" if left else "off", left


def scale_with_tare(tare, grams, key):
    tare = grams if key == "tare" else 0 if key == "clear" else tare
    return grams - tare, tare


LOOP = together(sensor("sp", 20, 80, 3), sensor("pv", 20, 80, 4, 2))
FIRST = {
    "debouncer": machine("level", debouncer, [0, 0], sticky("pin", [0, 1], 0.45)),
    "fixed_window_limiter": machine("status", fixed_window_limiter, [0, 0], clock("now", 8)),
    "sliding_window_limiter": machine("reply", sliding_window_limiter, [[]], clock("now", 7)),
    "loyalty_points": machine("points", loyalty_points, [0], rows(amount=range(100, 9000))),
    "inventory": several(inventory, [40], rows(order=range(25))),
    "delayed_alarm": machine("lamp", delayed_alarm, [0], sensor("temp", 60, 90, 4)),
    "odometer": several(odometer, [0, 0], rows(metres=range(900), button=9 * ["none"] + ["reset"])),
    "session_timeout": machine(
        "reply",
        session_timeout,
        [False, 0],
        together(clock("now", 20), rows(action=["login", "logout", "view", "view", "view"])),
    ),
    "pid": machine("out", pid, [0.0, 0.0], LOOP),
    "moving_average": machine("mean", moving_average, [[]], rows(x=range(1000))),
    "peak_detector": machine(
        "peak", peak_detector, [0.0], rows(x=lambda r: round(r.gauss(0, 5), 2))
    ),
    "tenth_free": machine("price", tenth_free, [0], rows(item=["coffee", "coffee", "cake"])),
    "overdraft": machine(
        "reply", overdraft, [100], rows(kind=["deposit", "pay", "pay"], amount=range(5, 300))
    ),
    "stair_light": machine("light", stair_light, [0], rows(motion=[1] + 7 * [0])),
    "scale_with_tare": machine(
        "shown", scale_with_tare, [0], rows(grams=range(3000), key=8 * ["none"] + ["tare", "clear"])
    ),
}


def fan_speed(speed, temp):
    if speed < 3 and temp > 40 + 10 * speed:
        speed += 1
    elif speed > 0 and temp < 25 + 10 * speed:
        speed -= 1
    return speed, speed


def slew_limiter(out, target):
    out += clamp(target - out, -15, 10)
    return out, out


def resend_cooldown(sent, now):
    return ("sent", now) if now - sent >= 45 else ("wait", sent)


def timed_lockout(failures, until, now, password):
    if now < until:
        return "locked", failures, until
    if password == "right":
        return "ok", 0, until
    return ("denied", 0, now + 60) if failures == 2 else ("denied", failures + 1, until)


def data_cap(used, megabytes, event):
    used = 0 if event == "renew" else used + megabytes
    return 1 if used > 2000 else 50, used


def battery(charge, solar, load):
    charge = clamp(charge + solar - load, 0, 500)
    return "grid" if charge < 100 else "battery", charge


def smoothed_alarm(average, x):
    average += 0.25 * (x - average)
    return int(average > 60), average


def biquad(x1, x2, y1, y2, x):
    y = 0.0675 * x + 0.135 * x1 + 0.0675 * x2 + 1.143 * y1 - 0.4128 * y2
    return y, x, x1, y, y1


def energy_meter(joules, last, now, watts):
    joules += watts * (now - (last or now))
    return joules // 3600, joules, now


def trailing_stop(high, price):
    high = max(high, price)
    return ("sell", price) if price < high - 12 else ("hold", high)


def toggle_switch(on, before, button):
    on = 1 - on if button and not before else on
    return on, on, button


def parking_garage(cars, gate):
    if gate == "in":
        return ("open", cars + 1) if cars < 8 else ("full", cars)
    return "open", max(0, cars - 1)


def autoscaler(replicas, wait, cpu):
    if wait:
        return replicas, replicas, wait - 1
    new = clamp(replicas + (cpu > 80) - (cpu < 30), 1, 10)
    return new, new, 3 * (new != replicas)


def rolling_maximum(window, x):
    window = [*window, x][-5:]
    return max(window), window


def sequence_checker(expected, number):
    return ("ack", number + 1) if number >= expected else ("duplicate", expected)


def numbers_with_repeats(rng):
    number = 0
    while True:
        number = max(0, number + rng.choice([1, 1, 1, 2, 3, -1, -2]))
        yield {"number": number}


SECOND = {
    "fan_speed": machine("speed", fan_speed, [0], sensor("temp", 25, 75, 5, 0)),
    "slew_limiter": machine("out", slew_limiter, [0], rows(target=range(100))),
    "resend_cooldown": machine("reply", resend_cooldown, [0], clock("now", 25)),
    "timed_lockout": machine(
        "reply",
        timed_lockout,
        [0, 0],
        together(clock("now", 30), rows(password=["right", "wrong", "wrong"])),
    ),
    "data_cap": machine(
        "mbit", data_cap, [0], rows(megabytes=range(400), event=14 * ["use"] + ["renew"])
    ),
    "battery": machine("source", battery, [250], rows(solar=range(150), load=range(150))),
    "smoothed_alarm": machine("alarm", smoothed_alarm, [0.0], rows(x=range(110))),
    "biquad": machine("y", biquad, 4 * [0.0], rows(x=range(-500, 500))),
    "energy_meter": machine(
        "wh", energy_meter, [0, 0], together(clock("now", 60), rows(watts=range(3000)))
    ),
    "trailing_stop": machine("order", trailing_stop, [0], sensor("price", 50, 150, 5, 0)),
    "toggle_switch": machine("lamp", toggle_switch, [0, 0], sticky("button", [0, 1], 0.6)),
    "parking_garage": machine("barrier", parking_garage, [0], rows(gate=3 * ["in"] + 2 * ["out"])),
    "autoscaler": machine("replicas", autoscaler, [2, 0], rows(cpu=range(5, 120))),
    "rolling_maximum": machine("high", rolling_maximum, [[]], rows(x=range(1000))),
    "sequence_checker": machine("reply", sequence_checker, [0], numbers_with_repeats),
}
