"""Compile the contract into the package, or with --check, fail if the package's copy is stale."""

import argparse
import json
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ARTIFACT = HERE.parent / "fedauth" / "ledger" / "artifact.json"


def compile_artifact() -> str:
    foundry = tomllib.loads((HERE / "foundry.toml").read_text())["profile"]["default"]
    sources = {f"src/{path.name}": {"content": path.read_text()} for path in HERE.glob("src/*.sol")}
    settings = {
        "evmVersion": foundry["evm_version"],
        "viaIR": foundry["via_ir"],
        "optimizer": {"enabled": True, "runs": foundry["optimizer_runs"]},
        "metadata": {"appendCBOR": False},  # so that a comment does not change the bytecode
        "outputSelection": {"src/Ledger.sol": {"Ledger": ["abi", "evm.bytecode.object"]}},
    }
    request = json.dumps({"language": "Solidity", "sources": sources, "settings": settings})
    output = json.loads(subprocess.check_output([HERE / "solc"], input=request, text=True))
    if "contracts" not in output:
        sys.exit("".join(error["formattedMessage"] for error in output["errors"]))
    contract = output["contracts"]["src/Ledger.sol"]["Ledger"]
    abi = ",\n".join(json.dumps(element) for element in contract["abi"])
    return f'{{"abi": [\n{abi}\n],\n"bytecode": "{contract["evm"]["bytecode"]["object"]}"}}\n'


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        ARTIFACT.write_text(compile_artifact())
    elif ARTIFACT.read_text() != compile_artifact():
        sys.exit(f"{ARTIFACT.name} does not match the source; run python contracts/build.py")
