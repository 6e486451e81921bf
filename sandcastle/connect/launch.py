"""Has a host start a sandbox, whether new or stopped."""

from host_agent.api.base import Done
from host_agent.api.launch import Image, Launch
from host_agent.api.settings import Secret
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.client.host import Host
from sandcastle.config.project import Project
from sandcastle.config.user import load_user_config
from sandcastle.connect.aws_lending import lend_aws
from sandcastle.connect.sync_policy import present_configuration
from sandcastle.policy.accepted import accepted_project
from sandcastle.policy.build import configuration_for
from sandcastle.secrets.redaction import redact_configuration
from sandcastle.secrets.store import secrets_for
from sandcastle.state import history, records


def _launch(host: Host, project: Project) -> Launch:
    record, user = host.record, load_user_config()
    config = record.bundle.over(project.config)
    return Launch(
        name=record.name,
        token=record.token,
        runtime=record.runtime,
        image=Image(
            base=config.image or user.base_image, standard_tools=not config.image, packages=config.packages
        ),
        resources=config.resources,
        lease=record.lease.model_copy(update={"host_hourly": host.hourly_price}),
        python_index=user.mirrors.python,
    )


def launch(host: Host, project: Project, reporter: Reporter) -> tuple[Control, bool]:
    """Start it if need be, and tell it its policy. Also returns whether its processes began afresh."""
    record = host.record
    secrets = configuration_for(record, project).secrets  # a failure here comes before anything runs
    outcome = host.ask_agent("up", reporter, _launch(host, project))
    assert outcome.port
    records.update(record, port=outcome.port, runtime=outcome.runtime)
    history.save_label(record, has_whole_log=False)
    control = Control(host, outcome.port, record.token)
    _configure(control, secrets, reporter)
    lend_aws(record, reporter)
    return control, outcome.fresh


def relaunch(host: Host, reporter: Reporter) -> Control:
    return launch(host, accepted_project(host.record), reporter)[0]


def reconfigure(control: Control) -> None:
    record = control.host.record
    _configure(control, secrets_for(record.repository, record.bundle.includes))


def _configure(control: Control, secrets: list[Secret], reporter: Reporter = Reporter()) -> None:
    """With the policy as it is now, since a newer one may have been sent meanwhile."""
    record = control.host.record
    with records.busy(record, "policy"):
        configuration = present_configuration(record, {each.name: each for each in secrets})
        control.call(redact_configuration(configuration, control, reporter), Done)


def launch_offline(host: Host, reporter: Reporter) -> tuple[Control, bool]:
    """Start it only to read its files. Also returns False if it turns out to be running properly."""
    record = host.record
    offline = Launch(name=record.name, token=record.token, runtime=record.runtime, offline=True)
    outcome = host.ask_agent("up", reporter, offline)
    assert outcome.port
    return Control(host, outcome.port, record.token), outcome.offline
