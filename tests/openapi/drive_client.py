"""Sends fixes and reads them back, through a client that is generated from the server's document.

drive_client.py WEB_ADDRESS FOLDER
"""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from urllib.request import urlopen

FIXES = 10


def run_tool(*command: str | Path) -> None:
    tools = Path(sys.executable).parent
    subprocess.run(command, check=True, env=os.environ | {"PATH": str(tools)})


def generate(web_url: str, folder: Path) -> str:
    """Returns the address to which the document says that fixes go."""
    document = folder / "openapi.json"
    with urlopen(f"{web_url}/api/v1/openapi.json") as answer:
        document.write_bytes(answer.read())
    run_tool("openapi-spec-validator", document)
    output = ["--meta", "none", "--output-path", str(folder / "generated")]
    run_tool("openapi-python-client", "generate", "--path", document, *output)
    sys.path.append(str(folder))
    operation = json.loads(document.read_bytes())["paths"]["/api/v1/fixes"]["post"]
    return str(operation["servers"][0]["url"])


def generated(name: str) -> ModuleType:
    return importlib.import_module(f"generated.{name}")


def main() -> None:
    web_url = f"http://{sys.argv[1]}"
    ingest = generate(web_url, Path(sys.argv[2]))
    client_class = generated("client").Client

    fixes = [
        generated("models").Fix.from_dict(
            {
                "device": "van",
                "time": f"2026-03-01T08:0{minute}:00Z",
                "lat": 41.0,
                "lon": 29.0 + minute / 100,
            }
        )
        for minute in range(FIXES)
    ]
    post = generated("api.default.post_fixes")
    assert post.sync(client=client_class(ingest), body=fixes).accepted == FIXES

    web = client_class(web_url)

    def get(operation: str, *path: str, **query: str) -> dict[str, object]:
        answer = generated(f"api.default.{operation}").sync(*path, client=web, **query)
        return dict(answer.to_dict())

    while not get("trips", "van", from_="2026-03-01")["complete"]:
        pass
    for write in ["sign_in", "add_zone", "change_vehicle", "remove_user", "import_"]:
        generated(f"api.default.{write}")
    answers = {
        "route": get("route", "van", from_="2026-03-01"),
        "trips": get("trips", "van", from_="2026-03-01"),
        "report": get("fleet_report", date="2026-03-01"),
        "positions": get("positions"),
        "devices": get("devices"),
        "status": get("status"),
        "history": get("status_history"),
        "letters": get("dead_letter_summary"),
        "map": get("map_description"),
        "missing": get("device", "nobody"),
    }
    (Path(sys.argv[2]) / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
