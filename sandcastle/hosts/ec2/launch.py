"""Launches a machine's one instance, however often that is interrupted. Its user data holds no secret of
the user's.
"""

import json
import secrets
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from host_agent.util.files import SHIPPED, write_atomically
from sandcastle.config.user import load_user_config
from sandcastle.hosts.ec2 import firewall
from sandcastle.hosts.ec2.account import Account, retry_on, tags_for
from sandcastle.hosts.ec2.errors import NO_CAPACITY, AwsError
from sandcastle.hosts.ec2.network import find_network
from sandcastle.state import machines
from sandcastle.state.machines import Machine

if TYPE_CHECKING:
    from mypy_boto3_ec2.type_defs import InstanceTypeInfoTypeDef


_FILES = {
    "watchdog.py": "/usr/local/lib/sandcastle/watchdog.py",
    "sandcastle-watchdog.service": "/etc/systemd/system/sandcastle-watchdog.service",
    "sandcastle-watchdog.timer": "/etc/systemd/system/sandcastle-watchdog.timer",
    "mount-volumes.sh": "/usr/local/lib/sandcastle/mount-volumes.sh",
    "docker-volumes.conf": "/etc/systemd/system/docker.service.d/sandcastle.conf",
}

_DEBIAN = "/aws/service/debian/release/13/latest/{}"
_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
_ZONE_ERRORS = {NO_CAPACITY, "Unsupported", "InsufficientFreeAddressesInSubnet"}


def new_key_pair() -> tuple[str, str]:
    """The private and the public key, as OpenSSH writes them."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return private.decode(), public.decode()


def cloud_config(host_key_pair: tuple[str, str], login_key: str) -> str:
    config = {
        "ssh_keys": {"ed25519_private": host_key_pair[0], "ed25519_public": f"{host_key_pair[1]}\n"},
        "ssh_authorized_keys": [login_key],
        "ssh_pwauth": False,
        "write_files": [
            {"path": path, "content": (SHIPPED / "infra" / name).read_text()} for name, path in _FILES.items()
        ],
        "runcmd": [["systemctl", "enable", "--now", "sandcastle-watchdog.timer"]],
    }
    return f"#cloud-config\n{json.dumps(config, indent=1)}\n"  # JSON is YAML


def describe_type(account: Account, instance_type: Any) -> "InstanceTypeInfoTypeDef":
    with account.translating_errors():
        return account.ec2.describe_instance_types(InstanceTypes=[instance_type])["InstanceTypes"][0]


def base_request(account: Account, machine: Machine) -> dict[str, Any]:
    """The RunInstances request, without its network and keys."""
    kind = describe_type(account, machine.instance_type)
    supported = kind["ProcessorInfo"]["SupportedArchitectures"]
    architecture = next((_ARCHITECTURES[each] for each in supported if each in _ARCHITECTURES), None)
    if not architecture:
        raise AwsError(f"{machine.instance_type} cannot run Debian. Set another `instance_type`.")
    with account.translating_errors():
        ssm = account.session.client("ssm", account.region, config=account.config)
        image = ssm.get_parameter(Name=_DEBIAN.format(architecture))["Parameter"]["Value"]
        visible = account.ec2.describe_images(ImageIds=[image])["Images"]
    if not visible:
        raise AwsError(
            f"This account cannot see Debian's image {image}. If it has EC2's Allowed AMIs turned on, "
            "ask its administrator to allow Debian's images."
        )
    disk = {
        "VolumeSize": machine.disk_gb,
        "VolumeType": "gp3",
        "Encrypted": True,
        "DeleteOnTermination": True,
    }
    request = {
        "ImageId": image,
        "InstanceType": machine.instance_type,
        "MinCount": 1,
        "MaxCount": 1,
        "BlockDeviceMappings": [{"DeviceName": visible[0]["RootDeviceName"], "Ebs": disk}],
        "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
        "InstanceInitiatedShutdownBehavior": "stop",
        "TagSpecifications": [
            {"ResourceType": resource, "Tags": tags_for(machine)}
            for resource in ("instance", "volume", "network-interface")
        ],
    }
    if kind.get("BurstablePerformanceSupported"):
        request["CreditSpecification"] = {"CpuCredits": "standard"}  # the default bills for bursts
    return request


def interface_in(subnet: str) -> dict[str, Any]:
    return {"DeviceIndex": 0, "SubnetId": subnet, "AssociatePublicIpAddress": True}


def launch(account: Account, machine: Machine) -> None:
    if machine.request and _try_zone(account, machine) is None:
        return
    # Every lookup that can fail comes before anything is created.
    network = find_network(account, load_user_config().aws.subnet, machine.instance_type)
    request, laptop = base_request(account, machine), firewall.laptop_networks()
    firewall.ensure_group(account, machine, network.vpc)
    firewall.allow_ssh_only_from(account, machine, laptop)

    host_keys, (login_key, login_public_key) = new_key_pair(), new_key_pair()
    write_atomically(machine.key_file, login_key)
    request["UserData"] = cloud_config(host_keys, login_public_key)
    for subnet in network.subnets:
        request["NetworkInterfaces"] = [interface_in(subnet) | {"Groups": [machine.group]}]
        request["ClientToken"] = secrets.token_hex(16)
        machines.update(machine, request=request, requested_at=datetime.now(UTC), host_key=host_keys[1])
        if not (refusal := _try_zone(account, machine)):
            return
    raise AwsError(
        f"No zone of {account.region} can launch {machine.instance_type} just now. Try again later, "
        f"or set another `instance_type` or `region` under [aws].\n{str(refusal).splitlines()[-1]}"
    )


def _try_zone(account: Account, machine: Machine) -> AwsError | None:
    """Sends the request. Returns the error if another zone might succeed, and raises any other."""
    try:
        send_request(account, machine)
    except AwsError as error:
        if error.code not in _ZONE_ERRORS:
            raise
        return error
    return None


def send_request(account: Account, machine: Machine) -> None:
    request = machine.request
    assert request
    try:
        reply = retry_on(account, firewall.GROUP_NOT_VISIBLE, lambda: account.ec2.run_instances(**request))
    except AwsError as error:
        # A refused login or a throttled call says nothing of an earlier try with the same token.
        if error.code in _ZONE_ERRORS or error.final:
            machines.update(machine, request=None)
        raise
    machines.update(machine, instance=reply["Instances"][0]["InstanceId"], request=None)
