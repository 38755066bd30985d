"""Systems with no memory, on which the search was developed."""

import math
from itertools import pairwise

from further_systems import real, skewed, table


@table(minutes=range(1, 900), day=("weekday", "saturday", "sunday"), resident=(False, True))
def parking(minutes, day, resident):
    if day == "sunday" or minutes <= 15:
        return 0
    fee = min(150 * math.ceil(minutes / 30), 1800)
    return fee // 2 if resident else fee


@table(hours=real(10, 70, 1), rate=real(12, 48, 2))
def payroll(hours, rate):
    gross = rate * (min(hours, 40) + 1.5 * max(0, min(hours, 60) - 40) + 2 * max(0, hours - 60))
    return gross


@table(day_kwh=range(900), night_kwh=range(600), meter=("single", "three_phase"))
def electricity(day_kwh, night_kwh, meter):
    day = 0.21 * min(day_kwh, 250) + 0.285 * max(0, day_kwh - 250)
    return day + 0.124 * night_kwh + (9.5 if meter == "single" else 17.8)


@table(quantity=range(1, 150), price=range(99, 5000))
def volume_discount(quantity, price):
    percent = 15 if quantity >= 100 else 10 if quantity >= 50 else 5 if quantity >= 12 else 0
    subtotal = quantity * price
    return subtotal - subtotal * percent // 100


@table(exam=range(30, 101), coursework=range(30, 101), absences=range(12))
def grading(exam, coursework, absences):
    score = (7 * exam + 3 * coursework) / 10
    grade = "A" if score >= 85 else "B" if score >= 70 else "C" if score >= 55 else "F"
    return "F" if absences > 9 else grade


@table(adc=range(40, 4050))
def thermistor(adc):
    points = ((0, -40.0), (600, -5.0), (1500, 22.0), (2900, 61.0), (4095, 125.0))
    (x0, y0), (x1, y1) = next(x for x in pairwise(points) if adc < x[1][0])
    return y0 + (adc - x0) * (y1 - y0) / (x1 - x0)


@table(km=real(0.3, 35, 1), minutes=range(2, 70), surge=(1.0, 1.0, 1.2, 1.5, 2.0))
def ride_fare(km, minutes, surge):
    return max(7.0, (2.5 + 1.15 * km + 0.28 * minutes) * surge) + 1.75


@table(net=skewed(4000), country=("DE", "FR", "HU", "LU", "SE"), business=(False, False, True))
def invoice(net, country, business):
    rate = {"DE": 19, "FR": 20, "HU": 27, "LU": 17, "SE": 25}[country]
    vat = 0 if business and country != "DE" else (net * rate + 50) // 100
    return {"vat": vat, "gross": net + vat}


@table(kg=real(40, 130, 1), metres=real(1.45, 2.05, 2))
def body_mass(kg, metres):
    index = kg / metres**2
    label = (
        "under" if index < 18.5 else "normal" if index < 25 else "over" if index < 30 else "obese"
    )
    return {"index": index, "label": label}


@table(cents=range(1, 500))
def change(cents):
    return [cents // 100, cents % 100 // 25, cents % 25 // 10]


@table(age=range(18, 85), region=("north", "south", "city"), claims=range(5), garage=(False, True))
def car_insurance(age, region, claims, garage):
    base = 920 if age < 25 else 540 if age < 40 else 470 if age < 70 else 610
    extra = {"north": 0, "south": 35, "city": 180}[region]
    return base + extra + 125 * claims - (40 if garage else 0)


@table(score=range(450, 850), income=range(1500, 12000), debt=range(0, 5000))
def credit_decision(score, income, debt):
    if score < 580 or debt / income > 0.45:
        return "decline"
    return "approve" if score >= 700 and income >= 3000 else "refer"


@table(pascal=real(-20, 2500, 1))
def orifice_flow(pascal):
    return 0.0 if pascal < 15 else 3.42 * math.sqrt(pascal)


@table(length=range(10, 90), width=range(10, 60), height=range(5, 50), grams=range(200, 25000))
def air_freight(length, width, height, grams):
    chargeable = max(math.ceil(grams / 1000), math.ceil(length * width * height / 5000))
    return 1200 + 340 * chargeable


@table(bill=skewed(120_000), met=range(0, 150_001, 500))
def health_claim(bill, met):
    deductible = min(bill, 150_000 - met)
    return min(deductible + (bill - deductible) // 5, 400_000)


@table(price=range(50_000, 2_000_000, 500), first_home=(False, False, True))
def stamp_duty(price, first_home):
    if first_home and price <= 625_000:
        return max(0, price - 425_000) * 5 // 100
    bands = ((250_000, 925_000, 5), (925_000, 1_500_000, 10), (1_500_000, math.inf, 12))
    return sum(max(0, min(price, b) - a) * rate // 100 for a, b, rate in bands)


@table(gross=range(80_000, 900_000), children=range(4))
def payslip(gross, children):
    pension = min(gross, 705_000) * 93 // 1000
    tax = max(0, gross - pension - 100_000 - 25_000 * children) * 22 // 100
    return gross - pension - tax


@table(subtotal=real(5, 300, 2), coupon=("", "", "TEN", "FIVER", "HALF"), state=("CA", "NY", "OR"))
def checkout(subtotal, coupon, state):
    off = {"": 0, "TEN": subtotal * 0.1, "FIVER": 5, "HALF": min(subtotal / 2, 40)}[coupon]
    goods = subtotal - off
    tax = {"CA": 0.0725, "NY": 0.04, "OR": 0}[state]
    return goods * (1 + tax) + (0 if goods >= 50 else 6.99)


@table(
    principal=range(1000, 40_000, 100), percent=(3.9, 4.9, 6.5, 9.9), months=(12, 24, 36, 48, 60)
)
def annuity(principal, percent, months):
    rate = percent / 1200
    return principal * rate / (1 - (1 + rate) ** -months)


@table(year=range(1600, 2400), month=range(1, 13))
def calendar(year, month):
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return 28 + leap if month == 2 else 30 if month in (4, 6, 9, 11) else 31


@table(pm25=real(0, 250, 1))
def air_quality(pm25):
    bands = ((0, 12, 0, 50), (12.1, 35.4, 51, 100), (35.5, 55.4, 101, 150), (55.5, 150.4, 151, 200))
    low, high, first, last = next((x for x in bands if pm25 <= x[1]), (150.5, 250.4, 201, 300))
    return round(first + (last - first) / (high - low) * (pm25 - low))


@table(celsius=real(-35, 15, 1), wind=range(0, 80))
def wind_chill(celsius, wind):
    if celsius > 10 or wind < 5:
        return celsius
    return 13.12 + 0.6215 * celsius + (0.3965 * celsius - 11.37) * wind**0.16


@table(seconds=skewed(120), hour=range(24), kind=("local", "mobile", "abroad"))
def call_rating(seconds, hour, kind):
    rate = {"local": 2, "mobile": 9, "abroad": 35}[kind]
    billed = max(60, math.ceil(seconds / 6) * 6)
    return 50 + billed * rate * (10 if 8 <= hour < 19 else 5) // 60


@table(stock=range(300), on_order=range(0, 200, 10), daily=range(1, 30), lead=range(2, 15))
def reorder(stock, on_order, daily, lead):
    short = daily * (lead + 7) - stock - on_order
    return math.ceil(short / 24) * 24 if short > 0 else 0


@table(stick=range(-512, 512), turn=range(-512, 512))
def motor_mixer(stick, turn):
    stick = 0 if abs(stick) < 30 else stick
    return {"left": max(-255, min(255, int((stick + turn) / 2))), "reverse": stick < 0}


@table(pulse=range(35, 150), systolic=range(75, 200), celsius=real(34.5, 40.5, 1))
def early_warning(pulse, systolic, celsius):
    score = 3 if pulse <= 40 or pulse > 130 else 2 if pulse > 110 else int(not 50 < pulse <= 90)
    score += 3 if systolic <= 90 else 2 if systolic <= 100 else int(systolic <= 110)
    score += 3 if celsius <= 35 else 2 if celsius > 39 else int(not 36 < celsius <= 38)
    return score


@table(sales=range(0, 200_000), quota=range(40_000, 120_001, 5000))
def commission(sales, quota):
    if sales < quota // 2:
        return 0
    return min(sales, quota) * 4 // 100 + max(0, sales - quota) * 9 // 100


@table(seconds=range(20_000))
def duration_label(seconds):
    return {"label": f"{seconds // 3600}:{seconds // 60 % 60:02d}"}


@table(days=range(0, 120), nightly=range(60, 400), nights=range(1, 10), fare=("flex", "saver"))
def refund(days, nightly, nights, fare):
    paid = 100 * nightly * nights
    if fare == "flex":
        return paid if days >= 2 else paid - 100 * nightly
    return paid * 3 // 4 if days >= 60 else paid // 2 if days >= 14 else 0


@table(adc=range(60, 960))
def ntc_probe(adc):
    ohms = 10_000 * adc / (1023 - adc)
    return 1 / (1 / 298.15 + math.log(ohms / 10_000) / 3950) - 273.15


@table(litres=range(0, 60_000, 10), people=range(1, 7))
def water_bill(litres, people):
    allowance = 3000 * people
    return 850 + (min(litres, allowance) * 12 + max(0, litres - allowance) * 31) // 100


@table(cents=skewed(3000, 1.3), card=("debit", "credit", "amex"), foreign=(False, False, True))
def card_processing(cents, card, foreign):
    points = {"debit": 80, "credit": 175, "amex": 290}[card] + 150 * foreign
    fee = max(50, round(cents * points / 10_000) + 20)
    return {"fee": fee, "payout": cents - fee}


@table(days=range(-10, 90), kind=("book", "film", "tool"), child=(False, True))
def library_fine(days, kind, child):
    daily, most = {"book": (25, 1000), "film": (100, 2000), "tool": (300, 7500)}[kind]
    return 0 if child and kind == "book" else min(most, daily * max(0, days - 3))


@table(celsius=range(20, 100), load=range(101))
def fan_curve(celsius, load):
    duty = 20 if celsius < 45 else min(100, 20 + (celsius - 45) * 80 // 35)
    return {"duty": max(duty, 50) if load > 85 else duty, "alarm": celsius >= 92}


@table(kg=real(3, 90, 1), renal=("normal", "normal", "impaired"))
def dosing(kg, renal):
    dose = min(1000, 25 * round(kg * 15 / 25))
    return dose if renal == "normal" else dose // 2


@table(gigabytes=skewed(400, 1.4), requests=skewed(200_000), tier=("hot", "cold"))
def cloud_storage(gigabytes, requests, tier):
    rate = 0.023 if tier == "hot" else 0.004
    return rate * max(0, gigabytes - 5) + 0.4 * math.ceil(requests / 100_000)


@table(speed=range(20, 160), limit=(30, 50, 70, 100), school=(False, False, False, True))
def speeding(speed, limit, school):
    over = speed - limit
    fine = (
        0 if over <= 3 else 30 if over <= 10 else 70 if over <= 20 else 160 if over <= 40 else 400
    )
    return {"fine": 2 * fine if school else fine, "ban": over > 40}


@table(spend=range(100, 40_000), level=("basic", "silver", "gold"), weekday=range(7))
def loyalty(spend, level, weekday):
    points = spend // 100 * {"basic": 1, "silver": 2, "gold": 3}[level]
    return points + (50 if weekday >= 5 and spend >= 5000 else 0)


@table(milliamps=real(2, 22, 3))
def current_loop(milliamps):
    if not 3.8 <= milliamps <= 20.5:
        return {"bar": -1.0, "status": "fault"}
    return {"bar": max(0.0, (milliamps - 4) / 16 * 250), "status": "ok"}


@table(start=range(300, 720), end=range(780, 1320))
def timesheet(start, end):
    minutes = end // 15 * 15 - math.ceil(start / 15) * 15
    return minutes - (45 if minutes > 540 else 30 if minutes > 360 else 0)


@table(cost=range(1000, 90_000), years=range(12), life=(3, 5, 10))
def depreciation(cost, years, life):
    return max(cost * 0.1, cost * (1 - 0.9 * years / life))


@table(width=range(200, 6000), height=range(200, 6000))
def thumbnail(width, height):
    longest = max(width, height, 1024)
    return [width * 1024 // longest, height * 1024 // longest]
