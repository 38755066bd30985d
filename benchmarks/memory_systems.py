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


def watchdog(silent, event):
    silent = 0 if event == "heartbeat" else silent + 1
    return ("restart", 0) if silent == 6 else ("running", silent)


def free_tier(calls, day, today, tokens):
    calls = (calls if today == day else 0) + 1
    return 0 if calls <= 4 else 3 * tokens, calls, today


def days(rng):
    day = rng.randint(1, 300)
    while True:
        day += rng.random() < 0.15
        yield {"today": day}


def thermal_model(core, case, watts):
    core, case = (
        core + 0.1 * watts - 0.2 * (core - case),
        case + 0.05 * (core - case) - 0.02 * (case - 25),
    )
    return core, core, case


def spike_detector(window, x):
    is_spike = len(window) == 4 and x > sum(window) / 4 + 30
    return "spike" if is_spike else "normal", [*window, x][-4:]


def compressor(on, rest, temp):
    rest = 0 if on else rest + 1
    on = temp > 3 if on else temp > 7 and rest > 4
    return int(on), on, rest


def streak_bonus(streak, answer):
    streak = streak + 1 if answer == "right" else 0
    return 10 * min(streak, 5), streak


def round_robin(turn, kind):
    return ("cache", turn) if kind == "static" else (f"server-{turn}", (turn + 1) % 3)


def prepaid_card(balance, kind, cents):
    if kind == "top_up":
        return 0, balance + cents
    paid = min(cents, balance)
    return cents - paid, balance - paid


def set_point(target, command, temp):
    target += {"up": 1, "down": -1}.get(command, 0)
    target = clamp(target, 16, 24)
    return int(temp < target), target


def decaying_score(score, last, now, hit):
    score = max(0, score - (now - last)) + 10 * hit
    return "banned" if score > 35 else "ok", score, now


def cash_drawer(total, count, kind, cents):
    if kind == "close":
        return {"total": total, "sales": count}, 0, 0
    return {"total": 0, "sales": 0}, total + cents, count + 1


def deadband_reporter(reported, x):
    return ("send", x) if abs(x - reported) >= 5 else ("skip", reported)


def crossover(fast, slow, price):
    fast, slow = [*fast, price][-3:], [*slow, price][-10:]
    return "long" if sum(fast) / len(fast) > sum(slow) / len(slow) else "short", fast, slow


def first_visit(seen, user):
    return "returning" if user in seen else "new", seen | {user}


def delay_line(queue, x):
    return 2 * queue[0] + 1, [*queue[1:], x]


THIRD = {
    "watchdog": machine(
        "state", watchdog, [0], rows(event=["heartbeat", "tick", "tick", "tick", "data"])
    ),
    "free_tier": machine("cents", free_tier, [0, 0], together(days, rows(tokens=range(1, 200)))),
    "thermal_model": machine("core", thermal_model, [25.0, 25.0], sensor("watts", 0, 100, 20)),
    "spike_detector": machine("label", spike_detector, [[]], rows(x=range(120))),
    "compressor": machine("on", compressor, [False, 0], sensor("temp", 0, 11, 3)),
    "streak_bonus": machine("points", streak_bonus, [0], rows(answer=3 * ["right"] + ["wrong"])),
    "round_robin": machine("target", round_robin, [0], rows(kind=["static", "api", "api"])),
    "prepaid_card": machine(
        "owed", prepaid_card, [0], rows(kind=["top_up", "ride", "ride"], cents=range(100, 2000))
    ),
    "set_point": machine(
        "heat", set_point, [20], rows(command=["up", "down", "none", "none"], temp=range(14, 27))
    ),
    "decaying_score": machine(
        "verdict", decaying_score, [0, 0], together(clock("now", 12), rows(hit=[0, 1, 1]))
    ),
    "cash_drawer": several(
        cash_drawer, [0, 0], rows(kind=7 * ["sale"] + ["close"], cents=range(50, 5000))
    ),
    "deadband_reporter": machine("action", deadband_reporter, [0], sensor("x", 20, 80, 3, 0)),
    "crossover": machine("position", crossover, [[], []], sensor("price", 50, 150, 4, 2)),
    "first_visit": machine("kind", first_visit, [frozenset()], rows(user=range(1000, 1060))),
    "delay_line": machine("y", delay_line, [6 * [0]], rows(x=range(500))),
}
