"""Lists the numbers that are set by hand, with their units and reasons. See also `fitted`.

One machine at one load cannot show how machines and loads differ, so the model starts from these
figures, and data narrows them. A *misfit* is a fold-in loss over the loss expected of a match.
"""

import math

DB = 10 / math.log(10)  # decibels in one unit of log power: a conversion, and not tuned
MEDIAN_TO_SPREAD = 1.483  # a median deviation as a standard one: likewise

# --- Nuisance variation of the ratings ---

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
# Multiples of the usual residual. What another load or speed adds to the loss of a true match.
OTHER_LOAD_LOSS = 9.0
# Powers of the speed. Broadband power grows with the cube, and a shaft's lines with the sixth.
SPEED_LAW = 3.0
LINE_SPEED_LAW = 6.0

# Share of the speed. A nameplate is up to 5% off, and a little room is needed to see a peak there.
SPEED_TOLERANCE = 0.065
# Summed heights of harmonics. About one plain line more than any other speed can show.
SPEED_EVIDENCE = 5.0
# Share of a channel's power. Fainter hum moves no level that is judged.
LOUD_HUM = 0.01
# Times the lines' heights. Following a speed sharpens mere noise a little too.
LEAST_SHARPENING = 1.3

# --- Impacts ---

# Share of a defect order. Balls slip, and makers' geometries differ.
ORDER_TOLERANCE = 0.035

# --- From losses to odds ---

# Log odds for a unit of log loss, at a misfit of a half. It falls as the misfit grows.
SHARPNESS = 25.0
# Multiples of the usual residual. At this novelty, an untaught condition is as likely as a taught.
NOVELTY_THRESHOLD = 11.0
# Share of the sharpness that is left when guesses at unlabelled cases shape the answer.
GUESS_TRUST = 0.3
# Chances that a verdict needs. Calling a fault normal is the worse error.
SURE_OF_FAULT = 0.8
SURE_OF_HEALTH = 0.95
# Chance. Impacts that are likelier a defect's than not are worth watching.
FAINT_IMPACTS = 0.5
# Times the log odds. Neighbouring columns repeat one another, so a centroid's odds are overstated.
IMPACTS_TRUST = 3.0
# Misfit. The most that a true match shows, at a load and speed that were taught.
CLOSE_MISFIT = 2.5

# --- Signatures ---

# Cases. What a row of the fault table counts as, so that one odd case cannot bend a signature.
TABLE_CASES = 3
# Share of the squared rises. A signature that explains less is no likelier than an unknown fault.
EXPLAINED_SHARE = 0.55
# Log odds for a whole share. A lead of a tenth over the next explanation makes a name sure.
NAMING_SHARPNESS = 14.0

# --- Added noise ---

# Times the sharpness. The bands of noise are independent, as the columns of a machine are not.
NOISE_TRUST = 3.5
# Whittle deviance a band. Real noise is never exactly one of the colours that are tried.
NOISE_SLACK = 0.04
# dB. What lies under added noise must be about as loud as its centroid was.
NOISE_LEVEL_SLACK = 4.5

# --- Baselines ---

# Share of a rate. Loggers' clocks differ by less than this, so such rates are one setting.
SAME_RATE = 0.05
# dB over the number of cases. The loudest may be faulty, so it counts only this far over the next.
ODD_CASE_MARGIN = 6.0
# Spreads of a band's power in a short signal. Among thirty bands, chance lifts one this far.
CHANCE_SPREADS = 2.0
# Times the noise at a line. A line under this cannot be told from the noise's own scatter.
LINE_OVER_FLOOR = 2.0
# dB. A healthy machine shakes about a third as much along its shaft as across it.
OTHER_DIRECTION_ALLOWANCE = 10.0
# dB under a running machine. No load makes one a tenth as loud, or a third with no tone left.
STOPPED_FALL = 20.0
FEATURELESS_FALL = 10.0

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

# --- The weight of each family's columns, once all are scaled to unit spread ---

# Wide bands are few and steady, and narrow ones many and noisy. Shaft faults show in three columns.
WEIGHTS = {
    "wavelet": 2.0,
    "spectrum": 0.75,
    "floor": 1.3,
    "envelope": 0.6,
    "shaft orders": 3.0,
    "vsf": 0.4,  # its features repeat the spectrum, and one another
}
