import pytest

from cfdiag import Error
from cfdiag.units import Sensitivity, checked_unit, conversion, physical_unit, unit_named

SPELLINGS = {
    "g": ["G", " g ", "g's", "Gs", "[g]", "gn", "g pk", "g peak"],
    "mg": ["mG", "milli-g"],
    "µg": ["ug", "μg", "micro-g"],
    "m/s²": ["m/s2", "m/s^2", "M/S**2", "m/s/s", "m·s⁻²", "ms-2", "m s^-2", "m/sec²", "(m/s²)"],
    "mm/s": ["mm/sec", "MM/S", "mm s-1", "millimetres per second", "mm / s"],
    "in/s": ["ips", "IPS", "in/sec", "inch/s", "inches per second", "in./s"],
    "in/s²": ["in/s^2", "inches per second squared"],
    "ft/s²": ["ft/s2", "feet/s/s"],
    "µm": ["um", "μm", "micron", "Microns", "micrometre", "micrometers"],
    "mil": ["mils", "Mil", "thou"],
    "V": ["v", "Volts", "[V]"],
    "mV": ["mv", "millivolts"],
    "counts": ["Count", "LSB", "ADC counts"],
}


@pytest.mark.parametrize("unit", SPELLINGS)
def test_the_usual_spellings(unit):
    assert {checked_unit(text) for text in [unit, *SPELLINGS[unit]]} == {unit}


@pytest.mark.parametrize("text", ["", "ms", "Nm", "EU", "dB", "g, mm/s", "mm/s RMS", "mils pk-pk"])
def test_nothing_else_is_taken_for_a_unit(text):
    assert unit_named(text) is None
    with pytest.raises(Error, match=r"not known.*mm/s.*counts"):
        checked_unit(text)


@pytest.mark.parametrize(
    ("unit", "target", "factor"),
    [
        ("g", "m/s²", 9.80665),
        ("ips", "mm/s", 25.4),
        ("mil", "µm", 25.4),
        ("mV", "V", 1e-3),
        ("g", "mm/s", None),
        ("V", "g", None),
        ("V", "counts", None),
        (None, None, None),
    ],
)
def test_only_units_of_one_kind_convert(unit, target, factor):
    assert conversion(unit, target) == (factor and pytest.approx(factor))


@pytest.mark.parametrize(
    ("unit", "typed", "in_si"),
    [
        ("V", "100 mV/g", 98.0665),
        ("mV", "100mV/G", 0.0980665),
        (None, "100 mV per g", 98.0665),
        ("V", ".1 V/g", 98.0665),
        ("V", "500 µV/g", 19613.3),
        ("V", "10,2 mV/(m/s²)", 1 / 0.0102),
        ("V", "10.2 mV/ms⁻²", 1 / 0.0102),
        ("V", "4 mV/mm/s", 0.25),
        ("V", "200 mV/mil", 127e-6),
        ("LSB", "16384 LSB/g", 9.80665 / 16384),
        ("counts", "3.9 mg/LSB", 0.0039 * 9.80665),
        (None, "50 g/FS", 490.3325),
        ("g", "100 mV/g", 9.80665),
    ],
)
def test_a_sensitivity_says_what_one_step_stands_for(unit, typed, in_si):
    sensitivity = Sensitivity.parse(typed)
    assert physical_unit(unit, sensitivity).size == pytest.approx(in_si)
    assert Sensitivity.parse(str(sensitivity)) == sensitivity


@pytest.mark.parametrize(
    "typed", [100, "100 mV", "10 pC/g", "0 mV/g", "1,000 mV/g", ". V/g", "high"]
)
def test_an_unclear_sensitivity_is_refused(typed):
    with pytest.raises(Error, match="sensitivity"):
        Sensitivity.parse(typed)


def test_a_sensitivity_must_be_in_the_signals_terms():
    with pytest.raises(Error, match="same terms"):
        physical_unit("counts", Sensitivity.parse("100 mV/g"))
