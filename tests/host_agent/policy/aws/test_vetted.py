"""Holds the list of vetted reads to botocore's models. A failure after an upgrade needs a review."""

import functools
import re
from pathlib import Path

import botocore.session
import pytest

from host_agent.api.aws import LentProfile
from host_agent.aws.models import services_called
from host_agent.policy.aws import masking
from host_agent.policy.aws.vetted import VETTED_READS
from tests.lab.aws.sdk import judged

REVIEWED = Path(__file__).with_name("reviewed_fields.txt")
SECRET_LOOKING = re.compile(
    r"secret|passw|passphrase|token|credential|(?:private|api|auth|access|license|shared|signing).?key|seed"
    r"|user.?data|^env|variable|header|signed|(?<!de)script(?!ion)|command|^args$|payload|input$|body$|buildspec"
    r"|definition$|properties$|connectionstring|url$|uri$|(?<!al)location$|value$",
    re.IGNORECASE,
)
ADDRESS_LOOKING = re.compile(r"url|uri$|bucket|endpoint$|host$|email|destination|location$", re.IGNORECASE)
PAGING_OR_TAG = re.compile(
    r"(?:^|\.)(?:next\w*token|(?:pagination|continuation)token|tag(?:s|list|set)(?:\.value)?)$"
)


@functools.cache
def model_of(name):
    return botocore.session.Session().get_service_model(name)


def text_fields(shape, path=(), above=(), *, flagged=False):
    """The path of each field of free text, and whether it is `sensitive`, a map's value or a document."""
    if shape is None or shape.name in above:
        return
    flagged = flagged or shape.metadata.get("sensitive", False)
    above = (*above, shape.name)
    if shape.type_name == "structure":
        if shape.is_document_type:
            yield path, True
        for name, member in shape.members.items():
            yield from text_fields(member, (*path, name.lower()), above, flagged=flagged)
    elif shape.type_name == "list":
        yield from text_fields(shape.member, path, above, flagged=flagged)
    elif shape.type_name == "map":
        yield from text_fields(shape.value, path, above, flagged=True)
    elif shape.type_name == "blob" or (shape.type_name == "string" and not shape.enum):
        yield path, flagged


def needing_review(model, operation):
    """Each unmasked field of the reply that may be a secret, and each parameter that may be an address."""
    for path, flagged in text_fields(operation.output_shape):
        name = ".".join(path[-2:])
        suspect = (flagged or SECRET_LOOKING.search(path[-1])) and not PAGING_OR_TAG.search(name)
        if suspect and not masking.is_masked_field(model, path):
            yield f"{model} returns {name}"
    for path, _ in text_fields(operation.input_shape):
        if ADDRESS_LOOKING.search(path[-1]):
            yield f"{model} takes {'.'.join(path[-2:])}"


def reviewed():
    lines = [line.split() for line in REVIEWED.read_text().splitlines() if line and not line.startswith("#")]
    return {f"{model} {verb} {name}" for model, verb, *names in lines for name in names}


@pytest.mark.parametrize("model", VETTED_READS)
def test_each_vetted_read_exists_and_has_no_field_that_was_not_reviewed(model):
    assert VETTED_READS[model] <= set(model_of(model).operation_names)
    found = {
        field: name
        for name in VETTED_READS[model]
        for field in needing_review(model, model_of(model).operation_model(name))
    }
    known = reviewed()
    new = {field: name for field, name in found.items() if field not in known}
    assert not new, (
        f"Mask each, take its operation off the list, or add it to {REVIEWED.name} if it is harmless"
    )


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("DeployToken", {"type": "string"}),
        ("Note", {"type": "string", "sensitive": True}),
        ("Extras", {"type": "map", "key": {"shape": "String"}, "value": {"shape": "String"}}),
    ],
)
def test_a_field_that_a_newer_botocore_adds_is_noticed(name, shape):
    described = botocore.session.Session().get_service_data("lambda")
    described["shapes"]["Added"] = shape
    described["shapes"]["FunctionConfiguration"]["members"][name] = {"shape": "Added"}
    operation = botocore.model.ServiceModel(described).operation_model("ListFunctions")
    assert set(needing_review("lambda", operation)) - reviewed() == {
        f"lambda returns functions.{name.lower()}"
    }


@pytest.mark.parametrize("model", VETTED_READS)
def test_each_reply_with_a_field_to_mask_is_known_to_have_one(model):
    [service] = [each for each in services_called(model) if each.model == model]
    for name in VETTED_READS[model]:
        fields = text_fields(model_of(model).operation_model(name).output_shape)
        if any(masking.is_masked_field(model, path) for path, _ in fields):
            assert service.operations[name].may_return_masked, name


def example_of(name, shape):
    if shape.type_name == "structure":
        return {key: example_of(key, shape.members[key]) for key in shape.required_members}
    if shape.type_name == "list":
        return [example_of(name, shape.member)]
    others = {"map": {}, "integer": 1, "long": 1, "boolean": True, "timestamp": "2026-01-01"}
    if name.endswith("ARN"):
        return f"arn:aws:kinesis:eu-west-1:{'1' * 12}:stream/shop"
    return others.get(shape.type_name, {"AccountId": "1" * 12}.get(name, "shop"))


@pytest.mark.slow
@pytest.mark.parametrize("model", VETTED_READS)
def test_each_vetted_read_passes_as_the_sdk_sends_it(model):
    """Several services may share an endpoint and a route, and then each reading must be vetted."""
    for name in VETTED_READS[model] - {"ListDirectoryBuckets"}:  # listed because ListBuckets has its route
        shape = model_of(model).operation_model(name).input_shape
        call = f"{model}.{botocore.xform_name(name)}"
        decision = judged(LentProfile(name="staging"), call, **(example_of(name, shape) if shape else {}))
        assert decision.verdict == "allow", decision.reason
