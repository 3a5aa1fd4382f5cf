from pathlib import Path


def start(marker):
    Path(__file__).with_name("was-called").touch()
