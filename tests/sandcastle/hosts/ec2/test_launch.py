import json
import re
import subprocess

import pytest

from tests.lab.aws.cloud import ACCOUNT
from tests.lab.aws.refusals import IMAGES, Refusal, requested_tags


def test_a_host_is_hardened_and_comes_up_through_passing_faults(warm_ec2_laptop):
    laptop, cloud = warm_ec2_laptop, warm_ec2_laptop.cloud
    cloud.faults["DescribeSubnets"] = [Refusal("RequestLimitExceeded", status=503)]
    cloud.faults["AuthorizeSecurityGroupIngress"] = [Refusal("InvalidGroup.NotFound")]
    cloud.faults["RunInstances"] = [
        Refusal("InvalidGroup.NotFound"),
        Refusal("InsufficientInstanceCapacity", status=500),
        Refusal("Unsupported"),
    ]
    cloud.faults["DescribeInstances"] = [Refusal("InvalidInstanceID.NotFound")] * 2
    laptop.sc("secret", "set", "VERCEL_TOKEN", stdin="canary-value-of-a-secret")

    said = laptop.start("--on", "ec2").stderr

    assert "about $0.11 an hour" in said and "in 12h" in said and "no cap" in said
    assert not any(cloud.faults.values())
    [form], [instance] = cloud.launches.values(), cloud.living()
    assert cloud.backend().get_subnet(form["NetworkInterface.1.SubnetId"]).availability_zone == "us-east-1c"
    assert form.items() >= {
        ("BlockDeviceMapping.1.DeviceName", "/dev/xvda"),
        ("BlockDeviceMapping.1.Ebs.Encrypted", "true"),
        ("BlockDeviceMapping.1.Ebs.VolumeType", "gp3"),
        ("BlockDeviceMapping.1.Ebs.DeleteOnTermination", "true"),
        ("MetadataOptions.HttpTokens", "required"),
        ("MetadataOptions.HttpPutResponseHopLimit", "1"),
        ("InstanceInitiatedShutdownBehavior", "stop"),
    }
    assert not any(key.startswith("IamInstanceProfile") for key in form)
    tags = requested_tags(form)
    assert tags.keys() == {"instance", "volume", "network-interface"}
    assert all(each["sandcastle:owner"] == "user/user" for each in tags.values())
    assert instance.admitted == ["10.77.0.1/32"]

    first_key = json.loads(instance.user_data.partition("\n")[2])["ssh_keys"]["ed25519_public"].strip()
    shown = subprocess.check_output(["ssh-keyscan", "-t", "ed25519", instance.address], text=True)
    [machine] = [json.loads(file.read_text()) for file in laptop.home.rglob("machine.json")]
    assert first_key not in shown and machine["host_key"] in shown

    assert "canary" not in instance.user_data
    assert instance.run("grep -rl canary-value /dev/shm") and not instance.run(
        "grep -rl canary-value /home /var/log /var/lib/docker/containers", check=False
    )
    state = [file.read_bytes() for file in (laptop.home / ".local/state").rglob("*") if file.is_file()]
    assert not any(re.search(b"LABUSER|made-up-aws-secret", text) for text in state)


def test_a_start_killed_at_each_step_goes_on_with_the_one_instance(warm_ec2_laptop, kill_after):
    laptop, cloud = warm_ec2_laptop, warm_ec2_laptop.cloud
    for action in ("CreateSecurityGroup", "AuthorizeSecurityGroupIngress", "RunInstances"):
        kill_after(laptop, action)
    for step in ("Waiting for the host ...", "Installing Docker", "Starting the sandbox", "Copying"):
        with laptop.spawn("start", "box", "-dy") as process:
            assert any(step in line for line in process.stderr)
            process.kill()
        if step != "Copying":  # that is soon over, and may have been
            assert [each["state"] for each in laptop.records()] == ["creating"]

    laptop.start("box")

    assert laptop.inside("cat README.md") == "A shop.\n"
    assert len(cloud.instances) == len(cloud.groups()) == 1


@pytest.mark.parametrize("hidden", [False, True], ids=["visible", "not yet visible"])
def test_an_instance_whose_id_was_never_learnt_is_removed(api_laptop, kill_after, hidden):
    cloud = api_laptop.cloud
    kill_after(api_laptop, "RunInstances")
    if hidden:
        [name] = cloud.instances
        tags = cloud.backend().tags.pop(name)
        cloud.after["RunInstances"] = lambda: cloud.backend().tags.update({name: tags})
    api_laptop.sc("rm", "box")
    assert len(cloud.instances) == 1 and not cloud.living() and not cloud.groups()


def test_a_named_subnet_profile_and_arm_type_need_no_default_vpc(api_laptop, kill_after):
    backend = api_laptop.cloud.backend("eu-west-1", ACCOUNT)
    subnets = backend.describe_subnets()
    for subnet in subnets:
        subnet.default_for_az = False
    for file, heading in (("credentials", "[work]"), ("config", "[profile work]")):
        path = api_laptop.home / ".aws" / file
        path.write_text(path.read_text().replace("[default]", heading))
    settings = f'profile = "work"\nregion = "eu-west-1"\nsubnet = "{subnets[1].id}"\n'
    api_laptop.configure(tables=f'[aws]\n{settings}instance_type = "t4g.large"\nssh_from = ["10.77.0.0/28"]')

    kill_after(api_laptop, "RunInstances")

    [form] = api_laptop.cloud.launches.values()
    assert (form["ImageId"], form["NetworkInterface.1.SubnetId"]) == (IMAGES["arm64"], subnets[1].id)
    assert form["CreditSpecification.CpuCredits"] == "standard"
    assert api_laptop.cloud.living()[0].admitted == ["10.77.0.0/28"]


def test_a_template_sets_the_size(api_laptop, kill_after):
    api_laptop.configure(tables='[templates.big]\ninstance_type = "m7i.2xlarge"\ndisk_gb = 200')
    kill_after(api_laptop, "RunInstances", "start", "-dy", "--on", "ec2", "--template", "big")
    [form] = api_laptop.cloud.launches.values()
    assert (form["InstanceType"], form["BlockDeviceMapping.1.Ebs.VolumeSize"]) == ("m7i.2xlarge", "200")
