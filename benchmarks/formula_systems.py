"""Systems with no memory, as businesses and devices have them, recovered from inputs and outputs.

    python benchmarks/formula_systems.py             recovers each from 1,500 rows, and judges it
    python benchmarks/formula_systems.py NAME ...    only these

A result is right if it gives no wrong answer on 20,000 fresh rows, and refuses under a tenth of
them. Reals are logged with two decimals, and may be off by one in the last.
"""

import math
import random
import sys
import time
from collections import Counter
from itertools import pairwise

import algolearn as al

SYSTEMS = {}


def system(**columns):
    """A column is a sequence to choose from, or a function of the generator."""

    def register(function):
        SYSTEMS[function.__name__] = function, columns
        return function

    return register


def real(low, high, decimals):
    return lambda rng: round(rng.uniform(low, high), decimals)


def skewed(median, spread=1.0):
    return lambda rng: int(rng.lognormvariate(math.log(median), spread)) + 1


# The first batch.


@system(minutes=range(1, 900), day=("weekday", "saturday", "sunday"), resident=(False, True))
def parking(minutes, day, resident):
    if day == "sunday" or minutes <= 15:
        return {"fee": 0}
    fee = min(150 * math.ceil(minutes / 30), 1800)
    return {"fee": fee // 2 if resident else fee}


@system(hours=real(10, 70, 1), rate=real(12, 48, 2))
def payroll(hours, rate):
    gross = rate * (min(hours, 40) + 1.5 * max(0, min(hours, 60) - 40) + 2 * max(0, hours - 60))
    return {"gross": gross}


@system(day_kwh=range(900), night_kwh=range(600), meter=("single", "three_phase"))
def electricity(day_kwh, night_kwh, meter):
    day = 0.21 * min(day_kwh, 250) + 0.285 * max(0, day_kwh - 250)
    return {"bill": day + 0.124 * night_kwh + (9.5 if meter == "single" else 17.8)}


@system(quantity=range(1, 150), price=range(99, 5000))
def volume_discount(quantity, price):
    percent = 15 if quantity >= 100 else 10 if quantity >= 50 else 5 if quantity >= 12 else 0
    subtotal = quantity * price
    return {"total": subtotal - subtotal * percent // 100}


@system(exam=range(30, 101), coursework=range(30, 101), absences=range(12))
def grading(exam, coursework, absences):
    score = (7 * exam + 3 * coursework) / 10
    grade = "A" if score >= 85 else "B" if score >= 70 else "C" if score >= 55 else "F"
    return {"grade": "F" if absences > 9 else grade}


@system(adc=range(40, 4050))
def thermistor(adc):
    points = ((0, -40.0), (600, -5.0), (1500, 22.0), (2900, 61.0), (4095, 125.0))
    (x0, y0), (x1, y1) = next(x for x in pairwise(points) if adc < x[1][0])
    return {"celsius": y0 + (adc - x0) * (y1 - y0) / (x1 - x0)}


@system(km=real(0.3, 35, 1), minutes=range(2, 70), surge=(1.0, 1.0, 1.2, 1.5, 2.0))
def ride_fare(km, minutes, surge):
    return {"fare": max(7.0, (2.5 + 1.15 * km + 0.28 * minutes) * surge) + 1.75}


@system(net=skewed(4000), country=("DE", "FR", "HU", "LU", "SE"), business=(False, False, True))
def invoice(net, country, business):
    rate = {"DE": 19, "FR": 20, "HU": 27, "LU": 17, "SE": 25}[country]
    vat = 0 if business and country != "DE" else (net * rate + 50) // 100
    return {"vat": vat, "gross": net + vat}


@system(kg=real(40, 130, 1), metres=real(1.45, 2.05, 2))
def body_mass(kg, metres):
    index = kg / metres**2
    label = (
        "under" if index < 18.5 else "normal" if index < 25 else "over" if index < 30 else "obese"
    )
    return {"index": index, "label": label}


@system(cents=range(1, 500))
def change(cents):
    return {"coins": [cents // 100, cents % 100 // 25, cents % 25 // 10]}


@system(age=range(18, 85), region=("north", "south", "city"), claims=range(5), garage=(False, True))
def car_insurance(age, region, claims, garage):
    base = 920 if age < 25 else 540 if age < 40 else 470 if age < 70 else 610
    extra = {"north": 0, "south": 35, "city": 180}[region]
    return {"premium": base + extra + 125 * claims - (40 if garage else 0)}


@system(score=range(450, 850), income=range(1500, 12000), debt=range(0, 5000))
def credit_decision(score, income, debt):
    if score < 580 or debt / income > 0.45:
        return {"decision": "decline"}
    return {"decision": "approve" if score >= 700 and income >= 3000 else "refer"}


@system(pascal=real(-20, 2500, 1))
def orifice_flow(pascal):
    return {"flow": 0.0 if pascal < 15 else 3.42 * math.sqrt(pascal)}


@system(length=range(10, 90), width=range(10, 60), height=range(5, 50), grams=range(200, 25000))
def air_freight(length, width, height, grams):
    chargeable = max(math.ceil(grams / 1000), math.ceil(length * width * height / 5000))
    return {"price": 1200 + 340 * chargeable}


@system(bill=skewed(120_000), met=range(0, 150_001, 500))
def health_claim(bill, met):
    deductible = min(bill, 150_000 - met)
    return {"patient_pays": min(deductible + (bill - deductible) // 5, 400_000)}


# The second batch.


@system(price=range(50_000, 2_000_000, 500), first_home=(False, False, True))
def stamp_duty(price, first_home):
    if first_home and price <= 625_000:
        return {"duty": max(0, price - 425_000) * 5 // 100}
    bands = ((250_000, 925_000, 5), (925_000, 1_500_000, 10), (1_500_000, math.inf, 12))
    return {"duty": sum(max(0, min(price, b) - a) * rate // 100 for a, b, rate in bands)}


@system(gross=range(80_000, 900_000), children=range(4))
def payslip(gross, children):
    pension = min(gross, 705_000) * 93 // 1000
    tax = max(0, gross - pension - 100_000 - 25_000 * children) * 22 // 100
    return {"net": gross - pension - tax}


@system(subtotal=real(5, 300, 2), coupon=("", "", "TEN", "FIVER", "HALF"), state=("CA", "NY", "OR"))
def checkout(subtotal, coupon, state):
    off = {"": 0, "TEN": subtotal * 0.1, "FIVER": 5, "HALF": min(subtotal / 2, 40)}[coupon]
    goods = subtotal - off
    tax = {"CA": 0.0725, "NY": 0.04, "OR": 0}[state]
    return {"total": goods * (1 + tax) + (0 if goods >= 50 else 6.99)}


@system(
    principal=range(1000, 40_000, 100), percent=(3.9, 4.9, 6.5, 9.9), months=(12, 24, 36, 48, 60)
)
def annuity(principal, percent, months):
    rate = percent / 1200
    return {"payment": principal * rate / (1 - (1 + rate) ** -months)}


@system(year=range(1600, 2400), month=range(1, 13))
def calendar(year, month):
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return {"days": 28 + leap if month == 2 else 30 if month in (4, 6, 9, 11) else 31}


@system(pm25=real(0, 250, 1))
def air_quality(pm25):
    bands = ((0, 12, 0, 50), (12.1, 35.4, 51, 100), (35.5, 55.4, 101, 150), (55.5, 150.4, 151, 200))
    low, high, first, last = next((x for x in bands if pm25 <= x[1]), (150.5, 250.4, 201, 300))
    return {"index": round(first + (last - first) / (high - low) * (pm25 - low))}


@system(celsius=real(-35, 15, 1), wind=range(0, 80))
def wind_chill(celsius, wind):
    if celsius > 10 or wind < 5:
        return {"feels": celsius}
    return {"feels": 13.12 + 0.6215 * celsius + (0.3965 * celsius - 11.37) * wind**0.16}


@system(seconds=skewed(120), hour=range(24), kind=("local", "mobile", "abroad"))
def call_rating(seconds, hour, kind):
    rate = {"local": 2, "mobile": 9, "abroad": 35}[kind]
    billed = max(60, math.ceil(seconds / 6) * 6)
    return {"tenths": 50 + billed * rate * (10 if 8 <= hour < 19 else 5) // 60}


@system(stock=range(300), on_order=range(0, 200, 10), daily=range(1, 30), lead=range(2, 15))
def reorder(stock, on_order, daily, lead):
    short = daily * (lead + 7) - stock - on_order
    return {"order": math.ceil(short / 24) * 24 if short > 0 else 0}


@system(stick=range(-512, 512), turn=range(-512, 512))
def motor_mixer(stick, turn):
    stick = 0 if abs(stick) < 30 else stick
    return {"left": max(-255, min(255, int((stick + turn) / 2))), "reverse": stick < 0}


@system(pulse=range(35, 150), systolic=range(75, 200), celsius=real(34.5, 40.5, 1))
def early_warning(pulse, systolic, celsius):
    score = 3 if pulse <= 40 or pulse > 130 else 2 if pulse > 110 else int(not 50 < pulse <= 90)
    score += 3 if systolic <= 90 else 2 if systolic <= 100 else int(systolic <= 110)
    score += 3 if celsius <= 35 else 2 if celsius > 39 else int(not 36 < celsius <= 38)
    return {"score": score}


@system(sales=range(0, 200_000), quota=range(40_000, 120_001, 5000))
def commission(sales, quota):
    if sales < quota // 2:
        return {"bonus": 0}
    return {"bonus": min(sales, quota) * 4 // 100 + max(0, sales - quota) * 9 // 100}


@system(seconds=range(20_000))
def duration_label(seconds):
    return {"label": f"{seconds // 3600}:{seconds // 60 % 60:02d}"}


@system(days=range(0, 120), nightly=range(60, 400), nights=range(1, 10), fare=("flex", "saver"))
def refund(days, nightly, nights, fare):
    paid = 100 * nightly * nights
    if fare == "flex":
        return {"refund": paid if days >= 2 else paid - 100 * nightly}
    return {"refund": paid * 3 // 4 if days >= 60 else paid // 2 if days >= 14 else 0}


@system(adc=range(60, 960))
def ntc_probe(adc):
    ohms = 10_000 * adc / (1023 - adc)
    return {"celsius": 1 / (1 / 298.15 + math.log(ohms / 10_000) / 3950) - 273.15}


# The third batch.


@system(litres=range(0, 60_000, 10), people=range(1, 7))
def water_bill(litres, people):
    allowance = 3000 * people
    return {"cents": 850 + (min(litres, allowance) * 12 + max(0, litres - allowance) * 31) // 100}


@system(cents=skewed(3000, 1.3), card=("debit", "credit", "amex"), foreign=(False, False, True))
def card_processing(cents, card, foreign):
    points = {"debit": 80, "credit": 175, "amex": 290}[card] + 150 * foreign
    fee = max(50, round(cents * points / 10_000) + 20)
    return {"fee": fee, "payout": cents - fee}


@system(days=range(-10, 90), kind=("book", "film", "tool"), child=(False, True))
def library_fine(days, kind, child):
    daily, most = {"book": (25, 1000), "film": (100, 2000), "tool": (300, 7500)}[kind]
    return {"fine": 0 if child and kind == "book" else min(most, daily * max(0, days - 3))}


@system(celsius=range(20, 100), load=range(101))
def fan_curve(celsius, load):
    duty = 20 if celsius < 45 else min(100, 20 + (celsius - 45) * 80 // 35)
    return {"duty": max(duty, 50) if load > 85 else duty, "alarm": celsius >= 92}


@system(kg=real(3, 90, 1), renal=("normal", "normal", "impaired"))
def dosing(kg, renal):
    dose = min(1000, 25 * round(kg * 15 / 25))
    return {"mg": dose if renal == "normal" else dose // 2}


@system(gigabytes=skewed(400, 1.4), requests=skewed(200_000), tier=("hot", "cold"))
def cloud_storage(gigabytes, requests, tier):
    rate = 0.023 if tier == "hot" else 0.004
    return {"dollars": rate * max(0, gigabytes - 5) + 0.4 * math.ceil(requests / 100_000)}


@system(speed=range(20, 160), limit=(30, 50, 70, 100), school=(False, False, False, True))
def speeding(speed, limit, school):
    over = speed - limit
    fine = (
        0 if over <= 3 else 30 if over <= 10 else 70 if over <= 20 else 160 if over <= 40 else 400
    )
    return {"fine": 2 * fine if school else fine, "ban": over > 40}


@system(spend=range(100, 40_000), level=("basic", "silver", "gold"), weekday=range(7))
def loyalty(spend, level, weekday):
    points = spend // 100 * {"basic": 1, "silver": 2, "gold": 3}[level]
    return {"points": points + (50 if weekday >= 5 and spend >= 5000 else 0)}


@system(milliamps=real(2, 22, 3))
def current_loop(milliamps):
    if not 3.8 <= milliamps <= 20.5:
        return {"bar": -1.0, "status": "fault"}
    return {"bar": max(0.0, (milliamps - 4) / 16 * 250), "status": "ok"}


@system(start=range(300, 720), end=range(780, 1320))
def timesheet(start, end):
    minutes = end // 15 * 15 - math.ceil(start / 15) * 15
    return {"paid": minutes - (45 if minutes > 540 else 30 if minutes > 360 else 0)}


@system(cost=range(1000, 90_000), years=range(12), life=(3, 5, 10))
def depreciation(cost, years, life):
    return {"value": max(cost * 0.1, cost * (1 - 0.9 * years / life))}


@system(width=range(200, 6000), height=range(200, 6000))
def thumbnail(width, height):
    longest = max(width, height, 1024)
    return {"size": [width * 1024 // longest, height * 1024 // longest]}


def draw_rows(columns, rng, count):
    return [
        {name: x(rng) if callable(x) else rng.choice(x) for name, x in columns.items()}
        for _ in range(count)
    ]


def agrees(got, wanted):
    return abs(got - wanted) <= 0.0101 if isinstance(wanted, float) else got == wanted


def judge(name, seed=7):
    """right, timid, gap or WRONG, and the recovery."""
    function, columns = SYSTEMS[name]
    rng, rows = random.Random(seed), []
    for given in draw_rows(columns, rng, 1500):
        outputs = function(**given)
        rows.append(given | {k: round(x, 2) if type(x) is float else x for k, x in outputs.items()})
    found = al.recover(al.read_log(rows), inputs=list(columns), outputs=list(outputs))
    if not found.verified:
        return "gap", found
    refused = 0
    for given in draw_rows(columns, rng, 20_000):
        try:
            (got,) = found.run([given])
        except NotImplementedError:
            refused += 1
            continue
        if not all(agrees(got[k], x) for k, x in function(**given).items()):
            return "WRONG", found
    return "right" if refused < 2000 else "timid", found


if __name__ == "__main__":
    outcomes = Counter()
    for name in sys.argv[1:] or SYSTEMS:
        started = time.process_time()
        outcome, found = judge(name)
        outcomes[outcome] += 1
        print(f"{name}: {outcome}, {time.process_time() - started:.1f} s", flush=True)
        if sys.argv[1:]:
            print(found)
    print(dict(outcomes))
