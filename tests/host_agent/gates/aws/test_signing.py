"""The signatures are those that AWS publishes: in S3's API reference, and in the SigV4 guide and suite."""

import hashlib
from datetime import datetime

import pytest
from mitmproxy import http

from host_agent.gates.aws.signing import sign
from host_agent.policy.aws.keys import Scope

S3 = ("AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", None), "2013-05-24T00:00:00Z"
SUITE = ("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", None), "2015-08-30T12:36:00Z"
BUCKET = "examplebucket.s3.amazonaws.com"
FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("service", "line", "headers", "body", "signature"),
    [
        (
            "s3",
            f"GET {BUCKET} /test.txt",
            {"range": "bytes=0-9"},
            b"",
            "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
        ),
        (
            "s3",
            f"PUT {BUCKET} /test%24file.text",
            {"date": "Fri, 24 May 2013 00:00:00 GMT", "x-amz-storage-class": "REDUCED_REDUNDANCY"},
            b"Welcome to Amazon S3.",
            "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd",
        ),
        (
            "s3",
            f"GET {BUCKET} /?prefix=%4a&max-keys=2",
            {},
            b"",
            "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7",
        ),
        (
            "iam",
            "GET iam.amazonaws.com /?Action=ListUsers&Version=2010-05-08",
            {"content-type": f"{FORM}; charset=utf-8"},
            b"",
            "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7",
        ),
        (
            "service",
            "GET example.amazonaws.com /?Param2=value2&Param1=value1",
            {},
            b"",
            "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
        ),
        (
            "service",
            "POST example.amazonaws.com /",
            {"content-type": FORM},
            b"Param1=value1",
            "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a",
        ),
    ],
)
def test_published_examples(service, line, headers, body, signature):
    method, host, target = line.split()
    keys, time = S3 if service == "s3" else SUITE
    digest = hashlib.sha256(body).hexdigest()
    left_over = {"authorization": "old", "x-amz-date": "old", "x-amz-security-token": "old", "accept": "*/*"}
    declared = {"x-amz-content-sha256": digest} if service == "s3" else {}
    request = http.Request.make(method, f"https://{host}{target}", body, headers | left_over | declared)
    sign(request, Scope("us-east-1", service, frozenset(headers)), digest, keys, datetime.fromisoformat(time))
    signed = ";".join(sorted(["host", "x-amz-date", *headers, *declared]))
    day = time[:10].replace("-", "")
    assert request.headers["authorization"] == (
        f"AWS4-HMAC-SHA256 Credential={keys[0]}/{day}/us-east-1/{service}/aws4_request, "
        f"SignedHeaders={signed}, Signature={signature}"
    )
