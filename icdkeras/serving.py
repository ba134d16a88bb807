"""Start TensorFlow Serving on a folder of exports."""

import json
import logging
import re
import shutil
import subprocess
from pathlib import Path

from icdkeras.errors import InputError
from icdkeras.storage import write_text

logger = logging.getLogger(__name__)

IMAGE = "tensorflow/serving:2.20.0"
# Requests to `explain_codes` may differ in their number of codes, so they are padded.
BATCHING = """\
max_batch_size { value: 32 }
batch_timeout_micros { value: 5000 }
num_batch_threads { value: 2 }
max_enqueued_batches { value: 100 }
pad_variable_length_inputs: true
"""


def serve(folder: Path, rest_port: int, grpc_port: int, image: str = IMAGE) -> None:
    """Run the server until it is interrupted. Its configs are written into `folder`."""
    folder = folder.resolve()
    if not any(path.parent.name.isdigit() for path in folder.glob("*/saved_model.pb")):
        raise InputError(
            f"{folder} holds no numbered version of an export. "
            "Make one with `make train` or `icdkeras export`."
        )
    name = re.sub(r"[^\w.-]", "_", folder.name, flags=re.ASCII)
    if program := shutil.which("tensorflow_model_server"):
        command, seen_as = [program], str(folder)
        logger.warning(
            "tensorflow_model_server cannot be bound to localhost. It answers anyone who reaches "
            "ports %d and %d of this machine, so keep them behind a firewall.",
            *(rest_port, grpc_port),
        )
    elif program := shutil.which("docker"):
        seen_as = f"/models/{name}"
        ports = [f"--publish=127.0.0.1:{port}:{port}" for port in (rest_port, grpc_port)]
        options = ["--rm", "--init", *ports, f"--volume={folder}:{seen_as}:ro"]
        command = [program, "run", *options, "--entrypoint=tensorflow_model_server", image]
    else:
        raise InputError("Serving needs tensorflow_model_server or docker on PATH. Install either.")

    write_text(folder / "models.config", _model_config(name, seen_as))
    if not (folder / "batching.config").exists():
        write_text(folder / "batching.config", BATCHING)
    command += [
        f"--port={grpc_port}",
        f"--rest_api_port={rest_port}",
        f"--model_config_file={seen_as}/models.config",
        "--enable_batching=true",
        f"--batching_parameters_file={seen_as}/batching.config",
    ]
    logger.info("REST: http://localhost:%d/v1/models/%s:predict", rest_port, name)
    logger.info("gRPC: localhost:%d", grpc_port)
    if status := subprocess.run(command, check=False).returncode:
        raise InputError(f"{Path(program).name} ended with status {status}. Its reason is above.")


def _model_config(name: str, base_path: str) -> str:
    quoted = json.dumps(base_path, ensure_ascii=False)
    fields = f'name: "{name}" base_path: {quoted} model_platform: "tensorflow"'
    return f"model_config_list {{\n  config {{ {fields} }}\n}}\n"
