"""The same job in each SDK that `sc run` has, with signatures checked by moto."""

import pytest

from tests.lab.aws.accounts import BUCKET, DEPOT, SHOP

SIZE = 17_000_000
SCRIPTS = {
    "total.py": f"""
import boto3, io
total = 0
for profile in ("shop", "depot"):
    total += len(boto3.Session(profile_name=profile).client("sqs").list_queues()["QueueUrls"])
print(total)
shop = boto3.Session(profile_name="shop")
shop.client("s3").upload_fileobj(io.BytesIO(b"x" * {SIZE}), "{BUCKET}", "from total.py")
try:
    shop.client("sts").get_session_token()
except Exception as error:
    print(error)
""",
    "total.sh": f"""set -e
count() {{ aws sqs list-queues --profile $1 --query 'length(QueueUrls)'; }}
echo $(( $(count shop) + $(count depot) ))
head -c {SIZE} /dev/zero | tr '\\0' x > /tmp/big
aws s3 cp --quiet --profile shop /tmp/big "s3://{BUCKET}/from total.sh"
! aws sts get-session-token --profile shop 2>&1
""",
    "total.ts": f"""
import {{ S3 }} from "@aws-sdk/client-s3";
import {{ SQS }} from "@aws-sdk/client-sqs";
import {{ STS }} from "@aws-sdk/client-sts";
import {{ Upload }} from "@aws-sdk/lib-storage";
let total = 0;
for (const profile of ["shop", "depot"])
  total += (await new SQS({{ profile }}).listQueues()).QueueUrls!.length;
console.log(total);
const params = {{ Bucket: "{BUCKET}", Key: "from total.ts", Body: Buffer.alloc({SIZE}, "x") }};
await new Upload({{ client: new S3({{ profile: "shop" }}), params }}).done();
await new STS({{ profile: "shop" }}).getSessionToken().catch((e) => console.log(e.name, e.message));
""",
}


@pytest.mark.parametrize(
    ("name", "runtime"),
    [
        pytest.param("total.py", "docker", marks=pytest.mark.root),
        ("total.sh", "bubblewrap"),
        ("total.ts", "bubblewrap"),
    ],
)
def test_a_script_totals_two_accounts_and_uploads_in_parts(
    lender, world, name, runtime, request, monkeypatch
):
    if runtime == "docker":
        monkeypatch.setitem(lender.env, "DOCKER_HOST", request.getfixturevalue("docker_engine"))
    lender.write(name, SCRIPTS[name])
    result = lender.sc("run", "-y", "--runtime", runtime, "--script", name)
    total, refusal = result.stdout.split("\n", 1)
    queues = [len(lender.accounts.backend("sqs", account).queues) for account in (SHOP, DEPOT)]
    assert total == str(sum(queues)) and all(queues), result.stderr
    assert "AccessDenied" in refusal and "sts:GetSessionToken can hand out a credential" in refusal
    assert lender.accounts.backend("s3", SHOP).get_object(BUCKET, f"from {name}").value == b"x" * SIZE
    assert len([seen for seen in world.requests if "partNumber=" in seen.target]) >= 3
