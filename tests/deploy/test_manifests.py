"""The Dockerfile, the compose file, the manifests and the crontab, as far as needs no engine."""

import re
import shutil

import pytest
import yaml
from django.conf import settings
from django.core.management import get_commands, load_command_class

from ops import server
from tests.support.commands import program
from tests.support.deploying import DEPLOY, ROOT, slow, succeed

KUBERNETES = DEPLOY / "kubernetes"
MANIFESTS = [
    kustomization.parent / name
    for kustomization in sorted(KUBERNETES.glob("*/kustomization.yaml"))
    for name in yaml.safe_load(kustomization.read_text()).get("resources", [])
    if name.endswith(".yaml")
]
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
NEEDS_SECONDS = {"serve": server.GRACE_SECONDS, "run_outbox": settings.OUTBOX_LEASE_SECONDS}


def pods(text):
    for resource in yaml.safe_load_all(text):
        spec = resource.get("spec", {}).get("jobTemplate", resource).get("spec", {})
        if "template" in spec:
            yield spec["template"]["spec"]


def processes():
    """Each command that a file starts, and the seconds that it is given to stop."""
    for manifest in MANIFESTS:
        for pod in pods(manifest.read_text()):
            yield pod["containers"][0]["args"], pod.get("terminationGracePeriodSeconds", 30)
    default = yaml.safe_load((ROOT / "Dockerfile").read_text().rpartition("CMD")[2])
    for service in SERVICES.values():
        if service["image"] == "paykeel":
            grace = service.get("stop_grace_period", "10s")
            yield service.get("command", default), int(grace.removesuffix("s"))
    for line in re.findall(r"chronic paykeel (.*)", (DEPLOY / "crontab").read_text()):
        yield line.split(), float("inf")


def test_every_command_is_real_and_has_time_to_finish_its_work():
    found = list(processes())
    assert {"migrate", "sweep_expired", "audit", *NEEDS_SECONDS} < {it[0] for it, _ in found}
    for (name, *options), grace in found:
        command = load_command_class(get_commands()[name], name)
        command.create_parser("paykeel", name).parse_args(options)
        assert grace > NEEDS_SECONDS.get(name, 0), name


@slow
def test_the_dockerfile_passes_hadolint():
    succeed(program("hadolint"), ROOT / "Dockerfile")


@slow
def test_the_compose_file_is_valid(tmp_path):
    shutil.copy(DEPLOY / "compose.yaml", tmp_path)
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=secret\n")
    resolved = succeed(program("docker-compose"), "config", cwd=tmp_path)
    assert "postgres://paykeel:secret@database/paykeel" in resolved


@slow
def test_each_manifest_fits_the_kubernetes_schema():
    succeed(program("kubernetes-validate"), "--strict", *MANIFESTS)


@slow
@pytest.mark.parametrize("overlay", ["loops", "cron"])
def test_kustomize_gives_valid_manifests_whose_pods_are_all_confined(overlay, tmp_path):
    built = succeed(program("kubectl"), "kustomize", KUBERNETES / overlay)
    (tmp_path / "built.yaml").write_text(built)
    succeed(program("kubernetes-validate"), "--strict", tmp_path / "built.yaml")

    assert len(list(pods(built))) == 7
    for pod in pods(built):
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert ("livenessProbe" in container) == ("restartPolicy" not in pod)
        assert container["envFrom"] == [
            {"configMapRef": {"name": "paykeel-defaults"}},
            {"secretRef": {"name": "paykeel"}},  # The last one wins.
        ]
