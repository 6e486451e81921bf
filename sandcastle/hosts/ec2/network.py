"""Finds subnets from which a host can be reached."""

from dataclasses import dataclass

from sandcastle.hosts.ec2.account import Account
from sandcastle.hosts.ec2.errors import NO_DEFAULT_VPC, AwsError


@dataclass(frozen=True)
class Network:
    vpc: str
    subnets: list[str]
    """Each is public, and in a zone that offers the instance type."""


def find_network(account: Account, subnet: str | None, instance_type: str) -> Network:
    ec2 = account.ec2
    with account.translating_errors():
        if subnet:
            found = ec2.describe_subnets(SubnetIds=[subnet])["Subnets"]
        else:
            found = ec2.describe_subnets(Filters=[{"Name": "default-for-az", "Values": ["true"]}])["Subnets"]
        if not found:
            raise AwsError(NO_DEFAULT_VPC.format(region=account.region))
        vpc = found[0]["VpcId"]
        tables = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"]
        offerings = ec2.describe_instance_type_offerings(
            LocationType="availability-zone", Filters=[{"Name": "instance-type", "Values": [instance_type]}]
        )["InstanceTypeOfferings"]

    leads_out = {
        "main" if association.get("Main") else association.get("SubnetId"): any(
            route.get("GatewayId", "").startswith("igw-")
            and "DestinationCidrBlock" in route
            and route.get("State") != "blackhole"
            for route in table["Routes"]
        )
        for table in tables
        for association in table["Associations"]
    }
    public = [each for each in found if leads_out.get(each["SubnetId"], leads_out.get("main"))]
    if not public:
        raise AwsError(
            f"{subnet or 'The default VPC'} has no route to an internet gateway, so a host there could not "
            "be reached. Add one, or name a public `subnet` under [aws] in your sandcastle config."
        )
    zones = {offering["Location"] for offering in offerings}
    public.sort(key=lambda each: each["AvailabilityZone"])
    usable = [each["SubnetId"] for each in public if each["AvailabilityZone"] in zones]
    if not usable:
        raise AwsError(
            f"{instance_type} is not offered in {', '.join(each['AvailabilityZone'] for each in public)}. "
            "Set another `instance_type` or `subnet` under [aws]."
        )
    return Network(vpc, usable)
