"""The built-in server, beside one direct call of the SavedModel and TF Serving's own messages."""

import base64
import gzip
import json
import shutil
import signal
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import anyio
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from starlette.testclient import TestClient

from icdkeras.serving import routes, servable
from tests import tiny

PREDICT = "/v1/models/export:predict"
SECRET = "Mrs Quillfeather has renal failure"
NOTES = [row["text"] for row in tiny.notes(40)] + ["", "😀 Niño with lobar pneumonia"]


@pytest.fixture(scope="module")
def models(released):
    return servable.ModelFolder(released / "export")


@pytest.fixture
def client(models):
    with TestClient(routes.create_app(models), base_url="http://localhost:8501") as client:
        yield client


def assert_same(columns, direct):
    assert columns.keys() == direct.keys()
    for name, tensor in direct.items():
        if tensor.dtype == tf.string:
            assert columns[name] == np.vectorize(bytes.decode, "O")(tensor.numpy()).tolist()
        else:
            assert np.array(columns[name]).dtype.kind == tensor.numpy().dtype.kind, name
            np.testing.assert_allclose(columns[name], tensor, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    "signature", ["serving_default", "all_probabilities", "explain", "explain_codes"]
)
def test_rows_and_columns_give_what_one_call_of_the_signature_gives(client, models, signature):
    inputs, instances = {"text": NOTES}, NOTES
    if signature == "explain_codes":
        inputs["codes"] = [["B1", "nope"], ["C1", "A2"]] * (len(NOTES) // 2)
        instances = [{"text": a, "codes": b} for a, b in zip(*inputs.values(), strict=True)]
    function = models.current.export.signatures[signature]
    direct = function(**{name: tf.constant(value) for name, value in inputs.items()})
    direct["markup"] = tf.constant([""] * len(NOTES))  # this export is older than that output

    columns = client.post(PREDICT, json={"signature_name": signature, "inputs": inputs})
    assert_same(columns.json()["outputs"], direct)
    reply = client.post(PREDICT, json={"signature_name": signature, "instances": instances})
    rows = reply.json()["predictions"]
    assert_same({name: [row[name] for row in rows] for name in rows[0]}, direct)


def test_each_way_to_send_a_note_gives_one_answer(client):
    note = "renal failure"
    expected = client.post(PREDICT, json={"instances": [note]}).json()
    assert expected["predictions"][0]["codes"][0] == "C1"
    encoded = {"b64": base64.b64encode(note.encode()).decode()}
    for instance in ({"text": note}, encoded, {"text": encoded}):
        assert client.post(PREDICT, json={"instances": [instance]}).json() == expected
    body = json.dumps({"instances": [note]}).encode()
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    pinned = client.post("/v1/models/export/versions/1:predict", content=body, headers=as_curl)
    zipped = client.post(PREDICT, content=gzip.compress(body), headers={"Content-Encoding": "gzip"})
    assert pinned.json() == zipped.json() == expected
    assert client.post(PREDICT, json={"inputs": [note]}).json()["outputs"]["codes"][0][0] == "C1"
    assert client.post(PREDICT, json={"inputs": []}).json()["outputs"]["codes"] == []


def test_markup_is_named_and_not_coded_by_a_new_export_or_an_old_one(client, export):
    notes = ["<p>No fever</p><p>renal failure</p>", "renal failure", r"{\rtf1 renal failure}"]
    new = servable.ModelFolder(export.parent)
    with TestClient(routes.create_app(new), base_url="http://localhost") as other:
        replies = [other.post(f"/v1/models/{new.name}:predict", json={"inputs": notes})]
    replies.append(client.post(PREDICT, json={"inputs": notes}))
    for outputs in (reply.json()["outputs"] for reply in replies):
        assert outputs["markup"] == ["HTML", "", "RTF"]
        assert [count > 0 for count in outputs["num_assigned"]] == [False, True, False]


def test_status_and_metadata_parse_as_tf_servings_messages(client):
    status = pytest.importorskip("tensorflow_serving.apis.get_model_status_pb2")
    metadata = pytest.importorskip("tensorflow_serving.apis.get_model_metadata_pb2")
    parsed = json_format.Parse(
        client.get("/v1/models/export").text, status.GetModelStatusResponse()
    )
    (version,) = parsed.model_version_status
    assert (version.version, version.state) == (1, version.AVAILABLE)
    reply = client.get("/v1/models/export/versions/1/metadata").json()
    described = json_format.ParseDict(
        reply["metadata"]["signature_def"], metadata.SignatureDefMap()
    )
    assert set(described.signature_def["explain_codes"].inputs) == {"text", "codes"}
    assert reply["model_spec"] == {"name": "export", "signature_name": "", "version": "1"}


def explain_codes(*code_lists):
    instances = [{"text": SECRET, "codes": codes} for codes in code_lists]
    return {"signature_name": "explain_codes", "instances": instances}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (SECRET, "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ([SECRET], "either"),
        ({"instances": [SECRET], "inputs": [SECRET]}, "either"),
        ({"instances": []}, "at least one note"),
        ({"instances": [SECRET, 7]}, "must be a string"),
        ({"instances": [[SECRET]]}, "must be a string"),
        ({"instances": [{SECRET: "x"}]}, "inputs are exactly: text"),
        ({"instances": [{"b64": SECRET}]}, "not base64"),
        ({"inputs": SECRET}, "list of strings"),
        ({"signature_name": SECRET, "instances": ["x"]}, "one of all_probabilities, explain"),
        (explain_codes(["A1"], ["A1", "B1"]), "all of one length"),
        (explain_codes(["A1"] * 257), "at most 256 codes"),
        (
            {"signature_name": "explain_codes", "inputs": {"text": [SECRET], "codes": []}},
            "one row for each note",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_explained_without_its_note(client, caplog, body, message):
    reply = client.post(PREDICT, content=body if isinstance(body, str) else json.dumps(body))
    assert reply.status_code == 400
    assert message in reply.json()["error"]
    assert "Quillfeather" not in reply.text + caplog.text


def test_requests_at_one_time_do_not_affect_each_other(client):
    bodies = [explain_codes(["A1"] * count) for count in (1, 3, 257, 2)]
    with ThreadPoolExecutor(len(bodies)) as pool:
        replies = list(pool.map(lambda body: client.post(PREDICT, json=body), bodies))
    assert replies.pop(2).status_code == 400
    assert [len(reply.json()["predictions"][0]["codes"]) for reply in replies] == [1, 3, 2]


def test_what_is_not_served_is_not_found(client):
    for path in ("/v1/models/other:predict", "/v1/models/export/versions/2:predict", "/v2"):
        reply = client.post(path, json={"instances": ["x"]})
        assert (reply.status_code, list(reply.json())) == (404, ["error"])


def test_requests_past_the_limits_are_refused(client, monkeypatch):
    def refusal(**request):
        reply = client.post(PREDICT, **request)
        assert reply.status_code == 413
        return reply.json()["error"]

    assert "10,000 notes" in refusal(json={"instances": [""] * 10_001})
    monkeypatch.setattr(servable, "MAX_REPLY_VALUES", 100)
    assert "fewer notes" in refusal(json={"instances": NOTES})
    monkeypatch.setattr(routes, "MAX_BODY_BYTES", 1000)
    large = json.dumps({"instances": ["x" * 1000]}).encode()
    assert "1,000 bytes" in refusal(content=large)
    assert "1,000 bytes" in refusal(content=iter([large]))
    assert "1,000 bytes" in refusal(
        content=gzip.compress(large), headers={"Content-Encoding": "gzip"}
    )


def test_a_token_guards_all_but_the_health_check(models):
    client = TestClient(routes.create_app(models, token="sesame"), base_url="http://proxy.test")
    assert client.get("/health").json() == {"status": "ok"}
    for header, status in (("", 401), ("Bearer wrong", 401), ("Bearer sesame", 200)):
        headers = {"Authorization": header}
        assert (
            client.post(PREDICT, json={"instances": ["x"]}, headers=headers).status_code == status
        )
        for path in ("/v1/models/export", "/v1/models/export/metadata"):
            assert client.get(path, headers=headers).status_code == status


def test_without_a_token_a_foreign_host_name_is_refused(client):
    assert client.get("/v1/models/export", headers={"Host": "rebound.test:8501"}).status_code == 403


def test_a_new_version_is_picked_up_unless_it_is_damaged(released, tmp_path, caplog):
    folder = shutil.copytree(released / "export", tmp_path / "export")
    models = servable.ModelFolder(folder)
    (shutil.copytree(folder / "1", folder / "2") / "saved_model.pb").write_text("cut")
    models.refresh()
    assert models.current.version == 1
    assert "Version 1 is still served" in caplog.text
    shutil.copytree(folder / "1", folder / "10")
    models.refresh()
    assert models.current.version == 10


def test_a_busy_port_and_a_missing_token_are_named(released, cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        command = ["serve", released / "export", "--rest-port", busy.getsockname()[1]]
        status, _, errors = cli(*command, "--built-in")
        assert (status, "Choose another --rest-port" in errors) == (2, True)
        (tmp_path / "token").write_text("\n")
        assert "must hold one token" in cli(*command, "--token-file", tmp_path / "token")[2]


@pytest.mark.slow
def test_the_command_serves_where_nothing_else_is_installed(released, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "token").write_text("sesame\n")
    flags = ["--rest-port", port, "--token-file", tmp_path / "token"]
    # A background job's processes ignore Ctrl-C, and these tests may be run as one.
    terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    server = tiny.start("serve", released / "export", *flags, before=terminal, PATH=str(tmp_path))
    try:
        assert any("REST: " in line for line in server.stderr)
        url, body = (
            f"http://127.0.0.1:{port}{PREDICT}",
            json.dumps({"instances": [SECRET]}).encode(),
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="401"):
            direct.open(url, body)
        reply = direct.open(urllib.request.Request(url, body, {"Authorization": "Bearer sesame"}))
        assert json.load(reply)["predictions"][0]["codes"][0] == "C1"
    finally:
        server.send_signal(signal.SIGINT)
    errors = tiny.finish(server, 130)
    assert "Traceback" not in errors
    assert "Quillfeather" not in errors


def test_the_work_stops_when_the_client_has_left(models, monkeypatch):
    batches, call = [], models.current._call
    monkeypatch.setattr(models.current, "_call", lambda *x: batches.append(1) or call(*x))
    body = [{"type": "http.request", "body": json.dumps({"instances": NOTES * 5}).encode()}]

    async def receive():
        if not body and len(batches) < 2:
            await anyio.sleep_forever()
        return body.pop() if body else {"type": "http.disconnect"}

    async def send(message):
        pass

    scope = {"type": "http", "method": "POST", "path": PREDICT, "query_string": b""}
    anyio.run(
        routes.create_app(models), scope | {"headers": [(b"host", b"localhost")]}, receive, send
    )
    assert len(batches) == 2
