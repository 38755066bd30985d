"""Systems with memory, on which the search was developed."""

from systems import LOOP, clamp, clock, sensor

from further_systems import remembers, sticky


def numbers_with_repeats(rng):
    number = 0
    while True:
        number = max(0, number + rng.choice([1, 1, 1, 2, 3, -1, -2]))
        yield {"number": number}


def days(rng):
    day = rng.randint(1, 300)
    while True:
        day += rng.random() < 0.15
        yield {"today": day}


@remembers([0, 0], sticky("pin", [0, 1], 0.45))
def debouncer(stable, count, pin):
    count = count + 1 if pin != stable else 0
    if count >= 4:
        stable, count = pin, 0
    return stable, stable, count


@remembers([0, 0], clock("now", 8))
def fixed_window_limiter(window, used, now):
    if now // 30 != window:
        window, used = now // 30, 0
    return (200, window, used + 1) if used < 5 else (429, window, used)


@remembers([[]], clock("now", 7))
def sliding_window_limiter(times, now):
    times = [x for x in times if now - x < 20]
    return ("allow", [*times, now]) if len(times) < 4 else ("deny", times)


@remembers([0], amount=range(100, 9000))
def loyalty_points(spent, amount):
    points = amount // 100 * (3 if spent >= 150_000 else 2 if spent >= 50_000 else 1)
    return points, spent + amount


@remembers([40], order=range(25))
def inventory(stock, order):
    shipped = min(order, stock)
    stock -= shipped
    reorder = 50 if stock < 15 else 0
    return {"shipped": shipped, "reorder": reorder}, stock + reorder


@remembers([0], sensor("temp", 60, 90, 4))
def delayed_alarm(hot, temp):
    hot = hot + 1 if temp > 75 else 0
    return "ALARM" if hot >= 5 else "warn" if hot else "ok", hot


@remembers([0, 0], metres=range(900), button=9 * ["none"] + ["reset"])
def odometer(total, trip, metres, button):
    total += metres
    trip = 0 if button == "reset" else trip + metres
    return {"km": total // 1000, "trip_m": trip}, total, trip


@remembers([False, 0], clock("now", 20), action=["login", "logout", "view", "view", "view"])
def session_timeout(active, last, now, action):
    active = active and now - last <= 15
    if action == "login":
        return "welcome", True, now
    if not active:
        return "please_log_in", False, now
    return ("bye", False, now) if action == "logout" else ("page", True, now)


@remembers([0.0, 0.0], LOOP)
def pid(integral, before, sp, pv):
    error = sp - pv
    integral += error
    return (
        clamp(1.2 * error + 0.05 * integral + 0.4 * (error - before), -50.0, 50.0),
        integral,
        error,
    )


@remembers([[]], x=range(1000))
def moving_average(window, x):
    window = [*window, x][-8:]
    return sum(window) / len(window), window


@remembers([0.0], x=lambda r: round(r.gauss(0, 5), 2))
def peak_detector(peak, x):
    peak = max(abs(x), 0.95 * peak)
    return peak, peak


@remembers([0], item=["coffee", "coffee", "cake"])
def tenth_free(stamps, item):
    if item != "coffee":
        return 250, stamps
    return (0, 0) if stamps == 9 else (320, stamps + 1)


@remembers([100], kind=["deposit", "pay", "pay"], amount=range(5, 300))
def overdraft(balance, kind, amount):
    if kind == "deposit":
        return "ok", balance + amount
    return ("ok", balance - amount) if balance - amount >= -200 else ("declined", balance)


@remembers([0], motion=[1] + 7 * [0])
def stair_light(left, motion):
    left = 7 if motion else max(0, left - 1)
    return "on" if left else "off", left


@remembers([0], grams=range(3000), key=8 * ["none"] + ["tare", "clear"])
def scale_with_tare(tare, grams, key):
    tare = grams if key == "tare" else 0 if key == "clear" else tare
    return grams - tare, tare


@remembers([0], sensor("temp", 25, 75, 5, 0))
def fan_speed(speed, temp):
    if speed < 3 and temp > 40 + 10 * speed:
        speed += 1
    elif speed > 0 and temp < 25 + 10 * speed:
        speed -= 1
    return speed, speed


@remembers([0], target=range(100))
def slew_limiter(out, target):
    out += clamp(target - out, -15, 10)
    return out, out


@remembers([0], clock("now", 25))
def resend_cooldown(sent, now):
    return ("sent", now) if now - sent >= 45 else ("wait", sent)


@remembers([0, 0], clock("now", 30), password=["right", "wrong", "wrong"])
def timed_lockout(failures, until, now, password):
    if now < until:
        return "locked", failures, until
    if password == "right":
        return "ok", 0, until
    return ("denied", 0, now + 60) if failures == 2 else ("denied", failures + 1, until)


@remembers([0], megabytes=range(400), event=14 * ["use"] + ["renew"])
def data_cap(used, megabytes, event):
    used = 0 if event == "renew" else used + megabytes
    return 1 if used > 2000 else 50, used


@remembers([250], solar=range(150), load=range(150))
def battery(charge, solar, load):
    charge = clamp(charge + solar - load, 0, 500)
    return "grid" if charge < 100 else "battery", charge


@remembers([0.0], x=range(110))
def smoothed_alarm(average, x):
    average += 0.25 * (x - average)
    return int(average > 60), average


@remembers(4 * [0.0], x=range(-500, 500))
def biquad(x1, x2, y1, y2, x):
    y = 0.0675 * x + 0.135 * x1 + 0.0675 * x2 + 1.143 * y1 - 0.4128 * y2
    return y, x, x1, y, y1


@remembers([0, 0], clock("now", 60), watts=range(3000))
def energy_meter(joules, last, now, watts):
    joules += watts * (now - (last or now))
    return joules // 3600, joules, now


@remembers([0], sensor("price", 50, 150, 5, 0))
def trailing_stop(high, price):
    high = max(high, price)
    return ("sell", price) if price < high - 12 else ("hold", high)


@remembers([0, 0], sticky("button", [0, 1], 0.6))
def toggle_switch(on, before, button):
    on = 1 - on if button and not before else on
    return on, on, button


@remembers([0], gate=3 * ["in"] + 2 * ["out"])
def parking_garage(cars, gate):
    if gate == "in":
        return ("open", cars + 1) if cars < 8 else ("full", cars)
    return "open", max(0, cars - 1)


@remembers([2, 0], cpu=range(5, 120))
def autoscaler(replicas, wait, cpu):
    if wait:
        return replicas, replicas, wait - 1
    new = clamp(replicas + (cpu > 80) - (cpu < 30), 1, 10)
    return new, new, 3 * (new != replicas)


@remembers([[]], x=range(1000))
def rolling_maximum(window, x):
    window = [*window, x][-5:]
    return max(window), window


@remembers([0], numbers_with_repeats)
def sequence_checker(expected, number):
    return ("ack", number + 1) if number >= expected else ("duplicate", expected)


@remembers([0], event=["heartbeat", "tick", "tick", "tick", "data"])
def watchdog(silent, event):
    silent = 0 if event == "heartbeat" else silent + 1
    return ("restart", 0) if silent == 6 else ("running", silent)


@remembers([0, 0], days, tokens=range(1, 200))
def free_tier(calls, day, today, tokens):
    calls = (calls if today == day else 0) + 1
    return 0 if calls <= 4 else 3 * tokens, calls, today


@remembers([25.0, 25.0], sensor("watts", 0, 100, 20))
def thermal_model(core, case, watts):
    core, case = (
        core + 0.1 * watts - 0.2 * (core - case),
        case + 0.05 * (core - case) - 0.02 * (case - 25),
    )
    return core, core, case


@remembers([[]], x=range(120))
def spike_detector(window, x):
    is_spike = len(window) == 4 and x > sum(window) / 4 + 30
    return "spike" if is_spike else "normal", [*window, x][-4:]


@remembers([False, 0], sensor("temp", 0, 11, 3))
def compressor(on, rest, temp):
    rest = 0 if on else rest + 1
    on = temp > 3 if on else temp > 7 and rest > 4
    return int(on), on, rest


@remembers([0], answer=3 * ["right"] + ["wrong"])
def streak_bonus(streak, answer):
    streak = streak + 1 if answer == "right" else 0
    return 10 * min(streak, 5), streak


@remembers([0], kind=["static", "api", "api"])
def round_robin(turn, kind):
    return ("cache", turn) if kind == "static" else (f"server-{turn}", (turn + 1) % 3)


@remembers([0], kind=["top_up", "ride", "ride"], cents=range(100, 2000))
def prepaid_card(balance, kind, cents):
    if kind == "top_up":
        return 0, balance + cents
    paid = min(cents, balance)
    return cents - paid, balance - paid


@remembers([20], command=["up", "down", "none", "none"], temp=range(14, 27))
def set_point(target, command, temp):
    target += {"up": 1, "down": -1}.get(command, 0)
    target = clamp(target, 16, 24)
    return int(temp < target), target


@remembers([0, 0], clock("now", 12), hit=[0, 1, 1])
def decaying_score(score, last, now, hit):
    score = max(0, score - (now - last)) + 10 * hit
    return "banned" if score > 35 else "ok", score, now


@remembers([0, 0], kind=7 * ["sale"] + ["close"], cents=range(50, 5000))
def cash_drawer(total, count, kind, cents):
    if kind == "close":
        return {"total": total, "sales": count}, 0, 0
    return {"total": 0, "sales": 0}, total + cents, count + 1


@remembers([0], sensor("x", 20, 80, 3, 0))
def deadband_reporter(reported, x):
    return ("send", x) if abs(x - reported) >= 5 else ("skip", reported)


@remembers([[], []], sensor("price", 50, 150, 4, 2))
def crossover(fast, slow, price):
    fast, slow = [*fast, price][-3:], [*slow, price][-10:]
    return "long" if sum(fast) / len(fast) > sum(slow) / len(slow) else "short", fast, slow


@remembers([frozenset()], user=range(1000, 1060))
def first_visit(seen, user):
    return "returning" if user in seen else "new", seen | {user}


@remembers([6 * [0]], x=range(500))
def delay_line(queue, x):
    return 2 * queue[0] + 1, [*queue[1:], x]
