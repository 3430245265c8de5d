"""The tuned numbers that decide a diagnosis, each with its unit and its reason.

One machine at one load cannot show how machines and loads differ, so the model starts from these
figures, and data narrows them. A *misfit* is a fold-in loss over the loss expected of a match.
"""

import math

DB = 10 / math.log(10)  # decibels in one unit of log power: a conversion, and not tuned
MEDIAN_TO_SPREAD = 1.483  # a median deviation as a standard one: likewise

# --- How ratings vary harmlessly ---

# dB. From day to day, load and slip move tones about, while resonances barely change.
TONE_DRIFT = 2.7
STEADY_DRIFT = 0.6
# Windows. A column's own spread outweighs its family's once it has been seen in more than these.
BORROWED_WINDOWS = 4
# Factors. More explain nothing further of how one condition varies on one machine.
RANK = 64
# Variances of a scaled column. Neighbouring columns share their noise, about four at a time.
RIDGE = 4.0

# --- Speed ---

# Log rpm. Cases within about 5% of each other are one operating point.
SPEED_STEP = 0.05
# Log rpm. Speeds that differ by much less than this show no trend.
SPEED_LEVER = 0.2
# Log rpm. An induction motor slips this much more under another load.
SLIP = 0.015
# Typical losses. What another load or speed adds to the loss of a true match.
OTHER_LOAD_LOSS = 9.0
# Powers of the speed. Broadband power grows with the cube, and that of imbalance with the sixth.
SPEED_LAW = 3.0

# Share of the speed. A nameplate is up to 5% off, and a little room is needed to see a peak there.
SPEED_TOLERANCE = 0.065
# Summed heights of harmonics. About one plain line more than any other speed can show.
SPEED_EVIDENCE = 5.0
# Share of a channel's power. Fainter hum moves no level that is judged.
LOUD_HUM = 0.01
# Coherence of channels. A cable's tone is in step on all, but for the machine's own line in it.
HUM_IN_STEP = 0.85
# Times the lines' heights. Following a speed sharpens mere noise a little too.
SHARPER = 1.3

# --- Impacts ---

# Share of a defect order. Balls slip, and makers' geometries differ.
ORDER_TOLERANCE = 0.035
# Mean log height of a comb's lines. Noise reaches this in one of many bands.
COMB_CHANCE = 2.4
# Shares of the envelope. A sound bearing's lines reach the first; a defect's pass the second.
IMPACT_DEPTHS = 0.07, 0.125
# Share of the envelope. At an order that is no known bearing's, more is needed.
OTHER_ORDER_DEPTH = 0.025
# Kurtosis of an envelope, where noise has 2. Passing blades stir it less than this.
BLADE_KURTOSIS = 4.0
# Hz of the shaft. A knock rings no longer on a slower one, so it fills less of the envelope.
KNOCKING_HZ = 10.0
# Share of the best comb's score. Enough for one at a known order, or at a lower pitch.
AS_GOOD = 0.75
# Mean log height. Chance gives this much more over all orders, or among the cage's low ones.
SEARCH_COST = 0.4
# Strikes. A cage is slower than its shaft, and so needs more turns to show.
FEWEST_STRIKES = 10
# Share of the envelope. A healthy machine's has shaft lines of about this depth.
LEAST_DEPTH = 0.05
# Log heights. Noise gives sidebands the first, and a turning defect the second.
PLAIN_SIDEBANDS = 1.5, 3.0

# --- From losses to odds ---

# Log odds for a unit of log loss, at a misfit of a half. It falls as the misfit grows.
SHARPNESS = 25.0
# Typical losses. Where one taught fault is as likely as something never taught.
STRANGER = 11.0
# Share of the sharpness that is left when guesses at unlabelled cases shape the answer.
GUESS_TRUST = 0.3
# Chances that a verdict needs. Calling a fault normal is the worse error.
SURE_OF_FAULT = 0.8
SURE_OF_HEALTH = 0.95

# --- Marks ---

# Share of a mark. The same fault is this much stronger or weaker on another machine or day.
RATING_SPREAD = 0.4
# Of evidence from 0 to 1. What chance gives a column of bearing impacts.
IMPACT_SPREAD = 0.17
# dB. A shaft order strays this far from its own baseline, and this far between unlike machines.
ORDER_SPREAD = 3.0
MACHINE_SPREAD = 10.0
# Log odds against a fault that a machine was never taught, and against a second one at once.
NEW_FAULT_COST = 4.0
SECOND_FAULT_COST = 8.0
# Squared spreads. A mark that leaves more unexplained loses weight.
UNEXPLAINED = 30.0
# Cosine of two marks. A taught label this like a built-in condition is of its kind.
SAME_KIND = 0.8

# --- Added noise ---

# Times the sharpness. The bands of noise are independent, as the columns of a machine are not.
NOISE_TRUST = 3.5
# Whittle deviance a band. Real noise is never exactly one of the colours that are tried.
NOISE_SLACK = 0.04

# --- Health ---

# Misfit. The most that the shape of a healthy recording differs from a case of its baseline.
CLOSE = 2.5
# dB over the baseline. A doubling of amplitude is the classic first alarm.
BAND_RISE = 6.0
# dB over the baseline. Single tones swing further, and twice this at another load.
LINE_RISE = 8.0
# dB of envelope kurtosis over the baseline. Twice as much means knocks.
KURTOSIS_RISE = 3.0
# Spreads. Among hundreds of gauges, chance alone lifts one this far, or twice over one case.
CHANCE_SPREADS = 3.5
# Hz. Housings ring, and cavitation hisses, below this: a sensor that reaches it can clear them.
ENOUGH_HZ = 4500.0
# dB under its quietest taught level. No load makes a running machine a tenth as loud.
STOPPED_FALL = 20.0

# --- Priority ---

# dB over the baseline. Three times the amplitude calls for a repair, and five for one at once.
PLAN_RISE = 10.0
ACT_RISE = 14.0
# Of evidence from 0 to 1. Impacts above the first are worth watching, and above the second plain.
FAINT_IMPACTS = 0.4
PLAIN_IMPACTS = 0.85

# --- Trends ---

# Readings. Fewer can line up by chance.
FEWEST_IN_A_TREND = 5
# Standard errors of the slope. Many stretches are tried, and neighbours share their load.
PLAIN_SLOPE = 4.0
# dB. A doubling of power: less is what load and remounting do. A reading this far from both of
# its neighbours is odd.
PLAIN_CHANGE = 3.0
# dB. Readings repeat no better than this, however well a few of them line up.
LEAST_SCATTER = 0.3
# Times the pace so far. Wear pauses and spurts, so the pace to come may be this much more or less.
PACE_SPREAD = 3.0
# Days. The files of one round of a plant may be saved over a working week.
UNDATED_ROUND = 7

# --- Files ---

# Spreads from zero. Even on gravity, a running machine shakes more than a column this steady.
STEADY_LEVEL = 200

# --- The say of each family's columns, against 1, once all have unit spread ---

# Wide bands are few and steady, and narrow ones many and noisy. Shaft faults show in three columns.
WEIGHTS = {
    "wavelet": 2.0,
    "spectrum": 0.75,
    "floor": 1.3,
    "envelope": 0.6,
    "shaft orders": 3.0,
    "vsf": 0.4,  # its features repeat the spectrum, and one another
}
