"""A Job refuses, when it is made, what cannot work."""

import dataclasses

import pytest

from aiostream_mr import Job, SettingsError


@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(Job)])
def test_every_field_is_checked_under_its_own_name(name):
    with pytest.raises(SettingsError, match=rf"^{name} must be"):
        Job(**{name: object()})


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"retries": {"maps": 3}}, "phases of retries"),
        ({"speculate": {"map": "yes"}}, "speculate must"),
        ({"files": "map.py"}, "files must be a list"),
        ({"depends": "data"}, "depends must be a list"),
        ({"inputs": ["a", b"b"]}, "inputs must"),
        ({"header": "no"}, "header must"),
        ({"key_fields": None}, "key_fields must"),
        ({"cache": ""}, "cache must not be empty"),
        ({"output_format": "xml"}, "output_format must"),
        ({"aggregate": "sum"}, "aggregate takes"),
        ({"record_start": "("}, "record_start is not"),
        ({"mapper": "py:f"}, "py:module:function"),
        ({"mapper": []}, "empty"),
        ({"limit": 1, "reducers": 0}, "limit cannot be used with reducers=0"),
    ],
)
def test_a_mistake_is_explained(settings, problem):
    with pytest.raises(SettingsError, match=problem) as refusal:
        Job(**settings)
    assert "--" not in str(refusal.value)
