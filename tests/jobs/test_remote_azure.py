"""Jobs against Azurite, Microsoft's emulator, with an account and a key made up here."""

import base64
import gzip
import os
import re
import shutil
import subprocess
import uuid

import pytest
from support import in_order, text

from aiostream_mr import Job, run
from aiostream_mr.errors import InputError, OutputError, TaskFailed
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.storage.services import azure
from aiostream_mr.urls import bare

KEY = base64.b64encode(b"dummy").decode()
LINES = [b"%d" % number * 20 for number in range(3000)]

pytestmark = pytest.mark.xdist_group("azurite")


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    if not shutil.which("azurite-blob"):
        pytest.skip("azurite-blob is not on PATH: npm install -g azurite")
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", "0", "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    env, folder = {**os.environ, "AZURITE_ACCOUNTS": f"me:{KEY}"}, tmp_path_factory.mktemp("az")
    with subprocess.Popen(
        command, env=env, cwd=folder, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            ready = next(line for line in server.stdout if "successfully listens" in line)
            address = re.search(r"http://\S+", ready)[0]
            yield f"AccountName=me;AccountKey={KEY};BlobEndpoint={address}/me"
        finally:
            server.kill()


@pytest.fixture
def container(connection, here, monkeypatch):
    from azure.storage.blob import ContainerClient

    for name in [name for name in os.environ if name.startswith(("AZURE_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    # With this set, adlfs asks nobody for credentials, and goes to no other address.
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ContainerClient.from_connection_string(connection, f"c{uuid.uuid4().hex}") as client:
        client.create_container()
        client.root = f"abfs://{client.container_name}@me.dfs.core.windows.net"
        yield client


def test_a_container_is_part_of_a_name_and_a_password_is_not():
    assert bare("abfss://data@me.dfs.core.windows.net/a?sig=x") == (
        "abfss://data@me.dfs.core.windows.net/a"
    )
    assert bare("abfs://me:secret@data/a") == "abfs://data/a"


async def test_a_folder_is_read_and_an_output_is_published(container):
    from azure.storage.blob import ContentSettings

    encoded = ContentSettings(content_encoding="gzip")
    container.upload_blob("in", b"")
    container.upload_blob("in/a", text(LINES[:2000]))
    container.upload_blob("in/b.gz", gzip.compress(text(LINES[2000:])), content_settings=encoded)
    inputs, output = f"{container.root}/in?sv=1&sig=secret", f"{container.root}/out?sig=secret"
    result = await run(Job(inputs=inputs, output=output, split_size=50_000, reducers=1))
    assert result.parts == [f"{container.root}/out/part-00000"]
    assert container.download_blob("out/part-00000").readall() == in_order(LINES)
    names = container.list_blob_names(name_starts_with="out")
    assert list(names) == ["out/_SUCCESS", "out/part-00000"]


async def test_failures_name_the_container_and_leave_nothing(container):
    container.upload_blob("in/a", b"a\n")
    container.upload_blob("in//b", b"b\n")
    with pytest.raises(InputError, match=f"{container.root}/in: .*some keys start with"):
        find_inputs([f"{container.root}/in"], ".")
    job = Job(inputs=f"{container.root}/in//b", output=f"{container.root}/out", mapper="false")
    with pytest.raises(TaskFailed, match=f"{container.root}/in//b"):
        await run(job)
    assert list(container.list_blob_names(name_starts_with="out")) == []


@pytest.mark.parametrize("ending", ["success", "failed"])
async def test_the_stage_outlasts_a_slow_copy(container, monkeypatch, ending):
    """Azurite copies at once, so its answers are changed to those of a copy under way."""
    from azure.storage.blob.aio import BlobClient

    real, statuses, seen = BlobClient.get_blob_properties, ["pending", "pending", ending], []

    async def properties(blob, **options):
        answer = await real(blob, **options)
        if answer.copy.status and statuses:
            answer.copy.status = statuses.pop(0)
            seen.append(" ".join(container.list_blob_names()))
        return answer

    monkeypatch.setattr(BlobClient, "get_blob_properties", properties)
    monkeypatch.setattr(azure, "COPY_POLL_SECONDS", 0)
    running = run(Job(inputs=b"a\n", output=f"{container.root}/out", reducers=1))
    if ending == "success":
        await running
    else:
        with pytest.raises(OutputError, match="ended as failed"):
            await running
    assert len(seen) == 3 and all("/part " in now and "_SUCCESS" not in now for now in seen)
    left = ["out/_SUCCESS", "out/part-00000"] * (ending == "success")
    assert list(container.list_blob_names()) == left
