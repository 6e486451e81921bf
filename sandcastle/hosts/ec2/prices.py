"""What a host costs, as an estimate in dollars."""

import contextlib
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sandcastle.hosts.ec2.account import Account

# List prices in us-east-1.
_ADDRESS_HOURLY = 0.005
_DISK_GB_MONTHLY = 0.08
_HOURS_IN_A_MONTH = 730
# A little over what general-purpose types cost, for when the price list cannot be read.
_CPU_HOURLY, _GIB_HOURLY, _GPU_HOURLY = 0.04, 0.005, 5.0


def disk_monthly(disk_gb: int) -> float:
    return round(disk_gb * _DISK_GB_MONTHLY, 2)


def hourly_price(account: "Account", instance_type: str, disk_gb: int) -> float:
    instance = _listed(account, instance_type) or _by_size(account, instance_type)
    return round(instance + _ADDRESS_HOURLY + disk_monthly(disk_gb) / _HOURS_IN_A_MONTH, 4)


def _listed(account: "Account", instance_type: str) -> float | None:
    from sandcastle.hosts.ec2.account import SHORT_TIMEOUTS
    from sandcastle.hosts.ec2.errors import AwsError

    terms = {"instanceType": instance_type, "regionCode": account.region, "operatingSystem": "Linux"}
    terms |= {"tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used"}
    with contextlib.suppress(AwsError, KeyError, ValueError), account.translating_errors():
        products = account.session.client("pricing", "us-east-1", config=SHORT_TIMEOUTS).get_products(
            ServiceCode="AmazonEC2",
            Filters=[{"Type": "TERM_MATCH", "Field": name, "Value": value} for name, value in terms.items()],
        )["PriceList"]
        return max(
            float(dimension["pricePerUnit"]["USD"])
            for product in products
            for offer in json.loads(product)["terms"]["OnDemand"].values()
            for dimension in offer["priceDimensions"].values()
        )
    return None


def _by_size(account: "Account", instance_type: str) -> float:
    from sandcastle.hosts.ec2.launch import describe_type

    kind = describe_type(account, instance_type)
    return (
        kind["VCpuInfo"]["DefaultVCpus"] * _CPU_HOURLY
        + kind["MemoryInfo"]["SizeInMiB"] / 1024 * _GIB_HOURLY
        + sum(gpu["Count"] for gpu in kind.get("GpuInfo", {}).get("Gpus", [])) * _GPU_HOURLY
    )
